"""Workflows: independent jobs, connected by the directories that they read and write.

Read it in this order:

    steps         a job or a function, with its inputs and its output directory
    versions      the code and inputs of each output, and the archive of previous versions
    flow          the graph: finding stale steps, running them, and rolling back
    report        the status of each step
"""

from mrlab.workflow.flow import Workflow
from mrlab.workflow.report import Report, WorkflowFailed

__all__ = ["Report", "Workflow", "WorkflowFailed"]
