"""Check the prose of the two Pregel notebooks against the values that their cells compute."""

import pytest


@pytest.fixture(scope="module")
def vertices(open_lesson):
    return open_lesson("11a")


@pytest.fixture(scope="module")
def cluster(open_lesson):
    return open_lesson("11b")


def get_value_changes(run, vertex):
    calls = run.records("compute")
    return [(t["superstep"], t["after"]) for t in calls if t["id"] == vertex and t["after"] != t["before"]]


def test_maximum_propagates_one_edge_per_superstep(vertices):
    assert vertices.has_text("`a` and `d` learn of the 6 in superstep 1, and `c` in superstep 2")
    assert [get_value_changes(vertices.maximum, vertex) for vertex in "adc"] == [[(1, 6)], [(1, 6)], [(2, 6)]]
    assert (vertices.endless.ending, vertices.endless.output) == ("limit", vertices.maximum.output)


def test_shorter_paths_replace_earlier_distances(vertices):
    assert vertices.has_text("The `inn` goes from 9 to 6, and the `port` from 11 to 8")
    assert get_value_changes(vertices.paths, "inn") == [(1, 9), (3, 6)]
    assert get_value_changes(vertices.paths, "port") == [(2, 11), (4, 8)]


def test_pagerank_loses_dangling_rank_and_converges_as_described(vertices):
    totals = vertices.leaking.supersteps()["total"].tolist()
    assert totals[0] == 1 and totals == sorted(totals, reverse=True) and totals[-1] < 0.7
    coarse, fine = (run.counters["SUPERSTEPS"] - 1 for run in vertices.settled.values())
    assert vertices.has_text(f"a thousandth takes {coarse} rounds") and 1.5 * coarse < fine < 2.5 * coarse


def test_only_mapreduce_rereads_graph_in_every_iteration(cluster):
    read = cluster.engines["input bytes read"]
    assert read["MapReduce"] > 5 * max(read["RDDs"], read["Pregel"])


def test_rollback_affects_healthy_workers_and_confined_recovery_saves_work_more_than_time(cluster):
    rolled_back, confined = cluster.rolled_back, cluster.confined
    assert cluster.has_text("before superstep 3. Towns 4 and 5 forget their distances although their node is")
    assert rolled_back.trace.select("rollback")[0].detail == {"superstep": 3, "workers": [1]}
    updates = [
        (call["id"], event.node)
        for event in rolled_back.trace.select("compute")
        for call in event.data["records"]
        if call["id"] in (4, 5) and call["after"] != call["before"]
    ]
    assert [town for town, _ in updates] == [4, 5, 4, 5] and updates[0][1] == updates[1][1] == 2
    assert confined.usage().wasted < 0.7 * rolled_back.usage().wasted
    assert confined.duration == pytest.approx(rolled_back.duration, rel=0.15)


def test_intermediate_checkpoint_interval_is_fastest_under_crash(cluster):
    assert cluster.intervals.idxmin(axis=1).tolist() == ["never", "every 4"]


def test_hash_partitioning_cuts_three_quarters_of_edges_and_traffic_exceeds_graph_size(cluster):
    cuts = cluster.cuts
    assert cuts.loc["% of edges cut", ["hash", "range"]].tolist() == pytest.approx([75, 75], abs=3)
    assert cuts.loc["% of edges cut", "locality"] < 15
    assert cuts.loc["bytes between workers", "hash"] > 3 * cuts.loc["bytes of the graph", "hash"]


def test_closure_supersteps_follow_longest_path_and_home_ranks_highest(vertices):
    assert vertices.closure.counters["SUPERSTEPS"] == 1 + len(vertices.closure.output["Soho"]) == 4
    ranks = vertices.settled[1e-6].output
    assert max(ranks, key=ranks.get) == "home"


def test_each_job_reads_all_vertices_while_each_superstep_runs_one(cluster):
    assert {town: hops for town, (hops, _) in cluster.towns.items()} == cluster.search.output
    assert cluster.has_text("All eight every time, against one") and set(cluster.towns_read) == {8}
    assert set(cluster.search.supersteps()["active"][1:]) == {1}


def test_barrier_orders_and_batches_messages_and_waits_for_slowest_worker(cluster):
    assert (cluster.in_rounds, set(cluster.as_actors)) == (1, {1, 2})
    assert cluster.sent > cluster.combined == sum(cluster.bundles) and len(cluster.bundles) == 4 * 4
    assert cluster.has_text("Threefold")
    assert cluster.uneven.duration == pytest.approx(3 * cluster.even.duration, rel=0.05)
    assert cluster.rolled_back.output == cluster.search.output
