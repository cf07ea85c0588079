"""The map task: map, buffer, spill, merge."""

import math
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, ClassVar

from mrlab.errors import UsageError
from mrlab.mapreduce.job_code import MapReduceCode
from mrlab.mapreduce.map_runner import MapRunner
from mrlab.mapreduce.settings import MAX_SPILLS, Settings
from mrlab.runtime.external_sorter import ExternalSorter, NamedRun
from mrlab.runtime.interruption import TaskInterrupted
from mrlab.runtime.result_writer import ResultWriter
from mrlab.runtime.shuffle_writer import make_shuffle_block
from mrlab.runtime.task_context import TaskContext
from mrlab.runtime.tasks import Block, TaskMetrics
from mrlab.runtime.user_functions import forbid_unstable_hash
from mrlab.shuffle.buffer import MapOutputBuffer
from mrlab.shuffle.buffer_storage import CollectionRules
from mrlab.shuffle.groups import Groups
from mrlab.shuffle.merge import merge_in_passes
from mrlab.shuffle.ordering import Ordering
from mrlab.shuffle.partitioned_file import PartitionedFile
from mrlab.shuffle.partitioners import partition_by_function, partition_by_hash, partition_by_range
from mrlab.shuffle.runs import sort_by_partition
from mrlab.storage.formats.lines import format_records
from mrlab.storage.splits import InputSplit
from mrlab.trace import event_kinds

SPILLS_TO_COMBINE_AGAIN = 3  # with fewer, a second pass of the combiner would save too little


@dataclass(frozen=True, eq=False)
class MapTask:
    split: InputSplit
    input_name: str | None
    settings: Settings
    reducers: int
    boundaries: list[Any] | None  # of the reducers' key ranges, if the job has them
    sorter_type: ClassVar[type[ExternalSorter]] = ExternalSorter

    def __call__(self, context: TaskContext) -> Block:
        """Map every record, and leave one file with a sorted run for each reducer."""
        collector = MapOutputCollector(context, self)
        sorter = self.sorter_type(context, range(self.reducers), self.settings.combine)
        spills: list[NamedRun] = []
        while collector.fill_buffer():
            spills.append(self.spill_buffer(collector.buffer, sorter))
        if len(spills) > 1:
            runs = merge_in_passes(
                spills, self.settings.merge_factor, partial(sorter.write_merged_run, combine=False)
            )
            spills = [
                sorter.write_merged_run(runs, combine=len(spills) >= SPILLS_TO_COMBINE_AGAIN, final=True)
            ]
        sorter.close()
        return publish_output(spills[0].file if spills else None, context)

    def spill_buffer(self, buffer: MapOutputBuffer, sorter: ExternalSorter) -> NamedRun:
        """Empty the buffer into a file, sorted by reducer and then by key."""
        with sorter.context.suspend_cursor():
            code, pairs = sorter.context.get_code(MapReduceCode), buffer.pair_count
            ordering = Ordering(code["sort_key"], code["group_key"])
            groups = buffer.drain_groups()
            groups.normalized_keys = ordering.compute_sort_keys(groups.keys)
            partitions = self.assign_partitions(groups, ordering, code["partitioner"])
            return sorter.write_spill(sort_by_partition(groups, partitions), pairs)

    def assign_partitions(self, groups: Groups, ordering: Ordering, partitioner: Any) -> list[int]:
        """Return the reducer number of each key."""
        if partitioner is not None:
            return partition_by_function(forbid_unstable_hash(partitioner), groups.keys, self.reducers)
        plain = ordering == Ordering()
        if self.boundaries is not None:
            return partition_by_range(
                groups.normalized_keys if plain else ordering.compute_range_keys(groups.keys), self.boundaries
            )
        return partition_by_hash(
            groups.normalized_keys if plain else ordering.compute_group_keys(groups.keys), self.reducers
        )


class MapOutputCollector:
    """Runs the mapper until the buffer is full, and records each such step in the trace."""

    def __init__(self, context: TaskContext, task: MapTask) -> None:
        self.context, settings = context, task.settings
        self.runner = MapRunner(context, task.split, task.input_name, True, settings.skip_bad_records)
        max_pairs = settings.buffer_records or math.inf
        # A combiner should receive all of the buffered values of a key.
        must_group = context.get_code(MapReduceCode)["combiner"] is not None
        self.buffer = MapOutputBuffer(
            settings.buffer_bytes,
            max_pairs,
            CollectionRules(context.serializer),
            context.max_sample_records,
            self._sample_pair,
            must_group,
        )
        self.fill_count = 0

    def fill_buffer(self) -> bool:
        """Run the mapper until the buffer is full or the split ends. Return whether it holds any pair."""
        self.data: dict[str, list[Any]] = {"records": [], "sources": []}
        self.context.active_generator = self.runner.outputs
        try:
            full = self.buffer.collect_pairs(self.runner.outputs)
        except TaskInterrupted:
            self.buffer.correct_counts()
            self._record_map_step(full=False)
            raise
        self._record_map_step(full)
        self.context.check_output_limit(self.buffer.pair_count, self.buffer.disk_bytes)
        self.fill_count += 1
        if self.fill_count > MAX_SPILLS:
            raise UsageError(
                f"A map has spilled {MAX_SPILLS:,} times, which is the limit.", hint="Try a bigger buffer."
            )
        return self.buffer.pair_count > 0

    def _record_map_step(self, full: bool) -> None:
        buffer, (read, fraction) = self.buffer, self.runner.take_input_metrics()
        self.context.counters.update(MAP_OUTPUT_RECORDS=buffer.pair_count, MAP_OUTPUT_BYTES=buffer.disk_bytes)
        if buffer.pair_count or read or not self.fill_count:
            metrics = TaskMetrics(
                read + buffer.pair_count,
                disk_bytes=int(fraction * self.runner.split.size),
                input_fraction=fraction,
            )
            self.context.record_step(
                event_kinds.MAP,
                metrics,
                buffer.pair_count,
                buffer.disk_bytes,
                self.data,
                full=full,
                buffered=buffer.memory_bytes,
            )

    def _sample_pair(self, key: Any, value: Any) -> None:
        if sampled := self.context.get_sample("map").sample_records([(key, value)]):
            self.data["records"] += sampled
            self.data["sources"].append(self.context.cursor.index if self.context.cursor else None)


def publish_output(file: PartitionedFile | None, context: TaskContext) -> Block:
    """Move the map's final file to the scratch directory, from which reducers fetch it."""
    scratch = context.task_description.scratch
    if file is None:
        return make_shuffle_block(PartitionedFile(scratch))
    if file.name:
        scratch.copy_file_from(file.store, file.name)
    context.counters["MAP_OUTPUT_MATERIALIZED_BYTES"] += file.size
    return make_shuffle_block(replace(file, store=scratch))


@dataclass(frozen=True, eq=False)
class MapOnlyTask:
    """With no reducers there is nothing to sort: the mapper's output is the result."""

    split: InputSplit
    input_name: str | None
    settings: Settings
    index: int
    line_format = staticmethod(format_records)

    def __call__(self, context: TaskContext) -> Block:
        runner = MapRunner(context, self.split, self.input_name, False, self.settings.skip_bad_records)
        writer = ResultWriter(context, f"part-m-{self.index:05d}", self.line_format)
        with suppress(TaskInterrupted):  # record the work before the interruption
            writer.write_outputs(runner.outputs)
        context.counters["MAP_OUTPUT_RECORDS"] += writer.records
        context.record_step(
            event_kinds.MAP,
            writer.get_metrics(*runner.take_input_metrics()),
            writer.records,
            writer.writer.size,
            writer.data,
        )
        return writer.to_block()
