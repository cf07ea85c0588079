"""Summary statistics of an RDD. Pickle files name `StatCounter` by this module's path, so it stays here."""

import math
from bisect import bisect_right
from collections.abc import Iterable, Sequence
from hashlib import blake2b
from typing import Any, Self

from mrlab.shuffle.keys import normalize_key


class StatCounter:
    """The count, mean, variance and extremes of numbers, in a numerically stable form that can be merged.

    >>> StatCounter([1, 2]).mergeStats(StatCounter([6])).mean()
    3.0
    """

    def __init__(self, values: Iterable[float] | None = None) -> None:
        self.n, self.mu, self.m2 = 0, 0.0, 0.0  # m2 is the sum of squared deviations from the mean
        self.minValue, self.maxValue = math.inf, -math.inf
        for value in () if values is None else values:
            self.merge(value)

    def merge(self, value: float) -> Self:
        """Add `value`, and return this counter."""
        return self._merge_moments(1, value, 0.0, value, value)

    def mergeStats(self, other: StatCounter) -> Self:
        """Add the values that `other` summarizes, and return this counter."""
        return (
            self._merge_moments(other.n, other.mu, other.m2, other.minValue, other.maxValue)
            if other.n
            else self
        )

    def _merge_moments(self, n: int, mean: Any, m2: Any, minimum: Any, maximum: Any) -> Self:
        delta, total = mean - self.mu, self.n + n
        self.m2 = self.m2 + m2 + delta * delta * self.n * n / total
        self.n, self.mu = total, self.mu + delta * n / total
        if getattr(mean, "ndim", 0):  # NumPy vectors are summarized element-wise
            self.minValue, self.maxValue = (
                minimum.clip(None, self.minValue),
                maximum.clip(self.maxValue, None),
            )
        else:
            self.minValue, self.maxValue = (
                min(self.minValue, float(minimum)),
                max(self.maxValue, float(maximum)),
            )
        return self

    def copy(self) -> StatCounter:
        return StatCounter().mergeStats(self)

    def count(self) -> int:
        return self.n

    def mean(self) -> float:
        return self.mu

    def sum(self) -> float:
        return self.n * self.mu

    def min(self) -> float:
        return self.minValue

    def max(self) -> float:
        return self.maxValue

    def variance(self) -> float:
        return self.m2 / self.n if self.n else math.nan

    def sampleVariance(self) -> float:
        return self.m2 / (self.n - 1) if self.n > 1 else math.nan

    def stdev(self) -> Any:
        return self.variance() ** 0.5

    def sampleStdev(self) -> Any:
        return self.sampleVariance() ** 0.5

    def asDict(self, sample: bool = False) -> dict[str, float]:
        """Return the statistics by name. As in PySpark, `sample=True` selects the population variance."""
        variance = self.variance() if sample else self.sampleVariance()
        summary = {"count": self.n, "mean": self.mu, "sum": self.sum(), "min": self.min(), "max": self.max()}
        return summary | {"stdev": variance**0.5, "variance": variance}

    def __repr__(self) -> str:
        return (
            f"(count: {self.n}, mean: {self.mu}, stdev: {self.stdev()}, max: {self.max()}, min: {self.min()})"
        )


class BoundedFloat(float):
    """An estimate with its confidence interval. Jobs always run to completion, so it is exact."""

    confidence: float
    low = high = property(float)


def is_present(value: Any) -> bool:
    """Return whether `value` is neither None nor NaN."""
    return value is not None and value == value


def count_buckets(edges: Sequence[Any], values: Iterable[Any]) -> list[int]:
    """Return the number of `values` in each bucket between consecutive `edges`."""
    counts = [0] * (len(edges) - 1)
    for value in filter(is_present, values):
        if edges[0] <= value <= edges[-1]:
            counts[min(bisect_right(edges, value), len(counts)) - 1] += 1
    return counts


def find_smallest_hashes(k: int, records: Iterable[Any]) -> list[int]:
    """Return the `k` smallest distinct 64-bit hashes of `records`, in ascending order."""
    hashes: set[int] = set()
    for record in records:
        hashes.add(int.from_bytes(blake2b(ascii(normalize_key(record)).encode(), digest_size=8).digest()))
        if len(hashes) > 4 * k:
            hashes = set(sorted(hashes)[:k])
    return sorted(hashes)[:k]


def make_exact_estimate(value: float, confidence: float) -> BoundedFloat:
    """Return `value` as a `BoundedFloat` with `confidence`."""
    estimate = BoundedFloat(value)
    estimate.confidence = confidence
    return estimate
