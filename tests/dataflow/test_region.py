import threading
from collections import Counter
from operator import add

import pytest

import mrlab
from mrlab import Cluster, faults
from mrlab.dataflow import Context
from mrlab.dataflow.region import QUEUE_BATCHES


def run_with_call_log(path, exchange, **settings):
    """Return the producers' and consumers' calls in execution order, and the Run."""

    def make_logger(label):
        def log_call(pair):
            with open(path, "a") as file:
                print(label, file=file)
            return pair

        return log_call

    sc = Context("local[2]", batch_size=5, **settings)
    pairs = sc.range(100).keyBy(lambda n: -n).map(make_logger("produced"))
    assert exchange(pairs).map(make_logger("consumed")).values().sum() == 4950
    return path.read_text().split(), sc.last_run


@pytest.mark.parametrize("executor", ["inline", "processes"])
def test_pipelined_consumer_starts_before_producer_ends(tmp_path, executor):
    calls, _ = run_with_call_log(
        tmp_path / "log", lambda r: r.partitionBy(2), pipelined=True, cluster=Cluster(executor=executor)
    )
    assert calls[:20] == ["produced"] * 10 + ["consumed"] * 10


def test_blocking_shuffle_and_pipelined_sort_wait_for_all_input(tmp_path):
    blocking_order = ["produced"] * 100 + ["consumed"] * 100
    assert run_with_call_log(tmp_path / "blocking", lambda rdd: rdd.partitionBy(2))[0] == blocking_order
    calls, run = run_with_call_log(
        tmp_path / "sort", lambda rdd: rdd.repartitionAndSortWithinPartitions(2), pipelined=True
    )
    assert calls == blocking_order and run.counters["PIPELINED_RECORDS"] == 100


def test_failure_restarts_entire_region(tmp_path):
    def count_calls_with_failure(task, **settings):
        cluster = Cluster(faults=[faults.Fail(task, 0.6)])
        return Counter(
            run_with_call_log(tmp_path / task, lambda rdd: rdd.partitionBy(2), cluster=cluster, **settings)[0]
        )

    assert count_calls_with_failure("stage1-0") == {"produced": 100, "consumed": 130}
    restarted = count_calls_with_failure("region0-0", pipelined=True)
    assert restarted["produced"] > 100 and restarted["consumed"] > 100


def test_full_queue_applies_backpressure_to_producer():
    sc = Context("local", pipelined=True, batch_size=1)
    slow, eager = sc.range(30).keyBy(int), sc.range(31).keyBy(int)
    assert slow.join(eager, 1).count() == 30
    queued = Counter()
    for turn in sc.last_run.trace.select("turn"):
        if turn.detail["rdd"] == slow.id() and turn.detail["ended"]:
            break
        queued[turn.detail["rdd"]] += sum(records for _, records in turn.detail["sent"])
    assert (queued[slow.id()], queued[eager.id()]) == (30, QUEUE_BATCHES)


def test_deadlock_prone_and_shared_shuffle_graphs_match_blocking_results():
    def collect_results(**settings):
        sc = Context("local[2]", **settings)

        def partition_by_key(get_key):
            return sc.range(60, numSlices=1).keyBy(get_key).partitionBy(2)

        crossed = partition_by_key(lambda n: n // 30).zip(partition_by_key(lambda n: 1 - n // 30))
        shared = partition_by_key(lambda n: n % 7)
        rdds = [
            crossed,
            shared.join(shared),
            partition_by_key(int).coalesce(1),
            partition_by_key(int).cartesian(partition_by_key(bool)),
        ]
        rdds += [partition_by_key(int).map(lambda p: (p[0] % 3, 1)).reduceByKey(add).sortByKey().cache()]
        return (
            [sorted(rdd.collect()) for rdd in rdds],
            partition_by_key(int).take(2),
            partition_by_key(int).lookup(3),
        )

    assert collect_results(pipelined=True, batch_size=2) == collect_results()


def test_subtask_error_reports_call_site_and_leaks_no_thread():
    sc, threads = Context("local[2]", pipelined=True, batch_size=2), threading.active_count()
    with pytest.raises(mrlab.JobFailed, match=r"ZeroDivisionError(.|\n)*1 / \(n - 7\)"):
        sc.range(20).repartition(2).map(lambda n: 1 / (n - 7)).collect()
    assert threading.active_count() <= threads


def test_subtasks_do_not_share_zero_value():
    sc = Context("local[2]", pipelined=True)
    assert sorted(sc.range(6).repartition(2).aggregate([], lambda ns, n: ns.append(n) or ns, add)) == [
        *range(6)
    ]


def test_trace_size_is_independent_of_turn_count():
    sc = Context("local[2]", pipelined=True, batch_size=1)
    assert sc.range(1000).repartition(2).count() == 1000
    assert len(sc.last_run.trace) < 200
