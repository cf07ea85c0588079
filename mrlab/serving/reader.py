"""A client that polls the row count while a job writes: python -m mrlab.serving.reader KIND PATH

It polls until its stdin is closed, then prints each poll's timestamp, latency and row count as JSON.
It is a separate process, so that the latencies do not include waiting for the job's GIL.
"""

import json
import sqlite3
import sys
import threading
import time
from collections.abc import Callable

from mrlab.serving.store import KeyValueStore

POLL_INTERVAL_SECONDS = 0.003
BUSY_TIMEOUT_SECONDS = 60


def make_row_counter(kind: str, path: str) -> Callable[[], int]:
    """Return a function that counts the rows at `path`. `kind` is "store" or "sqlite"."""
    if kind == "store":
        store = KeyValueStore(path)
        return lambda: len(store.snapshot()) if store.version else 0
    database = sqlite3.connect(path, timeout=BUSY_TIMEOUT_SECONDS)
    # The table is append-only, so the maximum rowid is the row count, and costs one lookup.
    return lambda: int(database.execute("SELECT coalesce(max(rowid), 0) FROM results").fetchall()[0][0])


def poll_until_eof(count_rows: Callable[[], int]) -> None:
    stdin_reader = threading.Thread(target=sys.stdin.read, daemon=True)
    stdin_reader.start()
    polls, is_last = list[tuple[float, float, int]](), False
    while not is_last:
        is_last = not stdin_reader.is_alive()
        timestamp, start_time = time.time(), time.perf_counter()
        row_count = count_rows()
        polls.append((timestamp, time.perf_counter() - start_time, row_count))
        if len(polls) == 1:
            print("ready", flush=True)
        time.sleep(POLL_INTERVAL_SECONDS)
    print(json.dumps(polls))


if __name__ == "__main__":
    poll_until_eof(make_row_counter(*sys.argv[1:]))
