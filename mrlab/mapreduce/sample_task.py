"""Sample keys before the map stage, to choose range boundaries that balance the reducers."""

from dataclasses import dataclass
from itertools import chain, islice
from typing import Any

from mrlab.mapreduce.job_code import MapReduceCode
from mrlab.mapreduce.map_runner import get_mapper_label
from mrlab.mapreduce.skipping import Skipper
from mrlab.runtime.task_context import InputCursor, TaskContext
from mrlab.runtime.tasks import Block, TaskMetrics
from mrlab.runtime.user_functions import UserFunction
from mrlab.shuffle.ordering import Ordering
from mrlab.shuffle.partitioners import choose_boundaries
from mrlab.shuffle.values import validate_pair
from mrlab.storage.splits import InputSplit
from mrlab.trace import event_kinds

SAMPLE_SPLIT_COUNT = 32  # spread over the input, which may already be sorted
RECORDS_PER_REDUCER = 400
MAX_KEYS_PER_SPLIT = 20_000


@dataclass(frozen=True)
class SampleTask:
    splits: list[tuple[InputSplit, str | None]]
    reducers: int
    skip_limit: int

    def __call__(self, context: TaskContext) -> Block:
        code = context.get_code(MapReduceCode)
        ordering = Ordering(code["sort_key"], code["group_key"])
        record_count = 1 + RECORDS_PER_REDUCER * self.reducers // len(self.splits)
        normalized_keys: list[Any] = []
        for split, input_name in self.splits[: context.interruption.limit_count(len(self.splits))]:
            normalized_keys += ordering.compute_range_keys(
                self._sample_keys(context, split, input_name, record_count)
            )
        context.record_step(
            event_kinds.SAMPLE, TaskMetrics(records=len(normalized_keys), seeks=1), len(normalized_keys)
        )
        context.interruption.raise_if_scheduled()
        context.counters.clear()  # the map stage counts these records
        return Block(choose_boundaries(normalized_keys, self.reducers), len(normalized_keys), 0, 0)

    def _sample_keys(
        self, context: TaskContext, split: InputSplit, input_name: str | None, record_count: int
    ) -> list[Any]:
        context.file, context.cursor = split.file, None
        mapper = UserFunction.from_context(
            context, "mapper", needs_pairs=True, label=get_mapper_label(input_name)
        )
        Skipper(mapper, self.skip_limit, context)

        def generate_calls() -> Any:
            yield from mapper.call_hook("setup")
            for batch in islice(split.bind_serializer(context.serializer).read_batches(), 1):
                context.cursor = InputCursor(batch.records, 0, batch.offsets)
                yield from map(mapper.call, islice(context.cursor.iterator, record_count))
            yield from mapper.call_hook("cleanup")

        context.active_generator = pairs = chain.from_iterable(generate_calls())
        return [validate_pair(pair)[0] for pair in islice(pairs, MAX_KEYS_PER_SPLIT)]
