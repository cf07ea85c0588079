"""The report on a workflow's dependency graph."""

from dataclasses import dataclass


@dataclass(frozen=True)
class WorkflowNode:
    """An input, or the output directory of a step."""

    name: str
    state: str
    note: str
    reads: tuple[int, ...] = ()  # indexes of earlier nodes


@dataclass(frozen=True)
class WorkflowReport:
    nodes: list[WorkflowNode]  # in topological order
