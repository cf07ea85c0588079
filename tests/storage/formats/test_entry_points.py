"""A table file gives the same rows, or the same error, in MapReduce, in an RDD and in SQL."""

import csv
import io
from compression import zstd
from concurrent.futures import ThreadPoolExecutor

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import mrlab
from mrlab import Cluster, dataflow, mapreduce, read_csv, read_jsonl, read_parquet, sql
from mrlab.errors import InputError


def read_with_mapreduce(reader):
    return mapreduce.run(reader, lambda row: [row], splits=3, cluster=Cluster(executor="inline")).output


def read_with_rdd(reader):
    return dataflow.Context(cluster=Cluster(executor="inline")).textFile(reader, 3).collect()


def read_with_sql(reader):
    run = sql.run("SELECT * FROM t", {"t": reader}, splits=3, cluster=Cluster(executor="inline"))
    return run.to_arrow().to_pylist()


@pytest.fixture(params=[read_with_mapreduce, read_with_rdd, read_with_sql])
def read_rows(request):
    return request.param


def format_rows(rows):
    """Convert values to text, because only SQL infers the types of CSV columns."""
    return [{name: "" if value is None else str(value) for name, value in row.items()} for row in rows]


@pytest.mark.parametrize("ids", [range(1, 4), range(50, 0, -7), range(5)])
def test_parquet_named_range_index_is_a_column(read_rows, tmp_path, ids):
    frame = pd.DataFrame({"value": [f"v{i}" for i in ids]}, index=pd.RangeIndex(ids, name="id"))
    frame.to_parquet(path := tmp_path / "t.parquet", row_group_size=2)
    assert pq.read_schema(path).names == ["value"]
    assert read_rows(read_parquet(path)) == frame.reset_index().to_dict("records")
    assert read_rows(read_parquet(path, columns=["ID"])) == [{"ID": i} for i in ids]


def test_parquet_index_is_a_range_in_one_file_and_stored_in_another(read_rows, tmp_path):
    for name, ids in {"a": [1, 2, 3], "b": [4, 9, 5]}.items():
        pd.DataFrame({"id": ids, "value": ids}).set_index("id").to_parquet(tmp_path / f"{name}.parquet")
    assert read_rows(read_parquet(tmp_path)) == [{"id": i, "value": i} for i in [1, 2, 3, 4, 9, 5]]


def test_parquet_stale_range_index_is_ignored(read_rows, tmp_path):
    frame = pd.DataFrame({"value": [7, 8, 9]}, index=pd.RangeIndex(1, 4, name="id"))
    pq.write_table(pa.Table.from_pandas(frame).slice(1), path := tmp_path / "t.parquet")
    assert read_rows(read_parquet(path)) == pd.read_parquet(path).to_dict("records")


@pytest.mark.parametrize("codes", [["02134", "10001"], [1134, 2001], ["1", "9" * 20], [5, None], ["1", "x"]])
def test_parquet_partition_column_has_one_type(read_rows, tmp_path, codes):
    table = pa.table({"value": [1, 2], "zip": codes})
    pq.write_to_dataset(table, tmp_path, partition_cols=["zip"])
    assert read_rows(read_parquet(tmp_path / "**")) == table.to_pylist()


@pytest.mark.parametrize(
    "content",
    [
        "ann,3\nbob,4\ncy,5\n",
        "ann,3\n",
        "ann,1990\nbob,1985\n",
        "ann,2000\nbob,350\ncy,4100\n",
        "ann,1950,2020\nbob,1940,2001\n",
        "ann,NA,3\nbob,4,5\n",
        "ann,NA\nbob,4\ncy,5\n",
        "ann,NaN,x\nbob,4.5,y\n",
        "ann,2024-01-05\nbob,2024-02-06\n",
        "ann,true\nbob,false\n",
        "ann,$3\nbob,$4\n",
        "ann,3\nbob,unknown\ncy,5\ndi,6\n",
    ],
)
def test_headerless_csv_requires_names(read_rows, save_file, content):
    with pytest.raises(InputError, match=r"(?s)line 1, looks like data.*names="):
        read_rows(read_csv(save_file(content)))
    names = ["a", "b", "c"][: content.partition("\n")[0].count(",") + 1]
    assert len(read_rows(read_csv(save_file(content), names=names))) == content.count("\n")


@pytest.mark.parametrize("values", [[3, 4, 5], ["x", "y", "z"]])
def test_job_output_directory_requires_names(read_rows, tmp_path, values):
    pairs, output_directory = list(zip(["ann", "bob", "cy"], values, strict=True)), tmp_path / "output"
    mapreduce.run(pairs, lambda pair: [pair], splits=1, output=output_directory)
    with pytest.raises(InputError, match="names="):
        read_rows(read_csv(output_directory))
    rows = read_rows(read_csv(output_directory, names=["key", "value"]))
    assert format_rows(rows) == [{"key": key, "value": str(value)} for key, value in pairs]


@pytest.mark.parametrize(
    "content",
    [
        "country,2020,2021\nUK,1999,35\nFR,2010,7\n",
        "country,2020\nUK,67\n",
        "country,2019\nUK,950\nFR,12000\n",
        "country,2019,2020\nUK,950,960\nFR,12000,12100\n",
        "year,NA,EU\n2019,4,5\n",
        "country,1/22/20,1/23/20\nUK,0,2\n",
        "id,400,410\n1,5,6\n",
        "#,name\n1,ann\n",
        "#id,name\nx,ann\n",
        "# of items,price\n3,4\n",
        "#tag,count\n#python,3\nplain,4\n",
        "tag,count\n#python,3\n# two,4\n",
    ],
)
def test_csv_header_with_numbers_or_hash_is_kept(read_rows, save_file, content):
    assert format_rows(read_rows(read_csv(save_file(content)))) == list(csv.DictReader(content.splitlines()))


@pytest.mark.parametrize(
    "comments",
    [
        "# Station 12, north slope\n",
        "# Station 12\n#\n# a, b, c\n\n#units,mm\n",
        '# an open ,"quote; a; b\n# two\n',
        '\ufeff"# Station 12, north slope",\r\n',
        pytest.param("# note\n" * 500, id="longer than the sample"),
    ],
)
def test_csv_comments_above_the_header_are_skipped(read_rows, save_file, comments):
    path = save_file(comments + "year,average\n2020,1.5\n")
    for options in {}, {"names": ["year", "average"]}:
        assert format_rows(read_rows(read_csv(path, **options))) == [{"year": "2020", "average": "1.5"}]


@pytest.mark.parametrize("title", ["Sales, 2024", "Exported by Ann, March"])
def test_csv_title_with_a_separator_requires_skip(read_rows, save_file, title):
    path = save_file(f"{title}\nname,n\nann,3\nbob,4\n")
    with pytest.raises(InputError, match=r"(?s)line 1, looks like a title.*skip=1 .* title, or skip=0"):
        read_rows(read_csv(path))
    expected = [{"name": "ann", "n": "3"}, {"name": "bob", "n": "4"}]
    assert format_rows(read_rows(read_csv(path, skip=1))) == expected
    assert format_rows(read_rows(read_csv(path, columns=["name", "n"]))) == expected
    assert len(read_rows(read_csv(path, skip=0))) == 3


@pytest.mark.parametrize(
    "content", ["name, n\nann,3\nbob,4\ncy,5\n", "name, n\nann, unknown\nbob, 4\ncy, 5\n"]
)
def test_csv_header_with_a_space_after_the_separator_is_not_a_title(read_rows, save_file, content):
    assert [row["name"] for row in read_rows(read_csv(save_file(content)))] == ["ann", "bob", "cy"]


def test_csv_comment_that_may_be_the_header_requires_skip(read_rows, save_file):
    path = save_file("# Staff, by city\nname,city\nann,Leeds\n")
    with pytest.raises(InputError, match=r"skip=1 .* comment, or skip=0"):
        read_rows(read_csv(path))
    assert read_rows(read_csv(path, skip=1)) == [{"name": "ann", "city": "Leeds"}]


@pytest.mark.parametrize(
    "content", ["name,mass\n,kg\nann,3\n", "n,cost\n-,$\n1,3\n", "time,mass\n[s],[kg]\n1,3\n"]
)
def test_csv_units_row_requires_skip(read_rows, save_file, content):
    with pytest.raises(InputError, match=r"(?s)line 2, looks like a row of units.*skip=2.*skip=0"):
        read_rows(read_csv(save_file(content)))
    assert len(read_rows(read_csv(save_file(content), names=["a", "b"], skip=2))) == 1
    assert len(read_rows(read_csv(save_file(content), skip=0))) == 2


def test_zstandard_files_are_read(read_rows, save_file):
    buffer, expected = io.BytesIO(), [{"a": "x", "b": "y"}]
    pq.write_table(pa.Table.from_pylist(expected), buffer)
    for read_table, name, content in [
        (read_csv, "t.csv.zst", b"a,b\nx,y\n"),
        (read_jsonl, "t.jsonl.zst", b'{"a":"x","b":"y"}\n'),
        (read_parquet, "t.parquet.zst", buffer.getvalue()),
    ]:
        path = save_file(zstd.compress(content), name)
        assert read_rows(read_table(path)) == read_with_sql(path) == expected


def test_headerless_csv_keeps_rows_that_start_with_hash(read_rows, save_file):
    rows = read_rows(read_csv(save_file("# exported\n#python,3\nplain,4\n"), names=["tag", "count"]))
    assert [row["tag"] for row in rows] == ["#python", "plain"]


@pytest.mark.parametrize("values", [[1, None, 3], [None, 2, None], [None, None]])
def test_single_column_csv_keeps_missing_values(read_rows, tmp_path, values):
    pd.DataFrame({"a": values}).to_csv(path := tmp_path / "t.csv", index=False)
    assert read_rows(read_csv(path, types={"a": float})) == [{"a": value} for value in values]
    assert len(read_rows(read_csv(path))) == len(values)


def test_json_keys_that_differ_in_case_are_ambiguous_only_in_sql(save_file):
    rows = [{"a": 1, "b": 5}, {"A": 2, "b": 6}]
    reader = read_jsonl(save_file('{"a":1,"b":5}\n{"A":2,"b":6}\n', "t.jsonl"))
    assert read_with_mapreduce(reader) == read_with_rdd(reader) == rows
    for table in reader, rows:
        with pytest.raises(mrlab.Error, match=r"(?s)'A' and 'a'.*one spelling"):
            sql.run("SELECT sum(a) FROM t", {"t": table})
        assert sql.run("SELECT sum(b) FROM t", {"t": table}).output == [(11,)]


def test_json_keys_in_one_object_are_distinct_columns(save_file):
    path = save_file('{"a":1}\n{"A":2}\n' + '{"a":0}\n' * 50_000 + '{"a":10,"A":20}\n', "t.jsonl")
    assert sql.run('SELECT sum("a"), sum("A") FROM t', {"t": path}).output == [(11, 22)]


def test_concurrent_csv_readers_restore_the_field_size_limit(read_all_rows, save_file):
    field, limit = "line\n" * 100_000, csv.field_size_limit()
    reader = read_csv(save_file(f'a,b\nx,"{field}"\n'))
    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(read_all_rows, [reader] * 8)) == [[{"a": "x", "b": field}]] * 8
    assert csv.field_size_limit() == limit
