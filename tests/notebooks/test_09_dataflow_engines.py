import os
import re

import pytest

from mrlab import course
from mrlab.course.kinds.dataflow import count_shuffles


@pytest.fixture(scope="module")
def rdds(open_lesson):
    return open_lesson("09a")


@pytest.fixture(scope="module")
def workflow(open_lesson):
    return open_lesson("09b")


def test_five_operators_form_two_stages_and_shuffle_six_of_seven_pairs(rdds):
    run = rdds.counted
    assert rdds.has_text("Five operators, two stages. Seven pairs were made and six were shuffled")
    assert (len(run.trace.setup.settings["operators"]), len(run.stages())) == (5, 2)
    assert (len(run.records("map")), run.counters["SHUFFLE_RECORDS"]) == (7, 6)


def test_each_action_recomputes_lineage_unless_cached(rdds, capsys):
    rdds.run_cells("lazy")
    assert "splitting" not in capsys.readouterr().out
    for cell, times in {"actions": 4, "cache": 2}.items():
        rdds.run_cells(cell)
        assert capsys.readouterr().out.count("splitting") == times
    assert "skipped" in rdds.second_time[0] and "skipped" in rdds.reused.stages()[0]


def test_shuffle_volume_cache_eviction_and_closure_copies_match_lesson(rdds):
    assert rdds.shuffled["groupByKey, then sum"] > 10 * rdds.shuffled["reduceByKey"]
    assert (len(rdds.older.cached_partitions()), len(rdds.newer.cached_partitions())) == (0, 2)
    assert (rdds.seen, rdds.letters.value) == ([], 21)


def test_dataflow_needs_eight_tasks_and_straggler_adds_wait_time(workflow):
    costs = workflow.both.costs()
    assert sorted(workflow.both.graph.output) == sorted(workflow.both.jobs[-1].output)
    assert list(costs.loc["all tasks"]) == [12, 8]
    assert workflow.has_text("four redundant mappers") and costs.loc["redundant mappers: tasks"].iloc[0] == 4
    increase = (workflow.held_up - costs)["chained jobs"].iloc[:4]
    assert list(increase > 1) == [True, False, False, False]


def test_edge_types_and_preserved_partitioning_match_lesson(workflow):
    edges = [stage["edge"] for stage in workflow.three_edges.trace.setup.settings["stages"]]
    assert edges == ["broadcast", "repartition", "sort", None]
    assert workflow.moved["mapValues"] == 0 < workflow.moved["map"]
    assert count_shuffles(run_exercise(workflow.largest_share)) == 4


def run_exercise(program):
    return course.exercise("rdd-one-shuffle").run([("tea", 1), ("jam", 2)], program=program)


def test_only_pipelined_region_restarts_producers(workflow):
    record_counts = workflow.restarts.loc["range"]
    assert record_counts["no fault"] == record_counts["blocking"] == 12 < record_counts["pipelined"]


def test_operator_chain_gives_expected_ranking_and_fused_operators_interleave(rdds, capsys):
    assert dict(rdds.ranking.collect()) == {"tea": 3, "jam": 2, "egg": 1, "fig": 1}
    assert rdds.ranking.first() == ("tea", 3)
    capsys.readouterr()
    rdds.run_cells("fused")
    assert re.findall("wash|dry", capsys.readouterr().out) == ["wash", "dry"] * 3


def test_only_pipelined_exchange_without_sort_interleaves(workflow, capsys):
    workflow.run_cells("pipelining", "sort-waits")
    sequential, interleaved = ["made"] * 4 + ["used"] * 4, ["made", "made", "used", "used"] * 2
    assert re.findall("made|used", capsys.readouterr().out) == sequential + interleaved + sequential


def test_workers_are_reused_and_colocated_consumer_reads_no_remote_bytes(workflow):
    assert workflow.processes["in_new_processes"] == 20
    assert workflow.processes["in_running_workers"] <= os.cpu_count()
    crossed = {
        scheduler: [read.detail["remote_bytes"] > 0 for read in run.trace.select("load")]
        for scheduler, run in workflow.consumers.items()
    }
    assert crossed == {"beside": [False, False], "careless": [True, True]}


def test_partitions_have_same_keys_with_and_without_sort(workflow):
    _, unsorted, in_order = (rdd.keys().glom().collect() for rdd in workflow.arrivals.values())
    assert unsorted != in_order == [sorted(keys) for keys in unsorted] == [[0, 2, 4], [1, 3, 5]]
