"""A join that cannot be trusted is refused, with the reason and the strategy to use."""

import re

import pytest

import mrlab
from mrlab import joins, mapreduce
from tests.jobs import emit_record

PAIRS = [(n % 50, f"row {n}") for n in range(200)]
ILLEGAL = [(s, how) for s, forms in joins.STRATEGIES.items() for how in ("right", "full") if how not in forms]


def get_advised_options(error):
    return re.search(r'strategy="(\w+)"', str(error.value))[1]


@pytest.mark.parametrize(("strategy", "how"), ILLEGAL)
def test_outer_join_on_the_replicated_side_is_rejected(strategy, how):
    with pytest.raises(joins.JoinRefused, match="matched nowhere") as error:
        joins.run(PAIRS, PAIRS, strategy, how)
    assert len(joins.run(PAIRS, PAIRS, get_advised_options(error), how).output) == 800


@pytest.mark.parametrize("strategy", ["broadcast_hash", "partitioned_hash", "hot_split"])
def test_a_table_over_the_budget_is_refused_and_writes_nothing(strategy, tmp_path):
    side, options = joins.bucket(PAIRS), {"memory": 500, "hot_keys": [1, 2], "output": tmp_path / "out"}
    with pytest.raises(joins.JoinRefused, match="the budget is 500") as error:
        joins.run(side, side, strategy, **options)
    assert list(tmp_path.iterdir()) == [] and "Its input" not in str(error.value)
    assert len(joins.run(side, side, get_advised_options(error), **options).output) == 800


@pytest.mark.parametrize("strategy", ["partitioned_hash", "map_merge"])
def test_sides_must_be_bucketed_and_alike(strategy):
    four = joins.bucket(PAIRS, 4)
    lookalikes = [PAIRS, mapreduce.run(PAIRS, emit_record, reducers=4), four.what_if(reducers=3)]
    for other in lookalikes:
        with pytest.raises(joins.JoinRefused, match=r"right side is not bucketed(.|\n)*sort_merge"):
            joins.run(four, other, strategy)
    for count in (3, 8):
        with pytest.raises(joins.JoinRefused, match=f"left has 4 buckets and the right has {count}"):
            joins.run(four, joins.bucket(PAIRS, count), strategy)
    with pytest.raises(joins.JoinRefused, match="not bucketed"):
        joins.run(PAIRS, PAIRS).what_if(strategy=strategy)


def test_a_merge_join_needs_sorted_buckets():
    ordered, loose = joins.bucket(PAIRS), joins.bucket(PAIRS, sort=False)
    assert [sorted(part) for part in loose.parts] == [sorted(part) for part in ordered.parts] != loose.parts
    with pytest.raises(joins.JoinRefused, match="left side's buckets are not sorted") as error:
        joins.run(loose, ordered, "map_merge")
    assert len(joins.run(loose, ordered, get_advised_options(error)).output) == 800


@pytest.mark.parametrize(
    "strategy", ["sort_merge", "broadcast_hash", "broadcast_index", "skewed", "hot_split"]
)
@pytest.mark.parametrize(
    ("bad", "message"),
    [
        (["ab"], "'ab' is not a .key, value. pair"),
        ([(1, 2, 3)], "not a .key, value. pair"),
        ([([1], "x")], r"list \[1\] cannot be a key"),
        ([(float("nan"), "x")], "not equal to itself"),
        (joins.keyed([{"id": 1}], "user"), r"Its columns are \['id'\]"),
        (joins.keyed(["a b"], 0), "read_csv"),
        (joins.keyed(["x"], lambda line: (int(line), line)), r"test_refusals.py(.|\n)*Its input:  'x'"),
    ],
)
def test_a_bad_record_on_either_side_is_named(strategy, bad, message):
    for sides in ((bad, PAIRS[:3]), (PAIRS[:3], bad)):
        with pytest.raises(mrlab.JobFailed, match=message):
            joins.run(*sides, strategy)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"strategy": "broadcast"}, "broadcast_hash"),
        ({"how": "outer"}, "'full'"),
        ({"hot_keys": "ann"}, r"hot_keys=\['ann'\]"),
        ({"reducers": 0}, "needs a reducer"),
        ({"shards": 0}, "shards must be"),
        ({"memory": "1GB"}, "in bytes"),
    ],
)
def test_bad_options(options, message):
    with pytest.raises(mrlab.Error, match=message):
        joins.run(PAIRS, PAIRS, **options)
