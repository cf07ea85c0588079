import gzip
import io
from datetime import date
from decimal import Decimal
from itertools import pairwise

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from mrlab import read_parquet
from mrlab.errors import InputError
from mrlab.storage.dfs import FileSystem
from mrlab.storage.globbing import find_files

ROWS = [
    {
        "id": i,
        "Name": f"é{i}" if i % 3 else None,
        "day": date(2024, 1, 1),
        "at": {"x": [i]},
        "due": Decimal(i),
    }
    for i in range(5000)
]


def make_parquet_bytes(table=None, **options):
    stream = io.BytesIO()
    pq.write_table(pa.Table.from_pylist(ROWS) if table is None else table, stream, **options)
    return stream.getvalue()


@pytest.mark.parametrize("group", [700, 5000])
@pytest.mark.parametrize("splits", [1, 2, 9])
def test_splits_are_exact_for_any_row_group_size(read_batches, save_file, group, splits):
    actual_batches = list(
        read_batches(read_parquet(save_file(make_parquet_bytes(row_group_size=group))), splits)
    )
    assert [row for batch in actual_batches for row in batch.records] == ROWS
    assert [offset for batch in actual_batches for offset in batch.offsets()] == list(range(5000))
    assert sum(batch.progress == 1 for batch in actual_batches) == splits


def test_more_splits_than_rows(read_all_rows, save_file):
    table = pa.table({"a": [1, 2]})
    assert read_all_rows(read_parquet(save_file(make_parquet_bytes(table))), 5) == [{"a": 1}, {"a": 2}]
    assert read_all_rows(read_parquet(save_file(make_parquet_bytes(table.slice(0, 0)))), 2) == []


def test_selected_columns_use_requested_names(read_all_rows, save_file):
    assert read_all_rows(read_parquet(save_file(make_parquet_bytes()), columns=["name", "at"]))[1] == {
        "name": "é1",
        "at": {"x": [1]},
    }


def test_compressed_and_distributed_files(read_all_rows, save_file):
    assert read_all_rows(read_parquet(save_file(gzip.compress(make_parquet_bytes()), "a.parquet.gz"))) == ROWS
    assert (
        read_all_rows(read_parquet(save_file(make_parquet_bytes(compression="gzip"), "b.parquet.gz"))) == ROWS
    )
    fs = FileSystem(block_size=10_000)
    fs.put("a", make_parquet_bytes(row_group_size=1000))
    fs.corrupt("a", block=1)
    assert read_all_rows(read_parquet("dfs://a"), 3, file=fs.find("a")[0]) == ROWS
    fs.corrupt("a", block=1)
    fs.corrupt("a", block=1)
    with pytest.raises(InputError, match="Block 1 of dfs://a"):
        read_all_rows(read_parquet("dfs://a"), file=fs.find("a")[0])


def test_invalid_parquet_raises_input_error(read_all_rows, save_file):
    checked = make_parquet_bytes(write_page_checksum=True)
    for content in [b"", b"a,b\n1,2\n", checked[:-10], checked[:500] + b"????" + checked[504:]]:
        with pytest.raises(InputError, match=r"a\.parquet cannot be read as Parquet"):
            read_all_rows(read_parquet(save_file(content, "a.parquet")))
    with pytest.raises(InputError, match="no column 'age'"):
        read_all_rows(read_parquet(save_file(checked), columns=["age"]))
    with pytest.raises(InputError, match="more than one column named 'a'"):
        read_all_rows(read_parquet(save_file(make_parquet_bytes(pa.table([[1], [2]], names=["a", "a"])))))


def test_split_byte_range_covers_its_row_groups(save_file):
    path = save_file(make_parquet_bytes(row_group_size=1000))
    starts = [pq.read_metadata(path).row_group(i).column(0).dictionary_page_offset for i in range(5)]
    splits = read_parquet(path).open_source(find_files(str(path))[0], "utf-8").get_splits(5)
    assert [split.byte_range for split in splits[:4]] == list(pairwise(starts))
