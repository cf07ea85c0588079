"""The per-attempt state that operators read through the `active_context` context variable."""

from collections.abc import Iterable, Iterator, Sequence
from contextvars import ContextVar
from dataclasses import dataclass, field
from itertools import islice
from typing import Any

from mrlab.dataflow.conf import Settings
from mrlab.dataflow.environment import TaskEnvironment
from mrlab.runtime.external_sorter import ExternalSorter
from mrlab.runtime.spillable_list import SpillableList
from mrlab.runtime.task_context import TaskContext
from mrlab.runtime.tasks import TaskMetrics
from mrlab.shuffle.values import estimate_size
from mrlab.trace import event_kinds

MAX_BATCH_RECORDS = 2000
POINTER_BYTES = 8


@dataclass
class OperatorContext:
    """The task context, settings and shared variables of the partition that is being evaluated."""

    context: TaskContext
    settings: Settings
    partition: int
    sorter: ExternalSorter
    environment: TaskEnvironment
    accumulator_updates: dict[int, Any] = field(default_factory=dict)  # by accumulator id
    variables: dict[int, Any] = field(default_factory=dict)  # deserialized broadcast values, by id

    @classmethod
    def create(
        cls, context: TaskContext, settings: Settings, partition: int, environment: TaskEnvironment
    ) -> OperatorContext:
        """Return a context for `partition` with a new external sorter."""
        return cls(context, settings, partition, ExternalSorter(context, [0]), environment)

    def estimate_size(self, items: Sequence[Any]) -> int:
        """Return the estimated memory size of `items` in bytes, from a sample of at most four."""
        sample = items[:: len(items) // 4 + 1]
        sample_bytes = sum(estimate_size(item, self.context.serializer)[1] for item in sample)
        mean_size = sample_bytes / max(1, len(sample))
        return int(len(items) * (mean_size + POINTER_BYTES))

    def iterate_batches(self, records: Iterable[Any]) -> Iterator[tuple[list[Any], int]]:
        """Yield `records` as (batch, estimated bytes).

        The batch size adapts so that a batch stays a small fraction of `buffer_size`, however large a record
        is.
        """
        records, batch_size = iter(records), 1
        while batch := list(islice(records, batch_size)):
            size_bytes = self.estimate_size(batch)
            # The estimate includes Python's object overhead.
            self.context.check_output_limit(len(batch), size_bytes // 10)
            yield batch, size_bytes
            target_size = len(batch) * self.settings.buffer_size // (16 * size_bytes)
            batch_size = max(1, min(MAX_BATCH_RECORDS, 4 * batch_size, target_size))

    def record_list_spill(self, record_count: int, size: int) -> None:
        """Record that a `SpillableList` wrote `record_count` records of `size` bytes to disk."""
        self.context.counters["SPILLED_RECORDS"] += record_count
        # The bytes are written, and later read back.
        self.context.record_step(
            event_kinds.SPOOL, TaskMetrics(seeks=1, disk_bytes=2 * size), record_count, size
        )


active_context: ContextVar[OperatorContext] = ContextVar("mrlab.dataflow.operator_context")


def buffer_records(records: Iterable[Any]) -> SpillableList:
    """Store `records` for repeated iteration, in at most half of the current task's buffer."""
    operator_context = active_context.get()
    buffered = SpillableList(
        operator_context.context,
        operator_context.settings.buffer_size // 2,
        operator_context.record_list_spill,
    )
    for batch, size_bytes in operator_context.iterate_batches(records):
        buffered.extend(batch, size_bytes)
    return buffered
