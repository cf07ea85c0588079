import ast
import random
from dataclasses import dataclass

import numpy as np
import pandas as pd
import pytest

from mrlab import joins, mapreduce, sql, streaming
from mrlab.storage.formats.lines import format_records, format_rows, format_value
from tests.jobs import emit_record

NUMBERS = list(range(2000))


@dataclass
class Model:
    weights: object


class Point:
    def __init__(self):
        self.x = 1


def read_output(directory):
    return "".join(path.read_bytes().decode() for path in sorted(directory.glob("part-*"))).split("\n")[:-1]


@pytest.mark.parametrize("reducers", [None, 1])
def test_array_is_written_without_abbreviation(reducers, tmp_path):
    mapreduce.run([("k", np.arange(2000))], emit_record, reducers=reducers, output=tmp_path / "out")
    assert read_output(tmp_path / "out") == [f"k\t{NUMBERS}"]


@pytest.mark.parametrize(
    ("value", "expected"),
    [
        (np.array([1 / 3]), [1 / 3]),
        (np.eye(2), [[1.0, 0.0], [0.0, 1.0]]),
        ([{"a": (np.arange(2000),)}], [{"a": (NUMBERS,)}]),
        (np.array(["2020-01-01"], "datetime64[D]"), ["2020-01-01"]),
        (pd.Index(NUMBERS), NUMBERS),
        (pd.Series(NUMBERS), {"index": NUMBERS, "data": NUMBERS}),
        (
            [pd.DataFrame({"n": NUMBERS})],
            [{"index": NUMBERS, "columns": ["n"], "data": [[n] for n in NUMBERS]}],
        ),
        (["wait...", None], ["wait...", None]),
    ],
)
def test_abbreviated_values_are_written_as_literals(value, expected):
    assert format_records([("k", value)]).decode() == f"k\t{expected}\n"


def test_objects_are_written_with_their_attributes():
    assert format_value(Model(np.arange(2000))) == f"Model(weights={NUMBERS})"
    assert format_value([Point()]) == "[Point(x=1)]"


def test_pairs_keep_hadoops_format_unless_it_is_ambiguous():
    records = [
        ("a", None),
        (None, "b"),
        ("k", "x\ty"),
        ("k", "c:\\new"),
        ("a\tb", 1),
        ("k", "x\r\ny"),
        (1, "a\tb", 2),
    ]
    expected = ["a", "b", "k\tx\ty", "k\tc:\\new", "'a\\tb'\t1", "k\t'x\\r\\ny'", "1\t'a\\tb'\t2"]
    assert format_records(records).decode().splitlines() == expected
    assert [format_records([record]).decode()[:-1] for record in records] == expected


def test_rows_round_trip():
    def parse_field(text):
        return None if text == r"\N" else ast.literal_eval(text) if text.startswith("'") else text

    rng = random.Random(0)
    fields = [None, "", "a", "None", r"\N", "a\tb", "a\nb", "\r", "\\t"]
    for _ in range(300):
        width = rng.randint(1, 3)
        rows = [tuple(rng.choices(fields, k=width)) for _ in range(rng.randint(1, 3))]
        lines = format_rows(rows).decode().split("\n")[:-1]
        assert [tuple(map(parse_field, line.split("\t"))) for line in lines] == rows


@pytest.mark.parametrize("engine", ["mpp", "mapreduce"])
def test_sql_nulls_keep_their_columns(engine, tmp_path):
    tables = {"t": [{"a": None, "b": 7}, {"a": 7, "b": None}]}
    sql.run("SELECT a, b FROM t", tables, engine=engine, output=tmp_path / "out")
    assert sorted(read_output(tmp_path / "out")) == ["7\t\\N", "\\N\t7"]


@pytest.mark.parametrize("strategy", ["sort_merge", "broadcast_hash", "partitioned_hash"])
def test_outer_join_keeps_the_column_of_a_none_key(strategy, tmp_path):
    left, right = [(None, 7)], [(1, 2)]
    if strategy == "partitioned_hash":
        left, right = joins.bucket(left, buckets=2), joins.bucket(right, buckets=2)
    joins.run(left, right, strategy=strategy, how="left", output=tmp_path / "out")
    assert read_output(tmp_path / "out") == ["\\N\t(7, None)"]


@pytest.mark.parametrize("reducers", [0, 1])
def test_streaming_output_is_not_quoted(reducers, tmp_path):
    properties = {"stream.num.map.output.key.fields": 2, "stream.num.reduce.output.key.fields": 2}
    streaming.run(
        ["a\tb\t\\N"], "cat", "cat", reducers=reducers, properties=properties, output=tmp_path / "out"
    )
    assert read_output(tmp_path / "out") == ["a\tb\t\\N"]
