import json
import math

import networkx as nx
import pytest

from mrlab import JobFailed, pregel
from mrlab.errors import InputError, UsageError
from tests.pregel.graphs import PAPER_EDGES, PAPER_VALUES, make_random_edges

ALGORITHMS = {
    "bfs": lambda graph, parameters: pregel.bfs(graph, parameters["source_vertex"]),
    "sssp": lambda graph, parameters: pregel.shortest_paths(graph, parameters["source_vertex"]),
    "pr": lambda graph, parameters: pregel.pagerank(graph, parameters["damping"], parameters["iterations"]),
    "cdlp": lambda graph, parameters: pregel.label_propagation(graph, parameters["max_iterations"]),
    "wcc": lambda graph, parameters: pregel.connected_components(graph),
    "lcc": lambda graph, parameters: pregel.clustering(graph),
}


def group_by_label(labels):
    return {frozenset(v for v in labels if labels[v] == label) for label in set(labels.values())}


@pytest.mark.parametrize("number", range(24))
def test_algorithms_match_graphalytics_reference_output(shared_data, number):
    directory = shared_data / "graphs" / "graphalytics"
    case = json.loads((directory / "params.json").read_text())["cases"][number]

    def read_rows(name):
        return [line.split() for line in (directory / case[name]).read_text().splitlines() if line.strip()]

    if case["format"] == "adjacency":
        vertices = [int(row[0]) for row in read_rows("input")]
        edges = [(int(row[0]), int(target)) for row in read_rows("input") for target in row[1:]]
    else:
        vertices, edges = (
            [int(v) for (v,) in read_rows("vertices")],
            pregel.read_edges(directory / case["edges"]).edges(),
        )
    output = ALGORITHMS[case["algorithm"]](
        pregel.Graph(edges, vertices, case["directed"]), case["params"]
    ).output
    expected = {
        int(v): math.inf if value == str(2**63 - 1) else float(value) for v, value in read_rows("expected")
    }
    if case["algorithm"] == "wcc":
        assert group_by_label(output) == group_by_label(expected)
    else:
        tolerance = {"pr": {"rel": 1e-4}, "sssp": {"rel": 1e-4}, "lcc": {"abs": 1e-6}}.get(case["algorithm"])
        assert output == (pytest.approx(expected, **tolerance) if tolerance else expected)


def compute_reference_clustering(graph):
    """Use Graphalytics' definition, which differs from NetworkX's for directed graphs."""
    coefficients = {}
    for v in graph:
        neighbors = (set(graph.pred[v]) | set(graph.succ[v])) - {v}
        links = sum(len(neighbors.intersection(graph.succ[u])) - (u in graph.succ[u]) for u in neighbors)
        coefficients[v] = links / (len(neighbors) * (len(neighbors) - 1)) if len(neighbors) > 1 else 0
    return coefficients


def compute_reference_labels(graph, iterations):
    labels = {v: v for v in graph}
    sides = (graph.pred, graph.succ) if graph.is_directed() else (graph.adj,)
    for _ in range(iterations):
        votes = {v: [labels[u] for side in sides for u in side[v] if u != v] for v in graph}
        labels = {v: max(sorted(set(votes[v])), key=votes[v].count, default=labels[v]) for v in graph}
    return labels


def check_against_networkx(graph, reference_graph, source, iterations):
    unreachable = dict.fromkeys(reference_graph, math.inf)
    assert pregel.bfs(graph, source).output == unreachable | nx.single_source_shortest_path_length(
        reference_graph, source
    )
    assert pregel.shortest_paths(graph, source).output == unreachable | nx.single_source_dijkstra_path_length(
        reference_graph, source
    )
    ranks = nx.pagerank(reference_graph, weight=None, tol=1e-15, max_iter=1000)
    assert pregel.pagerank(graph, tolerance=1e-9).output == pytest.approx(ranks, rel=1e-5)
    smallest = {
        v: minimum_id
        for part in nx.weakly_connected_components(reference_graph.to_directed(as_view=True))
        for minimum_id in [min(part)]
        for v in part
    }
    assert pregel.connected_components(graph).output == smallest
    expected = (
        compute_reference_clustering(reference_graph)
        if reference_graph.is_directed()
        else nx.clustering(reference_graph)
    )
    assert pregel.clustering(graph).output == pytest.approx(expected)
    assert pregel.label_propagation(graph, iterations).output == compute_reference_labels(
        reference_graph, iterations
    )


@pytest.mark.parametrize(
    ("name", "graph_type", "source", "size"),
    [("wiki-Vote.txt", nx.DiGraph, 30, 7115), ("ca-GrQc.txt", nx.Graph, 3466, 5242)],
)
def test_snap_graph_results_match_networkx(shared_data, name, graph_type, source, size):
    path = shared_data / "graphs" / "snap" / name
    graph = pregel.read_edges(path, directed=graph_type is nx.DiGraph)
    assert len(graph) == size
    check_against_networkx(graph, nx.read_edgelist(path, nodetype=int, create_using=graph_type), source, 2)


@pytest.mark.parametrize("graph_type", [nx.DiGraph, nx.Graph])
@pytest.mark.parametrize("seed", range(2))
def test_graphs_with_self_loops_weights_and_isolated_vertices_match_networkx(graph_type, seed):
    graph = graph_type()
    graph.add_weighted_edges_from(
        (f"v{a}", f"v{b}", weight) for a, b, weight in make_random_edges(seed, 14, 24)
    )
    graph.add_node("alone")
    check_against_networkx(graph, graph, next(iter(graph)), 3)
    closure = nx.transitive_closure(graph.to_directed(), reflexive=False)
    assert pregel.transitive_closure(graph).output == {v: sorted(closure[v]) for v in graph}


def test_maximum_value_propagates_only_along_edge_direction():
    assert pregel.maximum_value([(1, 5), (5, 2)]).output == {1: 1, 2: 5, 5: 5}
    assert set(pregel.maximum_value(PAPER_EDGES, PAPER_VALUES).output.values()) == {6}


def test_connected_components_accepts_mixed_type_ids():
    assert pregel.connected_components([("a", 1), ((2,), "b")]).output == {1: 1, "a": 1, "b": "b", (2,): "b"}


def test_pagerank_without_convergence_reports_limit():
    assert pregel.pagerank(PAPER_EDGES, iterations=2, tolerance=1e-12).ending == "limit"
    assert pregel.pagerank(PAPER_EDGES).counters["SUPERSTEPS"] == 21
    assert pregel.pagerank(PAPER_EDGES, iterations=0).output == dict.fromkeys("abcd", 0.25)


def test_shortest_paths_accepts_negative_edges_and_rejects_negative_cycle():
    assert pregel.shortest_paths([(0, 1, 5), (0, 2, 2), (1, 2, -4)], 0).output == {0: 0, 1: 5, 2: 1}
    assert pregel.shortest_paths([(0, 1, 1), (2, 3, -1), (3, 2, -1)], 0).output[3] == math.inf
    cycle = [(0, 1, 1), (1, 2, -3), (2, 1, 2)]
    for graph in ([*cycle, (3, 0, -1e9)], pregel.Graph(cycle, vertices=range(5000))):
        with pytest.raises(JobFailed, match="negative cycle") as failure:
            pregel.shortest_paths(graph, 0)
        assert failure.value.run.counters["SUPERSTEPS"] < 20


def test_invalid_source_or_weight_is_named_in_error():
    with pytest.raises(UsageError, match=r"source '1' is not a vertex.*Did you mean 1\?"):
        pregel.bfs([(1, 2)], "1")
    for weight in ("far", math.nan, None):
        with pytest.raises(InputError, match="from 1 to 2 has the weight"):
            pregel.shortest_paths([(1, 2, weight)], 1)
