"""A two-line word count, which measures the fixed overhead of a job."""

import subprocess
import sys
from collections import Counter
from operator import add as plus

from mrlab import mapreduce

from . import peers
from .workloads import TWO_LINES, map_words, sum_counts


def run_mrlab():
    return mapreduce.run(TWO_LINES, map_words, sum_counts, combiner=sum_counts).output


def run_spark(context):
    return context.parallelize(TWO_LINES, 2).flatMap(map_words).reduceByKey(plus).collect()


def run_dask():
    import dask.bag

    return count_words_with_dask(dask.bag.from_sequence(TWO_LINES, npartitions=2))


def count_words_with_dask(lines):
    pairs = lines.map(lambda line: list(map_words(line))).flatten()
    return pairs.foldby(0, lambda total, pair: total + pair[1], 0, plus, 0).compute()


IMPORT_STATEMENT = "from tests.benchmarks.small_job import *"
COLD_START_PROGRAMS = {
    "mrlab": (
        "import mrlab\n"
        "print(sorted(mrlab.mapreduce.run(TWO_LINES, map_words, sum_counts, combiner=sum_counts)))"
    ),
    "Dask": f"{IMPORT_STATEMENT}\nwith peers.start_dask(): print(sorted(run_dask()))",
    "PySpark": f"{IMPORT_STATEMENT}\nwith peers.start_spark() as sc: print(sorted(run_spark(sc)))",
}


def make_subprocess_runner(program):
    command = [sys.executable, "-c", f"from tests.benchmarks.workloads import *\n{program}"]
    return lambda: subprocess.run(command, cwd=peers.ROOT, capture_output=True, check=True, text=True).stdout


def run_benchmark():
    with peers.start_spark() as context, peers.start_dask():
        implementations = {"mrlab": run_mrlab, "Dask": run_dask, "PySpark": lambda: run_spark(context)}
        warm = peers.compare_timings(implementations, rounds=10, normalize=Counter)
    cold = peers.compare_timings(
        {name: make_subprocess_runner(program) for name, program in COLD_START_PROGRAMS.items()}, rounds=2
    )
    return {
        "warm": peers.format_speedup(warm, "Dask", 3),
        "in a new process": peers.format_speedup(cold, "Dask", 5),
    }
