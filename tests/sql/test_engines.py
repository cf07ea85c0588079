import numpy as np
import pytest

import mrlab
from mrlab import Cluster, faults, sql
from mrlab.sql.kernels import hash_join
from tests.jobs import check_trace
from tests.sql.oracle import run_query

TABLES = {
    "sales": {"id": range(60), "shop": [n % 7 for n in range(60)], "amount": [n * n % 11 for n in range(60)]},
    "shops": {"shop": range(7), "town": list("abcabca")},
}
QUERY = "SELECT town, sum(amount) FROM sales JOIN shops USING (shop) GROUP BY town ORDER BY town"
EXPECTED_ROWS = [(town, sum(n * n % 11 for n in range(60) if "abcabca"[n % 7] == town)) for town in "abc"]


def get_retried_tasks(run):
    return {event.task for event in run.trace.select("start") if event.attempt}


@pytest.mark.parametrize("engine", sql.ENGINES)
def test_crash_restarts_mpp_query_and_reruns_only_lost_tasks_in_other_engines(engine):
    baseline = run_query(QUERY, TABLES, engine, join="repartition", partitions=4)
    stages = list(baseline.trace.setup.stages)
    faulty_run = baseline.what_if(faults.Crash(after=f"{stages[-2]}-0"))
    (crash,) = faulty_run.trace.select("crash")
    started_before_crash = [
        e for e in baseline.trace.select("start") if e.time < crash.time and not e.stage.startswith("load")
    ]
    assert baseline.output == faulty_run.output == EXPECTED_ROWS
    check_trace(faulty_run)
    if engine == "mpp":
        assert {event.task for event in started_before_crash} <= get_retried_tasks(faulty_run)
        assert not any(task.startswith("load") for task in get_retried_tasks(faulty_run))
        assert faulty_run.counters["QUERY_RESTARTS"] == 1 and "restarted 1 time" in faulty_run.explain()
    else:
        lost = {e.task for e in started_before_crash if e.node == crash.node} | {f"{stages[-1]}-0"}
        assert set() < get_retried_tasks(faulty_run) <= lost and not faulty_run.trace.select("restart")
    if engine == "mapreduce":  # earlier jobs' output is replicated in the DFS
        assert {task.split(".")[0] for task in get_retried_tasks(faulty_run)} == {"job3"}


@pytest.mark.parametrize("node", range(4))
def test_crash_of_any_node_restarts_mpp_query(node):
    baseline = run_query(QUERY, TABLES, "mpp")
    faulty_run = baseline.what_if(faults.Crash(node, at=baseline.duration - 5))
    assert (faulty_run.output, faulty_run.counters["QUERY_RESTARTS"]) == (EXPECTED_ROWS, 1)


@pytest.mark.parametrize("fault", [faults.Preempt("stage2-1"), faults.Fail("stage2-1")])
def test_lost_attempt_restarts_mpp_query(fault):
    assert get_retried_tasks(run_query(QUERY, TABLES, faults=[fault])) == {"stage2-1"}
    assert {"stage1-0", "stage1-1", "stage2-0"} < get_retried_tasks(
        run_query(QUERY, TABLES, "mpp", faults=[fault])
    )


def test_each_engine_writes_to_its_storage_media():
    media_by_engine = {
        e: {w.detail["to"] for w in run_query(QUERY, TABLES, e).trace.select("write")} for e in sql.ENGINES
    }
    assert media_by_engine == {
        "mapreduce": {"disk", "dfs", "result"},
        "dataflow": {"disk", "result"},
        "mpp": {"table", "memory", "result"},
    }


@pytest.mark.parametrize("engine", sql.ENGINES)
def test_process_executor_trace_matches_inline(engine):
    inline = run_query(QUERY, TABLES, engine, faults=[faults.Chaos()])
    assert inline.what_if(executor="processes").trace.lines() == inline.trace.lines()
    assert "input changed" not in "".join(inline.trace.lines())


def test_join_option_forces_strategy_unless_invalid():
    def get_join_titles(**options):
        return [title for title in sql.plan(QUERY, TABLES, **options).to_pandas().operator if "join" in title]

    assert get_join_titles() == get_join_titles(join={"sales": "broadcast"}) == ["Broadcast join"]
    assert get_join_titles(join="repartition") == get_join_titles(broadcast_limit=10) == ["Repartition join"]
    assert run_query(QUERY, TABLES, join={"sales": "broadcast"}).counters["ROWS_EXCHANGED"] > 2 * 60
    with pytest.raises(mrlab.Error, match="sales cannot be broadcast in this left join"):
        run_query(QUERY.replace("JOIN", "LEFT JOIN"), TABLES, join={"sales": "broadcast"})


@pytest.mark.parametrize(
    ("options", "expected_text"),
    [
        ({"engine": "spark"}, "'dataflow', 'mapreduce', 'mpp'"),
        ({"without": ["pushdown"]}, "push_filters"),
        ({"join": {"shop": "broadcast"}}, "Did you mean 'shops'"),
        ({"join": "merge"}, "repartition"),
        ({"partitions": 0}, "from 1 to 256"),
        ({"engine": "mpp", "partition_by": {"sales": "nope"}}, "no column 'nope'"),
        ({"faults": [faults.Preempt("map-0")]}, "stage1-0"),
    ],
)
def test_invalid_setting_raises_error(options, expected_text):
    with pytest.raises(mrlab.Error, match=expected_text):
        run_query(QUERY, TABLES, **options)


def test_join_with_duplicate_keys_across_batches_returns_all_matches(monkeypatch):
    monkeypatch.setattr(hash_join, "MAX_MATCHES_PER_BATCH", 50_000)
    numbers = np.arange(300_000)
    tables = {"big": {"k": numbers % 1000, "v": numbers}, "twice": {"k": np.arange(1000) // 2}}
    query = "SELECT k, count(*), sum(v) FROM big JOIN twice USING (k) GROUP BY k ORDER BY k DESC LIMIT 2"
    expected = [(k, 600, 2 * int(numbers[k::1000].sum())) for k in (499, 498)]
    assert (
        run_query(query, tables, splits=1).output
        == run_query(query, tables, join="repartition").output
        == expected
    )


def test_query_run_can_be_written_saved_loaded_and_queried(tmp_path):
    first = sql.run(QUERY, TABLES, output=tmp_path / "out", cluster=Cluster(executor="inline"))
    assert (tmp_path / "out" / "part-00000").read_text() == "".join(f"{t}\t{n}\n" for t, n in EXPECTED_ROWS)
    loaded = mrlab.load(first.save(tmp_path / "run.json"))
    assert repr(loaded.plan) == repr(first.plan)
    assert list(loaded.to_pandas().columns) == ["town", "sum(amount)"]
    assert run_query('SELECT max("sum(amount)") FROM r', {"r": loaded}).output == [
        (max(n for _, n in EXPECTED_ROWS),)
    ]
