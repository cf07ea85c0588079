"""The data of the Counters view: each counter's increments, by step and by task."""

from collections import Counter, defaultdict
from collections.abc import Callable, Mapping
from typing import Any

from mrlab.trace.events import AnyEvent
from mrlab.trace.identifiers import TaskId
from mrlab.viz.formatting import escape_unprintable
from mrlab.viz.steps import StepSequence

MAX_COLUMNS = 24


class CounterSeries:
    """Counter increments of `sequence`, which end at `totals`.

    A task's counters are added when it finishes. Those of a later attempt replace them.
    """

    def __init__(self, sequence: StepSequence, totals: Mapping[str, int]) -> None:
        self.totals, self.last_step = totals, len(sequence.steps) - 1
        self.group_by, get_column = _choose_grouping(sequence)
        self.changes: dict[tuple[int, str], dict[str, int]] = defaultdict(lambda: defaultdict(int))
        counters_by_task: dict[str | None, Mapping[str, int]] = {}
        for step, event in sequence:
            if event.kind == "finish":
                (counts,) = event.data.get("counters", [{}])
                change = self.changes[step, get_column(event)]
                for name, amount in counters_by_task.get(event.task, {}).items():
                    change[name] -= amount
                for name, amount in counts.items():
                    change[name] += amount
                counters_by_task[event.task] = counts

    def get_values_at(self, step: int) -> Mapping[str, int]:
        """Return the counter values at `step`. Only the last step has the scheduler's counters."""
        if step >= self.last_step:
            return self.totals
        values = Counter[str]()
        for (change_step, _), change in self.changes.items():
            values.update({name: amount * (change_step <= step) for name, amount in change.items()})
        return values

    def to_json(self) -> dict[str, Any]:
        """Return the totals and the increments, as `CounterSeries` in `static/types.d.ts`."""
        rows = {name: row for row, name in enumerate(self.totals)}
        columns = sorted({column for _, column in self.changes}, key=self._make_column_sort_key())
        changes = [
            (step, columns.index(column), rows[name], amount)
            for (step, column), change in self.changes.items()
            for name, amount in change.items()
            if amount and name in rows
        ]
        totals = [(escape_unprintable(name), total) for name, total in self.totals.items()]
        return {
            "totals": totals,
            "group_by": self.group_by,
            "columns": list(map(escape_unprintable, columns)),
            "changes": changes,
        }

    def _make_column_sort_key(self) -> Callable[[str], tuple[int, int, str]]:
        """Return a sort key for columns: by the stage's first increment, then by task index."""

        def get_stage(column: str) -> str:
            return TaskId.parse(column).qualified_stage if self.group_by == "task" else column

        stages = list(dict.fromkeys(get_stage(column) for _, column in self.changes))
        return lambda column: (stages.index(get_stage(column)), len(column), column)


def _choose_grouping(sequence: StepSequence) -> tuple[str, Callable[[AnyEvent], str]]:
    """Return the finest grouping that has at most `MAX_COLUMNS` columns, and a map from event to column."""
    stages = sequence.formatter.setup.stages
    if sum(stages.values()) <= MAX_COLUMNS:
        return "task", lambda event: event.task or ""
    if len(stages) <= MAX_COLUMNS:
        return "stage", lambda event: event.stage or ""
    return "", lambda event: ""
