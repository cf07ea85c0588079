import bz2
import csv
import gzip
import io
import random
import subprocess
import sys
import tracemalloc

import pandas as pd
import pytest

from mrlab import read_csv
from mrlab.errors import InputError, UsageError
from mrlab.storage.dfs import FileSystem
from mrlab.storage.formats import csv_records, text

CLEAN = 'name,city,age\nAnn,"Paris, FR",31\nBo,Köln,45\n'
PEOPLE = [{"name": "Ann", "city": "Paris, FR", "age": "31"}, {"name": "Bo", "city": "Köln", "age": "45"}]
SEMICOLONS = "name;city;age\nAnn;Paris, FR;31\nBo;Köln;45\n"

SAME_TABLE = {
    "clean": CLEAN,
    "byte-order mark": '\ufeff"name"' + CLEAN[4:],
    "CRLF": CLEAN.replace("\n", "\r\n"),
    "lone CR": CLEAN.replace("\n", "\r"),
    "CR CR LF": CLEAN.replace("\n", "\r\r\n"),
    "no last newline": CLEAN[:-1],
    "semicolons": SEMICOLONS,
    "tabs": SEMICOLONS.replace(";", "\t"),
    "bars": SEMICOLONS.replace(";", "|"),
    "sep line": "\ufeffsep=^\r\n" + SEMICOLONS.replace(";", "^"),
    "title": "People we know\n\n" + CLEAN,
    "title with a comma": "People, by name\n\n" + SEMICOLONS,
    "title from a spreadsheet": "People,,\nMade today,,\n,,\n" + CLEAN,
    "blank rows": "\n \n" + CLEAN.replace("31\n", "31\n\n  \n,,\n") + ",,\n\n",
    "padded header": CLEAN.replace("name,city,age", " name ,city ,age "),
    "space after separators": 'name, city, age\nAnn, "Paris, FR", 31\nBo, Köln, 45\n',
    "separator after every row": CLEAN.replace("\n", ",\n"),
    "separator after the header only": CLEAN.replace("age", "age,"),
    "separator after the rows only": CLEAN.replace("31", "31,").replace("45", "45,"),
}


@pytest.mark.parametrize("content", SAME_TABLE.values(), ids=SAME_TABLE)
def test_rows_are_independent_of_dialect_and_split_count(read_all_rows, save_file, content):
    path = save_file(content)
    for splits in [1, 2, 3, 7, len(content) + 5]:
        assert read_all_rows(read_csv(path), splits) == PEOPLE


@pytest.mark.parametrize(
    ("content", "options"),
    [
        ("# exported today\n" + CLEAN, {"columns": ["name", "city", "age"]}),
        ('"Unclosed title\nnotes, more notes, more\n' + CLEAN, {"skip": 2}),
        (CLEAN.replace("name,city,age", "NAME,City,Age"), {"columns": ["name", "city", "age"]}),
        (CLEAN.replace("age", "AGE"), {"types": {"age": str}}),
        ("\ufeff" + CLEAN.partition("\n")[2], {"names": ["name", "city", "age"]}),
        (SEMICOLONS.partition("\n")[2], {"names": ["name", "city", "age"]}),
        (CLEAN, {"names": ["name", "city", "age"]}),
        (CLEAN.replace("name,city", "x,x"), {"names": ["name", "city", "age"], "skip": 1}),
        (SEMICOLONS.replace(";", "§"), {"separator": "§"}),
        (CLEAN.replace('"', "'"), {"quote": "'"}),
        (CLEAN.replace("Ann,", " Ann , "), {"strip": True}),
        (CLEAN + "Total,,76\n\n,,\n", {"total_row": "skip"}),
        (CLEAN.encode("cp1252"), {"encoding": "cp1252"}),
        (CLEAN.encode("utf-8-sig"), {"encoding": "utf-8-sig"}),
    ],
)
def test_explicit_options_read_irregular_files(read_all_rows, save_file, content, options):
    for splits in 1, 3, 60:
        assert read_all_rows(read_csv(save_file(content), **options), splits) == PEOPLE


def test_unsplittable_files_are_read(read_all_rows, save_file):
    content = "Title\n\n" + CLEAN + "Total,,76\n"
    for reader in [
        read_csv(save_file(gzip.compress(content.encode()), "a.csv.gz"), total_row="skip"),
        read_csv(save_file(bz2.compress(content.encode()), "a.csv.bz2"), total_row="skip"),
        read_csv(save_file(content.encode("utf-16")), encoding="utf-16", total_row="skip"),
    ]:
        assert read_all_rows(reader) == PEOPLE


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        *[(content, []) for content in ["", "\ufeff", "\n\n", ",,\n", "a,b", "a,b\n"]],
        ('size,what\n5",nail\n7",bolt\n', [{"size": '5"', "what": "nail"}, {"size": '7"', "what": "bolt"}]),
        ("word\nto\n\nbe\n", [{"word": "to"}, {"word": "be"}]),
        ("tags\nx;y\nz\nw\n", [{"tags": "x;y"}, {"tags": "z"}, {"tags": "w"}]),
        (",a\n0,x\n", [{"index": "0", "a": "x"}]),
        ("a,b\nTotal,1\n,2\n", [{"a": "Total", "b": "1"}, {"a": "", "b": "2"}]),
        ('"a\nb",c\n1,2\n', [{"a\nb": "1", "c": "2"}]),
        ("a,A\n1,\x0c\u2028\n", [{"a": "1", "A": "\x0c\u2028"}]),
    ],
)
def test_valid_edge_cases_give_expected_rows(read_all_rows, save_file, content, expected):
    for splits in 1, 2, 30:
        assert read_all_rows(read_csv(save_file(content)), splits) == expected


@pytest.mark.parametrize(
    ("content", "options", "message"),
    [
        ('a,b\n"x\ny",1\n1,2,3\n4,5\n', {}, r"table.csv, line 4 has 3 fields, not 2"),
        ("a,b\n1,2\n3\n4,5\n", {}, r"table.csv, line 3 has 1 field, not 2"),
        ("a,b\n1,2\nSmith, J,\n", {}, r"line 3 has 3 fields"),
        ("Title\n" + CLEAN, {}, r"(?s)line 2 has 3 fields, not 1.*skip="),
        ("Title,,\n" + CLEAN, {}, r"(?s)line 2 has a value in column 2.*skip="),
        ('a,b\n1,2\n3,"x\n4,5\n', {}, r"line 3: a quote is never closed"),
        ('a,b,c\n1,"Ann,3\n2,"Bo",4\n', {}, r"line 2: a quote is left open"),
        ('"a,b\n1,2\n', {}, r"quote in the header"),
        ('a,"b\n1,"x"\n2,3\n', {}, r"quote near the top"),
        ("a,b,a\n1,2,3\n", {}, r"more than one column named 'a'"),
        ("a,b;c\n1,2;3\n", {}, r"ambiguous delimiter: ',' or ';'. Choose one with separator="),
        (CLEAN, {"types": {"agee": int}}, r"no column 'agee'. Its columns are 'name', 'city', 'age'"),
        (CLEAN + "Total,,76\n\n", {}, r"(?s)line 4 looks like a row of totals.*total_row="),
        (CLEAN.encode("latin-1"), {}, r"(?s)table.csv, line 3: the byte 0xf6.*encoding="),
        ('a,b\n"x\ny",1\n\nz,n/a\n', {"types": {"b": int}}, r"line 5, column 'b': 'n/a'.*null="),
    ],
)
def test_malformed_file_raises_error_with_location(read_all_rows, save_file, content, options, message):
    for splits in 1, 4:
        with pytest.raises(InputError, match=message):
            read_all_rows(read_csv(save_file(content), **options), splits)


@pytest.mark.parametrize(
    "options",
    [
        {"types": {"a": "int"}},
        {"types": [int]},
        {"columns": "a"},
        {"names": ["a", "a"]},
        {"separator": "::"},
        {"separator": '"'},
        {"quote": ""},
        {"skip": -1},
        {"null": [None]},
        {"decimal": ";"},
        {"date_format": "dd/mm/yyyy"},
        {"date_format": "%Q"},
        {"total_row": True},
        {"encoding": "klingon"},
    ],
)
def test_invalid_option_raises_usage_error_before_reading(options):
    with pytest.raises(UsageError, match=f"{next(iter(options))}="):
        read_csv("absent.csv", **options)


def test_columns_nulls_and_literal_quotes(read_all_rows, save_file):
    path = save_file('a,b,c,c\n"x,\\N,1,2\n')
    assert read_all_rows(read_csv(path, columns=["b", "a"], null="\\N", quote=None)) == [
        {"b": None, "a": '"x'}
    ]
    assert read_all_rows(read_csv(save_file("a,b\nTotal,1\n"), total_row="keep")) == [
        {"a": "Total", "b": "1"}
    ]


@pytest.mark.parametrize("seed", range(60))
def test_random_splits_agree_with_csv_module(read_batches, save_file, monkeypatch, seed):
    rng = random.Random(seed)
    monkeypatch.setattr(text, "CHUNK_BYTES", rng.choice([3, 16, 100, 4096]))

    def generate_field():
        if rng.random() < 0.5:
            return "x" + "".join(rng.choices('é" y', k=rng.randrange(4)))
        return '"' + "".join(rng.choices(["é", '""', ",", "\n", "\r\n", "\r", " "], k=rng.randrange(9))) + '"'

    records = [
        f"{i},{generate_field()},{generate_field()}" + rng.choice(["\n", "\r\n", "\r", "\n\n"])
        for i in range(40)
    ]
    content = "id,a,b\n" + "".join(records)
    actual_batches = list(read_batches(read_csv(save_file(content)), rng.randint(1, 60)))
    expected = list(csv.DictReader(io.StringIO(content, newline="")))
    assert [row for batch in actual_batches for row in batch.records] == expected
    starts = [len(("id,a,b\n" + "".join(records[:i])).encode()) for i in range(40)]
    assert [offset for batch in actual_batches for offset in batch.offsets()] == starts


def test_huge_field_is_read_up_to_the_limit(read_all_rows, save_file, monkeypatch):
    value, limit = 'a "line"\n' * 100_000, csv.field_size_limit()
    path = save_file('a,b\n1,"' + value.replace('"', '""') + '"\n2,z\n')
    assert read_all_rows(read_csv(path), 5) == [{"a": "1", "b": value}, {"a": "2", "b": "z"}]
    assert csv.field_size_limit() == limit
    monkeypatch.setattr(csv_records, "MAX_FIELD_CHARACTERS", 500_000)
    with pytest.raises(InputError, match=r"line 2.*over 500,000 characters"):
        read_all_rows(read_csv(path))


def test_memory_does_not_grow_with_the_file(read_batches, save_file):
    path = save_file("a,b\n" + ('1,"' + ("x" * 99 + "\n") * 20 + '"\n') * 5000)
    tracemalloc.start()
    try:
        assert sum(len(batch.records) for batch in read_batches(read_csv(path), 2)) == 5000
        assert tracemalloc.get_traced_memory()[1] < path.stat().st_size / 3
    finally:
        tracemalloc.stop()


def test_csv_is_read_from_dfs(read_all_rows):
    fs = FileSystem(block_size=7)
    fs.put("a.csv", CLEAN)
    assert read_all_rows(read_csv("dfs://a.csv"), 4, file=fs.find("a.csv")[0]) == PEOPLE


@pytest.mark.parametrize("name", ["WDICountry.csv", "WDISeries.csv", "WDICountry-Series.csv"])
def test_world_bank_tables_agree_with_the_csv_module(read_all_rows, shared_data, name):
    path = shared_data / "tables" / "wdi" / name
    with path.open(encoding="utf-8-sig", newline="") as stream:
        expected = [{key: value for key, value in row.items() if key} for row in csv.DictReader(stream)]
    for splits in 1, 2, 13, 400:
        assert read_all_rows(read_csv(path), splits) == expected


@pytest.mark.parametrize(
    ("name", "width", "types"),
    [
        ("airports", 14, {"c0": int, "c6": float, "c9": float}),
        ("airlines", 8, {}),
        ("routes", 9, {"c1": int}),
    ],
)
def test_flight_tables_agree_with_pandas(read_all_rows, shared_data, name, width, types):
    path, names = shared_data / "tables" / "openflights" / f"{name}.dat", [f"c{i}" for i in range(width)]
    frame = pd.read_csv(path, names=names, dtype=str, na_values=["\\N"], keep_default_na=False)
    frame = frame.astype(dict.fromkeys(types, float))
    expected = frame.astype(object).where(frame.notna(), None).to_dict("records")
    for splits in 1, 37:
        assert read_all_rows(read_csv(path, names=names, types=types, null="\\N"), splits) == expected


def test_importing_the_readers_loads_no_heavy_library():
    program = "import sys; from mrlab import read_csv, read_jsonl, read_parquet; "
    program += "print({'pyarrow', 'pandas', 'numpy'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", program], text=True) == "set()\n"
