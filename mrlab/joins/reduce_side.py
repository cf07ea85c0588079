"""The tasks of the joins that shuffle: MapReduce's own, with a join's mappers and reducer."""

import zlib
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial
from itertools import chain, compress, repeat
from operator import itemgetter
from typing import Any, ClassVar

from mrlab.joins import routing
from mrlab.joins.matching import COPY, LEFT, RIGHT, Group, merge_join
from mrlab.joins.results import JoinInputMetrics, write_all
from mrlab.joins.routing import Mapper, Shards
from mrlab.joins.row_storage import Rows, RowWriter, buffer_rows
from mrlab.joins.settings import JoinSettings
from mrlab.joins.sides import PairSplit
from mrlab.mapreduce.map_runner import get_mapper_label
from mrlab.mapreduce.map_task import MapTask
from mrlab.mapreduce.reduce_runner import GroupStatistics, ReduceRunner
from mrlab.mapreduce.reduce_task import ReduceTask
from mrlab.runtime.external_sorter import ExternalSorter, NamedRun, Stream
from mrlab.runtime.job_code import JobCode
from mrlab.runtime.result_writer import ResultWriter
from mrlab.runtime.task_context import TaskContext
from mrlab.runtime.tasks import Block, TaskMetrics
from mrlab.shuffle.groups import Groups
from mrlab.shuffle.ordering import Ordering
from mrlab.shuffle.partitioned_file import PartitionedFile, Segment
from mrlab.storage.formats.lines import format_rows
from mrlab.trace import event_kinds
from mrlab.trace.identifiers import TaskId

TAGS = {"left": LEFT, "right": RIGHT, "copied": COPY}


class TagCode(JobCode):
    tag: int  # of the side that the attempt maps


class TaggingSorter(ExternalSorter):
    """All of a map's rows have one tag, so it is added after the sort: once for each key, not each row."""

    def write_spill(self, stream: Stream, pairs: int) -> NamedRun:
        return super().write_spill(
            ((partition, self.add_tags(groups)) for partition, groups in stream), pairs
        )

    def add_tags(self, groups: Groups) -> Groups:
        tags = repeat(self.context.get_code(TagCode)["tag"])
        keys = list(zip(groups.keys, tags, strict=False))
        normalized_keys = (
            keys
            if groups.normalized_keys is groups.keys
            else list(zip(groups.normalized_keys, tags, strict=False))
        )
        return Groups(normalized_keys, keys, groups.values)


@dataclass(frozen=True)
class TagTask(MapTask):
    """Maps a split of either side into the shuffle, under the keys (key, tag)."""

    join: JoinSettings
    shards: Shards
    sorter_type: ClassVar[type[ExternalSorter]] = TaggingSorter

    def __call__(self, context: TaskContext) -> Block:
        return self.map_with(routing.emit_pair, context)

    def map_with(self, mapper: Mapper, context: TaskContext) -> Block:
        side = str(self.input_name)
        context.labeled_functions[get_mapper_label(side)] = mapper
        context.get_code(TagCode)["tag"] = TAGS[side]
        return MapTask.__call__(replace(self, split=PairSplit(self.split, side, context)), context)


class SpreadTask(TagTask):
    """One key's rows may go to several reducers, so the mapper emits (key, tag, shard) as the key."""

    sorter_type: ClassVar[type[ExternalSorter]] = ExternalSorter

    def __call__(self, context: TaskContext) -> Block:
        return self.map_with(self.make_mapper(context.task_description.task), context)

    def make_mapper(self, task: str) -> Mapper:
        if self.input_name == "right":
            return routing.make_replicating_mapper(self.shards)
        if self.join.strategy == "skewed":
            return routing.make_round_robin_mapper(self.shards)
        return routing.make_salting_mapper(self.shards, task)

    def assign_partitions(self, groups: Groups, ordering: Ordering, partitioner: Any) -> list[int]:
        return routing.assign_reducers(groups.keys, self.reducers)


@dataclass(frozen=True)
class SplitMapOutput:
    """A map's output in two files: one for the reducers, and one for the tasks that join the hot keys."""

    cold: PartitionedFile
    hot: Rows

    def get_segment(self, partition: int) -> Segment:
        return self.cold.get_segment(partition)


@dataclass(frozen=True)
class DivertTask(TagTask):
    def __call__(self, context: TaskContext) -> Block:
        hot_writer = RowWriter(context, "hot")
        cold = self.map_with(routing.make_diverting_mapper(self.shards, hot_writer.add_row), context)
        hot = hot_writer.finish_file()
        metrics = TaskMetrics(hot.records, seeks=int(hot.size > 0), disk_bytes=hot.size)
        context.record_step(event_kinds.DIVERT, metrics, hot.records, hot.size, input=self.input_name)
        checksum = zlib.crc32(hot.checksum.to_bytes(4), cold.checksum)
        return Block(
            SplitMapOutput(cold.content, hot), cold.records + hot.records, cold.size + hot.size, checksum
        )


@dataclass(frozen=True)
class MergeTask(ReduceTask):
    """A reducer. By the time that it runs, the shuffle has done all the sorting that a merge join needs."""

    line_format = staticmethod(format_rows)
    how: str
    sources: tuple[str, ...]  # the maps of both sides

    def fetch_map_outputs(self, context: TaskContext) -> list[NamedRun]:
        """MapReduce names each run `map-i`, after its index among the inputs."""
        runs = super().fetch_map_outputs(context)
        return [replace(run, name=self.sources[TaskId.parse(run.name).index]) for run in runs]

    def reduce_groups(
        self, batches: Iterator[Groups], writer: ResultWriter, statistics: GroupStatistics
    ) -> None:
        context, input_metrics = writer.context, JoinInputMetrics(writer.context)
        calls = ReduceRunner(
            (_count_batch(batch, input_metrics) for batch in batches), statistics
        ).generate_calls(_to_group)
        groups: Iterator[Any] = chain.from_iterable(calls)
        write_all(writer, merge_join(groups, self.how, partial(buffer_rows, context)))
        # The trace reports the largest groups by key, without their tags.
        statistics.largest_groups = [
            (size, order, tagged[0]) for size, order, tagged in statistics.largest_groups
        ]
        # Recorded last and without metrics, because the `reduce` step includes this work.
        context.resources.callback(input_metrics.record_join_step, writer, TaskMetrics())


def _to_group(tagged: tuple[Any, ...], rows: Iterator[Any]) -> Group:
    return tagged[0], tagged[1], rows


def _count_batch(batch: Groups, input_metrics: JoinInputMetrics) -> Groups:
    tags = list(map(itemgetter(1), batch.keys))
    for role, tag in TAGS.items():
        chosen = list(map(tag.__eq__, tags))
        groups = compress(zip(batch.keys, batch.values, strict=True), chosen)
        pairs = ((tagged[0], row) for tagged, rows in groups for row in rows)
        input_metrics.add_rows(role, sum(map(len, compress(batch.values, chosen))), pairs)
    return batch
