"""The body of a dataflow task: evaluate one partition, and write its records to the stage's sink."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass, field
from functools import partial
from importlib import import_module
from typing import Any

from mrlab.dataflow.call_site import CallSite
from mrlab.dataflow.conf import Settings
from mrlab.dataflow.environment import TaskEnvironment
from mrlab.dataflow.evaluator import Instruction, PartitionEvaluator, attach_call_site
from mrlab.dataflow.hints import FLAT_MAP_HINT
from mrlab.dataflow.inputs import BlockSource, StoredPartitions, TaskInputs, count_inputs
from mrlab.dataflow.job_code import StageCode
from mrlab.dataflow.operator_context import OperatorContext, active_context
from mrlab.dataflow.shuffle_writer import Router
from mrlab.dataflow.sources import PICKLE_HEADER, add_length_prefix
from mrlab.errors import ShippingError, UsageError
from mrlab.runtime.result_writer import ResultWriter
from mrlab.runtime.shuffle_writer import ShuffleWriter, make_shuffle_block
from mrlab.runtime.task_context import TaskContext
from mrlab.runtime.tasks import Block, TaskMetrics
from mrlab.serialization.record_serializer import RecordSerializer
from mrlab.shuffle.runs import encode_groups
from mrlab.storage.files import COMPRESSIONS
from mrlab.storage.records import ExtentWriter, Frame, FrameSizer
from mrlab.trace import event_kinds
from mrlab.trace.details import PartitionDetail
from mrlab.trace.event_kinds import EventKind

type InputIndexes = Mapping[BlockSource, range]  # each source's indexes in `TaskDescription.inputs`


@dataclass(frozen=True, slots=True)
class DataflowBlock(Block):
    """A task's output block, with the accumulator updates of the attempt that produced it."""

    accumulator_updates: bytes = b""  # serialized; applied only if the scheduler accepts this block


@dataclass(frozen=True)
class TaskBody:
    """The callable that an executor runs for one partition of a stage."""

    program: Sequence[Instruction]
    input_indexes: InputIndexes
    partition: int
    sink: Callable[..., Block]
    settings: Settings
    environment: TaskEnvironment

    def __call__(self, context: TaskContext) -> Block:
        with enter_operator_context(
            context, self.settings, self.partition, self.environment
        ) as operator_context:
            inputs = TaskInputs(context, self.input_indexes, count_inputs([self.program]))
            with closing(PartitionEvaluator(operator_context, inputs)) as evaluator:
                try:
                    return attach_accumulator_updates(
                        self.sink(operator_context, *evaluator.evaluate_program(self.program)),
                        operator_context,
                    )
                except ShippingError as error:
                    if error.code == "generator-as-record":
                        error.hint += f"\n{FLAT_MAP_HINT}"
                    error.location = error.location or next(
                        (output.instruction.call_site.line for output in evaluator.outputs[::-1]), None
                    )
                    raise


@contextmanager
def enter_operator_context(
    context: TaskContext, settings: Settings, partition: int, environment: TaskEnvironment
) -> Iterator[OperatorContext]:
    """Create the `OperatorContext` of `partition`, and make it active inside the `with` block."""
    token = active_context.set(
        operator_context := OperatorContext.create(context, settings, partition, environment)
    )
    try:
        with environment.export_variables():
            yield operator_context
    finally:
        active_context.reset(token)


def attach_accumulator_updates(block: Block, operator_context: OperatorContext) -> DataflowBlock:
    """Return `block` with the serialized accumulator updates of `operator_context`."""
    updates = operator_context.accumulator_updates
    data = operator_context.context.serializer.dumps(updates) if updates else b""
    return DataflowBlock(block.content, block.records, block.size, block.checksum, block.files, data)


@dataclass(frozen=True)
class ShuffleSink:
    """Writes a blocking shuffle: each full buffer is appended to one file, partitioned by consumer."""

    rdd: int
    function_id: int
    edge: str
    call_site: CallSite

    def __call__(
        self, operator_context: OperatorContext, records: Iterable[Any], *sample: Iterable[Any]
    ) -> Block:
        context, frame_sizer = operator_context.context, FrameSizer()
        writer = ShuffleWriter(context, context.make_numbered_file_name("shuffle"), store_index=True)
        router: Router = context.get_code(StageCode)["functions"][self.function_id](
            operator_context.partition, *sample
        )
        for buffer in attach_call_site(context, self.call_site, partial(router, records)):
            previous_record_count = writer.record_count
            with context.suspend_cursor():
                for frame in encode_groups(buffer, context.serializer, frame_sizer):
                    writer.write_frame(*frame)
            pair_count = writer.record_count - previous_record_count
            step = writer.record_write(
                event_kinds.SEND,
                sorted_record_count=pair_count,
                partition=operator_context.partition,
                edge=self.edge,
            )
            context.check_output_limit(step.records, step.size)
            context.counters.update(SHUFFLE_RECORDS=step.records, SHUFFLE_WRITE_BYTES=step.size)
        return make_shuffle_block(writer.finish_file())


# The detail type of each of these has the fields of `PartitionDetail`.
STORE_EVENT_KINDS: dict[str, EventKind[Any, ...]] = {
    kind.name: kind
    for kind in (
        event_kinds.CACHE,
        event_kinds.CHECKPOINT,
        event_kinds.BROADCAST,
        event_kinds.PHASE,
        event_kinds.BUFFER,
    )
}


@dataclass(frozen=True)
class StorageSink:
    """Stores a partition unchanged, for a cache, a checkpoint, a broadcast edge or a streamed phase."""

    kind: str
    rdd: int
    on_disk: bool = False
    replicated: bool = False

    def __call__(self, operator_context: OperatorContext, records: Iterable[Any]) -> Block:
        context, frame_sizer = operator_context.context, FrameSizer()
        frames: list[Frame] = []
        with closing(
            ExtentWriter(
                lambda: context.task_description.scratch,
                context.make_numbered_file_name(self.kind),
            )
        ) as writer:
            for batch, _ in operator_context.iterate_batches(records):
                frames += writer.write_records(batch, context.serializer, frame_sizer)
        record_count, size = sum(frame.record_count for frame in frames), writer.size
        metrics = TaskMetrics(
            seeks=self.on_disk, disk_bytes=size * self.on_disk, replicated_bytes=size * self.replicated
        )
        detail = PartitionDetail(rdd=self.rdd, partition=operator_context.partition)
        context.record_step(STORE_EVENT_KINDS[self.kind], metrics, record_count, size, **detail)
        return Block(
            StoredPartitions([frames], self.on_disk), record_count, size, writer.checksum, (writer.name,)
        )


@dataclass(frozen=True)
class ResultSink:
    """Writes one partition of the job's result, and its part file if the job has an output directory."""

    suffix: str = ""  # the part file's extension, which selects the compression codec
    pickled: bool = field(default=False, kw_only=True)
    max_result_bytes: int = field(default=0, kw_only=True)  # 0 means no limit

    def check_result_size(self, result_bytes: int) -> None:
        """Raise `UsageError` if `result_bytes` exceeds `max_result_bytes`."""
        if 0 < self.max_result_bytes < result_bytes:
            raise UsageError(
                f"The result exceeds spark.driver.maxResultSize, the limit of {self.max_result_bytes:,} "
                "serialized bytes that an action may return to the driver.",
                hint="Use take(n), toLocalIterator() or saveAsTextFile(path), or raise the limit: "
                'SparkConf().set("spark.driver.maxResultSize", "4g").',
            )

    def __call__(self, operator_context: OperatorContext, records: Iterable[Any]) -> Block:
        context = operator_context.context
        writer = ResultWriter(context, f"part-{operator_context.partition:05d}{self.suffix}")
        if writer.text and self.suffix:
            compressed_stream = import_module(COMPRESSIONS[self.suffix]).open(writer.text, "wb")
            writer.text = context.resources.enter_context(compressed_stream)
        if pickle_stream := self.pickled and writer.text:
            writer.text = None
            pickle_stream.write(PICKLE_HEADER)
        for batch, _ in operator_context.iterate_batches(records):
            writer.write_records(batch)
            self.check_result_size(writer.writer.size)
            if pickle_stream:  # a new serializer pickles classes by value, so the reader need not define them
                pickle_stream.write(add_length_prefix(RecordSerializer().dumps(batch)))
        context.record_step(
            event_kinds.RESULT,
            writer.get_metrics(0),
            writer.records,
            writer.writer.size,
            partition=operator_context.partition,
        )
        return writer.to_block()
