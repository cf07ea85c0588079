"""Detect hot keys from a sample, before the join."""

import math
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from random import Random
from typing import Any

from mrlab import mapreduce
from mrlab.joins.sides import Pair, PairSplit, Side
from mrlab.mapreduce.map_runner import MapRunner
from mrlab.runtime.task_context import TaskContext, task
from mrlab.runtime.tasks import Block, TaskMetrics
from mrlab.shuffle.keys import normalize_key
from mrlab.storage.splits import InputSplit
from mrlab.trace import event_kinds
from mrlab.validation import validate_integer

MAX_SAMPLE_KEYS = 4000  # in one task
HOT_KEY_LOAD = 0.5  # a key is hot above this fraction of a reducer's mean load
SHARD_LOAD = 0.25  # the target size of each of its shards, in the same unit


class Sampler:
    """A mapper that samples its keys at random, and finally emits each one's estimated record count."""

    def __init__(self, read: Callable[[Any], Pair] = tuple) -> None:
        self.read, self.rate = read, 1.0
        self.keys: list[Any] = []

    def setup(self) -> None:
        self.draw_random = Random(task().name).random

    def map(self, record: Any) -> None:
        if self.draw_random() < self.rate:
            self.keys.append(self.read(record)[0])
            normalize_key(self.keys[-1])  # a bad key is refused now, while we know its record
            if len(self.keys) > MAX_SAMPLE_KEYS:
                self.keys, self.rate = [key for key in self.keys if self.draw_random() < 0.5], self.rate / 2

    def cleanup(self) -> Iterator[Pair]:
        for key, seen in Counter(self.keys).items():
            yield key, round(seen / self.rate)


def find_hot_key_fractions(estimates: Iterable[Pair], reducers: int) -> dict[Any, float]:
    """Return the keys that would overload one reducer, largest first, with their fractions of the records.

    >>> estimates = [("star", 30), ("ann", 5), ("star", 20), *((n, 1) for n in range(45))]
    >>> find_hot_key_fractions(estimates, reducers=8)
    {'star': 0.5}
    """
    counts: Counter[Any] = Counter()
    for key, count in estimates:
        counts[key] += count
    total = counts.total()
    threshold = max(2, HOT_KEY_LOAD * total / reducers)
    return {key: count / total for key, count in counts.most_common() if count > threshold}


def compute_shard_count(fraction: float, reducers: int) -> int:
    """
    >>> compute_shard_count(0.5, reducers=8), compute_shard_count(0.1, reducers=8)
    (8, 4)
    """
    return min(reducers, math.ceil(fraction * reducers / SHARD_LOAD))


def hot_keys(pairs: Any, reducers: int = 8, **options: Any) -> dict[Any, float]:
    """Sample `pairs`, and return each key that would overload one of `reducers`, with its record fraction.

    `options` are those of `mapreduce.run`.

    >>> hot_keys([("star", n) for n in range(60)] + [(n, n) for n in range(40)])
    {'star': 0.6}
    """
    side, reducers = Side.from_input(pairs), validate_integer("reducers", reducers, 1)
    options = {"name": "Sampling", **options}
    sample = mapreduce.run(side.source, Sampler(side.make_pair_reader()), **options)
    return find_hot_key_fractions(sample, reducers)


@dataclass(frozen=True)
class SampleTask:
    """Sampling as a join's first stage. Its block holds the serialized estimates."""

    split: InputSplit

    def __call__(self, context: TaskContext) -> Block:
        context.labeled_functions["mapper"] = Sampler
        runner = MapRunner(context, PairSplit(self.split, "left", context), None, True, 0)
        estimates = list(runner.outputs)
        read, fraction = runner.take_input_metrics()
        context.record_step(
            event_kinds.SAMPLE,
            TaskMetrics(len(estimates), disk_bytes=self.split.size, input_fraction=fraction),
            read,
        )
        context.counters.clear()  # these records will be counted when they are really mapped
        return Block(context.serializer.dumps(estimates), len(estimates), 0, 0)
