import pytest

from mrlab import sql
from tests.sql.oracle import are_rows_equal, connect_duckdb, run_query


@pytest.mark.parametrize("number", range(1, 23))
def test_tpch_query_matches_duckdb_on_every_engine(tpch, number):
    tables, queries = tpch
    expected = connect_duckdb(tables).sql(queries[number]).fetchall()
    assert expected
    for engine in sql.ENGINES:
        assert are_rows_equal(run_query(queries[number], tables, engine).output, expected, ordered=True), (
            engine
        )


@pytest.mark.parametrize(
    ("rule", "number", "counter", "factor"),
    [
        ("push_filters", 3, "OPERATOR_ROWS", 1.4),
        ("prune_columns", 6, "BYTES_SCANNED", 3),
        ("partial_aggregation", 1, "ROWS_EXCHANGED", 1000),
        ("reorder_joins", 2, "OPERATOR_ROWS", 1.1),
        ("broadcast_joins", 17, "BYTES_EXCHANGED", 5),
    ],
)
def test_optimiser_rule_reduces_work_counter(tpch, rule, number, counter, factor):
    tables, queries = tpch
    optimised = run_query(queries[number], tables)
    unoptimised = optimised.what_if(without=rule)
    assert unoptimised.counters[counter] > factor * optimised.counters[counter]
    assert are_rows_equal(unoptimised.output, optimised.output, ordered=True)


def test_tables_partitioned_by_join_key_use_colocated_join(tpch):
    query = "SELECT count(*) FROM lineitem JOIN orders ON l_orderkey = o_orderkey"
    colocated = run_query(query, tpch[0], "mpp", partitions=2)
    shuffled = colocated.what_if(partition_by={"orders": "o_custkey"})
    assert "Co-located join" in repr(colocated.plan) and colocated.counters["ROWS_EXCHANGED"] == 2
    assert shuffled.counters["ROWS_EXCHANGED"] == 2 + 15_000
    assert colocated.output == shuffled.output == [(60_175,)]


def test_filter_and_join_estimates_are_within_factor_of_two(tpch):
    plan = run_query(tpch[1][5], tpch[0]).plan.to_pandas()
    big = plan[plan.actual > 1000]
    assert len(big) >= 4 and (big.estimated / big.actual).between(0.5, 2).all()
