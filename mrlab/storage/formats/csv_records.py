"""Find the record boundaries of a CSV file, where a quoted newline does not end a record.

A parser cannot tell whether an arbitrary offset is inside quotes. Records are therefore read only from a
known boundary, and computing the input splits takes one pass over the file.
"""

import csv
import io
import threading
from bisect import bisect_right
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import pairwise, repeat
from typing import Any

from mrlab.errors import InputError
from mrlab.storage.files import File
from mrlab.storage.formats.text import (
    Chunk,
    compute_line_offsets,
    decode_chunk,
    find_line_number,
    read_chunks,
)

MAX_FIELD_CHARACTERS = 32_000_000
QUOTE_HINT = "Close it, and double any quote inside quotes. If quotes are literal text, pass quote=None."
_FIELD_LIMIT_LOCK = threading.RLock()


@dataclass(frozen=True)
class Dialect:
    separator: str
    quote: str | None
    is_padded: bool = False  # whether spaces follow the separators

    def parse_lines(self, lines: Iterable[str], strict: bool = False) -> Any:
        """Return a csv.reader over `lines`. With `strict`, it raises csv.Error on malformed quoting."""
        return csv.reader(
            lines,
            delimiter=self.separator,
            quotechar=self.quote,
            quoting=csv.QUOTE_MINIMAL if self.quote else csv.QUOTE_NONE,
            skipinitialspace=self.is_padded,
            strict=strict,
        )

    def parse_records(self, lines: list[str]) -> tuple[list[list[str]], list[int]]:
        """Return the complete records of `lines`, and their start lines followed by the last one's end."""
        # The appended blank line is either an empty record or part of a record with an unclosed quote.
        # In both cases the last record is discarded.
        reader, rows, starts = self.parse_lines([*lines, "\n"]), [], [0]
        with _raise_field_size_limit():
            for row in reader:
                rows.append(row)
                starts.append(reader.line_num)
        return rows[:-1], starts[:-1]


@dataclass
class CsvRecords:
    """Consecutive records, as lists of fields."""

    rows: list[list[str]]
    start_lines: Sequence[int]  # the line of the chunk on which each begins
    chunk: Chunk

    def get_offsets(self) -> list[int]:
        """Return the byte offset of each record in the file."""
        return list(map(compute_line_offsets(self.chunk).__getitem__, self.start_lines))

    def select_rows(self, indexes: list[int]) -> CsvRecords:
        """Return the records at `indexes`."""
        return CsvRecords([self.rows[i] for i in indexes], [self.start_lines[i] for i in indexes], self.chunk)


@dataclass(frozen=True)
class CsvBody:
    """The data rows of a file: all bytes from `start_offset` on."""

    file: File
    encoding: str
    dialect: Dialect
    start_offset: int

    def read_records(self, start: int, end: int, offsets_only: bool = False) -> Iterator[CsvRecords]:
        """Yield the records between the record boundaries `start` and `end`.

        With `offsets_only`, the fields may be omitted. Raises InputError for an unclosed quote.
        """
        buffer, offset, reparse_threshold_bytes = bytearray(), max(start, self.start_offset), 0
        for chunk in read_chunks(self.file, start, end, self.encoding):
            buffer += chunk.data[max(0, self.start_offset - chunk.offset) :]
            if len(buffer) > reparse_threshold_bytes:
                records, consumed_bytes = self._parse_chunk(
                    Chunk(bytes(buffer), offset, chunk.progress), offsets_only
                )
                yield records
                del buffer[:consumed_bytes]
                offset += consumed_bytes
                # Double the threshold, so that a field that spans many chunks parses in linear time.
                reparse_threshold_bytes = 2 * len(buffer)
        if buffer:
            records, consumed_bytes = self._parse_chunk(Chunk(bytes(buffer), offset, 1.0), offsets_only)
            if consumed_bytes < len(buffer):
                raise InputError(
                    f"{self.format_location(offset + consumed_bytes)}: a quote is never closed.",
                    hint=QUOTE_HINT,
                )
            yield records

    def find_next_record_starts(self, positions: list[int]) -> list[int]:
        """Return the offset of the first record that starts after each of the ascending `positions`."""
        record_starts: list[int] = []
        for records in self.read_records(0, self.file.size, offsets_only=True) if positions else []:
            if positions[len(record_starts)] < records.chunk.offset + len(records.chunk.data):
                offsets = records.get_offsets()
                for position in positions[len(record_starts) :]:
                    if (index := bisect_right(offsets, position)) == len(offsets):
                        break
                    record_starts.append(offsets[index])
            if len(record_starts) == len(positions):
                break
        return record_starts + [self.file.size] * (len(positions) - len(record_starts))

    def format_location(self, offset: int) -> str:
        """Return the path and line number of the byte at `offset`, for an error message."""
        return f"{self.file.path}, line {find_line_number(self.file, offset, self.encoding):,}"

    def _parse_chunk(self, chunk: Chunk, offsets_only: bool) -> tuple[CsvRecords, int]:
        """Return the complete records of `chunk`, and the number of bytes that they occupy."""
        text = decode_chunk(chunk, self.file, self.encoding)
        if not self.dialect.is_padded and (self.dialect.quote is None or self.dialect.quote not in text):
            # Without quotes, each line is one record, and str.split can parse it.
            lines = text.replace("\r\n", "\n").replace("\r", "\n").removesuffix("\n").split("\n")
            rows = [] if offsets_only else list(map(str.split, lines, repeat(self.dialect.separator)))
            return CsvRecords(rows, range(len(lines)), chunk), len(chunk.data)
        lines = split_lines(text)
        try:
            rows, boundaries = self.dialect.parse_records(lines)
        except csv.Error:
            raise InputError(
                f"{self.format_location(chunk.offset)} or soon after: "
                f"a field has over {MAX_FIELD_CHARACTERS:,} "
                f"characters, which is the limit. Perhaps a quote is never closed.",
                hint=QUOTE_HINT,
            ) from None
        if len(rows) < boundaries[-1]:
            self._check_quotes(chunk, lines, boundaries)
        consumed_bytes = (
            len(chunk.data)
            if boundaries[-1] == len(lines)
            else compute_line_offsets(chunk)[boundaries[-1]] - chunk.offset
        )
        return CsvRecords(rows, boundaries[:-1], chunk), consumed_bytes

    def _check_quotes(self, chunk: Chunk, lines: list[str], boundaries: list[int]) -> None:
        """Raise InputError if an unclosed quote extends to a later quote, which closes it in mid-field."""
        with _raise_field_size_limit():
            for start, end in pairwise(boundaries):
                try:
                    if end - start > 1:
                        next(self.dialect.parse_lines(lines[start:end], strict=True))
                except csv.Error:
                    raise InputError(
                        f"{self.format_location(compute_line_offsets(chunk)[start])}: "
                        "a quote is left open, so its field includes the following lines: "
                        f"{lines[start][:80]!r}",
                        hint=QUOTE_HINT,
                    ) from None


def split_lines(text: str) -> list[str]:
    """Split `text` only at CR and LF, as bytes.splitlines does, and keep the line endings."""
    return io.StringIO(text, newline="").readlines()


@contextmanager
def _raise_field_size_limit() -> Iterator[None]:
    """Raise the process-wide csv.field_size_limit. The lock stops another thread from restoring it early."""
    with _FIELD_LIMIT_LOCK:
        previous_limit = csv.field_size_limit(MAX_FIELD_CHARACTERS)
        try:
            yield
        finally:
            csv.field_size_limit(previous_limit)
