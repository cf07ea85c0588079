"""The Arrow fast path must return the same rows and errors as the Python parser."""

import json
import random

import pytest

import mrlab
from mrlab import sql
from mrlab.sql.sources import csv_tables, json_tables
from mrlab.storage.formats import csv_arrow, text
from tests.sql.oracle import connect_duckdb, run_query

IRREGULAR_ROWS = [
    "",
    ",,",
    '"","",""',
    "x,1",
    "x,1,2,3",
    '"two\nlines",1,2',
    '"open,1,2',
    "Total,9,9",
    "name,n,v",
]
IRREGULAR_ROWS += [
    ",1,2",
    'a"b,1,2',
    '"a""b"c,1,2',
    "x,0x10,2",
    "x, 7 ,1_0",
    "\ufeffx,1,2",
    "x,1,2\ry,3,4",
    'x,1,"2',
]
IRREGULAR_LINES = [
    "",
    "null",
    "[1]",
    '{"n": 1} {"n": 2}',
    '{"n":\n1}',
    '{"n": 1.5}',
    '{"n": "5"}',
    '{"n": true}',
]
IRREGULAR_LINES += [
    '{"new": 1}',
    '{"n": 1, "n": 2}',
    '{"name": 5}',
    '{"name": {"a": []}}',
    '{"gap": "now"}',
    "{}",
]
IRREGULAR_LINES += [
    '{"n": 99999999999999999999}',
    '{"v": NaN}',
    '{"v": "1.5"}',
    '{"name": "2024-01-05"}',
    '{"v": 3}',
]


@pytest.fixture
def parser_comparison(monkeypatch):
    """A function that compares the two parsers on a table that is read in many small chunks."""
    monkeypatch.setattr(text, "CHUNK_BYTES", 64)
    monkeypatch.setattr(csv_arrow, "BLOCK_BYTES", 100)
    monkeypatch.setattr(csv_tables, "INFERENCE_ROWS", 5)
    monkeypatch.setattr(json_tables, "SAMPLE_ROWS", 5)

    def get_outcome(table):
        try:
            return repr(run_query("SELECT * FROM t", {"t": table}, splits=1).output)
        except mrlab.Error as error:
            return str(error)

    def compare_parsers(table, module, arrow_parser_name):
        results, original = [], getattr(module, arrow_parser_name)
        with monkeypatch.context() as patch:
            patch.setattr(module, arrow_parser_name, lambda *a: results.append(original(*a)) or results[-1])
            arrow_outcome = get_outcome(table)
            patch.setattr(module, arrow_parser_name, lambda *a: None)
            assert arrow_outcome == get_outcome(table)
        return any(result is not None for result in results)

    return compare_parsers


@pytest.mark.parametrize("irregular", IRREGULAR_ROWS)
def test_irregular_csv_row_parses_equally_in_arrow_and_python(irregular, parser_comparison, tmp_path):
    rng = random.Random(irregular)
    rows = [f"""{rng.choice(["é", '"a, b"', "NA"])},{rng.choice(["", n])},{n / 4}""" for n in range(60)]
    for index, line_ending, options in [(40, "\n", {}), (60, "\r\n", {"null": "NA"})]:
        lines = ["name,n,v", *rows[:index], irregular, *rows[index:], ""]
        (tmp_path / "t.csv").write_bytes(line_ending.join(lines).encode())
        assert parser_comparison(mrlab.read_csv(tmp_path / "t.csv", **options), csv_tables, "parse_csv_block")


@pytest.mark.parametrize("irregular", IRREGULAR_LINES)
def test_irregular_json_line_parses_equally_in_arrow_and_python(irregular, parser_comparison, tmp_path):
    lines = [json.dumps({"name": "é", "n": n, "v": n / 10, "gap": None}) for n in range(20)]
    (tmp_path / "t.jsonl").write_text("\n".join([*lines[:15], irregular, *lines[15:]]))
    assert parser_comparison(tmp_path / "t.jsonl", json_tables, "parse_json_lines")


def test_zero_padded_codes_stay_text_and_uneven_widths_reject_ordering(tmp_path):
    (path := tmp_path / "t.csv").write_text("uneven,even\n007,007\n10,010\n9,009\n")
    assert run_query("SELECT * FROM t", {"t": path}).output == connect_duckdb().read_csv(str(path)).fetchall()
    assert run_query("SELECT even FROM t ORDER BY 1", {"t": path}).output == [("007",), ("009",), ("010",)]
    with pytest.raises(sql.QueryError, match=r"'9' comes after '10'(?s:.*)begin with a zero"):
        run_query("SELECT uneven FROM t ORDER BY 1", {"t": path})
    assert run_query("SELECT max(CAST(uneven AS INT)), max(concat(uneven)) FROM t", {"t": path}).output == [
        (10, "9")
    ]
