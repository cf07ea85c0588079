"""Total peak resident memory of a new driver and its workers, on inputs much larger than that."""

import contextlib
import sys
import time

import psutil

from mrlab import datasets

from . import peers
from .workloads import write_unsorted

PREAMBLE = "from mrlab import mapreduce\nfrom tests.benchmarks.workloads import *\n"
HOT_KEY = """
run = mapreduce.run(range(2000), lambda i: (("hot", 10_000 * i + j) for j in range(10_000)), sum_counts)
assert run.output == [("hot", sum(range(20_000_000)))]
"""


def measure_peak_memory(program):
    start_time, peak_bytes = time.perf_counter(), 0
    driver = psutil.Popen([sys.executable, "-c", PREAMBLE + program], cwd=peers.ROOT)
    while driver.poll() is None:
        with contextlib.suppress(psutil.Error):
            peak_bytes = max(
                peak_bytes, sum(p.memory_info().rss for p in [driver, *driver.children(recursive=True)])
            )
        time.sleep(0.02)
    assert driver.returncode == 0
    return f"{peak_bytes / 1e6:.0f} MB (target under 500 MB), in {time.perf_counter() - start_time:.0f} s"


def run_benchmark():
    with peers.create_scratch_directory() as directory:
        text, lines = str(datasets.write_zipf_text(directory / "text", 10**9)), str(directory / "lines")
        write_unsorted(lines, 10_000_000)
        sort = (
            f"mapreduce.run({lines!r}, split_key, reducers=4, partitioner='range', "
            f"output={lines + '-sorted'!r})"
        )
        word_count = f"mapreduce.run({text!r}, map_words, sum_counts, combiner=sum_counts).output"
        return {
            "1 GB word count": measure_peak_memory(word_count),
            "1 GB sort": measure_peak_memory(sort),
            "one key with 20M values": measure_peak_memory(HOT_KEY),
        }
