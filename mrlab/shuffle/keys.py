"""Normalize keys, so that equal keys have the same hash, sort position and group in every process.

A normalized key is None, a number, a string, bytes, or a tuple of those. Most keys are already normalized.
"""

import dataclasses
import datetime as dt
import math
import reprlib
from collections.abc import Callable, Sequence
from enum import Enum
from numbers import Number
from operator import itemgetter
from pathlib import PurePath
from typing import Any
from zlib import crc32

from mrlab.errors import UnusableKeyError

type Rank = Callable[[Any], Any] | None
_RANKS: dict[type, int] = {str: 2, bytes: 3}
_SELF_NORMALIZED_TYPES = frozenset({str, int, bytes, type(None)})


def normalize_key(key: Any) -> Any:
    """Return the normalized form of `key`. Raises UnusableKeyError if it has none.

    >>> [normalize_key(key) for key in (1, 1.0, True, ("a", 2.0))]
    [1, 1, 1, ('a', 2)]
    """
    if type(key) in _SELF_NORMALIZED_TYPES:
        return key
    if isinstance(key, tuple):
        return tuple(map(normalize_key, key))
    if type(key).__module__ == "numpy" and not key.shape:
        return _normalize_numpy_scalar(key)
    if isinstance(key, Number):
        return _normalize_number(key)
    if isinstance(key, str):
        return str.__str__(key)
    if isinstance(key, bytes):
        return bytes(key)
    return _normalize_tagged(key)


def normalize_keys(keys: list[Any]) -> list[Any]:
    """Normalize many keys, a column at a time. Returns `keys` itself if all are already normalized."""
    types = set(map(type, keys))
    if types <= _SELF_NORMALIZED_TYPES:
        return keys
    if types == {float} and all(map(math.isfinite, keys)):
        return [int(key) if key.is_integer() else key for key in keys]
    if types == {tuple} and len(widths := set(map(len, keys))) == 1:
        columns = [list(map(itemgetter(i), keys)) for i in range(widths.pop())]
        normalized_keys = list(map(normalize_keys, columns))
        unchanged = all(
            normalized_key is column for normalized_key, column in zip(normalized_keys, columns, strict=True)
        )
        return keys if unchanged else list(zip(*normalized_keys, strict=True))
    return list(map(normalize_key, keys))


def stable_hash(key: Any) -> int:
    """Return a hash of `key` that, unlike Python's hash of a string, is the same in every process.

    Raises UnusableKeyError if `key` cannot be a key.

    >>> stable_hash("work"), stable_hash(1) == stable_hash(True) == stable_hash(1.0)
    (1397647488, True)
    """
    return hash_keys([normalize_key(key)])[0]


def hash_keys(normalized_keys: list[Any]) -> list[int]:
    """Return the CRC-32 of each normalized key: of its UTF-8 if it is a string, and else of its `ascii`."""
    try:
        return list(map(crc32, map(str.encode, normalized_keys)))
    except TypeError, UnicodeEncodeError:
        return [
            crc32(f.encode(errors="replace") if type(f) is str else ascii(f).encode())
            for f in normalized_keys
        ]


def get_sort_rank(normalized_key: Any) -> tuple[int, Any]:
    """Return a sort key that orders mixed types, and agrees with Python's order wherever that exists.

    >>> sorted(["a", (1, None), 2.5, None, (1, "x"), 1], key=get_sort_rank)
    [None, 1, 2.5, 'a', (1, None), (1, 'x')]
    """
    if type(normalized_key) is tuple:
        return 4, tuple(map(get_sort_rank, normalized_key))
    return (0, 0) if normalized_key is None else (_RANKS.get(type(normalized_key), 1), normalized_key)


def compare_with_fallback[T](compare: Callable[[Rank], T]) -> T:
    """Call `compare(None)` for Python's own fast order, and on mixed types `compare(get_sort_rank)`."""
    try:
        return compare(None)
    except TypeError:
        return compare(get_sort_rank)


def sort_indexes(indexes: Sequence[int], normalized_keys: list[Any]) -> list[int]:
    """Return `indexes`, stably sorted by the elements of `normalized_keys` that they refer to."""
    return compare_with_fallback(
        lambda rank: sorted(
            indexes, key=(lambda i: rank(normalized_keys[i])) if rank else normalized_keys.__getitem__
        )
    )


def _normalize_number(number: Any) -> Any:
    if isinstance(number, complex):
        real, imaginary = _normalize_number(number.real), _normalize_number(number.imag)
        return (b"\xffcomplex", real, imaginary) if imaginary else real
    if number != number:
        raise _make_nan_key_error(number)
    if abs(number) != math.inf and number == int(number):
        return int(number)
    if number == float(number):
        return float(number)
    from fractions import Fraction

    return Fraction(number)


def _normalize_numpy_scalar(scalar: Any) -> Any:
    if scalar != scalar:
        raise _make_nan_key_error(scalar)
    if scalar.dtype.kind in "mM" and type(scalar.item()) is int:  # finer than Python's microseconds
        coarse = scalar.astype(f"{scalar.dtype.kind}8[us]")
        return (*normalize_key(coarse.item())[:-1], int((scalar - coarse).astype("m8[ns]").astype(int)))
    return _normalize_number(scalar) if type(scalar.item()) is type(scalar) else normalize_key(scalar.item())


def _normalize_tagged(key: Any) -> tuple[Any, ...]:
    """Normalize any other key to a tuple that starts with a type tag, which is not valid UTF-8."""
    if isinstance(key, frozenset):
        return (b"\xffset", *sorted(map(normalize_key, key), key=get_sort_rank))
    if isinstance(key, frozendict):
        return (b"\xffmapping", *sorted(map(normalize_key, key.items()), key=get_sort_rank))
    if isinstance(key, sentinel):
        return b"\xffsentinel", key.__name__
    if isinstance(key, dt.datetime):
        if key != key:
            raise _make_nan_key_error(key)
        aware = key.utcoffset() is not None
        instant = key.astimezone(dt.UTC) if aware else key
        return (
            b"\xffdatetime",
            int(aware),
            *instant.timetuple()[:6],
            instant.microsecond,
            getattr(key, "nanosecond", 0),
        )
    if isinstance(key, dt.date):
        return b"\xffdate", key.toordinal()
    if isinstance(key, dt.time):
        return b"\xfftime", normalize_key(dt.datetime.combine(dt.date(2000, 1, 2), key))
    if isinstance(key, dt.timedelta):
        return b"\xffspan", key.days, key.seconds, key.microseconds, getattr(key, "nanoseconds", 0)
    if isinstance(key, Enum):
        value = key.value if isinstance(key.value, (int, str)) else key.name
        return b"\xffenum", type(key).__qualname__, normalize_key(value)
    if isinstance(key, PurePath):
        return b"\xffpath", *key.parts
    if type(key).__module__ in ("uuid", "ipaddress") and hasattr(key, "__int__"):
        return b"\xffnumbered", type(key).__name__, int(key), str(key)
    options = getattr(type(key), "__dataclass_params__", None)
    if options and options.frozen and options.eq:
        fields = [getattr(key, field.name) for field in dataclasses.fields(key) if field.compare]
        return b"\xffobject", type(key).__qualname__, *map(normalize_key, fields)
    raise _make_unsupported_key_error(key)


def _make_nan_key_error(key: Any) -> UnusableKeyError:
    return UnusableKeyError(
        f"{key!r} cannot be a key, or part of one: it is not equal to itself, so its values "
        "could never meet.",
        hint="Try None for a missing key, or leave such records out.",
    )


def _make_unsupported_key_error(key: Any) -> UnusableKeyError:
    kind: Any = type(key)
    if isinstance(key, (list, set, dict, bytearray)) or kind.__hash__ is None:
        reason = "it can be changed, so it has no fixed hash"
    elif kind.__eq__ is object.__eq__:
        reason = "it is compared by identity, and each machine has its own copy"
    else:
        reason = "there is no telling how to hash and order it alike on every machine"
    conversions: dict[type, str] = {
        list: "tuple(key)",
        set: "frozenset(key)",
        dict: "frozendict(key)",
    }
    return UnusableKeyError(
        f"The {kind.__name__} {reprlib.repr(key)} cannot be a key, or part of one: {reason}.",
        hint=f"Try {conversions.get(kind, 'a string, a number, a tuple or a @dataclass(frozen=True)')}.",
        code="list-as-key" if kind is list else "",
    )
