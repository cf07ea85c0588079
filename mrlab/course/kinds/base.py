"""The `Kind` base class, and the simplest kind: a plain function."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass, fields, replace
from typing import Any

from mrlab.cluster.config import Cluster
from mrlab.course.model import Case, Mistake, Outcome, Variation
from mrlab.trace.run import Run

CLUSTER_SETTINGS = [field.name for field in fields(Cluster)]


class Kind(ABC):
    """`run` executes in a worker, with the learner's code. The other methods execute in the checker."""

    parts: tuple[str, ...] = ()  # the keywords that `check` needs
    optional: tuple[str, ...] = ()  # and those that it also accepts
    max_shrink_attempts = 80  # runs, to shrink one failing input

    @abstractmethod
    def run(self, data: Any, options: dict[str, Any]) -> tuple[Any, Run | None]:
        """Return the result for `data` as plain values, and its `Run`.

        `options` has the learner's parts and a variation's settings.
        """

    def variations(self, parts: Collection[str], data: Any) -> list[Variation]:
        """Return the variations for `parts`, the baseline first. Their names must not depend on `data`."""
        return Variation("plainly").repeats()

    def diagnose(self, case: Case) -> Mistake | None:
        """Return a more specific mistake for `case` than its variation's `mistake`, or None."""
        return None

    def bypassed(self, outcome: Outcome, parts: Collection[str]) -> str | None:
        """Return a reason if the engine was bypassed in `outcome`, a correct run on the largest input."""
        return None


@dataclass(frozen=True)
class Function(Kind):
    """The answer is one plain function. An input is its arguments, unless `call(function, data)` is given."""

    part: str = "function"
    call: Callable[[Any, Any], Any] | None = None

    @property
    def parts(self) -> tuple[str, ...]:  # type: ignore[override]
        return (self.part,)

    def run(self, data: Any, options: dict[str, Any]) -> tuple[Any, Run | None]:
        result = self.call(options[self.part], data) if self.call else options[self.part](*data)
        return list(result) if isinstance(result, Iterator) else result, None


def take_cluster(options: dict[str, Any]) -> Cluster:
    """Remove the cluster's settings, such as `faults` or `nodes`, from `options`, and return that cluster."""
    settings = {name: options.pop(name) for name in CLUSTER_SETTINGS if name in options}
    cluster = options.pop("cluster", None) or Cluster()
    return replace(cluster, **settings | {"executor": "inline", "clock": "virtual"})


def set_check_metadata(run: Run, **metadata: Any) -> None:
    """Store the plain values `metadata` in the trace of `run`, which the worker returns to the checker."""
    run.trace.setup.settings["judged"] = metadata


def get_check_metadata(run: Run | None) -> dict[str, Any]:
    """Return what `set_check_metadata` stored in `run`."""
    return run.trace.setup.settings.get("judged", {}) if run else {}


def count_records(data: Any) -> int:
    """Return the number of records in `data`, or a default of 12 for an input that is not a list or dict."""
    if isinstance(data, dict):
        return sum(map(count_records, data.values()))
    return len(data) if isinstance(data, list) else 12
