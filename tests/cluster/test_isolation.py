"""A task has its own copy of everything, on every executor."""

import enum
import os
import random
import subprocess
import sys
import time
from collections import namedtuple
from dataclasses import dataclass
from random import random as imported_random

import numpy as np
import pytest

import mrlab
from mrlab import Cluster, faults, mapreduce
from mrlab.cluster.executors.local import AutoExecutor, get_shared_pool
from mrlab.runtime.tasks import TaskResult
from tests.jobs import collect_values, emit_record, sum_values

SEEN = []
Pair = namedtuple("Pair", "left right")


class Suit(enum.Enum):
    HEARTS = 1


@dataclass(frozen=True)
class Point:
    x: float
    tags: frozenset = frozenset()


class Tally:
    calls = 0


@pytest.fixture(params=["inline", "processes"])
def cluster(request):
    return Cluster(executor=request.param)


def test_globals_closures_classes_and_input_are_private(cluster):
    captured, records = [], [[1], [2], [3], [4]]

    def mapper(record):
        for shared in (SEEN, captured, record, mrlab.task().side_data):
            shared.append(0)
        Tally.calls += 1
        yield len(SEEN), len(captured), Tally.calls, len(mrlab.task().side_data)

    run = mapreduce.run(records, mapper, side_data=[], cluster=cluster)
    assert run.output == [(1,) * 4, (2,) * 4] * 2
    assert (SEEN, captured, Tally.calls, records) == ([], [], 0, [[1], [2], [3], [4]])


@pytest.mark.parametrize("count", [3, 5000])
def test_a_value_is_captured_when_it_is_yielded(cluster, count):
    def mapper(_):
        box = [None]
        for box[0] in range(count):
            yield "key", (box,)

    def reducer(key, values):
        box = {}
        for (value,) in values:
            box["n"] = value[0]
            yield key, box

    assert mapreduce.run([0], mapper, reducer, cluster=cluster).output == [
        ("key", {"n": n}) for n in range(count)
    ]


def test_the_users_own_classes_come_back_as_themselves(cluster):
    def mapper(point):
        assert isinstance(point, Point)
        yield point, Pair(Suit.HEARTS, Point(0))

    first = mapreduce.run([Point(1), Point(1.0)], mapper, collect_values, cluster=cluster)
    assert first.output == [(Point(1), [Pair(Suit.HEARTS, Point(0))] * 2)]
    second = mapreduce.run(
        first, lambda record: [record[1][0].left is Suit.HEARTS, record[0]], cluster=cluster
    )
    assert second.output == [True, Point(1)]


def test_chance_repeats_from_run_to_run_and_differs_between_tasks_and_attempts(cluster):
    def draw_random(**options):
        random.seed(7)
        mapper = lambda _: [random.random(), imported_random(), np.random.random()]  # noqa: E731
        return mapreduce.run([0, 1], mapper, cluster=Cluster(**options)).output, random.random()

    rolls, afterwards = draw_random(executor=cluster.executor)
    assert (rolls, afterwards) == draw_random(executor="inline")
    assert len(set(rolls)) == 6
    retried = draw_random(faults=[faults.Preempt("map-1")])[0]
    assert retried[:3] == rolls[:3]
    assert not set(retried[3:]) & set(rolls)


def test_the_callers_numpy_generator_is_left_as_it_was():
    np.random.seed(1)
    inside = mapreduce.run([0], lambda _: [np.random.seed(1), np.random.random()]).output[1]
    assert inside == np.random.random() == np.random.RandomState(1).random()


def test_prints_are_labelled_and_capped(cluster, capsys):
    mapreduce.run(range(5000), print, cluster=cluster)
    lines = capsys.readouterr().out.splitlines()
    assert lines[0] == "[map-0] 0"
    assert "[map-1] 2500" in lines
    assert len(lines) < 50


def test_warm_worker_adopts_the_callers_directory_and_environment(cluster, tmp_path, monkeypatch):
    mapreduce.run([0], emit_record, cluster=cluster)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("COLOUR", "teal")
    run = mapreduce.run([0], lambda _: [os.getcwd(), os.environ["COLOUR"]], cluster=cluster)
    assert run.output == [str(tmp_path), "teal"]


@pytest.fixture
def cores(monkeypatch):
    return lambda count: monkeypatch.setattr(get_shared_pool(os.getpid()), "size", count)


def test_auto_stays_inline_on_one_core(cores):
    cores(1)
    run = mapreduce.run(range(99_999), emit_record)
    assert {event.pid for event in run.trace.select("finish")} == {os.getpid()}


def test_auto_moves_to_processes_for_large_or_slow_work(cores):
    cores(2)

    def get_worker_pids(records, mapper):
        return [event.pid for event in mapreduce.run(records, mapper, splits=3).trace.select("finish")]

    assert get_worker_pids([0, 1, 2], emit_record)[0] == os.getpid()
    assert os.getpid() not in get_worker_pids(range(99_999), emit_record)
    assert [pid == os.getpid() for pid in get_worker_pids([0.15, 0, 0], time.sleep)] == [True, False, False]


def test_auto_follows_how_long_attempts_take(cores):
    cores(2)
    auto = AutoExecutor(large=False)
    for seconds, sending in (
        [([0.0001] * 50 + [0.05]) * 20, False],
        [[0.05] * 3, True],
        [[0.0001] * 50, False],
    ):
        for item in seconds:
            auto.observe_result(TaskResult(seconds=item))
        assert auto.uses_processes is sending


def test_a_stages_tasks_really_overlap(tmp_path):
    if len(getattr(os, "sched_getaffinity", lambda _: [])(0)) < 2:
        pytest.skip("needs two cores")

    def wait_for_peer(me):
        (tmp_path / str(me)).touch()
        for _ in range(3000):
            if (tmp_path / str(1 - me)).exists():
                return [("met", 1)]
            time.sleep(0.01)
        return None

    assert mapreduce.run(
        [0, 1], wait_for_peer, sum_values, cluster=Cluster(nodes=1, executor="processes")
    ).output == [("met", 2)]


PROGRAM = """
import sys, mrlab
from dataclasses import dataclass

@dataclass(frozen=True)
class Key:
    letters: frozenset

run = mrlab.mapreduce.run(
    ["ab cd ba", "dc ef"], lambda line: [(Key(frozenset(w)), w) for w in line.split()],
    lambda key, words: [list(words)], reducers=3, cluster=mrlab.Cluster(executor=sys.argv[1]),
)
print(run.parts, run.trace.lines(), {"pandas", "numpy", "matplotlib", "ipywidgets"} & set(sys.modules))
"""


def test_no_hash_seed_or_executor_changes_a_script_without_a_main_guard(tmp_path):
    (tmp_path / "job.py").write_text(PROGRAM)
    printed = {
        subprocess.check_output(
            [sys.executable, tmp_path / "job.py", executor], env=os.environ | {"PYTHONHASHSEED": seed}
        )
        for executor, seed in [("inline", "1"), ("inline", "2"), ("processes", "3")]
    }
    assert len(printed) == 1
    assert printed.pop().endswith(b"set()\n")


def test_a_debugger_can_talk_inside_an_inline_task():
    program = "import mrlab\ndef f(line):\n    breakpoint()\n    yield line\nmrlab.mapreduce.run(['x'], f)"
    done = subprocess.run(
        [sys.executable, "-c", program], input="p line * 3\nc\n", capture_output=True, text=True, check=True
    )
    assert done.stdout.count("'xxx'") == 1
    assert "[map-0]" not in done.stdout
