"""Tracing overhead, scaling with input size, and scheduler throughput."""

from functools import partial

from mrlab import Cluster, datasets, mapreduce

from . import peers
from .workloads import map_words, split_key, sum_counts, write_unsorted


def run_word_count(path, **options):
    return mapreduce.run(path, map_words, sum_counts, combiner=sum_counts, cluster=Cluster(**options))


def run_sort(path, **options):
    return mapreduce.run(path, split_key, reducers=4, partitioner="range", cluster=Cluster(**options))


def run_benchmark():
    results = {}
    with peers.create_scratch_directory() as directory:
        for scale in (1, 10):
            datasets.write_zipf_text(directory / f"word_count-{scale}", 77_000_000 * scale)
            write_unsorted(directory / f"sort-{scale}", 1_000_000 * scale)
        for name, job in {"word_count": run_word_count, "sort": run_sort}.items():
            small, large = (directory / f"{name}-{scale}" for scale in (1, 10))
            modes = {"on": partial(job, small), "off": partial(job, small, tracing=False)}
            times = peers.compare_timings(modes, rounds=7, normalize=lambda run: run.counters)
            results[f"tracing, {name}"] = f"{times['on'] / times['off'] - 1:+.1%} (target under 5%)"
            large_times = peers.compare_timings({"large": partial(job, large)}, rounds=1, normalize=repr)
            results[f"ten times the input, {name}"] = (
                f"{large_times['large'] / times['on']:.1f}x (target 12x at most)"
            )
    empty_tasks = partial(mapreduce.run, [], map_words, splits=10_000, cluster=Cluster(nodes=100))
    seconds = peers.compare_timings({"mrlab": empty_tasks}, normalize=repr)["mrlab"]
    return results | {"10,000 empty tasks on 100 nodes": f"{seconds:.2f} s (target under 3 s)"}
