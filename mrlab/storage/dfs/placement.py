"""Replica placement: choose the DataNode for a block's next replica.

A placement function is called once for each replica, with

    candidates  the live nodes that do not hold the block: the writer's own first, then in seeded order
    holders     the nodes that hold it already, oldest replica first
    rack_of     a function from a node to its rack

and returns one of the candidates.
"""

import hashlib
from collections import Counter
from collections.abc import Callable, Iterable

from mrlab.errors import UsageError
from mrlab.storage.dfs.blocks import Block

type Placement = Callable[[list[int], list[int], Callable[[int], int]], int]


def choose_rack_aware_node(candidates: list[int], holders: list[int], rack_of: Callable[[int], int]) -> int:
    """HDFS's policy: the writer's node, then a node in another rack, then a second node in that rack.

    Two racks tolerate the loss of either, and the bytes cross between racks only once.
    """
    if len(holders) == 2 and rack_of(holders[0]) != rack_of(holders[1]):
        for node in candidates:
            if rack_of(node) == rack_of(holders[1]):
                return node
    return choose_least_used_rack_node(candidates, holders, rack_of)


def choose_least_used_rack_node(
    candidates: list[int], holders: list[int], rack_of: Callable[[int], int]
) -> int:
    """Choose a node in the rack with the fewest replicas, so that a rack failure loses few fragments."""
    replica_counts = Counter(map(rack_of, holders))
    return min(candidates, key=lambda node: replica_counts[rack_of(node)])


def choose_nodes(
    block: Block,
    live_nodes: Iterable[int],
    rack_count: int,
    seed: int,
    placement: Placement | None,
    writer: int | None = None,
) -> list[int]:
    """Return nodes for the missing replicas of `block`: at most one per node, so possibly too few.

    `seed` orders `live_nodes`, with `writer` first, and `placement` chooses among them, in `rack_count`
    racks. Raises UsageError if `placement` returns a node that is not a candidate.
    """

    def get_sort_key(node: int) -> tuple[bool, bytes]:
        return node != writer, hashlib.blake2b(repr((seed, block.id, node)).encode(), digest_size=8).digest()

    policy = placement or (choose_least_used_rack_node if block.is_erasure_coded else choose_rack_aware_node)
    holders = list(block.nodes)
    candidates = sorted(set(live_nodes) - set(holders), key=get_sort_key)
    while candidates and len(holders) < block.scheme.total_count:
        choice = policy(candidates.copy(), holders.copy(), lambda node: node % rack_count)
        if choice not in candidates:
            raise UsageError(
                f"The placement function chose {choice!r} for block {block.id}, but it must return one of "
                f"the candidates {candidates}: the live nodes that do not hold the block yet."
            )
        holders.append(candidates.pop(candidates.index(choice)))
    return holders[len(block.nodes) :]
