"""A list of records that can be iterated many times, and that spills to disk when it outgrows memory."""

from collections.abc import Callable, Iterable, Iterator
from typing import Any

from mrlab.runtime.task_context import TaskContext
from mrlab.serialization.record_serializer import RecordSerializer
from mrlab.storage.records import ExtentWriter, Frame, FrameSizer


class SpillableList:
    """Buffers records, and writes them to the node's disk whenever their total size exceeds `capacity`.

    The caller chooses the unit of size. `on_spill` receives the record count and the bytes of each spill.
    """

    def __init__(
        self, context: TaskContext, capacity: int, on_spill: Callable[[int, int], None] | None = None
    ) -> None:
        self._context, self._capacity, self._on_spill = context, capacity, on_spill
        self._frames: list[Frame] = []
        self._buffer: list[Any] = []
        self._buffered_size = 0

    def extend(self, records: Iterable[Any], size: int) -> None:
        self._buffer += records
        self._buffered_size += size
        if self._buffered_size > self._capacity:
            self._spill()

    def _spill(self) -> None:
        context = self._context
        writer = ExtentWriter(lambda: context.local_disk, context.make_numbered_file_name("spool"))
        context.resources.callback(writer.close)
        self._frames += writer.write_records(self._buffer, context.serializer, FrameSizer())
        writer.close()
        if self._on_spill:
            self._on_spill(len(self._buffer), writer.size)
        self._buffer, self._buffered_size = [], 0

    def __iter__(self) -> Iterator[Any]:
        yield from read_frames(self._frames, self._context.serializer)
        yield from self._buffer

    def __len__(self) -> int:
        return sum(frame.record_count for frame in self._frames) + len(self._buffer)

    def __reduce__(self) -> Any:
        """Pickle as a plain list, because the spill files belong to this attempt."""
        return list, (), None, iter(self)


def read_frames(frames: Iterable[Frame], serializer: RecordSerializer) -> Iterator[Any]:
    """Yield the records of `frames`, deserializing one frame at a time."""
    for frame in frames:
        yield from serializer.loads(frame.extent.read_bytes())
