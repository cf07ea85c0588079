"""DuckDB as the reference implementation, and the TPC-H tables and queries."""

import json
import math
import shutil
import subprocess
import sysconfig
from datetime import date, datetime, time
from decimal import Decimal
from itertools import repeat
from pathlib import Path

import duckdb

from mrlab import Cluster, sql


def connect_duckdb(tables=None):
    connection = duckdb.connect(config={"autoinstall_known_extensions": False, "threads": 1})
    connection.execute("SET error_on_division_by_zero = false")  # in mrlab, x // 0 and x % 0 are NULL
    for name, table in (tables or {}).items():
        source = (
            connection.read_parquet(str(table)) if isinstance(table, Path) else connection.from_arrow(table)
        )
        source.create_view(name) if isinstance(table, Path) else source.create(name)
    return connection


def load_tpch_queries(data_directory):
    queries = json.loads(Path(data_directory, "tpch-queries.json").read_text(encoding="utf-8"))
    return {int(number): query for number, query in queries.items()}


def generate_tpch_tables(directory, scale):
    program = shutil.which("tpchgen-cli", path=sysconfig.get_path("scripts"))
    subprocess.run([program, "parquet", "-s", str(scale), "-o", directory], check=True, capture_output=True)
    return {path.stem: path for path in Path(directory).glob("*.parquet")}


def _normalize_value(value):
    return datetime.combine(value, time()) if type(value) is date else value


def _make_sort_key(row):
    numeric = (int, float, Decimal)
    return [f"{float(v) + 0.0:.6e}" if isinstance(v, numeric) else repr(_normalize_value(v)) for v in row]


def _are_values_equal(left, right, tolerance):
    """Compare exactly, or within `tolerance` if either value is a float."""
    if None not in (left, right) and float in (type(left), type(right)):
        return math.isclose(left, right, rel_tol=1e-9, abs_tol=tolerance) or (left != left and right != right)
    return _normalize_value(left) == _normalize_value(right)


def are_rows_equal(actual, expected, ordered=False, tolerance=1e-9):
    if not ordered:
        actual, expected = sorted(actual, key=_make_sort_key), sorted(expected, key=_make_sort_key)
    return len(actual) == len(expected) and all(
        len(a) == len(b) and all(map(_are_values_equal, a, b, repeat(tolerance)))
        for a, b in zip(actual, expected, strict=True)
    )


def run_query(query, tables=None, engine="dataflow", faults=(), seed=0, **options):
    return sql.run(
        query, tables, engine, cluster=Cluster(executor="inline", faults=faults, seed=seed), **options
    )
