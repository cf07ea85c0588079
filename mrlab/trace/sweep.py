"""Run a job again for each combination of settings, and tabulate the results."""

from collections import Counter
from collections.abc import Callable, Iterable, Mapping
from itertools import islice, product
from typing import Any, Protocol, Self

lazy import pandas as pd

from mrlab.errors import JobFailed, UsageError
from mrlab.trace.events import Trace
from mrlab.trace.usage import Usage

MAX_SWEEP_RUNS = 100_000


class RepeatableRun(Protocol):
    """The part of `Run` that a sweep uses."""

    trace: Trace
    failure: str | None

    @property
    def duration(self) -> float: ...

    def usage(self) -> Usage: ...

    def what_if(self, *faults: Any, **settings: Any) -> Self: ...


def summarize_run(run: RepeatableRun) -> dict[str, Any]:
    """Return the duration, attempt counts and utilisation of `run`, by column name."""
    kinds, usage = Counter(event.kind for event in run.trace), run.usage()
    return {
        "duration": run.duration,
        "attempts": kinds["start"],
        "failures": kinds["fail"],
        "kills": kinds["kill"],
        "preemptions": kinds["preemption"],
        "backups": kinds["speculation"],
        "wasted": round(usage.wasted, 6),
        "utilisation": usage.utilisation,
        "failed": run.failure is not None,
    }


def run_sweep[RunT: RepeatableRun](
    run: RunT,
    seeds: int | Iterable[int] | None,
    measure: Callable[[RunT], Any] | None,
    choices: Mapping[str, Iterable[Any]],
) -> pd.DataFrame:
    """Implement `Run.sweep`: return one row per combination of `choices` and `seeds`, failed runs included.

    Raises UsageError if a choice is not a list of values, or if there are over `MAX_SWEEP_RUNS` combinations.
    """
    if seeds is not None:
        choices = {**choices, "seed": range(seeds) if isinstance(seeds, int) else seeds}
    for name, values in choices.items():
        if isinstance(values, str) or not isinstance(values, Iterable):
            raise UsageError(f"A sweep needs a list of values to try, such as {name}=[{values!r}].")
    grid, run_count = {name: list(islice(values, MAX_SWEEP_RUNS + 1)) for name, values in choices.items()}, 1
    for values in grid.values():
        run_count *= len(values)
    if run_count > MAX_SWEEP_RUNS:
        raise UsageError(
            f"This sweep would take {run_count:,} runs or more, and the limit is {MAX_SWEEP_RUNS:,}."
        )
    rows = []
    for values in map(list, product(*grid.values())):
        settings = dict(zip(grid, values, strict=True))
        try:
            fork = run.what_if(**settings)
        except JobFailed as failure:
            fork = failure.run
        measured = measure(fork) if measure else {}
        rows.append(
            settings
            | summarize_run(fork)
            | (measured if isinstance(measured, dict) else {"measure": measured})
        )
    return pd.DataFrame(rows)
