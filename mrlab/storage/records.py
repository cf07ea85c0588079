"""Store records as serialized frames: an in-memory input, or a job's result."""

import zlib
from bisect import bisect_left, bisect_right
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import accumulate, pairwise
from typing import Any, BinaryIO

from mrlab.serialization.record_serializer import RecordSerializer
from mrlab.storage.files import File
from mrlab.storage.scratch_directory import ScratchDirectory
from mrlab.storage.splits import Batch, InputSource, InputSplit, compute_even_boundaries
from mrlab.storage.store import ScratchStore

FRAME_BYTES = 96 * 1024
MAX_INLINE_BYTES = 32 * 1024


class FrameSizer:
    """Adapts the number of items per frame, so that a frame has about FRAME_BYTES."""

    def __init__(self, max_item_count: int = 8192) -> None:
        self.max_item_count = max_item_count
        self.item_count = min(max_item_count, 256)

    def encode_frames(self, count: int, encode: Callable[[int, int], bytes]) -> Iterator[tuple[bytes, int]]:
        """Yield (frame bytes, item count) for items 0 to `count`. `encode(start, end)` serializes a range."""
        start = 0
        while start < count:
            items = min(self.item_count, count - start)
            data = encode(start, start + items)
            if items == self.item_count or len(data) > FRAME_BYTES:
                self.item_count = max(1, min(self.max_item_count, items * FRAME_BYTES // len(data)))
            if items == 1 or len(data) <= 4 * FRAME_BYTES:
                yield data, items
                start += items


@dataclass(frozen=True, slots=True)
class Extent:
    """A byte string, stored inline in `data` or at `offset` in the scratch file `name`."""

    size: int
    data: bytes = b""
    store: ScratchStore | None = None
    name: str = ""
    offset: int = 0

    def read_bytes(self) -> bytes:
        """Return the bytes, reading the scratch file if they are not inline."""
        if self.store is None:
            return self.data
        with self.store.open_file(self.name) as stream:
            stream.seek(self.offset)
            return stream.read(self.size)


@dataclass(frozen=True, slots=True)
class Frame:
    """A pickled list of records."""

    extent: Extent
    record_count: int


@dataclass(frozen=True)
class Columns:
    """A table whose slices are row ranges of every column. Columns pickle much faster than rows."""

    columns: list[Any]

    def __len__(self) -> int:
        return len(self.columns[0]) if self.columns else 0

    def __getitem__(self, rows: slice) -> list[Any]:
        return [column[rows] for column in self.columns]


class ExtentWriter:
    """Appends to one scratch file, which is created only when the total size exceeds MAX_INLINE_BYTES."""

    def __init__(self, store: Callable[[], ScratchStore], name: str) -> None:
        self.store, self.name = store, name
        self.stream: BinaryIO | None = None
        self.size = self.checksum = 0

    def write_bytes(self, data: bytes) -> Extent:
        """Append `data`, and return its Extent."""
        self.size += len(data)
        self.checksum = zlib.crc32(data, self.checksum)
        if self.size <= MAX_INLINE_BYTES:
            return Extent(len(data), data)
        self.stream = self.stream or self.store().create_file(self.name)
        offset = self.stream.tell()
        self.stream.write(data)
        return Extent(len(data), b"", self.store(), self.name, offset)

    def write_records(
        self, records: Sequence[Any] | Columns, serializer: RecordSerializer, frame_sizer: FrameSizer
    ) -> list[Frame]:
        """Serialize `records` with `serializer`, and return the frames, which `frame_sizer` sizes."""
        frames = frame_sizer.encode_frames(
            len(records), lambda start, end: serializer.dumps(records[start:end])
        )
        return [Frame(self.write_bytes(data), count) for data, count in frames]

    def close(self) -> None:
        if self.stream is not None:
            self.stream.close()


@dataclass(frozen=True, eq=False)
class StoredPart:
    """One partition of a job's result, deserialized lazily."""

    frames: list[Frame]
    serializer: RecordSerializer
    scratch_directory: ScratchDirectory

    def __len__(self) -> int:
        return sum(frame.record_count for frame in self.frames)

    def __iter__(self) -> Iterator[Any]:
        for frame in self.frames:
            yield from self.serializer.loads(frame.extent.read_bytes())


class RecordList(InputSource):
    """An input of serialized records. With `columns`, each frame holds a row range of every column."""

    file = None
    is_splittable = True

    def __init__(self, frames: list[Frame], columns: list[Any] | None = None) -> None:
        self.frames, self.columns = frames, columns
        self.size = sum(frame.extent.size for frame in frames)
        self.starts = list(accumulate((frame.record_count for frame in frames), initial=0))

    def get_splits(self, count: int) -> list[InputSplit]:
        return [
            self.make_split(start, end)
            for start, end in pairwise(compute_even_boundaries(0, self.starts[-1], count))
        ]

    def make_split(self, start: int, end: int) -> InputSplit:
        """Return the input split for the records from index `start` to `end`."""
        first, last = bisect_right(self.starts, start) - 1, bisect_left(self.starts, end)
        frames = self.frames[first:last] if start < end else []
        size = self.size * (end - start) // max(1, self.starts[-1])
        return RecordSplit(frames, self.starts[first], start, end, size, self.columns)


@dataclass
class RecordSplit(InputSplit):
    """A range of the records of a RecordList."""

    frames: list[Frame]
    first_row: int  # of the first frame, which may begin before the split does
    start: int
    end: int
    size: int
    columns: list[Any] | None
    serializer: RecordSerializer | None = None
    file: File | None = None

    def bind_serializer(self, serializer: RecordSerializer) -> InputSplit:
        return replace(self, serializer=serializer) if serializer.classes else self

    def read_batches(self) -> Iterator[Batch]:
        row = self.first_row
        for frame in self.frames:
            start, end = max(row, self.start), min(row + frame.record_count, self.end)
            decoded, row_slice = (
                (self.serializer or RecordSerializer()).loads(frame.extent.read_bytes()),
                slice(start - row, end - row),
            )
            if self.columns is None:
                records = decoded[row_slice]
            else:
                rows = zip(*(column[row_slice] for column in decoded), strict=True)
                records = list(map(dict, map(partial(zip, self.columns), rows)))
            yield Batch(records, partial(range, start, end), (end - self.start) / (self.end - self.start))
            row += frame.record_count
