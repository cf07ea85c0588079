"""CSV files as a table. Each column's type is declared in types= or inferred from a sample."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import date, datetime
from decimal import Decimal
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from mrlab.errors import Error, InputError
from mrlab.runtime.task_context import TaskContext
from mrlab.sql import datatypes as t
from mrlab.sql.errors import UnusableColumn
from mrlab.sql.kernels.batches import ColumnBatch
from mrlab.sql.kernels.casts import CONVERSION_ERRORS, convert_python_values
from mrlab.sql.plans import Schema
from mrlab.sql.sources.base import SAMPLE_ROWS, TableSplit
from mrlab.sql.sources.diagnostics import diagnose_csv_text
from mrlab.sql.sources.text import TextSource, TextTableSplit
from mrlab.storage.formats.columns import find_column
from mrlab.storage.formats.csv_arrow import parse_csv_block, read_blocks
from mrlab.storage.formats.csv_files import CsvFile, CsvSplit
from mrlab.storage.formats.csv_layout import Column
from mrlab.storage.formats.csv_records import CsvRecords
from mrlab.storage.formats.text import Chunk
from mrlab.storage.formats.type_inference import find_conflicting_dates, infer_type
from mrlab.storage.formats.values import ColumnType

INFERENCE_ROWS = 20_000
MIN_INFERRED_SCALE = 6  # for a decimal column whose file is longer than the sample


class CsvSource(TextSource):
    def __init__(self, inputs: Sequence[CsvFile]) -> None:
        super().__init__(inputs)
        self.kinds: dict[str, ColumnType] = {}
        sampled_records, rows, read = list[tuple[CsvSplit, CsvRecords]](), 0, dict[Any, float]()
        for split, records in ((s, records) for s in self.get_file_splits(1) for records in s.read_records()):
            if rows >= INFERENCE_ROWS:
                break
            sampled_records.append((split, records))
            rows, read[split] = rows + len(records.rows), records.chunk.progress * split.size
        is_complete_sample = rows < INFERENCE_ROWS
        self.row_count = rows if is_complete_sample else self._extrapolate_row_count(rows, sum(read.values()))
        files_with_header = [input_file for input_file in inputs if input_file.layout.columns]
        if not files_with_header:
            raise InputError(f"{inputs[0].file.path} is empty, and a table needs at least a header.")
        widest = max(files_with_header, key=lambda input_file: len(input_file.layout.columns))
        for column in widest.layout.columns:
            for input_file in files_with_header:
                find_column(
                    column.name,
                    [candidate.name for candidate in input_file.layout.columns],
                    input_file.file.path,
                )
            self._resolve_column_type(
                column,
                sampled_records,
                is_complete_sample,
                is_declared=column.name in _get_declared_columns(widest),
            )

    def _resolve_column_type(
        self,
        column: Column,
        sampled_records: list[tuple[CsvSplit, CsvRecords]],
        is_complete_sample: bool,
        is_declared: bool,
    ) -> None:
        def parse_values(kind: ColumnType) -> list[Any]:
            return [
                value
                for split, records in sampled_records
                for value in _parse_column(split, records, column.name, kind)
            ]

        name, kind = column.name, column.value_type
        if not is_declared and sampled_records:
            texts, spelling = [text or "" for text in parse_values(str)], sampled_records[0][0].value_parser
            inference = infer_type(texts, spelling)
            kind = inference.value_type or str
            if kind is str and (diagnostic := diagnose_csv_text(name, texts, inference, spelling)):
                self.diagnostics[name] = diagnostic
            if (
                kind in (date, datetime)
                and not spelling.date_format
                and (days := find_conflicting_dates(texts))
            ):
                self.unusable[name] = UnusableColumn(
                    f"{days[0]!r} has its day first, but {days[1]!r} has its month first",
                    "Correct the file, or give "
                    f"read_csv types={{{name!r}: {kind.__name__}}} to parse each value separately.",
                )
                return
            if inference.value_type is None and is_complete_sample:
                self.schema[name] = t.NULL
        self.kinds[name] = kind
        if not sampled_records and not is_declared:
            self.schema[name] = t.NULL
        elif kind is Decimal or kind not in t.PYTHON_TYPES:
            self._infer_type_from_values(name, parse_values(kind), is_complete_sample)
        else:
            self.schema.setdefault(name, t.PYTHON_TYPES[kind])
        with suppress(Error, KeyError):  # a bad value matters only to a query that reads it
            self.sample[name] = convert_python_values(
                parse_values(kind)[:SAMPLE_ROWS], self.schema[name], name
            )

    def _infer_type_from_values(self, name: str, values: list[Any], is_complete_sample: bool) -> None:
        try:
            type = t.to_sql_type(pa.array(values).type)
        except CONVERSION_ERRORS:
            type = None
        if type is None:
            self.unusable[name] = UnusableColumn(
                "its function in types= does not return numbers, text or dates of a single type"
            )
        else:
            needs_min_scale = t.is_decimal(type) and not is_complete_sample
            self.schema[name] = (
                t.make_decimal_type(max(type.scale, MIN_INFERRED_SCALE)) if needs_min_scale else type
            )

    def get_splits(self, split_count: int) -> Sequence[TableSplit]:
        """Return about `split_count` splits, which parse the columns as their resolved types."""
        kinds = {name: kind if kind in t.PYTHON_TYPES else None for name, kind in self.kinds.items()}
        return [CsvTableSplit(split, kinds) for split in self.get_file_splits(split_count)]


def _get_declared_columns(input_file: CsvFile) -> set[str]:
    names = [column.name for column in input_file.layout.columns]
    positions = {
        find_column(name, input_file.layout.header, input_file.file.path) for name in input_file.options.types
    }
    return {
        name
        for name, column in zip(names, input_file.layout.columns, strict=True)
        if column.position in positions
    }


def _find_layout_column(split: CsvSplit, name: str) -> Column:
    columns = split.layout.columns
    return columns[find_column(name, [column.name for column in columns], split.file.path)]


def _parse_column(split: CsvSplit, records: CsvRecords, name: str, kind: ColumnType | None) -> Sequence[Any]:
    column = _find_layout_column(split, name)
    values = split.parse_column(records, replace(column, value_type=kind or column.value_type))
    return [text or None for text in values] if kind is str else values


@dataclass
class CsvTableSplit(TextTableSplit):
    split: CsvSplit
    kinds: Mapping[str, ColumnType | None]  # None for a user's converter, which is pickled with the split

    def read_batches(self, schema: Schema, context: TaskContext) -> Iterator[tuple[ColumnBatch, float]]:
        """Parse the columns in `schema` with Arrow until a block is irregular.

        The Python parser reads the rest of the split, because it can report an error's line and cause.
        """
        split = self.split
        for block in read_blocks(split):
            if (rows := self._parse_with_arrow(block, schema)) is None:
                remaining_layout = replace(split.layout, body=replace(split.body, start_offset=block.offset))
                yield from self._parse_with_python(
                    CsvSplit(remaining_layout, split.options, split.start, split.end), schema
                )
                return
            yield rows, block.progress

    def _parse_with_arrow(self, block: Chunk, schema: Schema) -> ColumnBatch | None:
        columns = {name: _find_layout_column(self.split, name) for name in schema}
        with suppress(Error, ValueError):
            fields = parse_csv_block(self.split, block, {column.position for column in columns.values()})
            if fields is not None:
                arrays = {
                    name: self._convert_texts(
                        fields[str(c.position)].combine_chunks(),
                        self.kinds[name] or c.value_type,
                        schema[name],
                    )
                    for name, c in columns.items()
                }
                return ColumnBatch(len(fields), arrays)
        return None

    def _convert_texts(self, texts: t.Array, kind: ColumnType, type: t.DataType) -> t.Array:
        """Parse each distinct string once, with the same value parser as the other engines."""
        if kind is str and type == t.TEXT and not self.split.options.null:
            return pc.if_else(pc.equal(texts, ""), None, texts)
        encoded = texts.dictionary_encode()
        values = self.split.value_parser.parse_column(kind, encoded.dictionary.to_pylist())
        values = [text or None for text in values] if kind is str else values
        return convert_python_values(values, type, "").take(encoded.indices)

    def _parse_with_python(self, split: CsvSplit, schema: Schema) -> Iterator[tuple[ColumnBatch, float]]:
        for records in split.read_records():
            columns = {}
            for name, type in schema.items():
                try:
                    values = _parse_column(split, records, name, self.kinds[name])
                except InputError as error:
                    raise InputError(
                        error.message,
                        hint=(f"{error.hint}\n" if error.hint else "")
                        + f"This column is read as {t.get_type_name(type)} before the query sees it.\n"
                        "To pass an option, pass the table as mrlab.read_csv(path, ...). "
                        f"With types={{{name!r}: str}} it stays text.",
                    ) from None
                columns[name] = convert_python_values(values, type, f"{self.path}, column {name!r}, holds")
            yield ColumnBatch(len(records.rows), columns), records.chunk.progress
