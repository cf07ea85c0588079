"""The status of each step of a workflow."""

import os
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from mrlab.display import render_html, render_report
from mrlab.errors import Error
from mrlab.trace.reports.workflow import WorkflowNode, WorkflowReport
from mrlab.workflow.steps import Step, StepPath


@dataclass(frozen=True)
class StepStatus:
    """The state of one step, and the result if it ran."""

    step: Step
    state: str  # up to date, to run, ran, waiting, rolled back or failed
    reason: str  # a short phrase
    detail: str = ""
    result: Any = None  # the job's Run, or what the function returned


@dataclass(frozen=True, repr=False)
class Report:
    """The status of every step, identified by its output directory. A notebook displays it as a graph."""

    statuses: list[StepStatus]

    @property
    def states(self) -> dict[str, str]:
        """The state of each step, by output name."""
        return {status.step.output.name: status.state for status in self.statuses}

    @property
    def ran(self) -> list[str]:
        """The output names of the steps that ran successfully."""
        return [name for name, state in self.states.items() if state == "ran"]

    @property
    def runs(self) -> dict[str, Any]:
        """The Run of each job that ran or failed, or a function's return value, by output name."""
        return {
            status.step.output.name: status.result for status in self.statuses if status.result is not None
        }

    def save(self, path: str | os.PathLike[str], theme: str = "light") -> Path:
        """Write the graph in `theme` to `path`, an .svg or .png file, and return the path."""
        return Path(render_report(self._build_report()).save(path, theme))

    def __repr__(self) -> str:
        return "\n".join(
            f"{status.step.output.name}: {status.state} ({status.reason})" for status in self.statuses
        )

    def _repr_html_(self) -> str:
        return render_html(self._build_report())

    def _build_report(self) -> WorkflowReport:
        nodes: list[WorkflowNode] = []
        node_indexes: dict[Path, int] = {}

        def get_node_index(step_path: StepPath) -> int:
            for path in step_path.self_and_parents:
                if path in node_indexes and (path == step_path.path or nodes[node_indexes[path]].reads):
                    return node_indexes[path]
            node_indexes[step_path.path] = len(nodes)
            nodes.append(
                WorkflowNode(
                    step_path.name, "input", "not complete" if step_path.find_input_error() else "complete"
                )
            )
            return len(nodes) - 1

        for status in self.statuses:
            reads = tuple(dict.fromkeys(map(get_node_index, status.step.inputs)))
            node_indexes[status.step.output.path] = len(nodes)
            nodes.append(WorkflowNode(status.step.output.name, status.state, status.reason, reads))
        return WorkflowReport(nodes)


class WorkflowFailed(Error):
    """Some steps failed or could not start. The other outputs are committed, and `report` has every state."""

    def __init__(self, message: str, report: Report, *, hint: str = "") -> None:
        super().__init__(message, hint=hint)
        self.report = report
