"""Validate a release with a job that joins it to the previous release by key and counts the differences."""

import math
import os
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, fields
from functools import partial
from numbers import Real
from pathlib import Path
from typing import Any

from mrlab import mapreduce
from mrlab.cluster.config import Cluster
from mrlab.display import render_html
from mrlab.errors import Error, InputError, ShapeError
from mrlab.runtime.task_context import task
from mrlab.serving.table import Table, read_pairs
from mrlab.shuffle.values import validate_pair
from mrlab.trace.reports.serving import CheckReport, VerdictReport
from mrlab.trace.run import Run
from mrlab.validation import validate_number

MAX_EXAMPLES = 3  # of each kind of difference
CHECK_DESCRIPTIONS = {
    "lost": "{} of the old keys are gone",
    "gained": "{} of the new keys were not there before",
    "changed": "{} of the remaining keys have another value",
    "drift": "the total of the values moved by {}",
}


@dataclass
class Verdict:
    """The result of `Monitor.compare`: each check's measured fraction and limit, with example keys."""

    fractions: dict[str, float]  # lost, gained, changed and drift
    limits: dict[str, float | None]
    keys: tuple[int, int]  # old and new
    totals: tuple[float, float]
    examples: list[tuple[str, Any, list[Any], list[Any]]]  # kind, key, old values and new values
    run: Run

    @property
    def failed_checks(self) -> list[str]:
        return [
            name
            for name, limit in self.limits.items()
            if limit is not None and not self.fractions[name] <= limit
        ]

    @property
    def passed(self) -> bool:
        return not self.failed_checks

    @property
    def reasons(self) -> list[str]:
        return [
            f"{self.describe_check(name)}, and the limit is {self.limits[name]:.0%}"
            for name in self.failed_checks
        ]

    def describe_check(self, name: str) -> str:
        return CHECK_DESCRIPTIONS[name].format(f"{self.fractions[name]:.1%}".replace(".0%", "%"))

    def __bool__(self) -> bool:
        return self.passed

    def __repr__(self) -> str:
        return "\n  ".join(["Passed." if self.passed else "Held back:", *self.reasons])

    def _repr_html_(self) -> str:
        checks = [
            CheckReport(
                name, self.fractions[name], limit, name not in self.failed_checks, self.describe_check(name)
            )
            for name, limit in self.limits.items()
        ]
        return render_html(VerdictReport(self.passed, checks, self.keys, self.totals, self.examples))


class ReleaseHeld(Error):
    """The monitor rejected `version`, so the previous version is still served. `verdict` has the details."""

    def __init__(self, verdict: Verdict, version: int) -> None:
        super().__init__(
            f"Version {version} was held back: {'; '.join(verdict.reasons)}.",
            hint=f"The old version is still served. If the change is intended, call swap({version}).",
        )
        self.verdict, self.version = verdict, version


def get_magnitude(value: Any) -> float:
    """Return the contribution of `value` to the total: a number's value, a collection's length, or 1.

    None contributes 0.
    """
    if isinstance(value, Real):
        return float(value)
    if isinstance(value, str):  # from a part file, where numbers are text
        try:
            return float(value) if any(map(str.isdigit, value)) else 1
        except ValueError:
            return 1
    return len(value) if hasattr(value, "__len__") else value is not None


class DifferenceReducer:
    """Counts the keys by kind of difference, and yields a few examples and the two totals."""

    def setup(self) -> None:
        self.totals, self.example_counts = [0.0, 0.0], dict.fromkeys(("lost", "gained", "changed"), 0)

    def reduce(self, key: Any, tagged: Iterator[tuple[int, Any]]) -> Iterator[Any]:
        old, new = sides = list[Any](), list[Any]()
        for side, value in tagged:
            sides[side].append(value)
            self.totals[side] += get_magnitude(value)
        kind = (
            "gained"
            if not old
            else "lost"
            if not new
            else "same"
            if _are_same_values(old, new)
            else "changed"
        )
        task().count(kind)
        if self.example_counts.get(kind, MAX_EXAMPLES) < MAX_EXAMPLES:
            self.example_counts[kind] += 1
            yield kind, key, old[:MAX_EXAMPLES], new[:MAX_EXAMPLES]

    def cleanup(self) -> Iterator[Any]:
        yield "totals", *self.totals


def _are_same_values(old: list[Any], new: list[Any]) -> bool:
    return old == new or sorted(map(repr, old)) == sorted(map(repr, new))


@dataclass(frozen=True)
class Monitor:
    """Limits on the difference between consecutive releases, as fractions. None disables a check.

    lost     the fraction of old keys that are missing from the new release
    gained   the fraction of new keys that are missing from the old release
    changed  the fraction of common keys whose value differs
    drift    the relative change in the total of the values
    """

    lost: float | None = 0.1
    gained: float | None = 0.5
    changed: float | None = None
    drift: float | None = 0.25

    def __post_init__(self) -> None:
        for name, limit in self.limits.items():
            if limit is not None:
                validate_number(
                    f"{name} (a fraction, such as 0.1)", limit, 0, math.inf if name == "drift" else 1
                )

    @property
    def limits(self) -> dict[str, float | None]:
        return {field.name: getattr(self, field.name) for field in fields(self)}

    def compare(self, old: Any, new: Any, cluster: Cluster | None = None) -> Verdict:
        """Compare the releases `old` and `new` with a job on `cluster`, and return a `Verdict`.

        Each release is a `Table`, an output directory, a `Run`, a dict or a list of pairs.
        """
        sides = {"old": _resolve_input(old), "new": _resolve_input(new)}
        run = mapreduce.run(
            {name: source for name, (source, _) in sides.items()},
            {
                name: partial(_tag_with_side, side, parse_record)
                for side, (name, (_, parse_record)) in enumerate(sides.items())
            },
            DifferenceReducer,
            name="Compare two releases",
            cluster=cluster,
        )
        lost, gained, changed, same = (run.counters[kind] for kind in ("lost", "gained", "changed", "same"))
        old_total, new_total = (
            sum(record[side] for record in run if record[0] == "totals") for side in (1, 2)
        )
        keys = lost + changed + same, gained + changed + same
        fractions = {
            "lost": lost / max(1, keys[0]),
            "gained": gained / max(1, keys[1]),
            "changed": changed / max(1, changed + same),
            "drift": 0.0
            if new_total == old_total
            else abs(new_total - old_total) / abs(old_total)
            if old_total
            else math.inf,
        }
        examples = [
            record
            for kind in ("lost", "gained", "changed")
            for record in [example for example in run if example[0] == kind][:MAX_EXAMPLES]
        ]
        return Verdict(fractions, self.limits, keys, (old_total, new_total), examples, run)


def _resolve_input(release: Any) -> tuple[Any, Any]:
    """Return the job input for `release`, and the function that parses one of its records into pairs."""
    if isinstance(release, Table):
        return release.directory, read_pairs
    if isinstance(release, (str, os.PathLike)):
        try:
            return _resolve_input(Table(Path(release)))
        except InputError:
            return release, _split_line
    return list(release.items()) if isinstance(release, Mapping) else release, _validate_record


def _split_line(line: str) -> list[Any]:
    return [line.partition("\t")[::2]]


def _validate_record(record: Any) -> list[Any]:
    try:
        return [validate_pair(record)]
    except ShapeError:
        raise ShapeError(f"A monitor compares (key, value) pairs, and {record!r:.80} is not one.") from None


def _tag_with_side(side: int, parse_record: Any, record: Any) -> Iterator[tuple[Any, Any]]:
    for key, value in parse_record(record):
        yield key, (side, value)
