"""Window functions compared with DuckDB. MRLAB_SQL_ROUNDS sets the number of random rounds."""

import os
import random

import pyarrow as pa
import pytest

from mrlab import faults, sql
from tests.sql import random_queries
from tests.sql.oracle import are_rows_equal, connect_duckdb, run_query

TABLES = random_queries.generate_tables(1)
TIE_SENSITIVE_FUNCTIONS = [
    "row_number()",
    "ntile(3)",
    "lag({any})",
    "lead(i, 2, 0)",
    "lag(m, i, 1)",
    "lead({any}, -1)",
]
VALUE_FUNCTIONS = ["first_value({any})", "last_value({any})", "nth_value({any}, 2)"]
RANKING_FUNCTIONS = ["rank()", "dense_rank()", "percent_rank()", "cume_dist()"]
SLIDING_AGGREGATES = [
    "count(*)",
    "count({any})",
    "sum({number})",
    "avg({number})",
    "min({any})",
    "max({any})",
]
SLIDING_AGGREGATES += ["sum({number} * 2) FILTER (WHERE i > 0)", "bool_or(i > 1)"]
PARTITION_AGGREGATES = ["count(DISTINCT {any})", "median(f)", "stddev(i)", *SLIDING_AGGREGATES]
RANGE_OFFSETS = {"i": ["0", "1", "3"], "m": ["0.07", "1.5"], "f": ["0.5", "2"], "d": ["INTERVAL 31 DAY"]}


def generate_window(rng):
    """Return a random window call. If ties could change its result, the unique `id` is the last sort key."""
    key = rng.choice("ijsmfd")
    order = f"ORDER BY {key} {rng.choice(['', 'DESC'])} {rng.choice(['', 'NULLS FIRST'])}"

    def generate_frame(kind, offsets):
        bounds = [*(f"{n} PRECEDING" for n in offsets[::-1]), "CURRENT ROW"]
        bounds += [f"{n} FOLLOWING" for n in offsets]
        start, end = sorted(rng.choices(bounds, k=2), key=bounds.index)
        start, end = (
            rng.choice([start, start, "UNBOUNDED PRECEDING"]),
            rng.choice([end, "UNBOUNDED FOLLOWING"]),
        )
        return rng.choice(["", *[f"{kind} BETWEEN {start} AND {end}"] * 4, f"{kind} UNBOUNDED PRECEDING"])

    functions, rest = rng.choice(
        [
            (TIE_SENSITIVE_FUNCTIONS, f"{order}, id"),
            (RANKING_FUNCTIONS, order),
            (PARTITION_AGGREGATES, ""),
            (
                SLIDING_AGGREGATES + VALUE_FUNCTIONS,
                f"{order}, id {generate_frame('ROWS', ['0', '1', '3', '50'])}",
            ),
            (SLIDING_AGGREGATES, f"{order} {generate_frame('RANGE', RANGE_OFFSETS.get(key, []))}"),
        ]
    )
    call = rng.choice(functions).format(any=rng.choice("ijsmfd"), number=rng.choice("ijmf"))
    partition_clause = rng.choice(
        ["", "PARTITION BY s", "PARTITION BY i % 2", "PARTITION BY d, f > 0", "PARTITION BY f"]
    )
    return f"{call} OVER ({partition_clause} {rest})"


@pytest.mark.parametrize("round_index", range(int(os.environ.get("MRLAB_SQL_ROUNDS", 3))))
def test_random_windows_match_duckdb(round_index):
    rng, rows = (
        random.Random(round_index),
        pa.concat_tables(random_queries.generate_tables(round_index).values()),
    )
    tables = {"t": rows.append_column("id", pa.array(range(len(rows))))}
    connection = connect_duckdb(tables)
    for seed in range(12):
        columns = ", ".join(f"{generate_window(rng)} AS w{n}" for n in range(3))
        condition = rng.choice(["true", "s > 'a'", "f < 3", "w0 IS NOT NULL", "false"])
        query = f"SELECT * FROM (SELECT id, s, f, {columns} FROM t) WHERE {condition}"
        engine = sql.ENGINES[seed % 3]
        memory_options = {"memory": 200} if engine != "mpp" and seed % 2 else {}
        actual = run_query(
            query, tables, engine, faults=[faults.Chaos()] * (seed > 8), seed=seed, **memory_options
        )
        assert are_rows_equal(actual.output, connection.sql(query).fetchall()), query


@pytest.mark.parametrize(
    "query",
    [
        "SELECT s, i FROM a QUALIFY rank() OVER (PARTITION BY s ORDER BY i DESC) <= 2",
        "SELECT s, dense_rank() OVER (ORDER BY j) AS place FROM a QUALIFY place = 1 OR i = 2",
        "SELECT s, sum(j) / sum(sum(j)) OVER (), rank() OVER (ORDER BY count(*)) FROM a GROUP BY s",
        "SELECT sum(count(*)) OVER () FROM e",
        "SELECT count(*) OVER (), count(*) OVER (PARTITION BY 1 ORDER BY 1) FROM a",
        "SELECT sum(i) OVER w, rank() OVER (w ORDER BY j) FROM a WINDOW w AS (PARTITION BY s)",
        "SELECT DISTINCT s, max(i) OVER (PARTITION BY s) FROM a",
        "SELECT j FROM a ORDER BY rank() OVER (ORDER BY j DESC) LIMIT 3",
        "SELECT (SELECT max(r) FROM (SELECT sum(i) OVER (ORDER BY j) r FROM a b WHERE b.i > a.i)) FROM a",
        "SELECT sum((SELECT max(j) FROM b)) OVER (PARTITION BY i IN (SELECT i FROM b)) FROM a",
        "SELECT sum(m * 100000000000000000) OVER (ORDER BY j) FROM a",
        "SELECT sum(v) OVER (ORDER BY n ROWS 1 PRECEDING) FROM (VALUES (1, 1e30), (2, 1), (3, 2)) t(n, v)",
    ],
)
def test_window_combined_with_other_clauses_matches_duckdb(query):
    assert are_rows_equal(run_query(query, TABLES).output, connect_duckdb(TABLES).sql(query).fetchall())


def test_sessionization_uses_one_shuffle():
    clicks = {"who": list("ababaa"), "second": [0, 5, 20, 500, 400, 410]}
    query = """
        SELECT who, second, 1 + count(*) FILTER (WHERE pause > 60) OVER (PARTITION BY who ORDER BY second)
        FROM (SELECT *, second - lag(second) OVER (PARTITION BY who ORDER BY second) AS pause FROM clicks)
    """
    result = run_query(query, {"clicks": clicks})
    assert [session for *_, session in sorted(result.output)] == [1, 1, 2, 2, 1, 2]
    assert result.counters["ROWS_EXCHANGED"] == 6


@pytest.mark.parametrize(
    ("query", "expected_text"),
    [
        ("SELECT i FROM a WHERE rank() OVER (ORDER BY i) = 1", "use QUALIFY"),
        ("SELECT rank() OVER (ORDER BY i) AS r FROM a WHERE r = 1", "use QUALIFY"),
        ("SELECT s FROM a GROUP BY s HAVING rank() OVER (ORDER BY s) = 1", "use QUALIFY"),
        ("SELECT sum(rank() OVER (ORDER BY i)) FROM a", "subquery"),
        ("SELECT sum(lag(i) OVER ()) OVER () FROM a", "subquery"),
        ("SELECT rank() OVER (ORDER BY i) FROM a GROUP BY 1", "cannot be used in GROUP BY"),
        ("SELECT s, rank() OVER (ORDER BY i) FROM a GROUP BY s", "i is neither a GROUP BY key"),
        ("SELECT row_number() FROM a", "needs OVER"),
        ("SELECT i FROM a QUALIFY i > 1", "Use WHERE"),
        ("SELECT rank() OVER v FROM a WINDOW w AS (ORDER BY i)", "no window 'v'"),
        ("SELECT rank() OVER (w ORDER BY j) FROM a WINDOW w AS (ORDER BY i)", "not replace"),
        ("SELECT upper(s) OVER () FROM a", "not supported"),
        ("SELECT rank(i) OVER () FROM a", "not supported"),
        ("SELECT lag(i IGNORE NULLS) OVER () FROM a", "not supported"),
        ("SELECT median(i) OVER (ORDER BY j) FROM a", "not supported"),
        ("SELECT sum(i) OVER (ORDER BY j GROUPS 1 PRECEDING) FROM a", "not supported"),
        ("SELECT sum(i) OVER (ORDER BY j ROWS 1 PRECEDING EXCLUDE TIES) FROM a", "not supported"),
        ("SELECT sum(i) OVER (ORDER BY j ROWS i PRECEDING) FROM a", "constant"),
        ("SELECT sum(i) OVER (ORDER BY j ROWS 1.5 PRECEDING) FROM a", "must be an integer"),
        ("SELECT sum(i) OVER (ORDER BY i, j RANGE 1 PRECEDING) FROM a", "exactly one"),
        ("SELECT sum(i) OVER (ORDER BY s RANGE 1 PRECEDING) FROM a", "Type mismatch"),
        ("SELECT sum(i) OVER (ORDER BY j ROWS 1 FOLLOWING) FROM a", "ends before"),
        ("SELECT ntile(0) OVER () FROM a", "above 0"),
    ],
)
def test_invalid_window_raises_query_error_with_position(query, expected_text):
    with pytest.raises(sql.QueryError, match=expected_text) as exception_info:
        sql.plan(query, TABLES)
    assert exception_info.value.position > (1, 1)
