"""`Run`, which every engine returns: a job's output, counters and trace."""

import os
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import cached_property
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING, Any, Protocol

from mrlab.display import render_report
from mrlab.errors import UsageError
from mrlab.trace.counters import Counters
from mrlab.trace.events import Trace
lazy from mrlab.trace import archive
lazy from mrlab.trace.explanation import explain
lazy from mrlab.trace.inspection import get_step_records
lazy from mrlab.trace.reports.runs import ExportReport, PanelReport, PlayerReport
lazy from mrlab.trace.sweep import run_sweep
lazy from mrlab.trace.usage import Usage, compute_usage

if TYPE_CHECKING:
    import pandas as pd

EXPORT_SUFFIXES = (".html", ".png", ".svg", ".gif")


class Replayer(Protocol):
    """Runs the job of `original` again, with additional faults and changed settings."""

    def what_if(self, original: Run, faults: Sequence[Any], settings: Mapping[str, Any]) -> Run: ...


class Run:
    """One execution of a job. In a notebook it shows as the player."""

    def __init__(
        self,
        trace: Trace,
        counters: Mapping[str, int],
        stored_parts: Sequence[Iterable[Any]],
        failure: str | None = None,
        replay: Replayer | None = None,
    ) -> None:
        self.trace, self.counters, self.failure = trace, Counters(counters), failure
        self.stored_parts, self.replay = stored_parts, replay

    def __iter__(self) -> Iterator[Any]:
        """Stream the output records without loading all of them into memory."""
        return chain.from_iterable(self.stored_parts)

    @cached_property
    def output(self) -> list[Any]:
        """The records, part by part. Each part is sorted by key, but the whole usually is not."""
        return list(self)

    @cached_property
    def parts(self) -> list[list[Any]]:
        return [list(part) for part in self.stored_parts]

    @property
    def duration(self) -> float:
        """Seconds, on this run's clock."""
        return self.trace.events[-1].time

    @property
    def can_rerun(self) -> bool:
        return self.replay is not None

    def output_of(self, job: str) -> list[Any]:
        """Return the output records of `job` on a shared cluster. Raises UsageError for an unknown name."""
        jobs = self.trace.setup.settings.get("jobs", {})
        if job not in jobs:
            raise UsageError(f"This run has no job named {job!r}. Its jobs are {list(jobs)}.")
        owners = [name for name, job_settings in jobs.items() for _ in range(job_settings.get("parts", 0))]
        return [
            record
            for owner, part in zip(owners, self.stored_parts, strict=True)
            if owner == job
            for record in part
        ]

    def records(self, step: str, task: str | None = None, *, sample: bool = False) -> list[Any]:
        """Return the records at `step`: split, map, combine, spill, merge, fetch, reduce or skip.

        `task` selects one task. A large run stores only the first few records of each task: `sample=True`
        returns those. Raises UsageError for an unknown step or task, or for a large run without `sample`.
        """
        return get_step_records(self.trace, step, task, sample)

    def to_pandas(self) -> pd.DataFrame:
        """Return the output as a table. Pairs become the columns `key` and `value`."""
        import pandas as pd

        records = self.output
        if all(type(record) is tuple and len(record) == 2 for record in records):
            return pd.DataFrame(records, columns=["key", "value"])
        if all(isinstance(r, (tuple, dict)) or hasattr(r, "__dataclass_fields__") for r in records):
            return pd.DataFrame(records)
        return pd.DataFrame({"value": records})

    def usage(self) -> Usage:
        """Return the cluster's useful, wasted and total slot-seconds."""
        return compute_usage(self.trace)

    def explain(self) -> str:
        """Return a text analysis of the critical path, faults, skew and wasted time, with tuning hints."""
        return explain(self.trace, self.counters, self.failure)

    def what_if(self, *faults: Any, **settings: Any) -> Run:
        """Run the job again from the start with additional `faults`, and return the new `Run`.

        `settings` override the cluster's or the job's, such as `nodes`, `splits` or `combine`. The output
        directory is not written. Raises UsageError for a loaded run, and JobFailed if the new run fails.
        """
        if self.replay is None:
            raise UsageError("A loaded run has its trace but not its code, so it cannot be run again.")
        fault_list = [
            item for fault in faults for item in (fault if isinstance(fault, (list, tuple)) else [fault])
        ]
        return self.replay.what_if(self, fault_list, settings)

    def sweep(
        self,
        *,
        seeds: int | Iterable[int] | None = None,
        measure: Callable[[Run], Any] | None = None,
        **choices: Iterable[Any],
    ) -> pd.DataFrame:
        """Return a table with one row per `what_if` run, as in `run.sweep(nodes=[2, 4], seeds=20)`.

        `choices` lists the values of each setting, and `seeds` is a count or a list. `measure(run)` adds a
        column, or several if it returns a dict. Raises UsageError if a choice is not a list of values.
        """
        return run_sweep(self, seeds, measure, choices)

    def show(self, at: str | float | None = None, view: str | None = None, reveal: bool = True) -> Any:
        """Return the player, opened on `view` at the phase or time `at`. `reveal=False` hides later steps."""
        return render_report(PlayerReport(self, at, view, reveal))

    def panel(self) -> Any:
        """Return the player with sliders that run the job again."""
        return render_report(PanelReport(self))

    def save(self, path: str | os.PathLike[str], forks: Any = (), **options: Any) -> Path:
        """Write the run to `path` and return that path. The suffix selects the format.

        The formats are .html (an offline player), .png, .svg, .gif and .json (for `mrlab.load`). `forks` are
        further runs to include, and `options` go to the renderer. Raises UsageError for any other suffix,
        or for .json with `forks` or `options`.
        """
        path = Path(path).expanduser()
        if path.suffix.lower() in EXPORT_SUFFIXES:
            render_report(ExportReport(self, path, forks, options))
        elif path.suffix.lower() != ".json":
            raise UsageError(
                f"A run is saved as {', '.join(EXPORT_SUFFIXES)} or .json, and {path.name!r} is none of them."
            )
        elif forks or options:
            raise UsageError(
                "A .json file takes no forks= or options. Save each fork separately, or all in one .html."
            )
        else:
            archive.write_run(
                archive.RunData(self.trace, self.counters, self.stored_parts, self.failure), path
            )
        return path

    def __repr__(self) -> str:
        setup = self.trace.setup
        tasks = ", ".join(f"{count:,} {stage}" for stage, count in setup.stages.items())
        outcome = "failed after" if self.failure else "took"
        return (
            f"<Run {setup.name!r}: {tasks} tasks; "
            f"{outcome} {self.duration:,.2f} s on the {setup.clock} clock>"
        )

    def _ipython_display_(self) -> None:
        from IPython.display import display

        display(self.show())  # type: ignore[no-untyped-call]
