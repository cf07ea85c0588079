"""Random sampling. A partition's generator depends only on the seed and its index, so retries agree."""

import math
import random
import sys
from collections.abc import Callable, Iterable, Iterator
from itertools import repeat
from typing import Any


def resolve_seed(seed: int | None) -> int:
    """Return `seed`, or a random seed if it is None. Call it in the driver."""
    return random.randint(0, sys.maxsize) if seed is None else seed


def sample_partition(
    with_replacement: bool, get_rate: Callable[[Any], float], seed: int, index: int, records: Iterable[Any]
) -> Iterator[Any]:
    """Yield a sample of `records`, which are partition `index`, at the rate `get_rate(record)`.

    It uses Poisson sampling `with_replacement`, and Bernoulli sampling without.
    """
    generator = _create_generator(seed, index)
    for record in records:
        rate = get_rate(record)
        yield from repeat(
            record, _draw_poisson(generator, rate) if with_replacement else generator.random() < rate
        )


def sample_range(low: float, high: float, seed: int, index: int, records: Iterable[Any]) -> Iterator[Any]:
    """Return the `records` of partition `index` whose uniform random draw is in [`low`, `high`)."""
    generator = _create_generator(seed, index)
    return (record for record in records if low <= generator.random() < high)


def compute_sample_fraction(sample_size: int, total_count: int, with_replacement: bool) -> float:
    """Return a rate that samples at least `sample_size` of `total_count` records in 99.995% of tries."""
    rate = sample_size / total_count
    if with_replacement:
        return rate + (9 if sample_size < 12 else 5) * math.sqrt(rate / total_count)
    margin = -math.log(0.00005) / total_count
    return min(1, rate + margin + math.sqrt(margin * margin + 2 * margin * rate))


def _create_generator(seed: int, index: int) -> random.Random:
    """Seed and advance the generator as PySpark does, so that a seed selects the same records."""
    generator = random.Random(seed ^ index)
    for _ in range(10):
        generator.randint(0, 1)
    return generator


def _draw_poisson(generator: random.Random, mean: float) -> int:
    """Return the number of arrivals of a Poisson process with rate `mean` in one unit of time."""
    arrivals = 0
    if mean < 20:  # multiplying uniform draws avoids logarithms
        product, threshold = generator.random(), math.exp(-mean)
        while product > threshold:
            arrivals, product = arrivals + 1, product * generator.random()
        return arrivals
    arrival_time = generator.expovariate(mean)
    while arrival_time < 1:
        arrivals, arrival_time = arrivals + 1, arrival_time + generator.expovariate(mean)
    return arrivals
