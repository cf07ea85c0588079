"""Assign vertices to workers. An edge between two workers carries its messages over the network.

Each `partition_by_*` function returns an array with the worker index of each vertex.
"""

import math
from collections import Counter
from collections.abc import Callable
from numbers import Integral
from typing import Any

import numpy as np

from mrlab.errors import ShapeError
from mrlab.pregel.arrays import Array
from mrlab.pregel.graph import Graph
from mrlab.shuffle.keys import hash_keys, normalize_keys

type Partitioner = Callable[[Any, int], int]
REFINEMENT_PASSES = 4
MAX_IMBALANCE = 1.05  # the maximum partition size, relative to the mean


def hash_ids_to_workers(ids: list[Any], workers: int) -> Array:
    return np.array(hash_keys(normalize_keys(ids)), np.int64) % workers


def partition_by_hash(graph: Graph, workers: int) -> Array:
    """Partition by id hash, which balances the vertices and ignores the edges."""
    return hash_ids_to_workers(graph.ids, workers)


def partition_by_range(graph: Graph, workers: int) -> Array:
    """Split the sorted ids into equal ranges, which cuts few edges if neighbours have similar ids."""
    return np.arange(len(graph)) * workers // max(1, len(graph))


def partition_by_locality(graph: Graph, workers: int) -> Array:
    """Split a breadth-first order evenly, then move each vertex to the worker with most of its neighbours."""
    symmetric = graph.symmetrize_edges()
    bounds = symmetric.get_edge_offsets().tolist()
    targets = symmetric.targets.tolist()
    neighbours = [targets[bounds[v] : bounds[v + 1]] for v in range(len(graph))]
    traversal, owners = _traverse_breadth_first(neighbours), [0] * len(graph)
    for index, vertex in enumerate(traversal):
        owners[vertex] = index * workers // len(graph)
    sizes, capacity = Counter(owners), math.ceil(MAX_IMBALANCE * len(graph) / workers)
    for vertex in traversal * REFINEMENT_PASSES:
        current_owner, votes = owners[vertex], Counter(map(owners.__getitem__, neighbours[vertex]))
        best = max(
            (worker for worker in votes if sizes[worker] < capacity),
            key=votes.__getitem__,
            default=current_owner,
        )
        if votes[best] > votes[current_owner]:
            sizes.update({current_owner: -1, best: 1})
            owners[vertex] = best
    return np.array(owners, np.int64)


def _traverse_breadth_first(neighbours: list[list[int]]) -> list[int]:
    """Return all vertices in breadth-first order. Starting at a minimum-degree vertex improves locality."""
    traversal: list[int] = []
    visited = [False] * len(neighbours)
    for start in sorted(range(len(neighbours)), key=lambda vertex: len(neighbours[vertex])):
        queue, visited[start] = [] if visited[start] else [start], True
        for vertex in queue:
            for neighbour in neighbours[vertex]:
                if not visited[neighbour]:
                    visited[neighbour] = True
                    queue.append(neighbour)
        traversal += queue
    return traversal


def partition_by_function(partitioner: Partitioner, ids: list[Any], workers: int) -> Array:
    """Call the user's `partitioner` on `ids`. Raise `ShapeError` unless it returns valid worker indexes."""
    try:
        owners = [partitioner(vertex_id, workers) for vertex_id in ids]
    except StopIteration as stop:  # an enclosing iterator would treat it as its own end
        raise ShapeError(
            "The partitioner raised StopIteration: next() was called on an exhausted iterator."
        ) from stop
    for vertex, owner in zip(ids, owners, strict=True):
        if not isinstance(owner, Integral) or not 0 <= int(owner) < workers:
            raise ShapeError(
                f"The partitioner put vertex {vertex!r} on worker {owner!r}, but the workers are 0 to "
                f"{workers - 1}.",
                hint="Return a value modulo the worker count, such as number % workers.",
            )
    return np.array(owners, np.int64)


PARTITIONERS = {"hash": partition_by_hash, "range": partition_by_range, "locality": partition_by_locality}
