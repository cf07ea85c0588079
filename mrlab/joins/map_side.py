"""The tasks of the map-side joins. Each streams one split of the left side and writes one part."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from itertools import chain, islice

from mrlab.joins.index import Index, IndexFile, write_index
from mrlab.joins.matching import (
    build_hash_table,
    hash_join,
    merge_join,
    merge_sorted_inputs,
    probe_right_side,
)
from mrlab.joins.results import JoinInputMetrics, write_all
from mrlab.joins.routing import emit_pair
from mrlab.joins.row_storage import Rows, RowWriter, buffer_rows, enforce_memory_budget
from mrlab.joins.settings import JoinSettings
from mrlab.joins.sides import Pair, PairSplit
from mrlab.mapreduce.map_runner import MapRunner, get_mapper_label
from mrlab.runtime.interruption import TaskInterrupted
from mrlab.runtime.result_writer import ResultWriter
from mrlab.runtime.task_context import TaskContext
from mrlab.runtime.tasks import Block, TaskMetrics
from mrlab.storage.formats.lines import format_rows
from mrlab.storage.records import RecordList
from mrlab.storage.splits import InputSplit
from mrlab.trace import event_kinds


def read_side(side: str, split: InputSplit, context: TaskContext) -> MapRunner:
    """Its `outputs` are the split's own records."""
    context.labeled_functions[get_mapper_label(side)] = emit_pair
    return MapRunner(context, split, side, False, 0)


def read_bucket_batches(split: InputSplit, context: TaskContext) -> Iterator[list[Pair]]:
    """A bucket of the right side. The task's progress is measured on the left one alone."""
    records, sampled = 0, []
    for batch in PairSplit(split, "right", context).read_batches():
        records += len(batch.records)
        sampled += context.get_sample("right split").sample_records(batch.records)
        yield batch.records
    metrics = TaskMetrics(seeks=int(split.size > 0), disk_bytes=split.size)
    context.record_step(event_kinds.SPLIT, metrics, records, split.size, {"records": sampled}, input="right")


@dataclass(frozen=True)
class PackTask:
    """Turns the right side into one file, plain or indexed, for every map to copy."""

    splits: list[InputSplit]
    join: JoinSettings

    def __call__(self, context: TaskContext) -> Block:
        pairs = chain.from_iterable(
            read_side("right", PairSplit(split, "right", context), context).outputs for split in self.splits
        )
        file: Rows | IndexFile
        if self.join.strategy == "broadcast_index":
            kind, file = event_kinds.INDEX, write_index(pairs, context)
        else:
            rows = enforce_memory_budget(iter(lambda: list(islice(pairs, 256)), []), self.join, context)
            kind, file = event_kinds.PACK, RowWriter(context, "right").finish_file(rows)
        moved = file.size + sum(split.size for split in self.splits)
        metrics = TaskMetrics(
            file.records, merged=file.records * (kind is event_kinds.INDEX), seeks=1, disk_bytes=moved
        )
        context.record_step(kind, metrics, file.records, file.size)
        return Block(file, file.records, file.size, file.checksum)


@dataclass(frozen=True)
class MapSideTask(ABC):
    number: int
    join: JoinSettings

    @abstractmethod
    def join_rows(
        self, left: Iterator[Pair], context: TaskContext, input_metrics: JoinInputMetrics
    ) -> Iterator[Pair]: ...

    @abstractmethod
    def get_left_split(self, context: TaskContext) -> InputSplit: ...

    def __call__(self, context: TaskContext) -> Block:
        runner, input_metrics = (
            read_side("left", self.get_left_split(context), context),
            JoinInputMetrics(context),
        )
        writer = ResultWriter(context, f"part-m-{self.number:05d}", format_rows)
        with suppress(TaskInterrupted):  # record the work before the interruption
            write_all(writer, self.join_rows(runner.outputs, context, input_metrics))
        read, fraction = runner.take_input_metrics()
        input_metrics.add_rows("left", read, runner.sampled)
        context.counters["MAP_OUTPUT_RECORDS"] += writer.records
        input_metrics.record_join_step(writer, writer.get_metrics(read, fraction))
        return writer.to_block()

    def build_table(
        self, batches: Iterable[list[Pair]], role: str, input_metrics: JoinInputMetrics
    ) -> dict[object, list[Pair]]:
        context = input_metrics.context
        table = build_hash_table(
            enforce_memory_budget(_count_batches(batches, role, input_metrics), self.join, context)
        )
        context.record_step(
            event_kinds.BUILD,
            TaskMetrics(input_metrics.counts[role]),
            input_metrics.counts[role],
            keys=len(table),
        )
        return table


@dataclass(frozen=True)
class SplitTask(MapSideTask):
    split: InputSplit

    def get_left_split(self, context: TaskContext) -> InputSplit:
        return PairSplit(self.split, "left", context)


class BroadcastHashTask(SplitTask):
    def join_rows(
        self, left: Iterator[Pair], context: TaskContext, input_metrics: JoinInputMetrics
    ) -> Iterator[Pair]:
        (right,) = context.task_description.inputs
        _record_broadcast({0: right}, context)
        return hash_join(
            left,
            self.build_table(right.read_batches(context.serializer), "copied", input_metrics),
            self.join.how,
        )


class BroadcastIndexTask(SplitTask):
    def join_rows(
        self, left: Iterator[Pair], context: TaskContext, input_metrics: JoinInputMetrics
    ) -> Iterator[Pair]:
        (file,) = context.task_description.inputs
        _record_broadcast({0: file}, context)
        index = Index(file, context)
        input_metrics.add_rows("copied", file.records, index)
        yield from probe_right_side(left, index.find_rows, self.join.how)
        context.counters["JOIN_INDEX_LOOKUPS"] += index.lookups
        context.record_step(event_kinds.LOOKUP, TaskMetrics(index.lookups, seeks=1), index.lookups)


@dataclass(frozen=True)
class PartitionedHashTask(SplitTask):
    right: InputSplit  # the bucket with the same number

    def join_rows(
        self, left: Iterator[Pair], context: TaskContext, input_metrics: JoinInputMetrics
    ) -> Iterator[Pair]:
        table = self.build_table(read_bucket_batches(self.right, context), "right", input_metrics)
        return hash_join(left, table, self.join.how)


@dataclass(frozen=True)
class MapMergeTask(SplitTask):
    right: InputSplit

    def join_rows(
        self, left: Iterator[Pair], context: TaskContext, input_metrics: JoinInputMetrics
    ) -> Iterator[Pair]:
        right = chain.from_iterable(
            _count_batches(read_bucket_batches(self.right, context), "right", input_metrics)
        )
        yield from merge_join(merge_sorted_inputs(left, right), self.join.how, partial(buffer_rows, context))
        context.record_step(
            event_kinds.SCAN, TaskMetrics(input_metrics.counts["right"]), input_metrics.counts["right"]
        )


class HotTask(MapSideTask):
    """Joins the hot rows of one left map (its first input) to the hot rows of every right map."""

    def get_left_split(self, context: TaskContext) -> InputSplit:
        rows: Rows = context.task_description.inputs[0].hot
        context.record_step(
            event_kinds.COLLECT, TaskMetrics(fetches=[(0, rows.size)]), rows.records, rows.size
        )
        return RecordList(rows.frames).get_splits(1)[0]

    def join_rows(
        self, left: Iterator[Pair], context: TaskContext, input_metrics: JoinInputMetrics
    ) -> Iterator[Pair]:
        rights = {i: output.hot for i, output in enumerate(context.task_description.inputs) if i}
        _record_broadcast(rights, context)
        batches = (batch for rows in rights.values() for batch in rows.read_batches(context.serializer))
        return hash_join(left, self.build_table(batches, "copied", input_metrics), self.join.how)


def _record_broadcast(files: dict[int, Rows | IndexFile], context: TaskContext) -> None:
    records, size = sum(file.records for file in files.values()), sum(file.size for file in files.values())
    context.record_step(
        event_kinds.BROADCAST,
        TaskMetrics(fetches=[(i, file.size) for i, file in files.items()]),
        records,
        size,
    )


def _count_batches(
    batches: Iterable[list[Pair]], role: str, input_metrics: JoinInputMetrics
) -> Iterator[list[Pair]]:
    for batch in batches:
        input_metrics.add_rows(role, len(batch), batch)
        yield batch
