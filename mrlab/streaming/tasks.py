"""MapReduce's plan and tasks, changed where Streaming differs: raw bytes, Hadoop's hash, and file names."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from itertools import groupby
from operator import itemgetter
from typing import Any

from mrlab.cluster.plan import Planner, PlannerContext
from mrlab.mapreduce.map_task import MapOnlyTask, MapTask
from mrlab.mapreduce.plan import MapReducePlan
from mrlab.mapreduce.reduce_task import ReduceTask
from mrlab.runtime.combiner import CombineRecorder
from mrlab.runtime.external_sorter import ExternalSorter, NamedRun, Stream
from mrlab.runtime.job_code import JobCode
from mrlab.runtime.task_context import TaskContext
from mrlab.runtime.tasks import Block
from mrlab.serialization.record_serializer import RecordSerializer
from mrlab.shuffle.buffer import MapOutputBuffer
from mrlab.shuffle.runs import sort_by_partition
from mrlab.storage.files import LocalFile
from mrlab.storage.formats.lines import format_verbatim
from mrlab.storage.formats.text import TextSplit
from mrlab.storage.splits import Batch, InputSplit
from mrlab.streaming.combining import ScriptCombiner
from mrlab.streaming.keys import to_text
from mrlab.streaming.scripts import ScriptMapper, ScriptPartitioner, StreamingEnvironment

ANY_BYTES = "latin-1"  # the encoding in which files are read: every byte is a character


class Lines(InputSplit):
    """Any split, as the lines that a program is to read."""

    def __init__(self, split: InputSplit) -> None:
        self.split = split
        self.file, self.start, self.end, self.size = split.file, split.start, split.end, split.size

    @property
    def byte_range(self) -> tuple[int, int]:
        return self.split.byte_range

    def bind_serializer(self, codec: RecordSerializer) -> InputSplit:
        return Lines(self.split.bind_serializer(codec))

    def read_batches(self) -> Iterator[Batch]:
        for number, batch in enumerate(self.split.read_batches()):
            if not isinstance(self.split, TextSplit):
                lines = [
                    to_text(format_verbatim([record]))[:-1].removesuffix("\n") for record in batch.records
                ]
            else:
                text = to_text("\n".join(batch.records).encode(ANY_BYTES))
                lines = (text.removeprefix("\ufeff") if number == self.start == 0 else text).split("\n")
            yield replace(batch, records=lines)


class StreamingCode(JobCode):
    runtime: StreamingEnvironment
    mapper: ScriptMapper
    combiner: ScriptCombiner | None
    partitioner: ScriptPartitioner | None


class ScriptSorter(ExternalSorter):
    def apply_combiner(self, stream: Stream, times: int, during: str) -> Stream:
        for _ in range(times * self.has_combiner):
            stream = self._combine_once(stream, during)
        return stream

    def _combine_once(self, stream: Stream, during: str) -> Stream:
        recorder, combiner = CombineRecorder(self.context), self.context.get_code(StreamingCode)["combiner"]
        assert combiner is not None
        for partition, batches in groupby(stream, itemgetter(0)):
            for groups in combiner.combine_partition(map(itemgetter(1), batches), recorder):
                recorder.record_output(partition, groups)
                yield partition, groups
        recorder.record_step(during)


@dataclass(frozen=True)
class StreamingMap(MapTask):
    sorter_type = ScriptSorter

    def spill_buffer(self, buffer: MapOutputBuffer, sorter: ExternalSorter) -> NamedRun:
        code, pairs = sorter.context.get_code(StreamingCode), buffer.pair_count
        rules, groups = code["runtime"].key_rules, buffer.drain_groups()
        groups.normalized_keys = rules.compute_sort_keys(groups.keys)
        if code["partitioner"]:
            partitions = code["partitioner"].assign_partitions(groups, self.reducers)
        elif self.reducers == 1:
            partitions = [0] * len(groups)
        else:
            partitions = [rules.get_partition(key, self.reducers) for key in groups.keys]
        return sorter.write_spill(sort_by_partition(groups, partitions), pairs)


@dataclass(frozen=True)
class StreamingMapOnly(MapOnlyTask):
    line_format = staticmethod(format_verbatim)


@dataclass(frozen=True)
class StreamingReduce(ReduceTask):
    line_format = staticmethod(format_verbatim)
    sorter_type = ScriptSorter


@dataclass(frozen=True)
class StreamingTask:
    """Sets Hadoop's task environment variables for the programs, and then runs the task body."""

    body: Callable[[TaskContext], Block]
    index: int
    maps: int
    reducers: int

    def __call__(self, context: TaskContext) -> Block:
        split: InputSplit | None = getattr(self.body, "split", None)
        context.get_code(StreamingCode)["runtime"].attach_to_task(
            context,
            self._describe_input(split),
            self._build_variables(split, context.task_description.attempt),
        )
        context.get_code(StreamingCode)["mapper"].shuffles = self.reducers > 0
        block = self.body(context)
        if isinstance(self.body, MapTask):
            return block
        return replace(block, content=replace(block.content, file_name=f"part-{self.index:05d}"))

    def _describe_input(self, split: InputSplit | None) -> str:
        if split is None:
            return f"the sorted map output for reducer {self.index}"
        if split.file:
            return f"{split.file.path}, bytes {split.start:,} to {split.end:,}"
        return f"the records from {split.start:,} up to {split.end:,}"

    def _build_variables(self, split: InputSplit | None, attempt: int) -> dict[str, str]:
        task_id = f"mrlab_0001_{'m' if split else 'r'}_{self.index:06d}"
        entries: list[tuple[str, str, Any]] = [
            ("mapreduce_job_id", "mapred_job_id", "job_mrlab_0001"),
            ("mapreduce_job_maps", "mapred_map_tasks", self.maps),
            ("mapreduce_job_reduces", "mapred_reduce_tasks", self.reducers),
            ("mapreduce_task_id", "mapred_tip_id", f"task_{task_id}"),
            ("mapreduce_task_attempt_id", "mapred_task_id", f"attempt_{task_id}_{attempt}"),
            ("mapreduce_task_partition", "mapred_task_partition", self.index),
            ("mapreduce_task_ismap", "mapred_task_is_map", "true" if split else "false"),
        ]
        if split and split.file:
            entries += [
                ("mapreduce_map_input_file", "map_input_file", split.file.path),
                ("mapreduce_map_input_start", "map_input_start", split.start),
                ("mapreduce_map_input_length", "map_input_length", split.size),
            ]
        return {name: str(value) for new, old, value in entries for name in (new, old)}


@dataclass(eq=False)
class StreamingPlan(MapReducePlan):
    scripts: list[LocalFile]  # a replay is refused once one of these has changed
    max_failures: dict[str, int]  # by stage name

    def __post_init__(self) -> None:
        super().__post_init__()
        self.engine = "streaming"
        self.files += self.scripts

    def plan_stages(self, job: PlannerContext) -> Planner:
        for stages in super().plan_stages(job):
            yield [
                replace(
                    stage,
                    tasks=[replace(t, body=self._wrap_body(t.body, i)) for i, t in enumerate(stage.tasks)],
                    max_failures=self.max_failures[stage.name],
                )
                for stage in stages
            ]

    def _wrap_body(self, body: Any, index: int) -> StreamingTask:
        kind = {MapTask: StreamingMap, MapOnlyTask: StreamingMapOnly, ReduceTask: StreamingReduce}[type(body)]
        fields = vars(body) | ({"split": Lines(body.split)} if hasattr(body, "split") else {})
        return StreamingTask(kind(**fields), index, len(self.splits), self.reducers)
