"""Store a join task's rows: in memory within a budget, and otherwise on disk."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import batched, chain, islice
from typing import Any

from mrlab.joins.settings import JoinRefused, JoinSettings
from mrlab.joins.sides import Pair
from mrlab.runtime.spillable_list import SpillableList
from mrlab.runtime.task_context import TaskContext
from mrlab.serialization.record_serializer import RecordSerializer
from mrlab.shuffle.buffer import KEY_BYTES
from mrlab.shuffle.values import estimate_size
from mrlab.storage.records import ExtentWriter, Frame, FrameSizer

ROWS_IN_MEMORY = 10_000  # of one key
MEASURED = 32  # rows of each batch
OVER_BUDGET = {
    "broadcast_hash": (
        "The right side",
        'Put the smaller side on the right, or use strategy="broadcast_index" or "sort_merge"',
    ),
    "partitioned_hash": ("A bucket of the right side", 'Make more buckets, or use strategy="map_merge"'),
    "hot_split": ("What the right side has for the hot keys", 'Use strategy="skewed"'),
}


@dataclass(frozen=True)
class Rows:
    """Rows in a file, which can be read any number of times."""

    frames: list[Frame]
    checksum: int

    @property
    def records(self) -> int:
        return sum(frame.record_count for frame in self.frames)

    @property
    def size(self) -> int:
        return sum(frame.extent.size for frame in self.frames)

    def read_batches(self, serializer: RecordSerializer) -> Iterator[list[Any]]:
        return (serializer.loads(frame.extent.read_bytes()) for frame in self.frames)


class RowWriter:
    def __init__(self, context: TaskContext, purpose: str) -> None:
        self.serializer, self.cutter = context.serializer, FrameSizer()
        self.writer = ExtentWriter(lambda: context.task_description.scratch, context.make_file_name(purpose))
        context.resources.callback(self.writer.close)
        self.frames: list[Frame] = []
        self.pending_rows: list[Any] = []

    def add_row(self, row: Any) -> None:
        self.pending_rows.append(row)
        if len(self.pending_rows) >= self.cutter.item_count:
            self._flush_rows()

    def finish_file(self, last_rows: Iterable[Any] = ()) -> Rows:
        for row in last_rows:
            self.add_row(row)
        self._flush_rows()
        self.writer.close()
        return Rows(self.frames, self.writer.checksum)

    def _flush_rows(self) -> None:
        self.frames += self.writer.write_records(self.pending_rows, self.serializer, self.cutter)
        self.pending_rows = []


def buffer_rows(context: TaskContext, rows: Iterator[Any]) -> Iterable[Any]:
    """One key's right rows, to be read once for each left row. Too many for memory go to disk."""
    first = list(islice(rows, ROWS_IN_MEMORY))
    if len(first) < ROWS_IN_MEMORY:
        return first
    context.counters["JOIN_SPILLED_KEYS"] += 1
    spilled = SpillableList(context, capacity=ROWS_IN_MEMORY - 1)
    for batch in batched(chain(first, rows), ROWS_IN_MEMORY, strict=False):
        spilled.extend(batch, len(batch))
    return spilled


def enforce_memory_budget(
    batches: Iterable[list[Pair]], join: JoinSettings, context: TaskContext
) -> Iterator[Pair]:
    """Yield the rows of `batches`. Raises JoinRefused once their hash table would exceed `join.memory`."""
    rows = memory = 0
    for batch in filter(None, batches):
        sizes = [
            estimate_size(pair, context.serializer)[1] + KEY_BYTES
            for pair in batch[:: 1 + len(batch) // MEASURED]
        ]
        rows, memory = rows + len(batch), memory + sum(sizes) * len(batch) // len(sizes)
        if memory > join.memory:
            context.cursor = None  # the error is not caused by one record
            role, advice = OVER_BUDGET[join.strategy]
            raise JoinRefused(
                f"{role} must fit in each task's memory for {join.strategy}, but its first {rows:,} rows "
                f"need about {memory:,} bytes, and the budget is {join.memory:,}.",
                hint=f"{advice}, or allow more with memory=.",
            )
        yield from batch
