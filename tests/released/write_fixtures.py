"""Write one small example of every stored format. `data/` is the output of mrlab 0.1.0 (commit 57df87a).

Run it with that release, on Python 3.11, in an empty directory. Reading the script from stdin keeps its path
out of the files:

    python - < write_fixtures.py

Never regenerate `data/` with a later mrlab: add a directory for that release instead.
"""

import collections
import dataclasses
import datetime as dt
import enum
import json
import math
import os
import shutil
import tarfile
import types
import uuid
from collections import Counter, OrderedDict, defaultdict, namedtuple
from decimal import Decimal
from fractions import Fraction
from pathlib import Path
from typing import NamedTuple

import cloudpickle
import numpy as np
import pandas as pd

import mrlab
from mrlab import Cluster, course, dataflow, faults, joins, mapreduce, pregel, serving, sql
from mrlab.cli import lab
from mrlab.course.progress_file import ProgressFile
from mrlab.mapreduce import streaming
from mrlab.workflow import Workflow

LINES = ["to be or", "not to be"]
BUILTIN_VALUES = [
    *(None, True, 2**70, 1.5, -math.inf, "é\t\n", b"\x00\xff", 1 + 2j, (1, ("a",)), [1, [2]], {(1, 2): "a"}),
    *({1, 2}, frozenset("a"), Decimal("1.10"), Fraction(1, 3), uuid.UUID(int=7), dt.date(2020, 2, 29)),
    *(dt.datetime(2020, 2, 29, 12, 30, tzinfo=dt.UTC), dt.time(12, 30), dt.timedelta(1, 2, 3)),
]
EXERCISE_SOURCE = """\
from mrlab.course import Exercise, MapReduce


def lengths(words):
    return [(word, len(word)) for word in words]


exercise = Exercise(
    name="lengths",
    title="Word lengths",
    kind=MapReduce("mapper"),
    reference=lengths,
    generate=lambda rng, size: ["x" * rng.randint(1, 9) for _ in range(size)],
)
"""
ASSIGNMENT_SOURCE = """\
version = 1
title = "Homework 1"
files = ["week1.py"]
data = ["tides.csv"]
quiz_answer = "first"

[exercises]
words = 10
lengths = { result = 2, robustness = 3 }

[quizzes]
shuffle = 5
"""
ANSWER_SOURCE = """\
import re

from mrlab import course

course.check("words", mapper=lambda line: [(word, 1) for word in re.findall("[a-z]+", line.lower())])
course.check("lengths", mapper=lambda word: [(word, len(word))])
"""


@dataclasses.dataclass(frozen=True, order=True)
class Station:
    name: str
    zone: int = 1


@dataclasses.dataclass
class Reading:
    station: Station
    degrees: list = dataclasses.field(default_factory=list)

    def get_maximum(self):
        return max(self.degrees)


@dataclasses.dataclass(frozen=True, slots=True)
class Interval:
    start: int
    end: int


class Point(NamedTuple):
    x: int
    y: int = 0


Edge = namedtuple("Edge", "source target")


class Color(enum.Enum):
    RED = 1
    GREEN = 2


class Account:
    def __init__(self, balance):
        self.balance = balance

    def __repr__(self):
        return f"Account({self.balance})"


def split_words(line):
    for word in line.split():
        yield word, 1


def sum_counts(word, counts):
    yield word, sum(counts)


def sum_counts_plus_one(word, counts):
    yield word, sum(counts) + 1


def propagate_maximum(vertex, messages):
    maximum = max([vertex.value, *messages])
    if vertex.superstep == 0 or maximum > vertex.value:
        vertex.value = maximum
        vertex.send_to_neighbors(maximum)
    vertex.vote_to_halt()


def write_runs():
    Path("runs").mkdir()
    cluster = Cluster(faults=[faults.Crash(node=1, at=2.0)])
    context = dataflow.Context()
    context.parallelize(LINES, 2).flatMap(split_words).reduceByKey(lambda a, b: a + b).collect()
    tables = {"trips": {"pier": ["mill", "reef", "mill", None], "fare": [5, 2, 14, 9]}}
    query = "SELECT pier, sum(fare) AS total FROM trips GROUP BY pier ORDER BY total"
    user_values = [Station("mill"), Point(1, 2), Color.RED, np.int64(3), np.array([1.5, 2.5])]
    user_values += [pd.Timestamp("2020-02-29"), pd.NaT]
    runs = {
        "mapreduce": mapreduce.run(LINES, split_words, sum_counts, combiner=sum_counts, cluster=cluster),
        "streaming": streaming.run(["b", "a", "b"], mapper="cat", reducer="uniq", reducers=1),
        "join": joins.run([(1, "a"), (2, "b")], [(1, "x")], how="left"),
        "dataflow": context.last_run,
        "pregel": pregel.run(
            [(1, 2), (2, 3), (3, 1)], propagate_maximum, initial=lambda vertex_id: vertex_id
        ),
        "sql": sql.run(query, tables),
        "builtin-values": mapreduce.run(BUILTIN_VALUES, lambda value: [value], splits=1),
        "user-values": mapreduce.run(user_values, lambda value: [value], splits=1),
    }
    try:
        mapreduce.run([1, 0], lambda number: [1 / number])
    except mrlab.JobFailed as error:
        runs["failed"] = error.run
    summaries = {}
    for name, run in runs.items():
        run.save(f"runs/{name}.json")
        summaries[name] = {"counters": dict(run.counters), "duration": run.duration}
        summaries[name]["events"] = [[event.time, event.kind, event.task] for event in run.trace]
    Path("run-summaries.json").write_text(json.dumps(summaries) + "\n")


def strip_code_paths():
    """Make cloudpickle record the file names of code objects and modules without their directories."""
    collections.__file__, collections.__path__, dataclasses.__file__ = "<stdlib>", [], "<stdlib>"
    dispatch_table = cloudpickle.Pickler._dispatch_table
    reduce_code = dispatch_table[types.CodeType]
    dispatch_table[types.CodeType] = lambda code: reduce_code(
        code.replace(co_filename=os.path.basename(code.co_filename))
    )


def write_pickle_files():
    strip_code_paths()
    context = dataflow.Context(cluster=Cluster(executor="inline"))
    frame = pd.DataFrame({"pier": ["mill", None], "day": pd.to_datetime(["2020-02-28", "2020-02-29"])})
    datasets = {
        "builtin-values": BUILTIN_VALUES,
        "collections": [Counter("aab"), OrderedDict(a=1), defaultdict(list, a=[1])],
        "numpy": [np.int64(3), np.float32(1.5), np.arange(6).reshape(2, 3), np.datetime64("2020-02-29")],
        "pandas": [pd.Timestamp("2020-02-29", tz="UTC"), pd.NA, pd.Series([1, 2], name="fare"), frame],
        "dataclasses": [(Station("mill"), Reading(Station("mill"), [3, 9])), (Station("reef", 2), None)],
        "slots": [Interval(1, 2)],
        "dataclass-keys": [{Station("mill"): 1, Station("reef", 2): 2}, {Station("mill")}],
        "many-records": [(Color(index % 2 + 1), index) for index in range(90)],
        "named-tuples": [(Point(1, 2), Edge("a", "b")), (Point(3), Edge("b", "c"))],
        "enums": [(Color.RED, 1), (Color.GREEN, 2), (Color.RED, 3)],
        "objects": [Account(5)],
        "functions": [defaultdict(lambda: 0, a=1)],
    }
    for name, records in datasets.items():
        context.parallelize(records, 1).saveAsPickleFile(f"pickles/{name}")
    pairs = context.parallelize([("a", 1), ("b", 2), ("a", 3)], 2)
    pairs.groupByKey(2).saveAsPickleFile("pickles/grouped")
    pairs.cogroup(pairs.mapValues(str), 1).saveAsPickleFile("pickles/cogrouped")
    context.parallelize([pairs.values().stats()], 1).saveAsPickleFile("pickles/statistics")


def write_serving_files():
    serving.build_table(LINES, split_words, sum_counts, output="serving/table")
    pairs = [((index, "key"), value) for index, value in enumerate(BUILTIN_VALUES)]
    serving.build_table(
        pairs, lambda pair: [pair], lambda key, values: [(key, next(values))], output="serving/values"
    )
    serving.build_table(LINES, split_words, sum_counts_plus_one, output="next-table")
    store = serving.KeyValueStore("serving/store")
    store.publish("serving/table")
    store.publish("next-table")
    shutil.rmtree("next-table")
    for partitioning in ("term", "document"):
        index = serving.SearchIndex(f"serving/index-by-{partitioning}", by=partitioning, parts=2)
        index.rebuild({"a": "The ferry is late", "b": "A late night ferry"})
        index.add({"c": "Night bus", "a": "The ferry is cancelled"})
        index.delete("c")


def write_workflow():
    Path("workflow").mkdir()
    Path("workflow/play.txt").write_text("\n".join(LINES) + "\n")
    workflow = Workflow("workflow")
    for reducer in (sum_counts, sum_counts_plus_one):
        workflow.job("play.txt", split_words, reducer, output="counts", reducers=1)
        workflow.run()


def write_course_files():
    Path("assignment").mkdir()
    Path("assignment/week1.py").write_text(EXERCISE_SOURCE)
    Path("assignment/tides.csv").write_text("hour,height\n0,1.5\n")
    Path("assignment/homework.toml").write_text(ASSIGNMENT_SOURCE)
    Path("assignment/unversioned.toml").write_text('title = "Lesson 2"\nlessons = [2]\n')
    course.handout("assignment/week1.py", "learner")
    os.chdir("learner")
    progress = ProgressFile()
    progress.note_check("words", True, None)
    progress.note_check("mean", False, "average-of-averages")
    quiz = course.quiz("shuffle")
    choice, order, prediction = quiz.questions[:3]
    for answer in (choice.question.right, next(iter(choice.question.wrong))):
        choice.field.value = answer
        choice.submit()
    order.submit()
    prediction.field.value = "3"
    prediction.submit()
    cell = {
        "cell_type": "code",
        "source": ANSWER_SOURCE,
        "metadata": {},
        "outputs": [],
        "execution_count": None,
    }
    notebook = {"cells": [cell], "metadata": {}, "nbformat": 4, "nbformat_minor": 4}
    Path("answers.ipynb").write_text(json.dumps(notebook))
    course.download("../mrlab-work.zip")
    os.chdir("..")


def write_lessons():
    lab.main(["mrlab-lessons", "--copy-only"])
    with tarfile.open("lessons.tar.xz", "w:xz") as archive:
        for path in sorted(Path("mrlab-lessons").iterdir()):
            member = tarfile.TarInfo(path.name)
            member.size = path.stat().st_size
            with path.open("rb") as stream:
                archive.addfile(member, stream)
    shutil.rmtree("mrlab-lessons")


if __name__ == "__main__":
    write_runs()
    write_pickle_files()
    write_serving_files()
    write_workflow()
    write_course_files()
    write_lessons()
