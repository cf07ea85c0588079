"""Slips that could give a wrong answer with no word of warning."""

import pandas as pd
import pytest

from mrlab import JobFailed, joins

PAIRS = [(1, 1), (1, 2)]


def raise_stop_iteration(*arguments):
    return next(iter(()))


@pytest.mark.parametrize(
    "job",
    [
        lambda: joins.run(joins.keyed(PAIRS, raise_stop_iteration), PAIRS),
        lambda: joins.run(PAIRS, joins.keyed(PAIRS, raise_stop_iteration), "broadcast_hash"),
        lambda: joins.bucket(joins.keyed(PAIRS, raise_stop_iteration), 2),
        lambda: joins.hot_keys(joins.keyed(PAIRS, raise_stop_iteration)),
        lambda: joins.group_by(PAIRS, joins.Aggregate(raise_stop_iteration)),
        lambda: joins.sessions(PAIRS, 1, raise_stop_iteration),
        lambda: joins.top_k(PAIRS, 1, raise_stop_iteration),
        lambda: joins.total_sort(PAIRS, raise_stop_iteration),
    ],
)
def test_a_stop_iteration_fails_the_job_at_the_learners_line(job):
    with pytest.raises(JobFailed, match=r"(?s)StopIteration.*return next\(iter"):
        job()


@pytest.mark.parametrize("kind", ["float64", "Int64", "datetime64[ns]"])
@pytest.mark.parametrize("by", ["id", ["id", "shop"]])
def test_an_empty_cell_of_a_dataframe_matches_nothing(kind, by):
    side = joins.keyed(pd.DataFrame({"id": pd.Series([1, None], dtype=kind), "shop": "a"}), by)
    assert sorted(right is None for _, (_, right) in joins.run(side, side, how="left")) == [False, True]


@pytest.mark.parametrize("strategy", ["sort_merge", "broadcast_hash"])
@pytest.mark.parametrize("how", ["inner", "left"])
def test_keys_of_different_types_are_explained(strategy, how):
    explanation = joins.run([(1, "a")], [("1", "b")], strategy, how).explain()
    assert (
        "1 left row and 1 right row " in explanation
        and "numbers on the left and text on the right" in explanation
    )


def test_keys_that_could_match_get_no_word_about_types():
    assert "match" not in joins.run([(1, "a")], [(1.0, "b")]).explain()
    assert "No key is on both sides" in joins.run([("a", 1)], [("A", 1)]).explain()
