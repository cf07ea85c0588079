"""Mappers for the reduce-side joins. The key, tag and shard of a row determine its reducer."""

from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from operator import itemgetter
from random import Random
from typing import Any

from mrlab.joins.matching import COPY, LEFT, RIGHT
from mrlab.joins.sides import Pair
from mrlab.shuffle.keys import hash_keys, normalize_key, normalize_keys

type Mapper = Callable[[Pair], Iterator[Pair]]


@dataclass(frozen=True)
class Shards:
    """Over how many reducers each key is spread."""

    hot_key_counts: dict[Any, int]  # by the key's form
    default_count: int = 1

    def __call__(self, key: Any) -> int:
        return self.hot_key_counts.get(normalize_key(key), self.default_count)


def emit_pair(pair: Pair) -> Iterator[Pair]:
    yield pair


def make_round_robin_mapper(shards: Shards) -> Mapper:
    """Assign a hot key's left rows to its shards in turn. If it has any row, shard 0 gets one."""
    row_counts: Counter[Any] = Counter()

    def mapper(pair: Pair) -> Iterator[Pair]:
        key, row = pair
        shard, count = 0, shards(key)
        if count > 1:
            shard = row_counts[key] % count
            row_counts[key] += 1
        yield (key, LEFT, shard), row

    return mapper


def make_salting_mapper(shards: Shards, task: str) -> Mapper:
    """Assign each left row to a random shard. The seed is the task's name, so a retry is identical."""
    random_generator = Random(task).random

    def mapper(pair: Pair) -> Iterator[Pair]:
        key, row = pair
        yield (key, LEFT, int(random_generator() * shards(key))), row

    return mapper


def make_replicating_mapper(shards: Shards) -> Mapper:
    """A left row may be at any of its key's shards, so the right row must be at all of them."""

    def mapper(pair: Pair) -> Iterator[Pair]:
        key, row = pair
        yield (key, RIGHT, 0), row
        for shard in range(1, shards(key)):
            yield (key, COPY, shard), row

    return mapper


def make_diverting_mapper(hot: Shards, divert_pair: Callable[[Pair], object]) -> Mapper:
    """Rows with hot keys never enter the shuffle."""

    def mapper(pair: Pair) -> Iterator[Pair]:
        if normalize_key(pair[0]) in hot.hot_key_counts:
            divert_pair(pair)
        else:
            yield pair

    return mapper


def assign_reducers(tagged_keys: list[Any], reducers: int) -> list[int]:
    """Partition on the key without its tag. Its shards go to the reducers that follow its own.

    >>> assign_reducers([("ann", RIGHT, 0), ("ann", LEFT, 0), ("ann", LEFT, 1)], 8)
    [3, 3, 4]
    """
    hashes = hash_keys(normalize_keys(list(map(itemgetter(0), tagged_keys))))
    return [(key_hash + tagged[2]) % reducers for key_hash, tagged in zip(hashes, tagged_keys, strict=True)]
