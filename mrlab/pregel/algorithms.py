"""Graph algorithms as vertex programs. The first six follow LDBC Graphalytics' definitions.

Each takes a `graph` in any form that `pregel.run` accepts, passes `options` such as `cluster=` or
`recovery=` on to `pregel.run`, and returns a `PregelRun` whose `output` maps vertex ids to results.
"""

import math
import operator
from collections import Counter
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import Any

import numpy as np

from mrlab.errors import InputError
from mrlab.pregel.conversion import as_graph
from mrlab.pregel.graph import IN, OUT, Graph, sort_ids
from mrlab.pregel.job import run
from mrlab.pregel.master import MasterStep
from mrlab.pregel.results import PregelRun
from mrlab.pregel.settings import MAX_SUPERSTEPS
from mrlab.pregel.vertex import Vertex
from mrlab.pregel.vertex_arrays import Messages, Vertices
from mrlab.shuffle.keys import get_sort_rank, normalize_key
from mrlab.validation import validate_integer, validate_number

DEFAULT_ITERATIONS, MAX_ITERATIONS = 20, 1000


def pagerank(
    graph: Any,
    damping: float = 0.85,
    iterations: int | None = None,
    tolerance: float | None = None,
    **options: Any,
) -> PregelRun:
    """Return a run that gives each vertex of `graph` its PageRank. Ranks sum to 1, and weights are ignored.

    damping     the probability of following an edge, from 0 to 1
    iterations  the maximum number of iterations: by default 20, or 1,000 with `tolerance`
    tolerance   stop once an iteration changes the ranks by at most this much in total

    Raises `UsageError` if one of these is out of range.
    """
    graph, damping = as_graph(graph), validate_number("damping", damping, 0, 1)
    default_iterations = DEFAULT_ITERATIONS if tolerance is None else MAX_ITERATIONS
    iterations = validate_integer(
        "iterations", default_iterations if iterations is None else iterations, 0, MAX_SUPERSTEPS - 1
    )
    if tolerance is not None:
        options = {
            "master": partial(halt_on_convergence, tolerance=validate_number("tolerance", tolerance, 0))
        } | options
    program = partial(
        update_rank, damping=damping, last_superstep=iterations if tolerance is None else math.inf
    )
    aggregators = dict.fromkeys(("stranded", "change"), operator.add)
    engine_options = {"combiner": operator.add, "aggregators": aggregators, "arrays": True}
    return run(
        graph,
        program,
        1 / max(1, len(graph)),
        **_with_defaults(options, name="PageRank", max_supersteps=iterations + 1, **engine_options),
    )


def update_rank(vertices: Vertices, messages: Messages, damping: float, last_superstep: float) -> None:
    """Run one iteration. The "stranded" aggregator spreads the rank of dangling vertices evenly."""
    vertex_count, degree = vertices.num_vertices, vertices.out_degree
    if vertices.superstep:
        received = messages.sum() + vertices.aggregated("stranded") / vertex_count
        rank = (1 - damping) / vertex_count + damping * received
        vertices.aggregate("change", float(np.abs(rank - vertices.value).sum()))
        vertices.value = rank
    if vertices.superstep < last_superstep:
        vertices.send_to_neighbors(vertices.value / np.maximum(degree, 1))
        vertices.aggregate("stranded", float(vertices.value[degree == 0].sum()))
    else:
        vertices.vote_to_halt()


def halt_on_convergence(step: MasterStep, tolerance: float) -> None:
    """Halt the job once the total change of rank in an iteration is at most `tolerance`."""
    if step.aggregated("change", math.inf) <= tolerance:
        step.halt()


def bfs(graph: Any, source: Any, **options: Any) -> PregelRun:
    """Return a run that gives each vertex of `graph` its hop count from `source`, or `math.inf`.

    Raises `UsageError` if `source` is not a vertex.
    """
    (graph := as_graph(graph)).check_vertex("source", source)
    program = partial(count_hops, source=source)
    return run(graph, program, math.inf, **_with_defaults(options, name="Breadth-first search", combiner=min))


def count_hops(vertex: Vertex, messages: list[int], source: Any) -> None:
    if vertex.value == math.inf and (messages or vertex.id == source):
        vertex.value = min(messages, default=0)
        vertex.send_to_neighbors(vertex.value + 1)
    vertex.vote_to_halt()


def shortest_paths(graph: Any, source: Any, **options: Any) -> PregelRun:
    """Return a run that gives each vertex of `graph` its distance from `source`, or `math.inf`.

    An edge without a weight counts 1. Raises `UsageError` if `source` is not a vertex, `InputError` if the
    weights are ambiguous or not numbers, and `JobFailed` if a negative cycle is reachable.
    """
    (graph := as_graph(graph)).check_vertex("source", source)
    if graph.possible_weights:
        raise InputError(
            f"The edges have no 'weight', but they have numbers in {list(graph.possible_weights)}.",
            hint="Rename one to 'weight', or name it in read_edges(path, weight=...). To count hops, use "
            "bfs.",
        )
    weights = np.zeros(0) if graph.weights is None else graph.weights
    if weights.dtype == object or np.isnan(weights).any():
        for edge_source, edge_target, weight in graph.edges():
            if not hasattr(weight, "__float__") or math.isnan(weight):
                hint = "For a NetworkX graph G, pass G itself." * isinstance(weight, dict)
                raise InputError(
                    f"The edge from {edge_source!r} to {edge_target!r} has the weight {weight!r}, "
                    "which is not a number.",
                    hint=hint,
                )
    # No path without a cycle is shorter than all the negative edges together. Doubling allows for rounding.
    program = partial(relax_edges, source=source, lower_bound=2 * sum(weights[weights < 0].tolist()))
    return run(graph, program, math.inf, **_with_defaults(options, name="Shortest paths", combiner=min))


def relax_edges(vertex: Vertex, messages: list[float], source: Any, lower_bound: float) -> None:
    """Bellman-Ford: after superstep k, every path of up to k edges has been considered."""
    best = min(messages, default=0 if vertex.id == source else math.inf)
    if best < vertex.value:
        if best < lower_bound or vertex.superstep >= vertex.num_vertices:
            raise InputError(
                f"The graph has a negative cycle: the path from {source!r} to {vertex.id!r} gets shorter "
                "with every traversal of the cycle.",
                hint="Check the weights. In an undirected graph, one negative edge is already such a cycle.",
            )
        vertex.value = best
        for target, weight in vertex.edges.items():
            vertex.send(target, best + weight)
    vertex.vote_to_halt()


def connected_components(graph: Any, **options: Any) -> PregelRun:
    """Return a run that labels each vertex of `graph` with the minimum id in its weak component."""
    graph = as_graph(graph)
    select_minimum = _get_min_id_function(graph)
    options = _with_defaults(options, name="Connected components", combiner=select_minimum)
    return run(
        graph.symmetrize_edges(),
        partial(propagate_extremum, select_extremum=select_minimum),
        get_own_id,
        **options,
    )


def maximum_value(graph: Any, initial: Any = None, **options: Any) -> PregelRun:
    """Return a run that gives each vertex of `graph` the maximum initial value that reaches it.

    `initial` is a dict or a function from vertex id to value. By default a vertex starts with its id.
    """
    initial_value = (
        get_own_id if initial is None else initial.__getitem__ if isinstance(initial, dict) else initial
    )
    return run(
        graph,
        partial(propagate_extremum, select_extremum=max),
        initial_value,
        **_with_defaults(options, name="Maximum value", combiner=max),
    )


def propagate_extremum(vertex: Vertex, messages: list[Any], select_extremum: Callable[..., Any]) -> None:
    """Adopt the minimum or maximum, as `select_extremum` defines it, and forward it when it changes."""
    best = select_extremum([vertex.value, *messages])
    if vertex.superstep == 0 or best != vertex.value:
        vertex.value = best
        vertex.send_to_neighbors(best)
    vertex.vote_to_halt()


def label_propagation(graph: Any, iterations: int = 10, **options: Any) -> PregelRun:
    """Return a run that labels each vertex of `graph` with its community.

    In each of the `iterations`, a vertex adopts its neighbours' most frequent label, the minimum on a tie.
    """
    graph, iterations = as_graph(graph), validate_integer("iterations", iterations, 0, MAX_SUPERSTEPS - 1)
    program = partial(
        adopt_label,
        last_superstep=iterations,
        select_minimum=_get_min_id_function(graph),
        directed=graph.directed,
    )
    options = _with_defaults(options, name="Label propagation", max_supersteps=iterations + 1)
    return run(graph.symmetrize_edges(), program, get_own_id, **options)


def adopt_label(
    vertex: Vertex,
    messages: list[Any],
    last_superstep: int,
    select_minimum: Callable[..., Any],
    directed: bool,
) -> None:
    if votes := Counter(messages):
        max_vote_count = max(votes.values())
        vertex.value = select_minimum(
            [label for label, vote_count in votes.items() if vote_count == max_vote_count]
        )
    if vertex.superstep < last_superstep:
        vertex.send_to_neighbors(vertex.value)
        for neighbor, direction_bits in vertex.edges.items() if directed else ():
            if direction_bits == OUT | IN:  # a reciprocal edge counts twice
                vertex.send(neighbor, vertex.value)
    vertex.vote_to_halt()


def clustering(graph: Any, **options: Any) -> PregelRun:
    """Return a run that gives each vertex of `graph` its local clustering coefficient."""
    return run(
        as_graph(graph).symmetrize_edges(), count_triangles, 0.0, **_with_defaults(options, name="Clustering")
    )


def count_triangles(vertex: Vertex, messages: list[tuple[Any, ...]]) -> None:
    if vertex.superstep == 0:
        vertex.send_to_neighbors(
            tuple(target for target, direction_bits in vertex.edges.items() if direction_bits & OUT)
        )
    elif (neighbor_count := len(neighbors := set(vertex.neighbors))) > 1:
        vertex.value = sum(len(neighbors.intersection(neighbor_targets)) for neighbor_targets in messages) / (
            neighbor_count * (neighbor_count - 1)
        )
    vertex.vote_to_halt()


def transitive_closure(graph: Any, **options: Any) -> PregelRun:
    """Return a run that gives each vertex of `graph` the sorted list of vertices reachable from it.

    A vertex is in its own list only if it is on a cycle.
    """
    return run(
        as_graph(graph).reverse_edges(),
        propagate_reachable_ids,
        [],
        **_with_defaults(options, name="Transitive closure"),
    )


def propagate_reachable_ids(vertex: Vertex, messages: list[tuple[Any, ...]]) -> None:
    """Send newly reachable ids along the reversed edges, to the vertices that can reach this one."""
    if vertex.superstep == 0:
        vertex.send_to_neighbors((vertex.id,))
    elif new_ids := sort_ids(list(set().union(*messages).difference(vertex.value))):
        vertex.value = sort_ids(vertex.value + new_ids)
        vertex.send_to_neighbors(tuple(new_ids))
    vertex.vote_to_halt()


def get_own_id(vertex_id: Any) -> Any:
    return vertex_id


def _with_defaults(options: dict[str, Any], **defaults: Any) -> dict[str, Any]:
    """Let `options` override `defaults`, so that a caller can measure the effect of `combiner=None`."""
    return defaults | options


def _get_min_id_function(graph: Graph) -> Callable[..., Any]:
    """Return `min`, keyed by the shuffle's sort order if Python cannot compare the ids of `graph`."""
    with suppress(TypeError):
        if all(map(operator.lt, graph.ids, graph.ids[1:], strict=False)):
            return min
    return partial(min, key=_get_id_sort_key)


def _get_id_sort_key(vertex_id: Any) -> Any:
    return get_sort_rank(normalize_key(vertex_id))
