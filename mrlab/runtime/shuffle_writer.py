"""The producer's side of every engine's shuffle: append encoded frames to a partitioned file."""

import struct
import zlib
from typing import Any, BinaryIO

from mrlab.runtime.task_context import TaskContext
from mrlab.runtime.tasks import Block, TaskMetrics, TaskStep
from mrlab.shuffle.partitioned_file import (
    OFFSET_BYTES,
    BufferLocation,
    Buffers,
    FrameEntry,
    PartitionedFile,
    Segment,
    StoredIndex,
    write_index,
)
from mrlab.storage.records import MAX_INLINE_BYTES, Extent
from mrlab.storage.store import ScratchStore
from mrlab.trace.event_kinds import EventKind

CHECKSUM_FIELDS = struct.Struct("<3Q")  # a frame's partition, record count and content checksum
MAX_INLINE_SEGMENT_BYTES = 1024  # in a stored index. Reopening the file would cost more than reading these.


class ShuffleWriter:
    """Writes one `PartitionedFile`, and maintains its index, its checksum and its write metrics.

    By default the index and the first `MAX_INLINE_BYTES` go in the task's block, so a small output creates
    no file. With `store_index`, the index goes into the file, and the block's size does not grow with
    the number of partitions. With `in_memory`, all frames stay in the block.
    `store` defaults to the job's scratch directory.
    """

    def __init__(
        self,
        context: TaskContext,
        file_name: str,
        store: ScratchStore | None = None,
        *,
        store_index: bool = False,
        in_memory: bool = False,
    ) -> None:
        self.context, self.file_name = context, file_name
        self.store = store or context.task_description.scratch
        self.store_index, self.in_memory = store_index, in_memory
        self.segments: dict[int, Segment] = {}
        self.record_count = self.size = self.checksum = 0
        self._reported_record_count = self._reported_size = 0
        self._file_size = 0
        self._stream: BinaryIO | None = None

    def write_frame(
        self,
        partition: int,
        record_count: int,
        buffers: Buffers,
        metadata: Any = None,
        content_checksum: int | None = None,
    ) -> None:
        """Append a frame to `partition`. Partitions may be written in any order.

        An encoding that can give different bytes for equal records must pass `content_checksum`,
        which replaces the checksum of `buffers`.
        """
        if (segment := self.segments.get(partition)) is None:
            segment = self.segments[partition] = Segment(self.store, self.file_name, [])
        checksum = zlib.crc32(
            CHECKSUM_FIELDS.pack(partition, record_count, content_checksum or 0), self.checksum
        )
        size = OFFSET_BYTES if self.store_index else 0  # a reader also fetches the frame's offset
        locations: dict[str, BufferLocation] = {}
        for name, data in buffers.items():
            size += len(data)
            locations[name] = data if self._fits_inline(size, segment.size) else self._append_bytes(data)
            if content_checksum is None:
                checksum = zlib.crc32(data, checksum)
        self.checksum = checksum
        segment.frames.append(FrameEntry(record_count, size, locations, metadata))
        segment.record_count += record_count
        segment.size += size
        self.record_count += record_count
        self.size += size

    def write_extent(self, data: bytes) -> Extent:
        """Store `data` that belongs to no partition, which saves it a file of its own."""
        is_inline = not self.store_index and self._fits_inline(len(data), 0)
        self.size += len(data)
        self.checksum = zlib.crc32(data, self.checksum)
        if is_inline:
            return Extent(len(data), data)
        offset, size = self._append_bytes(data)
        return Extent(size, b"", self.store, self.file_name, offset)

    def record_write[**Fields](
        self,
        kind: EventKind[Any, Fields],
        sorted_record_count: int = 0,
        read_bytes: int = 0,
        sample: Any = None,
        is_replicated: bool = False,
        *_: Fields.args,
        **detail: Fields.kwargs,
    ) -> TaskStep:
        """Record a step of `kind` for the frames written since the previous call.

        `sorted_record_count` and `read_bytes` are the work that produced those frames.
        """
        record_count, size = self.record_count - self._reported_record_count, self.size - self._reported_size
        self._reported_record_count, self._reported_size = self.record_count, self.size
        metrics = TaskMetrics(
            merged=sorted_record_count,
            seeks=0 if self.in_memory else 1,
            disk_bytes=read_bytes + (0 if self.in_memory else size),
            replicated_bytes=size if is_replicated else 0,
        )
        return self.context.record_step(kind, metrics, record_count, size, sample, *_, **detail)

    def finish_file(self) -> PartitionedFile:
        """Write the index if `store_index` is set, and close the file."""
        index: dict[int, Segment] | StoredIndex = self.segments
        if self.store_index and self.segments:
            index = write_index(self._open_stream(), self._file_size, self.segments)
        if self._stream is not None:
            self._stream.close()
        name = "" if self._stream is None else self.file_name
        return PartitionedFile(self.store, name, index, self.record_count, self.size, self.checksum)

    def _fits_inline(self, frame_size: int, segment_size: int) -> bool:
        if self.store_index:
            return segment_size + frame_size <= MAX_INLINE_SEGMENT_BYTES
        return self.in_memory or self.size + frame_size <= MAX_INLINE_BYTES

    def _append_bytes(self, data: bytes) -> tuple[int, int]:
        offset = self._file_size
        self._file_size += self._open_stream().write(data)
        return offset, len(data)

    def _open_stream(self) -> BinaryIO:
        if self._stream is None:
            self._stream = self.context.resources.enter_context(self.store.create_file(self.file_name))
        return self._stream


def make_shuffle_block(file: PartitionedFile) -> Block:
    """Return the task output through which a `ShuffleReader` finds `file`."""
    return Block(file, file.record_count, file.size, file.checksum, file.disk_file_names)
