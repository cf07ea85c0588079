"""The column batch: a group of rows stored as one Arrow array per column."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from mrlab.sql.datatypes import Array, DataType

type Vector = NDArray[Any]
BATCH_ROWS = 131_072


@dataclass(frozen=True)
class ColumnBatch:
    row_count: int  # stored separately, because a batch may have no columns
    columns: dict[str, Array]

    @staticmethod
    def create_nulls(schema: Mapping[str, DataType], row_count: int) -> ColumnBatch:
        """Return a batch of `schema` with `row_count` rows of NULLs."""
        return ColumnBatch(row_count, {id: pa.nulls(row_count, type) for id, type in schema.items()})

    @staticmethod
    def concat_batches(batches: Iterable[ColumnBatch], schema: Mapping[str, DataType]) -> ColumnBatch:
        """Return the rows of `batches`, which have the columns in `schema`, as one batch."""
        non_empty = [batch for batch in batches if batch.row_count]
        if len(non_empty) < 2:
            return non_empty[0] if non_empty else ColumnBatch.create_nulls(schema, 0)
        columns = {id: pa.concat_arrays([batch.columns[id] for batch in non_empty]) for id in schema}
        return ColumnBatch(sum(batch.row_count for batch in non_empty), columns)

    @property
    def size(self) -> int:
        return sum(column.nbytes for column in self.columns.values())

    def select_columns(self, column_ids: Iterable[str]) -> ColumnBatch:
        """Return the columns in `column_ids` that this batch has."""
        return ColumnBatch(self.row_count, {id: self.columns[id] for id in column_ids if id in self.columns})

    def append_columns(self, other: ColumnBatch) -> ColumnBatch:
        """Return this batch's columns and those of `other`, which has the same row count."""
        return ColumnBatch(self.row_count, self.columns | other.columns)

    def take_rows(self, positions: Vector, null_mask: Vector | None = None) -> ColumnBatch:
        """Return the rows at `positions`, with a row of NULLs wherever `null_mask` is true."""
        indices = pa.array(positions, mask=null_mask)
        return ColumnBatch(len(positions), {id: column.take(indices) for id, column in self.columns.items()})

    def apply_mask(self, mask: Vector) -> ColumnBatch:
        """Return the rows where `mask` is true."""
        return self if mask.all() else self.take_rows(np.flatnonzero(mask))

    def slice_rows(self, start: int, end: int) -> ColumnBatch:
        """Return the rows from `start` up to `end`, without a copy."""
        row_count = len(range(self.row_count)[start:end])
        return ColumnBatch(row_count, {id: column[start:end] for id, column in self.columns.items()})

    def to_tuples(self, column_ids: Sequence[str]) -> list[tuple[Any, ...]]:
        """Return one tuple of Python values per row, with the columns in `column_ids`."""
        columns = [self.columns[id].to_pylist() for id in column_ids]
        return list(zip(*columns, strict=True)) if columns else [()] * self.row_count


def coalesce_batches(
    batches: Iterable[ColumnBatch],
    min_size: int,
    measure: Callable[[ColumnBatch], int] = lambda batch: batch.row_count,
) -> Iterator[ColumnBatch]:
    """Yield `batches` concatenated until `measure` reaches `min_size`, to amortize per-call overhead."""
    buffered: list[ColumnBatch] = []
    buffered_size = 0
    for batch in batches:
        buffered.append(batch)
        if (buffered_size := buffered_size + measure(batch)) >= min_size:
            buffered, buffered_size = [ColumnBatch.concat_batches(buffered, batch.columns)], 0
            yield buffered.pop()
    if buffered_size:
        yield ColumnBatch.concat_batches(buffered, buffered[0].columns)


def to_mask(column: Array) -> Vector:
    """Return the BOOLEAN `column` as a NumPy mask. NULL becomes false, as in WHERE and ON."""
    null_free = column.fill_null(False) if column.null_count else column
    return np.asarray(null_free.to_numpy(zero_copy_only=False))


def to_integers(column: Array) -> Vector:
    """Return the buffer of the fixed-width `column` as integers: 0 for NULL, and two per decimal."""
    if pa.types.is_boolean(column.type):
        return to_mask(column)
    width = column.type.byte_width
    if not len(column):
        return np.zeros((0, 2) if width == 16 else 0, f"<i{min(width, 8)}")
    values: Vector = np.frombuffer(
        column.buffers()[1], f"<i{min(width, 8)}", *_get_buffer_range(column, width)
    )
    values = values.reshape(-1, 2) if width == 16 else values
    if column.null_count:
        values = values.copy()
        values[to_mask(column.is_null())] = 0
    return values


def _get_buffer_range(column: Array, width: int) -> tuple[int, int]:
    return len(column) * max(1, width // 8), column.offset * width
