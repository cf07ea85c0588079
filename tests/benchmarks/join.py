"""Joining a million events to 100,000 users, and counting the events of each country."""

import operator
import random
from functools import partial

from mrlab import joins, mapreduce

from . import peers
from .workloads import sum_counts


def write_tables(directory, events=1_000_000, users=100_000):
    rng = random.Random(0)
    (directory / "users").write_text("".join(f"{n}\tcountry-{rng.randrange(50)}\n" for n in range(users)))
    lines = (f"{rng.randrange(users)}\t/page/{rng.randrange(1000)}\n" for _ in range(events))
    (directory / "events").write_text("".join(lines))
    return str(directory / "events"), str(directory / "users")


def parse_line(line):
    user, rest = line.split("\t")
    return int(user), rest


def map_country(record):
    _user, (_page, country) = record
    yield country, 1


def run_mrlab(events, users):
    joined = joins.run(joins.keyed(events, parse_line), joins.keyed(users, parse_line))
    return mapreduce.run(joined, map_country, sum_counts, combiner=sum_counts).output


def run_spark(context, events, users):
    joined = context.textFile(events).map(parse_line).join(context.textFile(users).map(parse_line))
    return joined.flatMap(map_country).reduceByKey(operator.add).collect()


def run_benchmark():
    with peers.create_scratch_directory() as directory, peers.start_spark() as context:
        paths = write_tables(directory)
        implementations = {
            "mrlab": partial(run_mrlab, *paths),
            "PySpark": partial(run_spark, context, *paths),
        }
        return {
            "join, then count": peers.format_speedup(
                peers.compare_timings(implementations, normalize=dict), "PySpark", 2
            )
        }
