"""Start the systems that mrlab is compared with, and time them on the same workload."""

import os
import sys
import tempfile
import time
from contextlib import contextmanager
from pathlib import Path

from loky import cpu_count

ROOT = Path(__file__).parents[2]
CORES = cpu_count()


@contextmanager
def start_spark():
    from pyspark import SparkConf, SparkContext

    os.environ["PYSPARK_PYTHON"] = sys.executable
    os.environ["SPARK_LOCAL_IP"] = "127.0.0.1"
    settings = {
        "spark.ui.enabled": "false",
        "spark.ui.showConsoleProgress": "false",
        "spark.executorEnv.PYTHONPATH": str(ROOT),
    }
    with SparkContext(f"local[{CORES}]", conf=SparkConf().setAll(settings.items())) as context:
        context.setLogLevel("ERROR")
        yield context


@contextmanager
def start_dask():
    from distributed import Client

    options = {"threads_per_worker": 1, "dashboard_address": None, "host": "127.0.0.1", "silence_logs": 50}
    with Client(n_workers=CORES, **options) as client:
        yield client


@contextmanager
def create_scratch_directory():
    with tempfile.TemporaryDirectory(prefix="benchmark-") as directory:
        yield Path(directory)


def compare_timings(implementations, rounds=3, normalize=lambda result: result):
    """Return the best time of each of `implementations` over `rounds` interleaved rounds.

    An untimed warm-up round checks that their results are equal after `normalize`.
    """
    best_seconds, results = dict.fromkeys(implementations, float("inf")), {}
    for round_index in range(rounds + 1):
        for name, implementation in implementations.items():
            start_time = time.perf_counter()
            result = implementation()
            if round_index:
                best_seconds[name] = min(best_seconds[name], time.perf_counter() - start_time)
            else:
                results[name] = normalize(result)
            del result
    first, expected = next(iter(results.items()))
    for name, result in results.items():
        assert result == expected, f"{name} and {first} disagree"
    return best_seconds


def format_speedup(times, peer, target=None, subject="mrlab"):
    """Return the speedup of `subject` over `peer` as text, with the `target` speedup and all `times`."""
    seconds = ", ".join(f"{name} {time:.3g} s" for name, time in times.items())
    target_text = f" (target {target}x)" if target else ""
    return f"{times[peer] / times[subject]:.2f}x {peer}{target_text}; {seconds}"
