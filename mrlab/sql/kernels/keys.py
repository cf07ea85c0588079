"""Dictionary encoding and hashing of keys, on which grouping, joining and partitioning are built."""

import zlib
from collections.abc import Iterator, Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from mrlab.sql.datatypes import DATE, FLOAT, INT, NULL, TEXT, Array
from mrlab.sql.kernels.batches import ColumnBatch, Vector, to_integers, to_mask

NOT_FOUND = -1
MAX_DIRECT_ADDRESS_RANGE = 1 << 23  # integer keys in a smaller range use a direct-address table
HASH_MULTIPLIER = np.uint64(0x9E3779B97F4A7C15)


def canonicalize_column(column: Array) -> Array:
    """Return `column` with one bit pattern per value: floats have two zeros and many NaNs."""
    if column.type == FLOAT:
        return pc.if_else(pc.is_nan(column), float("nan"), pc.add(column, 0.0))
    return column.cast(INT) if column.type == NULL else column


class DictionaryEncoding:
    """Assigns a code from 0 to each distinct value of a column. NULL counts as a value."""

    def __init__(self, column: Array) -> None:
        column = canonicalize_column(column)
        self.slots: Vector | None = None
        if column.type in (INT, DATE) and len(column) and not column.null_count:
            values = to_integers(column)
            self.minimum, self.maximum = int(values.min()), int(values.max())
            if self.maximum - self.minimum < MAX_DIRECT_ADDRESS_RANGE:
                self._build_direct_table(values - self.minimum)
                return
        encoded = column.dictionary_encode(null_encoding="encode")
        self.values, self.code_count = encoded.dictionary, len(encoded.dictionary)
        self.codes: Vector = encoded.indices.to_numpy()

    def _build_direct_table(self, offsets: Vector) -> None:
        """Build one slot per integer in the range, holding its code plus one, and one out-of-range slot."""
        self.slots = slots = np.zeros(self.maximum - self.minimum + 2, np.int32)
        slots[offsets] = rows = np.arange(len(offsets), dtype=np.int32)
        distinct_offsets = offsets[slots[offsets] == rows]
        self.code_count = len(distinct_offsets)
        slots[distinct_offsets] = np.arange(1, self.code_count + 1, dtype=np.int32)
        self.codes = slots[offsets] - 1

    def find_codes(self, column: Array) -> Vector:
        """Return the code of each value of `column`, or `NOT_FOUND`."""
        if self.slots is None:
            return np.asarray(
                pc.index_in(canonicalize_column(column), self.values).fill_null(NOT_FOUND).to_numpy()
            )
        offsets = (to_integers(column).astype(np.int64, copy=False) - self.minimum).view(np.uint64)
        codes: Vector = self.slots[np.minimum(offsets, len(self.slots) - 1).view(np.int64)] - 1
        if column.null_count:
            codes[to_mask(column.is_null())] = NOT_FOUND
        return codes


class GroupIndex:
    """Assigns a code to each distinct composite key, by encoding pairs of codes one column at a time."""

    def __init__(self, columns: Sequence[Array], row_count: int) -> None:
        self.column_encodings = [DictionaryEncoding(column) for column in columns]
        self.pair_encodings: list[DictionaryEncoding] = []
        self.codes: Vector = self.column_encodings[0].codes if columns else np.zeros(row_count, np.int32)
        self.group_count = self.column_encodings[0].code_count if columns else 1
        for encoding in self.column_encodings[1:]:
            self.pair_encodings.append(
                DictionaryEncoding(
                    pa.array(self.codes.astype(np.int64) * encoding.code_count + encoding.codes)
                )
            )
            self.codes, self.group_count = self.pair_encodings[-1].codes, self.pair_encodings[-1].code_count

    def find_codes(self, columns: Sequence[Array], row_count: int) -> Vector:
        """Return the code of each of the `row_count` keys in `columns`, or `NOT_FOUND`."""
        codes = self.column_encodings[0].find_codes(columns[0]) if columns else np.zeros(row_count, np.int32)
        for encoding, pair, column in zip(
            self.column_encodings[1:], self.pair_encodings, columns[1:], strict=True
        ):
            column_codes = encoding.find_codes(column)
            paired = np.where(
                (codes < 0) | (column_codes < 0),
                NOT_FOUND,
                codes.astype(np.int64) * encoding.code_count + column_codes,
            )
            codes = pair.find_codes(pa.array(paired))
        return codes

    def get_representative_indices(self) -> Vector:
        """Return the index of one row of each group."""
        rows = np.zeros(self.group_count, np.int64)
        rows[self.codes] = np.arange(len(self.codes))
        return rows


def partition_batch(
    rows: ColumnBatch, keys: Sequence[Array], partition_count: int, salt: int = 0
) -> Iterator[ColumnBatch]:
    """Return `rows` hash-partitioned by `keys` into `partition_count` batches.

    The hash is the same on every machine. A different `salt` gives an independent partitioning.
    """
    row_partitions = _compute_partitions(keys, rows.row_count, partition_count, salt)
    boundaries = np.cumsum(np.bincount(row_partitions, minlength=partition_count))[:-1]
    return map(rows.take_rows, np.split(np.argsort(row_partitions, kind="stable"), boundaries))


def _compute_partitions(columns: Sequence[Array], row_count: int, partition_count: int, salt: int) -> Vector:
    combined_hashes = np.zeros(row_count, np.uint64)
    for column in map(canonicalize_column, columns):
        if column.type == TEXT:
            encoded = column.fill_null("").cast(pa.binary()).dictionary_encode()
            hashes = np.fromiter(map(zlib.crc32, encoded.dictionary.to_pylist()), np.int64)
            values = hashes[encoded.indices.to_numpy()]
        else:
            values = to_integers(column)
        combined_hashes += (
            (values[:, 0] if values.ndim > 1 else values).astype(np.int64, copy=False).view(np.uint64)
        )
        combined_hashes *= HASH_MULTIPLIER
    for _ in range(salt):
        combined_hashes = (combined_hashes ^ combined_hashes >> np.uint64(29)) * HASH_MULTIPLIER
    return ((combined_hashes >> np.uint64(32)) * np.uint64(partition_count) >> np.uint64(32)).astype(
        np.uint16
    )


def update_checksum(column: Array, checksum: int) -> int:
    """Return `checksum` extended by the values of `column`. Arrow's bytes under a NULL are undefined."""
    if column.null_count:
        checksum = zlib.crc32(to_mask(column.is_null()).data, checksum)
    if column.null_count == len(column):
        return checksum
    if column.type != TEXT:
        return zlib.crc32(to_integers(column).data, checksum)
    column = column.fill_null("") if column.null_count else column
    _, boundaries, text = column.buffers()
    offsets = np.frombuffer(boundaries, np.int32, len(column) + 1, 4 * column.offset)
    checksum = zlib.crc32(np.diff(offsets).data, checksum)
    return zlib.crc32(text[int(offsets[0]) : int(offsets[-1])] if text else b"", checksum)
