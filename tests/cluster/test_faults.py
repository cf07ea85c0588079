"""A survivable fault never changes a result, and an unsurvivable one is named."""

import os
import random
from collections import Counter

import pytest

import mrlab
from mrlab import Cluster, Costs, JobFailed, mapreduce
from mrlab.faults import Chaos, Crash, Fail, Preempt, Preemption, Straggler
from tests.jobs import (
    COUNTS,
    TWO_LINES,
    check_trace,
    collect_values,
    count_words,
    emit_record,
    emit_words,
    sum_values,
)

CHAOS_RUNS = int(os.environ.get("MRLAB_CHAOS_RUNS", "150"))


def run_varied_job(rng):
    lines = [" ".join(rng.choices("abcdefghij", k=rng.randint(0, 6))) for _ in range(rng.randint(0, 30))]
    shuffle = {
        "reducers": rng.randint(1, 5),
        "buffer_records": rng.choice([None, 4]),
        "merge_factor": rng.randint(2, 4),
    }
    options = rng.choice(
        [
            {"mapper": emit_words},
            {"mapper": emit_words, "partitioner": "range", **shuffle},
            {"mapper": emit_words, "reducer": sum_values, "combiner": sum_values, **shuffle},
            {"mapper": lambda line: [(len(line), line)], "reducer": collect_values, **shuffle},
        ]
    )
    cluster = Cluster(
        nodes=rng.randint(1, 6),
        slots=rng.randint(1, 3),
        racks=rng.randint(1, 3),
        speculation=rng.random() < 0.7,
        costs=Costs(task_startup=rng.choice([0.1, 3]), crash_detection=rng.choice([0, 3, 30])),
        executor="inline",
        dfs=mrlab.FileSystem(nodes=4, block_size=40, replication=rng.randint(1, 3)),
    )
    if rng.random() < 0.3:
        cluster.dfs.put("lines", "\n".join(lines).encode())
        return mapreduce.run("dfs://lines", cluster=cluster, **options)
    return mapreduce.run(lines, splits=rng.randint(1, 9), cluster=cluster, **options)


@pytest.mark.parametrize("first_seed", range(0, CHAOS_RUNS, 50))
def test_chaos_always_hits_and_never_changes_the_result(first_seed):
    for seed in range(first_seed, first_seed + 50):
        clean = run_varied_job(random.Random(seed))
        run = clean.what_if(Chaos(), seed=seed)
        check_trace(run)
        assert run.parts == clean.parts, seed
        assert run.trace.select("kill", "fail"), seed
        assert list(Counter(event.task for event in run.trace.select("commit")).values()) == [1] * len(
            run.parts
        )
        assert run.counters["MAP_OUTPUT_RECORDS"] == clean.counters["MAP_OUTPUT_RECORDS"]
        assert run.explain()


@pytest.mark.parametrize("seed", range(30))
def test_a_fault_at_any_moment_changes_nothing_before_it_and_not_the_result(seed):
    rng = random.Random(seed)
    clean = count_words(
        TWO_LINES * 3, splits=rng.randint(2, 9), reducers=rng.randint(1, 5), nodes=3, slots=rng.randint(1, 2)
    )
    for kind in (Crash, Straggler, Preempt):
        at = rng.choice([round(rng.uniform(0, clean.duration), 3), rng.choice(clean.trace.events).time])
        fork = clean.what_if(kind(node=rng.randrange(3), at=at))
        check_trace(fork)
        assert fork.parts == clean.parts
        assert [e.line() for e in fork.trace if e.time < at] == [e.line() for e in clean.trace if e.time < at]


def test_chaos_gives_one_trace_inline_and_on_processes():
    inline, parallel = (
        count_words(TWO_LINES * 9, splits=7, faults=[Chaos()], executor=e) for e in ("inline", "processes")
    )
    assert inline.trace.lines() == parallel.trace.lines()


def test_a_finished_map_runs_again_when_its_node_dies():
    run = count_words(["a b", "b"], reducers=1, nodes=2, faults=[Crash(node=1, after="map-1")])
    assert run.output == [("a", 1), ("b", 2)]
    explanation = [
        (e.kind, e.attempt, e.node) for e in run.trace.select("start", "finish", "lose", task="map-1")
    ]
    assert explanation == [
        ("start", 0, 1),
        ("finish", 0, 1),
        ("lose", 0, 1),
        ("start", 1, 0),
        ("finish", 1, 0),
    ]
    assert run.counters["FAILED_SHUFFLE"] == 1
    assert run.counters["MAP_INPUT_RECORDS"] == 2


def test_a_crash_is_noticed_only_after_missed_heartbeats():
    run = count_words(faults=[Crash(node=1, at=2.0)], costs=Costs(crash_detection=20))
    assert [(e.kind, e.time) for e in run.trace.select("crash", "dead", "kill")] == [
        ("crash", 2),
        ("dead", 22),
        ("kill", 22),
    ]


@pytest.mark.parametrize("executor", ["inline", "processes"])
@pytest.mark.parametrize("task", ["map-0", "reduce-0"])
def test_a_preempted_attempt_really_stops_and_its_retry_really_runs(tmp_path, task, executor):
    def log(number):
        if mrlab.task().name == task:
            with open(tmp_path / "log", "a") as file:
                file.write(f"{mrlab.task().attempt}")
        return [(number, 1)]

    cluster = Cluster(faults=[Preempt(task, 0.3)], executor=executor)
    run = mapreduce.run(range(10), log, lambda key, _: log(key), splits=1, reducers=1, cluster=cluster)
    assert (tmp_path / "log").read_text() == "000" + "1" * 10
    assert len(run.output) == 10
    assert [event.kind for event in run.trace.select("preemption", "kill", "fail")] == ["preemption", "kill"]


@pytest.mark.parametrize(("failures", "survives"), [(3, True), (4, False)])
def test_four_failures_fail_the_job_and_kills_do_not_count(failures, survives):
    def fail_intermittently(record):
        assert mrlab.task().attempt > failures
        yield record

    try:
        run = mapreduce.run([1], fail_intermittently, splits=1, cluster=Cluster(faults=[Preempt("map-0")]))
    except JobFailed as error:
        run = error.run
    check_trace(run)
    assert run.output == [1] * survives
    assert (run.counters["NUM_FAILED_MAPS"], run.counters["NUM_KILLED_MAPS"]) == (failures, 1)


@pytest.mark.parametrize(
    ("faults", "cause"),
    [
        ([Crash(node=n, at=1.0 + n) for n in range(4)], "Every node has crashed"),
        ([Preemption(10**6)], "200 attempts"),
    ],
)
def test_hopeless_runs_end_and_can_be_watched(faults, cause):
    with pytest.raises(JobFailed, match=cause) as caught:
        count_words(faults=faults)
    check_trace(caught.value.run)
    assert cause in caught.value.run.explain()


@pytest.mark.parametrize(
    "fault",
    [
        lambda: Crash(node=4, at=1),
        lambda: Crash(node=1),
        lambda: Crash(node=1, at=1, after="map-0"),
        lambda: Crash(node=1, at=float("nan")),
        lambda: Crash(node=1, after="map-2"),
        lambda: Straggler(node=-1),
        lambda: Straggler(node=1, slowdown=0),
        lambda: Preempt("mapper-0"),
        lambda: Preempt("map-0", 1.5),
        lambda: Fail(0),
        lambda: Chaos,
    ],
)
def test_a_fault_that_cannot_happen_is_refused(fault):
    with pytest.raises(mrlab.errors.UsageError):
        count_words(faults=[fault()])


def test_a_fault_that_hit_nothing_is_reported():
    run = count_words(nodes=9, faults=[Crash(node=1, at=999), Straggler(node=8)])
    assert run.explain().count("hit nothing") == 2


def test_a_backup_rescues_a_slow_node():
    run = count_words(faults=[Straggler(node=1, slowdown=10)])
    alone = run.what_if(speculation=False)
    assert dict(run.output) == COUNTS
    assert run.duration < alone.duration / 2
    assert [(e.task, e.detail["reason"]) for e in run.trace.select("kill")] == [("map-1", "twin won")]
    assert "slow node" in run.explain()
    assert "finished first, at" in run.explain()
    assert "skew" not in run.explain()
    assert "speculation=True" in alone.explain()


def test_a_backup_cannot_rescue_a_hot_key():
    run = count_words(["star " * 20 + str(n) for n in range(2000)], reducers=3)
    assert run.trace.select("speculation")
    assert run.duration == run.what_if(speculation=False).duration
    assert "hot key, 'star'" in run.explain()
    assert "did not help" in run.explain()
    assert "slow node" not in run.explain()


def test_a_huge_task_gets_a_backup_only_if_its_node_is_slow():
    run = mapreduce.run([1, 500_000], lambda count: [("key", 1)] * count, sum_values, combiner=sum_values)
    assert not run.trace.select("speculation")
    assert run.what_if(Straggler(node=1)).trace.select("speculation")


def test_recomputed_block_with_another_checksum_cascades_unless_disabled():
    random.seed(0)
    scatter = lambda number: [(random.randrange(3), number)]  # noqa: E731
    options = {"reducers": 3, "partitioner": lambda key, _: key, "cluster": Cluster(nodes=2)}
    clean = mapreduce.run(range(60), scatter, collect_values, **options)
    crash = Crash(node=1, at=max(event.time for event in clean.trace.select("finish")[2:4]) + 0.1)
    persisted, corrupt = (clean.what_if(crash, cascade=cascade) for cascade in (True, False))
    assert sorted(n for _, numbers in persisted.output for n in numbers) == list(range(60))
    assert sorted(n for _, numbers in corrupt.output for n in numbers) != list(range(60))
    check_trace(persisted)


def test_a_hundred_ten_minute_tasks_usually_lose_one():
    cluster = Cluster(nodes=100, costs=Costs(task_startup=600), faults=[Preemption(rate_per_hour=0.05)])
    table = mapreduce.run([], emit_record, splits=100, cluster=cluster).sweep(seeds=200)
    assert (table.preemptions > 0).mean() == pytest.approx(
        1 - 0.95 ** (100 / 6), abs=0.09
    )  # 2.5 standard errors


def test_a_learners_own_policies():
    run = count_words(
        placement=lambda waiting, free: (waiting[-1], max(free)),
        speculation=lambda running, _: running[0],
        faults=[Straggler(node=3, slowdown=1.5)],
    )
    assert [(e.task, e.node) for e in run.trace.select("start")[:2]] == [("map-1", 3), ("map-0", 2)]
    assert run.trace.select("speculation")
    assert not run.what_if(speculation=True).trace.select("speculation")
    with pytest.raises(JobFailed, match="returned None for"):
        count_words(placement=lambda waiting, free: None)
    with pytest.raises(mrlab.Error, match="placement function returns"):
        count_words(placement=lambda waiting, free: 0)
