"""The lessons as on Binder: a JupyterLab server, its kernels and their workers, all on one core. Linux only.

Memory is PSS, which divides shared pages among their processes, so that it can be summed.
For Binder's own settings:  binder/start python -m tests.benchmarks binder
"""

import json
import os
import shutil
import time
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import closing, contextmanager, suppress
from pathlib import Path

import nbformat
import psutil
import requests
import websocket
from jupyter_client.session import Session

from mrlab import datasets
from mrlab.processes import get_process_tree
from tests.browser.driver import start_jupyter_server

from . import peers


@contextmanager
def start_single_core_server():
    """Yield a server that is pinned to one core and has the book cached, and its process id."""
    cores = os.sched_getaffinity(0)
    with peers.create_scratch_directory() as home:
        (home / "MRLAB_CACHE").mkdir()
        shutil.copy(datasets.book(), home / "MRLAB_CACHE")
        os.sched_setaffinity(0, {max(cores)})  # The server inherits the affinity.
        try:
            with start_jupyter_server(home) as server:
                os.sched_setaffinity(0, cores)
                (server_info_path,) = home.glob("JUPYTER_RUNTIME_DIR/jpserver-*.json")
                yield server, json.loads(server_info_path.read_text())["pid"]
        finally:
            os.sched_setaffinity(0, cores)


def call_api(server, method, path):
    reply = requests.request(method, f"{server.url}api/{path}", params={"token": server.token}, timeout=120)
    reply.raise_for_status()
    return reply


def run_notebook(server, notebook):
    """Run every cell in a new kernel, through the server as a browser would. The kernel stays open."""
    kernel = call_api(server, "POST", "kernels").json()["id"]
    url = f"ws{server.url.removeprefix('http')}api/kernels/{kernel}/channels?token={server.token}"
    with closing(websocket.create_connection(url, timeout=600, skip_utf8_validation=True)) as socket:
        for cell in nbformat.read(notebook, 4).cells:
            if cell.cell_type == "code":
                request = Session().msg("execute_request", {"code": cell.source, "silent": False})
                socket.send(json.dumps(request | {"channel": "shell"}, default=str))
                while (message := json.loads(socket.recv()))["msg_type"] != "execute_reply":
                    pass
                reply = message["content"]
                assert reply["status"] == "ok", f"{notebook.name}, cell {cell.id}: {reply.get('evalue')}"
    return kernel


def sum_process_metric(processes, get_metric):
    metric_sum = 0
    for process in processes:
        with suppress(psutil.Error):
            metric_sum += get_metric(process)
    return metric_sum


def get_memory_megabytes(pid):
    return sum_process_metric(get_process_tree(pid), lambda process: process.memory_full_info().pss) / 1e6


def get_cpu_seconds(pid):
    """Return the CPU time of the process tree of `pid`, including terminated children."""
    return sum_process_metric(get_process_tree(pid), lambda process: sum(process.cpu_times()[:4]))


def run_concurrently(server, pid, notebooks):
    """Run `notebooks` concurrently. Return the CPU seconds, and the peak and final megabytes."""
    start_cpu_seconds, peak = get_cpu_seconds(pid), 0
    with ThreadPoolExecutor(len(notebooks)) as threads:
        runs = [threads.submit(run_notebook, server, notebook) for notebook in notebooks]
        while wait(runs, timeout=0.1).not_done:
            peak = max(peak, get_memory_megabytes(pid))
    results = (
        get_cpu_seconds(pid) - start_cpu_seconds,
        max(peak, get_memory_megabytes(pid)),
        get_memory_megabytes(pid),
    )
    for run in runs:
        call_api(server, "DELETE", f"kernels/{run.result()}")
    time.sleep(1)  # Let the workers detect that their kernel has exited.
    return results


def run_benchmark():
    notebooks = sorted(Path(peers.ROOT, "notebooks").glob("*.ipynb"))
    with start_single_core_server() as (server, pid):
        results, peaks = {"the server alone": f"{get_memory_megabytes(pid):.0f} MB"}, {}
        for notebook in notebooks:
            seconds, peaks[notebook], _ = run_concurrently(server, pid, [notebook])
            results[notebook.stem] = f"{seconds:.1f} s of CPU; {peaks[notebook]:.0f} MB, with the server"
        heaviest = sorted(notebooks, key=peaks.get)[-4:]
        _, peak, idle_megabytes = run_concurrently(server, pid, heaviest)
    return results | {
        "the four heaviest": ", ".join(notebook.stem for notebook in heaviest),
        "all four running at once": f"{peak:.0f} MB (target under 1,000 MB)",
        "all four left open": f"{idle_megabytes:.0f} MB",
    }
