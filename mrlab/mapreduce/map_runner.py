"""Call the mapper on each record of an input split."""

from collections.abc import Iterable, Iterator
from itertools import chain
from typing import Any

from mrlab.mapreduce.skipping import Skipper
from mrlab.runtime.interruption import InputProgress
from mrlab.runtime.task_context import InputCursor, TaskContext
from mrlab.runtime.tasks import TaskMetrics
from mrlab.runtime.user_functions import UserFunction
from mrlab.storage.splits import InputSplit
from mrlab.trace import event_kinds


class MapRunner:
    """`outputs` iterates over everything that the mapper yields. It reads the split lazily."""

    def __init__(
        self,
        context: TaskContext,
        split: InputSplit,
        input_name: str | None,
        needs_pairs: bool,
        skip_limit: int,
    ) -> None:
        self.context, self.split = context, split.bind_serializer(context.serializer)
        context.file = split.file
        self.sampled: list[Any] = []
        self.step = context.record_step(
            event_kinds.SPLIT,
            TaskMetrics(seeks=int(split.size > 0)),
            0,
            split.size,
            input=input_name,
            file=split.file.name if split.file else None,
            start=split.start,
            end=split.end,
        )
        self.mapper = UserFunction.from_context(context, "mapper", needs_pairs, get_mapper_label(input_name))
        self.skipper = Skipper(self.mapper, skip_limit, context)
        self.read = 0  # at the end of the current batch
        self.progress = InputProgress(context.interruption)
        self.reported_input = 0, 0.0
        # Chained iterators add no Python frame between one call of the mapper and the next.
        self.outputs: Iterator[Any] = chain.from_iterable(chain.from_iterable(self._generate_calls()))
        context.resources.callback(self._complete_step)

    def take_input_metrics(self) -> tuple[int, float]:
        """Return the record count and the fraction of the split that were read since the last call."""
        cursor = self.context.cursor
        read = cursor.index + 1 if cursor else self.read
        now = read, self.progress.processed_fraction * read / max(1, self.read)
        before, self.reported_input = self.reported_input, now
        return now[0] - before[0], max(0.0, now[1] - before[1])

    def _generate_calls(self) -> Iterator[Iterable[Iterable[Any]]]:
        context = self.context
        yield self.mapper.call_hook("setup")
        for batch in self.split.read_batches():
            limit = self.progress.advance_batch(len(batch.records), batch.progress)
            records = batch.records if limit is None else batch.records[:limit]
            self.sampled += context.get_sample("split").sample_records(records)
            context.cursor = InputCursor(records, self.read, batch.offsets)
            self.read += len(records)
            yield map(self.mapper.call, context.cursor.iterator)
            context.cursor = None
            if limit is not None:
                break
        context.interruption.raise_if_scheduled()
        yield self.mapper.call_hook("cleanup")
        context.counters["MAP_INPUT_RECORDS"] += self.read
        self.skipper.record_skipped()

    def _complete_step(self) -> None:
        """Fill in the `split` step. Its record count is known only when the attempt ends."""
        self.step.records = self.read
        self.step.data = self.context.encode_sample({"records": self.sampled})


def get_mapper_label(input_name: str | None) -> str:
    return "mapper" if input_name is None else f"mapper of {input_name}"
