"""In-memory tables. They are copied, so that a later mutation does not affect `what_if`."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import numpy as np
import pyarrow as pa

from mrlab.errors import InputError, UsageError
from mrlab.runtime.parallelism import get_default_task_count
from mrlab.runtime.task_context import TaskContext
from mrlab.sql.datatypes import Array, to_sql_type
from mrlab.sql.errors import UnusableColumn
from mrlab.sql.kernels.batches import BATCH_ROWS, ColumnBatch
from mrlab.sql.kernels.casts import CONVERSION_ERRORS, convert_column
from mrlab.sql.kernels.serialization import StoredBatch
from mrlab.sql.plans import Schema
from mrlab.sql.sources.base import SAMPLE_ROWS, Statistics, TableSource, TableSplit
from mrlab.sql.sources.diagnostics import diagnose_categories
from mrlab.sql.sources.key_case import KeyCaseChecker
from mrlab.storage.formats.columns import normalize_name
from mrlab.storage.inputs import InputStager, reset_named_index
from mrlab.storage.splits import compute_even_boundaries


def extract_columns(name: str, table: Any) -> list[tuple[Any, Any]]:
    """Return the (label, values) pairs of `table`. Raises UsageError, with `name`, for another type."""
    if isinstance(table, (pa.Table, pa.RecordBatch)):
        return list(zip(table.column_names, table.columns, strict=True))
    if hasattr(table, "iloc") and hasattr(table, "columns"):
        return list(reset_named_index(table).items())
    if isinstance(table, Mapping) and all(
        isinstance(c, (list, tuple, range, np.ndarray)) for c in table.values()
    ):
        return list(table.items())
    if isinstance(table, (list, tuple)) and all(isinstance(row, Mapping) for row in table):
        return [(key, [row.get(key) for row in table]) for key in dict.fromkeys(k for r in table for k in r)]
    raise UsageError(
        f"The table {name!r} cannot be this {type(table).__name__}. Pass a DataFrame, an Arrow table, "
        "a list of dicts, a dict of lists, a path, a reader such as mrlab.read_csv(path), or an earlier run."
    )


class MemorySource(TableSource):
    def __init__(self, name: str, table: Any, stager: InputStager) -> None:
        super().__init__()
        named_columns, columns = extract_columns(name, table), {}
        names = [str(label) for label, _ in named_columns]
        lengths = {len(values) for _, values in named_columns}
        if repeated := [label for label in names if names.count(label) > 1]:
            raise UsageError(f"The table {name!r} has two columns named {repeated[0]!r}. Rename one.")
        if len(lengths) > 1:
            raise UsageError(f"The columns of the table {name!r} differ in length: {sorted(lengths)}.")
        if isinstance(table, (list, tuple)) and len(set(map(normalize_name, names))) < len(names):
            key_checker = KeyCaseChecker()
            key_checker.add_rows(table)
            self.unusable = key_checker.get_errors()
        for label, (_, values) in zip(names, named_columns, strict=True):
            if label in self.unusable:
                continue
            try:
                columns[label] = self._convert_column(label, values)
            except InputError as error:
                self.unusable[label] = UnusableColumn(error.message, error.hint)
            except CONVERSION_ERRORS as error:
                self.unusable[label] = UnusableColumn(str(error.args[0]))
        batch = ColumnBatch(max(lengths, default=0), columns)
        self.row_count, self.size = batch.row_count, sum(column.nbytes for column in columns.values())
        batch_count = max(get_default_task_count(self.size), -(-batch.row_count // BATCH_ROWS))
        row_ranges = pairwise(compute_even_boundaries(0, batch.row_count, batch_count))
        self.chunks = [
            StoredBatch.from_batch(batch.take_rows(np.arange(*cut)), stager.stage_bytes) for cut in row_ranges
        ]
        # Sample runs of adjacent rows across the table, which reveal whether a column is sorted.
        self.sample = batch.apply_mask(
            np.arange(batch.row_count) // 256 % (1 + batch.row_count // SAMPLE_ROWS) == 0
        )

    def _convert_column(self, label: str, values: Any) -> Array:
        is_arrow = isinstance(values, (pa.Array, pa.ChunkedArray))
        try:
            column = values if is_arrow else pa.array(values)
        except CONVERSION_ERRORS as error:
            raise InputError(
                f"its values do not fit one type ({error.args[0]})",
                hint=f"Make them all text, with "
                f'frame[{label!r}].astype("string"), or all numbers, with pandas.to_numeric.',
            ) from None
        if (type := to_sql_type(column.type)) is None:
            raise TypeError(f"mrlab has no SQL type for {column.type}")
        # pandas orders every Categorical by its categories. An Arrow dictionary has an `ordered` flag.
        if pa.types.is_dictionary(column.type) and (column.type.ordered or not is_arrow) and len(column):
            column = column.combine_chunks() if isinstance(column, pa.ChunkedArray) else column
            if diagnostic := diagnose_categories(label, convert_column(column.dictionary, type)):
                self.diagnostics[label] = diagnostic
        column = convert_column(column, type)
        self.schema[label] = type
        return column

    def get_splits(self, split_count: int) -> Sequence[TableSplit]:
        boundaries = compute_even_boundaries(0, len(self.chunks), min(split_count, len(self.chunks)))
        return [MemorySplit(self.chunks[start:end]) for start, end in pairwise(boundaries)]

    def get_statistics(self, column: str) -> Statistics:
        return Statistics.from_sample(self.sample.columns[column], self.row_count)


@dataclass
class MemorySplit(TableSplit):
    chunks: list[StoredBatch]

    def read_batches(self, schema: Schema, context: TaskContext) -> Iterator[tuple[ColumnBatch, float]]:
        for batches_read, chunk in enumerate(self.chunks, 1):
            yield chunk.read_columns(schema), batches_read / len(self.chunks)

    def get_read_size(self, schema: Schema) -> int:
        return sum(chunk.get_size(schema) for chunk in self.chunks)
