import operator
import random
from dataclasses import dataclass

import numpy as np
import pytest

import mrlab
from mrlab import Cluster, JobFailed, datasets, pregel
from mrlab.errors import ShapeError, UsageError
from mrlab.pregel import master, pages
from tests.jobs import check_trace
from tests.pregel.graphs import (
    PAPER_EDGES,
    PAPER_VALUES,
    make_inline_cluster,
    make_random_edges,
    propagate_maximum,
    run_reference_pregel,
    use_all_features,
)

AGGREGATORS = {"total": operator.add}


def test_maximum_value_example_matches_pregel_paper():
    run = pregel.run(PAPER_EDGES, propagate_maximum, PAPER_VALUES.get)
    assert run.output == dict.fromkeys("abcd", 6)
    changes = [
        (record["superstep"], record["id"], record["after"])
        for record in run.records("compute")
        if record["after"] != record["before"]
    ]
    assert sorted(changes) == [(1, "a", 6), (1, "d", 6), (2, "c", 6)]
    assert run.supersteps()["active"].tolist() == [4, 4, 2, 2]
    assert (run.ending, run.counters["SUPERSTEPS"], run.counters["MESSAGES_SENT"]) == ("halted", 4, 10)
    check_trace(run)


@pytest.mark.parametrize("seed", range(12))
def test_engine_matches_reference_implementation(seed, monkeypatch):
    monkeypatch.setattr(pages, "PAGE_SIZE", 2)
    rng, edges = random.Random(seed), make_random_edges(seed)
    options = {
        "workers": rng.choice([1, 3, 20]),
        "combiner": rng.choice([None, operator.add, lambda a, b: a + b]),
        "partitioner": rng.choice(["hash", "range", "locality", lambda v, workers: v * v % workers]),
        "checkpoint_every": rng.choice([None, 1, 2]),
    }
    run = pregel.run(
        edges,
        use_all_features,
        lambda v: v,
        aggregators=AGGREGATORS,
        cluster=make_inline_cluster(),
        **options,
    )
    assert (run.output, run.supersteps()["active"].tolist()) == run_reference_pregel(
        edges, use_all_features, lambda v: v
    )


def test_message_is_copied_on_send_and_for_each_receiver():
    def compute(vertex, messages):
        if vertex.superstep == 0 and vertex.id == 0:
            vertex.send_to_neighbors(payload := ["egg"])
            payload.append("too late")
        for message in messages:
            message.append(vertex.id)
            vertex.value += message
        vertex.vote_to_halt()

    for combiner in (None, operator.iadd):
        run = pregel.run([(0, 1), (0, 2)], compute, [], workers=1, combiner=combiner)
        assert run.output == {0: [], 1: ["egg", 1], 2: ["egg", 2]}


def test_closure_state_is_not_shared_between_workers_or_supersteps():
    seen = []

    def compute(vertex, messages):
        seen.append(vertex.id)
        vertex.value = len(seen)

    run = pregel.run([(0, 1)], compute, partitioner="range", workers=2, max_supersteps=3)
    assert (run.output, seen) == ({0: 1, 1: 1}, [])


def test_ids_and_edge_values_accept_arbitrary_types():
    @dataclass(frozen=True)
    class Location:
        name: str

    def compute(vertex, messages):
        if vertex.superstep == 0:
            for target, label in vertex.edges.items():
                vertex.send(target, (label, isinstance(vertex.id, Location)))
        vertex.value = messages
        vertex.vote_to_halt()

    edges = [
        (Location("x"), (1, 2), Location("road")),
        ((1.0, 2), None, "rail"),
        (None, Location("x"), "air"),
    ]
    assert pregel.run(edges, compute).output == {
        (1, 2): [(Location("road"), True)],
        None: [("rail", False)],
        Location("x"): [("air", False)],
    }


def test_aggregators_reset_unless_sticky_and_master_can_set_them():
    def compute(vertex, messages):
        vertex.value.append([vertex.aggregated(name) for name in ("each", "all", "order")])
        vertex.aggregate("each", 1)
        vertex.aggregate("all", 1)

    def control_job(step):
        step.set("order", f"go {step.superstep}")
        if step.aggregated("all", 0) >= 12:
            step.halt()

    sums = {"each": operator.add, "all": pregel.Sticky(operator.add), "order": max}
    run = pregel.run(PAPER_EDGES, compute, [], aggregators=sums, master=control_job)
    assert run.output["a"] == [[None, None, "go 0"], [4, 4, "go 1"], [4, 8, "go 2"]]
    assert (run.ending, run.aggregated["all"]) == ("master", 12)


def test_mutations_apply_in_pregel_order_before_next_superstep():
    def compute(vertex, messages):
        if vertex.superstep == 0 and vertex.id == "a":
            vertex.add_edge("b", "new", 7)  # requested first, applied last
            vertex.add_vertex("b", "reborn")
            vertex.add_vertex("b", "second")
            vertex.add_vertex("c", "exists already")
            vertex.remove_vertex("b")
            vertex.remove_vertex("d")
            vertex.remove_edge("c", "b")
            vertex.add_edge("new", "a")
        if vertex.superstep == 1 and vertex.id == "b":
            vertex.send_to_neighbors("welcome")
        if vertex.superstep == 2:
            vertex.value = (vertex.value, vertex.edges, messages, vertex.num_vertices)
            vertex.vote_to_halt()

    for checkpoint_interval in (None, 1):
        assert pregel.run(PAPER_EDGES, compute, str.upper, checkpoint_every=checkpoint_interval).output == {
            "a": ("A", {"b": 1}, [], 4),
            "b": ("reborn", {"new": 7}, [], 4),
            "c": ("C", {"d": 1}, [], 4),
            "new": ("NEW", {"a": 1}, ["welcome"], 4),
        }


def send_to_unknown_vertex(vertex, messages):
    if vertex.superstep == 0 and vertex.id == 0:
        vertex.send(99, 5)
    vertex.value += sum(messages)
    vertex.vote_to_halt()


def send_to_removed_vertex(vertex, messages):
    if vertex.superstep == 0 and vertex.id == 0:
        vertex.remove_vertex(1)
        vertex.send_to_neighbors(5)
    vertex.value += sum(messages)
    vertex.vote_to_halt()


@pytest.mark.parametrize(
    ("compute", "message", "ignored", "created"),
    [
        (
            send_to_unknown_vertex,
            "Vertex 0 sent a message to 99, which is not",
            {0: 1, 1: 1},
            {0: 1, 1: 1, 99: 6},
        ),
        (send_to_removed_vertex, "to 1, which has been removed", {0: 1}, {0: 1, 1: 6}),
    ],
)
def test_message_to_missing_vertex_follows_missing_policy(compute, message, ignored, created):
    with pytest.raises(JobFailed, match=message):
        pregel.run([(0, 1)], compute, 1)
    assert pregel.run([(0, 1)], compute, 1, missing="ignore").output == ignored
    assert pregel.run([(0, 1)], compute, 1, missing="create").output == created


def test_superstep_accesses_only_pages_of_active_vertices(monkeypatch):
    page_accesses, original = [], pages.PagedColumn._get_page
    monkeypatch.setattr(
        pages.PagedColumn, "_get_page", lambda *arguments: page_accesses.append(1) or original(*arguments)
    )

    def count_additional_page_accesses(isolated_count):
        graph, counts = pregel.Graph([(v, v + 1) for v in range(20)], vertices=range(isolated_count)), []
        for limit in (2, 21):
            page_accesses.clear()
            run = pregel.bfs(graph, 0, max_supersteps=limit, cluster=make_inline_cluster())
            counts.append(len(page_accesses))
        assert run.output[20] == 20
        return counts[1] - counts[0]

    assert 0 < count_additional_page_accesses(20_000) == count_additional_page_accesses(100)


def test_array_program_matches_per_vertex_program():
    def relax_edges(vertices, messages):
        best = np.where(vertices.id == 0, 0, messages.min())
        better = best < vertices.value
        vertices.value = np.minimum(best, vertices.value)
        vertices.send_along_edges(vertices.value[vertices.edges.source] + vertices.edges.weight, where=better)
        vertices.vote_to_halt()

    edges = datasets.with_weights(datasets.random_graph(40, 120))
    expected = pregel.shortest_paths(edges, 0)
    for combiner in (None, min, lambda a, b: min(a, b)):
        run = pregel.run(edges, relax_edges, np.inf, arrays=True, combiner=combiner)
        assert run.output == expected.output
        assert run.supersteps()[["active", "sent"]].equals(expected.supersteps()[["active", "sent"]])


def test_array_program_supports_row_values_and_arbitrary_targets():
    def compute(vertices, messages):
        if vertices.superstep == 0:
            vertices.send(0, vertices.value, where=vertices.id > 0)
        else:
            vertices.value = messages.sum() / 2
        vertices.vote_to_halt()

    run = pregel.run([(0, 1), (1, 2)], compute, lambda v: [v, 1], arrays=True, combiner=operator.add)
    assert run.output == {0: [1.5, 1], 1: [1, 1], 2: [2, 1]}


def test_partitioner_determines_edge_cut_and_traffic():
    names = list(range(144))
    random.Random(1).shuffle(names)
    edges = [(names[a], names[b]) for a, b in datasets.grid_graph(12, 12)]
    runs = {
        partitioner: pregel.run(edges, propagate_maximum, 0, partitioner=partitioner)
        for partitioner in ("hash", "range", "locality")
    }
    for run in runs.values():
        owner = {vertex: worker for worker, part in enumerate(run.parts) for vertex, _ in part}
        cut = sum(owner[a] != owner[b] for a, b in edges)
        assert run.counters["EDGE_CUT"] == run.counters["MESSAGES_BETWEEN_WORKERS"] == cut
        assert max(map(len, run.parts)) < 1.25 * 36
    assert runs["locality"].counters["EDGE_CUT"] * 3 < runs["hash"].counters["EDGE_CUT"]
    assert runs["hash"].what_if(partitioner="locality").counters == runs["locality"].counters


def test_max_supersteps_is_reported_before_and_after_saving(tmp_path):
    run = pregel.run(PAPER_EDGES, propagate_maximum, PAPER_VALUES.get, max_supersteps=2)
    for result in (run, mrlab.load(run.save(tmp_path / "run.json"))):
        assert (result.ending, result.output) == ("limit", {"a": 6, "b": 6, "c": 2, "d": 6})
        assert "max_supersteps" in repr(result)
        assert result.explain().count("stopped at max_supersteps=2") == 1
    assert run.what_if(max_supersteps=4).ending == "halted"


def omit_halt_vote(vertex, messages):
    if vertex.id != "c":
        vertex.vote_to_halt()


def send_constant(vertex, messages):
    vertex.send_to_neighbors(1)
    vertex.vote_to_halt()


def send_superstep_number(vertex, messages):
    vertex.send_to_neighbors(vertex.superstep)
    vertex.vote_to_halt()


@pytest.mark.parametrize(
    ("compute", "message"),
    [
        (omit_halt_vote, "still active: 'c'.\nThey have not called"),
        (send_constant, "messages reactivate them"),
        (send_superstep_number, "After 28 supersteps"),
    ],
)
def test_nonterminating_program_fails_with_diagnosis(compute, message, monkeypatch):
    monkeypatch.setattr(master, "MAX_STALLED_SUPERSTEPS", 20)
    with pytest.raises(JobFailed, match=message) as failure:
        pregel.run(PAPER_EDGES, compute)
    assert failure.value.run.counters["SUPERSTEPS"] >= 20


def test_long_job_with_progress_completes(monkeypatch):
    monkeypatch.setattr(master, "MAX_STALLED_SUPERSTEPS", 5)
    assert pregel.bfs([(v, v + 1) for v in range(40)], 0).output[40] == 40


def test_user_error_names_source_line_and_vertex():
    def compute(vertex, messages):
        vertex.value = 1 / len(vertex.neighbors)

    with pytest.raises(JobFailed, match=r"(?s)ZeroDivisionError.*1 / len.*vertex 'end'") as failure:
        pregel.run([("start", "end")], compute)
    assert not failure.value.run.trace.select("rollback")


@pytest.mark.parametrize(
    ("options", "error", "message"),
    [
        ({"compute": lambda vertex: None}, ShapeError, r"\(vertex, messages\)"),
        ({"compute": lambda vertex, messages: 1}, JobFailed, "returns or yields is not used"),
        ({"compute": lambda v, m: v.aggregate("n", 1)}, JobFailed, "no aggregator named 'n'"),
        ({"compute": lambda v, m: v.send([1], 1)}, JobFailed, "cannot be a key"),
        ({"compute": lambda v, m: v.vote_to_halt([True] * 9), "arrays": True}, JobFailed, "9 elements"),
        ({"initial": "text", "arrays": True}, JobFailed, "must give numbers"),
        ({"initial": PAPER_VALUES}, UsageError, "values.get"),
        ({"combiner": sum}, ShapeError, "operator.add"),
        ({"master": lambda step: 1 / 0}, JobFailed, "master's step before superstep 0"),
        ({"partitioner": lambda v, workers: workers}, ShapeError, "workers are 0 to 3"),
        ({"partitioner": lambda v, workers: hash(v) % workers}, mrlab.Error, "hash"),
        ({"partitioner": "metis"}, UsageError, "'locality'"),
        ({"recovery": "none"}, UsageError, "'confined'"),
        ({"checkpoint_every": 0}, UsageError, "at least 1"),
        ({"workers": 1000}, UsageError, "1 to 64"),
    ],
)
def test_invalid_function_or_option_raises_descriptive_error(options, error, message):
    with pytest.raises(error, match=message):
        pregel.run(PAPER_EDGES, **{"compute": propagate_maximum, "initial": 0} | options)


@pytest.mark.parametrize("settings", [{"partitioner": "function"}, {"partitioner": min}, {"splits": 2}])
def test_what_if_rejects_unsupported_settings(settings):
    with pytest.raises(UsageError, match="what_if can"):
        pregel.maximum_value(PAPER_EDGES).what_if(**settings)


def test_empty_graph_gives_empty_output():
    assert pregel.pagerank([]).output == pregel.clustering([]).output == {}
    assert pregel.connected_components(pregel.Graph(vertices=[1]), partitioner="locality").output == {1: 1}


def test_all_executors_give_same_trace():
    distributed = pytest.importorskip("distributed")
    edges = [(f"v{a}", f"v{b}") for a, b in datasets.web_graph(2500, 3)]
    faults = [mrlab.faults.Crash(after="superstep3-1")]
    options = {"dashboard_address": None, "host": "127.0.0.1", "threads_per_worker": 1, "silence_logs": 50}
    with distributed.Client(n_workers=1, **options) as client:
        clusters = [Cluster(executor=executor, faults=faults) for executor in ("inline", "processes", client)]
        for algorithm in (
            pregel.connected_components,
            lambda *a, **k: pregel.pagerank(*a, iterations=4, **k),
        ):
            first, *others = (algorithm(edges, checkpoint_every=2, cluster=cluster) for cluster in clusters)
            assert first.trace.select("rollback")
            for other in others:
                assert (other.output, other.trace.lines()) == (first.output, first.trace.lines())
