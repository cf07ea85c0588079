"""`Feedback`, the result of `check` and `audit`."""

import pprint
import textwrap
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from mrlab.course.kinds.base import CLUSTER_SETTINGS
from mrlab.course.model import Case, Outcome, Variation
from mrlab.display import render_report
from mrlab.trace.run import Run

PASSED, FAILED, NOT_STARTED = "passed", "not passed", "not started"
MAX_DISPLAYED_CHARACTERS = 600


@dataclass(frozen=True)
class LabeledResult:
    """One of the two results that feedback displays side by side."""

    label: str
    result: Any = None
    error: str = ""
    run: Run | None = None

    @classmethod
    def from_outcome(
        cls, subject: str, variation: Variation, outcome: Outcome, shows_written_files: bool = False
    ) -> LabeledResult:
        lines = [f"{file}: {line}" for file, lines in outcome.written_files.items() for line in lines]
        label = f"{'Written outside the job' if shows_written_files else subject}, run {variation.name}"
        settings = [f"{name}={value!r}" for name, value in variation.settings.items() if name != "probe"]
        label += f" ({', '.join(settings)})" if settings else ""
        return cls(label, lines if shows_written_files else outcome.result, outcome.error, outcome.run)


@dataclass(frozen=True, repr=False)
class Feedback:
    title: str
    status: str
    summary: str
    mistake: str | None = None
    input: Any = None  # the smallest failing input found
    sides: tuple[LabeledResult, ...] = ()
    code: str = ""  # that reproduces the failure
    printed: str = ""
    hints: tuple[str, ...] = ()
    notes: tuple[str, ...] = ()
    earned: Mapping[str, bool] = field(default_factory=dict)  # for each aspect that the exercise has
    run: Run | None = None  # the failed run, or else the last one

    @property
    def passed(self) -> bool:
        return self.status == PASSED

    def __bool__(self) -> bool:
        return self.passed

    @property
    def heading(self) -> str:
        return f"{self.title.rstrip('?!.:')}: {self.status}"

    @property
    def headline(self) -> str:
        return self.heading + (f" ({self.mistake})" if self.mistake else "")

    def __str__(self) -> str:
        blocks = [("Input", format_value(self.input))] if self.input is not None else []
        blocks += [(side.label, side.error or format_value(side.result)) for side in self.sides]
        blocks += [("It printed", self.printed[:MAX_DISPLAYED_CHARACTERS]), ("To see it yourself", self.code)]
        details = [f"{label}:\n{textwrap.indent(text.rstrip(), '    ')}" for label, text in blocks if text]
        return "\n".join([self.headline, self.summary, *self.notes, *details])

    __repr__ = __str__

    def _ipython_display_(self) -> None:
        render_report(self)


def format_value(value: Any) -> str:
    """Pretty-print `value`, truncated to `MAX_DISPLAYED_CHARACTERS`."""
    text = pprint.pformat(value, width=100, compact=True, sort_dicts=False)
    return text if len(text) <= MAX_DISPLAYED_CHARACTERS else f"{text[:MAX_DISPLAYED_CHARACTERS]} ..."


def compare_with_baseline(case: Case, baseline: Variation, subject: str) -> tuple[LabeledResult, ...]:
    """Return the results of `case` under `baseline` and under its own variation, labeled with `subject`."""
    assert case.baseline is not None
    pairs = (baseline, case.baseline), (case.variation, case.outcome)
    return tuple(
        LabeledResult.from_outcome(subject, variation, outcome, case.has_duplicate_writes)
        for variation, outcome in pairs
    )


def format_reproduction_code(
    case: Case, part_names: Mapping[str, str], call: str, data: str, wrap_cluster: bool = False
) -> str:
    """Return code that repeats the run of `case` by passing `data` and `part_names` to `call`.

    With `wrap_cluster`, cluster settings are passed as `cluster=Cluster(...)`.
    """
    variation = case.variation
    options = {role: name for role, name in part_names.items() if role != "cluster"}
    options |= {name: repr(value) for name, value in variation.settings.items() if name != "probe"}
    if wrap_cluster and (
        cluster_arguments := [f"{n}={options.pop(n)}" for n in CLUSTER_SETTINGS if n in options]
    ):
        options["cluster"] = f"Cluster({', '.join(cluster_arguments)})"
    arguments = ", ".join(["data", *(f"{name}={value}" for name, value in options.items())])
    lines = [f"from mrlab import {'Cluster, ' * ('cluster' in options)}{call.partition('.')[0]}"]
    lines += ["from mrlab.faults import *"] if "faults" in variation.settings else []
    if variation.seed:
        lines = ["import random", *lines, f"random.seed({variation.seed})"]
    if variation.hash_seed:
        lines.append(f"# in a Python that was started with PYTHONHASHSEED={variation.hash_seed}")
    return "\n".join([*lines, f"data = {data}", f"{call}({arguments})"])
