import csv
import enum
import threading
from collections import Counter

import pandas as pd
import pytest

import mrlab
from mrlab import Cluster, mapreduce

ORDERS = [{"shop": f"shop\n{i % 7}", "items": i} for i in range(300)]
TOTALS = {f"shop\n{shop}": sum(range(shop, 300, 7)) for shop in range(7)}


def emit_items_by_shop(row):
    yield row["shop"], row["items"]


def sum_values(key, values):
    yield key, sum(values)


@pytest.mark.parametrize("executor", ["inline", "processes"])
@pytest.mark.parametrize("in_dfs", [False, True])
def test_all_formats_give_same_output(tmp_path, executor, in_dfs):
    frame, fs = pd.DataFrame(ORDERS), mrlab.FileSystem(block_size=1000)
    frame.to_csv(tmp_path / "a.csv", index=False)
    frame.to_json(tmp_path / "a.jsonl", orient="records", lines=True)
    frame.to_parquet(tmp_path / "a.parquet", row_group_size=70)
    for path in tmp_path.iterdir():
        fs.put(path.name, path)
    directory = "dfs://" if in_dfs else f"{tmp_path}/"
    for reader in [
        mrlab.read_csv(f"{directory}a.csv", types={"items": lambda text: int(text)}),
        mrlab.read_jsonl(f"{directory}a.jsonl"),
        mrlab.read_parquet(f"{directory}a.parquet"),
    ]:
        for splits in None, 5:
            cluster = Cluster(executor=executor, dfs=fs)
            run = mapreduce.run(reader, emit_items_by_shop, sum_values, splits=splits, cluster=cluster)
            assert dict(run.output) == TOTALS
            assert run.counters["MAP_INPUT_RECORDS"] == 300
        assert run.counters["TOTAL_LAUNCHED_MAPS"] == 5


def test_each_file_of_directory_has_own_header(tmp_path):
    (tmp_path / "1.csv").write_text("shop,items\na,1\n")
    (tmp_path / "2.csv").write_text("ITEMS;Shop\n2;a\n")
    (tmp_path / "3.csv").write_text("")
    reader = mrlab.read_csv(tmp_path, columns=["shop", "items"], types={"items": int})
    assert mapreduce.run(reader, emit_items_by_shop, sum_values).output == [("a", 3)]


def test_invalid_value_fails_job_with_line_number(tmp_path):
    (tmp_path / "a.csv").write_text("shop,items\n" + "a,1\n" * 50 + "a,many\n")
    with pytest.raises(mrlab.Error, match=r"a\.csv, line 52, column 'items': 'many'"):
        mapreduce.run(
            mrlab.read_csv(tmp_path, types={"items": int}), emit_items_by_shop, sum_values, splits=3
        )


def test_real_table_with_quoted_newlines_matches_csv_module(shared_data):
    path = shared_data / "tables" / "wdi" / "WDISeries.csv"
    with path.open(encoding="utf-8-sig", newline="") as stream:
        expected = Counter(row["Topic"] for row in csv.DictReader(stream))
    run = mapreduce.run(mrlab.read_csv(path), lambda row: [(row["Topic"], 1)], sum_values, splits=23)
    assert dict(run.output) == expected


@pytest.mark.parametrize("executor", ["inline", "processes"])
def test_class_in_types_is_identical_to_mapper_class(tmp_path, executor):
    class Size(enum.Enum):
        SMALL = "s"
        LARGE = "l"

    (tmp_path / "a.csv").write_text("size\ns\nl\n")
    reader = mrlab.read_csv(tmp_path, types={"size": Size})
    run = mapreduce.run(reader, lambda row: [row["size"] is Size.LARGE], cluster=Cluster(executor=executor))
    assert run.output == [False, True]


def test_unserializable_type_function_raises_error(tmp_path):
    lock = threading.Lock()
    (tmp_path / "a.csv").write_text("a\n1\n")
    reader = mrlab.read_csv(tmp_path, types={"a": lambda text: lock.locked()})
    with pytest.raises(mrlab.Error, match="types= cannot be sent"):
        mapreduce.run(reader, lambda row: None, cluster=Cluster(executor="processes"))
