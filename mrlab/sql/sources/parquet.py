"""Parquet is stored by column, so a scan reads only those that the query uses."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

import pyarrow as pa

from mrlab.errors import InputError
from mrlab.runtime.task_context import TaskContext
from mrlab.sql import datatypes as t
from mrlab.sql.errors import UnusableColumn
from mrlab.sql.kernels.batches import BATCH_ROWS, ColumnBatch
from mrlab.sql.kernels.casts import CONVERSION_ERRORS, convert_column
from mrlab.sql.plans import Schema
from mrlab.sql.sources.base import SAMPLE_ROWS, Statistics, TableSource, TableSplit
from mrlab.sql.sources.diagnostics import diagnose_categories
from mrlab.storage.formats.columns import find_column
from mrlab.storage.formats.parquet import ParquetFile, ParquetSplit
from mrlab.storage.inputs import allocate_splits


class ParquetSource(TableSource):
    def __init__(self, inputs: Sequence[ParquetFile]) -> None:
        super().__init__()
        self.inputs, self.files = inputs, [input_file.file for input_file in inputs]
        self.row_count = sum(input_file.row_count for input_file in inputs)
        self.size = sum(input_file.size for input_file in inputs)
        self.statistics_cache: dict[str, Statistics] = {}
        for name in dict.fromkeys(
            name for input_file in inputs for name in (*input_file.columns, *input_file.ranges)
        ):
            stored = [
                t.INT
                if name in input_file.ranges
                else input_file.schema.field(_get_stored_name(input_file, name)).type
                for input_file in inputs
            ]
            type = t.NULL
            for sql_type in map(t.to_sql_type, stored):
                type = None if None in (type, sql_type) else t.get_common_type(type, sql_type)
            if type is None:
                self.unusable[name] = UnusableColumn(
                    f"mrlab has no SQL type for {' and '.join(sorted(set(map(str, stored))))}"
                )
            else:
                self.schema[name] = type
            if any(getattr(output, "ordered", False) for output in stored) and (
                diagnostic := diagnose_categories(name)
            ):
                self.diagnostics[name] = diagnostic
        self.stored_columns = list(self.schema)
        for name in dict.fromkeys(name for input_file in inputs for name in input_file.constants):
            is_text = any(isinstance(input_file.constants.get(name), str) for input_file in inputs)
            self.schema[name] = t.TEXT if is_text else t.INT

    def get_splits(self, split_count: int) -> Sequence[TableSplit]:
        return [
            ParquetTableSplit(split, self._get_stored_columns(input_file, split))
            for input_file, file_split_count in zip(
                self.inputs, allocate_splits(split_count, self.inputs), strict=True
            )
            for split in input_file.split_at_row_groups(file_split_count)
        ]

    def _get_stored_columns(self, input_file: ParquetFile, split: ParquetSplit) -> dict[str, tuple[str, int]]:
        """Return each column's name in the file, and its size in bytes prorated to `split`."""
        names = {
            name: _get_stored_name(input_file, name)
            for name in self.stored_columns
            if name not in input_file.ranges
        }
        sizes = input_file.column_sizes
        rows = split.end - split.start
        return {
            name: (stored_name, sizes.get(stored_name, 0) * rows // max(1, input_file.row_count))
            for name, stored_name in names.items()
        }

    @cached_property
    def _sample_splits(self) -> list[ParquetTableSplit]:
        """The first rows of a few row groups, from the start of the table to its end."""
        groups = [
            (input_file, group)
            for input_file in self.inputs
            for group in input_file.row_groups
            if group.end_row
        ]
        sampled_groups = groups[:: max(1, len(groups) // 3)][:4]
        splits = [
            (p, p.make_split(g.first_row, min(g.end_row, g.first_row + SAMPLE_ROWS // len(sampled_groups))))
            for p, g in sampled_groups
        ]
        return [
            ParquetTableSplit(split, self._get_stored_columns(input_file, split))
            for input_file, split in splits
        ]

    def get_statistics(self, column: str) -> Statistics:
        if column not in self.statistics_cache:
            schema = {column: self.schema[column]}
            batches = [rows for split in self._sample_splits for rows, _ in split.read_batches(schema, None)]
            sample = ColumnBatch.concat_batches(batches, schema).columns[column]
            self.statistics_cache[column] = Statistics.from_sample(
                sample, self.row_count, self._get_value_range(column)
            )
        return self.statistics_cache[column]

    def _get_value_range(self, column: str) -> float:
        """Return a bound on the distinct count of `column`, from the footer's minima and maxima."""
        inputs = (
            self.inputs if column in self.stored_columns and self.schema[column] in (t.INT, t.DATE) else []
        )
        if any(column in input_file.ranges for input_file in inputs):
            return float("inf")
        if not (
            bounds := [
                bound
                for input_file in inputs
                for bound in input_file.get_column_bounds(_get_stored_name(input_file, column))
            ]
        ):
            return float("inf")
        difference = max(bounds) - min(bounds)
        return float(getattr(difference, "days", difference)) + 1


def _get_stored_name(input_file: ParquetFile, name: str) -> str:
    names = list(input_file.columns)
    return str(
        input_file.columns[name if name in names else names[find_column(name, names, input_file.file.path)]]
    )


@dataclass
class ParquetTableSplit(TableSplit):
    split: ParquetSplit
    columns: dict[str, tuple[str, int]]

    def __post_init__(self) -> None:
        self.input_range = self.split.file, *self.split.byte_range

    def read_batches(
        self, schema: Schema, context: TaskContext | None
    ) -> Iterator[tuple[ColumnBatch, float]]:
        split, stored = self.split, {name: self.columns[name][0] for name in schema if name in self.columns}
        length = split.end - split.start
        batch_rows = min(BATCH_ROWS, split.end - split.row_groups[0].first_row) if split.row_groups else 0
        for first, table in split.read_arrow_batches(list(stored.values()), batch_rows):
            columns = {
                name: self._convert_column(table, stored[name], type)
                if name in stored
                else self._derive_column(name, type, first, len(table))
                for name, type in schema.items()
            }
            yield ColumnBatch(len(table), columns), (first + len(table) - split.start) / length

    def _derive_column(self, name: str, type: t.DataType, first_row: int, row_count: int) -> t.Array:
        """Build a column that the file does not store: a pandas RangeIndex or a partition value."""
        if name in self.split.ranges:
            return convert_column(
                pa.array(self.split.ranges[name][first_row : first_row + row_count], t.INT), type
            )
        return pa.repeat(pa.scalar(self.split.constants.get(name)).cast(type), row_count)

    def _convert_column(self, table: pa.RecordBatch, name: str, type: t.DataType) -> t.Array:
        try:
            return convert_column(table.column(name), type)
        except CONVERSION_ERRORS as error:
            location = f"{self.split.file.path}, column {name!r},"
            raise InputError(f"{location} does not fit {t.get_type_name(type)}: {error}") from None

    def get_read_size(self, schema: Schema) -> int:
        return sum(self.columns[name][1] for name in schema if name in self.columns)
