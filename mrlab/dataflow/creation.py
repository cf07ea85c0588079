"""The methods of a context that create RDDs from collections and files."""

import builtins
import sys
from collections.abc import Callable, Iterable, Sequence
from functools import partial
from itertools import pairwise
from typing import Any, cast

from mrlab.dataflow import sources
from mrlab.dataflow.call_site import make_driver_error
from mrlab.dataflow.conf import validate_partition_count
from mrlab.dataflow.lineage import Node
from mrlab.dataflow.rdd import RDD
from mrlab.dataflow.rdd.api import DriverContext
from mrlab.dataflow.session import Session
from mrlab.dataflow.snapshots import DriverOnly
from mrlab.errors import InputError, UsageError
from mrlab.storage.files import File
from mrlab.storage.formats.text import decode_chunk, read_chunks, validate_encoding
from mrlab.storage.inputs import allocate_splits
from mrlab.storage.iterables import limit_iterable
from mrlab.storage.splits import InputSplit, Reader, compute_even_boundaries
from mrlab.validation import validate_integer


class RDDFactory(DriverOnly):
    """The base class of `Context` that creates source RDDs."""

    _session: Session
    defaultParallelism: int
    defaultMinPartitions: int

    def parallelize(self, c: Iterable[Any], numSlices: int | None = None) -> RDD:
        """Return an RDD of a copy of the items of `c`, in `numSlices` partitions.

        Raises `UsageError` if `c` is not iterable, or is an RDD or a DataFrame.
        """
        slice_count = (
            self.defaultParallelism if numSlices is None else validate_partition_count("numSlices", numSlices)
        )
        if isinstance(c, builtins.range):
            if c[sys.maxsize :]:
                raise make_driver_error(
                    UsageError, f"The range's length exceeds the limit of {sys.maxsize:,} numbers."
                )
            ranges = pairwise(sources.compute_slice_offsets(len(c), slice_count, batched=False))
            return self._create_source_rdd(
                [sources.RangeSplit(c[start:end], len(c)) for start, end in ranges]
            )
        if not isinstance(c, Iterable):
            raise make_driver_error(UsageError, f"parallelize takes a collection, such as a list, not {c!r}.")
        if isinstance(c, RDD):
            raise make_driver_error(UsageError, "parallelize was given an RDD. Use that RDD directly.")
        if hasattr(c, "itertuples"):
            hint = 'For its rows, pass frame.to_dict("records").'
            raise make_driver_error(
                UsageError, "parallelize was given a DataFrame, which iterates over its column names.", hint
            )
        records, stager = list(limit_iterable(c)), self._session.create_stager()
        with stager:
            source = stager.stage_records(records, slice_count)
            self._session.seal_stager(stager)
        ranges = pairwise(sources.compute_slice_offsets(len(records), slice_count, batched=True))
        return self._create_source_rdd(
            [source.make_split(start, end) for start, end in ranges], file_owner=stager
        )

    def range(self, start: int, end: int | None = None, step: int = 1, numSlices: int | None = None) -> RDD:
        """Return an RDD of `range(start, end, step)`, or of `range(start)`, in `numSlices` partitions."""
        start, end = (0, start) if end is None else (start, end)
        return self.parallelize(builtins.range(start, end, step), numSlices)

    def emptyRDD(self) -> RDD:
        """Return an RDD with no partitions."""
        return self._create_source_rdd([])

    def union(self, rdds: Sequence[RDD]) -> RDD:
        """Return an RDD of all records of `rdds`."""
        return rdds[0]._add_union_node(rdds[1:]) if rdds else self.emptyRDD()

    def textFile(
        self, name: Any, minPartitions: int | None = None, use_unicode: bool = True, encoding: str = "utf-8"
    ) -> RDD:
        """Return an RDD of the lines of `name`, in about `minPartitions` partitions or more.

        `name` is a file, a directory, a glob, a dfs:// path, or a table reader, whose rows become the
        records. Lines are decoded with `encoding`, or are bytes if `use_unicode` is False. Raises
        `InputError` if no file matches.
        """
        if isinstance(name, Reader):
            return self._read_table(name, self._resolve_min_partitions(minPartitions), encoding)
        files, min_partitions = self._session.find_files(name), self._resolve_min_partitions(minPartitions)
        if use_unicode:
            return self._create_source_rdd(sources.compute_text_splits(files, min_partitions, encoding))
        return self._create_source_rdd(
            sources.compute_text_splits(files, min_partitions, "latin-1"),
            partial(str.encode, encoding="latin-1"),
        )

    def wholeTextFiles(
        self, path: Any, minPartitions: int | None = None, use_unicode: bool = True, encoding: str = "utf-8"
    ) -> RDD:
        """Return an RDD of (path, text) for each file of `path`.

        The other parameters are as for `textFile`.
        """
        if not use_unicode:
            return self._read_whole_files(path, minPartitions, _read_decompressed)
        return self._read_whole_files(path, minPartitions, partial(_read_text, validate_encoding(encoding)))

    def binaryFiles(self, path: Any, minPartitions: int | None = None) -> RDD:
        """Return an RDD of (path, bytes) for each file of `path`, in up to `minPartitions` partitions."""
        return self._read_whole_files(path, minPartitions, lambda file: (_get_url(file), _read_bytes(file)))

    def binaryRecords(self, path: Any, recordLength: int) -> RDD:
        """Return an RDD of the `recordLength`-byte records in `path`.

        Raises `InputError` for a partial record.
        """
        length, splits = validate_integer("recordLength", recordLength, 1), list[InputSplit]()
        step = length * max(1, sources.LOCAL_BLOCK_BYTES // length)
        for file in self._session.find_files(path):
            if file.size % length:
                raise make_driver_error(
                    InputError,
                    f"{file.path} has {file.size:,} bytes, not a multiple of recordLength={length:,}.",
                )
            ranges = pairwise([*builtins.range(0, file.size, step), file.size])
            splits += [
                sources.FixedLengthSplit(file, start, end, end - start, length) for start, end in ranges
            ]
        return self._create_source_rdd(splits)

    def pickleFile(self, name: Any, minPartitions: int | None = None) -> RDD:
        """Return an RDD of the records that `saveAsPickleFile` wrote to `name`, with one partition per file.

        `minPartitions` is ignored. Unpickling can run code, so read only files that you trust.
        """
        return self._create_source_rdd([sources.PickleSplit(file) for file in self._session.find_files(name)])

    def _read_table(self, reader: Reader, min_partitions: int, encoding: str) -> RDD:
        self._session.check_running()
        input_sources = self._session.create_stager(encoding).stage_input(reader, None)
        block_count = sum(source.size for source in input_sources) // sources.LOCAL_BLOCK_BYTES
        split_counts = allocate_splits(max(min_partitions, block_count), input_sources)
        return self._create_source_rdd(
            [
                split
                for source, count in zip(input_sources, split_counts, strict=True)
                for split in source.get_splits(count)
            ]
        )

    def _resolve_min_partitions(self, minPartitions: int | None) -> int:
        return validate_partition_count("minPartitions", minPartitions or self.defaultMinPartitions)

    def _create_source_rdd(
        self, splits: Sequence[InputSplit], convert: Any = None, file_owner: object = None
    ) -> RDD:
        def convert_records(index: int, records: Iterable[Any]) -> Iterable[Any]:
            return map(convert, records) if convert else records

        node = Node(
            self._session.create_dataset(),
            len(splits),
            (),
            convert_records,
            splits=splits,
            file_owner=file_owner,
        )
        return RDD(cast(DriverContext, self), node)

    def _read_whole_files(self, path: Any, minPartitions: int | None, read: Callable[[File], Any]) -> RDD:
        files = self._session.find_files(path)
        offsets = compute_even_boundaries(
            0, len(files), min(len(files), self._resolve_min_partitions(minPartitions))
        )
        groups = [files[start:end] for start, end in pairwise(offsets)]
        return self._create_source_rdd(
            [sources.SequenceSplit(group, sum(file.size for file in group)) for group in groups], read
        )


def _get_url(file: File) -> str:
    return file.path if "://" in file.path else f"file:{file.path}"


def _read_bytes(file: File) -> bytes:
    with file.open() as stream:
        return stream.read()


def _read_decompressed(file: File) -> tuple[bytes, bytes]:
    with file.open() as stream:
        return _get_url(file).encode(), file.decompress_stream(stream).read()


def _read_text(encoding: str, file: File) -> tuple[str, str]:
    return _get_url(file), "".join(
        decode_chunk(chunk, file, encoding) for chunk in read_chunks(file, 0, file.size, encoding)
    )
