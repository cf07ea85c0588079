"""Serialize column batches in Arrow's IPC format."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass
from typing import BinaryIO

import pyarrow as pa

from mrlab.shuffle.partitioned_file import Buffers
from mrlab.sql.datatypes import DataType
from mrlab.sql.kernels.batches import ColumnBatch
from mrlab.storage.records import Extent


def encode_columns(rows: ColumnBatch) -> Buffers:
    """Return each column of `rows` serialized as a separate Arrow record batch."""
    return {
        id: pa.record_batch([column], [""]).serialize().to_pybytes() for id, column in rows.columns.items()
    }


def decode_columns(buffers: Buffers, row_count: int, schema: Mapping[str, DataType]) -> ColumnBatch:
    """Return `row_count` rows of the columns in `schema`, as views of `buffers` without a copy."""
    columns = {
        id: pa.ipc.read_record_batch(buffers[id], pa.schema([("", type)])).column(0)
        for id, type in schema.items()
    }
    return ColumnBatch(row_count, columns)


@dataclass(frozen=True, slots=True)
class StoredBatch:
    """A batch with one extent per column, so that a scan reads only the columns that it needs."""

    row_count: int
    columns: dict[str, Extent]

    @staticmethod
    def from_batch(rows: ColumnBatch, store_bytes: Callable[[bytes], Extent]) -> StoredBatch:
        """Serialize `rows`, store each column with `store_bytes`, and return the stored batch."""
        return StoredBatch(
            rows.row_count, {id: store_bytes(data) for id, data in encode_columns(rows).items()}
        )

    def get_size(self, column_ids: Iterable[str]) -> int:
        """Return the size in bytes of the columns in `column_ids`."""
        return sum(self.columns[id].size for id in column_ids)

    def read_columns(self, schema: Mapping[str, DataType]) -> ColumnBatch:
        """Return a batch with the columns in `schema`."""
        return decode_columns({id: self.columns[id].read_bytes() for id in schema}, self.row_count, schema)


class BatchFileWriter:
    """Writes batches in Arrow's stream format, which is read sequentially."""

    def __init__(self, stream: BinaryIO, schema: Mapping[str, DataType]) -> None:
        self.stream, self.schema = stream, pa.schema(schema.items())
        self.writer = pa.ipc.new_stream(stream, self.schema)
        self.row_count = self.size = 0

    def write_batch(self, rows: ColumnBatch) -> None:
        """Append `rows` to the file."""
        if rows.row_count:
            columns = [rows.columns[id] for id in self.schema.names]
            # Has a length, but no columns.
            zero_column_batch = pa.record_batch([pa.nulls(rows.row_count)], [""]).select([])
            self.writer.write_batch(
                pa.record_batch(columns, schema=self.schema) if columns else zero_column_batch
            )
            self.row_count += rows.row_count

    def close(self) -> None:
        """Close the file and set `size`."""
        self.writer.close()
        self.size = self.stream.tell()
        self.stream.close()


def read_batches(stream: BinaryIO) -> Iterator[ColumnBatch]:
    """Yield the batches that a `BatchFileWriter` wrote to `stream`."""
    for batch in pa.ipc.open_stream(stream):
        yield ColumnBatch(len(batch), dict(zip(batch.schema.names, batch.columns, strict=True)))
