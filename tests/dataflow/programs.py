"""Seeded random programs that run on both PySpark and mrlab.

Every step maps integer pairs to integer pairs. Where PySpark does not specify the order within a partition,
the step ends with a sort; where it does not specify the partitioning, with `partitionBy`. Results must
therefore be equal.
"""

import random
from operator import add


def sort_partitions(rdd):
    return rdd.mapPartitions(sorted, preservesPartitioning=True)


def repartition_and_sort(rdd):
    return sort_partitions(rdd.map(lambda pair: pair).partitionBy(2))


def sum_join_sides(rdd):
    return sort_partitions(rdd.mapValues(lambda sides: sum((i + 1) * (v or 0) for i, v in enumerate(sides))))


def summarize_cogroups(rdd):
    return sort_partitions(
        rdd.mapValues(lambda sides: sum(10**i * sum(side) + len(side) for i, side in enumerate(sides)))
    )


def add_broadcast_values(rdd, other, n):
    table = rdd.context.broadcast(dict.fromkeys(range(0, 9, 2), n))
    return rdd.map(lambda p: (p[0], p[1] + table.value.get(p[0], 0)))


def add_checkpoint(rdd, other, n):
    rdd = rdd.mapValues(abs)
    rdd.checkpoint()
    return rdd


# Each step takes the current RDD, a second RDD, and an integer from 1 to 3.
STEPS = {
    "map": lambda r, o, n: r.map(lambda p: (p[1] % 5 - 2, p[0] * n)),
    "flatMap": lambda r, o, n: r.flatMap(lambda p: [p] * (p[1] % 3)),
    "filter": lambda r, o, n: r.filter(lambda p: p[1] % (n + 1)),
    "mapPartitions": lambda r, o, n: r.mapPartitions(lambda ps: list(ps)[::-1]),
    "mapPartitionsWithIndex": lambda r, o, n: r.mapPartitionsWithIndex(
        lambda i, ps: ((k, v + i) for k, v in ps)
    ),
    "glom": lambda r, o, n: r.glom().flatMap(lambda ps: [(k, v + len(ps)) for k, v in ps]),
    "keyBy": lambda r, o, n: r.values().keyBy(lambda v: v % 4),
    "keys": lambda r, o, n: r.keys().zip(r.values().map(abs)),
    "mapValues": lambda r, o, n: r.mapValues(lambda v: v * n + 1),
    "flatMapValues": lambda r, o, n: r.flatMapValues(lambda v: range(v % 3)),
    "pipe": lambda r, o, n: r.values().pipe("tr 1 7").map(lambda line: (len(line), int(line))),
    "sample": lambda r, o, n: r.sample(False, 0.7, n),
    "sample, replacing": lambda r, o, n: r.sample(True, 1.2, n),
    "sampleByKey": lambda r, o, n: r.map(lambda p: (p[0] % 2, p[1])).sampleByKey(n > 1, {0: 0.5, 1: 0.9}, n),
    "randomSplit": lambda r, o, n: r.randomSplit([1, 3], n)[1],
    "union": lambda r, o, n: r.union(o),
    "union, partitioned alike": lambda r, o, n: sort_partitions(r.partitionBy(n) + o.partitionBy(n)),
    "cartesian": lambda r, o, n: sort_partitions(
        r.cartesian(o).filter(lambda ps: ps[1][1] % 7 == 0).map(max)
    ),
    "zipWithIndex": lambda r, o, n: r.keys().zipWithIndex(),
    "zipWithUniqueId": lambda r, o, n: r.keys().zipWithUniqueId(),
    "coalesce": lambda r, o, n: repartition_and_sort(r.coalesce(n)),
    "repartition": lambda r, o, n: repartition_and_sort(r.repartition(n)),
    "partitionBy": lambda r, o, n: r.partitionBy(n + 1),
    "partitionBy, own function": lambda r, o, n: r.partitionBy(n + 1, lambda key: key // 2),
    "tuple keys": lambda r, o, n: r.map(lambda p: ((p[0], None, p[1] / 4), p)).partitionBy(3).values(),
    "reduceByKey": lambda r, o, n: sort_partitions(r.reduceByKey(add)),
    "reduceByKey, twice": lambda r, o, n: sort_partitions(
        r.reduceByKey(add, n).mapValues(abs).reduceByKey(max, n)
    ),
    "foldByKey": lambda r, o, n: sort_partitions(r.foldByKey(1, add, n)),
    "aggregateByKey": lambda r, o, n: sort_partitions(
        r.aggregateByKey([0], lambda a, v: [*a, v], add).mapValues(len)
    ),
    "combineByKey": lambda r, o, n: sort_partitions(r.combineByKey(lambda v: 2 * v, add, max, n)),
    "groupByKey": lambda r, o, n: sort_partitions(
        r.groupByKey().mapValues(lambda vs: len(vs) + next(iter(vs)))
    ),
    "groupBy": lambda r, o, n: sort_partitions(r.groupBy(lambda p: p[1] % 3, n).mapValues(len)),
    "distinct": lambda r, o, n: sort_partitions(r.mapValues(lambda v: v % 2).distinct()),
    "join": lambda r, o, n: sum_join_sides(r.join(o)),
    "join, partitioned alike": lambda r, o, n: sum_join_sides(r.partitionBy(n).join(o.partitionBy(n))),
    "leftOuterJoin": lambda r, o, n: sum_join_sides(r.leftOuterJoin(o, n)),
    "rightOuterJoin": lambda r, o, n: sum_join_sides(r.partitionBy(n).rightOuterJoin(o, n)),
    "fullOuterJoin": lambda r, o, n: sum_join_sides(r.fullOuterJoin(o, n)),
    "cogroup": lambda r, o, n: summarize_cogroups(r.cogroup(o, n)),
    "groupWith": lambda r, o, n: repartition_and_sort(
        summarize_cogroups(r.coalesce(1).groupWith(o, o.mapValues(abs)))
    ),
    "subtractByKey": lambda r, o, n: sort_partitions(r.subtractByKey(o.filter(lambda p: p[0] % 3 == 0), n)),
    "subtract": lambda r, o, n: sort_partitions((r + o).subtract(o.filter(lambda p: p[1] % 2), n)),
    "intersection": lambda r, o, n: repartition_and_sort((r + o).coalesce(1).intersection(o)),
    "sortByKey": lambda r, o, n: sort_partitions(
        r.sortByKey(n != 2, n).zipWithIndex().map(lambda p: (p[0][0], p[1])).partitionBy(2)
    ),
    "sortBy": lambda r, o, n: repartition_and_sort(
        r.sortBy(lambda p: p[::-1], n == 2, n).keys().zipWithIndex()
    ),
    "repartitionAndSort": lambda r, o, n: r.repartitionAndSortWithinPartitions(n, lambda k: k, n == 2, abs),
    "cache": lambda r, o, n: r.mapValues(abs).cache(),
    "checkpoint": add_checkpoint,
    "broadcast": add_broadcast_values,
}


def round_numbers(numbers):
    return [round(float(number), 6) for number in numbers]


def sum_with_accumulator(rdd):
    total = rdd.context.accumulator(0)
    rdd.foreach(lambda pair: total.add(pair[1]))
    rdd.foreachPartition(lambda pairs: total.add(1000))
    return total.value


ACTIONS = {
    "count": lambda r: (r.count(), r.countApprox(60_000), r.isEmpty()),
    "take": lambda r: (r.take(4), r.first()),
    "top": lambda r: (r.top(3), r.takeOrdered(3, key=lambda p: p[::-1])),
    "takeSample": lambda r: (r.takeSample(False, 3, 5), r.takeSample(True, 4, 6)),
    "reduce": lambda r: (r.values().reduce(lambda a, b: a - b), r.values().treeReduce(add)),
    "fold": lambda r: (r.values().fold(1, add), r.aggregate([0], lambda a, p: [*a, p[0]], add)),
    "treeAggregate": lambda r: r.treeAggregate(0, lambda total, pair: total + pair[1], add),
    "extremes": lambda r: (r.max(), r.min(key=lambda p: p[1]), r.values().sum()),
    "stats": lambda r: round_numbers(r.values().stats().asDict().values()),
    "spread": lambda r: round_numbers([r.keys().mean(), r.keys().stdev(), r.keys().sampleVariance()]),
    "histogram": lambda r: (r.values().histogram(3), r.keys().histogram([-2, 0, 5])),
    "countBy": lambda r: (dict(r.countByKey()), dict(r.countByValue())),
    "maps": lambda r: (r.collectAsMap(), r.reduceByKeyLocally(add)),
    "lookup": lambda r: (r.lookup(2), list(r.toLocalIterator()), r.context.runJob(r, list, [0])),
    "foreach": sum_with_accumulator,
}
PROGRAMS_PER_ROUND = len(ACTIONS)


def run_program(sc, seed):
    """Any 15 seeds from a multiple of 15 on use every step and every action. Returns names and results."""
    round_index, program_index = divmod(seed, PROGRAMS_PER_ROUND)
    steps = random.Random(round_index).sample(sorted(STEPS), len(STEPS))[program_index::PROGRAMS_PER_ROUND]
    rng, action = random.Random(seed), list(ACTIONS)[program_index]

    def create_source(size, slices):
        return sc.parallelize([(rng.randint(-2, 6), rng.randint(-9, 30)) for _ in range(size)], slices)

    rdd = create_source(rng.randint(5, 20), rng.randint(1, 3))
    for name in steps:
        rdd = STEPS[name](rdd, create_source(rng.randint(3, 7), rng.randint(1, 2)), rng.randint(1, 3))
    partitions = rdd.glom().collect()
    return steps, partitions, action, ACTIONS[action](rdd) if sum(map(len, partitions)) > 1 else None
