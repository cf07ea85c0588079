"""The driver's graph representation: vertices indexed in id order, and edges as arrays of indexes."""

import reprlib
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence, Sized
from functools import cached_property
from itertools import count, islice
from operator import itemgetter
from typing import Any, TypeGuard

import numpy as np

from mrlab.errors import InputError, UsageError
from mrlab.pregel.arrays import Array, find_run_starts, make_object_array, union_sorted
from mrlab.pregel.edge_endpoints import find_named_endpoints
from mrlab.serialization.record_serializer import RecordSerializer
from mrlab.shuffle.keys import normalize_key, normalize_keys, sort_indexes
from mrlab.storage.iterables import limit_iterable

MAX_EDGES, MAX_VERTICES = 50_000_000, 10_000_000
CHUNK_SIZE = 65_536  # edges per chunk, so that only vertex indexes are in memory for the whole input
OUT, IN = 1, 2  # the direction bits in the edge values of `Graph.symmetrize_edges`

type Column = list[Any] | Array


class Graph:
    """An immutable copy of a graph.

    edges     `(source, target)` or `(source, target, weight)`; duplicates keep the minimum weight
    vertices  additional ids, such as those of isolated vertices
    directed  False makes every edge count in both directions

    Raises `InputError` for a malformed edge, or if the graph exceeds `MAX_EDGES` or `MAX_VERTICES`.

    >>> Graph([("a", "b"), ("b", "c"), ("a", "b")], vertices=["alone"])
    <Graph of 4 vertices and 2 directed edges; 1 repeated edge was merged>
    """

    ids: list[Any]  # sorted; a vertex's index is its position in this list
    possible_weights: tuple[str, ...] = ()  # the input's numeric attributes, if none is named "weight"

    def __init__(
        self, edges: Iterable[Any] = (), vertices: Iterable[Any] = (), directed: bool = True
    ) -> None:
        self.directed = directed
        check_size(len(edges) if isinstance(edges, Sized) else 0)
        weights: list[Any] = []
        endpoints = self._assign_indexes(_read_chunks(iter(limit_iterable(edges)), weights), vertices)
        if weights and all(type(weight) is dict and "weight" in weight for weight in weights):
            weights = [weight["weight"] for weight in weights]  # as NetworkX lists its edges
        self._store_input_edges(*endpoints, weights or None)

    @classmethod
    def from_columns(
        cls,
        sources: Column,
        targets: Column,
        weights: Column | None = None,
        directed: bool = True,
        *,
        vertices: Collection[Any] = (),
        undirected_indexes: Sequence[int] = (),
    ) -> Graph:
        """Build a graph from parallel columns. The edges at `undirected_indexes` count both ways."""
        check_size(len(sources))
        graph = cls(directed=directed and not 0 < len(sources) == len(undirected_indexes))
        if (
            not vertices and _are_integers(sources) and _are_integers(targets)
        ):  # NumPy indexes these without a dict
            ids = union_sorted(union_sorted(sources), union_sorted(targets))
            check_size(0, len(ids))
            graph.ids, endpoints = ids.tolist(), (_find_indexes(sources, ids), _find_indexes(targets, ids))
        else:
            starts = range(0, len(sources), CHUNK_SIZE)
            endpoints = graph._assign_indexes(
                ((sources[i : i + CHUNK_SIZE], targets[i : i + CHUNK_SIZE]) for i in starts), vertices
            )
        if graph.directed and undirected_indexes:
            indexes = np.array(undirected_indexes)
            indexes = indexes[endpoints[0][indexes] != endpoints[1][indexes]]
            endpoints = (
                np.append(endpoints[0], endpoints[1][indexes]),
                np.append(endpoints[1], endpoints[0][indexes]),
            )
            weights = None if weights is None else [*weights, *(weights[index] for index in indexes)]
        graph._store_input_edges(*endpoints, weights)
        return graph

    def _assign_indexes(
        self, chunks: Iterable[tuple[Column, Column]], extra_vertices: Iterable[Any]
    ) -> tuple[Array, Array]:
        """Set `ids`, and return the sources and the targets as indexes into it."""
        first_seen_indexes: defaultdict[Any, int] = defaultdict(
            count().__next__
        )  # in order of first occurrence

        def to_indexes(ids: Column) -> Array:
            ids = ids.tolist() if isinstance(ids, np.ndarray) else ids
            try:
                numbers = np.fromiter(map(first_seen_indexes.__getitem__, ids), np.int32, len(ids))
            except TypeError:
                normalize_keys(ids)  # raises an error that names the invalid id
                raise
            check_size(0, len(first_seen_indexes))
            return numbers

        endpoints = [(to_indexes(sources), to_indexes(targets)) for sources, targets in chunks]
        to_indexes(list(limit_iterable(extra_vertices)))
        ids = [
            vertex_id.item() if isinstance(vertex_id, np.generic) else vertex_id
            for vertex_id in first_seen_indexes
        ]
        order = _argsort_ids(ids)
        self.ids = list(map(ids.__getitem__, order))
        indexes = np.argsort(order).astype(np.int32)
        sources, targets = (
            np.concatenate([indexes[:0], *(indexes[end[i]] for end in endpoints)]) for i in (0, 1)
        )
        return sources, targets

    def _store_input_edges(self, sources: Array, targets: Array, weights: Column | None) -> None:
        input_count, values = len(sources), None if weights is None else _make_weight_array(weights)
        if not self.directed:
            sources, targets = np.concatenate([sources, targets]), np.concatenate([targets, sources])
            values = None if values is None else np.concatenate([values, values])
        self._set_edges(_encode_edges(sources, targets), values)
        distinct_count = len(self.sources) if self.directed else int((self.sources <= self.targets).sum())
        self.repeated = input_count - distinct_count

    def _set_edges(self, edge_codes: Array, weights: Array | None, merge: np.ufunc = np.fmin) -> None:
        """Sort and deduplicate the edges. `merge` combines numeric weights; otherwise the first is used."""
        if weights is None:
            edge_codes = union_sorted(edge_codes)
        else:
            order = edge_codes.argsort(kind="stable" if weights.dtype == object else None)
            edge_codes, weights = edge_codes[order], weights[order]
            starts = find_run_starts(edge_codes)
            edge_codes, weights = (
                edge_codes[starts],
                weights[starts] if weights.dtype == object else merge.reduceat(weights, starts),
            )
        self.sources, self.targets, self.weights = (
            (edge_codes >> 32).astype(np.int32),
            edge_codes.astype(np.int32),
            weights,
        )

    def _copy_with_edges(self, edge_codes: Array, weights: Array | None, merge: np.ufunc = np.fmin) -> Graph:
        graph = Graph(directed=self.directed)
        graph.ids, graph.possible_weights = self.ids, self.possible_weights
        graph._set_edges(edge_codes, weights, merge)
        return graph

    def get_edge_offsets(self) -> Array:
        """Return CSR offsets: the edges of vertex `v` are those from `offsets[v]` to `offsets[v + 1]`."""
        return self.sources.searchsorted(np.arange(len(self) + 1, dtype=np.int32))

    def reverse_edges(self) -> Graph:
        """Return a graph with the same vertices and every edge reversed."""
        return self._copy_with_edges(_encode_edges(self.targets, self.sources), self.weights)

    def symmetrize_edges(self) -> Graph:
        """Return a graph with an edge to each neighbour, valued by its original direction: OUT, IN or both.

        >>> Graph([(0, 1), (1, 0), (1, 2), (2, 2)]).symmetrize_edges().edges()
        [(0, 1, 3), (1, 0, 3), (1, 2, 1), (2, 1, 2)]
        """
        is_not_loop = self.sources != self.targets
        sources, targets = self.sources[is_not_loop], self.targets[is_not_loop]
        edge_codes = np.concatenate([_encode_edges(sources, targets), _encode_edges(targets, sources)])
        return self._copy_with_edges(
            edge_codes, np.repeat(np.array([OUT, IN], np.int64), len(sources)), np.bitwise_or
        )

    def edges(self) -> list[tuple[Any, ...]]:
        """Return every directed edge, with its weight if the graph is weighted."""
        ids = make_object_array(self.ids)
        columns = [ids[self.sources], ids[self.targets], *([] if self.weights is None else [self.weights])]
        return list(zip(*(column.tolist() for column in columns), strict=True))

    @cached_property
    def serializer(self) -> RecordSerializer:
        """A serializer that has registered the user-defined classes in the ids and the edge values."""
        serializer = RecordSerializer(learning=True)
        serializer.dumps(self.ids)
        if self.weights is not None and self.weights.dtype == object:
            serializer.dumps(self.weights.tolist())
        return serializer

    def check_vertex(self, role: str, vertex: Any) -> None:
        """Raise `UsageError` if `vertex`, passed as the parameter `role`, is not in the graph."""
        normalize_key(vertex)
        if vertex not in set(self.ids):
            similar_ids = [vertex_id for vertex_id in self.ids if str(vertex_id) == str(vertex)]
            hint = (
                f"Did you mean {similar_ids[0]!r}?"
                if similar_ids
                else f"Its vertices are {reprlib.repr(self.ids)}."
            )
            raise UsageError(f"The {role} {vertex!r} is not a vertex of this graph. {hint}")

    def __len__(self) -> int:
        return len(self.ids)

    def __repr__(self) -> str:
        merge_batches = (
            f"; {self.repeated:,} repeated {'edge was' if self.repeated == 1 else 'edges were'} merged"
        )
        size = f"{len(self):,} vertices and {len(self.sources):,} directed edges"
        names = ", ".join(self.possible_weights)
        is_unweighted = self.weights is None or (self.weights.dtype != object and (self.weights == 1).all())
        unused = f"; no weights, so {names} went unused" if is_unweighted else f"; edge values: {names}"
        return f"<Graph of {size}{merge_batches * bool(self.repeated)}{unused * bool(self.possible_weights)}>"


def check_size(edge_count: int, vertex_count: int = 0) -> None:
    """Raise `InputError` if `edge_count` or `vertex_count` exceeds its limit."""
    for size, maximum, noun in [(edge_count, MAX_EDGES, "edges"), (vertex_count, MAX_VERTICES, "vertices")]:
        if size > maximum:
            raise InputError(
                f"This graph has more than {maximum:,} {noun}, which is the limit: it is indexed and "
                "partitioned in this process's memory.",
                hint="Try a sample of it, or RDDs, which spill to disk.",
            )


def sort_ids(ids: list[Any]) -> list[Any]:
    """Return `ids` in the shuffle's sort order, which also covers mixed types."""
    return list(map(ids.__getitem__, _argsort_ids(ids)))


def _argsort_ids(ids: list[Any]) -> list[int]:
    return sort_indexes(range(len(ids)), normalize_keys(ids))


def _are_integers(column: Column) -> TypeGuard[Array]:
    return isinstance(column, np.ndarray) and column.dtype.kind == "i"


def _find_indexes(column: Array, ids: Array) -> Array:
    """Return each value's index in the sorted `ids`. Searching in sorted order improves cache locality."""
    indexes = np.empty(len(column), np.int32)
    for start in range(0, len(column), CHUNK_SIZE):
        order = start + column[start : start + CHUNK_SIZE].argsort()
        indexes[order] = ids.searchsorted(column[order])
    return indexes


def _encode_edges(sources: Array, targets: Array) -> Array:
    """Pack each edge into one integer, which sorts by source and then by target."""
    edge_codes = sources.astype(np.int64)
    edge_codes <<= 32
    edge_codes |= targets
    return edge_codes


def _read_chunks(edges: Iterator[Any], weights: list[Any]) -> Iterator[tuple[Column, Column]]:
    """Yield columns of sources and targets. If any edge is weighted, fill `weights` for every edge."""
    edge_count = 0
    while chunk := list(islice(edges, CHUNK_SIZE)):
        if not _are_edges(chunk):
            index = next(i for i, edge in enumerate(chunk) if not _are_edges([edge]))
            raise InputError(
                f"Edge {edge_count + index:,} is {reprlib.repr(chunk[index])}, "
                "but an edge is (source, target) or (source, target, weight)."
            )
        if not edge_count:
            _reject_header_row(chunk)
        if weights or 3 in map(len, chunk):
            weights += [1] * (edge_count - len(weights)) + [
                edge[2] if len(edge) == 3 else 1 for edge in chunk
            ]
        check_size(edge_count := edge_count + len(chunk))
        yield list(map(itemgetter(0), chunk)), list(map(itemgetter(1), chunk))


def _reject_header_row(edges: list[Any]) -> None:
    """Raise if the first edge is a header, as in `list(csv.reader(file))`."""
    first = edges[0]
    if len(edges) > 1 and all(type(name) is str for name in first) and find_named_endpoints(first):
        ids = [vertex for edge in edges[1:] for vertex in edge[:2] if type(vertex) is str]
        if set(first).isdisjoint(ids):
            raise InputError(
                f"Edge 0 is {first!r}, which looks like a header.",
                hint="Pass edges[1:] to skip it. If it is an edge, move it to another index.",
            )


def _are_edges(edges: list[Any]) -> bool:
    sequences = all(issubclass(kind, (tuple, list)) for kind in set(map(type, edges)))
    return sequences and set(map(len, edges)) <= {2, 3}


def _make_weight_array(weights: Column) -> Array:
    """Return a numeric array if all `weights` are numbers, and otherwise an object array of copies."""
    if isinstance(weights, np.ndarray):
        if weights.dtype in (np.int64, np.float64):
            return weights
        weights = weights.tolist()
    if all(issubclass(kind, (int, float, np.number)) for kind in set(map(type, weights))):
        array = np.array(weights)
        return array.astype(np.int64) if array.dtype.kind in "iu" and array.itemsize < 8 else array
    serializer = RecordSerializer(learning=True)
    return make_object_array(serializer.loads(serializer.dumps(weights)))
