"""Arithmetic kernels. Integer and decimal results are exact, and an overflow raises an error."""

import math
from decimal import Context, Decimal
from itertools import repeat
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from mrlab.sql.datatypes import FLOAT, INT, MAX_PRECISION, Array, DataType, is_decimal, make_decimal_type
from mrlab.sql.kernels.batches import Vector, to_integers, to_mask

INT64_PRECISION = 18  # digits that fit in 64 bits
EXACT_CONTEXT = Context(prec=2 * MAX_PRECISION)
MIN_INTEGRAL_FLOAT = 2.0**52  # every double of at least this magnitude is an integer
MAX_FLOAT_EXPONENT = 308


def to_unscaled(column: Array) -> Vector | None:
    """Return the decimal `column` as int64 values (1.50 as 150), or None if one has over 18 digits."""
    pairs = to_integers(column)
    low = np.ascontiguousarray(pairs[:, 0])
    return low if (pairs[:, 1] == low >> 63).all() and get_max_magnitude(low) < 10**INT64_PRECISION else None


def from_unscaled(integers: Vector, type: DataType, null_mask: Vector | None = None) -> Array:
    """Return the unscaled `integers` as a decimal column of `type`, with NULL where `null_mask` is true."""
    pairs = np.empty((len(integers), 2), np.int64)
    pairs[:, 0], pairs[:, 1] = integers, integers >> 63
    validity = None if null_mask is None else pa.array(~null_mask).buffers()[1]
    return pa.Array.from_buffers(type, len(integers), [validity, pa.py_buffer(pairs)])


def get_max_magnitude(integers: Vector) -> int:
    """Return the largest absolute value in `integers`, or 0 if it is empty."""
    return max(-int(integers.min()), int(integers.max())) if len(integers) else 0


def get_null_mask(column: Array) -> Vector | None:
    """Return a mask of the NULLs in `column`, or None if it has none."""
    return to_mask(column.is_null()) if column.null_count else None


def to_float(column: Array) -> Array:
    """Return the decimal `column` as DOUBLE. Division maps the decimal 0.07 exactly to the float 0.07."""
    if (integers := to_unscaled(column)) is None:
        return pa.array([None if v is None else float(v) for v in column.to_pylist()], FLOAT)
    return pa.array(integers / 10.0**column.type.scale, mask=get_null_mask(column))


def compute_arithmetic(kernel: Any, operator: Any, left: Array, right: Array) -> Array:
    """Return +, - or * of `left` and `right`, by Arrow's `kernel` or, for wide decimals, `operator`."""
    if not is_decimal(left.type):
        return kernel(left, right)
    scales = left.type.scale, right.type.scale
    type = make_decimal_type(sum(scales) if kernel is pc.multiply_checked else max(scales))
    if max(scales) <= INT64_PRECISION and _fits_int64(left) and _fits_int64(right):
        # Arrow rejects operand types whose precision could overflow, so declare a lower precision.
        return kernel(
            *(operand.view(pa.decimal128(INT64_PRECISION, operand.type.scale)) for operand in (left, right))
        ).view(type)
    return _apply_elementwise(operator, left, right, type)


def _fits_int64(column: Array) -> bool:
    bound = Decimal(10) ** (INT64_PRECISION - column.type.scale)
    return all(abs(value or 0) < bound for value in pc.min_max(column).as_py().values())


def _apply_elementwise(operator: Any, left: Array, right: Array, type: DataType) -> Array:
    pairs = zip(left.to_pylist(), right.to_pylist(), strict=True)
    return pa.array([None if a is None or b is None else operator(a, b) for a, b in pairs], type)


def _replace_zero_with_null(divisor: Array) -> Array:
    return pc.if_else(pc.equal(divisor, 0), pa.scalar(None, divisor.type), divisor)


def divide_integers(left: Array, right: Array) -> Array:
    """Return `left` divided by `right`, truncated towards zero, with NULL for a zero divisor."""
    return pc.divide_checked(left, _replace_zero_with_null(right))


def compute_remainder(left: Array, right: Array) -> Array:
    """Return `left` modulo `right`. The result has the sign of the dividend, unlike Python's."""
    if is_decimal(left.type):
        return _apply_elementwise(
            lambda a, b: EXACT_CONTEXT.remainder(a, b) if b else None, left, right, left.type
        )
    if left.type == INT:
        return pc.subtract(left, pc.multiply(divide_integers(left, right), right))
    with np.errstate(all="ignore"):
        values = np.fmod(left.to_numpy(zero_copy_only=False), right.to_numpy(zero_copy_only=False))
    return pa.array(values, mask=to_mask(pc.or_(left.is_null(), right.is_null())))


def compute_sign(column: Array) -> Array:
    """Return -1, 0 or 1 for each value of `column`. The sign of NaN is 0."""
    signs = pc.sign(column)
    return (pc.if_else(pc.is_nan(signs), 0.0, signs) if column.type == FLOAT else signs).cast(INT)


def _round_floats(column: Array, digits: int) -> Array:
    """Round each double's exact binary value to `digits` decimal places, with ties away from zero.

    >>> _round_floats(pa.array([2.675, 0.125, None]), 2).to_pylist()
    [2.67, 0.13, None]
    """
    values = column.to_numpy(zero_copy_only=False)
    magnitudes = np.abs(values)
    factor = 10.0 ** abs(digits) if abs(digits) <= MAX_FLOAT_EXPONENT else math.inf
    with np.errstate(all="ignore"):
        shifted = magnitudes * factor if digits > 0 else magnitudes / factor
        integers = np.floor(shifted)
        rounds_up = shifted - integers >= 0.5
        # Scaling can round a value up to a tie. A fused multiply-add gives the sign of that rounding error.
        ties = np.flatnonzero(shifted - integers == 0.5)
        operands, products = (magnitudes, shifted) if digits > 0 else (-shifted, -magnitudes)
        errors = map(math.fma, operands[ties].tolist(), repeat(factor), (-products[ties]).tolist())
        rounds_up[ties] = np.fromiter(errors, float, len(ties)) >= 0
        integers += rounds_up
        results = integers / factor if digits > 0 else np.where(integers == 0, 0.0, integers * factor)
        results = np.where(shifted < MIN_INTEGRAL_FLOAT, np.copysign(results, values), values)
    return pa.array(results, mask=get_null_mask(column))


def round_column(column: Array, digits: int = 0, mode: str = "half_towards_infinity") -> Array:
    """Return `column` rounded to `digits` decimal places with Arrow's rounding `mode`."""
    if column.type == FLOAT:
        return _round_floats(column, digits) if digits else pc.round(column, 0, mode)
    if column.type == INT:
        return column if digits >= 0 else pc.round(column, digits, mode)
    return pc.round(column, digits, mode).cast(make_decimal_type(max(0, min(digits, column.type.scale))))
