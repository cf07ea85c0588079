"""A query's plan tree, parsed from the trace's list of operators in pre-order."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from mrlab.trace import event_kinds
from mrlab.trace.events import Trace
from mrlab.viz.formatting import escape_unprintable

LOCATION_PHRASES = {
    "disk": "on local disk",
    "dfs": "in the DFS, with replicas",
    "memory": "in memory",
    "table": "in the database's tables",
    "result": "as the result",
}


@dataclass(eq=False)
class PlanNode:
    number: int
    title: str
    detail: str
    estimate: int | None
    rationale: str
    stage: str = ""
    is_exchange: bool = False  # an exchange is the root of its stage
    tree_prefix: str = ""  # the box-drawing characters to its left
    inputs: list[PlanNode] = field(default_factory=list)


def parse_plan(
    entries: Sequence[Mapping[str, Any]], stages: Mapping[str, Any] | None = None
) -> list[PlanNode]:
    """Return a node for each of `entries`, in pre-order. `stages` gives each stage's root operator."""
    stage_by_root = {
        stage_settings["top"]: name
        for name, stage_settings in (stages or {}).items()
        if "top" in stage_settings
    }
    nodes, path = list[PlanNode](), list[PlanNode]()
    for number, entry in enumerate(entries):
        labels = escape_unprintable(entry["title"]), escape_unprintable(entry["detail"])
        operator = PlanNode(number, *labels, entry.get("estimate"), escape_unprintable(entry.get("why", "")))
        del path[entry["depth"] :]
        operator.stage = stage_by_root.get(number) or (path[-1].stage if path else "")
        operator.is_exchange = number in stage_by_root and bool(path)
        if path:
            path[-1].inputs.append(operator)
        nodes.append(operator)
        path.append(operator)
    for operator in nodes:  # Indent only below a node with several inputs, to keep a long plan narrow.
        parent_prefix = operator.tree_prefix.replace("├─", "│ ").replace("└─", "  ")
        for child in operator.inputs:
            connector = "└─ " if child is operator.inputs[-1] else "├─ "
            child.tree_prefix = parent_prefix + connector * (len(operator.inputs) > 1)
    return nodes


def count_actual_rows(trace: Trace, plan: Sequence[PlanNode]) -> Counter[int]:
    """Return the output row count by node number of `plan`, over the successful attempts in `trace`."""
    successful_attempts, rows = trace.get_successful_attempts(), Counter[int]()
    for event in trace.select(event_kinds.COMPUTE):
        if successful_attempts.get(event.task or "") == event.attempt:
            rows.update({int(number): count for number, count in event.detail["rows"].items()})
    for operator in plan[::-1]:  # Count the rows that an exchange sent, not the copies received.
        if operator.is_exchange and operator.inputs[0].number in rows:
            rows[operator.number] = rows[operator.inputs[0].number]
    return rows


def is_misestimated(estimate: int | None, actual: int | None) -> bool:
    """Return whether `estimate` and `actual` differ by more than a factor of five plus 20 rows."""
    if estimate is None or actual is None:
        return False
    return max(estimate, actual) > 5 * min(estimate, actual) + 20
