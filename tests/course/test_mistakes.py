"""An incorrect MapReduce program for each mistake is diagnosed, and unusual correct ones pass."""

import os
import random
import sqlite3
import time
from collections import Counter
from contextlib import closing
from dataclasses import dataclass
from decimal import Decimal
from fractions import Fraction
from functools import partial, reduce
from itertools import islice

import numpy as np
import pytest

import mrlab
from mrlab import course

LINES = ["to be or not to be", "to do is to be", "do be do be do", "go on", "so it is", "be it so"]
NUMBERS = [("a", 3), ("b", 10), ("a", 4), ("a", 20), ("b", 7), ("c", 2), ("a", 9), ("b", 5)]
VISITS = [((user, moment), f"page {moment}") for user in "abc" for moment in (3, 1, 2)]
seen, numbered, cache = Counter(), [0], {}


def emit_words(line):
    for word in line.split():
        yield word, 1


def map_identity(record):
    yield record


def reduce_sum(key, values):
    yield key, sum(values)


def create_reducer(function):
    return lambda key, values: [(key, function(values))]


def reduce_mean(key, values):
    values = list(values)
    yield key, sum(values) / len(values)


def count_in_a_global(line):
    seen.update(line.split())
    yield from emit_words(line)


def number_lines(line):
    numbered[0] += 1
    yield numbered[0], line


def log_to_a_file(line):
    with open("log.txt", "a") as log:
        print(line, file=log)
    yield from emit_words(line)


def store_in_a_database(key, values):
    with closing(sqlite3.connect("counts.db")) as database, database:
        database.execute("create table if not exists counts (word, count)")
        database.execute("insert into counts values (?, ?)", (key, sum(values)))
    return []


def loop_forever(line):
    while True:
        line += ""


def get_user(key):
    return key[0]


def create_job(data, mapper, reducer=None, **options):
    return {"input": data, "mapper": mapper, "reducer": reducer, **options}


def create_combiner_job(data, mapper, function):
    return create_job(data, mapper, function, combiner=function)


reduce_count = create_reducer(lambda values: len(list(values)))
reduce_list = create_reducer(list)
INCORRECT_JOBS = [
    ("two-argument-mapper", create_job(LINES, lambda offset, line: emit_words(line), reduce_sum)),
    ("returned-not-yielded", create_job(["to", "be"], lambda word: (word, 1), reduce_sum)),
    ("returned-not-yielded", create_job(LINES, emit_words, lambda key, values: (key, sum(values)))),
    ("not-a-pair", create_job(["to be"], str.split, reduce_sum)),
    ("map-for-flatmap", create_job(LINES, lambda line: [list(emit_words(line))], reduce_sum)),
    ("map-for-flatmap", create_job(["to be", "or not"], lambda line: [list(emit_words(line))], reduce_sum)),
    ("three-field-record", create_job(NUMBERS, lambda pair: [(*pair, 1)], reduce_sum)),
    (
        "values-read-twice",
        create_job(NUMBERS, map_identity, create_reducer(lambda values: max(values) - min(values))),
    ),
    (
        "values-read-twice",
        create_job(NUMBERS, map_identity, create_reducer(lambda values: (sum(values), len(list(values))))),
    ),
    (
        "values-read-twice",
        create_job(
            NUMBERS, map_identity, create_reducer(lambda values: sum(values) / sum(1 for _ in values))
        ),
    ),
    ("values-not-a-list", create_job(LINES, emit_words, create_reducer(len))),
    ("average-of-averages", create_combiner_job(NUMBERS, map_identity, reduce_mean)),
    ("counted-not-added", create_combiner_job(LINES, emit_words, reduce_count)),
    ("counted-not-added", create_job(LINES, emit_words, reduce_count, combiner=reduce_sum)),
    (
        "combiner-changes-key",
        create_job(LINES, emit_words, reduce_sum, combiner=lambda k, values: [(k.upper(), sum(values))]),
    ),
    (
        "combiner-changes-type",
        create_job(LINES, emit_words, reduce_sum, combiner=create_reducer(lambda values: str(sum(values)))),
    ),
    (
        "combiner-changes-type",
        create_job(NUMBERS, map_identity, create_reducer(lambda vs: sum(map(sum, vs))), combiner=reduce_list),
    ),
    ("combiner-must-run", create_job(LINES, emit_words, create_reducer(next), combiner=reduce_sum)),
    (
        "depends-on-grouping",
        create_combiner_job(NUMBERS, map_identity, create_reducer(lambda vs: sum(v * v for v in vs))),
    ),
    (
        "depends-on-grouping",
        create_combiner_job(NUMBERS, map_identity, create_reducer(lambda vs: np.median(list(vs)))),
    ),
    (
        "zero-not-neutral",
        create_combiner_job(NUMBERS, map_identity, create_reducer(lambda values: sum(values, 10))),
    ),
    ("value-order", create_job(NUMBERS, map_identity, reduce_list)),
    ("value-order", create_job(NUMBERS, map_identity, create_reducer(next))),
    (
        "parts-not-globally-sorted",
        create_job(LINES, emit_words, reduce_sum, same=lambda one, other: one == other),
    ),
    (
        "wrong-partition-key",
        create_job(VISITS, map_identity, reduce_list, group_key=get_user, partitioner=lambda k, n: k[1] % n),
    ),
    (
        "wrong-partition-key",
        create_job(
            VISITS,
            map_identity,
            reduce_list,
            group_key=get_user,
            partitioner=lambda k, n: k[1] % n,
            reducers=3,
        ),
    ),
    ("hash-order", create_job(LINES, lambda line: [" ".join(set(line.split()))])),
    (
        "hash-order",
        create_job(LINES, emit_words, reduce_sum, partitioner=lambda key, reducers: hash(key) % reducers),
    ),
    ("shared-state", create_job(LINES, number_lines)),
    ("shared-state", create_job(LINES, count_in_a_global, lambda word, ones: [(word, seen[word])])),
    ("unseeded-randomness", create_job(LINES, lambda line: [line] * (random.random() < 0.5))),
    ("unseeded-randomness", create_job(LINES, lambda line: [(line, time.time_ns())])),
    ("side-effect", create_job(LINES, log_to_a_file, reduce_sum)),
    ("side-effect", create_job(LINES, emit_words, store_in_a_database)),
    ("endless-loop", create_job(LINES, loop_forever, seconds=0.2)),
    ("error", create_job(LINES, int)),
]


class InMapperCounter:
    def setup(self):
        self.counts = Counter()

    def map(self, line):
        self.counts.update(line.split())

    def cleanup(self):
        yield from self.counts.items()


@dataclass(frozen=True)
class Word:
    text: str


class Box:
    def __init__(self, content):
        self.content = content


def map_with_cache(line):
    for word in line.split():
        yield cache.setdefault(word, word.upper()), 1


def sum_in_batches(key, values):
    total = 0
    while batch := list(islice(values, 2)):
        total += sum(batch)
    yield key, total


def sum_first_then_rest(key, values):
    for first in values:  # noqa: B007
        break
    yield key, first + sum(values)


def write_idempotently(key, values):
    with open(f"{key}.txt", "w") as file:
        file.write(str(sum(values)))
    return []


def write_and_rename(key, values):
    if not os.path.exists(f"{key}.txt"):
        with open(f"{key}.draft", "a") as file:
            print(sum(values), file=file)
        os.replace(f"{key}.draft", f"{key}.txt")
    return []


def add_pairs(values):
    return tuple(map(sum, zip(*values, strict=True)))


def scale_value(factor, pair):
    yield pair[0], pair[1] * factor


def map_with_logging(line):
    print("mapping", line)
    mrlab.task().count("lines")
    return list(emit_words(line))


GROUP_BY_USER = {"group_key": get_user, "partitioner": lambda key, n: mrlab.stable_hash(key[0]) % n}
CORRECT_JOBS = {
    "word count": create_combiner_job(LINES, emit_words, reduce_sum),
    "no input": create_job([], emit_words, reduce_sum),
    "one record": create_combiner_job(LINES[:1], emit_words, reduce_sum),
    "counting with no combiner": create_job(LINES, emit_words, reduce_count),
    "a mean with no combiner": create_job(NUMBERS, map_identity, reduce_mean),
    "a mean that may not be combined": create_job(
        NUMBERS, map_identity, reduce_mean, combiner=reduce_mean, combine="never"
    ),
    "totals and counts": create_combiner_job(
        NUMBERS, lambda p: [(p[0], (p[1], 1))], create_reducer(add_pairs)
    ),
    "floats that round differently": create_combiner_job(
        [("a", 0.1 * n) for n in range(30)], map_identity, reduce_sum
    ),
    "fractions": create_combiner_job(NUMBERS, lambda pair: [(pair[0], Fraction(1, pair[1]))], reduce_sum),
    "not a number": create_job(NUMBERS, map_identity, create_reducer(lambda values: float("nan"))),
    "arrays": create_combiner_job(NUMBERS, lambda pair: [(pair[0], np.array([pair[1], 1]))], reduce_sum),
    "combining in the mapper": create_job(LINES, InMapperCounter, reduce_sum),
    "a cache in a global": create_job(LINES, map_with_cache, reduce_sum),
    "reading in batches": create_combiner_job(NUMBERS, map_identity, sum_in_batches),
    "the first, then the rest": create_job(NUMBERS, map_identity, sum_first_then_rest),
    "a fold with no zero": create_combiner_job(NUMBERS, map_identity, create_reducer(partial(reduce, max))),
    "sets": create_combiner_job(
        NUMBERS, lambda p: [(p[0], {str(p[1])})], create_reducer(lambda vs: set().union(*vs))
    ),
    "sorted values": create_job(NUMBERS, map_identity, create_reducer(sorted)),
    "values in a promised order": create_job(NUMBERS, map_identity, reduce_list, value_order="map"),
    "any order, by its own rule": create_job(
        NUMBERS, map_identity, reduce_list, same=lambda a, b: len(a) == len(b)
    ),
    "a secondary sort": create_job(VISITS, map_identity, reduce_list, **GROUP_BY_USER),
    "a secondary sort by default": create_job(VISITS, map_identity, reduce_list, group_key=get_user),
    "one sorted part": create_job(
        LINES, emit_words, reduce_sum, reducers=1, same=lambda one, other: one == other
    ),
    "ranges": create_job(
        LINES, emit_words, reduce_sum, partitioner="range", same=lambda one, other: one == other
    ),
    "exactly two reducers": create_job(
        LINES, emit_words, reduce_sum, reducers=2, partitioner=lambda key, n: int(key > "m")
    ),
    "numbering in a single map": create_job(LINES, number_lines, splits=1),
    "numbering by position": create_job(LINES, lambda line: [(mrlab.task().offset, line)]),
    "randomness seeded by the record": create_job(LINES, lambda line: [(line, random.Random(line).random())]),
    "a dataclass for a key": create_job(
        LINES, lambda line: [(Word(word), 1) for word in line.split()], reduce_sum
    ),
    "objects with no equality": create_job([Box(1), Box(2)], lambda box: [Box(box.content + 1)]),
    "idempotent writes": create_job(LINES, emit_words, write_idempotently),
    "writing once, by renaming": create_job(LINES, emit_words, write_and_rename),
    "a partial": create_job(NUMBERS, partial(scale_value, 3), reduce_sum),
    "prints and counters": create_job(LINES, map_with_logging, reduce_sum),
    "side data": create_job(
        LINES, lambda line: [(mrlab.task().side_data, len(line))], reduce_sum, side_data="all"
    ),
    "two inputs": create_job({"a": LINES, "b": NUMBERS}, {"a": emit_words, "b": map_identity}, reduce_sum),
    "a combiner that does nothing": create_job(
        NUMBERS, map_identity, reduce_sum, combiner=lambda k, vs: [(k, v) for v in vs]
    ),
    "a cluster with its own faults": create_job(
        LINES, emit_words, reduce_sum, cluster=mrlab.Cluster(faults=[mrlab.faults.Chaos()])
    ),
}


@pytest.mark.parametrize(("mistake", "program"), INCORRECT_JOBS, ids=[name for name, _ in INCORRECT_JOBS])
def test_audit_diagnoses_incorrect_program(mistake, program, tmp_path):
    feedback = course.audit(**program)
    assert (feedback.passed, feedback.mistake) == (False, mistake), feedback
    assert list(tmp_path.iterdir()) == []


@pytest.mark.parametrize("program", CORRECT_JOBS.values(), ids=CORRECT_JOBS)
def test_audit_passes_unusual_correct_program(program):
    feedback = course.audit(**program)
    assert (feedback.passed, feedback.mistake) == (True, None), feedback


def emit_total_and_count(record):
    yield record[0], (record[1], 1)


def divide_totals(key, partials):
    total, reduce_count = add_pairs(partials)
    yield key, total / reduce_count


def parse_score(line):
    yield int(line.split()[0]), line.split()[1]


def create_mean_parts(mapper=emit_total_and_count, reducer=divide_totals, combiner=create_reducer(add_pairs)):  # noqa: B008
    return {"mapper": mapper, "reducer": reducer, "combiner": combiner}


INCORRECT_ANSWERS = [
    ("average-of-averages", "mean", create_mean_parts(map_identity, reduce_mean, reduce_mean)),
    (
        "average-of-averages",
        "mean",
        create_mean_parts(reducer=create_reducer(lambda vs: np.mean([t / n for t, n in vs]))),
    ),
    (
        "combiner-changes-type",
        "mean",
        create_mean_parts(map_identity, combiner=create_reducer(lambda vs: add_pairs((v, 1) for v in vs))),
    ),
    (
        "values-read-twice",
        "mean",
        create_mean_parts(map_identity, create_reducer(lambda vs: sum(vs) / len(list(vs))), None),
    ),
    ("shuffles-everything", "mean", create_mean_parts(map_identity, reduce_mean, None)),
    ("wrong-result", "mean", create_mean_parts(map_identity, reduce_sum, reduce_sum)),
    ("numbers-as-text", "total-order", {"mapper": lambda s: [s.split()], "partitioner": lambda k, n: 0}),
    ("parts-not-globally-sorted", "total-order", {"mapper": parse_score, "partitioner": lambda k, n: k % n}),
    ("hot-key", "total-order", {"mapper": parse_score, "partitioner": lambda k, n: 0}),
]


@pytest.mark.parametrize(
    ("mistake", "exercise", "parts"), INCORRECT_ANSWERS, ids=[w[0] for w in INCORRECT_ANSWERS]
)
def test_check_diagnoses_incorrect_answer(mistake, exercise, parts):
    feedback = course.check(exercise, **parts)
    assert (feedback.passed, feedback.mistake) == (False, mistake), feedback


def merge_weighted_means(partials):
    total, reduce_count = add_pairs((mean * reduce_count, reduce_count) for mean, reduce_count in partials)
    return total / reduce_count, reduce_count


class InMapperSummer:
    def setup(self):
        self.partials = {}

    def map(self, record):
        self.partials[record[0]] = add_pairs([self.partials.get(record[0], (0, 0)), (record[1], 1)])

    def cleanup(self):
        return list(self.partials.items())


CORRECT_ANSWERS = {
    "totals and counts": create_mean_parts(),
    "weighted means": create_mean_parts(
        reducer=create_reducer(lambda vs: merge_weighted_means(vs)[0]),
        combiner=create_reducer(merge_weighted_means),
    ),
    "no combiner needed": create_mean_parts(InMapperSummer, combiner=None),
    "decimals": create_mean_parts(lambda record: [(record[0], (Decimal(record[1]), 1))]),
    "lists for pairs": create_mean_parts(
        lambda r: [[r[0], [r[1], 1]]], lambda k, vs: map(list, divide_totals(k, vs))
    ),
    "complex numbers": create_mean_parts(
        lambda r: [(r[0], r[1] + 1j)], create_reducer(lambda vs: (z := sum(vs)).real / z.imag), reduce_sum
    ),
}


@pytest.mark.parametrize("parts", CORRECT_ANSWERS.values(), ids=CORRECT_ANSWERS)
def test_check_passes_unusual_correct_answer(parts):
    feedback = course.check("mean", **parts)
    assert feedback.passed and feedback.earned == {"result": True, "robustness": True, "budget": True}, (
        feedback
    )
