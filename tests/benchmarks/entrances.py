"""One grouping job for each input format, key type and executor, at two input sizes."""

import datetime as dt
import random
from collections import defaultdict
from functools import partial

import pandas as pd

import mrlab
from mrlab import Cluster, dataflow, mapreduce, sql

from . import peers
from .workloads import sum_counts

SIZES = 100_000, 1_000_000
QUERY = "select shop, sum(price) from sales group by shop"
FIRST_DATE = dt.date(1900, 1, 1)


def map_integer_key(sale):
    yield sale


def map_string_key(sale):
    yield f"shop {sale[0]}", sale[1]


def map_tuple_key(sale):
    yield (sale[0] % 50, f"shop {sale[0]}"), sale[1]


def map_date_key(sale):
    yield FIRST_DATE + dt.timedelta(sale[0]), sale[1]


KEY_MAPPERS = {"text": map_string_key, "tuple": map_tuple_key, "date": map_date_key}


def map_row(row):
    yield row["shop"], row["price"]


def map_line(line):
    shop, price = line.split()
    yield int(shop), int(price)


def run_plain_loop(sales, mapper):
    groups = defaultdict(list)
    for sale in sales:
        for key, value in mapper(sale):
            groups[key].append(value)
    return [total for key, values in groups.items() for total in sum_counts(key, values)]


def run_job(source, mapper, **cluster):
    return mapreduce.run(source, mapper, sum_counts, cluster=Cluster(**cluster)).output


def make_input_variants(sales, directory, client):
    frame = pd.DataFrame(sales, columns=["shop", "price"])
    text, csv, jsonl, parquet = (directory / f"sales.{kind}" for kind in ("txt", "csv", "jsonl", "parquet"))
    frame.to_csv(text, sep=" ", header=False, index=False)
    frame.to_csv(csv, index=False)
    frame.to_json(jsonl, orient="records", lines=True)
    frame.to_parquet(parquet)
    return {
        "list": lambda: run_job(sales, map_integer_key),
        "DataFrame": lambda: run_job(frame, map_row),
        "text file": lambda: run_job(text, map_line),
        "CSV": lambda: run_job(mrlab.read_csv(csv, types={"shop": int, "price": int}), map_row),
        "JSON Lines": lambda: run_job(mrlab.read_jsonl(jsonl), map_row),
        "Parquet": lambda: run_job(mrlab.read_parquet(parquet), map_row),
        "inline": lambda: run_job(sales, map_integer_key, executor="inline"),
        "Dask": lambda: run_job(sales, map_integer_key, executor=client, storage=f"file://{directory}"),
        "wall clock": lambda: run_job(sales, map_integer_key, clock="wall", nodes=2),
        "RDD, list": lambda: dataflow.Context().parallelize(sales).reduceByKey(int.__add__).collect(),
        "SQL, DataFrame": lambda: sql.run(QUERY, {"sales": frame}).output,
        "SQL, CSV": lambda: sql.run(QUERY, {"sales": csv}).output,
    }


def run_benchmark():
    seconds = defaultdict(list)
    with peers.create_scratch_directory() as directory, peers.start_dask() as client:
        for size in SIZES:
            rng = random.Random(size)
            sales = [(rng.randrange(size // 10), rng.randrange(1000)) for _ in range(size)]
            comparisons = [
                make_input_variants(sales, directory, client)
                | {"plain loop": partial(run_plain_loop, sales, map_integer_key)}
            ]
            for kind, mapper in KEY_MAPPERS.items():
                loop = partial(run_plain_loop, sales, mapper)
                comparisons.append(
                    {f"{kind} keys": partial(run_job, sales, mapper), f"plain loop, {kind} keys": loop}
                )
            for implementations in comparisons:
                for name, best in peers.compare_timings(implementations, rounds=2, normalize=dict).items():
                    seconds[name].append(best)
    return {name: f"{a:.2f} s, and {b:.2f} s for ten times as much" for name, (a, b) in seconds.items()}
