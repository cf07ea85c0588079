"""Runs of every kind that the player must be able to show."""

import tempfile
from functools import cache
from pathlib import Path

import mrlab
from mrlab import Batch, Cluster, Service, faults, mapreduce

LINES = ["work play good work", "good bad play play work"]
LARGE_INPUT = [" ".join(f"w{(line * word) % 53}" for word in range(12)) for line in range(300)]
MARKUP_INJECTION = "</script><img src=x onerror=window.hacked=1> $\\frac{$ & <!--"


def tokenize_line(line):
    return [(word, 1) for word in line.split()]


def sum_counts(word, counts):
    yield word, sum(counts)


def run_word_count(*injected_faults, lines=LINES, **options):
    options = {"combiner": sum_counts, "reducers": 2, "cluster": Cluster(faults=injected_faults)} | options
    return mapreduce.run(lines, tokenize_line, sum_counts, **options)


class LineCountingMapper:
    """A mapper that yields only from `cleanup`."""

    def setup(self):
        self.line_count = 0

    def __call__(self, line):
        self.line_count += 1

    def cleanup(self):
        yield "lines", self.line_count


def run_failing_job():
    try:
        mapreduce.run(LINES, lambda line: [(line, 1 / line.count("bad"))], sum_counts)
    except mrlab.JobFailed as failure:
        return failure.run


def load_saved_run():
    with tempfile.TemporaryDirectory() as directory:
        return mrlab.load(
            run_word_count(faults.Crash(node=1, after="map-1")).save(Path(directory) / "run.json")
        )


def run_on_filesystem(**options):
    dfs = mrlab.FileSystem(nodes=6, block_size=24)
    dfs.put("/lines.txt", LINES * 2, **options)
    dfs.corrupt("/lines.txt")
    return run_word_count(
        lines="dfs://lines.txt", cluster=Cluster(nodes=6, dfs=dfs, faults=[faults.Crash(node=1, at=1)])
    )


def run_shared_cluster():
    job = run_word_count(lines=LARGE_INPUT, splits=9)
    work = [Service("search", 4, demand=[1, 4, 2], period=3), Batch("nightly", job)]
    return mrlab.share(
        [*work, Batch("urgent", run_word_count(), at=4, priority=1)], overcommit=1, cluster=Cluster(slots=2)
    )


def run_secondary_sort():
    visits = [("ann", 3), ("bo", 2), ("ann", 1), ("bo", 5)]
    return mapreduce.run(
        visits,
        lambda visit: [(visit, visit[1])],
        lambda key, times: [{"user": key[0], "times": list(times)}],
        group_key=lambda key: key[0],
    )


RUN_FACTORIES = {
    "toy": run_word_count,
    "passes": lambda: run_word_count(buffer_records=1, merge_factor=2, splits=2),
    "combined repeatedly": lambda: run_word_count(
        lines=LINES * 2, splits=4, merge_factor=2, combine="repeatedly"
    ),
    "crash": lambda: run_word_count(faults.Crash(node=1, after="map-1")),
    "speculative": lambda: run_word_count(faults.Straggler(node=1)),
    "preempted": lambda: run_word_count(
        faults.Preempt(task="map-1"), faults.Preempt(task="reduce-0"), lines=LINES * 2
    ),
    "map-only": lambda: mapreduce.run(
        LINES, lambda line: [[word] for word in line.split() if word != "work"]
    ),
    "no reducer": lambda: mapreduce.run(LINES, tokenize_line, reducers=2),
    "empty": lambda: run_word_count(lines=[]),
    "class": lambda: mapreduce.run(LINES * 2, LineCountingMapper, sum_counts),
    "ranges": lambda: run_word_count(partitioner="range"),
    "secondary sort": run_secondary_sort,
    "many fetches": lambda: run_word_count(lines=LINES * 5, splits=9, reducers=8),
    "large": lambda: run_word_count(faults.Chaos(), lines=LARGE_INPUT, splits=3, buffer_records=500),
    "large map-only": lambda: mapreduce.run(LARGE_INPUT, str.split),
    "many tasks": lambda: run_word_count(
        lines=LARGE_INPUT, splits=300, cluster=Cluster(nodes=40, faults=[faults.Chaos()])
    ),
    "wall clock": lambda: run_word_count(cluster=Cluster(nodes=2, clock="wall")),
    "failed": run_failing_job,
    "loaded": load_saved_run,
    "replicas": run_on_filesystem,
    "coded": lambda: run_on_filesystem(coding=(3, 2)),
    "shared": run_shared_cluster,
}
RUN_FACTORIES = {name: cache(factory) for name, factory in RUN_FACTORIES.items()}
