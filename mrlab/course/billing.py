"""The total cost of a program that runs several jobs, on any engines."""

from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from mrlab.cluster.workload import listeners
from mrlab.trace.events import Event
from mrlab.trace.run import Run

if TYPE_CHECKING:
    import pandas as pd


def get_fetch_events(run: Run) -> list[Event]:
    """Return the shuffle events of `run`, except those of failed and killed attempts."""
    committed_attempts = run.trace.get_successful_attempts()
    return [
        event
        for event in run.trace.select("shuffle")
        if committed_attempts.get(event.task or "") == event.attempt
    ]


def count_shuffled_records_by_task(run: Run) -> Counter[str | None]:
    """Return the number of records that each task of `run` fetched."""
    records = Counter[str | None]()
    for event in get_fetch_events(run):
        records[event.task] += event.records
    return records


@dataclass(repr=False)
class Bill:
    """The runs that `bill()` collected, and their totals."""

    runs: list[Run] = field(default_factory=list)

    @property
    def seconds(self) -> float:
        return sum(run.duration for run in self.runs)

    @property
    def shuffled_bytes(self) -> int:
        return sum(event.bytes for run in self.runs for event in get_fetch_events(run))

    @property
    def lost_attempts(self) -> int:
        return sum(event.kind in ("fail", "kill") for run in self.runs for event in run.trace)

    @property
    def longest(self) -> Run:
        return max(self.runs, key=lambda run: run.duration)

    def to_pandas(self) -> pd.DataFrame:
        """Return a row for each job, and a row of totals."""
        import pandas as pd

        bills = [*(Bill([run]) for run in self.runs), self]
        jobs = [f"{n}. {run.trace.setup.name} ({run.trace.setup.engine})" for n, run in enumerate(self.runs)]
        rows = [
            (round(job_bill.seconds), job_bill.shuffled_bytes, job_bill.lost_attempts) for job_bill in bills
        ]
        return pd.DataFrame(rows, [*jobs, "In all"], ["seconds", "bytes shuffled", "attempts lost"])

    def __repr__(self) -> str:
        return repr(self.to_pandas())

    def _repr_html_(self) -> str:
        return self.to_pandas().map("{:,}".format).to_html()


@contextmanager
def bill() -> Iterator[Bill]:
    """Yield a `Bill` that collects every job that succeeds inside the `with` block.

    >>> from mrlab import mapreduce
    >>> with bill() as new_bill:
    ...     first = mapreduce.run(["a b"], str.split)
    >>> new_bill.runs == [first], new_bill.shuffled_bytes
    (True, 0)
    """
    new_bill = Bill()
    listeners.append(new_bill.runs.append)
    try:
        yield new_bill
    finally:
        listeners.remove(new_bill.runs.append)
