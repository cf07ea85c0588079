"""Many runs in one real kernel leave nothing behind. MRLAB_LEAK_ROUNDS=12 makes it over two hundred."""

import ast
import os
import shutil

import pytest
from jupyter_client.manager import start_new_kernel

ROUNDS = int(os.environ.get("MRLAB_LEAK_ROUNDS", 3))
SETUP = """
import gc, os, sys, tempfile, threading, time
from pathlib import Path
import psutil
import mrlab, mrlab.viz.widget
from mrlab import Cluster, dataflow, faults, joins, mapreduce, pregel, sql, unix
from mrlab import streaming

mrlab.viz.widget.MAX_LIVE_PLAYERS = 2  # live players rightly keep their runs
lines = [f"w{n % 50} {n:040}" for n in range(1000)]  # enough to need scratch files
pairs = [(n % 9, n) for n in range(30)]
processes = Cluster(executor="processes")
wall = Cluster(nodes=2, clock="wall")
Path("lines.txt").write_text("\\n".join(lines))

def words(line):
    return [(word, 1) for word in line.split()]

def add(word, counts):
    yield word, sum(counts)

def stall(line, flag=os.path.abspath("stalled")):
    os.makedirs(flag, exist_ok=True)  # an interrupt inside touch() would leak its descriptor
    time.sleep(60)

def is_file_or_pipe(path):
    return path.is_file() or path.is_dir() or path.is_fifo()

def held():
    gc.collect()
    kernel = psutil.Process()
    return {
        "processes": len(kernel.children(recursive=True)),
        "threads": threading.active_count(),
        "descriptors": kernel.num_fds(),
        "files and pipes": sum(map(is_file_or_pipe, list(Path("/dev/fd").iterdir()))),
        "scratch": len(list(Path(tempfile.gettempdir()).rglob("*"))),
        "runs": sum(isinstance(each, mrlab.Run) for each in gc.get_objects()),
        "blocks": sys.getallocatedblocks(),
        "megabytes": kernel.memory_info().rss >> 20,
    }
"""
# Each cell, and the error that it ends in.
CELLS = {
    "mapreduce.run(lines, words, add, cluster=Cluster(executor='inline')).what_if(faults.Chaos())": None,
    "mapreduce.run(lines, lambda line: 1 / 0)": "JobFailed",
    "mapreduce.run(lines, lambda line: os._exit(1), splits=1, cluster=processes)": "JobFailed",
    "mapreduce.run(lines, stall, cluster=Cluster(executor='inline'))": "KeyboardInterrupt",
    "mapreduce.run(lines, stall, cluster=processes)": "KeyboardInterrupt",
    "mapreduce.run(lines, stall, cluster=wall)": "KeyboardInterrupt",
    "mapreduce.run(lines, words, add, cluster=wall).what_if(faults.Preempt('map-0')).output": None,
    "streaming.run(lines, 'cat', 'uniq').output": None,
    "streaming.run(lines, 'false')": "JobFailed",
    "joins.run(pairs, pairs, 'broadcast_index').output": None,
    "sc = dataflow.Context(); sc.parallelize(lines).cache().flatMap(words).groupByKey().count()": None,
    "pregel.pagerank(pairs, iterations=2).output": None,
    "sql.run('SELECT a, count(*) FROM t GROUP BY a', {'t': {'a': lines}}, engine='mpp').output": None,
    "fs = mrlab.FileSystem(); fs.put('a', lines); "
    "mapreduce.run('dfs://a', words, add, output='dfs://b', cluster=Cluster(dfs=fs)).output": None,
    "unix.pipeline('sort | head -n 1', lines)": None,
    "mapreduce.run(lines[:2], words, add).panel()": None,
    "mapreduce.run('lines.txt', words, add, splits=8, output='out', overwrite=True, cluster=processes)": None,
}


@pytest.fixture
def execute(tmp_path):
    """Runs a cell, interrupting it if it stalls. Gives the name of its error, and what it printed."""
    (tmp_path / "scratch").mkdir()
    directories = {"TMPDIR": str(tmp_path / "scratch"), "IPYTHONDIR": str(tmp_path / "ipython")}
    no_history = ["--HistoryManager.enabled=False"]  # whose thread opens files when it likes
    manager, client = start_new_kernel(cwd=tmp_path, env=os.environ | directories, extra_arguments=no_history)

    def run(cell):
        request, error, printed = client.execute(cell, stop_on_error=False), None, ""
        for _ in range(2400):
            if (tmp_path / "stalled").exists() and "stall," in cell:
                manager.interrupt_kernel()
                cell = ""
            while client.iopub_channel.msg_ready():
                message = client.get_iopub_msg()
                content = message["content"]
                error, printed = content.get("ename", error), printed + content.get("text", "")
                if content.get("execution_state") == "idle" and message["parent_header"]["msg_id"] == request:
                    shutil.rmtree(tmp_path / "stalled", ignore_errors=True)
                    return error, printed
            client.iopub_channel.socket.poll(50)
        pytest.fail(f"The kernel never finished {cell}")

    yield run
    client.stop_channels()
    manager.shutdown_kernel()


def test_runs_on_every_engine_leak_no_resources(execute):
    assert execute(SETUP)[0] is None
    states = []
    for _ in range(ROUNDS):
        for cell, error in CELLS.items():
            assert execute(cell)[0] == error, cell
        execute("%reset -f out")  # a notebook keeps the value of every cell
        states.append(ast.literal_eval(execute("print(held())")[1]))
        print(states[-1])
    first, last = states[1], states[-1]  # by then, imports and IPython's own memories are full
    assert last.pop("blocks") < first.pop("blocks") + 2000 * ROUNDS
    assert last.pop("descriptors") <= first.pop("descriptors") + 3  # Jupyter's sockets come and go
    assert last.pop("megabytes") < first.pop("megabytes") + 30
    assert {name: count for name, count in last.items() if count > first[name]} == {}
