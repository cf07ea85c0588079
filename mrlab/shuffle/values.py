"""Per-record operations on user code's output: validate its shape, copy it, and estimate its size."""

import datetime as dt
import reprlib
from collections.abc import Iterator
from typing import Any

from mrlab.errors import ShapeError
from mrlab.serialization.record_serializer import RecordSerializer

IMMUTABLE = frozenset({int, str, float, bool, bytes, type(None), complex, dt.date, dt.datetime, dt.timedelta})
OBJECT_BYTES = 48  # roughly what Python spends on any object, beyond its contents


def validate_pair(item: Any, role: str = "mapper") -> tuple[Any, Any]:
    if isinstance(item, (tuple, list)) and len(item) == 2:
        return item[0], item[1]
    if isinstance(item, (tuple, list)) and len(item) > 2:
        mistake, hint = (
            "three-field-record",
            "Try packing the rest into the value:  yield key, (first, second)",
        )
    else:
        mistake, hint = "not-a-pair", "Try yielding two things, for example:  yield word, 1"
    if isinstance(item, Iterator) or (
        isinstance(item, (tuple, list)) and all(isinstance(element, (tuple, list)) for element in item)
    ):
        mistake = "map-for-flatmap"  # a whole collection of pairs
    raise ShapeError(
        f"The {role} yielded {reprlib.repr(item)}, but a {role} must yield (key, value) pairs.",
        hint=f"The shuffle groups values by key, so it needs both halves.\n{hint}",
        code=mistake,
    )


def copy_value(value: Any, serializer: RecordSerializer) -> Any:
    """Return a copy that later mutation of `value` cannot change, as serialization would on a cluster.

    >>> basket = ["egg"]
    >>> sent = copy_value(("monday", basket), RecordSerializer())
    >>> basket.append("milk")
    >>> sent
    ('monday', ['egg'])
    """
    kind = type(value)
    if kind in IMMUTABLE:
        return value
    if kind is tuple:
        if IMMUTABLE.issuperset(map(type, value)):
            return value
        return tuple([item if type(item) in IMMUTABLE else copy_value(item, serializer) for item in value])
    if kind is list or kind is set:
        if IMMUTABLE.issuperset(map(type, value)):
            return value.copy()
    elif kind is dict:
        if IMMUTABLE.issuperset(map(type, value.values())):
            return value.copy()
    elif _is_frozen(value):
        return value
    elif isinstance(value, Iterator):
        raise ShapeError(
            f"An iterator ({kind.__name__}) was yielded as a value, but it can be read only "
            "once, and only here.",
            hint="Try yielding what it holds, for example:  yield key, list(values)",
        )
    return serializer.loads(serializer.dumps(value))


def _is_frozen(value: Any) -> bool:
    """Return whether `value` is a named tuple, frozenset or frozen dataclass of immutable fields."""
    if isinstance(value, (tuple, frozenset)):
        # A task's copy of a named tuple's class has a `__dict__` that the original lacks.
        has_fixed_attributes = not hasattr(value, "__dict__") or "_fields" in vars(type(value))
        return has_fixed_attributes and IMMUTABLE.issuperset(map(type, value))
    options = getattr(value, "__dataclass_params__", None)
    fields = getattr(value, "__dict__", None)
    return bool(options and options.frozen and fields and IMMUTABLE.issuperset(map(type, fields.values())))


def estimate_size(value: Any, serializer: RecordSerializer) -> tuple[int, int]:
    """Return the approximate bytes of `value` on disk and in memory. They depend on the value alone.

    >>> estimate_size("work", RecordSerializer()), estimate_size(1, RecordSerializer())
    ((6, 54), (2, 0))
    """
    kind = type(value)
    if kind is str or kind is bytes:
        size = 2 + len(value if kind is bytes else value.encode(errors="replace"))
        return size, size + OBJECT_BYTES
    if value is None or kind is bool or (kind is int and 0 <= value < 256):
        return 2, 0  # Python keeps one copy of these
    if kind is int or kind is float:
        size = 9 if kind is float else 3 + value.bit_length() // 8
        return size, size + OBJECT_BYTES // 2
    if kind is tuple:
        sizes = [estimate_size(item, serializer) for item in value]
        return 1 + sum(disk for disk, _ in sizes), OBJECT_BYTES + sum(8 + memory for _, memory in sizes)
    size = len(serializer.dumps(value))
    return size, 2 * OBJECT_BYTES + 4 * size
