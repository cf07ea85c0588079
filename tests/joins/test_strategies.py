"""Every strategy and form against SQLite, and what each one's trace shows of its mechanism."""

import csv
import datetime as dt
import os
import random
import sqlite3
from collections import Counter
from contextlib import closing
from dataclasses import dataclass

import numpy as np
import pytest

import mrlab
from mrlab import Cluster, faults, joins
from tests.jobs import check_trace

FORMS = [(strategy, how) for strategy, forms in joins.STRATEGIES.items() for how in forms]
BUCKETED = ("partitioned_hash", "map_merge")
MAP_SIDE = ("broadcast_hash", "broadcast_index", *BUCKETED)
THOROUGH = bool(os.environ.get("MRLAB_THOROUGH"))


def join_with_sqlite(left, right, how):
    """Right and full joins are spelled as unions, which every version of SQLite has."""
    with closing(sqlite3.connect(":memory:")) as database:
        for name, rows in (("l", left), ("r", right)):
            database.executescript(f"CREATE TABLE {name}(k, v); CREATE INDEX by_{name} ON {name}(k)")
            database.executemany(f"INSERT INTO {name} VALUES (?, ?)", rows)
        query = f"SELECT l.k, l.v, r.v FROM l {'LEFT' * (how in ('left', 'full'))} JOIN r ON l.k = r.k"
        if how in ("right", "full"):
            query += " UNION ALL SELECT k, NULL, v FROM r WHERE NOT EXISTS (SELECT 1 FROM l WHERE l.k = r.k)"
        return Counter((key, (one, other)) for key, one, other in database.execute(query))


def join(left, right, strategy, how="inner", **options):
    if strategy in BUCKETED:
        left, right = (joins.bucket(side, 3, sort=strategy == "map_merge") for side in (left, right))
    return joins.run(left, right, strategy, how, **options)


def generate_sides(seed):
    generator = random.Random(seed)
    keys = [None, *range(8), "a", "b", "", 2.5, b"a"]
    left, right = (
        [(generator.choice(keys), f"{s}{n % 20}") for n in range(generator.randrange(40))] for s in "lr"
    )
    hot = [(generator.choice(keys), "hot")] * 40
    return [(left, right), (left + hot, right), (left, right + hot), ([], right), (left, []), ([], [])][
        seed % 6
    ]


def make_skewed_sides(records=4000):
    return [(0 if n % 2 else 1 + n // 2 % 100, n) for n in range(records)], [(n, f"u{n}") for n in range(101)]


@pytest.mark.parametrize(("strategy", "how"), FORMS)
def test_generated_data_joins_as_in_sqlite(strategy, how):
    for seed in range(120 if THOROUGH else 6):
        left, right = generate_sides(seed + 6 * len(how))
        for chaos in ([], [faults.Chaos()]):
            run = join(left, right, strategy, how, reducers=3, cluster=Cluster(seed=seed, faults=chaos))
            assert Counter(run.output) == join_with_sqlite(left, right, how)
            assert bool(run.trace.select("kill", "crash", "straggler", "fail")) == bool(chaos)
            check_trace(run)


@pytest.mark.parametrize(
    ("strategy", "how"), [f for f in FORMS if f[0] in ("skewed", "sharded", "hot_split")]
)
def test_named_hot_keys_may_be_rare_absent_or_null(strategy, how):
    left = [(1, "a"), (None, "b"), (None, "c"), *[(2, "many")] * 9, (5, "d")]
    right = [(1, "x"), (1, "y"), (2, "z"), (3, "alone"), (None, "null"), (4, "cold")]
    run = joins.run(left, right, strategy, how, hot_keys=[1, 2, 3, 5, 6, None], reducers=4, buffer_records=3)
    assert Counter(run.output) == join_with_sqlite(left, right, how)
    assert "sample" not in run.trace.setup.stages


@pytest.fixture(scope="module")
def flights(shared_data):
    def read(name, key, value):
        with open(shared_data / "tables/openflights" / name, encoding="utf-8", newline="") as file:
            return [(None if row[key] == "\\N" else int(row[key]), row[value]) for row in csv.reader(file)]

    sides = read("routes.dat", 3, 4), read("airports.dat", 0, 1)
    answers = {how: join_with_sqlite(*sides, how) for how in joins.STRATEGIES["sort_merge"]}
    return sides, [joins.bucket(side) for side in sides], answers


@pytest.mark.parametrize(("strategy", "how"), FORMS)
def test_routes_join_airports_as_in_sqlite(flights, strategy, how):
    sides, buckets, answers = flights
    turn = FORMS.index((strategy, how))
    for chaos in (0, 1) if THOROUGH else [turn % 2]:
        cluster = Cluster(seed=turn, faults=[faults.Chaos()] * chaos, executor="inline")
        options = {"hot_keys": [3682, None]} if how == "left" else {}
        run = joins.run(
            *(buckets if strategy in BUCKETED else sides), strategy, how, cluster=cluster, **options
        )
        assert Counter(run) == answers[how]


@pytest.fixture(scope="module")
def runs():
    return {strategy: join(*make_skewed_sides(), strategy, reducers=8) for strategy in joins.STRATEGIES}


def test_event_kinds_distinguish_the_eight_strategies(runs):
    assert len({frozenset(event.kind for event in run.trace) for run in runs.values()}) == 8


@pytest.mark.parametrize("strategy", joins.STRATEGIES)
def test_only_reduce_side_joins_shuffle(runs, strategy):
    run = runs[strategy]
    signs = [run.trace.select("shuffle"), run.trace.select("spill"), run.counters["REDUCE_SHUFFLE_BYTES"]]
    assert list(map(bool, signs)) == [strategy not in MAP_SIDE] * 3
    assert [run.counters[f"JOIN_{what}_RECORDS"] for what in ("LEFT", "RIGHT", "OUTPUT")] == [4000, 101, 4000]


def test_each_strategy_copies_what_its_mechanism_must(runs):
    assert {strategy: run.counters["JOIN_COPIED_RECORDS"] for strategy, run in runs.items()} == {
        "sort_merge": 0,
        "broadcast_hash": 2 * 101,
        "broadcast_index": 2 * 101,
        "partitioned_hash": 0,
        "map_merge": 0,
        "skewed": 7,
        "sharded": 7 * 101,
        "hot_split": 8,
    }


@pytest.mark.parametrize("hot_keys", [None, [0]])
@pytest.mark.parametrize("hint", ["skewed", "sharded", "hot_split"])
def test_each_cure_cuts_the_busiest_load_threefold(runs, hint, hot_keys):
    before = joins.loads(runs["sort_merge"])
    assert (len(before), sum(before.values())) == (8, 4101)
    after = joins.run(*make_skewed_sides(), hint, reducers=8, hot_keys=hot_keys)
    assert 3 * max(joins.loads(after).values()) <= max(before.values())


def test_a_sample_finds_a_hot_key_wherever_it_lies():
    pairs = [(n, None) for n in range(1, 20_000)] + [(0, None)] * 10_000
    assert joins.hot_keys(pairs) == {0: pytest.approx(1 / 3, abs=0.03)}
    assert joins.hot_keys(pairs[:5000]) == joins.hot_keys([]) == {}


@dataclass(frozen=True)
class Place:
    name: str


@pytest.mark.parametrize("strategy", joins.STRATEGIES)
def test_equal_keys_match_on_every_executor_with_the_same_trace(strategy):
    keys = [1, ("a", 2), dt.date(2024, 3, 1), frozenset("xyz"), *[Place("pier")] * 9, (1, None)]
    twins = [True, ("a", 2.0), np.datetime64("2024-03-01"), frozenset("zyx"), Place("pier"), (1, None)]
    left, right = (
        [(key, n) for n, key in enumerate(keys)],
        [(key, Place(str(n))) for n, key in enumerate(twins)],
    )
    inline, apart = (
        join(left, right, strategy, cluster=Cluster(executor=e)) for e in ("inline", "processes")
    )
    assert sorted(pair for _, pair in inline) == [(n, Place(str(min(n, 4)))) for n in range(13)]
    assert (inline.output, inline.trace.lines()) == (apart.output, apart.trace.lines())


@pytest.mark.parametrize("strategy", ["sort_merge", "map_merge"])
def test_a_key_with_too_many_right_rows_for_memory_goes_to_disk(strategy):
    left, right = [(1, "a"), (1, "b")], [(key, n) for n in range(11_000) for key in (1, 2)]
    run = join(left, right, strategy, "full")
    assert run.counters["JOIN_SPILLED_KEYS"] == 2
    assert Counter(run) == join_with_sqlite(left, right, "full")


def test_what_if_changes_the_strategy_and_a_retry_routes_alike(runs):
    other = runs["sort_merge"].what_if(strategy="skewed")
    assert other.trace.lines() == runs["skewed"].trace.lines()
    retried = runs["sharded"].what_if(faults.Crash(node=0, after="reduce-0"))
    assert retried.trace.select("recovery")
    assert joins.loads(retried) == joins.loads(runs["sharded"])


@pytest.mark.parametrize("strategy", joins.STRATEGIES)
def test_tables_and_text_are_keyed_as_they_are_read(strategy, tmp_path):
    (tmp_path / "users.csv").write_text("id,name\n1,Ann\n2,Bo\n")
    (tmp_path / "clicks").write_text("1 /map\n3 /\n")
    clicks = joins.keyed(tmp_path / "clicks", str.split)
    users = joins.keyed(mrlab.read_csv(tmp_path / "users.csv"), "id")
    cluster = Cluster(storage=f"file://{tmp_path}/scratch")
    run = join(clicks, users, strategy, output=tmp_path / "out", cluster=cluster)
    assert run.output == [("1", ("/map", {"id": "1", "name": "Ann"}))]
    assert "".join(p.read_text() for p in (tmp_path / "out").iterdir()).count("\n") == 1


@pytest.mark.parametrize("strategy", joins.STRATEGIES)
def test_one_key_may_be_spelled_in_two_ways_on_the_same_side(strategy):
    noon = dt.datetime(2024, 3, 1, 12)  # Python itself does not find it equal to NumPy's, in nanoseconds
    side = [(noon, "a"), (np.datetime64(noon, "ns"), "b"), (noon.date(), "c")] * 2
    side = joins.bucket(side, 1, splits=1) if strategy in BUCKETED else side
    pairs = Counter(pair for _, pair in joins.run(side, side, strategy))
    assert pairs == dict.fromkeys(map(tuple, ["aa", "ab", "ba", "bb", "cc"]), 4)


@pytest.mark.parametrize("strategy", ["skewed", "broadcast_index", "hot_split"])
def test_every_stage_survives_preemption_and_reads_from_the_filesystem(strategy):
    files = mrlab.FileSystem(block_size=200)
    files.put("/left", "".join(f"{n % 2 * n} {n}\n" for n in range(100)).encode())
    sides = joins.keyed("dfs://left", str.split), [(str(n), "x") for n in range(100)]
    run = joins.run(*sides, strategy, cluster=Cluster(dfs=files))
    assert len(run.output) == 100 and run.counters["DATA_LOCAL_MAPS"]
    hit = run.what_if(*(faults.Preempt(f"{stage}-0", progress=0.5) for stage in run.trace.setup.stages))
    assert len(hit.trace.select("preemption")) == len(run.trace.setup.stages)
    assert Counter(hit) == Counter(run)
