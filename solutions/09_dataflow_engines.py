"""Worked solutions to lesson 9."""

from collections import defaultdict
from operator import add

from mrlab import course


def sieve(sc, numbers):
    for prime in (2, 3, 5):
        numbers = numbers.filter(lambda n, prime=prime: n % prime != 0)  # Bind `prime` at definition time.
    return numbers


print(course.check("rdd-sieve", program=sieve))


def word_count(sc, lines):
    return lines.flatMap(str.split).map(lambda word: (word, 1)).reduceByKey(add)


print(course.check("rdd-word-count", program=word_count))


def station_means(sc, readings):
    partial_sums = readings.mapValues(lambda degrees: (degrees, 1))
    totals = partial_sums.reduceByKey(lambda a, b: (a[0] + b[0], a[1] + b[1]))
    return totals.mapValues(lambda partial_sum: partial_sum[0] / partial_sum[1])


print(course.check("rdd-mean", program=station_means))


def largest_share(sc, sales):
    partitioned = sales.partitionBy(2)  # The only shuffle: the operators below preserve the partitioning.
    joined = partitioned.reduceByKey(add).join(partitioned.reduceByKey(max))
    return joined.mapValues(lambda numbers: numbers[1] / numbers[0])


print(course.check("rdd-one-shuffle", program=largest_share))


def tag_orders(sc, data):
    tags = defaultdict(list)  # An item may have several tags.
    for item, tag in data["tags"].collect():
        tags[item].append(tag)
    broadcast_tags = sc.broadcast(tags)
    return data["orders"].flatMap(lambda order: [(order[1], tag) for tag in broadcast_tags.value[order[0]]])


print(course.check("rdd-hot-join", program=tag_orders))
