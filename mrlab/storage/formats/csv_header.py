"""Classify a CSV row as a header or as data by comparing its fields with the columns below it."""

import re
from collections.abc import Iterator, Sequence
from itertools import zip_longest

from mrlab.storage.formats.value_patterns import (
    DATE_PREFIX,
    NON_TEXT_VALUE,
    NULL_MARKERS,
    NUMBER_OR_TIMESTAMP,
    YEAR,
    match_majority,
)

BRACKETED = re.compile(r"\(.*\)|\[.*\]")
MISSING_MARKERS = {"", "nan", *NULL_MARKERS}

type Rows = Sequence[Sequence[str]]


def has_header_evidence(fields: Sequence[str], rows: Rows) -> bool:
    """Return whether `fields` differs in type from the non-text columns of `rows`.

    >>> has_header_evidence(["name", "age"], [["ann", "3"]])
    True
    >>> has_header_evidence(["country", "2020", "2021"], [["UK", "1.5", "2"]])
    True
    >>> has_header_evidence(["ann", "1990"], [["bob", "1985"]])
    False
    """
    columns = list(_iterate_comparable_columns(fields, rows))
    for field, values in columns:
        if not NON_TEXT_VALUE.fullmatch(field):
            return True
        if DATE_PREFIX.match(field) and not any(map(DATE_PREFIX.match, values)):
            return True
    if columns and list(fields) == ["", *map(str, range(len(fields) - 1))]:
        return True  # pandas' default column labels, after its unnamed index
    return _are_year_labels(columns)


def find_data_field(fields: Sequence[str], rows: Rows) -> str | None:
    """Return a field that shows `fields` to be a data row like those in `rows`, or None.

    >>> find_data_field(["ann", "3"], [["bob", "4"], ["cy", "5"]])
    '3'
    >>> find_data_field(["ann", "NA"], [["bob", "4"], ["cy", "5"]])
    'NA'
    """
    if all(NUMBER_OR_TIMESTAMP.fullmatch(field) for field in fields):
        return fields[0]
    if not rows:
        return next(
            (field for field in fields if NUMBER_OR_TIMESTAMP.fullmatch(field) and not YEAR.fullmatch(field)),
            None,
        )
    if has_header_evidence(fields, rows):
        return None
    typed_fields = [field for field, _ in _iterate_comparable_columns(fields, rows)]
    # A null marker above a typed column is a missing value. An empty field is an unnamed column.
    typed_fields += [
        field
        for field, _ in _iterate_typed_columns(fields, rows)
        if field and field.lower() in MISSING_MARKERS
    ]
    return next(iter(typed_fields), None)


def is_units_row(fields: Sequence[str], rows: Rows) -> bool:
    """Return whether `fields` has text above the non-text columns of `rows`, and no value elsewhere.

    >>> is_units_row(["", "kg"], [["ann", "3"]]), is_units_row(["bob", "unknown"], [["ann", "3"]])
    (True, False)
    """
    units = [field for field, _ in _iterate_comparable_columns(fields, rows)]
    if len(fields) < 2 or not units or any(NON_TEXT_VALUE.match(unit) for unit in units):
        return False
    values = [field for field in map(str.strip, fields) if field.lower() not in MISSING_MARKERS]
    return all(value in units or BRACKETED.fullmatch(value) for value in values)


def _iterate_typed_columns(fields: Sequence[str], rows: Rows) -> Iterator[tuple[str, list[str]]]:
    """Yield (field, values) for each column whose non-missing values are mostly not text."""
    for field, column in zip(map(str.strip, fields), zip_longest(*rows, fillvalue=""), strict=False):
        values = [value for value in map(str.strip, column) if value.lower() not in MISSING_MARKERS]
        if matches := match_majority(NON_TEXT_VALUE, values):
            yield field, [match[0] for match in matches]


def _iterate_comparable_columns(fields: Sequence[str], rows: Rows) -> Iterator[tuple[str, list[str]]]:
    """Yield (field, values) for each typed column whose field is not missing."""
    columns = _iterate_typed_columns(fields, rows)
    return ((field, values) for field, values in columns if field.lower() not in MISSING_MARKERS)


def _are_year_labels(columns: list[tuple[str, list[str]]]) -> bool:
    """Return whether the fields are distinct years that are unlike the values in their columns."""
    years = {field for field, _ in columns}
    if not years or len(years) < len(columns) or not all(map(YEAR.fullmatch, years)):
        return False
    values = [value for _, column_values in columns for value in column_values]
    if len(years) > 1:
        return not all(map(YEAR.fullmatch, values))
    # A single year-like field above other four-digit integers may be one more of them.
    return not any(len(value) == 4 and value.isdigit() for value in values)
