"""Word count on 77 MB of text with 100,000 distinct words, here and on a Dask cluster."""

from collections import Counter
from operator import add as plus

from mrlab import Cluster, datasets, mapreduce

from . import peers
from .small_job import count_words_with_dask
from .workloads import map_words, sum_counts


def run_counter(path):
    with open(path, encoding="utf-8") as file:
        return Counter(word for line in file for word in line.split())


def run_benchmark():
    import dask.bag

    with peers.create_scratch_directory() as directory:
        path = str(datasets.write_zipf_text(directory / "text", 77_000_000))

        def run_mrlab(**options):
            return mapreduce.run(
                path, map_words, sum_counts, combiner=sum_counts, cluster=Cluster(**options)
            ).output

        with peers.start_spark() as context:
            implementations = {
                "mrlab": run_mrlab,
                "PySpark": lambda: context.textFile(path).flatMap(map_words).reduceByKey(plus).collect(),
                "one Counter": lambda: run_counter(path),
            }
            local = peers.compare_timings(implementations, normalize=dict)
        with peers.start_dask() as client:
            implementations = {
                "mrlab": lambda: run_mrlab(executor=client, storage=f"file://{directory}"),
                "Dask bag": lambda: count_words_with_dask(dask.bag.read_text(path, blocksize=20_000_000)),
            }
            on_dask = peers.compare_timings(implementations, rounds=2, normalize=dict)
    return {
        "on processes": peers.format_speedup(local, "PySpark", 2),
        "on Dask": peers.format_speedup(on_dask, "Dask bag"),
    }
