"""The input rows of each join task, and how they reached it, as recorded in the trace."""

from dataclasses import dataclass
from typing import Literal

from mrlab.trace.details import JoinDetail
from mrlab.trace.events import Event, Trace

# (colour, symbol) for each kind of row, so that colour is not the only signal.
ROW_STYLES: dict[Literal["left", "right", "copied"], tuple[str, str]] = {
    "left": ("hue0", "L"),
    "right": ("hue1", "R"),
    "copied": ("hue3", "R⁺"),
}
LEGEND = {"left": "left rows", "right": "right rows", "copied": "copies of right rows"}


def get_join_tasks(trace: Trace) -> list[str]:
    """Return the names of the tasks in `trace` that join rows."""
    stages = trace.setup.stages
    names: list[str] = [stage for stage in stages if stage in ("reduce", "hot")] or ["map"]
    return [f"{stage}-{i}" for stage in names for i in range(stages.get(stage, 0))]


def is_transferred(task: str, row_kind: str) -> bool:
    """Return whether rows of `row_kind` are sent to `task`, as opposed to read locally by it."""
    return row_kind == "copied" or task.startswith("reduce")


def count_input_rows(join: Event[JoinDetail]) -> int:
    """Return the total of the left, right and copied rows of the event `join`."""
    return sum(join.detail[row_kind] for row_kind in ROW_STYLES)


@dataclass(frozen=True)
class JoinTraffic:
    joins: dict[str, Event[JoinDetail]]  # of the successful attempts, in task order
    shuffled: int
    copied: int
    sent_bytes: int

    @classmethod
    def from_trace(cls, trace: Trace) -> JoinTraffic:
        """Return the totals of the successful attempts in `trace`."""
        successful_attempts = trace.get_successful_attempts()
        events = [
            e
            for e in trace.select("join", "shuffle", "broadcast")
            if successful_attempts.get(e.task or "") == e.attempt
        ]
        joins = {event.task: event for event in events if event.kind == "join"}
        return cls(
            {task: joins[task] for task in get_join_tasks(trace) if task in joins},
            sum(event.records for event in events if event.kind == "shuffle"),
            sum(event.detail["copied"] for event in joins.values()),
            sum(event.bytes for event in events if event.kind != "join"),
        )

    @property
    def max_task_rows(self) -> int:
        return max(map(count_input_rows, self.joins.values()), default=0)
