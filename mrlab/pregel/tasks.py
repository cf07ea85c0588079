"""The worker's tasks: load a graph partition, run a superstep, write a checkpoint, and write the output."""

import zlib
from collections import Counter
from dataclasses import dataclass, field

import numpy as np

from mrlab.errors import ShapeError
from mrlab.pregel.aggregators import Aggregators, StepInfo
from mrlab.pregel.arrays import EMPTY_INT_ARRAY, Array, make_object_array
from mrlab.pregel.checked_arrays import pack_numbers
from mrlab.pregel.graph_partition import GraphPartition, PartitionState, WorkerConfig
from mrlab.pregel.inbox import read_inboxes
from mrlab.pregel.job_code import LoadCode, PregelCode
from mrlab.pregel.outbox import Outbox
from mrlab.pregel.tracing import VertexTracer, group_message_counts
from mrlab.pregel.vertex import Vertex
from mrlab.pregel.vertex_arrays import Vertices
from mrlab.runtime.result_writer import ResultWriter
from mrlab.runtime.shuffle_reader import ShuffleReader
from mrlab.runtime.shuffle_writer import ShuffleWriter
from mrlab.runtime.task_context import InputCursor, TaskContext
from mrlab.runtime.tasks import Block, TaskMetrics
from mrlab.shuffle.partitioned_file import PartitionedFile, Segment
from mrlab.shuffle.values import copy_value
from mrlab.trace import event_kinds

MAX_SAMPLE_IDS = 5  # active vertex ids that a worker reports to the master


@dataclass(frozen=True, slots=True)
class WorkerOutput:
    """The content of a block: one worker's state and messages for the next superstep."""

    state: PartitionState
    messages: PartitionedFile  # one partition for each receiving worker
    counters: dict[str, int] = field(default_factory=dict)
    aggregates: bytes = b""  # this worker's contributions; in a checkpoint, the serialized `StepInfo`
    sample_ids: bytes = b""  # of some vertices that ran or remain active

    def get_segment(self, partition: int) -> Segment:
        return self.messages.get_segment(partition)


@dataclass
class SerializedStepInfo:
    """One superstep's `StepInfo`. It is mutable, because the master rewrites it after a rollback."""

    step_info: bytes = b""


@dataclass(frozen=True)
class WorkerTask:
    config: WorkerConfig

    def open_partition(
        self, context: TaskContext, state: PartitionState | None = None
    ) -> tuple[GraphPartition, ShuffleWriter]:
        """Open the partition and a message writer. `state` defaults to that of the task's last input."""
        writer = ShuffleWriter(context, context.make_file_name("messages"))
        return GraphPartition(
            self.config, state or context.task_description.inputs[-1].state, context
        ), writer

    def open_reader(self, context: TaskContext) -> ShuffleReader:
        """Locate this worker's messages in the blocks of the previous superstep."""
        input_indices = range(len(context.task_description.inputs) - 1)
        return ShuffleReader(context, self.config.worker, input_indices, skip_empty=True)

    def list_state_fetches(self, context: TaskContext) -> list[tuple[int, int]]:
        """Return the fetch of the whole partition, which is free on the node where the worker last ran."""
        edges = self.config.graph.get_partition_size(self.config.worker)
        return [
            (len(context.task_description.inputs) - 1, context.task_description.inputs[-1].state.size + edges)
        ]

    def make_block(self, output: WorkerOutput, partition: GraphPartition, record_count: int) -> Block:
        file, columns = output.messages, (partition.values, partition.mutated_edges)
        checksum = zlib.crc32(output.aggregates, file.checksum ^ columns[0].checksum ^ columns[1].checksum)
        files = (*file.disk_file_names, *columns[0].expiring_files, *columns[1].expiring_files)
        return Block(output, record_count, file.size, checksum, files)


def truncate_at_fault(slots: Array, context: TaskContext) -> Array:
    """Return the prefix of `slots` that the attempt processes before its scheduled fault, if any."""
    return slots[: context.interruption.limit_count(len(slots))]


@dataclass(frozen=True)
class LoadTask(WorkerTask):
    def __call__(self, context: TaskContext) -> Block:
        partition, writer = self.open_partition(context, PartitionState(0))
        partition.active_slots = slots = truncate_at_fault(np.arange(partition.size), context)
        values = self._compute_initial_values(partition, slots)
        size = self.config.graph.get_partition_size(self.config.worker)
        trace_data = VertexTracer(partition).trace_load(slots, values)
        context.record_step(
            event_kinds.LOAD,
            TaskMetrics(len(slots), 0, 1, size),
            len(slots),
            size,
            trace_data,
            worker=partition.config.worker,
        )
        context.interruption.raise_if_scheduled()
        partition.values.write_values(slots, values)
        partition.vertex_count, context.counters["GRAPH_BYTES_READ"] = partition.size, size
        output = WorkerOutput(
            partition.save_state(writer), writer.finish_file(), counters={"vertices": partition.size}
        )
        return self.make_block(output, partition, partition.size)

    def _compute_initial_values(self, partition: GraphPartition, slots: Array) -> Array:
        context, initial = partition.context, partition.context.get_code(LoadCode)["initial"]
        values = [initial] * len(slots)
        if callable(initial):
            context.cursor = cursor = InputCursor(partition.get_ids(slots).tolist(), 0)
            cursor.noun = "vertex"
            values = [copy_value(initial(vertex_id), context.serializer) for vertex_id in cursor.iterator]
            context.cursor = None
        if not self.config.uses_arrays:
            return make_object_array(values)
        if (array := pack_numbers(values)).dtype.kind not in "biufc":
            raise ShapeError(
                f"With arrays=True, initial must give numbers or rows of numbers, not {values[0]!r}.",
                hint="Pass initial=0.0, or a function that returns a number for each id.",
            )
        return array


@dataclass(frozen=True)
class SuperstepTask(WorkerTask):
    superstep: int
    serialized_info: SerializedStepInfo | None  # None after a checkpoint, which contains it

    def __call__(self, context: TaskContext) -> Block:
        partition, writer = self.open_partition(context)
        encoded = (
            self.serialized_info.step_info
            if self.serialized_info
            else context.task_description.inputs[-1].aggregates
        )
        step_info: StepInfo = context.serializer.loads(encoded)
        code = context.get_code(PregelCode)
        combiner = code["combiner"] if self.config.settings.combine else None
        outbox, tracer = Outbox(partition, combiner, writer), VertexTracer(partition)
        aggregators = Aggregators(code["aggregators"], step_info.aggregated, context.serializer)
        program_class = Vertices if self.config.uses_arrays else Vertex
        program = program_class(outbox, aggregators, self.superstep, step_info.vertices)

        computed_slots, active_slots = [EMPTY_INT_ARRAY], [EMPTY_INT_ARRAY]
        for active, inbox in read_inboxes(self._receive_messages(context), partition, combiner):
            if context.interruption.is_scheduled:
                inbox = inbox.filter_slots(active := truncate_at_fault(active, context))
            if step_info.halted or not len(active):
                continue
            values = partition.values.read_values(active)
            tracer.trace_inputs(active, values, inbox, outbox)
            values, halted = program.run_program(code["compute"], active, values, inbox)
            tracer.trace_results(values, halted, outbox)
            partition.values.write_values(active, values)
            computed_slots.append(active[:MAX_SAMPLE_IDS])
            active_slots.append(active[~halted])
        partition.active_slots = partition.active_slots if step_info.halted else np.concatenate(active_slots)
        outbox.close()

        counters = self._record_compute_step(tracer, outbox)
        sample_ids = partition.get_ids(
            (partition.active_slots if len(partition.active_slots) else np.concatenate(computed_slots))[
                :MAX_SAMPLE_IDS
            ]
        ).tolist()
        state = partition.save_state(writer)
        output = WorkerOutput(
            state,
            writer.finish_file(),
            counters,
            *map(context.serializer.dumps, (aggregators.totals, sample_ids)),
        )
        return self.make_block(output, partition, counters["combined"])

    def _receive_messages(self, context: TaskContext) -> ShuffleReader:
        reader = self.open_reader(context)
        if reader.segments:
            reader.record_fetches(event_kinds.RECEIVE, merges_records=True)
        return reader

    def _record_compute_step(self, tracer: VertexTracer, outbox: Outbox) -> dict[str, int]:
        partition, context, worker = tracer.partition, tracer.partition.context, self.config.worker
        segments = outbox.writer.segments
        messages = Counter({receiver: segment.record_count for receiver, segment in segments.items()})
        size, local_size = outbox.writer.size, segments[worker].size if worker in segments else 0
        logged_bytes = size if self.config.settings.recovery == "confined" else 0
        counters = {
            "vertices": partition.vertex_count,
            "active": tracer.active_count,
            "changed": tracer.changed_count,
            "awake": len(partition.active_slots),
            "sent": outbox.sent_count,
            "combined": messages.total(),
            "crossing": messages.total() - messages[worker],
            "crossing_bytes": size - local_size,
            "requests": len(outbox.mutation_requests),
        }
        record_count, disk_bytes = (
            tracer.active_count + tracer.received_count + outbox.sent_count,
            size if outbox.has_spilled else logged_bytes,
        )
        metrics = TaskMetrics(
            record_count, 0, int(disk_bytes > 0), disk_bytes, self.list_state_fetches(context)
        )
        context.record_step(
            event_kinds.COMPUTE,
            metrics,
            tracer.active_count,
            size,
            tracer.build_trace_data(),
            superstep=self.superstep,
            worker=worker,
            changed=tracer.changed_count,
            awake=len(partition.active_slots),
            sent=outbox.sent_count,
            to=group_message_counts(messages, self.config),
        )
        context.interruption.raise_if_scheduled()
        context.counters.update(
            {name: counters[key] for name, key in COUNTERS.items()}, LOGGED_BYTES=logged_bytes
        )
        if outbox.has_spilled:
            context.counters["SPILLED_MESSAGES"] = messages.total()
        return counters


COUNTERS = {
    "VERTEX_COMPUTATIONS": "active",
    "MESSAGES_SENT": "sent",
    "MESSAGES_AFTER_COMBINING": "combined",
    "MESSAGES_BETWEEN_WORKERS": "crossing",
    "BYTES_BETWEEN_WORKERS": "crossing_bytes",
}


@dataclass(frozen=True)
class CheckpointTask(WorkerTask):
    """Copies a superstep's inputs: values, mutated edges, active vertices, messages and aggregators."""

    superstep: int
    serialized_info: SerializedStepInfo

    def __call__(self, context: TaskContext) -> Block:
        partition, writer = self.open_partition(context)
        reader, worker = self.open_reader(context), self.config.worker
        for frame, buffers in reader.read_frames():
            writer.write_frame(worker, frame.record_count, buffers, frame.metadata)
        state = partition.save_state(writer, is_checkpoint=True)
        context.interruption.raise_if_scheduled()
        size = state.size + reader.size + len(self.serialized_info.step_info)
        fetches = reader.list_fetches() + self.list_state_fetches(context)
        metrics = TaskMetrics(seeks=1, disk_bytes=size, fetches=fetches, replicated_bytes=size)
        context.record_step(
            event_kinds.CHECKPOINT,
            metrics,
            partition.vertex_count,
            size,
            superstep=self.superstep,
            worker=worker,
        )
        context.counters["CHECKPOINT_BYTES"] = size
        return self.make_block(
            WorkerOutput(state, writer.finish_file(), {}, self.serialized_info.step_info),
            partition,
            partition.vertex_count,
        )


@dataclass(frozen=True)
class OutputTask(WorkerTask):
    def __call__(self, context: TaskContext) -> Block:
        partition, _ = self.open_partition(context)
        slots = truncate_at_fault(np.arange(partition.size + len(partition.added_vertices)), context)
        if partition.has_stored_mutations:
            slots = slots[~partition.are_removed(slots)]
        result_writer = ResultWriter(context, f"part-{self.config.worker:05}")
        result_writer.write_records(
            list(
                zip(
                    partition.get_ids(slots).tolist(),
                    partition.values.read_values(slots).tolist(),
                    strict=True,
                )
            )
        )
        metrics = TaskMetrics(len(slots), 0, 1, result_writer.writer.size, self.list_state_fetches(context))
        context.record_step(
            event_kinds.OUTPUT, metrics, len(slots), result_writer.writer.size, worker=self.config.worker
        )
        return result_writer.to_block()
