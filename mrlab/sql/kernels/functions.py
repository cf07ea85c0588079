"""The built-in scalar functions and operators: their signatures, return types and kernels."""

import operator
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial, reduce
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from mrlab.sql.datatypes import BOOL, DATE, FLOAT, INT, TEXT, TIMESTAMP, Array, DataType
from mrlab.sql.expressions import NULL_SAFE_EQUAL
from mrlab.sql.kernels import numbers
from mrlab.sql.kernels.batches import to_integers
from mrlab.sql.kernels.numbers import EXACT_CONTEXT

MICROSECONDS = {"week": 604_800 * 10**6, "day": 86_400 * 10**6, "hour": 3600 * 10**6}
MICROSECONDS |= {"minute": 60 * 10**6, "second": 10**6}
# Unicode category Zs, which trim removes by default. It excludes tabs and newlines.
SPACE_SEPARATORS = " \xa0\u1680\u202f\u205f\u3000" + "".join(map(chr, range(0x2000, 0x200B)))
MONTHS = {"year": 12, "quarter": 3, "month": 1}
DATE_PARTS = {part: getattr(pc, part) for part in (*MONTHS, "day", "hour", "minute", "second")}
DATE_PARTS |= {"week": pc.iso_week, "doy": pc.day_of_year, "dow": partial(pc.day_of_week, week_start=7)}


@dataclass(frozen=True)
class ScalarFunction:
    """A built-in function.

    `signature` has one type code per argument: t(ext), i(nteger), f(loat), n(umber), d(ate or timestamp) or
    b(oolean). An upper-case code marks a constant argument, which the kernel receives as a Python value.
    """

    kernel: Callable[..., Array]
    signature: str = ""
    return_type: DataType = None  # by default, the type of its first argument


def _compare_columns(kernel: Any, left: Array, right: Array) -> Array:
    """Apply `kernel` with a total order on floats: NaN equals itself and exceeds every number."""
    if left.type != FLOAT:
        return kernel(left, right)
    nans = [pc.is_nan(column) for column in (left, right)]
    return pc.if_else(pc.or_(*nans), kernel(*nans), kernel(left, right))


def _compare_null_safe(left: Array, right: Array) -> Array:
    return pc.coalesce(_compare_columns(pc.equal, left, right), pc.and_(pc.is_null(left), pc.is_null(right)))


def _is_in(column: Array, *values: Any) -> Array:
    """Evaluate IN. The result is NULL for a NULL input, and for no match if `values` contains NULL."""
    column = pc.add(column, 0.0) if column.type == FLOAT else column  # -0.0 becomes 0.0
    matches = pc.is_in(column, pa.array(values, column.type), skip_nulls=True)
    return pc.if_else(matches if None in values else column.is_valid(), matches, pa.scalar(None, BOOL))


def _match_like(column: Array, pattern: str, escape: str = "", ignore_case: bool = False) -> Array:
    """Evaluate LIKE. Arrow's escape character is the backslash, whereas SQL has none by default."""
    characters, translated = iter(pattern), ""
    for character in characters:
        literal = character in (escape, "\\")
        character = next(characters, "") if character == escape else character
        translated += "\\" * (literal and character in "%_\\") + character
    return pc.match_like(column, translated, ignore_case=ignore_case)


def _match_like_by_row(column: Array, patterns: Array, escape: str = "", ignore_case: bool = False) -> Array:
    """Evaluate LIKE with one pass per distinct pattern, over the rows that have that pattern."""
    result = pa.nulls(len(column), BOOL)
    for pattern in patterns.drop_null().unique().to_pylist():
        pattern_mask = pc.equal(patterns, pattern).fill_null(False)
        result = pc.replace_with_mask(
            result, pattern_mask, _match_like(column.filter(pattern_mask), pattern, escape, ignore_case)
        )
    return result


def _get_substring(column: Array, start: int, length: int | None = None) -> Array:
    if start < 0 or (length or 0) < 0:
        return _map_rows(partial(_slice_text, start=start, length=length), TEXT, column)
    end = None if length is None else max(0, start - 1 + length)
    return pc.utf8_slice_codeunits(column, max(0, start - 1), end)


def _slice_text(text: str, start: int, length: int | None) -> str:
    first = start - 1 if start >= 0 else len(text) + start
    bounds = sorted([first, len(text) if length is None else first + length])
    return text[max(0, bounds[0]) : max(0, bounds[1])]


def _map_rows(function: Callable[..., Any], type: DataType, *columns: Array) -> Array:
    """Apply `function` to each row in Python, for the few functions that have no Arrow kernel."""
    rows = zip(*(column.to_pylist() for column in columns), strict=True)
    return pa.array([None if None in row else function(*row) for row in rows], type)


def _split_part(text: str, separator: str, index: int) -> str:
    parts = text.split(separator) if separator else list(text)
    return parts[index - (index > 0)] if 0 < abs(index) <= len(parts) else ""


def _extract_regexp(column: Array, pattern: str, group: int = 0) -> Array:
    """Return `group` of the first match of `pattern`, or the empty string."""
    matches = pc.match_substring_regex(column, pattern)
    groups = pc.replace_substring_regex(column, f"^(?s:.*?)({pattern})(?s:.*)$", f"\\{group + 1}")
    return pc.if_else(matches, groups, "")


def _add_time(column: Array, amounts: Array, unit: str) -> Array:
    if unit in MICROSECONDS:
        return pc.add_checked(column, pc.multiply_checked(amounts, MICROSECONDS[unit]).cast("duration[us]"))
    timestamps = to_integers(column).view("datetime64[us]")
    month, day = timestamps.astype("datetime64[M]"), timestamps.astype("datetime64[D]")
    new_month = month + to_integers(amounts) * np.timedelta64(MONTHS[unit], "M")
    # A month after 31 January is the last day of February.
    last_day = new_month + np.timedelta64(1, "M") - np.timedelta64(1, "D")
    new_day = np.minimum(new_month + (day - month), last_day)
    shifted = pa.array(new_day + (timestamps - day), TIMESTAMP)
    return pc.if_else(pc.and_(column.is_valid(), amounts.is_valid()), shifted, None)


def _count_boundaries(start: Array, end: Array, unit: str) -> Array:
    """Return the number of `unit` boundaries between `start` and `end`, or of complete weeks."""
    if unit == "month":
        return pc.subtract(
            *(pc.add(pc.multiply(pc.year(timestamp), 12), pc.month(timestamp)) for timestamp in (end, start))
        )
    if unit == "week":
        return pc.divide(pc.days_between(start, end), 7)
    return getattr(pc, f"{unit}s_between")(start, end)


def _select_extreme(kernel: Any, *columns: Array) -> Array:
    """Evaluate GREATEST or LEAST, which ignore NULLs."""
    return reduce(lambda a, b: pc.coalesce(pc.if_else(_compare_columns(kernel, a, b), a, b), a, b), columns)


def _trim_text(kernel: Any, column: Array, characters: str = SPACE_SEPARATORS) -> Array:
    return kernel(column, characters)


COMPARISON_KERNELS = {"=": pc.equal, "<>": pc.not_equal, "<": pc.less, "<=": pc.less_equal}
COMPARISON_KERNELS |= {">": pc.greater, ">=": pc.greater_equal}

FUNCTIONS = {
    **{
        name: ScalarFunction(partial(_compare_columns, kernel), return_type=BOOL)
        for name, kernel in COMPARISON_KERNELS.items()
    },
    NULL_SAFE_EQUAL: ScalarFunction(_compare_null_safe, return_type=BOOL),
    "IS NULL": ScalarFunction(pc.is_null, return_type=BOOL),
    "IN": ScalarFunction(_is_in, return_type=BOOL),
    "AND": ScalarFunction(lambda *columns: reduce(pc.and_kleene, columns), "b"),
    "OR": ScalarFunction(lambda *columns: reduce(pc.or_kleene, columns), "b"),
    "NOT": ScalarFunction(pc.invert, "b"),
    "greatest": ScalarFunction(partial(_select_extreme, pc.greater)),
    "least": ScalarFunction(partial(_select_extreme, pc.less)),
    # Numbers
    "+": ScalarFunction(partial(numbers.compute_arithmetic, pc.add_checked, EXACT_CONTEXT.add)),
    "-": ScalarFunction(partial(numbers.compute_arithmetic, pc.subtract_checked, EXACT_CONTEXT.subtract)),
    "*": ScalarFunction(partial(numbers.compute_arithmetic, pc.multiply_checked, EXACT_CONTEXT.multiply)),
    "/": ScalarFunction(pc.divide, "ff"),
    "//": ScalarFunction(numbers.divide_integers, "ii"),
    "%": ScalarFunction(numbers.compute_remainder),
    "negate": ScalarFunction(pc.negate_checked, "n"),
    "abs": ScalarFunction(pc.abs_checked, "n"),
    "sign": ScalarFunction(numbers.compute_sign, "n", INT),
    "round": ScalarFunction(numbers.round_column, "nI"),
    "floor": ScalarFunction(partial(numbers.round_column, mode="down"), "n"),
    "ceil": ScalarFunction(partial(numbers.round_column, mode="up"), "n"),
    "sqrt": ScalarFunction(pc.sqrt_checked, "f"),
    "exp": ScalarFunction(pc.exp, "f"),
    "ln": ScalarFunction(pc.ln_checked, "f"),
    "log": ScalarFunction(
        lambda a, b=None: pc.log10_checked(a) if b is None else pc.logb_checked(b, a), "ff"
    ),
    "power": ScalarFunction(pc.power, "ff"),
    # Text
    "||": ScalarFunction(lambda *columns: pc.binary_join_element_wise(*columns, ""), "t"),
    "concat": ScalarFunction(
        lambda *columns: pc.binary_join_element_wise(*columns, "", null_handling="replace"), "t"
    ),
    "LIKE": ScalarFunction(_match_like, "tTT", BOOL),
    "ILIKE": ScalarFunction(partial(_match_like, ignore_case=True), "tTT", BOOL),
    "LIKE_by_row": ScalarFunction(_match_like_by_row, "ttT", BOOL),
    "ILIKE_by_row": ScalarFunction(partial(_match_like_by_row, ignore_case=True), "ttT", BOOL),
    "lower": ScalarFunction(pc.utf8_lower, "t"),
    "upper": ScalarFunction(pc.utf8_upper, "t"),
    "reverse": ScalarFunction(pc.utf8_reverse, "t"),
    "length": ScalarFunction(lambda column: pc.utf8_length(column).cast(INT), "t", INT),
    "trim": ScalarFunction(partial(_trim_text, pc.utf8_trim), "tT"),
    "ltrim": ScalarFunction(partial(_trim_text, pc.utf8_ltrim), "tT"),
    "rtrim": ScalarFunction(partial(_trim_text, pc.utf8_rtrim), "tT"),
    "substring": ScalarFunction(_get_substring, "tII"),
    "substring_by_row": ScalarFunction(
        lambda *columns: _map_rows(lambda a, b, c=None: _slice_text(a, b, c), TEXT, *columns), "tii"
    ),
    "left": ScalarFunction(partial(_map_rows, lambda text, n: text[:n], TEXT), "ti"),
    "right": ScalarFunction(partial(_map_rows, lambda text, n: text[-n:] if n else "", TEXT), "ti"),
    "replace": ScalarFunction(
        partial(_map_rows, lambda a, old, new: a.replace(old, new) if old else a, TEXT), "ttt"
    ),
    "split_part": ScalarFunction(partial(_map_rows, _split_part, TEXT), "tti"),
    "strpos": ScalarFunction(partial(_map_rows, lambda text, part: text.find(part) + 1, INT), "tt", INT),
    "contains": ScalarFunction(partial(_map_rows, operator.contains, BOOL), "tt", BOOL),
    "starts_with": ScalarFunction(partial(_map_rows, str.startswith, BOOL), "tt", BOOL),
    "ends_with": ScalarFunction(partial(_map_rows, str.endswith, BOOL), "tt", BOOL),
    "regexp_matches": ScalarFunction(pc.match_substring_regex, "tT", BOOL),
    "regexp_extract": ScalarFunction(_extract_regexp, "tTI"),
    # Dates
    "date_part": ScalarFunction(lambda column, part: DATE_PARTS[part](column), "dT", INT),
    "date_trunc": ScalarFunction(lambda column, unit: pc.floor_temporal(column, unit=unit), "dT"),
    "date_diff": ScalarFunction(_count_boundaries, "ddT", INT),
    "add_time": ScalarFunction(_add_time, "diT"),
    "add_days": ScalarFunction(lambda day, n: pc.add_checked(day.view("int32"), n.cast("int32")).view(DATE)),
    "strftime": ScalarFunction(
        lambda column, format: _map_rows(lambda at: at.strftime(format), TEXT, column), "dT", TEXT
    ),
    "strptime": ScalarFunction(lambda column, format: pc.strptime(column, format, "us"), "tT", TIMESTAMP),
}
