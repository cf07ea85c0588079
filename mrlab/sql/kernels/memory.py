"""Spilling: an operator whose input exceeds its memory limit hash-partitions it into files.

Rows with equal keys go to the same file, so the operator can process one file at a time, and partition it
again if necessary. This is a shuffle within one task.
"""

from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from typing import NamedTuple

from mrlab.runtime.task_context import TaskContext
from mrlab.sql.errors import OutOfMemory
from mrlab.sql.expressions import Expression
from mrlab.sql.kernels.batches import BATCH_ROWS, ColumnBatch, coalesce_batches
from mrlab.sql.kernels.evaluation import Evaluator
from mrlab.sql.kernels.keys import partition_batch
from mrlab.sql.kernels.serialization import BatchFileWriter, read_batches
from mrlab.sql.plans import Schema

SPILL_PARTITION_COUNT = 16
MAX_UNSPLITTABLE_BYTES = 1_000_000_000  # the limit for rows that share a key and so cannot be partitioned


class KeyedInput(NamedTuple):
    """An operator's input, and the keys by which it can be partitioned."""

    batches: Iterable[ColumnBatch]
    schema: Schema
    keys: Sequence[Expression]


class SpillFile(BatchFileWriter):
    """A file on the task's local disk. It is written, read once, and removed."""

    def __init__(self, context: TaskContext, index: int, schema: Schema) -> None:
        self.disk, self.name = context.local_disk, context.make_file_name(f"spill{index}")
        super().__init__(context.resources.enter_context(self.disk.create_file(self.name)), schema)

    def __iter__(self) -> Iterator[ColumnBatch]:
        try:
            with self.disk.open_file(self.name) as stream:
                yield from read_batches(stream)
        finally:
            with suppress(FileNotFoundError):  # A killed attempt's directory may be gone already.
                self.disk.remove_file(self.name)


class MemoryManager:
    """Enforces the memory limit, which applies to each operator of a task, and creates spill files."""

    def __init__(self, limit_bytes: int, can_spill: bool, context: TaskContext, evaluator: Evaluator) -> None:
        self.limit_bytes = limit_bytes
        self.can_spill = can_spill
        self.context = context
        self.evaluator = evaluator
        self.spills: list[SpillFile] = []

    def create_spill_file(self, schema: Schema) -> SpillFile:
        """Return a new spill file for `schema`. Raises OutOfMemory if the engine cannot spill."""
        if not self.can_spill:
            raise OutOfMemory.make_mpp_error("An operator", self.limit_bytes)
        self.spills.append(SpillFile(self.context, len(self.spills), schema))
        return self.spills[-1]

    def partition_to_fit(
        self, buffered: KeyedInput, *streamed: KeyedInput, depth: int = 1, is_splittable: bool = True
    ) -> Iterator[tuple[ColumnBatch, list[Iterable[ColumnBatch]]]]:
        """Yield `buffered` in partitions that fit in memory, each with the same partition of `streamed`.

        `depth` is the recursion depth, which salts the hash. `is_splittable` is false if partitioning again
        would not help. Raises OutOfMemory if a partition cannot be made small enough.
        """
        is_splittable = (is_splittable and bool(buffered.keys)) or not self.can_spill
        max_bytes = self.limit_bytes if is_splittable else max(self.limit_bytes, MAX_UNSPLITTABLE_BYTES)
        fits, batches = peek_batches(buffered.batches, max_bytes)
        if fits:
            yield ColumnBatch.concat_batches(batches, buffered.schema), [input.batches for input in streamed]
            return
        if not is_splittable:
            raise OutOfMemory(
                f"Over {max_bytes:,} bytes of rows must be buffered together, "
                "because they have the same key or the operator has no key.",
                hint="Filter them first, add a column to the key, or raise memory= above that.",
            )
        inputs = [buffered._replace(batches=batches), *streamed]
        files = [self._spill_partitions(input, depth) for input in inputs]
        total = sum(file.row_count for file in files[0])
        for partition_files in zip(*files, strict=True):
            if any(file.row_count for file in partition_files):
                partition_inputs = [
                    input._replace(batches=file) for input, file in zip(inputs, partition_files, strict=True)
                ]
                # A file with nearly all the rows has a hot key, which repartitioning cannot split.
                yield from self.partition_to_fit(
                    *partition_inputs,
                    depth=depth + 1,
                    is_splittable=partition_files[0].row_count < 0.9 * total,
                )

    def _spill_partitions(self, input: KeyedInput, depth: int) -> list[SpillFile]:
        files = [self.create_spill_file(input.schema) for _ in range(SPILL_PARTITION_COUNT)]
        for rows in coalesce_batches(input.batches, BATCH_ROWS // 2):
            keys = [self.evaluator.evaluate_expression(key, rows) for key in input.keys]
            for file, partition_rows in zip(
                files, partition_batch(rows, keys, SPILL_PARTITION_COUNT, depth), strict=True
            ):
                file.write_batch(partition_rows)
        for file in files:
            file.close()
        return files


def peek_batches(batches: Iterable[ColumnBatch], limit_bytes: int) -> tuple[bool, Iterator[ColumnBatch]]:
    """Return whether `batches` total at most `limit_bytes`, and an iterator over all of them."""
    remaining, peeked, size = iter(batches), deque[ColumnBatch](), 0
    while size <= limit_bytes and (batch := next(remaining, None)):
        peeked.append(batch)
        size += batch.size

    def replay_batches() -> Iterator[ColumnBatch]:
        while peeked:
            yield peeked.popleft()  # drop this reference to the batch
        yield from remaining

    return size <= limit_bytes, replay_batches()
