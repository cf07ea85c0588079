"""Reports on runs. `RunT` is `Run`; it is a type parameter because `Run` imports this module."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from mrlab.trace.events import Trace


@dataclass(frozen=True)
class PlayerReport[RunT]:
    """One run in the player, with the arguments of `Run.show`."""

    run: RunT
    at: str | float | None
    view: str | None
    reveal: bool


@dataclass(frozen=True)
class PanelReport[RunT]:
    """One run in the player, with sliders that run the job again."""

    run: RunT


@dataclass(frozen=True)
class ExportReport[RunT]:
    """A run and its forks as a page or an image file, with the arguments of `Run.save`."""

    run: RunT
    path: Path
    forks: Iterable[RunT]
    options: Mapping[str, Any]


@dataclass(frozen=True)
class ComparisonReport[RunT]:
    """Several runs on one time axis."""

    runs: Sequence[RunT]
    labels: Sequence[str]


@dataclass(frozen=True)
class JoinComparisonReport[RunT]:
    """For each join strategy, its run or the reason why it rejected the inputs."""

    outcomes: dict[str, RunT | str]


@dataclass(frozen=True)
class QueryPlanReport:
    """A query's plan, as recorded in `Setup.settings`. `trace` is None if the query has not run."""

    settings: Mapping[str, Any]
    trace: Trace | None = None
