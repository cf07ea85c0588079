import gzip
import json
from datetime import date
from decimal import Decimal

import pandas as pd
import pyarrow as pa
import pytest

import mrlab
from mrlab import Cluster, FileSystem, JobFailed, read_csv, sql
from tests.sql.oracle import run_query

ROWS = [{"shop": "north", "n": 3, "price": 1.5}, {"shop": "süd, ost", "n": None, "price": 2.0}] * 3
QUERY = "SELECT shop, sum(n), sum(price), count(*) FROM t GROUP BY shop ORDER BY shop"
EXPECTED_ROWS = [("north", 9, 4.5, 3), ("süd, ost", None, 6.0, 3)]


@pytest.fixture
def file_writer(tmp_path):
    def write_file(text, name="t.csv"):
        (tmp_path / name).write_bytes(text if isinstance(text, bytes) else text.encode())
        return tmp_path / name

    return write_file


def test_partition_directories_become_columns(tmp_path):
    frame = pd.DataFrame({"year": [2023, 2024, 2024], "shop": ["7", "a b", "a b"], "n": [1, 2, 3]})
    frame.to_parquet(tmp_path / "t", partition_cols=["year", "shop"])
    tables = {"t": tmp_path / "t" / "**"}
    query = "SELECT year + 1, shop, sum(n) FROM t WHERE year > 0 GROUP BY ALL ORDER BY 1"
    assert run_query(query, tables, "mpp").output == [(2024, "7", 1), (2025, "a b", 5)]
    assert run_query("SELECT sum(year) FROM t", tables).output == [(6071,)]


@pytest.mark.parametrize("engine", sql.ENGINES)
def test_all_table_formats_return_same_result(engine, file_writer, tmp_path):
    frame = pd.DataFrame(ROWS).astype({"n": "Int64", "shop": "category"})
    frame.to_parquet(tmp_path / "t.parquet", row_group_size=2)
    text, lines = frame.to_csv(index=False), "".join(json.dumps(row) + "\n" for row in ROWS)
    dfs = FileSystem(block_size=40)
    dfs.put("dfs://t.csv", file_writer(text))
    dfs.put("dfs://t.parquet", tmp_path / "t.parquet")
    parsed = sql.read_text(file_writer(lines, "t.log"), json.loads, {"shop": str, "n": int, "price": float})
    for table in [
        *[ROWS, frame, pd.DataFrame(ROWS).set_index("shop"), pa.Table.from_pylist(ROWS), parsed],
        *[
            file_writer(text),
            file_writer(gzip.compress(text.encode()), "t.csv.gz"),
            file_writer(lines, "t.jsonl"),
        ],
        *[tmp_path / "t.parquet", "dfs://t.csv", "dfs://t.parquet"],
    ]:
        assert (
            sql.run(QUERY, {"t": table}, engine, cluster=Cluster(dfs=dfs, executor="inline")).output
            == EXPECTED_ROWS
        )


@pytest.mark.parametrize(
    "text",
    [
        '\ufeffShop,N,Price\r\nnorth,3,"1,001.5"\r\n,,\r\n',
        "sep=;\nshop;n;price\nnorth;3;1001.5",
        "Sales for March\t\t\n\t\t\nshop \t n\tprice\nnorth\t3\t1 001.50\n",
    ],
)
def test_spreadsheet_csv_dialects_are_parsed(file_writer, text):
    assert run_query(QUERY, {"t": file_writer(text)}).output == [("north", 3, 1001.5, 1)]


@pytest.mark.parametrize(
    ("text", "expected_text"),
    [
        ("k;v\na;12,5\nb;3\n", 'decimal=","'),
        ("k,v\na,01/02/2024\n", "date_format="),
        ("k,v\na,1/2/24\n", "date_format="),
        ("k,v\na,1\nb,#N/A\n", "holds '#N/A'.*null="),
        ("k,v\na,9\nb,10\nc,#DIV/0!\n", "holds '#DIV/0!'.*null="),
        ("k,v\na,1\nTotal,1\n", "total_row="),
        ("k,v\na,1\nb,2,3\n", "line 3 has 3 fields"),
        ("k,v\né,1\n".encode("cp1252"), "encoding="),
        ("", "empty"),
    ],
)
def test_invalid_csv_error_names_cause(file_writer, text, expected_text):
    with pytest.raises(mrlab.Error, match=expected_text):
        run_query("SELECT max(v) FROM t", {"t": file_writer(text)})


def test_column_types_are_inferred_or_declared(file_writer):
    path = file_writer(
        "zip,day,ok,cost,none,mixed\n01234,31/01/2024,TRUE,1.10,,1\n98765,2024-02-01,false,2.25,,$2\n"
    )
    assert run_query("SELECT * FROM t LIMIT 1", {"t": path}).output == [
        ("01234", date(2024, 1, 31), True, 1.1, None, "1")
    ]
    with pytest.raises(sql.QueryError, match=r"'mixed' is text because it holds '\$2'"):
        run_query("SELECT sum(mixed) FROM t", {"t": path})
    typed = read_csv(path, types={"cost": Decimal, "mixed": lambda text: int(text.strip("$"))})
    assert run_query("SELECT sum(cost), sum(mixed), sum(none) FROM t", {"t": typed}).output == [
        (Decimal("3.35"), 3, None)
    ]
    assert run_query("SELECT count(*), sum(v) FROM t", {"t": file_writer("k,v\n")}).output == [(0, None)]


def test_invalid_value_fails_scan_of_its_column_and_mpp_load(file_writer):
    tables = {"t": read_csv(file_writer("k,v\na,1\nb,lost\n"), types={"v": int})}
    assert run_query("SELECT count(k) FROM t", tables).output == [(2,)]
    for query, engine in [("SELECT sum(v) FROM t", "dataflow"), ("SELECT count(k) FROM t", "mpp")]:
        with pytest.raises(JobFailed, match="line 3, column 'v': 'lost'"):
            run_query(query, tables, engine)


def test_json_schema_includes_late_keys_and_nested_values_as_text(file_writer):
    path = file_writer('{"a": 1}\n' * 5000 + '{"a": 2.5, "b": {"c": [1]}}\n', "t.jsonl")
    assert run_query("SELECT sum(a), max(b) FROM t", {"t": path}).output == [(5002.5, '{"c": [1]}')]


def test_line_parser_can_skip_lines_and_errors_report_line(file_writer):
    path = file_writer("a 1\n# note\nb 2\n", "t.log")
    assert run_query("SELECT max(line) FROM t", {"t": path}).output == [("b 2",)]

    def make_tables(parse):
        return {"t": sql.read_text(path, parse, {"n": int})}

    skipping = run_query(
        "SELECT sum(n) FROM t", make_tables(lambda line: None if "#" in line else (int(line[2:]),))
    )
    assert (skipping.output, skipping.counters["LINES_SKIPPED"]) == ([(3,)], 1)
    with pytest.raises(JobFailed, match=r"(?s)ValueError.*Its input:  '# note'"):
        run_query("SELECT sum(n) FROM t", make_tables(lambda line: (int(line[2:]),)))
    with pytest.raises(JobFailed, match="does not fit the columns n"):
        run_query("SELECT sum(n) FROM t", make_tables(str.split))


def test_untyped_column_raises_error_only_when_referenced():
    tables = {
        "t": pd.DataFrame({"n": [1, 2], "tags": [[1], []], "mixed": [1, "a"]}),
        "unused": "no such file",
    }
    assert run_query("SELECT sum(n) FROM t", tables).output == [(3,)]
    for query in ("SELECT * FROM t", "SELECT mixed FROM t"):
        with pytest.raises(sql.QueryError, match="cannot be used"):
            run_query(query, tables)


def test_memory_table_is_copied_and_modified_file_is_reread(tmp_path):
    frame = pd.DataFrame({"n": [1, 2]})
    first = run_query("SELECT sum(n) FROM t", {"t": frame})
    for total in (3, 12):
        frame.to_parquet(tmp_path / "t.parquet")
        assert run_query("SELECT sum(n) FROM t", {"t": tmp_path / "t.parquet"}).output == [(total,)]
        frame.loc[0, "n"] = 10
    assert first.what_if().output == [(3,)]


def test_real_csv_file_matches_pandas(shared_data):
    path = shared_data / "tables" / "wdi" / "WDICountry.csv"
    expected = pd.read_csv(path).groupby("Region").size()
    query = 'SELECT region, count("Country Code") FROM t WHERE region IS NOT NULL GROUP BY 1'
    assert dict(run_query(query, {"t": path}).output) == expected.to_dict()


@pytest.mark.parametrize(
    "query",
    [
        "SELECT max(v) FROM t",
        "SELECT k FROM t ORDER BY v",
        "SELECT k FROM t WHERE v BETWEEN '1' AND '5'",
        "SELECT min(nullif(v, 'lost')) FROM t",
        "WITH u AS (SELECT v AS w FROM t GROUP BY v) SELECT 'x' UNION SELECT w FROM u ORDER BY 1",
        "SELECT (SELECT max(v) FROM t)",
    ],
)
def test_ordering_by_column_with_invalid_value_raises_error(file_writer, query):
    for table in [
        file_writer("k,v\na,9\nb,lost\nc,10\n"),
        file_writer("k,v\na,lost\nb,31/01/2024\nc,13/02/2024\n", "days.csv"),
        file_writer('{"k": "a", "v": 9}\n{"v": "lost"}\n{"v": 10}\n', "t.jsonl"),
    ]:
        with pytest.raises(sql.QueryError, match=r"(?s)compared as text.*'v' is text because"):
            run_query(query, {"t": table})


def test_column_with_invalid_value_can_be_ordered_after_explicit_conversion(file_writer):
    path = file_writer("k,v\n7,9\nb,lost\nc,10\n")
    query = "SELECT max(TRY_CAST(v AS INT)), min(concat(v)), max(k), count_if(v = 'lost') FROM t"
    assert run_query(query, {"t": path}).output == [(10, "10", "c", 1)]
    assert run_query("SELECT max(v) FROM t", {"t": read_csv(path, types={"v": str})}).output == [("lost",)]
