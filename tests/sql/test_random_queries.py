"""Set MRLAB_SQL_ROUNDS for a longer search. A round is 20 queries over one set of tables."""

import os

import duckdb
import pytest

from mrlab import faults, sql
from tests.jobs import check_trace
from tests.sql import random_queries
from tests.sql.oracle import are_rows_equal, connect_duckdb, run_query

DISABLED_RULE_SETS = [(), *([rule] for rule in sql.RULES), sql.RULES]


@pytest.mark.parametrize("round_index", range(int(os.environ.get("MRLAB_SQL_ROUNDS", 7))))
def test_random_queries_match_duckdb(round_index):
    tables, compared_count = random_queries.generate_tables(round_index), 0
    connection = connect_duckdb(tables)
    connection.sql("PRAGMA disable_optimizer")
    for seed in range(20 * round_index, 20 * round_index + 20):
        query, ordered = random_queries.QueryGenerator(seed).generate_query()
        try:
            expected = connection.sql(query).fetchall()
        except duckdb.NotImplementedException:
            continue
        baseline = run_query(query, tables, sql.ENGINES[seed % 3], seed=seed)
        engine = sql.ENGINES[seed // 3 % 3]
        memory_options = {"memory": 40} if engine != "mpp" and seed % 4 == 1 else {}
        faulty_run = baseline.what_if(
            faults.Chaos(), engine=engine, without=DISABLED_RULE_SETS[seed % 7], **memory_options
        )
        assert are_rows_equal(baseline.output, expected, ordered), query
        assert are_rows_equal(faulty_run.output, expected, ordered), query
        assert faulty_run.trace.select("kill", "fail")
        check_trace(faulty_run)
        compared_count += 1
    assert compared_count >= 17
