"""On seeded random files, each Arrow parser returns the Python parser's result or declines."""

import csv
import io
import json
import random

import pyarrow as pa
import pytest

from mrlab import read_csv, read_jsonl
from mrlab.storage.formats import csv_arrow, text
from mrlab.storage.formats.csv_files import CsvSplit
from mrlab.storage.formats.json_arrow import parse_json_lines
from mrlab.storage.globbing import find_files

FILES_PER_SEED = 40
FIELDS = ["", "a", "é", "007", "1.5", "NA", "null", " x ", "a,b", "a;b", "a\tb", "a|b", 'a "b"', "\\", "日本"]
# Each "," is replaced with the file's delimiter.
IRREGULAR_CSV_LINES = [
    *("", " ", ",,", '"","",""', "x,1", "x,1,2,3", "key,name,value", "Total,9,9", "\ufeffx,1,2"),
    *('"two\nlines",1,2', '"open,1,2', 'x,1,"2', 'a"b,1,2', '"a""b"c,1,2', "x,1,2\ry,3,4", "x,\0,2"),
]
JSON_SCHEMA = pa.schema({"name": pa.string(), "count": pa.int64(), "ratio": pa.float64(), "flag": pa.bool_()})
IRREGULAR_JSON_LINES = [
    *(
        "",
        "null",
        "[1]",
        "{}",
        '{"count": 1} {"count": 2}',
        '{"count":\n1}',
        '{"count": 1,}',
        '{"other": [1]}',
    ),
    *('{"count": 1.5}', '{"count": "5"}', '{"count": true}', '{"count": 1, "count": 2}', '{"name": 5}'),
    *('{"count": 99999999999999999999}', '{"ratio": 3}', '{"ratio": Infinity}', '{"flag": 1}'),
]


@pytest.fixture(autouse=True)
def _use_small_blocks(monkeypatch):
    monkeypatch.setattr(text, "CHUNK_BYTES", 64)
    monkeypatch.setattr(csv_arrow, "BLOCK_BYTES", 100)


def open_split(reader):
    (split,) = reader.open_source(find_files(reader.path)[0], "utf-8").get_splits(1)
    return split


def generate_csv(rng, delimiter):
    """Return a header and 30 rows. Half of the files have an irregular line after the 20th row."""
    stream, terminator = io.StringIO(), rng.choice(["\n", "\r\n"])
    quoting = rng.choice([csv.QUOTE_MINIMAL, csv.QUOTE_ALL])
    writer = csv.writer(stream, delimiter=delimiter, lineterminator=terminator, quoting=quoting)
    writer.writerow(["key", "name", "value"])
    irregular_index = rng.randrange(20, 30) if rng.random() < 0.5 else None
    for index in range(30):
        writer.writerow(rng.choices(FIELDS, k=3))
        if index == irregular_index:
            stream.write(rng.choice(IRREGULAR_CSV_LINES).replace(",", delimiter) + terminator)
    return stream.getvalue().removesuffix(rng.choice(["", terminator]))


def generate_json_line(rng):
    if rng.random() < 0.05:
        return rng.choice(IRREGULAR_JSON_LINES)
    row = {
        "name": rng.choice([*FIELDS, "two\nlines", "😀", "2024-01-05"]),
        "count": rng.randrange(-(2**63), 2**63) >> rng.randrange(64),
        "ratio": rng.uniform(-1, 1) * 10.0 ** rng.randint(-300, 300),
        "flag": rng.random() < 0.5,
    }
    keys = rng.sample(list(row), rng.randint(1, len(row)))
    row = {key: None if rng.random() < 0.1 else row[key] for key in keys}
    return json.dumps(row, ensure_ascii=rng.random() < 0.5)


@pytest.mark.parametrize("seed", range(5))
def test_csv_parsers_agree(seed, save_file):
    rng, accepted_count, declined_count = random.Random(seed), 0, 0
    for _ in range(FILES_PER_SEED):
        delimiter = rng.choice(",;\t|")
        split = open_split(read_csv(save_file(generate_csv(rng, delimiter)), separator=delimiter, skip=0))
        actual_rows, end = [], split.end
        for block in csv_arrow.read_blocks(split):
            if (table := csv_arrow.parse_csv_block(split, block, {0, 1, 2})) is None:
                declined_count, end = declined_count + 1, block.offset
                break
            accepted_count += 1
            actual_rows += [list(row.values()) for row in table.to_pylist()]
        accepted_split = CsvSplit(split.layout, split.options, split.start, end)
        assert actual_rows == [row for records in accepted_split.read_records() for row in records.rows]
    assert accepted_count > FILES_PER_SEED
    assert declined_count > 0


@pytest.mark.parametrize("seed", range(5))
def test_json_lines_parsers_agree(seed, save_file):
    rng, accepted_count, declined_count = random.Random(seed), 0, 0
    for _ in range(FILES_PER_SEED):
        content = "\n".join(generate_json_line(rng) for _ in range(30))
        split = open_split(read_jsonl(save_file(content, "table.jsonl")))
        for lines in text.TextSplit.read_batches(split):
            if (table := parse_json_lines(lines.records, JSON_SCHEMA, "ignore")) is None:
                declined_count += 1
                continue
            accepted_count += 1
            expected_rows = split.parse_batch(lines).records
            assert table.to_pylist() == [
                {key: row.get(key) for key in JSON_SCHEMA.names} for row in expected_rows
            ]
    assert accepted_count > FILES_PER_SEED
    assert declined_count > 0
