import gzip
import random
from collections import Counter

import pytest

import mrlab
from mrlab import Cluster, FileSystem, mapreduce
from mrlab.errors import OutputError
from mrlab.faults import Chaos, Crash

LINES = [
    " ".join(random.Random(i).choices(["red", "fox", "owl", "oak", "elm", "sky"], k=5)) for i in range(100)
]
COUNTS = Counter(" ".join(LINES).split())


def emit_words(line):
    for word in line.split():
        yield word, 1


def sum_counts(word, counts):
    yield word, sum(counts)


def make_filesystem(nodes=4, **options):
    fs = FileSystem(nodes=nodes, block_size=250)
    fs.put("book", LINES, **options)
    return fs


def run_word_count(fs, output=None, overwrite=False, **cluster):
    cluster = Cluster(**{"nodes": fs.nodes, "dfs": fs, **cluster})
    return mapreduce.run(
        "dfs://book", emit_words, sum_counts, output=output, overwrite=overwrite, cluster=cluster
    )


@pytest.mark.parametrize("executor", ["inline", "processes"])
def test_job_reads_and_writes_the_filesystem(executor):
    fs = make_filesystem()
    run = run_word_count(fs, "dfs://counts", executor=executor)
    assert dict(run.output) == COUNTS
    assert fs.exists("counts/_SUCCESS")
    written = mapreduce.run("dfs://counts", lambda line: [line.split("\t")], cluster=Cluster(dfs=fs))
    assert {word: int(total) for word, total in written.output} == COUNTS
    with pytest.raises(OutputError):
        run_word_count(fs, "dfs://counts")


def test_first_output_replica_is_on_writer_node():
    fs = make_filesystem(nodes=8)
    finishes = run_word_count(fs, "dfs://counts").trace.select("finish")
    writer_nodes = {event.task: event.node for event in finishes if event.stage == "reduce"}
    assert [nodes[0] for nodes in fs.blocks("counts").nodes] == [
        writer_nodes["reduce-0"],
        writer_nodes["reduce-1"],
    ]


def test_jobs_use_the_default_filesystem_and_read_compressed_files():
    fs = mrlab.default_filesystem()
    fs.put("test-jobs.gz", gzip.compress("\n".join(LINES).encode()), block_size=100)
    try:
        assert dict(mapreduce.run("dfs://test-jobs.gz", emit_words, sum_counts).output) == COUNTS
    finally:
        fs.remove("test-jobs.gz")


@pytest.mark.parametrize("replication", [1, 3])
def test_trace_locality_matches_replica_locations(replication):
    fs = make_filesystem(nodes=8, replication=replication)
    run, holders = run_word_count(fs), fs.blocks().nodes
    starts = [event for event in run.trace.select("start") if event.stage == "map"]
    assert len(starts) == len(holders) == 8
    for event in starts:
        nodes = holders[int(event.task.removeprefix("map-"))]
        in_rack = event.node % 2 in {node % 2 for node in nodes}
        assert event.detail["locality"] == (
            "node" if event.node in nodes else "rack" if in_rack else "remote"
        )
    assert run.counters["DATA_LOCAL_MAPS"] == sum(event.detail["locality"] == "node" for event in starts) >= 4


@pytest.mark.parametrize("coding", [None, "RS(3,2)"])
def test_crash_is_followed_by_re_replication_in_that_run_only(coding):
    fs = make_filesystem(nodes=6, coding=coding)
    before = fs.blocks()
    run = run_word_count(fs, faults=[Crash(node=1, at=1.0)])
    copies = run.trace.select("replicate")
    assert dict(run.output) == COUNTS
    assert sorted(copy.detail["block"] for copy in copies) == [
        f"book#{i}" for i, nodes in enumerate(before.nodes) if 1 in nodes
    ]
    assert {copy.detail["rebuilt"] for copy in copies} == {coding is not None}
    assert all(1 not in (copy.node, *copy.detail["sources"]) for copy in copies)
    assert fs.blocks().equals(before)


def test_corrupt_replica_fails_over_is_repaired_and_replays():
    fs = make_filesystem()
    first = next(event for event in run_word_count(fs).trace.select("start", task="map-2"))
    fs.corrupt("book", block=2, node=first.node)
    run = run_word_count(fs)
    assert dict(run.output) == COUNTS
    assert [(event.detail["block"], event.node) for event in run.trace.select("corrupt")] == [
        ("book#2", first.node)
    ]
    assert fs.fsck().healthy
    fs.remove("book")
    assert run.what_if().trace.lines() == run.trace.lines()


def test_losing_every_replica_fails_the_job_and_keeps_earlier_output():
    fs = make_filesystem(nodes=6, replication=2)
    fs.put("counts/part-r-00000", b"earlier")
    fs.put("counts/_SUCCESS", b"")
    faults = [Crash(node=node, at=0.1) for node in fs.blocks("book").nodes[7]]
    with pytest.raises(mrlab.JobFailed, match=r"Block \d of dfs://book") as caught:
        run_word_count(fs, "dfs://counts", overwrite=True, faults=faults)
    assert len(caught.value.run.trace.select("crash")) == 2
    assert fs.read("counts/part-r-00000") == b"earlier"


def test_block_that_was_lost_before_the_job_fails_it():
    fs = make_filesystem(replication=1)
    fs.corrupt("book", block=3)
    with pytest.raises(mrlab.Error, match="Block 3 of dfs://book"):
        run_word_count(fs)


@pytest.mark.parametrize("nodes", [1, 2, 12])
def test_cluster_may_be_smaller_or_larger_than_the_filesystem(nodes):
    fs = make_filesystem()
    assert dict(run_word_count(fs, "dfs://counts", nodes=nodes, racks=1).output) == COUNTS
    assert fs.nodes == max(4, nodes)


@pytest.mark.parametrize("seed", range(12))
def test_chaos_never_destroys_last_replica(seed):
    fs = make_filesystem(nodes=5, **[{"replication": 1}, {"replication": 2}, {"coding": "RS(3,1)"}][seed % 3])
    assert dict(run_word_count(fs, seed=seed, faults=[Chaos()]).output) == COUNTS
