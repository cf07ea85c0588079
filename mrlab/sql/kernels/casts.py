"""Type conversion: CAST, and the conversion of external Arrow columns and Python values to SQL types."""

import re
from collections.abc import Sequence
from contextlib import suppress
from datetime import datetime
from decimal import ROUND_HALF_UP, Decimal
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from mrlab.sql import datatypes as t
from mrlab.sql.datatypes import Array, DataType
from mrlab.sql.errors import ValueProblem
from mrlab.sql.kernels import numbers
from mrlab.sql.kernels.numbers import MIN_INTEGRAL_FLOAT
from mrlab.storage.formats.values import BOOLEAN_LITERALS

CONVERSION_ERRORS = (ValueError, ArithmeticError, KeyError, TypeError, pa.ArrowException)
MAX_POSITIONAL_SCALE = 6  # above this scale, Arrow formats a small decimal as 5E-10
YEAR_FIRST_PATTERN = re.compile(r"(\d{4})([-/ ])(\d\d?)\2(\d\d?)(?:[ T]+(\d\d?(?::\d\d?){1,2})(.*))?")


def can_cast(source: DataType, target: DataType) -> bool:
    """Return whether CAST from the type `source` to the type `target` is defined."""
    is_numeric = [t.is_number(type) or type == t.BOOL for type in (source, target)]
    return t.TEXT in (source, target) or all(is_numeric) or t.get_common_type(source, target) is not None


def cast_column(
    column: Array, type: DataType, precision: int = t.MAX_PRECISION, lenient: bool = False
) -> Array:
    """Return `column` cast to `type`, with at most `precision` digits for a decimal.

    If the vectorized cast fails, cast each distinct value separately. An invalid value becomes NULL if
    `lenient` is true, and otherwise raises ValueProblem.
    """
    with suppress(*CONVERSION_ERRORS):
        return _validate_precision(_cast_vectorized(column, type), precision)
    encoded, values = column.dictionary_encode(), []
    for value in encoded.dictionary.to_pylist():
        try:
            values.append(
                _validate_precision(pa.array([_cast_value(value, type)], type), precision)[0].as_py()
            )
        except CONVERSION_ERRORS:
            if not lenient:
                message = f"{value!r:.80} cannot be cast to {t.get_type_name(type)}."
                raise ValueProblem(message, hint=_get_cast_hint(value, type)) from None
            values.append(None)
    return pa.array(values, type).take(encoded.indices)


def _get_cast_hint(value: Any, type: DataType) -> str:
    """Suggest TRY_CAST only for a meaningless `value`. It would discard a price or a large number."""
    if type in (t.DATE, t.TIMESTAMP):
        return "Write a valid date, year first, as in '2024-01-05', or use strptime."
    if t.is_number(type) and re.search(r"\d", str(value)):
        with suppress(ValueError):
            float(value)
            return "The value overflows that type. DOUBLE has a wider range."
        return "First remove the non-numeric characters, as in replace(column, ',', '')."
    return "TRY_CAST gives NULL for such a value."


def _validate_precision(column: Array, precision: int) -> Array:
    if precision < t.MAX_PRECISION:
        column.cast(pa.decimal128(precision, column.type.scale))
    return column


def _cast_vectorized(column: Array, type: DataType) -> Array:
    source = column.type
    if source in (type, t.NULL):
        return column if source == type else pa.nulls(len(column), type)
    if t.is_decimal(source) and type == t.FLOAT:
        return numbers.to_float(column)
    if t.is_decimal(source) and t.is_number(type) and source.scale > t.get_scale(type):
        column = numbers.round_column(column, t.get_scale(type))
    elif source == t.FLOAT and type == t.INT:
        column = pc.round(column)
    elif source == t.INT and t.is_decimal(type):
        column = column.cast(t.make_decimal_type(0))
    elif (source == t.FLOAT and t.is_decimal(type)) or (source in (t.FLOAT, t.TIMESTAMP) and type == t.TEXT):
        raise TypeError("Arrow would round or format these values differently from DuckDB")
    elif t.is_decimal(source) and type == t.TEXT and source.scale > MAX_POSITIONAL_SCALE:
        raise TypeError("Arrow would format small values with an exponent")
    return column.cast(type, safe=(source, type) not in ((t.INT, t.FLOAT), (t.TIMESTAMP, t.DATE)))


def _cast_value(value: Any, type: DataType) -> Any:
    if type == t.TEXT:
        return _format_value(value)
    text = str(value).strip()
    if type in (t.FLOAT, t.BOOL):
        return float(text) if type == t.FLOAT else BOOLEAN_LITERALS[text.lower()]
    if type in (t.DATE, t.TIMESTAMP):
        timestamp = datetime.fromisoformat(_pad_timestamp(text))
        return timestamp.date() if type == t.DATE else timestamp
    step = Decimal(1).scaleb(-t.get_scale(type))
    number = Decimal(int(value) if isinstance(value, bool) else text)
    if isinstance(value, float) and abs(shifted := value * 10.0 ** t.get_scale(type)) < MIN_INTEGRAL_FLOAT:
        # DuckDB scales in floating point.
        number = Decimal(shifted).scaleb(-t.get_scale(type), numbers.EXACT_CONTEXT)
    number = number.quantize(step, ROUND_HALF_UP, numbers.EXACT_CONTEXT)
    return int(number) if type == t.INT else number


def _format_value(value: Any) -> str:
    """Format `value` as DuckDB does: no exponent in a decimal, and no trailing zeros in a timestamp."""
    if isinstance(value, Decimal):
        return f"{value:f}"
    return str(value).rstrip("0") if isinstance(value, datetime) and value.microsecond else str(value)


def _pad_timestamp(text: str) -> str:
    """Return a year-first date or timestamp in ISO 8601 form, with its fields zero-padded.

    >>> _pad_timestamp("2024/1/5 3:04")
    '2024-01-05 03:04'
    """
    if not (match := YEAR_FIRST_PATTERN.fullmatch(text)):
        return text
    year, _, month, day, clock, rest = match.groups()
    time = f" {':'.join(part.zfill(2) for part in clock.split(':'))}{rest}" if clock else ""
    return f"{year}-{month:0>2}-{day:0>2}{time}"


def convert_column(column: Array, type: DataType) -> Array:
    """Return the Arrow `column` as one contiguous array of the compatible SQL `type`.

    Raises one of `CONVERSION_ERRORS` if a value would change.
    """
    if isinstance(column, pa.ChunkedArray):
        column = column.chunk(0) if column.num_chunks == 1 else column.combine_chunks()
    if column.type == type:
        return column
    if pa.types.is_decimal128(column.type) and t.is_decimal(type) and column.type.scale == type.scale:
        return column.view(type)
    if column.null_count == len(column):
        return pa.nulls(len(column), type)
    if (sql_type := t.to_sql_type(column.type)) is None or t.get_common_type(sql_type, type) is None:
        raise TypeError(f"it is {column.type}")
    if t.is_decimal(type) and not t.is_decimal(sql_type):
        return cast_column(column.cast(sql_type), type)
    if pa.types.is_dictionary(column.type):
        return convert_column(column.dictionary_decode(), type)
    if column.type in (pa.float16(), pa.float32()):
        return _widen_float(column)
    try:
        return column.cast(type, safe=type != t.FLOAT)
    except pa.ArrowInvalid:
        if getattr(column.type, "unit", "") != "ns":
            raise
        raise ValueError(
            "it has nanoseconds, and a TIMESTAMP stops at microseconds\n"
            'Round them with pandas\' .dt.floor("us"), or keep them as integers with .astype("int64").'
        ) from None


def _widen_float(column: Array) -> Array:
    """Convert to DOUBLE through text. A direct cast makes 0.3 into 0.30000001192, which fails `<= 0.3`.

    >>> _widen_float(pa.array([0.3, None], pa.float32())).to_pylist()
    [0.3, None]
    """
    if column.type == pa.float32():
        return column.cast(t.TEXT).cast(t.FLOAT)
    texts = column.to_numpy(zero_copy_only=False).astype(str)  # Arrow formats a float16 as a double
    return pa.array(texts.astype(float), mask=column.is_null().to_numpy(zero_copy_only=False))


def convert_python_values(values: Sequence[Any], type: DataType, source: str) -> Array:
    """Return `values` as a column of `type`.

    Raises ValueProblem for a value of another type, with a message that starts with `source`.
    """
    with suppress(*CONVERSION_ERRORS):
        return convert_column(pa.array(values), type)
    arrays = []
    for value in values:
        try:
            arrays.append(convert_column(pa.array([value]), type))
        except CONVERSION_ERRORS:
            scale_text = f" with {type.scale} places" if t.is_decimal(type) else ""
            raise ValueProblem(
                f"{source} {value!r:.80}, which is not {t.get_type_name(type)}{scale_text}."
            ) from None
    return pa.concat_arrays(arrays)
