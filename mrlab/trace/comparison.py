"""Compare the outputs, counters and traces of several runs."""

from collections import Counter
from collections.abc import Sequence
from typing import TYPE_CHECKING

from mrlab.display import render_report
from mrlab.errors import UsageError
from mrlab.trace.events import Trace
from mrlab.trace.run import Run
lazy from mrlab.trace.reports.runs import ComparisonReport
lazy from mrlab.trace.sweep import summarize_run

if TYPE_CHECKING:
    import pandas as pd

FAULT_KINDS = ("crash", "straggler", "preemption", "fail")


class Comparison:
    """Several labelled runs. A notebook displays their timelines on one time axis."""

    def __init__(self, runs: Sequence[Run], labels: Sequence[str]) -> None:
        self.runs, self.labels = list(runs), list(labels)

    @property
    def same_output(self) -> bool:
        """Whether every run succeeded with the same records, ignoring partitioning and order."""
        first, *others = self.runs
        if any(run.failure for run in self.runs):
            return False
        return all(
            run.output == first.output or _count_records(run) == _count_records(first) for run in others
        )

    def to_pandas(self) -> pd.DataFrame:
        """Return a table with one column per run: its summary, followed by its counters."""
        import pandas as pd

        names = list(dict.fromkeys(name for run in self.runs for name in run.counters))
        columns = [summarize_run(run) | {name: run.counters[name] for name in names} for run in self.runs]
        return pd.DataFrame(columns, index=self.labels, dtype=object).T

    def __repr__(self) -> str:
        lines = []
        for label, run in zip(self.labels, self.runs, strict=True):
            summary = summarize_run(run)
            outcome = "failed after" if run.failure else "took"
            lines.append(
                f"{label}: {outcome} {run.duration:,.2f} s; {summary['attempts']} attempts; "
                f"{summary['wasted']:,.2f} s wasted"
            )
        return "\n".join([*lines, f"The outputs {'are the same' if self.same_output else 'differ'}."])

    def _ipython_display_(self) -> None:
        from IPython.display import display

        display(render_report(ComparisonReport(self.runs, self.labels)))  # type: ignore[no-untyped-call]


def compare(*runs: Run, labels: Sequence[str] | None = None) -> Comparison:
    """Return a `Comparison` of `runs`. `labels` defaults to the faults and settings that differ.

    Raises UsageError if there are fewer than two runs, or not one label per run.
    """
    if len(runs) < 2 or not all(isinstance(run, Run) for run in runs):
        raise UsageError("compare() takes two or more runs:  mrlab.compare(run, other)")
    if labels is not None and (isinstance(labels, str) or len(labels) != len(runs)):
        raise UsageError(f"labels={labels!r} must be a list of {len(runs)} labels, one per run.")
    return Comparison(runs, _make_labels(runs) if labels is None else [str(label) for label in labels])


def describe_early_divergence(original: Trace, fork: Trace) -> str | None:
    """Return a warning if `fork` diverges from `original` before its first new fault, and otherwise None."""
    old_faults = set(original.lines(*FAULT_KINDS))
    first_new_fault = next(
        (event for event in fork.select(*FAULT_KINDS) if event.line() not in old_faults), None
    )
    # An interrupted attempt processes less input, so even its events before the fault differ.
    interrupted_attempts = {(event.task, event.attempt) for event in fork.select("preemption", "fail")}
    original_events, fork_events = (
        [
            event
            for event in trace
            if (not first_new_fault or event.time < first_new_fault.time)
            and (event.task, event.attempt) not in interrupted_attempts
        ]
        for trace in (original, fork)
    )
    for original_event, fork_event in zip(original_events, fork_events, strict=False):
        if original_event.line() != fork_event.line():
            return (
                f"The two traces differ at t={min(original_event.time, fork_event.time):g}, "
                "before any new fault. "
                "The job's code may depend on the clock, on external data or on unseeded randomness."
            )
    return None


def _count_records(run: Run) -> Counter[str]:
    return Counter(map(repr, run))


def _make_labels(runs: Sequence[Run]) -> list[str]:
    """Label each run with the faults and settings that distinguish it, and number them if labels collide."""
    setups = [run.trace.setup for run in runs]
    attributes = [
        {
            "job": setup.name,
            "clock": setup.clock,
            "nodes": setup.nodes,
            "slots": setup.slots,
            "racks": setup.racks,
            **setup.settings,
            **setup.cluster,
        }
        for setup in setups
    ]
    varying_names = [
        name
        for name in attributes[0]
        if name != "jobs" and any(other.get(name) != attributes[0][name] for other in attributes)
    ]
    labels = []
    for setup, run_attributes in zip(setups, attributes, strict=True):
        faults = [fault for fault in setup.faults if not all(fault in other.faults for other in setups)]
        baseline_label = ["no faults" if not setup.faults else "original faults"] * any(
            other.faults != setup.faults for other in setups
        )
        labels.append(
            ", ".join(
                [
                    *(faults or baseline_label),
                    *(f"{name}={run_attributes.get(name)}" for name in varying_names),
                ]
            )
        )
    return (
        labels
        if len(set(labels)) == len(labels)
        else [f"run {i + 1} {label}".strip() for i, label in enumerate(labels)]
    )
