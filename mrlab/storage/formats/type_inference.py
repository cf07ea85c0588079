"""Infer a CSV column's type from a sample, for engines that need a type for every column."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date, datetime

from mrlab.storage.formats.value_patterns import (
    ACCOUNTING_NEGATIVE,
    DATE_CANDIDATE,
    NULL_MARKERS,
    NUMERIC_IDENTIFIER,
    TWO_DIGIT_YEAR_DATE,
    UNSIGNED_EXPONENT,
    YEAR_LAST_DATE,
    is_null_marker,
)
from mrlab.storage.formats.values import AmbiguousValueError, InvalidValueError, ValueParser


@dataclass(frozen=True)
class TypeInference:
    value_type: type | None  # None if the sample has no values
    invalid_value: str | None = None  # the value that prevents a numeric or date type
    candidate_type: type | None = None  # the type if `invalid_value` were null or a number


def infer_type(texts: Sequence[str], value_parser: ValueParser) -> TypeInference:
    """Return the type of a column with the sample `texts`, as `value_parser` would parse it.

    A column with ambiguous values still gets its type, so that reading it reports the required option.

    >>> plain = ValueParser(frozenset(), None, None, False)
    >>> infer_type(["3", "", "4.5"], plain).value_type, infer_type(["12,5"], plain).value_type
    (<class 'float'>, <class 'float'>)
    >>> [infer_type(texts, plain).invalid_value for texts in (["3", "ten"], ["3", "NA"], ["12E3"])]
    ['ten', 'NA', '12E3']
    """
    non_empty = [
        text
        for text in dict.fromkeys(map(str.strip, texts))
        if text and text not in value_parser.null_markers
    ]
    values = [text for text in non_empty if not is_null_marker(text)]
    if not values:
        return TypeInference(str if non_empty else None)
    inference = _infer_non_null_type(values, value_parser)
    non_numeric_values = list(filter(is_null_marker, non_empty))
    if inference.value_type in (int, float):
        non_numeric_values += filter(ACCOUNTING_NEGATIVE.fullmatch, values)
        if all(map(str.isalnum, values)):
            non_numeric_values += filter(UNSIGNED_EXPONENT.fullmatch, values)
    return (
        TypeInference(str, non_numeric_values[0], inference.value_type)
        if non_numeric_values and inference.value_type is not str
        else inference
    )


def _infer_non_null_type(values: list[str], value_parser: ValueParser) -> TypeInference:
    if all(text.lower() in ("true", "false") for text in values):
        return TypeInference(bool)
    if not value_parser.date_format and all(map(TWO_DIGIT_YEAR_DATE.fullmatch, values)):
        return TypeInference(date)
    candidate_types: list[type] = [] if any(map(NUMERIC_IDENTIFIER.fullmatch, values)) else [int, float]
    marks = value_parser.decimal or ".,"
    if candidate_types and any(re.search(rf"[{marks}]\d*$|[eE]", text) for text in values):
        candidate_types.remove(int)
    if value_parser.date_format or DATE_CANDIDATE.fullmatch(values[0]):
        candidate_types += [date, datetime]
    invalid_values = []
    for value_type in candidate_types:
        invalid_values.append(_find_invalid_value(value_type, values, value_parser))
        if invalid_values[-1] is None:
            return TypeInference(value_type)
    return TypeInference(str, max(filter(None, invalid_values), key=values.index, default=None))


def drop_null_values(texts: Sequence[str], value_parser: ValueParser) -> list[str]:
    """Return `texts` without empty strings, common null markers and the null markers of `value_parser`."""
    null_markers = {"", *NULL_MARKERS, *map(str.lower, value_parser.null_markers)}
    return [text for text in map(str.strip, texts) if text.lower() not in null_markers]


def infer_value_type(text: str, value_parser: ValueParser) -> type:
    """Return float or datetime if `value_parser` can parse `text` as one, and otherwise str."""
    if _find_invalid_value(float, [text], value_parser) is None:
        return float
    return (
        datetime
        if DATE_CANDIDATE.fullmatch(text) and _find_invalid_value(datetime, [text], value_parser) is None
        else str
    )


def find_conflicting_dates(texts: Sequence[str]) -> tuple[str, str] | None:
    """Return a date in `texts` that must be day-first and one that must be month-first, or None.

    >>> find_conflicting_dates(["02/14/2024", "01/02/2024", "13/02/2024"])
    ('13/02/2024', '02/14/2024')
    """
    days = [inference for text in dict.fromkeys(texts) if (inference := YEAR_LAST_DATE.match(text.strip()))]
    day_first, month_first = ([day[0] for day in days if int(day[group]) > 12] for group in (1, 2))
    return (day_first[0], month_first[0]) if day_first and month_first else None


def _find_invalid_value(value_type: type, values: list[str], value_parser: ValueParser) -> str | None:
    try:
        value_parser.parse_column(value_type, values)
    except AmbiguousValueError as error:
        # Check the next 20 values, because a text column may start with a value such as 1,2.
        rest = values[values.index(error.text) + 1 :][:20]
        return _find_invalid_value(value_type, rest, value_parser) if rest else None
    except InvalidValueError as error:
        return error.text
    return None
