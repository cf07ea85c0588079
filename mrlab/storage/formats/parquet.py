"""Parquet input. The footer has each row group's row count, so an input split is a range of rows."""

import os
import re
import shutil
import tempfile
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from functools import cached_property, partial
from itertools import pairwise, repeat
from typing import Any, BinaryIO

lazy import pyarrow
lazy import pyarrow.parquet

from mrlab.errors import InputError
from mrlab.storage.files import READ_ERRORS, File
from mrlab.storage.formats.columns import (
    check_distinct,
    convert_rows_to_dicts,
    find_column,
    validate_column_names,
    validate_path,
)
from mrlab.storage.formats.partitions import parse_partition_values
from mrlab.storage.formats.text import CHUNK_BYTES
from mrlab.storage.splits import Batch, InputSource, InputSplit, Reader, compute_even_boundaries

MAGIC = b"PAR1"
MAX_BATCH_ROWS = 2048
ROW_LABELS = re.compile(r"__index_level_\d+__")  # how pandas saves an index that has no name


def read_parquet(path: str | os.PathLike[str], *, columns: Iterable[str] | None = None) -> Reader:
    """Return a reader for the Parquet file, directory or glob `path`.

    `columns` selects the columns to read; the default is all. Raises UsageError for an invalid argument.
    """
    return ParquetReader(validate_path(path), validate_column_names("columns", columns))


@dataclass(frozen=True)
class ParquetReader(Reader):
    path: str
    columns: tuple[str, ...]

    def open_source(self, file: File, encoding: str) -> InputSource:
        return self.open_files([file])[0]

    def open_sources(self, files: Sequence[File], encoding: str) -> list[InputSource]:
        return list(self.open_files(files))

    def open_files(self, files: Sequence[File]) -> list[ParquetFile]:
        """Read the footers of `files`. All the paths together determine each partition column's type."""
        partitions = parse_partition_values((file.path for file in files), self.path)
        return [
            ParquetFile(file, self.columns, values) for file, values in zip(files, partitions, strict=True)
        ]


@dataclass(frozen=True)
class RowGroup:
    """The row range and byte range of one row group."""

    index: int
    first_row: int
    end_row: int
    first_byte: int
    end_byte: int
    batch_rows: int  # the number of rows to decode at a time


class ParquetFile(InputSource):
    """One Parquet file, with the metadata from its footer."""

    file: File

    def __init__(
        self, file: File, requested_columns: tuple[str, ...], partition_values: Mapping[str, Any] = {}
    ) -> None:
        self.file, self.size, self.is_splittable = file, file.size, file.compression is None
        with _open_parquet(file) as parquet:
            self.row_count: int = parquet.metadata.num_rows
            self.row_groups = list(_iterate_row_groups(parquet.metadata))
            self.metadata, self.schema = parquet.metadata, parquet.schema_arrow
            ranges = _read_range_indexes(self.schema, self.row_count)
        stored_names = self.schema.names
        available_names = [
            *stored_names,
            *(name for name in {**ranges, **partition_values} if name not in stored_names),
        ]
        selected_names = requested_columns or [
            name for name in available_names if not ROW_LABELS.fullmatch(name)
        ]
        file_columns = {
            name: available_names[find_column(name, available_names, file.path)] for name in selected_names
        }
        check_distinct(file_columns.values(), file.path)
        self.columns = {
            name: file_column for name, file_column in file_columns.items() if file_column in stored_names
        }
        derived = {
            name: file_column for name, file_column in file_columns.items() if file_column not in stored_names
        }
        self.constants = {
            name: partition_values[file_column]
            for name, file_column in derived.items()
            if file_column in partition_values
        }
        self.ranges = {
            name: ranges[file_column]
            for name, file_column in derived.items()
            if file_column not in partition_values
        }

    @cached_property
    def _chunks(self) -> dict[str, list[Any]]:
        """The metadata of each column's chunks, one per row group."""
        chunks: dict[str, list[Any]] = {}
        for group in map(self.metadata.row_group, range(self.metadata.num_row_groups)):
            for chunk in map(group.column, range(group.num_columns)):
                chunks.setdefault(chunk.path_in_schema, []).append(chunk)
        return chunks

    @cached_property
    def column_sizes(self) -> dict[str, int]:
        return {
            name: sum(chunk.total_compressed_size for chunk in chunks)
            for name, chunks in self._chunks.items()
        }

    def get_column_bounds(self, column: str) -> list[Any]:
        """Return the minimum and maximum of `column` in each row group that has statistics."""
        statistics = [chunk.statistics for chunk in self._chunks.get(column, [])]
        return [
            bound for entry in statistics if entry and entry.has_min_max for bound in (entry.min, entry.max)
        ]

    def get_splits(self, count: int) -> list[InputSplit]:
        return [
            self.make_split(start, end)
            for start, end in pairwise(compute_even_boundaries(0, self.row_count, count))
        ]

    def split_at_row_groups(self, count: int) -> list[ParquetSplit]:
        """Return `count` splits, aligned to row groups if there are enough, so that none is decoded twice."""
        boundaries = compute_even_boundaries(0, self.row_count, count)
        if len(self.row_groups) >= count:
            boundaries = [
                self.row_groups[i].first_row
                for i in compute_even_boundaries(0, len(self.row_groups), count)[:-1]
            ] + boundaries[-1:]
        return [self.make_split(start, end) for start, end in pairwise(boundaries)]

    def make_split(self, start: int, end: int) -> ParquetSplit:
        """Return the input split for the rows from index `start` to `end`."""
        groups = [group for group in self.row_groups if max(start, group.first_row) < min(end, group.end_row)]
        size = self.size * (end - start) // max(1, self.row_count)
        return ParquetSplit(self.file, start, end, size, self.columns, self.constants, self.ranges, groups)


@dataclass
class ParquetSplit(InputSplit):
    file: File
    start: int
    end: int
    size: int
    columns: dict[str, str]  # from the name in a row's dict to the name in the file
    constants: dict[str, Any]  # the partition columns, from directory names
    ranges: dict[str, range]  # the columns that pandas' metadata gives, indexed by row number in the file
    row_groups: list[RowGroup]  # the row groups that overlap the split

    @property
    def byte_range(self) -> tuple[int, int]:
        if self.file.compression:
            return 0, self.file.size
        return (self.row_groups[0].first_byte, self.row_groups[-1].end_byte) if self.row_groups else (0, 0)

    def read_batches(self) -> Iterator[Batch]:
        for first, table in self.read_arrow_batches(list(self.columns.values())):
            values = [table.column(name).to_pylist() for name in self.columns.values()]
            values += [index[first : first + len(table)] for index in self.ranges.values()]
            values += [repeat(value, len(table)) for value in self.constants.values()]
            rows = convert_rows_to_dicts(
                [*self.columns, *self.ranges, *self.constants], zip(*values, strict=True)
            )
            end = first + len(rows)
            yield Batch(rows, partial(range, first, end), (end - self.start) / (self.end - self.start))

    def read_arrow_batches(
        self, names: list[str], batch_rows: int | None = None
    ) -> Iterator[tuple[int, Any]]:
        """Yield (first row index, Arrow batch) for the columns `names`, in batches of `batch_rows`."""
        with _open_parquet(self.file) as parquet:
            for group in self.row_groups:
                row = group.first_row  # a group is decoded from its start, so early rows may be dropped
                size = batch_rows or group.batch_rows
                for table in parquet.iter_batches(size, [group.index], names, use_threads=False):
                    if (first := max(row, self.start)) < (end := min(row + len(table), self.end)):
                        yield first, table.slice(first - row, end - first)
                    if (row := row + len(table)) >= self.end:
                        return


def _read_range_indexes(schema: Any, row_count: int) -> dict[str, range]:
    """Return the named RangeIndex, which pandas stores in the schema's metadata and not as a column.

    A range whose length is not `row_count` describes the table from before it was filtered or partitioned.
    """
    ranges = {
        str(index["name"]): range(index["start"], index["stop"], index["step"])
        for index in (schema.pandas_metadata or {}).get("index_columns", [])
        if isinstance(index, dict) and index["kind"] == "range" and index["name"] is not None
    }
    return {name: values for name, values in ranges.items() if len(values) == row_count}


def _iterate_row_groups(metadata: Any) -> Iterator[RowGroup]:
    row, byte = 0, len(MAGIC)
    for index in range(metadata.num_row_groups):
        group = metadata.row_group(index)
        size = sum(group.column(i).total_compressed_size for i in range(group.num_columns))
        rows_per_chunk = CHUNK_BYTES * group.num_rows // max(1, group.total_byte_size)
        yield RowGroup(
            index, row, row + group.num_rows, byte, byte + size, max(1, min(MAX_BATCH_ROWS, rows_per_chunk))
        )
        row, byte = row + group.num_rows, byte + size


@contextmanager
def _open_parquet(file: File) -> Iterator[Any]:
    try:
        with ExitStack() as stack:
            stream: BinaryIO = stack.enter_context(file.open())
            # Some writers name a file .gz when only the columns inside it are compressed.
            if file.compression and stream.read(len(MAGIC)) != MAGIC:
                stream.seek(0)
                decompressed = stack.enter_context(tempfile.TemporaryFile())  # Parquet is read from the end
                shutil.copyfileobj(file.decompress_stream(stream), decompressed)
                stream = decompressed
            yield pyarrow.parquet.ParquetFile(
                stream, buffer_size=CHUNK_BYTES, pre_buffer=False, page_checksum_verification=True
            )
    except (*READ_ERRORS, ValueError, OverflowError, pyarrow.ArrowException) as error:
        raise InputError(f"{file.path} cannot be read as Parquet: {error}") from None
