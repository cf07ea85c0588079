"""Jobs that run in several threads at once behave as if they ran one after another."""

import gc
import random
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from mrlab import Cluster, dataflow, mapreduce, pregel


def draw_slowly(number):
    first = random.random()
    time.sleep(0.002)  # lets another thread run between the two draws
    return first, random.random()


def run_mapreduce(cluster):
    return mapreduce.run(range(6), lambda number: [draw_slowly(number)], cluster=cluster)


def run_dataflow(cluster):
    context = dataflow.Context(cluster=cluster)
    context.range(6).map(draw_slowly).collect()
    return context.last_run


def run_pregel(cluster):
    def compute(vertex, messages):
        vertex.value = draw_slowly(vertex.id)
        vertex.vote_to_halt()

    return pregel.run([(0, 1), (2, 3)], compute, initial=None, cluster=cluster)


@pytest.mark.parametrize("executor", ["inline", "auto", "processes"])
def test_concurrent_jobs_restore_process_state_and_replay_equally(executor):
    state_before = sys.stdout, sys.stderr, gc.get_threshold()
    random.seed(1)
    with ThreadPoolExecutor(4) as pool:
        jobs = [run_mapreduce, run_dataflow, run_pregel] * 3
        runs = list(pool.map(lambda run_job: run_job(Cluster(executor=executor)), jobs))
    assert (sys.stdout, sys.stderr, gc.get_threshold()) == state_before

    serial_generator = random.Random(1)
    for _ in jobs:
        serial_generator.getrandbits(64)
    assert random.getstate() == serial_generator.getstate()
    assert [run.what_if().output for run in runs] == [run.output for run in runs]


def test_another_threads_print_is_not_captured_by_a_running_task(tmp_path, capsys):
    started, printed = tmp_path / "started", tmp_path / "printed"

    def wait_for_file(path):
        deadline = time.monotonic() + 20
        while not path.exists() and time.monotonic() < deadline:
            time.sleep(0.005)

    def mapper(record):
        started.touch()
        wait_for_file(printed)
        print("from the task")
        return []

    thread = threading.Thread(target=lambda: mapreduce.run([1], mapper, cluster=Cluster(executor="inline")))
    thread.start()
    wait_for_file(started)
    print("from the main thread")
    assert capsys.readouterr().out == "from the main thread\n"
    printed.touch()
    thread.join()
    assert "from the task" in capsys.readouterr().out


@pytest.mark.parametrize("executor", ["inline", "processes"])
def test_print_in_a_thread_that_a_task_started_is_shown(executor, capsys):
    def mapper(record):
        with ThreadPoolExecutor(1) as pool:
            pool.submit(print, "from a nested thread").result()
        return []

    mapreduce.run([1], mapper, cluster=Cluster(executor=executor))
    assert "from a nested thread" in capsys.readouterr().out
