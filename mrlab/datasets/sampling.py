"""Seeded random sampling that is reproducible across platforms and Python versions.

Python guarantees that only for `Random.random`: `choice`, `randrange` and `shuffle` have all changed.
Logarithms and fractional powers are avoided too, because their last digit depends on the C library.
"""

from bisect import bisect
from collections.abc import Callable, Sequence
from itertools import accumulate
from random import Random

from mrlab.validation import validate_integer

MAX_RECORDS = 10_000_000  # Generators return lists, which must fit in memory.


class RandomStream:
    """A random stream seeded by `purpose` and `seed`, so generators that share a seed are independent."""

    def __init__(self, purpose: str, seed: int) -> None:
        self.draw_fraction = Random(f"{purpose}:{validate_seed(seed)}").random

    def draw_integer(self, limit: int) -> int:
        """Return a uniform integer from 0 to `limit - 1`."""
        return int(self.draw_fraction() * limit)

    def choose_item[T](self, options: Sequence[T]) -> T:
        """Return a uniformly chosen item of `options`."""
        return options[self.draw_integer(len(options))]

    def make_zipf_sampler(self, count: int) -> Callable[[], int]:
        """Return a function that draws Zipf-distributed ranks from 0 to `count - 1`."""
        cdf = compute_zipf_cdf(count)
        return lambda: bisect(cdf, self.draw_fraction())


def compute_zipf_cdf(count: int) -> list[float]:
    """Return the cumulative distribution of `count` ranks, where rank n has a weight of 1/n.

    >>> [round(probability * 11) for probability in compute_zipf_cdf(3)]
    [6, 9, 11]
    """
    totals = list(accumulate(1 / rank for rank in range(1, count + 1)))
    return [total / totals[-1] for total in totals]


def validate_count(name: str, value: object, minimum: int = 0, maximum: int = MAX_RECORDS) -> int:
    """Return `value` if it is an integer from `minimum` to `maximum`, or raise UsageError for `name`."""
    return validate_integer(name, value, minimum, maximum)


def validate_seed(seed: object) -> int:
    """Return `seed` if it is an unsigned 64-bit integer, or raise UsageError."""
    return validate_count("seed", seed, maximum=2**64 - 1)
