"""Runs that mrlab 0.1.0 saved as .json."""

import datetime as dt
import json

import pytest

import mrlab

WORD_COUNTS = [("be", 2), ("not", 1), ("or", 1), ("to", 2)]
EXPECTED_OUTPUTS = {
    "mapreduce": WORD_COUNTS,
    "dataflow": WORD_COUNTS,
    "streaming": [("a", ""), ("b", "")],
    "join": [(1, ("a", "x")), (2, ("b", None))],
    "sql": [("reef", 2), (None, 9), ("mill", 19)],
    "pregel": {1: 3, 2: 3, 3: 3},
}


@pytest.mark.parametrize("name", EXPECTED_OUTPUTS)
def test_output_of_each_engine_is_loaded(released, name):
    output = mrlab.load(released / f"runs/{name}.json").output
    assert (sorted(output) if name in ("mapreduce", "dataflow", "join") else output) == EXPECTED_OUTPUTS[name]


@pytest.mark.parametrize("name", [*EXPECTED_OUTPUTS, "failed"])
def test_trace_and_counters_are_loaded_and_rendered(released, name):
    expected = json.loads((released / "run-summaries.json").read_bytes())[name]
    run = mrlab.load(released / f"runs/{name}.json")
    assert [[event.time, event.kind, event.task] for event in run.trace] == expected["events"]
    assert (dict(run.counters), run.duration) == (expected["counters"], expected["duration"])
    assert str(run.explain())
    assert "<svg" in run.save(released / "run.svg").read_text(encoding="utf-8")
    assert "<script" in run.save(released / "run.html").read_text(encoding="utf-8")


def test_engine_specific_data_is_loaded(released):
    assert mrlab.load(released / "runs/sql.json").columns == ["pier", "total"]
    assert "ZeroDivisionError" in mrlab.load(released / "runs/failed.json").failure
    run = mrlab.load(released / "runs/mapreduce.json")
    assert run.records("map", task="map-0") == [("to", 1), ("be", 1), ("or", 1)]


def test_builtin_values_keep_their_types(released, builtin_values):
    output = mrlab.load(released / "runs/builtin-values.json").output
    assert output == builtin_values
    assert list(map(type, output)) == list(map(type, builtin_values))


def test_user_and_library_values_are_loaded_as_documented(released):
    station, point, color, *library_values = mrlab.load(released / "runs/user-values.json").output
    assert (repr(station), point, repr(color)) == ("Station(name='mill', zone=1)", (1, 2), "<Color.RED: 1>")
    assert library_values == [3, [1.5, 2.5], dt.datetime(2020, 2, 29), None]
