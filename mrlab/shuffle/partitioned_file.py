"""The format of every engine's shuffle data: encoded frames, and an index of each partition's frames.

Frames are opaque bytes here. MapReduce and dataflow encode them with pickle, Pregel as NumPy arrays,
and SQL as Arrow columns.
"""

import marshal
import struct
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from itertools import accumulate
from typing import Any, BinaryIO, NamedTuple

from mrlab.storage.store import ScratchStore

type Buffers = dict[str, bytes]  # an encoded frame. A columnar encoding has one buffer for each column.
type BufferLocation = bytes | tuple[int, int]  # inline bytes, or an offset and a length in the file
OFFSET_BYTES = 8
OFFSET_PAIR = struct.Struct("<2Q")


class FrameEntry(NamedTuple):
    """The index entry of one frame."""

    record_count: int
    size: int
    locations: dict[str, BufferLocation]
    metadata: Any  # what the engine needs to know about the frame without reading it

    def select_buffers(self, buffer_names: Iterable[str]) -> FrameEntry:
        locations = {name: self.locations[name] for name in buffer_names}
        size = sum(len(where) if isinstance(where, bytes) else where[1] for where in locations.values())
        return FrameEntry(self.record_count, size, locations, self.metadata)


@dataclass(slots=True)
class Segment:
    """The frames of one partition in one file, in the order in which they were written."""

    store: ScratchStore
    file_name: str
    frames: list[FrameEntry]
    record_count: int = 0
    size: int = 0

    def select_buffers(self, buffer_names: Iterable[str]) -> Segment:
        """Return a segment that reads and counts only the buffers in `buffer_names`."""
        frames = [frame.select_buffers(buffer_names) for frame in self.frames]
        return Segment(self.store, self.file_name, frames, self.record_count, sum(f.size for f in frames))

    def read_frames(self, frames: Iterable[FrameEntry]) -> Iterator[tuple[FrameEntry, Buffers]]:
        """Yield each of `frames` with its buffers. Opens the file once, or never if all are inline."""
        stream: BinaryIO | None = None
        try:
            for frame in frames:
                buffers = {}
                for name, location in frame.locations.items():
                    if isinstance(location, bytes):
                        buffers[name] = location
                    else:
                        stream = stream or self.store.open_file(self.file_name)
                        stream.seek(location[0])
                        buffers[name] = stream.read(location[1])
                yield frame, buffers
        finally:
            if stream is not None:
                stream.close()


class StoredIndex(NamedTuple):
    """The location of an index that follows the frames in the file."""

    offset: int
    partition_count: int


@dataclass(slots=True)
class PartitionedFile:
    """A finished spill, merge or task output. `name` is empty if no bytes had to go to disk."""

    store: ScratchStore
    name: str = ""
    index: Mapping[int, Segment] | StoredIndex = field(default_factory=dict)
    record_count: int = 0
    size: int = 0
    checksum: int = 0

    @property
    def disk_file_names(self) -> tuple[str, ...]:
        return (self.name,) if self.name else ()

    def get_segment(self, partition: int) -> Segment:
        """Look up `partition` in the index. The segment has no frames if nothing was written to it."""
        if not isinstance(self.index, StoredIndex):
            return self.index.get(partition) or Segment(self.store, self.name, [])
        if partition < self.index.partition_count:
            with self.store.open_file(self.name) as stream:
                stream.seek(self.index.offset + partition * OFFSET_BYTES)
                start, end = OFFSET_PAIR.unpack(stream.read(OFFSET_PAIR.size))
                if start < end:
                    stream.seek(start)
                    frames, record_count, size = marshal.loads(stream.read(end - start))
                    frames = list(map(FrameEntry._make, frames))
                    return Segment(self.store, self.name, frames, record_count, size)
        return Segment(self.store, self.name, [])

    def delete_file(self) -> None:
        if self.name:
            self.store.remove_file(self.name)


def write_index(stream: BinaryIO, offset: int, segments: Mapping[int, Segment]) -> StoredIndex:
    """Append the index of `segments` to `stream`, which is at `offset`.

    A table of offsets precedes the entries, so that a reader loads only those of its own partition.
    They use `marshal`, which is fast for small values, so frame metadata must be built-in types.
    """
    index = StoredIndex(offset, max(segments) + 1)
    entries = [b""] * index.partition_count
    for partition, segment in segments.items():
        frames = [frame[:] for frame in segment.frames]  # as plain tuples
        entries[partition] = marshal.dumps((frames, segment.record_count, segment.size))
    offset_count = index.partition_count + 1
    offsets = accumulate(map(len, entries), initial=offset + offset_count * OFFSET_BYTES)
    stream.write(struct.pack(f"<{offset_count}Q", *offsets) + b"".join(entries))
    return index
