"""A graph partitioned among workers, and stored where they can read it.

Vertices are reindexed so that each worker has one contiguous range of indexes. A vertex's *slot* is its
offset in that range. The stored graph is immutable, so a process caches it between supersteps.
"""

from dataclasses import dataclass, field
from functools import cached_property, lru_cache
from itertools import pairwise
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np

from mrlab.pregel.arrays import (
    Array,
    concatenate_ranges,
    make_object_array,
    narrow_dtype,
    pack_array,
    unpack_array,
)
from mrlab.pregel.graph import Graph
from mrlab.pregel.routing import MessageRouting
from mrlab.serialization.record_serializer import RecordSerializer
from mrlab.storage.inputs import InputStager
from mrlab.storage.records import Extent


@dataclass(frozen=True)
class StoredGraph:
    """The locations of a partitioned graph's ids and edges."""

    ids: Extent
    edges: tuple[Extent, ...]  # for each worker
    starts: tuple[int, ...]  # each worker's first vertex index, followed by the vertex count
    has_only_builtin_types: bool  # if not, no caching: each attempt has its own copy of user classes

    @property
    def workers(self) -> int:
        return len(self.edges)

    def get_partition_size(self, worker: int) -> int:
        """Return the size of the partition of `worker`, in bytes."""
        fraction = (self.starts[worker + 1] - self.starts[worker]) / max(1, self.starts[-1])
        return self.edges[worker].size + int(self.ids.size * fraction)

    def open_reader(self, serializer: RecordSerializer) -> GraphReader:
        return _get_cached_reader(self) if self.has_only_builtin_types else GraphReader(self, serializer)


class GraphLayout:
    """Partitions a graph and stores it, on the driver. The files are deleted with this object."""

    def __init__(
        self, graph: Graph, owners: Array, workers: int, storage: str | None, method: str | None
    ) -> None:
        self.cache_key = method, workers, storage
        owners = narrow_dtype(owners)
        self.edge_cut = int((owners[graph.sources] != owners[graph.targets]).sum())
        order = np.argsort(owners, kind="stable")
        indexes = narrow_dtype(np.argsort(order))
        starts = np.searchsorted(owners[order], np.arange(workers + 1)).tolist()
        offsets = graph.get_edge_offsets()
        first_edges, degrees = offsets[order], np.diff(offsets)[order]
        self.files = files = InputStager(storage, None, "utf-8")
        files.serializer.merge_classes(graph.serializer)
        with files:
            edges = []
            for start, end in pairwise(starts):
                edge_indexes = concatenate_ranges(first_edges[start:end], degrees[start:end])
                arrays = [
                    narrow_dtype(degrees[start:end]),
                    narrow_dtype(indexes[graph.targets[edge_indexes]]),
                ]
                arrays += [] if graph.weights is None else [graph.weights[edge_indexes]]
                edges.append(files.stage_bytes(files.serializer.dumps(list(map(pack_array, arrays)))))
            ids = files.stage_bytes(files.serializer.dumps(make_object_array(graph.ids)[order].tolist()))
            files.finish_staging()
        self.stored = StoredGraph(
            ids, tuple(edges), tuple(starts), has_only_builtin_types=not files.serializer.classes
        )


# The most recent layout of each live graph, which the next job reuses if it partitions the same way.
layout_cache: WeakKeyDictionary[Graph, GraphLayout] = WeakKeyDictionary()


@dataclass(eq=False)
class PartitionEdges:
    """One partition's out-edges, in CSR form: those of slot `s` are at `offsets[s]:offsets[s + 1]`."""

    ids: Array  # of all vertices
    degrees: Array
    targets: Array  # vertex indexes
    weights: Array | None = None
    offsets: Array = field(init=False)
    has_numeric_weights: bool = field(init=False)

    def __post_init__(self) -> None:
        self.degrees = self.degrees.astype(np.int64)
        self.has_numeric_weights = self.weights is None or self.weights.dtype != object
        self.offsets = np.concatenate([[0], np.cumsum(self.degrees)])

    def get_neighbors(self, slot: int) -> list[Any]:
        offsets = self._offset_list
        return self._target_ids[offsets[slot] : offsets[slot + 1]]

    def get_degree(self, slot: int) -> int:
        return self._offset_list[slot + 1] - self._offset_list[slot]

    def get_weighted_edges(self, slot: int) -> dict[Any, Any]:
        if self.weights is None:
            return dict.fromkeys(self.get_neighbors(slot), 1)
        start, end = self._offset_list[slot : slot + 2]
        return dict(zip(self._target_ids[start:end], self.weights[start:end].tolist()))  # noqa: B905

    @cached_property
    def _offset_list(self) -> list[int]:
        """The offsets as a list, which is faster than an array for access to single elements."""
        return self.offsets.tolist()  # type: ignore[no-any-return]

    @cached_property
    def _target_ids(self) -> list[Any]:
        return self.ids[self.targets].tolist()  # type: ignore[no-any-return]

    @cached_property
    def broadcast_routing(self) -> MessageRouting:
        """The routing when every vertex sends along every edge, as in each superstep of PageRank."""
        return MessageRouting(self.targets, np.repeat(np.arange(len(self.degrees)), self.degrees))


class GraphReader:
    """Reads the parts of a `StoredGraph` on demand, on a worker, and caches them."""

    def __init__(self, stored: StoredGraph, serializer: RecordSerializer) -> None:
        self.stored, self.serializer = stored, serializer
        self._edges: dict[int, PartitionEdges] = {}

    @cached_property
    def ids(self) -> Array:
        return make_object_array(self.serializer.loads(self.stored.ids.read_bytes()))

    @cached_property
    def indexes_by_id(self) -> dict[Any, int]:
        return dict(zip(self.ids.tolist(), range(len(self.ids)), strict=True))

    def get_edges(self, worker: int) -> PartitionEdges:
        if worker not in self._edges:
            arrays = map(unpack_array, self.serializer.loads(self.stored.edges[worker].read_bytes()))
            self._edges[worker] = PartitionEdges(self.ids, *arrays)
        return self._edges[worker]


@lru_cache(maxsize=1)
def _get_cached_reader(stored: StoredGraph) -> GraphReader:
    return GraphReader(stored, RecordSerializer())
