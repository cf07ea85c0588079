import operator
import tracemalloc
from itertools import count

import numpy as np
import pytest

import mrlab
from mrlab import faults, pregel
from mrlab.pregel import graph
from mrlab.pregel.conversion import as_graph
from tests.pregel.graphs import make_inline_cluster, make_random_edges, run_reference_pregel, use_all_features

AGGREGATORS = {"total": operator.add}


@pytest.mark.parametrize("buffer_size", [1, 3000])
@pytest.mark.parametrize("combiner", [None, operator.add])
def test_spilled_messages_are_delivered_exactly_once(buffer_size, combiner):
    edges = make_random_edges(buffer_size, 30, 120)
    options = {"aggregators": AGGREGATORS, "combiner": combiner, "workers": 2, "checkpoint_every": 2}
    cluster = make_inline_cluster(faults=[faults.Crash(after="superstep2-1")])
    run = pregel.run(edges, use_all_features, int, buffer_size=buffer_size, cluster=cluster, **options)
    values, active_counts = run_reference_pregel(edges, use_all_features, int)
    assert (run.output, run.supersteps()["active"].tolist()) == (values, active_counts)
    assert run.counters["SPILLED_MESSAGES"] and "exceeding buffer_size" in run.explain()


def add_and_remove_vertices(vertex, messages):
    vertex.value.append(sorted(messages))
    if vertex.superstep < 3:
        vertex.send_to_neighbors([vertex.id])
        vertex.send((vertex.id * 7 + vertex.superstep) % 40, [-vertex.id])
        if vertex.id % 5 == vertex.superstep:
            vertex.remove_vertex(vertex.id)
    vertex.vote_to_halt()


@pytest.mark.parametrize("missing", ["create", "ignore"])
def test_buffer_size_does_not_affect_program_with_mutations(missing):
    def summarize_run(run):
        records = [
            record | {name: sorted(record[name]) for name in ("inbox", "outbox")}
            for record in run.records("compute")
        ]
        return run.output, records, run.supersteps()[["active", "changed", "sent"]].to_dict()

    run = pregel.run(
        make_random_edges(0, 25, 70),
        add_and_remove_vertices,
        [],
        missing=missing,
        workers=2,
        cluster=make_inline_cluster(),
    )
    assert not run.counters["SPILLED_MESSAGES"]
    assert (
        summarize_run(run.what_if(buffer_size=1))
        == summarize_run(run)
        == summarize_run(run.what_if(buffer_size=9000))
    )


def send_large_messages(vertex, messages):
    vertex.value = sum(map(len, messages))
    for neighbor in () if vertex.superstep else vertex.neighbors:
        vertex.send(neighbor, f"{neighbor:20000}")
    vertex.vote_to_halt()


def test_peak_memory_is_bounded_by_buffer_size():
    ring = [(v, (v + step) % 400) for v in range(400) for step in range(1, 6)]  # 40 MB of messages
    tracemalloc.start()
    try:
        run = pregel.run(
            ring, send_large_messages, workers=1, buffer_size=2_000_000, cluster=make_inline_cluster()
        )
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert set(run.output.values()) == {100_000} and peak < 10_000_000


def test_weight_in_later_chunk_makes_graph_weighted(monkeypatch):
    monkeypatch.setattr(graph, "CHUNK_SIZE", 2)
    edges = [("d", "a"), ("c", "d"), ("b", "c"), ("a", "b", 7), ("d", "a", 0)]
    assert pregel.Graph(iter(edges)).edges() == [("a", "b", 7), ("b", "c", 1), ("c", "d", 1), ("d", "a", 0)]
    with pytest.raises(mrlab.Error, match="Edge 5 is 'x'"):
        pregel.Graph([*edges, "x"])


@pytest.mark.parametrize(
    ("edges", "limit"),
    [
        ([(0, 1)] * 101, "100 edges"),
        (np.zeros((101, 2)), "100 edges"),
        (((v, -v) for v in count()), "9 vertices"),
    ],
    ids=["list", "array", "endless"],
)
def test_graph_above_size_limit_raises_error(monkeypatch, edges, limit):
    for name, value in {"CHUNK_SIZE": 8, "MAX_EDGES": 100, "MAX_VERTICES": 9}.items():
        monkeypatch.setattr(graph, name, value)
    with pytest.raises(mrlab.Error, match=f"more than {limit}"):
        pregel.pagerank(edges)


@pytest.mark.parametrize("dtype", [np.int8, np.int64, object])
def test_numpy_array_gives_same_graph_as_edge_list(monkeypatch, dtype):
    monkeypatch.setattr(graph, "CHUNK_SIZE", 7)
    edges = [(3 * a - 20, 5 * b, weight) for a, b, weight in make_random_edges(2, 12, 60)]
    minimum_edges = {(a, b): (a, b, weight) for a, b, weight in sorted(edges, reverse=True)}
    assert as_graph(np.array(edges, dtype)).edges() == sorted(minimum_edges.values())
