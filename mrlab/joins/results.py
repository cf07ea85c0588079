"""Write a join task's output and trace step, and summarize them afterwards."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from itertools import islice
from numbers import Number
from typing import Any

from mrlab.formatting import format_count
from mrlab.joins.matching import is_null
from mrlab.joins.sides import Pair
from mrlab.runtime.result_writer import ResultWriter
from mrlab.runtime.task_context import TaskContext
from mrlab.runtime.tasks import TaskMetrics
from mrlab.trace import event_kinds
from mrlab.trace.explanation import Explanation
from mrlab.trace.identifiers import TaskId
from mrlab.trace.run import Run


def write_all(writer: ResultWriter, joined: Iterator[Pair]) -> None:
    """No user's code can change these records, so they are written without being captured first."""
    while batch := list(islice(joined, writer.cutter.item_count)):
        writer.add_sample(batch, ())
        writer.write_records(batch)


@dataclass
class JoinInputMetrics:
    """The rows that reached one joining task. Copies of right rows are counted apart."""

    context: TaskContext
    counts: dict[str, int] = field(default_factory=lambda: {"left": 0, "right": 0, "copied": 0})
    samples: dict[str, list[Any]] = field(default_factory=lambda: {"left": [], "right": [], "copied": []})

    def add_rows(self, role: str, count: int, pairs: Iterable[Pair]) -> None:
        self.counts[role] += count
        self.samples[role] += self.context.get_sample(f"arrived {role}").sample_records(pairs)

    def record_join_step(self, writer: ResultWriter, metrics: TaskMetrics) -> None:
        self.context.counters.update(
            JOIN_COPIED_RECORDS=self.counts["copied"], JOIN_OUTPUT_RECORDS=writer.records
        )
        data = self.samples | {"records": writer.data["records"]}
        self.context.record_step(
            event_kinds.JOIN,
            metrics,
            writer.records,
            writer.writer.size,
            data,
            left=self.counts["left"],
            right=self.counts["right"],
            copied=self.counts["copied"],
        )


def loads(run: Run) -> dict[str, int]:
    """Return the input record count of each reducer of `run`, or of each join task, with copies."""
    attempts, found = run.trace.get_successful_attempts(), {}
    for event in run.trace.select("reduce", "join"):
        if event.task and attempts.get(event.task) == event.attempt:
            if event.kind == "reduce":
                found[event.task] = event.detail["input"]
            elif event.kind == "join":
                found[event.task] = event.detail["left"] + event.detail["right"] + event.detail["copied"]
    return dict(sorted(found.items(), key=lambda item: TaskId.parse(item[0])))


class JoinRun(Run):
    def explain(self) -> str:
        """The same as for any job, after a paragraph on what the strategy cost."""
        if self.failure:
            return super().explain()
        counters, strategy = self.counters, self.trace.setup.settings["strategy"]
        left, right = counters["JOIN_LEFT_RECORDS"], counters["JOIN_RIGHT_RECORDS"]
        copies = counters["JOIN_COPIED_RECORDS"]
        summary = (
            f"{strategy} joined {format_count(left, 'left row')} and {format_count(right, 'right row')} into "
            f"{counters['JOIN_OUTPUT_RECORDS']:,}. "
            f"It shuffled {format_count(counters['REDUCE_INPUT_RECORDS'], 'row')}, "
            f"and made {'1 copy of a right row' if copies == 1 else f'{copies:,} copies of right rows'}."
        )
        if fractions := loads(self):
            who = f"busiest of the {len(fractions):,} tasks" if len(fractions) > 1 else "one task"
            summary += f" The {who} that joined got {format_count(max(fractions.values()), 'row')}."
        lefts, rights = self._get_key_types("left"), self._get_key_types("right", "copied")
        if lefts and rights and lefts.isdisjoint(rights):
            summary += (
                f" The keys that were sampled are {min(lefts)} on the left and {min(rights)} on the right, "
                "and those never match: 1 is not '1'. Try converting one side, with joins.keyed."
            )
        elif left and right and not counters["JOIN_OUTPUT_RECORDS"]:
            summary += " No key is on both sides. Check that they agree in type, case and spaces."
        return Explanation(f"{summary}\n\n{super().explain()}")

    def _get_key_types(self, *sides: str) -> set[str]:
        samples = (event.data.get(side, ()) for event in self.trace.select("join") for side in sides)
        return {_describe_key_type(key) for sample in samples for key, _ in sample if not is_null(key)}


def _describe_key_type(key: Any) -> str:
    if isinstance(key, tuple):
        return f"({', '.join(map(_describe_key_type, key))})"
    return "text" if isinstance(key, str) else "numbers" if isinstance(key, Number) else "other values"
