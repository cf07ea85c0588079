"""What a cell can define gives the result of plain Python on every engine and executor."""

import sys
from collections import deque
from dataclasses import dataclass
from datetime import datetime
from enum import Enum
from textwrap import dedent
from types import ModuleType

import numpy as np
import pandas as pd
import pytest

import mrlab
from mrlab import Cluster, dataflow, mapreduce, pregel, sql
from tests.cluster.modern_python import CELLS

NUMBERS = [1, 2, 3]


@pytest.fixture(params=["inline", "processes"])
def cluster(request):
    return Cluster(executor=request.param)


@pytest.fixture
def run_cell(monkeypatch):
    def run_in_new_main(source):
        monkeypatch.setitem(sys.modules, "__main__", main := ModuleType("__main__"))
        exec(compile(dedent(source), "<cell>", "exec"), vars(main))
        return main

    return run_in_new_main


@pytest.mark.parametrize("feature", CELLS)
def test_cell_gives_plain_pythons_result(feature, run_cell, cluster):
    # Each job gets a new copy of the cell, in which no lazy import or annotation has been evaluated.
    expected = list(map(run_cell(CELLS[feature]).transform, NUMBERS))

    transform = run_cell(CELLS[feature]).transform
    assert mapreduce.run(NUMBERS, lambda number: [transform(number)], cluster=cluster).output == expected

    transform = run_cell(CELLS[feature]).transform
    assert dataflow.Context(cluster=cluster).parallelize(NUMBERS).map(transform).collect() == expected

    def compute(vertex, messages):
        vertex.value = transform(vertex.id)
        vertex.vote_to_halt()

    transform = run_cell(CELLS[feature]).transform
    values = pregel.run([(1, 2), (2, 3)], compute, initial=None, cluster=cluster).output
    assert [values[number] for number in NUMBERS] == expected


@pytest.mark.parametrize("feature", CELLS)
def test_users_module_gives_plain_pythons_result(feature, tmp_path, monkeypatch):
    (tmp_path / "modern_helpers.py").write_text(dedent(CELLS[feature]))
    monkeypatch.syspath_prepend(tmp_path)
    helpers = __import__("modern_helpers")
    try:
        run = mapreduce.run(NUMBERS, lambda number: [helpers.transform(number)])
        assert run.output == list(map(helpers.transform, NUMBERS))
    finally:
        del sys.modules["modern_helpers"]


def test_undefined_annotations_are_allowed_on_mappers_reducers_and_sql_functions(run_cell, cluster):
    cell = run_cell("""
        type Score = float
        def mapper(number: Number) -> Iterator[tuple[int, int]]:
            yield number % 2, number
        def reducer(key: int, values: Iterator[int]):
            yield key, sum(values)
        def halve(number: Number) -> Score:
            return number / 2
    """)
    assert dict(mapreduce.run(NUMBERS, cell.mapper, cell.reducer, cluster=cluster).output) == {0: 2, 1: 4}
    tables, functions = {"t": pd.DataFrame({"n": [3]})}, {"halve": cell.halve}
    assert sql.run("SELECT halve(n) FROM t", tables, functions=functions, cluster=cluster).output == [(1.5,)]


def test_sentinel_keeps_its_identity_as_input_key_and_value(run_cell, cluster):
    cell = run_cell("""
        MISSING = sentinel("MISSING")
        def mapper(record):
            yield record, MISSING
        def reducer(key, values):
            yield key, (key is MISSING, sum(value is MISSING for value in values))
    """)
    records = [cell.MISSING, "a", cell.MISSING]
    run = mapreduce.run(records, cell.mapper, cell.reducer, cluster=cluster)
    assert dict(run.output) == {cell.MISSING: (True, 2), "a": (False, 1)}
    pairs = dataflow.Context(cluster=cluster).parallelize(records).flatMap(cell.mapper)
    assert pairs.groupByKey().flatMap(lambda pair: cell.reducer(*pair)).collectAsMap() == dict(run.output)


def test_equal_frozendict_keys_are_grouped(cluster):
    keys = [frozendict(a=1, b=None), frozendict(b=None, a=1.0), frozendict(a=2), (("a", 2),)]
    expected = {keys[0]: 2, keys[2]: 1, keys[3]: 1}
    run = mapreduce.run(keys, lambda key: [(key, 1)], lambda key, ones: [(key, sum(ones))], cluster=cluster)
    assert dict(run.output) == expected
    pairs = dataflow.Context(cluster=cluster).parallelize(keys, 4).map(lambda key: (key, 1))
    assert pairs.reduceByKey(lambda a, b: a + b).collectAsMap() == expected


@dataclass(frozen=True)
class Point:
    x: int
    y: int


@dataclass(slots=True)
class Route:
    stops: list


class Account:
    def __init__(self, balance):
        self.balance = balance


class Color(Enum):
    RED = 1


UNKNOWN = sentinel("UNKNOWN")


@pytest.mark.parametrize(
    ("value", "expected"),
    [
        (frozendict(a=(1, 2)), frozendict(a=(1, 2))),
        (UNKNOWN, UNKNOWN),
        (Point(1, 2), frozendict(x=1, y=2)),
        ({Point(1, 2): 3}, {frozendict(x=1, y=2): 3}),
        (Route([Point(1, 2)]), {"stops": [{"x": 1, "y": 2}]}),
        (Account(5), {"balance": 5}),
        (deque([1, 2]), [1, 2]),
        (np.datetime64("2020-01-01", "ns"), datetime(2020, 1, 1)),
        (pd.Timestamp("2020-01-01 00:00:00.000000001"), "2020-01-01 00:00:00.000000001"),
        (pd.Series(range(100)), list(enumerate(range(100)))),
    ],
    ids=lambda value: type(value).__name__,
)
def test_saved_run_reloads_values_as_plain_data(value, expected, tmp_path):
    path = mapreduce.run([value], lambda record: [record]).save(tmp_path / "run.json")
    (loaded,) = mrlab.load(path).output
    assert loaded == expected and type(loaded) is type(expected)


def test_saving_warns_when_only_printed_text_is_kept(tmp_path):
    with pytest.warns(UserWarning, match=r"only the repr.*Color\.RED"):
        mapreduce.run([Color.RED], lambda record: [record]).save(tmp_path / "run.json")
