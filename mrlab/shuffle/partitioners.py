"""Assign keys to reducers. A partitioner is called once for each distinct key in a spill."""

import operator
import reprlib
from bisect import bisect_left, bisect_right
from collections.abc import Callable, Iterable
from itertools import pairwise, repeat
from typing import Any

from mrlab.errors import ShapeError, UsageError
from mrlab.shuffle.keys import compare_with_fallback, get_sort_rank, hash_keys, normalize_key
from mrlab.shuffle.ordering import Ordering
from mrlab.storage.iterables import limit_iterable

type Partitioner = Callable[[Any, int], int]


class RangePartitioner:
    """Gives each reducer a range of keys, so that the parts, read in order, are sorted as a whole.

    `boundaries` are keys in sorted order, one fewer than the reducers. A key equal to a boundary goes to
    the higher side. With no boundaries, the job samples its input to choose them.

    >>> halves = RangePartitioner(["m"])
    >>> [halves(word, 2) for word in ("bad", "m", "work")]
    [0, 1, 1]
    """

    def __init__(self, boundaries: Iterable[Any] | None = None) -> None:
        self.boundaries = None if boundaries is None else list(limit_iterable(boundaries))

    def __call__(self, key: Any, reducers: int) -> int:
        return partition_by_range([normalize_key(key)], self.normalize_boundaries(Ordering(), reducers))[0]

    def normalize_boundaries(self, ordering: Ordering, reducers: int) -> list[Any]:
        normalized_keys = ordering.compute_range_keys(self.boundaries or [])
        if len(normalized_keys) != reducers - 1:
            raise UsageError(
                f"{reducers} reducers need {reducers - 1} boundaries, not {len(normalized_keys)}."
            )
        if any(get_sort_rank(low) >= get_sort_rank(high) for low, high in pairwise(normalized_keys)):
            raise UsageError(f"Boundaries must be in sorted order, with no repeats: {self.boundaries!r}")
        return normalized_keys


def partition_by_hash(normalized_keys: list[Any], reducers: int) -> list[int]:
    """The default: CRC-32 of the key, modulo the number of reducers.

    >>> partition_by_hash(["work", "play", "good", "bad"], 2)
    [0, 0, 0, 1]
    """
    return [code % reducers for code in hash_keys(normalized_keys)]


def partition_by_range(
    normalized_keys: list[Any], boundaries: list[Any], upper_inclusive: bool = False
) -> list[int]:
    """Return the index of each key's range. A boundary starts a range in Hadoop, and ends one in Spark.

    >>> partition_by_range(["a", "m", "z"], ["m"])
    [0, 1, 1]
    >>> partition_by_range(["a", "m", "z"], ["m"], upper_inclusive=True)
    [0, 0, 1]
    """
    bisect = bisect_left if upper_inclusive else bisect_right

    def find_ranges(rank: Any) -> list[int]:
        bounds, keys = (
            (list(map(rank, boundaries)), map(rank, normalized_keys))
            if rank
            else (boundaries, normalized_keys)
        )
        return list(map(bisect, repeat(bounds), keys))

    return compare_with_fallback(find_ranges)


def choose_boundaries(sample: list[Any], reducers: int) -> list[Any]:
    """Return the quantiles of a `sample` of normalized keys. A hot key can leave reducers with no range.

    >>> choose_boundaries(list("hgfedcba"), 4)
    ['c', 'e', 'g']
    """
    sample = compare_with_fallback(lambda rank: sorted(sample, key=rank))
    return list(dict.fromkeys(sample[len(sample) * i // reducers] for i in range(1, reducers) if sample))


def partition_by_function(partitioner: Partitioner, keys: list[Any], reducers: int) -> list[int]:
    """Call the user's `partitioner` on each key. Raises ShapeError if a result is not a reducer number."""
    partitions = [partitioner(key, reducers) for key in keys]
    if set(map(type, partitions)) == {int} and min(partitions) >= 0 and max(partitions) < reducers:
        return partitions
    for key, partition in zip(keys, partitions, strict=True):
        if not (hasattr(partition, "__index__") and 0 <= partition < reducers):
            advice = "a whole number:  // in place of /" if isinstance(partition, float) else ""
            raise ShapeError(
                f"The partitioner returned {partition!r} for the key {reprlib.repr(key)}, "
                f"but the reducers are numbered 0 to {reducers - 1}.",
                hint=f"Try {advice or 'ending with:  return number % reducers'}",
            )
    return list(map(operator.index, partitions))


def hash_numbers_only(value: Any) -> int:
    """Replaces the built-in `hash` in a partitioner. Raises ShapeError where it differs by process."""
    if isinstance(value, (tuple, frozenset)):
        for item in value:
            hash_numbers_only(item)
    elif not isinstance(value, (int, float)):
        raise ShapeError(
            f"The partitioner calls hash({reprlib.repr(value)}), and Python's hash of anything but numbers "
            "differs from one process to the next.",
            hint="Each map would send this key to a different reducer.\n"
            "Try:  mrlab.stable_hash(key) % reducers",
            code="hash-order",
        )
    return hash(value)
