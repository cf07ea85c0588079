"""Parse CSV with Arrow: the fast path beside the Python parser in `csv_records` and `csv_files`.

The Python parser defines the result and reports errors. This one returns the same fields or declines.
"""

import csv
import re
from collections.abc import Iterator, Set

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from mrlab.errors import InputError
from mrlab.storage.formats.columns import normalize_name
from mrlab.storage.formats.csv_files import TOTAL, CsvSplit
from mrlab.storage.formats.text import Chunk, decode_chunk, read_chunks

BLOCK_BYTES = 2_000_000  # Large enough to amortize the overhead of a call to Arrow.


def read_blocks(split: CsvSplit) -> Iterator[Chunk]:
    """Yield the data rows of `split` in blocks of about BLOCK_BYTES that end at a line boundary."""
    body, buffer = split.body, bytearray()
    offset = max(split.start, body.start_offset)
    for chunk in read_chunks(split.file, split.start, split.end, body.encoding):
        buffer += chunk.data[max(0, body.start_offset - chunk.offset) :]
        if len(buffer) >= BLOCK_BYTES:
            yield Chunk(bytes(buffer), offset, chunk.progress)
            buffer, offset = bytearray(), offset + len(buffer)
    if buffer:
        yield Chunk(bytes(buffer), offset, 1.0)


def parse_csv_block(split: CsvSplit, block: Chunk, positions: Set[int]) -> pa.Table | None:
    """Return the fields at `positions` as string columns named by position, such as "0".

    Return None unless each line of `block` is exactly one data row. The caller must then read the rest
    of the split, from `block.offset`, with the Python parser.
    """
    dialect, header = split.body.dialect, split.layout.header
    if dialect.is_padded or split.options.strip or not all(header):
        return None
    try:
        text = decode_chunk(block, split.file, split.body.encoding).rstrip("\r\n")
        is_last_record_complete = bool(dialect.parse_records([text[text.rfind("\n") + 1 :]])[0])
        if not is_last_record_complete or text.startswith("\ufeff"):
            return None
        data = text.encode() + b"\n"
        # `_has_non_data_row` needs the first two columns.
        table = _read_string_columns(split, data, {0, 1, *positions})
    except InputError, csv.Error, ValueError:
        return None
    if len(table) != data.count(b"\n") or data.count(b"\r") != data.count(b"\r\n"):
        return None
    return None if _has_non_data_row(split, table, text) else table


def _read_string_columns(split: CsvSplit, data: bytes, positions: Set[int]) -> pa.Table:
    dialect, names = split.body.dialect, [str(position) for position in range(len(split.layout.header))]
    selected_names = [name for position, name in enumerate(names) if position in positions]
    return pyarrow.csv.read_csv(
        pa.BufferReader(data),
        pyarrow.csv.ReadOptions(use_threads=False, block_size=len(data), column_names=names),
        pyarrow.csv.ParseOptions(
            delimiter=dialect.separator, quote_char=dialect.quote or False, newlines_in_values=True
        ),
        pyarrow.csv.ConvertOptions(
            check_utf8=False,
            column_types=dict.fromkeys(selected_names, pa.string()),
            include_columns=selected_names,
        ),
    )


def _has_non_data_row(split: CsvSplit, table: pa.Table, text: str) -> bool:
    """Return whether `table` may contain a blank row, a repeated header or a final row of totals."""
    dialect, header = split.body.dialect, split.layout.header
    punctuation = re.escape(dialect.separator + (dialect.quote or ""))
    has_blank_first_field = pc.any(pc.equal(pc.utf8_trim_whitespace(table[0]), "")).as_py()
    if has_blank_first_field and re.search(rf"(?m)^[\s{punctuation}]*$", text):
        return True
    if len(header) > 1 and pc.any(pc.equal(table[1], header[1])).as_py():
        return True
    return bool(TOTAL.fullmatch(normalize_name(table[0][-1].as_py())))
