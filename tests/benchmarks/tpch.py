"""TPC-H's 22 queries at scale 0.5, from Parquet files. MRLAB_TPCH_SCALE sets another scale."""

import os
from functools import partial

from mrlab import sql
from tests.sql import oracle

from . import peers


class ApproximateRows:
    """Rows compared to within 1e-6, because Spark rounds decimal division to six decimal places."""

    def __init__(self, rows):
        self.rows = [tuple(row) for row in rows]

    def __eq__(self, other):
        return oracle.are_rows_equal(self.rows, other.rows, tolerance=1e-6)


def run_benchmark():
    from pyspark.sql import SparkSession

    with peers.create_scratch_directory() as directory, peers.start_spark() as context:
        tables = oracle.generate_tpch_tables(directory, float(os.environ.get("MRLAB_TPCH_SCALE", 0.5)))
        duckdb_connection, spark = oracle.connect_duckdb(tables), SparkSession(context)
        duckdb_connection.sql(f"SET threads = {peers.CORES}")
        spark.conf.set("spark.sql.shuffle.partitions", 2 * peers.CORES)  # The default of 200 is slower.
        for name, path in tables.items():
            spark.read.parquet(str(path)).createOrReplaceTempView(name)
        implementations = {
            "mrlab": lambda query: sql.run(query, tables).output,
            "Spark SQL": lambda query: spark.sql(query).collect(),
            "DuckDB": lambda query: duckdb_connection.sql(query).fetchall(),
        }
        times = {
            f"query {number}": peers.compare_timings(
                {name: partial(run_query, query) for name, run_query in implementations.items()},
                rounds=2,
                normalize=ApproximateRows,
            )
            for number, query in oracle.load_tpch_queries(os.environ["MRLAB_TEST_DATA"]).items()
        }
        totals = {name: sum(query_times[name] for query_times in times.values()) for name in implementations}
        results = {
            query: peers.format_speedup(query_times, "Spark SQL") for query, query_times in times.items()
        }
        return results | {"all 22": peers.format_speedup(totals, "Spark SQL", 3)}
