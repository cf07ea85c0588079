"""Integer arrays that raise an error where NumPy would silently truncate, round or overflow."""

from collections.abc import Callable, Iterable, Mapping
from typing import Any, cast

import numpy as np

from mrlab.errors import UsageError
from mrlab.pregel.arrays import Array

MAX_EXACT_FLOAT_INTEGER = 2**53
OVERFLOWING_UFUNCS = (np.add, np.subtract, np.multiply, np.power, np.square)
SELECTING_FUNCTIONS = (np.minimum, np.maximum, np.fmin, np.fmax, np.where)


class CheckedArray(np.ndarray[Any, np.dtype[Any]]):
    """An integer or boolean array whose assignments and arithmetic are checked. Derived arrays are too.

    >>> values = as_checked(np.array([1, 2]))
    >>> values[:] = values * 2.0
    >>> values.tolist()
    [2, 4]
    """

    def __setitem__(self, key: Any, value: Any) -> None:
        check_assignment(self.dtype, value)
        super().__setitem__(key, value)

    def fill(self, value: Any) -> None:
        check_assignment(self.dtype, value)
        super().fill(value)

    def put(self, indices: Any, values: Any, /, mode: Any = "raise") -> None:
        check_assignment(self.dtype, values)
        super().put(indices, values, mode)

    def __array_ufunc__(self, ufunc: np.ufunc, method: Any, /, *inputs: Any, **options: Any) -> Any:
        operands, outputs = tuple(map(as_unchecked, inputs)), options.get("out")
        if outputs:
            options["out"] = tuple(map(as_unchecked, outputs))
        if method == "at" and len(operands) == 3:
            check_assignment(np.asarray(operands[0]).dtype, operands[2])
        # Estimate first, because an in-place operation overwrites its operand.
        estimate = _estimate_result(ufunc, method, operands, options)
        result = getattr(ufunc, method)(*operands, **options)
        if estimate is not None:
            check_overflow(ufunc, operands[0] if method == "at" else result, estimate)
        if ufunc in SELECTING_FUNCTIONS and method == "__call__":
            _check_selection(result, operands)
        if outputs:
            return outputs[0] if len(outputs) == 1 else outputs
        return as_checked(result)

    def __array_function__(
        self, func: Callable[..., Any], types: Iterable[type], args: Iterable[Any], kwargs: Mapping[str, Any]
    ) -> Any:
        arguments = tuple(args)
        if func is np.copyto and len(arguments) > 1:  # np.full_like calls it with casting="unsafe".
            check_assignment(arguments[0].dtype, arguments[1])
        result = super().__array_function__(func, types, arguments, kwargs)
        if func in SELECTING_FUNCTIONS:
            _check_selection(result, arguments[1:])
        return as_checked(result)

    def __repr__(self) -> str:
        return repr(np.asarray(self))


def as_checked[T](array: T) -> T:
    """Return a checked view of an integer or boolean array, and any other value unchanged."""
    if isinstance(array, np.ndarray) and array.dtype.kind in "biu":
        return cast(T, array.view(CheckedArray))
    return array


def as_unchecked(array: Any) -> Any:
    return np.asarray(array) if isinstance(array, CheckedArray) else array


def pack_numbers(values: list[Any]) -> Array:
    """Return `np.array(values)`. Raise if a mix of integers and floats rounds an integer."""
    array = np.array(values)
    if array.dtype.kind == "f" and (np.abs(array[np.isfinite(array)]) >= MAX_EXACT_FLOAT_INTEGER).any():
        for value in np.array(values, object).flat:
            if isinstance(value, int | np.integer):
                _check_float_conversion(int(value))
    return array


def check_assignment(dtype: np.dtype[Any], value: Any) -> None:
    """Raise if storing `value` in an integer or boolean array of `dtype` would change it."""
    source = np.asarray(value)
    if dtype.kind not in "biu" or source.dtype.kind not in "iuf" or np.can_cast(source.dtype, dtype):
        return
    with np.errstate(invalid="ignore"):
        is_changed = source.astype(dtype) != source
    if is_changed.any():
        raise UsageError(
            f"An array of {dtype} cannot store {source[is_changed].flat[0]}.",
            hint="Use floats: pass initial=1.0 instead of initial=1, or convert the array with "
            ".astype(float). To truncate, convert the assigned values with .astype(int).",
        )


def check_overflow(ufunc: np.ufunc, result: Any, estimate: Any) -> None:
    """Raise if the integer `result` has wrapped around, given its `estimate` in floating point."""
    result = np.asarray(result)
    if result.dtype.kind not in "iu":
        return
    # A wraparound changes the result by a multiple of 2**bits, far more than the estimate's rounding error.
    if (np.abs(estimate - result) > 2.0 ** (8 * result.dtype.itemsize - 1)).any():
        raise UsageError(
            f"np.{ufunc.__name__} overflows {result.dtype}: a result is about {np.abs(estimate).max():.3g}.",
            hint="Use floats, or arrays=False for unbounded integers. "
            "If wraparound is intended, apply the operation to np.asarray(array).",
        )


def check_float_conversion(array: Array) -> None:
    """Raise if `array` has an integer that float64 would round."""
    if array.dtype.kind in "iu":
        is_large = (array > MAX_EXACT_FLOAT_INTEGER) | (array < -MAX_EXACT_FLOAT_INTEGER)
        for value in array[is_large].tolist():
            _check_float_conversion(value)


def _check_float_conversion(value: int) -> None:
    if float(value) != value:
        raise UsageError(
            f"The integer {value} would be rounded, because it shares an array with floats such as inf.",
            hint="Use integers throughout, as in messages.min(default=2**63 - 1), or pass arrays=False.",
        )


def _check_selection(result: Any, candidates: tuple[Any, ...]) -> None:
    """Raise if the float `result` of a minimum, maximum or where holds a rounded integer candidate."""
    if isinstance(result, np.ndarray) and result.dtype.kind == "f":
        for candidate in map(np.asarray, candidates):
            if candidate.dtype.kind in "iu":
                check_float_conversion(np.broadcast_to(candidate, result.shape)[candidate == result])


def _estimate_result(ufunc: np.ufunc, method: str, operands: tuple[Any, ...], options: dict[str, Any]) -> Any:
    """Repeat an integer operation in floating point. Return None if it cannot overflow."""
    if ufunc not in OVERFLOWING_UFUNCS or (method == "__call__" and "where" in options):
        return None
    index_position = 1 if method in ("at", "reduceat") else None
    arrays = {i: np.asarray(operand) for i, operand in enumerate(operands) if i != index_position}
    if any(array.dtype.kind not in "biu" for array in arrays.values()):
        return None
    floats = [arrays[i].astype(float) if i in arrays else operand for i, operand in enumerate(operands)]
    with np.errstate(all="ignore"):
        estimate = getattr(ufunc, method)(
            *floats, **{name: value for name, value in options.items() if name not in ("out", "dtype")}
        )
    return floats[0] if method == "at" else estimate
