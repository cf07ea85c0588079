"""The reduce task: fetch, merge, reduce."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import lru_cache, partial
from itertools import chain
from operator import itemgetter
from typing import Any, ClassVar

from mrlab.mapreduce.job_code import MapReduceCode
from mrlab.mapreduce.reduce_runner import GroupStatistics, ReduceRunner
from mrlab.mapreduce.settings import Settings
from mrlab.mapreduce.skipping import Skipper
from mrlab.runtime.external_sorter import ExternalSorter, NamedRun
from mrlab.runtime.interruption import TaskInterrupted
from mrlab.runtime.result_writer import ResultWriter
from mrlab.runtime.shuffle_reader import ShuffleReader
from mrlab.runtime.task_context import TaskContext
from mrlab.runtime.tasks import Block, TaskMetrics
from mrlab.runtime.user_functions import UserFunction
from mrlab.seeded_random import draw_seeded_random
from mrlab.shuffle.groups import Groups
from mrlab.shuffle.merge import coalesce_equal_keys, merge_in_passes
from mrlab.shuffle.ordering import Ordering
from mrlab.shuffle.partitioned_file import Segment
from mrlab.shuffle.runs import read_run
from mrlab.storage.formats.lines import format_records
from mrlab.trace import event_kinds


@dataclass(frozen=True, eq=False)
class ReduceTask:
    partition: int
    reducers: int
    settings: Settings
    sorter_type: ClassVar[type[ExternalSorter]] = ExternalSorter
    line_format = staticmethod(format_records)

    def __call__(self, context: TaskContext) -> Block:
        """Merge one sorted run from each map, and call the reducer once for each key."""
        sorter = self.sorter_type(context, [self.partition], self.settings.combine)
        runs = self.fetch_map_outputs(context)
        runs = merge_in_passes(
            runs, self.settings.merge_factor, partial(sorter.write_merged_run, combine=True)
        )
        writer, statistics = (
            ResultWriter(context, f"part-r-{self.partition:05d}", self.line_format),
            GroupStatistics(context),
        )
        with suppress(TaskInterrupted):  # record the work before the interruption
            self.reduce_groups(self.merge_final_pass(runs, sorter), writer, statistics)
        sorter.close()
        record_reduce_step(writer, statistics)
        return writer.to_block()

    def fetch_map_outputs(self, context: TaskContext) -> list[NamedRun]:
        """Find this reducer's segment in every map's file. The merge reads them, a frame at a time."""
        maps = range(len(context.task_description.inputs))
        order = get_arrival_order(len(maps)) if self.settings.value_order == "scrambled" else maps
        reader = ShuffleReader(context, self.partition, order)

        def read_pairs(segment: Segment) -> Iterator[tuple[Any, Any]]:
            return chain.from_iterable(
                groups.iter_pairs() for groups, _ in read_run(segment, context.serializer)
            )

        reader.record_fetches(event_kinds.SHUFFLE, consumer_count=self.reducers, read_records=read_pairs)
        context.counters.update(
            SHUFFLED_MAPS=len(maps), MERGED_MAP_OUTPUTS=len(maps), REDUCE_SHUFFLE_BYTES=reader.size
        )
        return [
            NamedRun(f"map-{index}", partial(_get_segment, segment), segment.record_count, segment.size)
            for index, segment in reader.segments.items()
            if segment.frames
        ]

    def merge_final_pass(self, runs: list[NamedRun], sorter: ExternalSorter) -> Iterator[Groups]:
        """The last pass writes no file: it feeds the reducer."""
        if sorter.always_combine and sorter.has_combiner and runs:
            runs = [sorter.write_merged_run(runs, combine=True)]
        context, data = sorter.context, dict[str, list[Any]]()
        records, size = sum(run.records for run in runs), sum(run.size for run in runs)
        metrics, names = TaskMetrics(merged=records, disk_bytes=size), [run.name for run in runs]
        step = context.record_step(
            event_kinds.MERGE,
            metrics,
            records,
            size,
            inputs=names,
            run=sorter.make_run_name("merge"),
            final=True,
        )
        context.resources.callback(lambda: setattr(step, "data", context.encode_sample(data)))
        stream = ((self.partition, groups) for groups in sorter.merge_partition(runs, self.partition))
        batches = map(itemgetter(1), sorter.sample_stream(stream, "final merge", data))
        if context.interruption.is_scheduled:
            return interrupt_after_pairs(batches, context.interruption.limit_count(records))
        return batches

    def reduce_groups(
        self, batches: Iterator[Groups], writer: ResultWriter, statistics: GroupStatistics
    ) -> None:
        context = writer.context
        if context.get_code(MapReduceCode)["reducer"] is None:
            return write_sorted_pairs(batches, writer, statistics)
        if group_key := context.get_code(MapReduceCode)["group_key"]:
            regroup = Ordering(group_key=group_key).compute_group_keys
            batches = (
                coalesce_equal_keys(Groups(regroup(batch.keys), batch.keys, batch.values))
                for batch in batches
            )
        reducer = UserFunction.from_context(context, "reducer", needs_pairs=False)
        skipper = Skipper(reducer, self.settings.skip_bad_records, context)
        calls = chain.from_iterable(ReduceRunner(batches, statistics).generate_calls(reducer.call))
        writer.write_outputs(
            chain.from_iterable(chain(reducer.call_hook("setup"), calls, reducer.call_hook("cleanup")))
        )
        return skipper.record_skipped()


def record_reduce_step(writer: ResultWriter, statistics: GroupStatistics) -> None:
    context = writer.context
    context.counters.update(
        REDUCE_INPUT_GROUPS=statistics.groups,
        REDUCE_INPUT_RECORDS=statistics.records,
        REDUCE_OUTPUT_RECORDS=writer.records,
    )
    data, size = statistics.get_samples() | writer.data, writer.writer.size
    context.record_step(
        event_kinds.REDUCE,
        writer.get_metrics(statistics.records),
        writer.records,
        size,
        data,
        groups=statistics.groups,
        input=statistics.records,
    )


def write_sorted_pairs(batches: Iterator[Groups], writer: ResultWriter, statistics: GroupStatistics) -> None:
    """Without a reducer, the sorted pairs are the result."""
    last_key: Any = object()
    for batch in batches:
        continued = int(batch.normalized_keys[0] == last_key)
        first_group, last_key = statistics.groups - continued, batch.normalized_keys[-1]
        if continued:
            statistics.extend_last_group(batch.values[0])
        if len(batch) > continued:
            statistics.add_groups(batch[1:] if continued else batch)
        pairs = list(batch.iter_pairs())
        writer.add_sample(pairs, (i for i, group in enumerate(batch.values, first_group) for _ in group))
        writer.write_records(pairs)


@lru_cache(maxsize=1)
def get_arrival_order(maps: int) -> list[int]:
    """Return the order in which map outputs are fetched. It is fixed, and differs from the input order.

    >>> get_arrival_order(2), get_arrival_order(5)
    ([1, 0], [4, 3, 1, 2, 0])
    """
    # The first and last are swapped, so that code which takes the first or the last value fails too.
    middle = sorted(range(1, maps - 1), key=lambda i: draw_seeded_random(0, "arrival", i))
    return [maps - 1, *middle, 0][:maps]


def interrupt_after_pairs(batches: Iterator[Groups], pairs: int) -> Iterator[Groups]:
    for batch in batches:
        ends = batch.compute_end_offsets()
        if pairs:
            yield batch.slice_pairs(0, min(pairs, ends[-1]), ends)
        if pairs <= ends[-1]:
            break
        pairs -= ends[-1]
    raise TaskInterrupted


def _get_segment(segment: Segment, partition: int) -> Segment:
    return segment
