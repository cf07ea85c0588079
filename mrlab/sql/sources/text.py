"""Schema on read: the base classes for text formats, and tables of lines with a user's parser.

A value is converted only if the query uses its column, so an invalid value in another column is harmless.
"""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import islice
from typing import Any

from mrlab.errors import ShapeError
from mrlab.runtime.task_context import InputCursor, TaskContext
from mrlab.sql import datatypes as t
from mrlab.sql.kernels.batches import ColumnBatch
from mrlab.sql.kernels.casts import convert_python_values
from mrlab.sql.plans import Schema
from mrlab.sql.sources.base import Statistics, TableSource, TableSplit
from mrlab.storage.inputs import allocate_splits
from mrlab.storage.splits import InputSource, InputSplit


class TextSource(TableSource):
    def __init__(self, inputs: Sequence[InputSource]) -> None:
        super().__init__()
        self.inputs, self.files = inputs, [input_file.file for input_file in inputs if input_file.file]
        self.size = sum(input_file.estimated_uncompressed_size for input_file in inputs)
        self.sample: dict[str, t.Array] = {}

    def get_file_splits(self, split_count: int) -> list[Any]:
        """Return about `split_count` byte-range splits, allocated to the files by size."""
        split_counts = allocate_splits(split_count, self.inputs)
        return [
            split
            for input_file, file_split_count in zip(self.inputs, split_counts, strict=True)
            for split in input_file.get_splits(file_split_count)
        ]

    def get_statistics(self, column: str) -> Statistics:
        is_sampled = column in self.sample
        return (
            Statistics.from_sample(self.sample[column], self.row_count)
            if is_sampled
            else super().get_statistics(column)
        )

    def _extrapolate_row_count(self, rows: int, bytes_read: float) -> float:
        return rows * sum(input_file.size for input_file in self.inputs) / max(1, bytes_read)


@dataclass
class TextTableSplit(TableSplit):
    split: InputSplit
    is_parsed_per_row = True

    def __post_init__(self) -> None:
        assert self.split.file
        self.input_range, self.path = (self.split.file, *self.split.byte_range), self.split.file.path

    def get_read_size(self, schema: Schema) -> int:
        return self.split.size  # a row format is read in full, whatever the projection


class LinesSource(TextSource):
    """A table of lines. The parser runs only in tasks, so the only statistic is an estimated row count."""

    def __init__(self, inputs: Sequence[InputSource], schema: Schema, parser: str | None) -> None:
        super().__init__(inputs)
        self.schema, self.parser = schema, parser
        first_batches = [
            (s, batch) for s in self.get_file_splits(1)[:3] for batch in islice(s.read_batches(), 1)
        ]
        lines = sum(len(batch.records) for _, batch in first_batches)
        self.row_count = self._extrapolate_row_count(
            lines, sum(batch.progress * split.size for split, batch in first_batches)
        )

    def get_splits(self, split_count: int) -> Sequence[TableSplit]:
        return [
            LinesTableSplit(split, list(self.schema), self.parser)
            for split in self.get_file_splits(split_count)
        ]


@dataclass
class LinesTableSplit(TextTableSplit):
    names: list[str]
    parser: str | None  # its label in the job's code

    def read_batches(self, schema: Schema, context: TaskContext) -> Iterator[tuple[ColumnBatch, float]]:
        parse: Callable[[str], Any] = (
            context.labeled_functions[self.parser] if self.parser else lambda line: (line,)
        )
        lines = 0
        for batch in self.split.read_batches():
            context.file, context.cursor = self.split.file, InputCursor(batch.records, lines, batch.offsets)
            # Not map(), which would take a StopIteration from the parser for the end of the lines.
            rows = [
                self._validate_row(row)
                for line in context.cursor.iterator
                if (row := parse(line)) is not None
            ]
            context.cursor, lines = None, lines + len(batch.records)
            if skipped := len(batch.records) - len(rows):
                context.counters["LINES_SKIPPED"] += skipped
            columns = {}
            for name, type in schema.items():
                position = self.names.index(name)
                source = f"For the column {name!r} of {self.path}, the parser returned"
                columns[name] = convert_python_values([row[position] for row in rows], type, source)
            yield ColumnBatch(len(rows), columns), batch.progress

    def _validate_row(self, row: Any) -> Sequence[Any]:
        if isinstance(row, (tuple, list)) and len(row) == len(self.names):
            return tuple(row)
        if isinstance(row, Mapping) and row.keys() >= set(self.names):
            return [row[name] for name in self.names]
        raise ShapeError(
            f"The parser returned {row!r:.120}, which does not fit the columns {', '.join(self.names)}.",
            hint="Return a tuple or a dict with a value for each, or None to skip the line.",
        )
