"""Sorting a million lines of 100 bytes, from a file to files."""

import hashlib
import itertools
from functools import partial

from mrlab import mapreduce

from . import peers
from .workloads import compute_boundaries, make_range_partitioner, split_key, write_unsorted

PARTS = 4


def hash_output(directory):
    return hashlib.sha256(
        b"".join(part.read_bytes() for part in sorted(directory.glob("part-*")))
    ).hexdigest()


def run_benchmark():
    with peers.create_scratch_directory() as directory, peers.start_spark() as context:
        path, boundaries = str(directory / "lines"), compute_boundaries(PARTS)
        write_unsorted(path, 1_000_000)
        outputs = (directory / f"sorted-{number}" for number in itertools.count())

        def run_mrlab(partitioner):
            output = next(outputs)
            mapreduce.run(path, split_key, reducers=PARTS, partitioner=partitioner, output=output)
            return output

        def run_spark(sort):
            output = next(outputs)
            sort(context.textFile(path).flatMap(split_key)).map("\t".join).saveAsTextFile(str(output))
            return output

        sampling = {
            "mrlab": partial(run_mrlab, "range"),
            "PySpark": partial(run_spark, lambda pairs: pairs.sortByKey(numPartitions=PARTS)),
        }
        fixed_ranges = {
            "mrlab": partial(run_mrlab, mapreduce.RangePartitioner(boundaries)),
            "PySpark": partial(
                run_spark,
                lambda pairs: pairs.repartitionAndSortWithinPartitions(
                    PARTS, make_range_partitioner(boundaries)
                ),
            ),
        }
        return {
            "sampling for ranges": peers.format_speedup(
                peers.compare_timings(sampling, normalize=hash_output), "PySpark", 3
            ),
            "given the ranges": peers.format_speedup(
                peers.compare_timings(fixed_ranges, normalize=hash_output), "PySpark", 2
            ),
        }
