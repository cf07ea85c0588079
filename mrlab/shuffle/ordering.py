"""A job's sort order and grouping, which Hadoop calls the sort and grouping comparators."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from mrlab.shuffle.keys import normalize_keys

type KeyFunction = Callable[[Any], Any]


@dataclass(frozen=True)
class Ordering:
    """A job's `sort_key` and `group_key`, applied to many keys at once."""

    sort_key: KeyFunction | None = None
    group_key: KeyFunction | None = None

    def compute_sort_keys(self, keys: list[Any]) -> list[Any]:
        """Return the sort key of each of `keys`. The full key breaks ties, so equal keys become adjacent.

        >>> Ordering(sort_key=len).compute_sort_keys(["fox", "ox"])
        [(3, 'fox'), (2, 'ox')]
        """
        leading = self.sort_key or self.group_key
        if leading is None:
            return normalize_keys(keys)
        return list(zip(compute_normalized_keys(leading, keys), normalize_keys(keys), strict=True))

    def compute_group_keys(self, keys: list[Any]) -> list[Any]:
        return compute_normalized_keys(self.group_key, keys)

    def compute_range_keys(self, keys: list[Any]) -> list[Any]:
        """Return the values that a range partitioner compares. A group must not span two ranges."""
        return compute_normalized_keys(self.group_key or self.sort_key, keys)


def compute_normalized_keys(function: KeyFunction | None, keys: list[Any]) -> list[Any]:
    if function is None:
        return normalize_keys(keys)
    results = [function(key) for key in keys]
    if list in set(map(type, results)):  # never hashed by Python, so a list is as good as a tuple here
        results = [tuple(result) if type(result) is list else result for result in results]
    return normalize_keys(results)
