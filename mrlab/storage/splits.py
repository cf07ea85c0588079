"""The interfaces of every input: an InputSource divides into InputSplits, which are read in Batches."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from mrlab.serialization.record_serializer import RecordSerializer
from mrlab.storage.files import File


@dataclass(slots=True)
class Batch:
    """Consecutive records that are read together, at most a few hundred kilobytes."""

    records: list[Any]
    # Returns each record's byte offset in its file, or its row index. Computed on demand.
    offsets: Callable[[], Sequence[int]]
    progress: float  # the fraction of the split that has been read, this batch included


class InputSplit(ABC):
    """The input of one map task. It is pickled and sent to a worker, so it holds no open file."""

    file: File | None
    start: int  # in the units of `Batch.offsets`
    end: int
    size: int  # bytes

    @abstractmethod
    def read_batches(self) -> Iterator[Batch]:
        """Yield the records from the start. Raises InputError, with the file and line, on invalid data."""

    @property
    def byte_range(self) -> tuple[int, int]:
        """The start and end offsets of the bytes that the split reads from its file."""
        return self.start, self.end

    def bind_serializer(self, serializer: RecordSerializer) -> InputSplit:
        """Return a split whose records are instances of the classes registered in `serializer`."""
        return self


class InputSource(ABC):
    """One file or one list of an input. No input split spans two sources."""

    file: File | None
    size: int  # bytes
    is_splittable: bool

    @property
    def estimated_uncompressed_size(self) -> int:
        """An estimate in bytes, used only to choose defaults."""
        return self.size * (4 if self.file and self.file.compression else 1)

    @abstractmethod
    def get_splits(self, count: int) -> list[InputSplit]:
        """Return exactly `count` splits, possibly empty, that contain each record once, in order."""


class Reader(ABC):
    """A file, directory or glob, and its format. It corresponds to Hadoop's InputFormat."""

    path: str

    @abstractmethod
    def open_source(self, file: File, encoding: str) -> InputSource:
        """Return the input source for `file`. `encoding` is the job's, used if the reader has none."""

    def open_sources(self, files: Sequence[File], encoding: str) -> list[InputSource]:
        """Return an input source for each of `files`, with `encoding` as in `open_source`."""
        return [self.open_source(file, encoding) for file in files]


def compute_file_boundaries(file: File, start: int, count: int) -> list[int]:
    """Return the boundaries of `count` splits of `file` from offset `start`, before record alignment.

    With one split per block, they are the block boundaries, so that each task can be data-local.
    """
    if count == len(file.block_starts):
        return [max(start, edge) for edge in (*file.block_starts, file.size)]
    return compute_even_boundaries(start, file.size, count)


def compute_even_boundaries(start: int, end: int, count: int) -> list[int]:
    """Return the boundaries of `count` near-equal ranges from `start` to `end`, rounded up.

    >>> compute_even_boundaries(0, 10, 4)
    [0, 3, 5, 8, 10]
    """
    return [start - (start - end) * i // count for i in range(count + 1)]
