"""CSV input: convert parsed records to one dict per row."""

import os
import pickle
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from itertools import pairwise
from operator import itemgetter
from typing import Any, Literal

from mrlab.errors import InputError, ShippingError, UsageError
from mrlab.serialization.closure_pickler import serialize_by_value
from mrlab.serialization.record_serializer import RecordSerializer
from mrlab.serialization.user_code import is_library_code
from mrlab.storage.files import File
from mrlab.storage.formats.columns import (
    convert_rows_to_dicts,
    normalize_name,
    validate_column_names,
    validate_path,
)
from mrlab.storage.formats.csv_layout import Column, CsvOptions, Layout, find_layout, is_blank
from mrlab.storage.formats.csv_records import CsvRecords, split_lines
from mrlab.storage.formats.text import TextFile, decode_chunk, validate_encoding
from mrlab.storage.formats.values import ColumnType, InvalidValueError, ValueParser
from mrlab.storage.splits import Batch, InputSource, InputSplit, Reader, compute_file_boundaries

TOTAL = re.compile(r"(grand )?totals?:?")


def read_csv(
    path: str | os.PathLike[str],
    *,
    types: Mapping[str, ColumnType] | None = None,
    columns: Iterable[str] | None = None,
    names: Iterable[str] | None = None,
    separator: str | None = None,
    quote: str | None = '"',
    skip: int | None = None,
    null: str | Iterable[str] = (),
    strip: bool = False,
    decimal: Literal[".", ","] | None = None,
    date_format: str | None = None,
    total_row: Literal["keep", "skip"] | None = None,
    encoding: str | None = None,
) -> Reader:
    """Return a reader for the CSV file, directory or glob `path`. Raises UsageError for an invalid option.

    Values are strings unless `types` converts them.

    types        {column: int, float, Decimal, bool, date, datetime or any function of the text}
    columns      the columns to keep
    names        the names of all the columns, for a file with no header
    separator    by default whichever of , ; tab and | best fits the first lines
    quote        the quote character, or None if there is none
    skip         the number of lines before the header (or, with `names`, before the first row)
    null         the null markers: strings that become None
    strip        remove the spaces around each value
    decimal      the decimal mark, for ambiguous numbers
    date_format  as for strptime, for ambiguous dates
    total_row    what to do with a last row that is labelled "Total"
    encoding     by default the job's
    """
    types = {} if types is None else types
    markers = list(null) if isinstance(null, Iterable) and not isinstance(null, str) else [null]
    is_types = isinstance(types, Mapping) and all(
        isinstance(n, str) and callable(k) for n, k in types.items()
    )
    for option, value, is_valid, expected in [
        ("types", types, is_types, 'a dict such as {"age": int}'),
        (
            "separator",
            separator,
            _is_optional_character(separator) and (separator or ",") != quote,
            'one character, such as ";"',
        ),
        (
            "quote",
            quote,
            _is_optional_character(quote) and quote not in (" ", "\t", ";", "|"),
            "one character, or None",
        ),
        ("skip", skip, skip is None or (isinstance(skip, int) and skip >= 0), "a number of lines"),
        ("null", null, all(isinstance(marker, str) for marker in markers), 'strings, such as ["NA", "-"]'),
        ("decimal", decimal, decimal in (None, ".", ","), '"." or ","'),
        ("date_format", date_format, _is_date_format(date_format), 'a format such as "%d/%m/%Y"'),
        ("total_row", total_row, total_row in (None, "keep", "skip"), '"keep" or "skip"'),
    ]:
        if not is_valid:
            raise UsageError(f"{option}= takes {expected}, not {value!r}.")
    options = CsvOptions(
        types=dict(types),
        columns=validate_column_names("columns", columns),
        names=validate_column_names("names", names),
        separator=separator,
        quote=quote,
        skip=skip,
        null=frozenset(markers),
        strip=strip,
        decimal=decimal,
        date_format=date_format,
        total_row=total_row,
    )
    return CsvReader(validate_path(path), encoding and validate_encoding(encoding), options)


def _is_optional_character(value: object) -> bool:
    return value is None or (isinstance(value, str) and len(value) == 1 and value not in "\r\n\0")


def _is_date_format(date_format: str | None) -> bool:
    if date_format is None:
        return True
    try:
        datetime.strptime(datetime(2001, 2, 3, tzinfo=UTC).strftime(date_format), date_format)
    except TypeError, ValueError, re.error:
        return False
    return "%" in date_format


@dataclass(frozen=True)
class CsvReader(Reader):
    path: str
    encoding: str | None
    options: CsvOptions

    def open_source(self, file: File, encoding: str) -> CsvFile:
        return CsvFile(file, self.encoding or encoding, self.options)

    def open_sources(self, files: Sequence[File], encoding: str) -> list[InputSource]:
        """Return an input source for each of `files`. Raises InputError if two headers share no column.

        Of a file that was split into parts, only the first has the header, and each other would lose a row.
        """
        sources = [self.open_source(file, encoding) for file in files]
        for previous, current in pairwise(source.layout for source in sources if source.layout.header):
            if {*map(normalize_name, previous.header)}.isdisjoint(
                filter(None, map(normalize_name, current.header))
            ):
                raise InputError(
                    f"{current.body.file.path} begins with {current.header!r:.120}, "
                    f"but {previous.body.file.path} has "
                    f"the columns {previous.header!r:.120}.",
                    hint="If some files have no header, pass names=[...]. "
                    "If they are different tables, give the job a dict of inputs.",
                )
        return list(sources)


class CsvFile(TextFile):
    """One CSV file, with its inferred layout."""

    def __init__(self, file: File, encoding: str, options: CsvOptions) -> None:
        super().__init__(file, encoding)
        self.options = options
        self.layout = find_layout(file, self.encoding, options)

    def get_splits(self, count: int) -> list[InputSplit]:
        boundaries = self.layout.body.find_next_record_starts(
            compute_file_boundaries(self.file, 0, count)[1:-1]
        )
        return [CsvSplit(self.layout, self.options, *span) for span in pairwise([0, *boundaries, self.size])]


class CsvSplit(InputSplit):
    """A byte range of a CSV file that starts and ends at record boundaries."""

    file: File

    def __init__(self, layout: Layout, options: CsvOptions, start: int, end: int) -> None:
        self.file, self.start, self.end, self.size = layout.body.file, start, end, end - start
        self.layout, self.body, self.options = layout, layout.body, options
        semicolons = layout.body.dialect.separator == ";"
        self.value_parser = ValueParser(options.null, options.decimal, options.date_format, semicolons)

    def __reduce__(self) -> tuple[Any, ...]:
        # types= may hold a lambda, or a function from a cell, which plain pickle cannot send.
        try:
            return _deserialize_split, (
                serialize_by_value((self.layout, self.options, self.start, self.end)),
            )
        except Exception as error:
            raise ShippingError(
                f"A function in types= cannot be sent to a worker: {error}.",
                hint="It may not use an open file, a lock or a connection from outside itself.",
            ) from None

    def bind_serializer(self, serializer: RecordSerializer) -> InputSplit:
        """Replace each class in types=, such as an Enum, with the mapper's copy of it from `serializer`."""
        columns = [
            replace(
                column, value_type=serializer.classes.get(column.value_type.__qualname__, column.value_type)
            )
            if isinstance(column.value_type, type) and not is_library_code(column.value_type)
            else column
            for column in self.layout.columns
        ]
        return CsvSplit(replace(self.layout, columns=columns), self.options, self.start, self.end)

    def read_batches(self) -> Iterator[Batch]:
        names = [column.name for column in self.layout.columns]
        for records in self.read_records():
            yield Batch(
                convert_rows_to_dicts(names, self._convert_rows(records)),
                records.get_offsets,
                records.chunk.progress,
            )

    def read_records(self) -> Iterator[CsvRecords]:
        """Yield the validated rows as strings, for a caller that converts them with `parse_column`."""
        for raw_records in self.body.read_records(self.start, self.end):
            if (records := self._drop_total_row(self._normalize_row_widths(raw_records))).rows:
                self._reject_repeated_header(records)
                yield records

    def _normalize_row_widths(self, records: CsvRecords) -> CsvRecords:
        """Return `records` without blank rows, padded to the header's width, or raise InputError."""
        header, rows = self.layout.header, records.rows
        unnamed = [position for position, name in enumerate(header) if not name]
        if (
            set(map(len, rows)) == {len(header)}
            and header
            and all(map(str.strip, map(itemgetter(0), rows)))
            and not any(any(map(itemgetter(position), rows)) for position in unnamed)
        ):
            return records
        records = self._drop_blank_rows(records)
        for index, row in enumerate(records.rows):
            if len(row) > len(header) or any(header[len(row) :]):
                named_count = max((i + 1 for i, name in enumerate(header) if name), default=0)
                raise self._make_row_width_error(
                    records, index, f"has {len(row)} field{'s' * (len(row) > 1)}, not {named_count}"
                )
            row += [""] * (len(header) - len(row))
            for position in unnamed if not self.options.columns else []:
                if row[position].strip():
                    raise self._make_row_width_error(
                        records, index, f"has a value in column {position + 1}, which has no name"
                    )
        return records

    def _drop_blank_rows(self, records: CsvRecords) -> CsvRecords:
        """In a single-column file, a quoted empty field is a row: writers use it for a missing value."""
        quote, quoted_indexes = self.body.dialect.quote, set[int]()
        if quote and len(self.layout.header) == 1:
            lines = split_lines(decode_chunk(records.chunk, self.file, self.body.encoding))
            quoted_indexes = {i for i, start in enumerate(records.start_lines) if quote in lines[start]}
        return records.select_rows(
            [i for i, row in enumerate(records.rows) if not is_blank(row) or i in quoted_indexes]
        )

    def _make_row_width_error(self, records: CsvRecords, index: int, problem: str) -> InputError:
        separator, line = self.body.dialect.separator, self.layout.header_line
        source = "names=" if line is None else f"line {line}"
        return InputError(
            f"{self.body.format_location(records.get_offsets()[index])} {problem}: "
            f"{records.rows[index]!r:.120}",
            hint=f"The columns come from {source}: {self.layout.header!r:.120}\n"
            f"Put quotes around a value that contains {separator!r}. If a title precedes the header, "
            "pass skip= with the number of lines to skip; if the delimiter is wrong, pass separator=.",
        )

    def _reject_repeated_header(self, records: CsvRecords) -> None:
        header, rows = self.layout.header, records.rows
        if self.layout.header_line is None or len(header) < 2 or header[1] not in map(itemgetter(1), rows):
            return
        for index, row in enumerate(rows):
            if [row[0].removeprefix("\ufeff"), *row[1:]] == header:
                raise InputError(
                    f"{self.body.format_location(records.get_offsets()[index])} repeats the header, "
                    "as when files have been joined.",
                    hint="Delete that line, or read the separate files with a glob. "
                    "If it is data, pass names=[...].",
                )

    def _drop_total_row(self, records: CsvRecords) -> CsvRecords:
        """Apply total_row= to a final row of totals, which would otherwise double every sum."""
        if self.options.total_row == "keep" or not records.rows or len(self.layout.header) < 2:
            return records
        if not TOTAL.fullmatch(normalize_name(records.rows[-1][0])) or not self._is_last_row(
            offset := records.get_offsets()[-1]
        ):
            return records
        if self.options.total_row is None:
            raise InputError(
                f"{self.body.format_location(offset)} looks like a row of totals: {records.rows[-1]!r:.120}",
                hint='Pass total_row="skip" to omit it, or total_row="keep" if it is data.',
            )
        return replace(records, rows=records.rows[:-1], start_lines=records.start_lines[:-1])

    def _is_last_row(self, offset: int) -> bool:
        rest = replace(self.body, start_offset=offset).read_records(self.start, self.file.size)
        non_blank_rows = (row for records in rest for row in records.rows if not is_blank(row))
        next(non_blank_rows)
        return next(non_blank_rows, None) is None

    def _convert_rows(self, records: CsvRecords) -> Iterable[Sequence[Any]]:
        columns = self.layout.columns
        needs_no_conversion = all(
            column.position == i and column.value_type is str for i, column in enumerate(columns)
        )
        if needs_no_conversion and not self.options.null and not self.options.strip:
            return records.rows
        return zip(*(self.parse_column(records, column) for column in columns), strict=True)

    def parse_column(self, records: CsvRecords, column: Column) -> Sequence[Any]:
        """Return the converted values of `column` in `records`. Raises InputError for an invalid value."""
        fields = map(itemgetter(column.position), records.rows)
        texts = list(map(str.strip, fields) if self.options.strip else fields)
        try:
            return self.value_parser.parse_column(column.value_type, texts)
        except InvalidValueError as error:
            index = texts.index(error.text)
            location = f"{self.body.format_location(records.get_offsets()[index])}, column {column.name!r}"
            raise InputError(f"{location}: {error.text[:80]!r} {error}") from None


def _deserialize_split(data: bytes) -> CsvSplit:
    return CsvSplit(*pickle.loads(data))
