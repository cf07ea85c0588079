"""The eviction policy for cached partitions."""

from collections.abc import Iterable
from typing import NamedTuple


class CacheEntry(NamedTuple):
    """A partition that is cached in the memory of `node`. `size` is in bytes."""

    rdd: int
    partition: int
    node: int
    size: int


def select_evictions(
    cached_entries: Iterable[CacheEntry], new_entries: Iterable[CacheEntry], capacity_bytes: int
) -> list[CacheEntry]:
    """Return the entries to evict so that `new_entries` fit in `capacity_bytes` on each node.

    The policy is LRU, and `cached_entries` lists the least recently used first. As in Spark, a partition
    never evicts another of the same RDD: a scan would evict each partition just before reading it.

    >>> new_entries = [CacheEntry(2, 0, 0, 60), CacheEntry(2, 1, 0, 60)]
    >>> select_evictions([CacheEntry(1, 0, 0, 60)], new_entries, capacity_bytes=100)
    [CacheEntry(rdd=1, partition=0, node=0, size=60), CacheEntry(rdd=2, partition=1, node=0, size=60)]
    """
    entries_by_node: dict[int, list[CacheEntry]] = {}
    for entry in cached_entries:
        entries_by_node.setdefault(entry.node, []).append(entry)
    evicted = []
    for entry in new_entries:
        node_entries = entries_by_node.setdefault(entry.node, [])
        others = [other for other in node_entries if other.rdd != entry.rdd]
        excess_bytes = entry.size + sum(other.size for other in node_entries) - capacity_bytes
        if excess_bytes > sum(other.size for other in others):
            evicted.append(entry)
            continue
        while excess_bytes > 0:
            evicted.append(victim := others.pop(0))
            node_entries.remove(victim)
            excess_bytes -= victim.size
        node_entries.append(entry)
    return evicted
