import pytest

from mrlab import unix
from mrlab.errors import UsageError


@pytest.mark.parametrize("tools", ["auto", "python"])
def test_only_sorting_survives_keys_that_outgrow_the_limit(tools):
    keys = [10, 500_000] if tools == "auto" else [500_000]
    contest = unix.sort_against_hash(keys, lines=500_000, tools=tools)
    failed = [(trial.method, trial.keys) for trial in contest.trials if not trial.finished]
    assert failed == [("hash table", 500_000)] and len(contest.to_pandas()) == 2 * len(keys)
    assert contest._repr_html_().count("out of memory") == 1


def test_the_limit_is_what_stops_the_hash_table():
    assert all(
        trial.finished for trial in unix.sort_against_hash([500_000], lines=500_000, limit_mb=250).trials
    )


def test_more_keys_than_lines_is_refused():
    with pytest.raises(UsageError, match="from 1 to 10,"):
        unix.sort_against_hash([11], lines=10)
