import math

import pytest

from mrlab import datasets, mapreduce
from mrlab.errors import UsageError
from mrlab.serving import KeyValueStore, Monitor, ReleaseHeld, build_table
from tests.jobs import TWO_LINES, emit_words, sum_values


def map_page(line):
    yield line.split()[6], 1


def map_wrong_field(line):
    yield line.split()[5], 1


def count_values(key, values):
    yield key, len(list(values))


@pytest.mark.parametrize(
    ("mapper", "reducer", "failed_checks"),
    [(map_wrong_field, sum_values, ["lost", "gained"]), (map_page, count_values, ["drift"])],
)
def test_monitor_accepts_normal_release_and_rejects_faulty_one(tmp_path, mapper, reducer, failed_checks):
    store = KeyValueStore(tmp_path / "store")

    def publish_day(day, mapper, reducer):
        log = datasets.web_log(1000, pages=20, seed=day)
        build_table(log, mapper, reducer, combiner=sum_values, output=tmp_path / str(day))
        return store.publish(tmp_path / str(day), Monitor())

    assert [publish_day(day, map_page, sum_values) for day in (1, 2)] == [1, 2]
    with pytest.raises(ReleaseHeld, match=r"swap\(3\)") as rejection:
        publish_day(3, mapper, reducer)
    assert rejection.value.verdict.failed_checks == failed_checks and store.version == 2
    assert "held back version 3" in store.history[-1]
    assert Monitor().compare(tmp_path / "2", tmp_path / "3").failed_checks == failed_checks
    store.swap(3)
    assert store.version == 3


def test_verdict_fractions_match_expected_values():
    old, new = {"a": 1, "b": 2, "c": 3, "<d>": 4}, [("a", 1), ("b", 5), ("c", 3), ("e", 3), ("f", 3)]
    verdict = Monitor(lost=0.25, changed=0.3).compare(old, new)
    assert verdict.fractions == {"lost": 1 / 4, "gained": 2 / 5, "changed": 1 / 3, "drift": 1 / 2}
    assert verdict.failed_checks == ["changed", "drift"] and ("changed", "b", [2], [5]) in verdict.examples
    assert "&lt;d&gt;" in verdict._repr_html_()


@pytest.mark.parametrize(
    ("old", "new", "passed"),
    [
        ({}, {}, True),
        ({"a": 1}, {}, False),
        ({"a": 1.0}, {"a": math.nan}, False),
        ({"a": [1, 2]}, {"a": []}, False),
        ({"a": "x"}, {"a": None}, False),
        ({"a": 0}, {"a": 5}, False),
    ],
)
def test_boundary_cases_give_expected_verdict(old, new, passed):
    verdict = Monitor().compare(old, new)
    assert verdict.passed == passed == ("may go out" in verdict._repr_html_())


def test_runs_and_output_directories_give_same_totals(tmp_path):
    runs = [mapreduce.run(TWO_LINES * n, emit_words, sum_values, output=tmp_path / str(n)) for n in (1, 2)]
    assert (
        Monitor().compare(*runs).totals == Monitor().compare(tmp_path / "1", tmp_path / "2").totals == (9, 18)
    )


def test_limit_above_one_raises_error():
    with pytest.raises(UsageError, match="from 0 to 1"):
        Monitor(lost=10)
