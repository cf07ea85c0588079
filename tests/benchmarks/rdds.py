"""The same RDD programs on mrlab and on PySpark: word count, sort, join, group, and a loop on cached data."""

import itertools
import os
from operator import add

from mrlab import dataflow, datasets

from . import peers
from .sort import PARTS, hash_output
from .workloads import compute_boundaries, make_range_partitioner, map_words, split_key, write_unsorted

SCALE = float(os.environ.get("MRLAB_BENCHMARK_SCALE", "1"))
MILLION, KEYS = int(1_000_000 * SCALE), int(100_000 * SCALE)


def count_words(sc, directory):
    return sc.textFile(str(directory / "text")).flatMap(map_words).reduceByKey(add).collect()


def write_sorted(directory, sort, sc, numbers=itertools.count()):  # noqa: B008
    output = directory / f"sorted-{next(numbers)}"
    sort(sc.textFile(str(directory / "lines")).flatMap(split_key)).map("\t".join).saveAsTextFile(str(output))
    return output


def sort_by_sampling(sc, directory):
    return write_sorted(directory, lambda pairs: pairs.sortByKey(numPartitions=PARTS), sc)


def sort_by_fixed_ranges(sc, directory):
    partitioner = make_range_partitioner(compute_boundaries(PARTS))
    return write_sorted(
        directory, lambda pairs: pairs.repartitionAndSortWithinPartitions(PARTS, partitioner), sc
    )


def generate_events(sc):
    return sc.range(MILLION).map(lambda n: (n * 7919 % KEYS, n))


def join_events(sc, directory):
    return generate_events(sc).join(sc.range(KEYS).map(lambda user: (user, f"user {user}"))).count()


def group_events(sc, directory):
    return generate_events(sc).groupByKey().mapValues(len).collect()


def run_gradient_descent(sc, directory):
    """Ten passes over half a million points, which are parsed once and cached."""
    lines = sc.textFile(str(directory / "points"))
    points = lines.map(lambda line: tuple(map(float, line.split()))).cache()
    slope, size = 0.0, points.count()
    for _ in range(10):
        slope -= 2 * points.map(lambda p, w=slope: (w * p[0] - p[1]) * p[0]).sum() / size
    points.unpersist()
    return round(slope, 6)


BENCHMARKS = {  # label: (program, result normalizer, target speedup)
    "word count": (count_words, dict, 2),
    "sort, sampling for ranges": (sort_by_sampling, hash_output, 3),
    "sort, given the ranges": (sort_by_fixed_ranges, hash_output, 2),
    "join": (join_events, int, 2),
    "group": (group_events, dict, 2),
    "ten passes over cached data": (run_gradient_descent, float, None),
}


def write_inputs(directory):
    datasets.write_zipf_text(directory / "text", 77 * MILLION)
    write_unsorted(directory / "lines", MILLION)
    (directory / "points").write_text(
        "".join(f"{n % 997 / 997} {n % 997 / 300 + n % 7}\n" for n in range(MILLION // 2))
    )


def run_benchmark():
    results = {}
    with (
        peers.create_scratch_directory() as directory,
        peers.start_spark() as spark,
        dataflow.Context(spark.master) as mrlab_context,
    ):
        write_inputs(directory)
        for name, (program, normalize, target) in BENCHMARKS.items():
            implementations = {
                "mrlab": lambda program=program: program(mrlab_context, directory),
                "PySpark": lambda program=program: program(spark, directory),
            }
            results[name] = peers.format_speedup(
                peers.compare_timings(implementations, rounds=2, normalize=normalize), "PySpark", target
            )
    return results
