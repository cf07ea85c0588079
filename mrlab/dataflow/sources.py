"""The input splits of source RDDs. Collections and files are partitioned as PySpark partitions them."""

import math
import re
import struct
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from importlib.util import MAGIC_NUMBER
from typing import Any

from mrlab.errors import InputError, UsageError
from mrlab.serialization.portable_pickle import load_records
from mrlab.serialization.record_serializer import RecordSerializer
from mrlab.storage.files import File
from mrlab.storage.formats.text import TextFile
from mrlab.storage.iterables import MAX_ITEMS
from mrlab.storage.splits import Batch, InputSplit

LOCAL_BLOCK_BYTES = 32 * 1024 * 1024
SPLIT_SLOP = 1.1  # the last split may be this much larger than the others
PICKLE_HEADER = f"mrlab pickles, version 2, bytecode {MAGIC_NUMBER.hex()}\n".encode()
# Version 1 does not record which Python compiled the methods of the classes that it stores.
SUPPORTED_PICKLE_HEADER = re.compile(rb"mrlab pickles, version (1|2, bytecode [0-9a-f]{8})\n")
LENGTH_PREFIX = struct.Struct("<Q")
BATCH_RECORDS = 8192
MAX_RANGE_LENGTH = 10_000_000_000


def compute_slice_offsets(length: int, slice_count: int, batched: bool) -> list[int]:
    """Return the offsets that divide `length` items into `slice_count` partitions.

    With `batched`, as PySpark does for a list, whole batches of items are distributed. A range is split
    evenly.

    >>> compute_slice_offsets(10, 4, batched=True), compute_slice_offsets(10, 4, batched=False)
    ([0, 2, 4, 6, 10], [0, 2, 5, 7, 10])
    """
    batch_size = max(1, min(length // slice_count, 1024)) if batched else 1
    batch_count = -(-length // batch_size)
    return [min(length, batch_count * i // slice_count * batch_size) for i in range(slice_count + 1)]


def compute_text_splits(files: Sequence[File], min_partitions: int, encoding: str) -> list[InputSplit]:
    """Return the splits of `files` by Hadoop's rule: total size / `min_partitions`, at most one block."""
    goal_size = max(1, sum(file.size for file in files) // min_partitions)
    splits: list[InputSplit] = []
    for file in files:
        text = TextFile(file, encoding)
        size = (
            min(goal_size, file.block_starts.step)
            if file.block_starts
            else _compute_local_split_size(file.size, goal_size)
        )
        offsets = range(size, file.size, size) if text.is_splittable else []
        splits += text.split_near_offsets(
            [offset for offset in offsets if (file.size - offset + size) / size > SPLIT_SLOP]
        )
    return splits


def _compute_local_split_size(file_size: int, goal_size: int) -> int:
    """Return the split size for a local file, which has no blocks.

    A large file gets an even number of equal splits, so that no core waits for a short last split.

    >>> _compute_local_split_size(1000, 500), _compute_local_split_size(77_000_000, 38_500_000)
    (500, 19250000)
    """
    if min(goal_size, file_size / SPLIT_SLOP) <= LOCAL_BLOCK_BYTES:
        return min(goal_size, LOCAL_BLOCK_BYTES)
    return math.ceil(file_size / (2 * math.ceil(file_size / (2 * LOCAL_BLOCK_BYTES))))


class SequenceSplit(InputSplit):
    """A slice of a range, or a list of files that one task reads whole."""

    def __init__(self, items: Sequence[Any], size: int) -> None:
        self.items, self.file, self.start, self.end, self.size = items, None, 0, len(items), size

    def read_batches(self) -> Iterator[Batch]:
        for start in range(0, self.end, BATCH_RECORDS):
            end = min(self.end, start + BATCH_RECORDS)
            yield Batch(list(self.items[start:end]), partial(range, start, end), end / self.end)


class RangeSplit(SequenceSplit):
    """A slice of a range. Of a range above `MAX_RANGE_LENGTH`, only a prefix may be read, as `take` does."""

    def __init__(self, numbers: range, range_length: int) -> None:
        super().__init__(numbers, 4 * len(numbers))
        self.range_length = range_length

    def read_batches(self) -> Iterator[Batch]:
        max_read_count = self.end if self.range_length <= MAX_RANGE_LENGTH else min(MAX_ITEMS, self.end // 2)
        read_count = 0
        for batch in super().read_batches():
            if read_count >= max_read_count:
                raise UsageError(
                    f"This range has {self.range_length:,} numbers, and the limit for an action that reads "
                    f"all of a range is {MAX_RANGE_LENGTH:,}.",
                    hint="Use a shorter range, or read only its start with take(n) or first().",
                )
            read_count += len(batch.records)
            yield batch


@dataclass
class FixedLengthSplit(InputSplit):
    """A byte range of a file of fixed-length records."""

    file: File
    start: int
    end: int
    size: int
    length: int

    def read_batches(self) -> Iterator[Batch]:
        step = self.length * max(1, 16 * BATCH_RECORDS // self.length)
        with self.file.open() as stream:
            stream.seek(self.start)
            for start in range(self.start, self.end, step):
                data = stream.read(min(step, self.end - start))
                records = [data[i : i + self.length] for i in range(0, len(data), self.length)]
                offsets = partial(range, start, self.end, self.length)
                yield Batch(records, offsets, (start + len(data) - self.start) / self.size)


@dataclass
class PickleSplit(InputSplit):
    """A pickle file: a header, followed by length-prefixed lists of records."""

    file: File
    is_checkpoint: bool = False
    serializer: RecordSerializer | None = None

    def __post_init__(self) -> None:
        self.start, self.end, self.size = 0, self.file.size, self.file.size

    def bind_serializer(self, serializer: RecordSerializer) -> InputSplit:
        return replace(self, serializer=serializer)

    def read_batches(self) -> Iterator[Batch]:
        with self.file.open() as stream:
            header = stream.read(len(PICKLE_HEADER))
            if not (header_match := SUPPORTED_PICKLE_HEADER.match(header)):
                raise InputError(f"{self.file.path} was not written by this mrlab's saveAsPickleFile.")
            stream.seek(header_match.end())
            load = (self.serializer or RecordSerializer()).loads if header == PICKLE_HEADER else load_records
            while prefix := stream.read(LENGTH_PREFIX.size):
                length = LENGTH_PREFIX.unpack(prefix)[0] if len(prefix) == LENGTH_PREFIX.size else self.size
                if stream.tell() + length > self.size:
                    raise InputError(f"{self.file.path} is damaged: it ends in the middle of its records.")
                records = load(stream.read(length))
                yield Batch(records, partial(range, len(records)), stream.tell() / self.size)


def add_length_prefix(data: bytes) -> bytes:
    """Return `data` preceded by its length, as one entry of a pickle file."""
    return LENGTH_PREFIX.pack(len(data)) + data
