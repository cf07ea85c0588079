"""Convert records to the plain data that a saved run can hold, since loading one must run no user code."""

import dataclasses
from array import array
from collections import deque
from collections.abc import Hashable, Mapping, MappingView
from datetime import datetime, timedelta
from enum import Enum
from typing import Any

from mrlab.serialization.user_code import is_library_code

_SCALAR_TYPES = frozenset({str, int, float, bool, bytes, type(None)})


def to_plain_data(value: Any) -> Any:
    """Return `value` with each object replaced by a mapping of its fields, and each table by its rows.

    The mapping is a `frozendict` if the object compares by value and is hashable, and otherwise a `dict`.

    >>> @dataclasses.dataclass
    ... class Point:
    ...     x: int
    >>> to_plain_data(("origin", deque([Point(0)])))
    ('origin', [{'x': 0}])
    """
    if type(value) in _SCALAR_TYPES:
        return value
    for container_type in (tuple, list):
        if isinstance(value, container_type):
            return container_type(map(to_plain_data, value))
    if isinstance(value, (set, frozenset)):
        return (set if isinstance(value, set) else frozenset)(map(_to_hashable_data, value))
    if isinstance(value, Mapping):
        items = {_to_hashable_data(key): to_plain_data(item) for key, item in value.items()}
        return frozendict(items) if isinstance(value, frozendict) else items
    if isinstance(value, (deque, array, range, MappingView)):
        return list(map(to_plain_data, value))  # type: ignore[arg-type]
    if isinstance(value, bytearray):
        return bytes(value)
    library = type(value).__module__.partition(".")[0]
    if library == "numpy" and getattr(value, "dtype", None) is not None and value.dtype.kind in "mM":
        in_microseconds = value.astype(f"{value.dtype.kind}8[us]")  # Python's times have no nanoseconds
        if not ((in_microseconds == value) | (value != value)).all():
            return value.astype(str).tolist()
        return (in_microseconds if value.dtype.str.endswith("[ns]") else value).tolist()
    if isinstance(value, (datetime, timedelta)) and (
        getattr(value, "nanosecond", 0) > 0 or getattr(value, "nanoseconds", 0) > 0
    ):
        return str(value)
    if library == "pandas" and hasattr(value, "iloc"):
        return to_plain_data(value.to_dict("split") if value.ndim == 2 else list(value.items()))
    fields = _get_fields(value)
    if fields is None:
        return value
    is_key = isinstance(value, Hashable) and type(value).__eq__ is not object.__eq__
    return to_plain_data(frozendict(fields) if is_key else fields)


def _to_hashable_data(value: Any) -> Any:
    data = to_plain_data(value)
    try:
        hash(data)
    except TypeError:  # an object with mutable fields, or a range
        return value
    return data


def _get_fields(value: Any) -> dict[str, Any] | None:
    """Return the fields of a dataclass or of an instance of a user's class; None for any other value."""
    if isinstance(value, (type, Enum, str, int, float, bytes)):
        return None
    if dataclasses.is_dataclass(value):
        return {field.name: getattr(value, field.name) for field in dataclasses.fields(value)}
    if is_library_code(type(value)):
        return None
    state = object.__getstate__(value)
    attributes, slots = state if isinstance(state, tuple) else (state, None)
    return (attributes or {}) | (slots or {}) or None
