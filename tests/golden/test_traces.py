"""Virtual traces of small jobs on every engine, compared with recorded ones.

After a deliberate change to scheduling or costs, record them again with MRLAB_UPDATE_GOLDEN=1 and review the
diff. Each scenario asserts its output separately, so recording a trace cannot approve a wrong result.
"""

import os
import random
from collections import Counter
from operator import add
from pathlib import Path

import pandas as pd
import pytest

import mrlab
from mrlab import Cluster, dataflow, faults, joins, mapreduce, pregel, sql, streaming
from tests import jobs

LINES = [" ".join(f"w{row * column % 7}" for column in range(1, 6)) for row in range(12)]
WORD_COUNTS = Counter(" ".join(LINES).split())
ORDERS = [(number % 4, number) for number in range(12)]
CUSTOMERS = [(number, f"customer-{number}") for number in range(4)]
FAULTS = {"no-fault": [], "crash": [faults.Crash(node=1, at=4.5)], "chaos": [faults.Chaos()]}


def count_with_spills(cluster):
    options = {"splits": 3, "buffer_records": 6, "merge_factor": 2, "cluster": cluster}
    run = mapreduce.run(LINES, jobs.emit_words, jobs.sum_values, combiner=jobs.sum_values, **options)
    assert dict(run.output) == WORD_COUNTS
    return run


def count_from_dfs(cluster):
    filesystem = mrlab.FileSystem(block_size=64)
    filesystem.put("dfs://lines.txt", "\n".join(LINES).encode())
    cluster = Cluster(faults=cluster.faults, dfs=filesystem)
    run = mapreduce.run("dfs://lines.txt", jobs.emit_words, jobs.sum_values, cluster=cluster)
    assert dict(run.output) == WORD_COUNTS
    return run


def sort_with_streaming(cluster):
    run = streaming.run(LINES, "cat", "cat", reducers=1, cluster=cluster)
    assert [record[0] for record in run.output] == sorted(LINES)
    return run


def count_on_shared_cluster(cluster):
    job = mapreduce.run(LINES, jobs.emit_words, jobs.sum_values, splits=4)
    work = [mrlab.Batch("low", job), mrlab.Batch("high", job, at=2, priority=1), mrlab.Service("web", 1)]
    run = mrlab.share(work, overcommit=1, cluster=cluster)
    assert dict(run.output_of("low")) == dict(run.output_of("high")) == WORD_COUNTS
    return run


def join_by_sort_merge(cluster):
    run = joins.run(ORDERS, CUSTOMERS, cluster=cluster)
    assert sorted(run.output) == sorted((key, (value, f"customer-{key}")) for key, value in ORDERS)
    return run


def count_and_sort_rdd(cluster):
    context = dataflow.Context(cluster=cluster)
    counts = context.parallelize(LINES, 3).flatMap(jobs.emit_words).reduceByKey(add).cache()
    assert counts.sortByKey().collect() == sorted(WORD_COUNTS.items())
    return context.last_run


def propagate_maximum(cluster):
    def compute(vertex, messages):
        maximum = max([vertex.value, *messages])
        if vertex.superstep == 0 or maximum > vertex.value:
            vertex.value = maximum
            vertex.send_to_neighbors(maximum)
        vertex.vote_to_halt()

    ring = [(number, (number + 1) % 4) for number in range(4)]
    run = pregel.run(ring, compute, initial=lambda number: number, checkpoint_every=2, cluster=cluster)
    assert dict(run.output) == dict.fromkeys(range(4), 3)
    return run


def make_query_scenario(engine):
    def run_query(cluster):
        tables = {
            "orders": pd.DataFrame(ORDERS, columns=["id", "amount"]),
            "customers": pd.DataFrame(CUSTOMERS, columns=["id", "name"]),
        }
        query = "SELECT name, sum(amount) FROM orders JOIN customers USING (id) GROUP BY name ORDER BY name"
        run = sql.run(query, tables, engine, cluster=cluster)
        assert run.output == [(name, 3 * number + 12) for number, name in CUSTOMERS]
        return run

    return run_query


SCENARIOS = {
    "mapreduce": count_with_spills,
    "dfs": count_from_dfs,
    "streaming": sort_with_streaming,
    "shared": count_on_shared_cluster,
    "join": join_by_sort_merge,
    "rdd": count_and_sort_rdd,
    "pregel": propagate_maximum,
    **{f"sql-{engine}": make_query_scenario(engine) for engine in sql.ENGINES},
}


@pytest.mark.parametrize("scenario", SCENARIOS)
def test_trace_equals_golden_trace(scenario):
    lines = []
    for name, fault_list in FAULTS.items():
        random.seed(0)
        run = SCENARIOS[scenario](Cluster(faults=fault_list))
        counters = {name: count for name, count in run.counters.items() if name != "DISCARDED_EXECUTIONS"}
        lines += [f"# {name}", *run.trace.lines(), f"counters {sorted(counters.items())}"]
    path = Path(__file__).with_name(f"{scenario}.txt")
    if os.environ.get("MRLAB_UPDATE_GOLDEN"):
        path.write_text("\n".join(lines) + "\n")
    assert lines == path.read_text().splitlines()
