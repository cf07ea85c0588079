"""The input instructions of a task: read a split, load a stored partition, or fetch shuffle output."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import chain
from typing import Any

from mrlab.errors import InputError
from mrlab.runtime.interruption import InputProgress, TaskInterrupted
from mrlab.runtime.shuffle_reader import ShuffleReader
from mrlab.runtime.task_context import InputCursor, TaskContext
from mrlab.runtime.tasks import TaskMetrics
from mrlab.shuffle.groups import Groups
from mrlab.shuffle.runs import decode_groups
from mrlab.storage.files import LocalFile
from mrlab.storage.records import Frame
from mrlab.storage.splits import InputSplit
from mrlab.trace import event_kinds

# Identifies a stage within a plan: its last RDD's id and its kind.
type StageKey = tuple[int, str]
# A stage and the partition of it that a task reads, or None for all partitions.
type BlockSource = tuple[StageKey, int | None]


@dataclass(frozen=True, slots=True)
class Read:
    """Read an input split."""

    rdd: int
    partition: int
    split: InputSplit


@dataclass(frozen=True, slots=True)
class Load:
    """Load a stored partition of a parent stage."""

    stage: StageKey
    partition: int | None  # None for all of them, along a broadcast edge
    subtask_index: int = 0  # selects one subtask's output, if a pipelined region produced the block


@dataclass(frozen=True, slots=True)
class Fetch:
    """Fetch one partition of a parent stage's shuffle output."""

    stage: StageKey
    partition: int
    rdd: int  # the id of the consuming RDD


@dataclass(frozen=True, slots=True)
class StoredPartitions:
    """The content of a block: the frames of one partition, or of each subtask of a region."""

    frame_lists: list[list[Frame]]
    on_disk: bool


class TaskInputs:
    """Opens an attempt's inputs, and interrupts it at the input fraction at which a fault is scheduled."""

    def __init__(
        self, context: TaskContext, input_indexes: Mapping[BlockSource, range], input_count: int
    ) -> None:
        self.context, self.input_indexes = context, input_indexes
        self.input_count, self.progress = input_count, InputProgress(context.interruption)

    def open_input(self, instruction: Read | Load | Fetch) -> Iterator[Any]:
        """Return a lazy iterator for `instruction`: of `Groups` for a `Fetch`, and of records otherwise."""
        if isinstance(instruction, Fetch):
            return self._fetch_shuffle(instruction)
        return chain.from_iterable(
            self._read_split(instruction) if isinstance(instruction, Read) else self._load_blocks(instruction)
        )

    def _read_split(self, instruction: Read) -> Iterator[Iterable[Any]]:
        context, split = self.context, instruction.split.bind_serializer(self.context.serializer)
        if isinstance(split.file, LocalFile) and split.file.has_changed():
            raise InputError(
                f"{split.file.path} has changed or been deleted since its RDD was created.",
                hint="Create the RDD again.",
            )
        metrics = TaskMetrics(
            seeks=int(split.size > 0), disk_bytes=split.size, input_fraction=1 / self.input_count
        )
        event = context.record_step(
            event_kinds.SPLIT,
            metrics,
            0,
            split.size,
            rdd=instruction.rdd,
            partition=instruction.partition,
            file=split.file.name if split.file else None,
            start=split.start,
            end=split.end,
        )
        previous_progress = 0.0
        for batch in split.read_batches():
            context.file, first_index = split.file, event.records
            event.records += len(batch.records)
            context.counters["INPUT_RECORDS"] += len(batch.records)
            yield from self._read_until_interrupted(
                batch.records, batch.progress - previous_progress, first_index, batch.offsets
            )
            previous_progress = batch.progress

    def _load_blocks(self, instruction: Load) -> Iterator[Iterable[Any]]:
        context, input_indexes = self.context, self.input_indexes[instruction.stage, instruction.partition]
        blocks: list[StoredPartitions] = [context.task_description.inputs[i] for i in input_indexes]
        sizes = [
            sum(frame.extent.size for frame in block.frame_lists[instruction.subtask_index])
            for block in blocks
        ]
        frames = [frame for block in blocks for frame in block.frame_lists[instruction.subtask_index]]
        record_count, first_index = sum(frame.record_count for frame in frames), 0
        disk_bytes = sum(size for size, block in zip(sizes, blocks, strict=True) if block.on_disk)
        metrics = TaskMetrics(
            seeks=int(disk_bytes > 0),
            disk_bytes=disk_bytes,
            fetches=list(zip(input_indexes, sizes, strict=True)),
        )
        rdd, kind = instruction.stage
        context.record_step(
            event_kinds.LOAD,
            metrics,
            record_count,
            sum(sizes),
            rdd=rdd,
            partition=instruction.partition,
            store=kind,
        )
        context.counters.update({"CACHE_READS": 1} if kind == "cache" else {})
        for frame in frames:
            context.file, offsets = None, partial(range, first_index, first_index + frame.record_count)
            yield from self._read_until_interrupted(
                context.serializer.loads(frame.extent.read_bytes()),
                frame.record_count / record_count,
                first_index,
                offsets,
            )
            first_index += frame.record_count

    def _fetch_shuffle(self, instruction: Fetch) -> Iterator[Groups]:
        """Yield this partition's frames from every map output file, in map task order."""
        context, input_indexes = self.context, self.input_indexes[instruction.stage, None]
        reader = ShuffleReader(context, instruction.partition, input_indexes)
        reader.record_fetches(
            event_kinds.SHUFFLE,
            consumer_count=len(input_indexes),
            reads_disk=True,
            rdd=instruction.rdd,
            partition=instruction.partition,
        )
        context.counters["SHUFFLE_READ_BYTES"] += reader.size
        for entry, buffers in reader.read_frames():
            frame = decode_groups(buffers, context.serializer)
            allowed_count = self._count_allowed_records(
                entry.record_count, entry.record_count / reader.record_count
            )
            if allowed_count is None:
                yield frame
                continue
            if allowed_count:
                yield frame.slice_pairs(0, allowed_count, frame.compute_end_offsets())
            raise TaskInterrupted

    def _read_until_interrupted(
        self, records: list[Any], fraction: float, first_index: int, offsets: Any
    ) -> Iterator[Iterable[Any]]:
        allowed_count = self._count_allowed_records(len(records), fraction)
        self.context.cursor = cursor = InputCursor(
            records if allowed_count is None else records[:allowed_count], first_index, offsets
        )
        yield cursor.iterator
        self.context.cursor = None
        if allowed_count is not None:
            raise TaskInterrupted

    def _count_allowed_records(self, record_count: int, fraction: float) -> int | None:
        """Return how many of `record_count` records precede the scheduled fault, or None if all do."""
        return self.progress.advance_batch(
            record_count, self.progress.read_fraction + fraction / self.input_count
        )


def count_inputs(programs: Iterable[Sequence[Any]], streamed: Iterable[StageKey] = ()) -> int:
    """Return the number of input instructions in `programs`, except for `streamed` stages; at least 1."""
    pipelined_stages = set(streamed)
    instructions = (
        instruction
        for program in programs
        for instruction in program
        if isinstance(instruction, (Read, Load, Fetch))
    )
    return max(
        1,
        sum(
            isinstance(instruction, Read) or instruction.stage not in pipelined_stages
            for instruction in instructions
        ),
    )
