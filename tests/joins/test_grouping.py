import random
import sqlite3
from contextlib import closing

import pytest

from mrlab import Cluster, JobFailed, faults, joins

CHANCE = random.Random(5)
PAIRS = [("star" if n % 2 else CHANCE.randrange(200), CHANCE.randint(-50, 50)) for n in range(2000)]
CHAOS = Cluster(faults=[faults.Chaos()])


def sql(query):
    with closing(sqlite3.connect(":memory:")) as database:
        database.execute("CREATE TABLE t(k, v)")
        database.executemany("INSERT INTO t VALUES (?, ?)", PAIRS)
        return database.execute(query).fetchall()


@pytest.mark.parametrize("aggregate", ["count", "sum", "min", "max", "mean"])
def test_one_stage_and_two_agree_with_sqlite(aggregate):
    expected = dict(sql(f"SELECT k, {aggregate.replace('mean', 'avg')}(v) FROM t GROUP BY k"))
    for result in (
        joins.group_by(PAIRS, aggregate, combine="repeatedly", buffer_records=300),
        joins.two_stage(PAIRS, aggregate, cluster=CHAOS),
        joins.two_stage(PAIRS, aggregate, hot_keys=joins.hot_keys(PAIRS)),
    ):
        assert len(result.output) == len(expected)
        assert dict(result.output) == pytest.approx(expected)


@pytest.mark.parametrize("hot_keys", [None, ["star"]])
def test_two_stages_cut_the_busiest_load_threefold(hot_keys):
    before = joins.loads(joins.group_by(PAIRS, reducers=8, combine="never"))
    jobs = joins.two_stage(PAIRS, hot_keys=hot_keys, reducers=8)
    assert 3 * max(*joins.loads(jobs.first).values(), *joins.loads(jobs.second).values()) <= max(
        before.values()
    )


def test_sessions_end_where_the_gap_is_exceeded():
    events = [(user, (time, n)) for n, (user, time) in enumerate(PAIRS)]
    starts = sql(
        "SELECT k, v FROM (SELECT k, v, v - lag(v) OVER (PARTITION BY k ORDER BY v) AS pause FROM t) "
        "WHERE pause IS NULL OR pause > 10"
    )
    found = joins.sessions(events, gap=10, reducers=3, splits=4, cluster=CHAOS).output
    assert sorted(((user, visit[0][0]) for user, visit in found), key=str) == sorted(starts, key=str)
    assert all(visit == sorted(visit) for _, visit in found)
    assert sum(len(visit) for _, visit in found) == len(events)


@pytest.mark.parametrize("k", [1, 7, 5000])
def test_top_k_sends_only_each_maps_best_and_the_earlier_wins_a_tie(k):
    run = joins.top_k(PAIRS, k, splits=4)
    assert run.output == sql(f"SELECT k, v FROM t ORDER BY v DESC, rowid LIMIT {k}")
    assert run.counters["REDUCE_INPUT_RECORDS"] == min(4 * k, len(PAIRS))


def test_a_total_sort_is_stable_and_even():
    run = joins.total_sort(PAIRS, by=lambda pair: pair[1], splits=3, cluster=CHAOS)
    assert run.output == sql("SELECT k, v FROM t ORDER BY v, rowid")
    assert max(map(len, run.parts)) < 0.3 * len(PAIRS)


def test_nothing_in_gives_nothing_out():
    runs = [
        joins.group_by([]),
        joins.two_stage([]),
        joins.sessions([], 1),
        joins.top_k([], 3),
        joins.total_sort([]),
    ]
    assert [run.output for run in runs] == [[]] * 5


@pytest.mark.parametrize("group", [joins.group_by, joins.two_stage])
@pytest.mark.parametrize("aggregate", ["sum", "mean", "min", "max"])
def test_numbers_that_are_still_text_are_refused(group, aggregate):
    with pytest.raises(JobFailed, match=r"(?s)'9' is text.*float"):
        group([("a", "9"), ("a", "10")], aggregate, splits=1)


@pytest.mark.parametrize(
    ("value", "aggregate", "said"),
    [(("a", 1), "sum", "whole row"), (None, "mean", "missing"), (float("nan"), "max", "NaN")],
)
def test_other_values_with_no_right_answer_are_refused(value, aggregate, said):
    with pytest.raises(JobFailed, match=said):
        joins.group_by([("a", value), ("a", value)], aggregate)


def test_text_is_compared_when_that_is_meant():
    assert joins.group_by([("a", "2024-03-01"), ("a", "2023-12-31")], "min").output == [("a", "2023-12-31")]
    texts = [("a", "9"), ("a", "10")]
    assert joins.group_by(texts, joins.Aggregate(max)).output == [("a", "9")]
    assert joins.top_k(texts, 1, by=lambda record: float(record[1])).output == [("a", "10")]
    with pytest.raises(JobFailed, match="is text"):
        joins.top_k(texts, 1)
