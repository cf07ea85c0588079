"""Spills, merges and the combiner, against the figures that Hadoop's rules give."""

import os
import tracemalloc

import pytest

from mrlab import Cluster, mapreduce
from tests.jobs import emit_record, emit_words, sum_values


def run_one_map(pairs, **options):
    return mapreduce.run(
        [(i % 2, 1) for i in range(pairs)], emit_record, sum_values, splits=1, reducers=1, **options
    )


def test_a_buffer_spills_after_exactly_so_many_pairs():
    assert [e.records for e in run_one_map(10_001, buffer_records=2500).trace.select("spill")] == [
        2500
    ] * 4 + [1]
    assert [e.records for e in run_one_map(6, buffer_records=3).trace.select("spill")] == [3, 3]


@pytest.mark.parametrize(
    ("spills", "passes"), [(1, []), (10, [10]), (11, [2, 10]), (40, [4, 10, 10, 10, 10])]
)
def test_merge_passes(spills, passes):
    merges = run_one_map(spills, buffer_records=1).trace.select("merge", task="map-0")
    assert [len(event.detail["inputs"]) for event in merges] == passes


@pytest.mark.parametrize(("buffer", "spilled"), [(12, 12), (6, 24), (2, 24)])
def test_spilled_records_count_each_write(buffer, spilled):
    assert run_one_map(12, buffer_records=buffer).counters["SPILLED_RECORDS"] == spilled


@pytest.mark.parametrize(
    ("combine", "buffer", "during"),
    [
        ("never", 4, []),
        ("auto", 6, ["spill"] * 2),
        ("auto", 4, ["spill"] * 3 + ["merge"]),
        ("repeatedly", 6, ["spill"] * 4 + ["merge"] * 2),
    ],
)
def test_when_the_combiner_runs(combine, buffer, during):
    run = run_one_map(12, combiner=sum_values, combine=combine, buffer_records=buffer)
    assert [event.detail["during"] for event in run.trace.select("combine")] == during
    assert run.output == [(0, 6), (1, 6)]


def test_a_spill_is_a_file(tmp_path):
    def count_files(line):
        yield len([name for _, _, names in os.walk(tmp_path) for name in names if "spill" in name]), 1

    run = mapreduce.run(
        ["a", "b", "c"],
        count_files,
        splits=1,
        reducers=1,
        buffer_records=1,
        cluster=Cluster(storage=tmp_path),
    )
    assert run.output == [(0, 1), (1, 1), (2, 1)]


@pytest.mark.parametrize("key", [lambda i: "hot", lambda i: i])
def test_memory_is_bounded_by_the_buffer(key):
    def mapper(block):
        for i in range(block * 2000, (block + 1) * 2000):
            yield key(i), f"{i:01000}"

    tracemalloc.start()
    run = mapreduce.run(
        range(20),
        mapper,
        lambda k, values: [sum(1 for _ in values)],
        buffer_size=1_000_000,
        cluster=Cluster(executor="inline"),
    )
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert sum(run.output) == 40_000
    assert peak < 8_000_000  # of 40 MB


def test_the_trace_grows_with_tasks_and_not_with_records_or_fetches():
    small, large = (
        mapreduce.run(["a b c d"] * n, emit_words, sum_values, combiner=sum_values) for n in (20_000, 100_000)
    )
    assert len(small.trace) == len(large.trace)
    assert max(len(records) for event in large.trace for records in event.data.values()) <= 12
    wide = mapreduce.run(
        ["a b c d"] * 30, emit_words, sum_values, splits=30, reducers=30, cluster=Cluster(speculation=False)
    )
    assert len(wide.trace.select("shuffle")) == 30
    assert wide.counters["SHUFFLED_MAPS"] == 900


def test_tracing_changes_nothing_but_the_trace():
    on, off = (
        mapreduce.run(
            [f"{n} {n % 7}" for n in range(9000)],
            emit_words,
            sum_values,
            combiner=sum_values,
            cluster=Cluster(tracing=t),
        )
        for t in (True, False)
    )
    assert (on.output, on.counters, on.duration) == (off.output, off.counters, off.duration)
    assert not off.trace.select("spill")
