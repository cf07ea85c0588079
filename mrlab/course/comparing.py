"""Compare results, allowing for floating-point rounding and for any order of records."""

import cmath
import dataclasses
from collections import Counter
from collections.abc import Mapping
from decimal import Decimal
from enum import Enum
from fractions import Fraction
from numbers import Complex, Integral
from typing import Any


def close(one: Any, other: Any) -> bool:
    """Return whether `one` equals `other`, ignoring rounding and the difference between lists and tuples.

    >>> close([("a", 0.1 + 0.2)], [["a", 0.3]]), close([1, 2], [2, 1]), close(10**12, 10**12 + 1)
    (True, False, False)
    """
    one, other = _normalize_value(one), _normalize_value(other)
    if isinstance(one, Complex) and isinstance(other, Complex):
        if one == other or (isinstance(one, Integral) and isinstance(other, Integral)):
            return bool(one == other)
        try:
            return cmath.isclose(one, other, abs_tol=1e-9) or (one != one and other != other)
        except OverflowError:
            return False
    if isinstance(one, (list, tuple)) and isinstance(other, (list, tuple)):
        return len(one) == len(other) and all(map(close, one, other, strict=True))
    if isinstance(one, Mapping) and isinstance(other, Mapping):
        return one.keys() == other.keys() and all(close(one[key], other[key]) for key in one)
    return bool(one.equals(other) if hasattr(one, "equals") else one == other)


def same_records(one: Any, other: Any) -> bool:
    """Return whether `one` and `other` are equal as multisets of records. Non-lists are compared by `close`.

    >>> same_records([("a", 1), ("b", 2.0)], [("b", 2), ("a", 1)]), same_records([1, 1], [1])
    (True, False)
    """
    if not (isinstance(one, list) and isinstance(other, list)):
        return close(one, other)
    if len(one) != len(other):
        return False
    others = _sort_by_repr(other)
    return all(_remove_match(record, others) for record in reversed(_sort_by_repr(one)))


def find_unmatched_indexes(one: list[Any], other: list[Any]) -> set[int]:
    """Return the indexes of the records in `one` that have no match in `other`."""
    repr_counts = Counter(map(repr, other))
    candidate_indexes = []
    for index, text in enumerate(map(repr, one)):
        repr_counts[text] -= 1
        if repr_counts[text] < 0:
            candidate_indexes.append(index)
    remaining = [record for record in other if repr_counts[repr(record)] > 0]
    del remaining[200:]  # Bounds the quadratic search. Feedback displays only a few records.
    return {index for index in candidate_indexes if not _remove_match(one[index], remaining)}


def _sort_by_repr(records: list[Any]) -> list[Any]:
    """Sort so that matching records have similar indexes in both lists, which saves comparisons."""
    return sorted(records, key=lambda record: repr(record).replace("[", "("))


def _remove_match(record: Any, candidates: list[Any]) -> bool:
    for index in reversed(range(len(candidates))):
        if close(record, candidates[index]):
            del candidates[index]
            return True
    return False


def _normalize_value(value: Any) -> Any:
    """Convert arrays, decimals and instances of user classes to values that compare by content."""
    if type(value).__module__ == "numpy" and hasattr(value, "tolist"):
        return value.tolist()
    if isinstance(value, Decimal):
        return Fraction(value) if value.is_finite() else float(value)
    if dataclasses.is_dataclass(value):
        return {
            field.name: getattr(value, field.name) for field in dataclasses.fields(value) if field.compare
        }
    if type(value).__eq__ is object.__eq__ and hasattr(value, "__dict__") and not isinstance(value, Enum):  # type: ignore[comparison-overlap]
        return vars(value)
    return value
