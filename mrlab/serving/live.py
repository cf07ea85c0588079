"""Compare two ways to deliver a job's output to a concurrent reader: SQLite inserts and a bulk load.

Both use the wall clock and real processes, because the cost model does not simulate lock contention.
"""

import json
import os
import sqlite3
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass
from itertools import chain
from pathlib import Path
from typing import Any

from mrlab import mapreduce
from mrlab.cluster.config import Cluster
from mrlab.cluster.faults import Fault
from mrlab.display import render_html
from mrlab.errors import Error, JobFailed, OutputError, UsageError
from mrlab.runtime.user_functions import UserFunction, check_arguments, get_guards
from mrlab.serving.store import KeyValueStore
from mrlab.serving.table import build_table, encode_key, encode_value
from mrlab.shuffle.values import validate_pair
from mrlab.trace.reports.serving import DeliveryComparisonReport, DeliveryReport, Poll
from mrlab.trace.run import Run


@dataclass
class Delivery:
    """One job's delivered output, and the concurrent reader's polls."""

    name: str
    run: Run
    seconds: float
    rows: int
    duplicates: int  # rows that repeat an earlier one
    looks: list[Poll]

    @property
    def failed(self) -> bool:
        return self.run.failure is not None

    @property
    def partial_looks(self) -> int:
        """The number of polls that saw an incomplete result."""
        return sum(poll.rows > 0 and (self.failed or poll.rows < self.rows) for poll in self.looks)

    @property
    def longest_wait(self) -> float:
        return max(poll.wait for poll in self.looks)

    def build_report(self) -> DeliveryReport:
        return DeliveryReport(
            name=self.name,
            failed=self.failed,
            seconds=self.seconds,
            row_count=self.rows,
            duplicate_count=self.duplicates,
            polls=self.looks,
            partial_poll_count=self.partial_looks,
            longest_wait=self.longest_wait,
        )

    def __repr__(self) -> str:
        return (
            f"<{self.name}: {'failed' if self.failed else 'succeeded'} in {self.seconds:.2f} s, leaving "
            f"{self.rows:,} rows, {self.duplicates:,} of them duplicates>"
        )

    def _repr_html_(self) -> str:
        return side_by_side(self)._repr_html_()


class Deliveries(list[Delivery]):
    def _repr_html_(self) -> str:
        return render_html(DeliveryComparisonReport([delivery.build_report() for delivery in self]))


def side_by_side(*deliveries: Delivery) -> Deliveries:
    """Return `deliveries` as a list that plots them on shared axes. Raises `UsageError` for other values."""
    if not deliveries or not all(isinstance(delivery, Delivery) for delivery in deliveries):
        raise UsageError("side_by_side takes one or more results of write_live or write_bulk.")
    return Deliveries(deliveries)


class LiveWriter:
    """Wraps the user's reducer and inserts its pairs directly into a database, as an anti-pattern."""

    def __init__(self, reducer: Any, database: str) -> None:
        self.reducer, self.path = reducer, database
        self.guards = get_guards("reducer", reducer)

    def setup(self) -> None:
        self.user_function = UserFunction("reducer", self.reducer, needs_pairs=True, guards=self.guards)
        self.database = sqlite3.connect(self.path, timeout=60, isolation_level=None)  # each row commits
        self.database.execute("PRAGMA synchronous = OFF")  # the best case: no network and no fsync
        self.insert_pairs(chain.from_iterable(self.user_function.call_hook("setup")))

    def reduce(self, key: Any, values: Iterator[Any]) -> None:
        self.insert_pairs(self.user_function.call(key, values))

    def insert_pairs(self, pairs: Any) -> None:
        for pair in pairs:
            key, value = validate_pair(pair, "reducer")
            self.database.execute("INSERT INTO results VALUES (?, ?)", (encode_key(key), encode_value(value)))

    def cleanup(self) -> None:
        self.insert_pairs(chain.from_iterable(self.user_function.call_hook("cleanup")))
        self.database.close()


def write_live(
    input: Any,
    mapper: Any,
    reducer: Any,
    *,
    database: str | os.PathLike[str] | None = None,
    reducers: int = 2,
    faults: Sequence[Fault] = (),
    name: str = "Row by row into a live database",
) -> Delivery:
    """Run a job whose reducers insert into the table `results` of a new SQLite file.

    `input`, `mapper`, `reducer`, `reducers` and `name` are as for `mapreduce.run`, and `faults` as for
    `Cluster`. `database` is the file's path, by default a temporary one.

    Returns a `Delivery`, even if the job fails. Raises `OutputError` if `database` already exists.
    """
    check_arguments("reducer", reducer)
    with _make_temporary_directory() as directory:
        path = Path(database or directory / "live.db").expanduser().absolute()
        if path.exists() or not path.parent.is_dir():
            raise OutputError(
                f"database={str(path)!r} must be a new file in an existing directory, "
                "because this job can leave duplicate or partial rows in it."
            )
        with closing(sqlite3.connect(path, isolation_level=None)) as connection:
            connection.execute("CREATE TABLE results (key TEXT, value TEXT)")
            writer, options = LiveWriter(reducer, str(path)), _make_job_options(reducers, faults, name)
            run, seconds, looks = _run_with_reader(
                "sqlite", path, lambda: mapreduce.run(input, mapper, writer, **options)
            )
            rows, distinct_count = connection.execute(
                "SELECT count(*), (SELECT count(*) FROM (SELECT DISTINCT * FROM results)) FROM results"
            ).fetchone()
    return Delivery(name, run, seconds, rows, rows - distinct_count, looks)


def write_bulk(
    input: Any,
    mapper: Any,
    reducer: Any,
    *,
    reducers: int = 2,
    faults: Sequence[Fault] = (),
    name: str = "Built as files, loaded and swapped",
) -> Delivery:
    """Run a job that builds a table, and publish it to a new store.

    The parameters are those of `write_live`. Returns a `Delivery`, even if the job fails.
    """
    with _make_temporary_directory() as directory:
        store = KeyValueStore(directory / "store")

        def build_and_publish() -> Run:
            run = build_table(
                input, mapper, reducer, output=directory / "out", **_make_job_options(reducers, faults, name)
            )
            store.publish(directory / "out")
            return run

        run, seconds, looks = _run_with_reader("store", directory / "store", build_and_publish)
        keys = list(store.snapshot()) if store.version else []
    return Delivery(name, run, seconds, len(keys), len(keys) - len(set(keys)), looks)


@contextmanager
def _make_temporary_directory() -> Iterator[Path]:
    with tempfile.TemporaryDirectory(prefix="mrlab-", ignore_cleanup_errors=True) as directory:
        yield Path(directory)


def _make_job_options(reducers: int, faults: Sequence[Fault], name: str) -> dict[str, Any]:
    # Disable speculation, so that every duplicate comes from an injected fault.
    cluster = Cluster(nodes=2, clock="wall", speculation=False, faults=faults)
    return {"reducers": reducers, "name": name, "cluster": cluster}


def _run_with_reader(kind: str, path: Path, job: Callable[[], Run]) -> tuple[Run, float, list[Poll]]:
    command = [sys.executable, "-m", "mrlab.serving.reader", kind, str(path)]
    pipe = subprocess.PIPE
    with subprocess.Popen(command, stdin=pipe, stdout=pipe, stderr=pipe, text=True) as reader:
        assert reader.stdout
        reader.stdout.readline()
        start_time = time.time()
        try:
            run = job()
        except JobFailed as failure:
            run = failure.run
        seconds = time.time() - start_time
        stdout, stderr = reader.communicate()
    if reader.returncode:
        raise Error("The reader process that polled this job failed:", details=(stderr[-500:],))
    run.replay = None  # a rerun would find its database deleted, or write to it again
    return (
        run,
        seconds,
        [Poll(max(0, timestamp - start_time), wait, rows) for timestamp, wait, rows in json.loads(stdout)],
    )
