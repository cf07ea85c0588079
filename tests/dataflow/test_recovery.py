import random
from operator import add

import pytest

from mrlab import Cluster, faults
from mrlab.dataflow import Context, StorageLevel
from tests.jobs import check_trace


def build_iterative_rdd(sc, checkpoint_round=None):
    rdd = sc.range(16).keyBy(lambda n: n)
    for round_ in range(4):
        rdd = rdd.map(lambda pair: ((pair[0] * 3 + 1) % 16, pair[1])).reduceByKey(add)
        if round_ == checkpoint_round:
            rdd.checkpoint()
    return rdd


def test_crash_recomputes_only_lost_partitions_back_to_checkpoint(tmp_path):
    def run_with_crash(checkpoint_round, last_shuffle):
        sc = Context("local[4]", cluster=Cluster(faults=[faults.Crash(after=f"{last_shuffle}-3")]))
        sc.setCheckpointDir(tmp_path)
        assert sorted(build_iterative_rdd(sc, checkpoint_round).collect()) == sorted(
            build_iterative_rdd(Context("local[4]")).collect()
        )
        return sc.last_run

    def get_partitions_of_crashed_node(run):
        (crash,) = run.trace.select("crash")
        finished = {(e.task, e.attempt) for e in run.trace.select("finish") if e.node == crash.node}
        computed = [e.detail for e in run.trace.select("operator") if (e.task, e.attempt) in finished]
        return sorted((detail["operator"], detail["rdd"], detail["partition"]) for detail in computed)

    baseline_run = run_with_crash(None, "stage3")
    assert sorted(baseline_run.computed(again=True)) == get_partitions_of_crashed_node(baseline_run)
    assert len(baseline_run.computed(again=True)) == 3 + 2 + 2 + 2  # one task of each of four stages

    checkpointed_run = run_with_crash(2, "stage4")
    assert [operator for operator, _, _ in checkpointed_run.computed(again=True)] == ["map"]
    assert set(checkpointed_run.computed(again=True)) < set(get_partitions_of_crashed_node(checkpointed_run))


def test_checkpoint_writes_directory_and_truncates_lineage(tmp_path):
    sc = Context("local[4]")
    sc.setCheckpointDir(tmp_path)
    rdd = build_iterative_rdd(sc, 3)
    child = rdd.values()
    assert (rdd.isCheckpointed(), rdd.getCheckpointFile()) == (False, None)
    rdd.first()
    assert len(list(tmp_path.glob("*/rdd-*/part-*"))) == 4 and rdd.getCheckpointFile().startswith(
        str(tmp_path)
    )
    assert len(child.toDebugString().splitlines()) == 2
    for node in range(4):
        sc.lose_node(node)
    assert (child.sum(), sc.last_run.trace.setup.stages) == (120, {"stage0": 4})
    assert rdd.reduceByKey(add).count() == 16 and len(sc.last_run.stages()) == 1


def test_blocks_lost_in_crash_stay_lost_for_later_actions():
    sc = Context("local[4]")
    unreplicated, replicated = sc.range(8).cache(), sc.range(8).persist(StorageLevel.MEMORY_ONLY_2)
    (unreplicated + replicated).count()
    sc.cluster = Cluster(faults=[faults.Crash(node=1, at=0.5)])
    sc.range(4).count()
    sc.cluster = Cluster()
    assert (list(unreplicated.cached_partitions()), list(replicated.cached_partitions())) == (
        [0, 2, 3],
        [0, 1, 2, 3],
    )
    assert (unreplicated.sum(), sc.last_run.computed(again=True)) == (28, [("range", unreplicated.id(), 1)])


def test_recomputed_partition_uses_captured_variable_values():
    sc = Context("local[4]")
    rdd, weights = sc.range(8), [0]
    for weights[0] in (10, 100):
        rdd = rdd.map(lambda n: n + weights[0]).cache()
        rdd.count()
    sc.lose_node(0)
    assert rdd.collect() == list(range(110, 118))


@pytest.mark.parametrize("cascade", [False, True])
def test_nondeterministic_operator_recovers_consistently_only_with_cascade(cascade):
    crash = faults.Crash(node=0, after="stage1-0")
    sc = Context("local", cluster=Cluster(nodes=2, cascade=cascade, faults=[crash]))
    users = sc.range(200).keyBy(lambda _: random.randrange(3)).partitionBy(3).values().collect()
    assert (sorted(users) == list(range(200))) is cascade
    assert any("input changed" in line for line in sc.last_run.trace.lines("lose")) is cascade
    check_trace(sc.last_run)


@pytest.mark.parametrize("cascade", [False, True])
def test_cascade_invalidates_partitions_cached_by_earlier_actions(cascade):
    sc = Context("local", cluster=Cluster(nodes=3, cascade=cascade))
    groups = sc.range(200).keyBy(lambda _: random.randrange(3)).partitionBy(3).cache()
    groups.count()
    sc.lose_node(0)
    assert (sorted(groups.values().collect()) == list(range(200))) is cascade


def test_sample_is_identical_on_retry():
    sc = Context("local[2]")
    sample = sc.range(500).sample(False, 0.5).collect()
    assert sc.last_run.what_if(faults.Preempt("stage0-0"), faults.Fail("stage0-1")).output == sample


def test_accumulator_updates_apply_once_in_action_and_per_completion_in_transformation():
    sc = Context(
        "local[2]", cluster=Cluster(faults=[faults.Crash(after="stage0-0"), faults.Preempt("stage1-0")])
    )
    before, after = sc.accumulator(0), sc.accumulator(0)
    sc.range(10).map(lambda n: before.add(1) or n).repartition(2).foreach(lambda _: after.add(1))
    assert (before.value, after.value) == (15, 10)


def test_preempted_task_stops_at_requested_input_fraction():
    sc = Context(
        "local", cluster=Cluster(faults=[faults.Preempt("stage0-0", 0.3), faults.Preempt("stage1-0", 0.5)])
    )
    assert sc.range(100).repartition(1).count() == 100
    computed = [
        (e.detail["operator"], e.records) for e in sc.last_run.trace.select("operator") if e.attempt == 0
    ]
    assert computed == [("range", 30), ("repartition", 50)]


def test_fault_on_absent_stage_is_reported_and_invalid_task_name_is_rejected():
    sc = Context("local[2]", cluster=Cluster(faults=[faults.Preempt("stage1-0")]))
    assert sc.range(4).count() == 4 and "hit nothing" in sc.last_run.explain()
    with pytest.raises(ValueError, match="Its tasks are stage0-0"):
        Context(cluster=Cluster(faults=[faults.Preempt("map-0")])).range(4).count()


def test_long_loop_plans_only_recent_iterations_until_crash(monkeypatch):
    monkeypatch.setattr("mrlab.dataflow.lineage.RECENT_DATASET_COUNT", 3)
    sc = Context("local[2]", cluster=Cluster(nodes=2, executor="inline"))
    steps = sc.range(6).map(lambda key: (key, key)).partitionBy(2).cache()
    totals, stage_counts = steps.mapValues(lambda _: 0), []
    for _ in range(8):
        totals = totals.join(steps).map(lambda pair: (pair[0], sum(pair[1]))).reduceByKey(add).cache()
        result = totals.collect()
        stage_counts.append(len(sc.last_run.stages()))
    assert sorted(result) == [(key, 8 * key) for key in range(6)] and stage_counts[4] == stage_counts[7]

    run = sc.last_run
    assert run.what_if().trace.lines() == run.trace.lines()
    crashed = run.what_if(faults.Crash(after=run.trace.select("finish")[0].task))
    assert crashed.output == result and "range" in {name for name, _, _ in crashed.computed()}
    sc.lose_node(0)
    assert totals.collect() == result
