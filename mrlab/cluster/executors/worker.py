"""A worker process: calls arrive on its standard input, and results leave on its standard output."""

import os
import pickle
import queue
import threading
from typing import Any, BinaryIO


def serve_calls() -> None:
    calls, results = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
    # Redirect the standard streams, so that user code cannot read or corrupt the protocol's pipes.
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)
    pending_calls: queue.SimpleQueue[Any] = queue.SimpleQueue()
    threading.Thread(target=_read_calls, args=(calls, pending_calls), daemon=True).start()
    while True:
        environment, call = pending_calls.get()
        if environment:
            environment.apply_settings()
        function, arguments = pickle.loads(call)
        pickle.dump(function(*arguments), results)
        results.flush()


def _read_calls(calls: BinaryIO, pending_calls: queue.SimpleQueue[Any]) -> None:
    """Queue incoming calls. The pipe closes when the driver dies, and the worker then exits at once."""
    try:
        while True:
            pending_calls.put(pickle.load(calls))
    finally:
        os._exit(0)
