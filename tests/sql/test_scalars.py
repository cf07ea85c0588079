"""Scalar functions and casts on boundary values, compared exactly with DuckDB."""

import math
import random
import unicodedata
from datetime import datetime
from decimal import Decimal

import pyarrow as pa
import pytest

from tests.sql.oracle import connect_duckdb, run_query


def assert_matches_duckdb(expression, values):
    tables, query = {"t": pa.table({"x": values})}, f"SELECT {expression} FROM t"
    assert run_query(query, tables).output == connect_duckdb(tables).sql(query).fetchall()


@pytest.mark.parametrize(
    ("expression", "expected"),
    [
        ("round(2.675::double, 2)", 2.67),
        ("round(1e308::double, 2)", 1e308),
        ("round(1.5::double, 400)", 1.5),
        ("round(1.5::double, -400)", 0.0),
        ("round('inf'::double, 2)", math.inf),
        ("sign('nan'::double)", 0),
        ("0.0000000005::varchar", "0.0000000005"),
        ("trim('\xa0a\xa0')", "a"),
    ],
)
def test_constant_expression_matches_duckdb(expression, expected):
    query = f"SELECT {expression}"
    assert run_query(query).output == connect_duckdb().sql(query).fetchall() == [(expected,)]


@pytest.mark.parametrize("digits", [-3, -1, 0, 1, 2, 3, 7])
def test_rounding_near_ties_matches_duckdb(digits):
    generator = random.Random(digits)
    values = [float(f"{generator.randrange(-(10**6), 10**6)}5e{-digits - 1}") for _ in range(300)]
    values += [math.nextafter(value, limit) for value in values for limit in (0, value * 2)]
    assert_matches_duckdb(f"round(x, {digits})", [*values, None, 0.0])
    assert_matches_duckdb(f"x::decimal(18, {max(digits, 0)})", values[:300])


def test_sign_matches_duckdb():
    assert_matches_duckdb("sign(x)", [math.nan, -math.inf, -0.0, 2.5, None])


@pytest.mark.parametrize("scale", [6, 7, 10, 30])
def test_decimal_to_text_matches_duckdb(scale):
    values = [Decimal(integer).scaleb(-scale) for integer in (0, 5, -5, 1200, 10**scale)]
    assert_matches_duckdb("x::varchar, concat(x, '')", pa.array([*values, None], pa.decimal128(38, scale)))


def test_timestamp_to_text_matches_duckdb():
    assert_matches_duckdb("x::varchar", [datetime(2020, 1, 1, 0, 0, 10, part) for part in (0, 500_000, 10)])


def test_trim_matches_duckdb_for_all_whitespace():
    characters = map(chr, range(1, 0x3100))
    spaces = [c for c in characters if c.isspace() or unicodedata.category(c) == "Cf"]
    assert_matches_duckdb("trim(x), ltrim(x), rtrim(x), trim(x, ' ')", [f"{c} a {c}" for c in spaces])
