"""Infer a CSV file's dialect, header and columns from a sample of its first lines."""

import csv
import re
from collections.abc import Mapping
from dataclasses import dataclass, replace

from mrlab.errors import InputError
from mrlab.storage.files import File
from mrlab.storage.formats.columns import check_distinct, find_column, normalize_name
from mrlab.storage.formats.csv_header import find_data_field, has_header_evidence, is_units_row
from mrlab.storage.formats.csv_records import QUOTE_HINT, CsvBody, Dialect, split_lines
from mrlab.storage.formats.delimiters import (
    DELIMITERS,
    find_modal_width,
    list_csv_candidates,
    parse_delimiter_hint,
    score_table,
)
from mrlab.storage.formats.text import compute_line_offsets, decode_chunk, read_chunks
from mrlab.storage.formats.values import ColumnType

SAMPLE_LINES = 200
SAMPLE_BYTES = 1 << 20
COMMENT_PREFIXES = ("#", '"#')  # a spreadsheet quotes a comment that contains the separator
COMMENT_TEXT = re.compile(r"#(#|\S*\s+\S)")  # "# Station 12" or "##v2", unlike "#", "#id" or "#python"
PART_FILE = re.compile(r"part-([mr]-)?\d{5,}(\.(gz|bz2|xz|zst))?")


@dataclass(frozen=True)
class CsvOptions:
    """The arguments of `read_csv`."""

    types: Mapping[str, ColumnType]
    columns: tuple[str, ...]
    names: tuple[str, ...]
    separator: str | None
    quote: str | None
    skip: int | None
    null: frozenset[str]
    strip: bool
    decimal: str | None
    date_format: str | None
    total_row: str | None

    def matches_header(self, header: list[str]) -> bool:
        """Return whether types= or columns= names any column, and `header` contains all of them."""
        requested_names = set(map(normalize_name, [*self.types, *self.columns]))
        return bool(requested_names) and requested_names <= set(map(normalize_name, header))


@dataclass(frozen=True)
class Column:
    name: str
    position: int
    value_type: ColumnType


@dataclass(frozen=True)
class Layout:
    body: CsvBody
    header: list[str]  # a name for each field that a row may have; "" where it must be empty
    header_line: int | None  # None if names= was passed
    columns: list[Column]  # the columns that the mapper receives


@dataclass(slots=True)
class Row:
    fields: list[str]
    line: int  # counting from 0
    next_line: int


def is_blank(fields: list[str]) -> bool:
    """Return whether all of `fields` are empty or whitespace."""
    return not "".join(fields).strip()


def find_layout(file: File, encoding: str, options: CsvOptions) -> Layout:
    """Return the layout of `file`, decoded with `encoding`, under the `options` of `read_csv`.

    Raises InputError if the delimiter or the header is ambiguous, or if a requested column is missing.
    """
    skip = options.skip or 0
    lines, offsets = _read_sample_lines(file, encoding, skip)
    if "".join(lines[:20]).lstrip().lower().startswith(("<!doctype html", "<html")):
        raise InputError(
            f"{file.path} is a web page, not CSV.", hint="Download the raw file that the page shows."
        )
    separator = options.separator
    if lines and (hint := parse_delimiter_hint(lines[0])):
        separator, skip = separator or hint, max(skip, 1)
    try:
        if options.skip is None:
            skip = _skip_comments(file, lines, skip, separator, options)
        dialect, rows = _choose_dialect(file, lines, skip, separator, options)
        if rows and not options.names and rows[0].next_line - rows[0].line > 1:
            next(dialect.parse_lines(lines[rows[0].line :], strict=True))  # detects an unclosed quote
    except csv.Error as error:
        raise InputError(
            f"{file.path}: a quote near the top may be left open ({error}).", hint=QUOTE_HINT
        ) from None

    header, header_line, first_line = list(options.names), None, skip
    if options.names:
        if rows and [normalize_name(name) for name in _trim_empty_fields(rows[0].fields)] == list(
            map(normalize_name, header)
        ):
            first_line = rows.pop(0).next_line  # the file has the same names as its header
    elif rows:
        first_row = rows.pop(0)
        header, header_line, first_line = (
            [name.strip() for name in first_row.fields],
            first_row.line + 1,
            first_row.next_line,
        )
        if options.skip is None:
            _validate_header(file, first_row, rows, options)
            _reject_units_row(file, first_row, rows)
            if not options.matches_header(header):
                _reject_title_row(file, lines, dialect, first_row, rows)
        header[0] = header[0] or "index"  # pandas and R leave the column of row labels unnamed
    elif not all(map(is_blank, dialect.parse_lines(lines[skip:]))):
        raise InputError(f"{file.path}: a quote in the header is never closed.", hint=QUOTE_HINT)
    if rows and not any(_trim_empty_fields(row.fields)[len(header) :] for row in rows):
        header += [""] * (min(len(row.fields) for row in rows) - len(header))  # all rows end in a separator

    body = CsvBody(file, encoding, dialect, offsets[min(first_line, len(lines))])
    location = file.path if header_line is None else f"{file.path} (header on line {header_line})"
    return Layout(body, header, header_line, _choose_columns(header, options, location) if header else [])


def _validate_header(file: File, first_row: Row, rows: list[Row], options: CsvOptions) -> None:
    """Raise InputError if `first_row` is probably a data row, which would be lost as the header."""
    fields = [field.strip() for field in _trim_empty_fields(first_row.fields)]
    sample = [row.fields for row in rows]
    if options.matches_header(fields):
        return
    if (value := find_data_field(fields, sample)) is not None:
        cause = f"{value!r:.40} is a value, like those in the rows of a table"
    elif PART_FILE.fullmatch(file.name):
        cause = "A job writes its part files without a header"
    else:
        return
    raise InputError(
        f"{file.path}, line {first_row.line + 1}, looks like data, not a header: {fields!r:.120}",
        hint=f"{cause}. If the file has no header, give its columns' names with read_csv(path, names=[...]). "
        f"If these are the names, pass skip={first_row.line}.",
    )


def _reject_units_row(file: File, header: Row, rows: list[Row]) -> None:
    if rows and is_units_row(rows[0].fields, [row.fields for row in rows[1:]]):
        raise InputError(
            f"{file.path}, line {rows[0].line + 1}, looks like a row of units: {rows[0].fields!r:.120}",
            hint=f"To omit it, use read_csv(path, names=[...], skip={rows[0].next_line}). "
            f"If it is data, pass skip={header.line}.",
        )


def _reject_title_row(file: File, lines: list[str], dialect: Dialect, header: Row, rows: list[Row]) -> None:
    """Raise InputError if `header` is probably a title that contains the separator, such as "Sales, 2024".

    Such a line has a space after each separator, unlike the next row, which is itself a plausible header.
    """
    if not dialect.is_padded or not rows:
        return
    unpadded_dialect = replace(dialect, is_padded=False)
    is_first_padded, is_second_padded = (
        _is_padded(next(unpadded_dialect.parse_lines(lines[row.line :]))) for row in (header, rows[0])
    )
    sample = [row.fields for row in rows[1:]]
    if is_first_padded and not is_second_padded and has_header_evidence(rows[0].fields, sample):
        raise InputError(
            f"{file.path}, line {header.line + 1}, looks like a title above the header "
            f"{rows[0].fields!r:.120}.",
            hint=f"Pass skip={rows[0].line} to read_csv if it is a title, "
            f"or skip={header.line} if it is the header.",
        )


def _skip_comments(
    file: File, lines: list[str], start: int, separator: str | None, options: CsvOptions
) -> int:
    """Return the index of the first line at or after `start` that is not a leading # comment.

    A # line with as many fields as the table may instead be its header or its first row.
    """
    end = next((i for i in range(start, len(lines)) if not _is_comment_or_blank(lines[i])), start)
    comment_indexes = [i for i in range(start, end) if lines[i].startswith(COMMENT_PREFIXES)]
    if not comment_indexes:
        return start
    dialect, rows = _choose_dialect(file, lines, end, separator, options)
    if not rows:
        return start
    sample = [row.fields for row in rows]
    first_fields = _trim_empty_fields(sample[0])
    min_width, max_width = min(len(first_fields), _find_modal_row_width(rows)), len(sample[0])
    comments = {i: _trim_empty_fields(next(dialect.parse_lines([lines[i]]))) for i in comment_indexes}
    candidates = {i: fields for i, fields in comments.items() if min_width <= len(fields) <= max_width}
    if not candidates or list(map(normalize_name, first_fields)) == list(map(normalize_name, options.names)):
        return end
    if not options.names:
        if options.matches_header(first_fields) or has_header_evidence(first_fields, sample[1:]):
            return end
        for index, fields in reversed(candidates.items()):
            if options.matches_header(fields) or has_header_evidence(fields, sample):
                return index
    index, fields = next(iter(candidates.items()))
    if COMMENT_TEXT.match(fields[0]) and list(map(normalize_name, fields)) != list(
        map(normalize_name, options.names)
    ):
        raise InputError(
            f"{file.path}, line {index + 1}, starts with # but has as many fields as the table: "
            f"{fields!r:.120}",
            hint=f"Pass skip={end} to read_csv if it is a comment, "
            f"or skip={index} if it is {'a row' if options.names else 'the header'}.",
        )
    return index


def _is_comment_or_blank(line: str) -> bool:
    return line.startswith(COMMENT_PREFIXES) or not line.strip(f"{DELIMITERS} \r\n")


def _read_sample_lines(file: File, encoding: str, skip: int) -> tuple[list[str], list[int]]:
    """Return the first lines and their byte offsets, followed by the end offset of the last line."""
    lines: list[str] = []
    offsets = [0]
    non_blank_count = comment_count = 0
    for chunk in read_chunks(file, 0, file.size, encoding):
        for line, end in zip(
            split_lines(decode_chunk(chunk, file, encoding)), compute_line_offsets(chunk)[1:], strict=False
        ):
            lines.append(line)
            offsets.append(end)
            if len(lines) > skip and line.strip(f"{DELIMITERS} \r\n"):
                # Leading comments do not count toward SAMPLE_LINES, so that the sample reaches the header.
                comment_count += non_blank_count == comment_count and line.startswith(COMMENT_PREFIXES)
                non_blank_count += 1
            if non_blank_count - comment_count >= SAMPLE_LINES or (
                non_blank_count > 1 and end > SAMPLE_BYTES
            ):
                return lines, offsets
    return lines, offsets


def _choose_dialect(
    file: File, lines: list[str], skip: int, separator: str | None, options: CsvOptions
) -> tuple[Dialect, list[Row]]:
    """Return the dialect with the highest table score, and its rows from the header on."""
    candidates, text = [], "".join(lines)
    for delimiter in separator or list_csv_candidates(text):
        dialect = Dialect(delimiter, options.quote)
        rows = _parse_table(dialect, lines, skip, options)
        if options.strip or (rows and _is_padded(rows[0].fields)):
            dialect = replace(dialect, is_padded=True)
            rows = _parse_table(dialect, lines, skip, options)
        candidates.append((_score_rows(rows, options), dialect, rows))
    (best, dialect, rows), *others = sorted(candidates, key=lambda candidate: candidate[0], reverse=True)
    if others and others[0][0] == best and best[-1] > 1:
        raise InputError(
            f"{file.path} has an ambiguous delimiter: {dialect.separator!r} or "
            f"{others[0][1].separator!r}. Choose one with separator=."
        )
    return dialect, rows


def _is_padded(fields: list[str]) -> bool:
    return len(fields) > 1 and all(field.startswith(" ") for field in fields[1:] if field) and any(fields[1:])


def _parse_table(dialect: Dialect, lines: list[str], skip: int, options: CsvOptions) -> list[Row]:
    records, boundaries = dialect.parse_records(lines[skip:])
    rows = [
        Row(fields, skip + boundaries[i], skip + boundaries[i + 1])
        for i, fields in enumerate(records)
        if not is_blank(fields)
    ]
    return rows if options.names or options.skip is not None else rows[_count_title_rows(rows, options) :]


def _count_title_rows(rows: list[Row], options: CsvOptions) -> int:
    """Return the number of rows before the header, which is 0 without clear evidence of a title."""
    width = _find_modal_row_width(rows)
    for index, row in enumerate(rows if options.types or options.columns else []):
        if options.matches_header(row.fields) and len(_trim_empty_fields(row.fields)) * 2 > width:
            return index
    # Detect title or note rows, followed by a blank line and a name for every column.
    for index, row in enumerate(rows):
        non_blank_count = sum(map(bool, map(str.strip, row.fields)))
        if index and non_blank_count >= width > 1 and row.line > rows[index - 1].next_line:
            return index
        if non_blank_count > max(1, width // 2) or not row.fields[0]:
            break
    return 0


def _score_rows(rows: list[Row], options: CsvOptions) -> tuple[bool, float, int]:
    if not rows:
        return False, 0, 0
    first_row = _trim_empty_fields(rows[0].fields)
    consistency, width = score_table([len(row.fields) for row in rows], len(first_row))
    matches_options = (
        len(options.names) in (len(first_row), width) if options.names else options.matches_header(first_row)
    )
    return matches_options, consistency, width


def _find_modal_row_width(rows: list[Row]) -> int:
    return find_modal_width(len(_trim_empty_fields(row.fields)) for row in rows).field_count


def _trim_empty_fields(fields: list[str]) -> list[str]:
    """Return `fields` without trailing empty fields."""
    if fields and fields[-1].strip():
        return fields
    return fields[: max((i + 1 for i, field in enumerate(fields) if field.strip()), default=0)]


def _choose_columns(header: list[str], options: CsvOptions, location: str) -> list[Column]:
    """Return the selected columns. A column named in `options` takes that spelling, not the file's."""
    typed_names = {find_column(name, header, location): name for name in options.types}
    if options.columns:
        selected = [(name, find_column(name, header, location)) for name in options.columns]
    else:
        selected = [
            (typed_names.get(position, name), position) for position, name in enumerate(header) if name
        ]
    check_distinct((name for name, _ in selected), location)
    value_types = {position: options.types[name] for position, name in typed_names.items()}
    return [Column(name, position, value_types.get(position, str)) for name, position in selected]
