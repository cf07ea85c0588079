"""Inputs larger than `memory=`: MapReduce and dataflow spill to disk, and MPP raises an error."""

from collections import Counter
from pathlib import Path

import numpy as np
import pyarrow as pa
import pytest

import mrlab
from mrlab import Cluster, faults, sql
from mrlab.sql.kernels import hash_join, memory, sorting
from tests.sql.oracle import are_rows_equal, connect_duckdb, run_query

ROW_COUNT, LIMIT_BYTES = 6000, 8000
RNG = np.random.default_rng(5)
KEYS = RNG.integers(ROW_COUNT // 2, size=ROW_COUNT)
BIG = {"id": RNG.permutation(ROW_COUNT), "k": pa.array(KEYS, mask=KEYS % 97 == 0), "s": KEYS.astype(str)}
TABLES = {"big": pa.table(BIG), "hot": pa.table({"id": BIG["id"], "k": np.where(KEYS % 2, 7, KEYS)})}
MEMORY_INTENSIVE_QUERIES = [
    "SELECT a.id, b.s FROM big a FULL JOIN big b ON a.id = b.k",
    "SELECT id FROM big WHERE k NOT IN (SELECT id * 2 FROM big)",
    "SELECT a.s, b.id FROM big a LEFT JOIN hot b ON a.id = b.k",
    "SELECT s, count(*), min(id), avg(k) FROM big GROUP BY s",
    "SELECT k, median(id) FROM hot GROUP BY k",
    "SELECT count(DISTINCT s), sum(id), count(*) FROM big",
    "SELECT id, rank() OVER (PARTITION BY s ORDER BY id) FROM big",
    "SELECT * FROM big ORDER BY k DESC NULLS FIRST, id OFFSET 1000",
]


@pytest.mark.parametrize("query", MEMORY_INTENSIVE_QUERIES)
def test_spilling_preserves_results_and_mpp_raises_out_of_memory(query):
    expected = connect_duckdb(TABLES).sql(query).fetchall()
    unconstrained = run_query(query, TABLES, join="repartition" if "JOIN" in query else None)
    constrained = unconstrained.what_if(
        faults.Chaos(), engine=sql.ENGINES[len(query) % 2], memory=LIMIT_BYTES
    )
    assert are_rows_equal(constrained.output, expected, ordered="OFFSET" in query)
    assert constrained.counters["ROWS_SPILLED"] > 0 == unconstrained.counters["ROWS_SPILLED"]
    with pytest.raises(mrlab.JobFailed, match=r'over 8,000 bytes of memory, and "mpp"(?s:.*)memory='):
        unconstrained.what_if(engine="mpp", memory=LIMIT_BYTES)


def test_oversized_broadcast_keeps_hash_tables_within_limit(monkeypatch):
    sizes, build = [], hash_join.HashJoin.__init__
    monkeypatch.setattr(hash_join.HashJoin, "__init__", lambda *a: sizes.append(a[2].size) or build(*a))
    query = "SELECT count(*) FROM big a JOIN big b USING (id)"
    assert run_query(query, TABLES, join="broadcast", splits=1, memory=1000).output == [(ROW_COUNT,)]
    assert max(sizes) <= 1000 and sum(sizes) == 8 * ROW_COUNT


def test_runs_above_merge_factor_merge_in_several_passes(monkeypatch):
    monkeypatch.setattr(sorting, "MERGE_FACTOR", 3)
    result = run_query("SELECT k FROM hot GROUP BY id, k ORDER BY k", TABLES, partitions=10, memory=2000)
    assert [k for (k,) in result.output] == sorted(TABLES["hot"]["k"].to_pylist())
    assert result.trace.select("spill")[-1].records > 2 * ROW_COUNT


def test_partial_aggregate_over_limit_flushes_without_spilling():
    result = run_query("SELECT k, count(*) FROM hot GROUP BY k", TABLES, memory=LIMIT_BYTES)
    assert dict(result.output) == Counter(TABLES["hot"]["k"].to_pylist())
    assert {event.stage for event in result.trace.select("spill")} == {"stage2"}


def test_unsplittable_partition_over_limit_fails_job(monkeypatch):
    monkeypatch.setattr(memory, "MAX_UNSPLITTABLE_BYTES", 20_000)
    with pytest.raises(mrlab.JobFailed, match="Over 20,000 bytes of rows must be buffered together"):
        run_query("SELECT k, median(id) FROM hot GROUP BY k", TABLES, memory=LIMIT_BYTES)


def test_mpp_exchange_total_over_limit_fails_job():
    query = "SELECT count(*) FROM big a JOIN big b ON a.k = b.k"
    with pytest.raises(mrlab.JobFailed, match="The query needs over 40,000 bytes"):
        run_query(query, TABLES, "mpp", join="repartition", partitions=16, memory=10_000)


def test_process_executor_spills_like_inline_and_removes_spill_files(tmp_path):
    cluster = Cluster(executor="inline", storage=str(tmp_path))
    inline = sql.run(MEMORY_INTENSIVE_QUERIES[0], TABLES, memory=LIMIT_BYTES, cluster=cluster)
    assert inline.what_if(executor="processes").trace.lines() == inline.trace.lines()
    assert inline.trace.select("spill") and not list(Path(tmp_path).rglob("*spill*"))
