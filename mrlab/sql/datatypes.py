"""SQL types as Arrow types. Each has one representation, so equal values have equal bytes and hashes."""

from datetime import date, datetime
from decimal import Decimal
from typing import Any

import pyarrow as pa

type DataType = Any  # a pyarrow.DataType
type Array = Any  # a pyarrow.Array

NULL, BOOL, INT, FLOAT, TEXT = pa.null(), pa.bool_(), pa.int64(), pa.float64(), pa.string()
DATE, TIMESTAMP = pa.date32(), pa.timestamp("us")
MAX_PRECISION = 38  # decimal digits
TYPE_NAMES = {NULL: "NULL", BOOL: "BOOLEAN", INT: "INTEGER", FLOAT: "DOUBLE", TEXT: "TEXT"}
TYPE_NAMES |= {DATE: "DATE", TIMESTAMP: "TIMESTAMP"}


def make_decimal_type(scale: int) -> DataType:
    """Return the DECIMAL type with `scale` fractional digits and the maximum precision."""
    return pa.decimal128(MAX_PRECISION, scale)


PYTHON_TYPES: dict[Any, DataType] = {
    bool: BOOL,
    int: INT,
    float: FLOAT,
    str: TEXT,
    date: DATE,
    datetime: TIMESTAMP,
}
PYTHON_TYPES[Decimal] = make_decimal_type(6)


def is_decimal(type: DataType) -> bool:
    """Return whether `type` is a DECIMAL of any scale."""
    return bool(pa.types.is_decimal(type))


def is_number(type: DataType) -> bool:
    """Return whether `type` is INTEGER, DOUBLE or DECIMAL."""
    return type in (INT, FLOAT) or is_decimal(type)


def get_scale(type: DataType) -> int:
    """Return the number of fractional digits of a decimal `type`, or 0 for any other type."""
    return type.scale if is_decimal(type) else 0


def get_type_name(type: DataType) -> str:
    """Return the SQL name of `type`."""
    return TYPE_NAMES.get(type, "DECIMAL")


def get_common_type(left: DataType, right: DataType) -> DataType | None:
    """Return the common supertype of `left` and `right`, or None if they have none.

    >>> get_type_name(get_common_type(INT, make_decimal_type(2))), get_common_type(INT, TEXT)
    ('DECIMAL', None)
    >>> get_type_name(get_common_type(NULL, DATE))
    'DATE'
    """
    if left == right or NULL in (left, right):
        return right if left == NULL else left
    if is_number(left) and is_number(right):
        return FLOAT if FLOAT in (left, right) else make_decimal_type(max(get_scale(left), get_scale(right)))
    return TIMESTAMP if {left, right} == {DATE, TIMESTAMP} else None


def to_sql_type(type: DataType) -> DataType | None:
    """Return the SQL type for the Arrow `type`, or None for a list, struct or binary type."""
    arrow_types = pa.types
    if arrow_types.is_dictionary(type):
        return to_sql_type(type.value_type)
    if arrow_types.is_decimal(type):
        return make_decimal_type(type.scale) if 0 <= type.scale <= MAX_PRECISION else None
    families = [
        *[(arrow_types.is_integer, INT), (arrow_types.is_floating, FLOAT), (arrow_types.is_boolean, BOOL)],
        *[
            (arrow_types.is_string, TEXT),
            (arrow_types.is_large_string, TEXT),
            (arrow_types.is_string_view, TEXT),
        ],
        *[(arrow_types.is_date, DATE), (arrow_types.is_timestamp, TIMESTAMP), (arrow_types.is_null, NULL)],
    ]
    return next((sql_type for is_member, sql_type in families if is_member(type)), None)
