"""NumPy helpers for the engine. An array of dtype `object` can contain any Python values."""

from collections.abc import Collection
from typing import Any

import numpy as np
from numpy.typing import NDArray

from mrlab.serialization.record_serializer import RecordSerializer
from mrlab.shuffle.values import IMMUTABLE, copy_value

type Array = NDArray[Any]
EMPTY_INT_ARRAY = np.zeros(0, np.int64)


def make_object_array(values: Collection[Any]) -> Array:
    """Return a one-dimensional array of `values`, even if they are lists.

    >>> make_object_array([[1, 2], [3, 4]]).shape
    (2,)
    """
    return np.fromiter(values, object, len(values))


def find_run_starts(numbers: Array) -> Array:
    """Return the index at which each run of equal `numbers` starts.

    >>> find_run_starts(np.array([4, 4, 7, 9, 9])).tolist()
    [0, 2, 3]
    """
    is_run_start = np.empty(len(numbers), bool)
    is_run_start[:1] = True
    np.not_equal(numbers[1:], numbers[:-1], out=is_run_start[1:])
    return is_run_start.nonzero()[0]


def union_sorted(*arrays: Array) -> Array:
    """Return the sorted distinct numbers of `arrays`. This is many times faster than `np.union1d`."""
    numbers: Array = np.concatenate(arrays)
    numbers.sort()
    return numbers[find_run_starts(numbers)]


def argsort_stable(numbers: Array) -> Array:
    """Return a stable argsort of `numbers`, which must be below 2**31.

    Each number is packed with its index into 64 bits, so that NumPy's fastest, unstable sort applies.

    >>> argsort_stable(np.array([7, 3, 7, 0])).tolist()
    [3, 1, 0, 2]
    """
    tagged = numbers.astype(np.int64) << 32
    tagged |= np.arange(len(numbers))
    tagged.sort()
    tagged &= 2**32 - 1
    return tagged


def concatenate_ranges(starts: Array, lengths: Array) -> Array:
    """Return the concatenation of the ranges with the given `starts` and `lengths`.

    >>> concatenate_ranges(np.array([10, 50]), np.array([2, 3])).tolist()
    [10, 11, 50, 51, 52]
    """
    numbers: Array = (starts - (lengths.cumsum() - lengths)).repeat(lengths)
    numbers += np.arange(len(numbers))
    return numbers


def take_copies(values: Array, indexes: Array, serializer: RecordSerializer) -> Array:
    """Return `values[indexes]` with mutable elements copied, so that no two elements alias."""
    selected: Array = values[indexes]
    if values.dtype == object and not IMMUTABLE.issuperset(map(type, values.tolist())):
        is_mutable = np.array([copy_value(value, serializer) is not value for value in values.tolist()])[
            indexes
        ]
        selected[is_mutable] = make_object_array(
            [copy_value(value, serializer) for value in selected[is_mutable].tolist()]
        )
    return selected


def copy_array(values: Array, serializer: RecordSerializer) -> Array:
    """Return a deep copy of `values`."""
    if values.dtype != object or IMMUTABLE.issuperset(map(type, values.tolist())):
        return values.copy()
    return make_object_array([copy_value(value, serializer) for value in values.tolist()])


def is_different(left: Any, right: Any, serializer: RecordSerializer) -> bool:
    """Return `left != right`, also for values that contain arrays or do not define `==`."""
    try:
        if left == right:
            return False
    except ValueError:
        pass
    return type(left) in IMMUTABLE or serializer.dumps(left) != serializer.dumps(right)


def pack_array(array: Array) -> Any:
    """Return `array` as built-in values, whose pickled size is independent of NumPy's version."""
    return array.tolist() if array.dtype == object else (array.dtype.str, array.shape, array.tobytes())


def unpack_array(packed: Any) -> Array:
    """Return the array that `pack_array` converted to `packed`."""
    if type(packed) is list:
        return make_object_array(packed)
    dtype, shape, data = packed
    return np.frombuffer(data, dtype).reshape(shape)


def narrow_dtype(numbers: Array) -> Array:
    """Return the non-negative `numbers` in the smallest dtype that fits them."""
    return numbers.astype(np.min_scalar_type(numbers.max(initial=0)))
