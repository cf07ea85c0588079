"""Real processes really die, and the answer stays right."""

import os
import signal
import sys
import time

import psutil
import pytest

import mrlab
from mrlab import Cluster, Costs, JobFailed, mapreduce
from mrlab.faults import Chaos, Crash, Preempt, Straggler
from tests.jobs import COUNTS, TWO_LINES, check_trace, count_words, emit_words, sum_values

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="sends POSIX signals")
QUICK = Costs(crash_detection=0.2, heartbeat=0.05)


def kill_own_process(function, stage):
    def kill_first_attempt(*arguments):
        if mrlab.task().name == f"{stage}-0" and mrlab.task().attempt == 0:
            os.kill(os.getpid(), signal.SIGKILL)
        return function(*arguments)

    return kill_first_attempt


@pytest.mark.parametrize("where", [{"clock": "wall", "nodes": 2}, {"executor": "processes"}])
@pytest.mark.parametrize(
    "code",
    [
        {"mapper": kill_own_process(emit_words, "map")},
        {
            "combiner": kill_own_process(sum_values, "reduce"),
            "merge_factor": 2,
            "splits": 4,
        },  # while it merges what it fetched
        {"reducer": kill_own_process(sum_values, "reduce")},
    ],
)
def test_a_worker_that_dies_is_retried(where, code):
    run = mapreduce.run(
        TWO_LINES * 2, **{"mapper": emit_words, "reducer": sum_values, **code}, cluster=Cluster(**where)
    )
    check_trace(run)
    assert dict(run.output) == {word: 2 * count for word, count in COUNTS.items()}
    assert [event.detail["reason"] for event in run.trace.select("fail")] == [
        "WorkerDied: its worker process was killed by SIGKILL"
    ]


def test_a_worker_that_always_dies_fails_the_job():
    with pytest.raises(JobFailed, match="exited with status 7"):
        mapreduce.run([7], os._exit, cluster=Cluster(executor="processes"))


@pytest.mark.parametrize("fault", [Crash(node=1, at=0.5), Preempt(node=1, at=0.5)])
def test_a_fault_kills_the_nodes_process(fault, tmp_path):
    def mapper(line):
        if (mrlab.task().name, mrlab.task().attempt) == ("map-1", 0):
            (tmp_path / "pid").write_text(str(os.getpid()))
            time.sleep(60)
        if mrlab.task().attempt:
            yield "old process alive", psutil.pid_exists(int((tmp_path / "pid").read_text()))
        yield from emit_words(line)

    cluster = Cluster(nodes=2, clock="wall", faults=[fault], costs=QUICK, speculation=False)
    run = mapreduce.run(TWO_LINES, mapper, sum_values, cluster=cluster)
    check_trace(run)
    assert dict(run.output) == COUNTS | {"old process alive": 0}
    assert run.trace.select("kill")[0].pid == int((tmp_path / "pid").read_text())
    assert not any(psutil.pid_exists(event.pid) for event in run.trace.select("finish"))


@pytest.mark.parametrize("fault", [Crash(after="map-0"), Chaos()])
def test_lost_output_is_recomputed_under_the_wall_clock(fault):
    run = count_words(nodes=3, clock="wall", faults=[fault], costs=QUICK)
    check_trace(run)
    assert dict(run.output) == COUNTS
    assert run.trace.select("recovery")


def test_a_backup_overtakes_a_really_slow_process():
    cluster = Cluster(nodes=2, clock="wall", faults=[Straggler(node=1, slowdown=1000)], costs=QUICK)
    run = mapreduce.run([0.05, 0.05], time.sleep, cluster=cluster)
    assert [(e.task, e.node, e.detail["reason"]) for e in run.trace.select("kill")] == [
        ("map-1", 1, "twin won")
    ]


def test_the_wall_clock_has_a_limit():
    with pytest.raises(mrlab.Error, match="16 at most"):
        Cluster(nodes=17, clock="wall")


def test_idle_workers_exit(monkeypatch):
    from mrlab.cluster.executors.pool import Pool

    monkeypatch.setattr("mrlab.cluster.executors.pool.IDLE_SECONDS", 0.05)
    pool = Pool(1)
    pid = pool.submit(os.getpid).result()
    for _ in range(1000):
        time.sleep(0.01 * psutil.pid_exists(pid))
    assert not psutil.pid_exists(pid)
    assert pool.submit(abs, -1).result() == 1
    pool.close()
