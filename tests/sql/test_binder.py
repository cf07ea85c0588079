# ruff: noqa: E501
from datetime import datetime
from decimal import Decimal

import pyarrow as pa
import pytest

from mrlab import JobFailed, sql
from tests.sql import random_queries
from tests.sql.oracle import are_rows_equal, connect_duckdb, run_query

TABLES = random_queries.generate_tables(3) | {
    "x": pa.table(
        {
            "f": [float("nan"), -0.0, 0.0, None, float("inf"), float("nan")],
            "big": [2**62, 2**62, -(2**63), 1, None, 2**63 - 1],
            "wide": [Decimal("12345678901234567890.12"), Decimal("-0.05"), None] * 2,
            "t": [datetime(2024, 3, 31, 23, 59, 58), datetime(1969, 12, 31, 1, 2), None] * 2,
            "s": [" a,b ", "12", "3.5", "a\\b", "50%", None],
        }
    )
}
QUERIES = """
SELECT 1 + 2, 7 / 2, -7 // 2, -7 % 2, 1 // 0, 1 / 0, 0.1 + 0.2, 'a' || 1, NULL, NULL = NULL, NULL + 1, 2 ^ 3
SELECT * FROM a NATURAL JOIN b
SELECT * FROM a FULL JOIN b USING (i, s)
SELECT i, a.i, b.i FROM a RIGHT JOIN b USING (i) LEFT JOIN c USING (i)
SELECT a.*, b.i FROM a, c RIGHT JOIN b ON b.i = c.i
SELECT a.i, c.s FROM a LEFT JOIN (b JOIN c ON b.i = c.i) ON a.j = b.j
SELECT * EXCLUDE (s, d) FROM a
SELECT I + 1 AS Next, next * 2 FROM A WHERE next > 1
SELECT i % 2 AS odd, count(*) n FROM a GROUP BY odd HAVING n > 1
SELECT i, sum(j) j FROM a GROUP BY i HAVING j > 2 AND max(j) > 1
SELECT sum(j) i FROM a GROUP BY i HAVING i > 1
SELECT TRY_CAST(v AS DATE), TRY_CAST(v AS TIMESTAMP) FROM (VALUES ('2024-1-5'), ('2024/1/5 3:04'), ('2024 1 5'), ('2024-01-05 3:4:5.25'), ('2024-1/5'), ('2024-2-30')) d(v)
SELECT i + 1, sum(j) + i FROM a GROUP BY i
SELECT s, avg(m), avg(DISTINCT i), count(*) FILTER (WHERE i > 1) FROM a GROUP BY ALL
SELECT stddev(f), var_pop(i), median(f), bool_and(i > 0), bool_or(i > 2), count_if(i > 1) FROM a GROUP BY s
SELECT count(*), sum(i), avg(m), min(s), median(f), stddev(f) FROM e
SELECT 1 FROM e HAVING count(*) = 0
SELECT * FROM (VALUES (1, 'a'), (2.5, NULL)) v(n, t)
SELECT NULL UNION SELECT NULL UNION ALL SELECT 'a'
SELECT NULL AS n, count(NULL), max(NULL) FROM a GROUP BY 1 ORDER BY 1
WITH p(n) AS (SELECT i FROM a), q AS (SELECT n FROM p WHERE n > 0) SELECT * FROM p, q WHERE p.n < q.n
(SELECT i FROM a ORDER BY i LIMIT 2) UNION ALL (SELECT j FROM b) ORDER BY 1 FETCH FIRST 4 ROWS ONLY
SELECT i, (SELECT count(*) + a.i FROM b WHERE b.i = a.i) FROM a
SELECT i, (SELECT a.i * 2), (SELECT 5 FROM e WHERE e.i = a.i) FROM a
SELECT i FROM a GROUP BY i HAVING count(*) > (SELECT count(*) FROM b WHERE b.i = a.i)
SELECT i FROM a WHERE EXISTS (SELECT 1 FROM b WHERE EXISTS (SELECT 1 FROM a z WHERE z.i = a.i AND z.j = b.j))
SELECT i FROM a WHERE i IN (SELECT b.i FROM b WHERE b.j < a.j UNION SELECT z.j FROM a z WHERE z.s = a.s)
SELECT i, (SELECT count(*) FROM b WHERE b.i < a.i HAVING count(*) <> 1) FROM a
SELECT i FROM a WHERE j IN (SELECT count(*) FROM a z WHERE z.i <= a.i GROUP BY z.s)
SELECT a.i, b.i FROM a LEFT JOIN b ON a.i = b.i AND b.j IN (SELECT j FROM a)
SELECT i NOT IN (SELECT i FROM e), i NOT IN (SELECT NULL), i IN (1, j), (i > 1) IS NOT TRUE FROM a
SELECT CASE i WHEN 1 THEN 'one' WHEN 2 THEN 'two' END, if(i > 1, m, 0), least(i, j) FROM a
SELECT f, count(*) FROM x GROUP BY f
SELECT x.f, y.f FROM x JOIN x y ON x.f = y.f
SELECT f > 1, f = f, f IN (0, 1) FROM x
SELECT min(f), max(f) FROM x
SELECT f FROM x ORDER BY f DESC LIMIT 3
SELECT count(*) FROM x JOIN x y USING (big)
SELECT count(*) FROM x JOIN a ON big = i
SELECT sum(CAST(big AS DECIMAL(30, 0))), avg(big) FROM x
SELECT wide * 3, wide + 0.001, wide / 2, -wide, wide % 7, round(wide), floor(wide), ceil(wide) FROM x
SELECT sum(wide), min(wide), count(DISTINCT wide) FROM x
SELECT year(t), extract(dow FROM t), date_part('week', t), dayofyear(t), hour(t), second(t) FROM x
SELECT t + INTERVAL 11 MONTH, t - INTERVAL '2 days', t + INTERVAL 1 YEAR, CAST(t AS DATE), t::TEXT FROM x
SELECT date_trunc('week', t), date_diff('month', t, DATE '2025-01-01'), strftime(t, '%d/%m/%Y %H') FROM x
SELECT date_diff('day', t, DATE '2025-01-01'), date_diff('year', t, '2025-01-01'::DATE), t > '2000-01-01' FROM x
SELECT strptime('01/02/2024', '%d/%m/%Y'), DATE '2024-03-01' - 1, TIMESTAMP '2024-03-01 10:00:00'
SELECT trim(s), ltrim(s, ' a'), left(s, 2), right(s, -1), reverse(s), replace(s, ',', ';'), concat(s, 1) FROM x
SELECT substring(s, 0, 2), substring(s, -2), substring(s, length(s)), split_part(s, ',', 2), contains(s, 'b') FROM x
SELECT s LIKE 'a\\b', s LIKE '%!%' ESCAPE '!', regexp_matches(s, '^\\d'), regexp_extract(s, '(\\d)\\.(\\d)', 2) FROM x
SELECT TRY_CAST(s AS INT), TRY_CAST(s AS DECIMAL(2, 1)), TRY_CAST(s AS DOUBLE), TRY_CAST(s AS DATE) FROM x
SELECT a.s, z.s, a.s LIKE z.s || '%', a.s NOT ILIKE z.s FROM a, a z
SELECT CASE WHEN s = '12' THEN CAST(s AS INT) END FROM x
SELECT coalesce(1, CAST(s AS INT)) FROM x
SELECT s FROM x WHERE s LIKE '1%' AND CAST(s AS INT) > 3
SELECT round(f), round(i, -1), round(m, 1), sqrt(abs(f)), ln(j), log(j), sign(m), f::INT, m::TEXT, f::TEXT FROM a
SELECT i::BOOLEAN, (i > 1)::INT, f::DECIMAL(5, 1), m::DOUBLE = 0.07::DOUBLE, (i > 1)::TEXT FROM a
""".strip().split("\n")


@pytest.mark.parametrize("query", QUERIES)
def test_query_result_matches_duckdb(query):
    assert are_rows_equal(run_query(query, TABLES).output, connect_duckdb(TABLES).sql(query).fetchall())


@pytest.mark.parametrize(
    ("query", "expected_span", "expected_text"),
    [
        ("SELECT i\nFROM a WHERE i = = 2", "=", "syntax error"),
        ("SELEC i FROM a", "SELEC", "Did you mean SELECT?"),
        ("SELECT * form a", "form", "Did you mean FROM?"),
        ("SELECT i FROM a wher i > 1", "wher", "Did you mean WHERE?"),
        ("SELECT 1 FROM a JOIN b", "b", "Add ON or USING"),
        ("SELECT 1 FROM a JOIN b JOIN c ON b.i = c.i", "b", "Add ON or USING"),
        ("SELECT 1 FROM (a JOIN b) WHERE a.i = b.i", "b", "Add ON or USING"),
        ('SELECT Shop Name FROM (SELECT 1 "Shop Name")', "Shop", 'mean "Shop Name", with the double'),
        ("SELECT DISTINCT ON (i) j FROM a", "i", "DISTINCT ON is not"),
        ("SELECT string_agg(s, ',') FROM a", "s, ','", "string_agg"),
        ("SELECT list(s) FROM a", "list(s)", "This function is not"),
        ("SELECT i FROM a LIMIT 50%", "50", "LIMIT in percent"),
        ("SELECT (SELECT 1 FROM b WHERE b.j < max(a.j)) FROM a", "a.j", "only the outer query's"),
        ("SELECT 'it FROM a", "'", "never closed"),
        ("SELECT 1; SELECT 2", "2", "one query"),
        ("SELECT big FROM xx", "xx", "Did you mean 'x'?"),
        ("SELECT s,\n\twdie FROM x", "wdie", "Did you mean 'wide'?"),
        ("SELECT z.i FROM a", "z.i", "no table 'z'"),
        ('SELECT i FROM a WHERE s = "ab"', '"ab"', "single quotes"),
        ("SELECT i FROM a, b", "i", "Write a.i or b.i"),
        ("SELECT 1 FROM a, a", "a", "twice"),
        ("SELECT i + s FROM a", "i + s", "s is TEXT"),
        ("SELECT i FROM a WHERE d = i", "d = i", "d is DATE and i is INTEGER"),
        ("SELECT i FROM a WHERE i", "i", "needs BOOLEAN"),
        ("SELECT i FROM a WHERE d > '2024-13-01'", "d > '2024-13-01'", "cannot be cast to DATE"),
        ("SELECT i FROM a WHERE d > '5.1.2024'", "d > '5.1.2024'", "as in '2024-01-05'"),
        ("SELECT sum(s) FROM a", "sum(s)", "needs a number"),
        ("SELECT i FROM a UNION SELECT s FROM a", "s FROM a", "Type mismatch"),
        ("SELECT i FROM a EXCEPT SELECT i, j FROM b", "i, j FROM b", "1 and 2 columns"),
        ("SELECT s, sum(i) FROM a", "s", "Add it to GROUP BY"),
        ("SELECT i FROM a WHERE sum(j) > 1", "sum(j)", "use HAVING"),
        ("SELECT sum(max(i)) FROM a", "i", "another aggregate"),
        ("SELECT i FROM a ORDER BY 2", "2", "from 1 to 1"),
        ("SELECT DISTINCT i FROM a ORDER BY j", "j", "only what is selected"),
        ("SELECT i FROM a LIMIT -1", "1", "non-negative integer"),
        ("SELECT (SELECT i, j FROM b)", "i, j FROM b", "one column"),
        ("SELECT lenght(s) FROM a", "lenght(s)", "Did you mean 'length'?"),
        ("SELECT regexp_matches(s, '(') FROM a", "regexp_matches(s, '(')", "regular expression"),
        ("SELECT 1 FROM a LEFT JOIN b", "b", "Add ON or USING"),
    ],
)
def test_invalid_query_error_reports_source_span(query, expected_span, expected_text):
    with pytest.raises(sql.QueryError) as exception_info:
        run_query(query, TABLES)
    *_, excerpt, carets = [line for line in str(exception_info.value).split("\n") if line.startswith("    ")]
    assert excerpt[carets.index("^") : len(carets)] == expected_span
    line, column = exception_info.value.position
    assert query.split("\n")[line - 1][column - 1 :].startswith(expected_span)
    assert expected_text in str(exception_info.value)


@pytest.mark.parametrize(
    "query",
    [
        "WITH RECURSIVE r AS (SELECT 1) SELECT * FROM r",
        "SELECT i FROM a GROUP BY ROLLUP (i)",
        "SELECT i FROM a GROUP BY GROUPING SETS ((i), ())",
        "SELECT DISTINCT ON (i) i, j FROM a",
        "SELECT i FROM a TABLESAMPLE (10 PERCENT)",
        "SELECT i FROM a USING SAMPLE 3",
        "SELECT i FROM a LIMIT 10 PERCENT",
        "SELECT i FROM a ORDER BY i FETCH FIRST 2 ROWS WITH TIES",
        "SELECT i FROM a FOR UPDATE",
        "SELECT i INTO z FROM a",
        "SELECT * REPLACE (1 AS i) FROM a",
        "SELECT * FROM a UNION BY NAME SELECT * FROM b",
        "SELECT * FROM a ASOF JOIN b ON a.i >= b.i",
        "SELECT * FROM a POSITIONAL JOIN b",
        "SELECT * FROM a, LATERAL (SELECT a.i)",
        "SELECT * FROM other.a",
        "SELECT * FROM range(3)",
        "SELECT /*+ BROADCAST(b) */ 1 FROM a, b",
        "SELECT max(i, 2) FROM a",
        "SELECT sum(i ORDER BY j) FROM a",
        "SELECT count(DISTINCT i, j) FROM a",
        "SELECT s COLLATE nocase FROM a",
        "SELECT [1, 2], now(), random()",
        "SELECT i FROM a WHERE (i, j) IN (SELECT i, j FROM b)",
        "SELECT CAST(s AS UUID) FROM a",
        "SELECT d + INTERVAL '1.5' DAY FROM a",
        "DELETE FROM a",
        "CREATE TABLE z AS SELECT 1",
    ],
)
def test_unsupported_feature_raises_query_error(query):
    with pytest.raises(sql.QueryError, match="not supported") as exception_info:
        run_query(query, TABLES)
    assert exception_info.value.position


@pytest.mark.parametrize(
    ("query", "expected_text"),
    [
        ("SELECT CAST(s AS INT) FROM x", "cannot be cast to INTEGER"),
        ("SELECT big + big FROM x", "overflow"),
        ("SELECT sum(big) FROM x WHERE big > 0", "sum overflows INTEGER"),
        ("SELECT wide * wide FROM x", "cannot be computed"),
        ("SELECT (SELECT i FROM a) FROM b", "more than one row"),
    ],
)
def test_evaluation_error_fails_job_without_retry(query, expected_text):
    with pytest.raises(JobFailed, match=expected_text) as exception_info:
        run_query(query, TABLES)
    assert {event.attempt for event in exception_info.value.run.trace.select("fail")} == {0}


def test_large_query_is_planned_or_raises_query_error():
    disjunction = " OR ".join(f"i = {n}" for n in range(600))
    assert (
        run_query(f"SELECT count(*) FROM a WHERE {disjunction}", TABLES).output
        == run_query("SELECT count(*) FROM a WHERE i >= 0", TABLES).output
    )
    doubling = ", ".join(f"t{n + 1} AS (SELECT x.i FROM t{n} x, t{n} y)" for n in range(30))
    for query in (
        "SELECT " + "(" * 2000 + "1" + ")" * 2000,
        f"WITH t0 AS (SELECT 1 i), {doubling} SELECT * FROM t30",
    ):
        with pytest.raises(sql.QueryError, match=r"too deeply|recursion depth|over 500"):
            run_query(query, TABLES)


def test_python_udf_is_called_once_per_row_and_reports_errors():
    def halve_number(n: int | None) -> float | None:
        return None if n is None else n / 2

    table = {"t": {"n": [1, None, 3, 4], "keep": [True, True, False, True]}}
    result = run_query(
        "SELECT h FROM (SELECT Halve(n) h FROM t WHERE keep) WHERE h > 1",
        table,
        functions={"halve": halve_number},
    )
    assert (result.output, result.counters["PYTHON_CALLS"]) == ([(2.0,)], 3)
    with pytest.raises(JobFailed, match=r"(?s)TypeError.*1 / n.*f was called with \(None,\)"):
        run_query("SELECT f(n) FROM t", table, functions={"f": (lambda n: 1 / n, float)})
    with pytest.raises(JobFailed, match=r"f returned \d\.5, which is not INTEGER"):
        run_query("SELECT f(n) FROM t", table, functions={"f": (halve_number, int)})
    with pytest.raises(ValueError, match="must declare its return type"):
        run_query("SELECT f(n) FROM t", table, functions={"f": lambda n: n})
    with pytest.raises(sql.QueryError, match="2 arguments"):
        run_query("SELECT f(n, n) FROM t", table, functions={"f": halve_number})


def test_python_udf_can_shadow_builtin_and_be_join_key():
    functions = {"upper": (str.title, str), "md5": (lambda n: n % 50, int)}
    named = run_query("SELECT upper('one two')", functions=functions)
    assert (named.output, named.columns) == ([("One Two",)], ["upper('one two')"])
    joined = run_query(
        "SELECT count(*) FROM t JOIN t u ON md5(t.n) = u.n", {"t": {"n": range(100)}}, functions=functions
    )
    assert joined.output == [(100,)] and joined.counters["PYTHON_CALLS"] <= 200


def test_query_builder_plan_matches_equivalent_sql():
    a, b = (sql.table(TABLES[name], name) for name in "ab")
    chain = a.join(b, "a.i = b.i", how="left").where("a.j < 5").group_by("a.s").aggregate(n="count(*)")
    chain = chain.order_by("n DESC", "s").limit(2)
    query = "SELECT a.s, count(*) n FROM a LEFT JOIN b ON a.i = b.i WHERE a.j < 5 GROUP BY a.s ORDER BY n DESC, s LIMIT 2"
    assert repr(chain.plan()) == repr(sql.plan(query, TABLES))
    for builder, equivalent_query in [
        (chain, query),
        (chain.where("n > 1").select("n"), f"SELECT n FROM ({query}) WHERE n > 1"),
        (a.order_by("j", "i").select("i").limit(4), "SELECT i FROM a ORDER BY j, i LIMIT 4"),
        (a.select("i").distinct().except_(b.select("j")), "SELECT i FROM a EXCEPT SELECT j FROM b"),
        (a.join(a.alias("z"), using="i").aggregate("count(*)"), "SELECT count(*) FROM a JOIN a z USING (i)"),
    ]:
        assert are_rows_equal(builder.run().output, connect_duckdb(TABLES).sql(equivalent_query).fetchall())


def test_stop_iteration_in_udf_or_parser_fails_job(tmp_path):
    def find_digit(line) -> str:
        return next(character for character in line if character.isdigit())

    (path := tmp_path / "t.log").write_text("a1\nb\nc3\n")
    with pytest.raises(JobFailed, match="StopIteration"):
        run_query("SELECT digit(line) FROM t", {"t": path}, functions={"digit": find_digit})
    with pytest.raises(JobFailed, match=r"(?s)StopIteration.*line 2"):
        run_query("SELECT * FROM t", {"t": sql.read_text(path, lambda line: (find_digit(line),), {"d": str})})
