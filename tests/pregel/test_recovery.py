import operator
import os
import random

import pytest

from mrlab import Cluster, datasets, faults, pregel
from mrlab.pregel import pages
from tests.jobs import check_trace
from tests.pregel.graphs import make_inline_cluster, make_random_edges, run_reference_pregel, use_all_features

EDGES = make_random_edges(1, vertices=24, edges=70)
EXPECTED, ACTIVE_COUNTS = run_reference_pregel(EDGES, use_all_features, lambda v: v)
RECOVERY_MODES = ("rollback", "confined")


@pytest.fixture(autouse=True)
def small_pages(monkeypatch):
    """Store even small graphs' values in files, so that dropping a required block fails the test."""
    monkeypatch.setattr(pages, "PAGE_SIZE", 2)


def run_feature_program(cluster=None, **options):
    return pregel.run(
        EDGES,
        use_all_features,
        lambda v: v,
        aggregators={"total": operator.add},
        cluster=cluster or make_inline_cluster(),
        **options,
    )


def get_rerun_tasks(run):
    """Return the tasks that were rerun after they had finished."""
    return {event.task for event in run.trace.select("start") if event.detail["why"] == "rerun"}


def make_crash_during(run, number):
    start_time = next(
        event.time for event in run.trace.select("start") if event.stage == f"superstep{number}"
    )
    return faults.Crash(node=2, at=start_time + 1)


def make_crash_after(run, number):
    return faults.Crash(after=f"superstep{number}-1")


@pytest.mark.parametrize("checkpoint_interval", [None, 2])
def test_crash_in_any_superstep_preserves_output_and_confined_recovery_reruns_fewer_tasks(
    checkpoint_interval,
):
    baselines = [
        run_feature_program(checkpoint_every=checkpoint_interval, recovery=kind) for kind in RECOVERY_MODES
    ]
    assert len(ACTIVE_COUNTS) > 5
    for number in range(len(ACTIVE_COUNTS)):
        for crash in (make_crash_during, make_crash_after):
            rollback, confined = (baseline.what_if(crash(baseline, number)) for baseline in baselines)
            for run in (rollback, confined):
                assert run.output == EXPECTED
                assert run.counters["MESSAGES_SENT"] == baselines[0].counters["MESSAGES_SENT"]
                check_trace(run)
            assert get_rerun_tasks(confined) < get_rerun_tasks(rollback)
            assert len({task.rpartition("-")[2] for task in get_rerun_tasks(confined)}) <= 1
            assert rollback.trace.select("rollback")[0].detail["superstep"] == number - number % (
                checkpoint_interval or 99
            )
            for run, kind in ((rollback, "rollback"), (confined, "replay")):
                recovery_events = [
                    (event.kind, event.detail["workers"]) for event in run.trace.select("rollback", "replay")
                ]
                assert recovery_events == [(kind, [2 if crash is make_crash_during else 1])]


def test_rollback_reruns_only_supersteps_after_checkpoint():
    run = run_feature_program(
        make_inline_cluster(faults=[faults.Crash(after="superstep4-0")]), checkpoint_every=3
    )
    assert {task.rpartition("-")[0] for task in get_rerun_tasks(run)} == {"superstep3", "superstep4"}
    assert ACTIVE_COUNTS[3] < run.counters["REDONE_COMPUTATIONS"] <= ACTIVE_COUNTS[3] + ACTIVE_COUNTS[4]
    assert "back to the checkpoint before superstep 3" in run.explain()


@pytest.mark.parametrize("kind", RECOVERY_MODES)
def test_random_recoverable_faults_preserve_output(kind):
    baseline = run_feature_program(checkpoint_every=2, recovery=kind)
    for seed in range(int(os.environ.get("MRLAB_CHAOS_RUNS", "150")) // 20):
        rng = random.Random(seed)
        crashes = [
            faults.Crash(node=node, at=rng.uniform(0, baseline.duration)) for node in rng.sample(range(5), 3)
        ]
        fault_list = [faults.Chaos()] if seed % 3 == 0 else [*crashes, faults.Preemption(rate_per_hour=40)]
        run = baseline.what_if(*fault_list, seed=seed, nodes=5, workers=rng.choice([2, 5, 7]))
        assert run.output == EXPECTED
        check_trace(run)


@pytest.mark.parametrize("kind", RECOVERY_MODES)
def test_nondeterministic_program_recovers_to_consistent_state(kind):
    def transfer_random_amount(vertex, messages):
        vertex.value["received"] += sum(messages)
        vertex.value["aggregated"] += vertex.aggregated("total", 0)
        if vertex.superstep < 4:
            amount = random.randrange(1000)
            vertex.value["sent"] += amount
            vertex.send((vertex.id + 1) % 8, amount)
            vertex.aggregate("total", amount)
        else:
            vertex.vote_to_halt()

    run = pregel.run(
        pregel.Graph(vertices=range(8)),
        transfer_random_amount,
        {"received": 0, "sent": 0, "aggregated": 0},
        aggregators={"total": operator.add},
        recovery=kind,
        cluster=make_inline_cluster(faults=[faults.Crash(after="superstep2-1")]),
    )
    sent = [value["sent"] for value in run.output.values()]
    assert [value["received"] for value in run.output.values()] == [sent[-1], *sent[:-1]]
    assert {value["aggregated"] for value in run.output.values()} == {sum(sent)}


def test_preempted_array_program_preserves_output():
    baseline = pregel.pagerank(EDGES, iterations=3, checkpoint_every=2, cluster=make_inline_cluster())
    preemptions = [faults.Preempt(f"{stage}-1") for stage in ("load", "superstep1", "checkpoint2", "output")]
    run = baseline.what_if(*preemptions)
    assert run.output == baseline.output
    assert len(run.trace.select("kill")) == 4 and not run.trace.select("fail", "rollback")


def test_scratch_file_count_stays_bounded(tmp_path):
    counts = []

    def count_files(step):
        counts.append(sum(len(files) for _, _, files in os.walk(tmp_path)))
        step.set("files", counts[-1])

    def compute(vertex, messages):
        vertex.value = vertex.superstep

    for options in ({}, {"checkpoint_every": 3}, {"checkpoint_every": 3, "recovery": "confined"}):
        cluster = make_inline_cluster(storage=tmp_path)
        run = pregel.run(
            EDGES,
            compute,
            master=count_files,
            aggregators={"files": max},
            max_supersteps=30,
            cluster=cluster,
            **options,
        )
        files = run.supersteps()["files"]
        assert 0 < files[20:].max() <= files[:10].max()
        assert not list(tmp_path.glob("*/*"))


def test_wall_clock_job_recovers_from_killed_process(monkeypatch):
    monkeypatch.undo()
    edges = datasets.web_graph(50, 3)
    cluster = Cluster(nodes=2, clock="wall", faults=[faults.Crash(after="superstep2-1")])
    run = pregel.pagerank(edges, iterations=4, checkpoint_every=2, cluster=cluster)
    assert run.trace.select("rollback")
    assert run.output == pregel.pagerank(edges, iterations=4, workers=2).output
