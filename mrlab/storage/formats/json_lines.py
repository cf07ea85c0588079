"""JSON Lines: one object on each line. JSON escapes its newlines, so the file splits as any text does."""

import json
import os
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from mrlab.errors import InputError
from mrlab.storage.files import File
from mrlab.storage.formats.columns import validate_path
from mrlab.storage.formats.text import TextFile, TextSplit, find_line_number, validate_encoding
from mrlab.storage.splits import Batch, InputSource, InputSplit, Reader


def read_jsonl(path: str | os.PathLike[str], *, encoding: str | None = None) -> Reader:
    """Return a reader for the JSON Lines file, directory or glob `path`. Blank lines are skipped.

    `encoding` defaults to the job's. Raises UsageError for an invalid argument.
    """
    return JsonLinesReader(validate_path(path), encoding and validate_encoding(encoding))


@dataclass(frozen=True)
class JsonLinesReader(Reader):
    path: str
    encoding: str | None

    def open_source(self, file: File, encoding: str) -> InputSource:
        return JsonLinesFile(file, self.encoding or encoding)


class JsonLinesFile(TextFile):
    def get_splits(self, count: int) -> list[InputSplit]:
        return [
            JsonLinesSplit(self.file, split.start, split.end, self.encoding)
            for split in super().get_splits(count)
        ]


class JsonLinesSplit(TextSplit):
    def read_batches(self) -> Iterator[Batch]:
        return (batch for batch in map(self.parse_batch, super().read_batches()) if batch.records)

    def parse_batch(self, lines: Batch) -> Batch:
        """Return the batch of objects that `lines` contains. Raises InputError for an invalid line."""
        rows = _parse_lines_fast(lines.records)
        return self._parse_line_by_line(lines) if rows is None else Batch(rows, lines.offsets, lines.progress)

    def _parse_line_by_line(self, lines: Batch) -> Batch:
        rows, offsets = [], []
        for line, offset in zip(lines.records, lines.offsets(), strict=False):
            if not line.strip():
                continue
            try:
                row = json.loads(line)
            except json.JSONDecodeError as error:
                raise self._make_line_error(
                    offset, line, f"is not JSON ({error.msg}: column {error.colno})"
                ) from None
            except (ValueError, RecursionError) as error:
                raise self._make_line_error(
                    offset, line, f"exceeds a limit of the parser ({error})"
                ) from None
            if not isinstance(row, dict):
                raise self._make_line_error(offset, line, f"holds a {type(row).__name__}, not an object")
            rows.append(row)
            offsets.append(offset)
        return Batch(rows, lambda: offsets, lines.progress)

    def _make_line_error(self, offset: int, line: str, problem: str) -> InputError:
        hint = 'JSON Lines has one whole object, such as {"id": 1}, on each line.'
        if line.lstrip().startswith("[") or line.strip() == "{":
            hint += " If the file is one JSON document, load it with json.load and pass the job a list."
        location = f"{self.file.path}, line {find_line_number(self.file, offset, self.encoding):,}"
        return InputError(f"{location} {problem}: {line[:80]!r}", hint=hint)


def _parse_lines_fast(lines: list[str]) -> list[Any] | None:
    """Return the objects if each of `lines` is exactly one object, and otherwise None."""
    try:
        rows, ends = zip(*map(json.JSONDecoder().raw_decode, lines), strict=True)
    except ValueError, RecursionError:
        return None
    return list(rows) if ends == tuple(map(len, lines)) and set(map(type, rows)) == {dict} else None
