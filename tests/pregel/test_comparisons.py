import networkx as nx
import pytest

from mrlab import datasets, pregel
from tests.pregel.graphs import make_inline_cluster, make_random_edges


def test_pagerank_implementations_match_networkx():
    edges = [(f"v{a}", f"v{b}") for a, b, _ in make_random_edges(2, 10, 14)] + [("lonely", "v0")]
    graph = nx.DiGraph(edges)
    assert 0 in dict(graph.out_degree).values() and 0 in dict(graph.in_degree).values()
    expected = pytest.approx(nx.pagerank(graph, alpha=0.3, tol=1e-14), rel=1e-4)
    assert pregel.pagerank_on_one_thread(edges, 0.3, 8) == expected
    for implementation in (pregel.pagerank_as_jobs, pregel.pagerank_as_rdds):
        assert implementation(edges, 0.3, 8, make_inline_cluster(nodes=2)).output == expected


def test_only_mapreduce_rereads_graph_in_each_iteration():
    short_run, long_run = (
        pregel.compare_engines(datasets.random_graph(60, 400), n, make_inline_cluster()) for n in (2, 4)
    )
    growth = long_run["input bytes read"] / short_run["input bytes read"]
    assert growth["MapReduce"] == pytest.approx(2, rel=0.1) and growth["RDDs"] == growth["Pregel"] == 1
    for column in ("bytes shuffled", "bytes over the network"):
        assert long_run[column]["MapReduce"] > long_run[column]["RDDs"] > long_run[column]["Pregel"] > 0


def test_against_one_thread_reports_one_row_per_configuration():
    table = pregel.against_one_thread(datasets.random_graph(60, 400), nodes=[1, 2], iterations=2)
    assert table.index.tolist() == ["one thread", "1 node", "2 nodes"]
    assert (table["bytes between workers"] > 0).tolist() == [False, False, True]
