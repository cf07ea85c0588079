"""A column with a misleading type returns DuckDB's result, or an error with a hint that works."""

import json
from datetime import date

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

import mrlab
from mrlab import read_csv, sql
from tests.sql.oracle import connect_duckdb, run_query

LEVELS = pd.DataFrame({"v": pd.Categorical(["low", "high", "mid"], ["low", "mid", "high"], ordered=True)})


@pytest.fixture
def csv_writer(tmp_path):
    def write_csv(*values):
        (tmp_path / "t.csv").write_text("k,v\n" + "".join(f'{k},"{v}"\n' for k, v in enumerate(values)))
        return tmp_path / "t.csv"

    return write_csv


def query_mrlab(query, table, engine="dataflow"):
    return run_query(query, {"t": table}, engine).output


def query_duckdb(query, table):
    with connect_duckdb() as connection:
        relation = connection.from_df(table) if hasattr(table, "iloc") else connection.read_csv(str(table))
        return relation.query("t", query).fetchall()


def get_error_message(query, table):
    with pytest.raises(mrlab.Error) as exception_info:
        query_mrlab(query, table)
    return str(exception_info.value)


@pytest.mark.parametrize(
    "query",
    [
        "SELECT max(v) FROM t",
        "SELECT v FROM t ORDER BY v",
        "SELECT v FROM t WHERE v < 'mid'",
        "SELECT rank() OVER (ORDER BY v) FROM t",
        "SELECT min(v) OVER () FROM t",
        "SELECT first_value(v) OVER () AS w FROM t ORDER BY w",
    ],
)
def test_ordering_by_custom_categories_raises_error(query, tmp_path):
    LEVELS.to_parquet(tmp_path / "t.parquet")
    unordered = LEVELS.assign(v=LEVELS.v.cat.as_unordered())
    for table in (LEVELS, unordered, pa.table(LEVELS), tmp_path / "t.parquet"):
        assert "have a custom order" in get_error_message(query, table)


def test_ranked_or_sorted_categories_can_be_ordered():
    expected = query_duckdb("SELECT v FROM t ORDER BY v", LEVELS)
    assert (
        query_mrlab("SELECT v FROM t ORDER BY CASE v WHEN 'low' THEN 1 WHEN 'mid' THEN 2 END", LEVELS)
        == expected
    )
    assert query_mrlab("SELECT v FROM t ORDER BY n", LEVELS.assign(n=LEVELS.v.cat.codes)) == expected
    grades = pd.DataFrame({"v": pd.Categorical(["b", "a"], ordered=True)})
    for table in (grades, pa.table({"v": pa.array(["b", "a"]).dictionary_encode()})):
        assert query_mrlab("SELECT max(v) FROM t", table) == [("b",)]


@pytest.mark.parametrize("engine", sql.ENGINES)
def test_narrow_floats_equal_their_decimal_literals(engine, tmp_path):
    frame = pd.DataFrame({"v": np.array([0.1, 0.3, 0.7, np.nan], "float32")})
    frame.to_parquet(tmp_path / "t.parquet")
    query = "SELECT count_if(v <= 0.3), count_if(v = 0.1), count_if(v >= 0.7), count(v) FROM t"
    for table in (frame, frame.astype("float16"), frame.astype("category"), tmp_path / "t.parquet"):
        assert query_mrlab(query, table, engine) == query_duckdb(query, frame) == [(2, 1, 1, 3)]


@pytest.mark.parametrize(
    ("values", "hint"),
    [
        (["9:05", "10:30"], "strptime(column, '%H:%M')"),
        (["9:05:01", "10:30:00"], "strptime(column, '%H:%M:%S')"),
        (["11:05 AM", "01:30 PM"], "strptime(column, '%I:%M %p')"),
        (["$9.00", "$10.00"], "CAST(replace(column, '$', '') AS DOUBLE)"),
        (["-9 €", "-1 €"], "CAST(replace(column, '€', '') AS DOUBLE)"),
        (["9%", "10.5%"], "CAST(replace(column, '%', '') AS DOUBLE)"),
    ],
)
def test_ordering_by_formatted_numbers_raises_error_with_conversion_hint(values, hint, csv_writer, tmp_path):
    (lines := tmp_path / "t.jsonl").write_text("\n".join(json.dumps({"v": v}) for v in values))
    for table in (csv_writer(*values), lines):
        for message in (get_error_message(f"SELECT {f}(v) FROM t", table) for f in ("max", "sum")):
            assert hint in message and "TRY_CAST" not in message
        assert query_mrlab(f"SELECT v FROM t ORDER BY {hint.replace('column', 'v')} DESC", table)[0] == (
            values[1],
        )


def test_zero_padded_times_sort_as_text(csv_writer):
    path = csv_writer("09:05", "10:30")
    assert query_mrlab("SELECT k FROM t ORDER BY v DESC", path) == query_duckdb(
        "SELECT k FROM t ORDER BY v DESC", path
    )


@pytest.mark.parametrize("first_row", ["1,2", "2024-01-05,-1.5"])
def test_numeric_first_row_raises_error_with_header_hints(first_row, tmp_path):
    (path := tmp_path / "t.csv").write_text(f"{first_row}\n" * 3)
    query = "SELECT count(*) FROM t"
    assert all(expected_text in get_error_message(query, path) for expected_text in ("names=[...]", "skip=0"))
    assert query_mrlab(query, read_csv(path, names=["a", "b"])) == query_duckdb(query, path) == [(3,)]
    path.write_text("2023,2024\n1,2\n")
    assert query_mrlab('SELECT "2024" FROM t', read_csv(path, skip=0)) == [(2,)]


@pytest.mark.parametrize(("code", "number"), [("12E3", 12000), ("5-", -5), ("(7)", -7)])
def test_ambiguous_numeric_code_is_inferred_as_text(code, number, csv_writer):
    path = csv_writer(code, "12000")
    assert query_mrlab("SELECT v FROM t", path) == [(code,), ("12000",)]
    assert "types={'v': float}" in get_error_message("SELECT sum(v) FROM t", path)
    assert query_mrlab("SELECT sum(v) FROM t", read_csv(path, types={"v": float})) == [(12000 + number,)]
    assert query_mrlab("SELECT sum(v) FROM t", csv_writer("1e3", "1e+03", "0.5")) == [(2000.5,)]


def test_mixed_date_orders_raise_error_unless_type_is_declared(csv_writer):
    path = csv_writer("13/02/2024", "02/14/2024")
    assert "'13/02/2024' has its day first" in get_error_message("SELECT v FROM t", path)
    assert query_mrlab("SELECT count(k) FROM t", path, "mpp") == [(2,)]
    assert query_mrlab("SELECT max(v) FROM t", read_csv(path, types={"v": date})) == [(date(2024, 2, 14),)]


def test_nanosecond_timestamps_raise_error(tmp_path):
    frame = pd.DataFrame({"v": pd.to_datetime([1, 2], unit="ns")})
    frame.to_parquet(tmp_path / "t.parquet")
    query = "SELECT count(DISTINCT v) FROM t"
    for table in (frame, tmp_path / "t.parquet"):
        assert "it has nanoseconds" in get_error_message(query, table)
    assert query_mrlab(query, frame.astype("int64")) == query_duckdb(query, frame) == [(2,)]
    assert query_mrlab(query, frame.assign(v=frame.v.dt.floor("us"))) == [(1,)]


@pytest.mark.parametrize("engine", sql.ENGINES)
def test_null_marker_makes_column_text_with_hints(engine, csv_writer):
    path = csv_writer(9, "NA", 10)
    query = "SELECT sum(TRY_CAST(v AS INT)), count_if(v = 'NA') FROM t"
    assert query_mrlab(query, path, engine) == query_duckdb(query, path) == [(19, 1)]
    for function in ("sum", "max"):
        assert "null=['NA']), or use TRY_CAST" in get_error_message(f"SELECT {function}(v) FROM t", path)
    assert query_mrlab("SELECT sum(v) FROM t", read_csv(path, null=["NA"]), engine) == [(19,)]


def test_null_marker_after_inference_sample_raises_error_with_hints(csv_writer, monkeypatch):
    monkeypatch.setattr("mrlab.storage.formats.text.CHUNK_BYTES", 64)
    monkeypatch.setattr("mrlab.sql.sources.csv_tables.INFERENCE_ROWS", 5)
    path, query = csv_writer(*[1] * 50, "NA"), "SELECT sum(TRY_CAST(v AS INT)) FROM t"
    assert all(
        expected_text in get_error_message(query, path)
        for expected_text in ("line 52", "null=[", "types={'v': str}")
    )
    assert query_mrlab(query, read_csv(path, types={"v": str})) == query_duckdb(query, path) == [(50,)]


@pytest.mark.parametrize(
    ("values", "query", "hint"),
    [
        ([9, 10], "SELECT k FROM t WHERE v = 'NA'", "IS NULL"),
        ([9, 10], "SELECT k FROM t WHERE v IN (9, 'NA')", "IS NULL"),
        (["1,200.50", "NA"], "SELECT sum(v) FROM t", "null=['NA']"),
        (["31/01/2024", "NA"], "SELECT max(v) FROM t", "null=['NA']"),
        (["1/2/24", "NA"], "SELECT max(v) FROM t", "null=['NA']"),
        (["ann", "bob"], "SELECT sum(v) FROM t", "types="),
        (["$9"], "SELECT CAST(v AS INT) FROM t", "replace("),
        (["1e+30"], "SELECT CAST(v AS INT) FROM t", "overflows that type"),
    ],
)
def test_hint_omits_try_cast_when_it_would_lose_values(values, query, hint, csv_writer):
    message = get_error_message(query, csv_writer(*values))
    assert hint in message and "TRY_CAST" not in message


def test_mixed_type_column_error_suggests_string_conversion():
    frame = pd.DataFrame({"v": [1, "2", None, 3.5]})
    query = "SELECT sum(CAST(v AS DOUBLE)) FROM t"
    assert '.astype("string")' in get_error_message(query, frame)
    assert query_mrlab(query, frame.astype("string")) == [(6.5,)]
