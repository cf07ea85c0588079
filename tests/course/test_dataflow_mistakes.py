"""An incorrect RDD program for each mistake is diagnosed, and unusual correct ones pass."""

import random
from collections import Counter
from math import log
from operator import add

import pytest

from mrlab import course


def emit_word_pairs(lines):
    return lines.flatMap(str.split).map(lambda word: (word, 1))


def count_in_driver_variable(sc, lines):
    counts = Counter()
    emit_word_pairs(lines).foreach(lambda pair: counts.update([pair[0]]))
    return sc.parallelize(counts.items())


def discard_transformations(sc, lines):
    emit_word_pairs(lines).reduceByKey(add)
    return lines


def count_inside_task(sc, lines):
    words = lines.flatMap(str.split)
    return words.distinct().map(lambda word: (word, words.filter(lambda other: other == word).count()))


def count_after_collect(sc, lines):
    return sc.parallelize(Counter(" ".join(lines.collect()).split()).items()).reduceByKey(add)


def count_in_driver_with_input_lineage(sc, lines):
    counts = Counter(" ".join(sum(lines.glom().collect(), [])).split())  # noqa: RUF017
    return lines.filter(lambda _: False).union(sc.parallelize(counts.items())).reduceByKey(add)


def join_through_dict(sc, data):
    tags = sc.broadcast(data["tags"].collectAsMap())
    return data["orders"].filter(lambda o: o[0] in tags.value).map(lambda o: (o[1], tags.value[o[0]]))


def filter_with_late_binding(sc, numbers):
    for prime in [2, 3, 5]:
        numbers = numbers.filter(lambda n: n % prime)  # noqa: B023
    return numbers


def select_latest(visits, keep):
    return visits.reduceByKey(keep).mapValues(lambda visit: visit[1])


def assign_with_shared_generator(sc, users):
    random.seed(1)
    return users.map(lambda user: (user, random.choice("AB")))


def concatenate_tuples(sc, readings):
    return readings.mapValues(lambda n: (n, 1)).reduceByKey(add).mapValues(lambda both: both[0] / both[1])


INCORRECT_PROGRAMS = [
    ("tuples-joined", "rdd-mean", concatenate_tuples),
    ("group-by-position", "steady-split", assign_with_shared_generator),
    ("one-group-only", "steady-split", lambda sc, users: users.map(lambda user: (user, "AB"[user % 2]))),
    ("checkpoint-returns-none", "cut-lineage", lambda sc, heat: heat.checkpoint()),
    (
        "large-side-broadcast",
        "rdd-hot-join",
        lambda sc, data: data["tags"].broadcastJoin(data["orders"]).map(lambda pair: pair[1][::-1]),
    ),
    (
        "map-for-flatmap",
        "rdd-word-count",
        lambda sc, ls: ls.map(str.split).map(lambda w: (w, 1)).reduceByKey(add),
    ),
    ("not-a-pair", "rdd-word-count", lambda sc, lines: lines.flatMap(str.split).reduceByKey(add)),
    ("three-field-record", "rdd-mean", lambda sc, rs: rs.map(lambda r: (*r, 1)).reduceByKey(add)),
    ("average-of-averages", "rdd-mean", lambda sc, rs: rs.reduceByKey(lambda a, b: (a + b) / 2)),
    (
        "depends-on-grouping",
        "rdd-word-count",
        lambda sc, lines: emit_word_pairs(lines).reduceByKey(lambda a, b: a + 1),
    ),
    (
        "zero-not-neutral",
        "rdd-word-count",
        lambda sc, ls: emit_word_pairs(ls).foldByKey(1, add).mapValues(lambda n: n - 1),
    ),
    ("value-order", "latest-page", lambda sc, visits: select_latest(visits, lambda a, b: b)),
    ("numbers-as-text", "latest-page", lambda sc, visits: select_latest(visits, max)),
    ("keys-not-unique", "rdd-hot-join", join_through_dict),
    ("shared-state", "rdd-word-count", count_in_driver_variable),
    ("misread-laziness", "rdd-word-count", discard_transformations),
    ("misread-laziness", "rdd-sieve", filter_with_late_binding),
    ("dataset-inside-task", "rdd-word-count", count_inside_task),
    (
        "unseeded-randomness",
        "steady-split",
        lambda sc, users: users.map(lambda u: (u, random.choice(["A", "B"]))),
    ),
    (
        "shuffles-everything",
        "rdd-word-count",
        lambda sc, lines: emit_word_pairs(lines).groupByKey().mapValues(sum),
    ),
    ("hot-key", "rdd-hot-join", lambda sc, data: data["orders"].join(data["tags"], 4).values()),
]
BYPASSES = [
    count_after_collect,
    count_in_driver_with_input_lineage,
    lambda sc, lines: list(Counter(word for line in lines.collect() for word in line.split()).items()),
    lambda sc, lines: lines.coalesce(1).mapPartitions(lambda all_: Counter(" ".join(all_).split()).items()),
    lambda sc, lines: lines.groupBy(lambda _: 0).flatMap(lambda g: Counter(" ".join(g[1]).split()).items()),
]


@pytest.mark.parametrize(
    ("mistake", "exercise", "program"), INCORRECT_PROGRAMS, ids=[case[0] for case in INCORRECT_PROGRAMS]
)
def test_incorrect_program_is_diagnosed(mistake, exercise, program):
    assert course.check(exercise, program=program).mistake == mistake


@pytest.mark.parametrize("program", BYPASSES)
def test_engine_bypass_earns_no_aspect(program):
    feedback = course.check("rdd-word-count", program=program)
    assert feedback.mistake == "engine-bypassed" and not any(feedback.earned.values())


def test_accumulator_in_transformation_is_diagnosed_as_side_effect():
    def program(sc, numbers):
        calls = sc.accumulator(0)
        size = numbers.map(lambda n: calls.add(1)).repartition(2).count()
        return numbers.filter(lambda n, once=calls.value == size: once and n % 2 and n % 3 and n % 5)

    assert course.check("rdd-sieve", program=program).mistake == "side-effect"


def count_per_partition(sc, lines):
    assert not lines.isEmpty() and lines.count()
    return (
        lines.mapPartitions(lambda ls: Counter(" ".join(ls).split()).items())
        .groupByKey()
        .mapValues(sum)
        .collect()
    )


@pytest.mark.parametrize(
    ("exercise", "program"),
    [
        ("rdd-word-count", count_per_partition),
        (
            "rdd-mean",
            lambda sc, rs: rs.aggregateByKey([], lambda ns, n: [*ns, n], add).mapValues(
                lambda ns: sum(ns) / len(ns)
            ),
        ),
        ("rdd-hot-join", lambda sc, data: data["orders"].broadcastJoin(data["tags"]).values()),
        ("steady-split", lambda sc, users: users.sortBy(abs).zipWithIndex().mapValues(lambda i: "AB"[i % 2])),
    ],
)
def test_unusual_correct_program_passes(exercise, program):
    feedback = course.check(exercise, program=program)
    assert feedback.passed, str(feedback)


def append_whole_messages(messages):
    bins = {}
    for phase, results in messages:
        bins.setdefault(phase, []).append(results)
    return bins


def split_each_message(messages, size):
    return [
        (phase, results[i : i + size]) for phase, results in messages for i in range(0, len(results), size)
    ]


def recompute_stored_target(parents, stored, target):
    return {target}.union(
        *(recompute_stored_target(parents, stored, p) for p in parents[target] if p not in stored)
    )


def copy_by_unpacking(messages):
    bins = {}
    for phase, results in messages:
        bins[phase] = [*bins.get(phase, []), *results]
    return bins


@pytest.mark.parametrize(
    ("mistake", "exercise", "function"),
    [
        ("quadratic-copying", "linear-bins", copy_by_unpacking),
        ("one-message-per-phase", "linear-bins", lambda messages: dict(messages)),
        ("constant-factor", "growth-exponent", lambda sizes, costs: log(costs[-1]) / log(sizes[-1])),
        ("pieces-not-joined", "linear-bins", append_whole_messages),
        ("short-batch-too-soon", "rebatch", split_each_message),
        ("wanted-is-stored", "what-to-recompute", recompute_stored_target),
        ("one-step-only", "what-to-recompute", lambda parents, stored, one: {one, *parents[one]} - stored),
    ],
)
def test_incorrect_function_is_diagnosed(mistake, exercise, function):
    assert course.check(exercise, function=function).mistake == mistake
