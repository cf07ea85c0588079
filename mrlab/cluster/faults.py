"""Ways to break a cluster. Pass them as `Cluster(faults=[...])`, or to `run.what_if(...)`."""

from dataclasses import dataclass, fields

from mrlab.errors import UsageError
from mrlab.validation import set_frozen_fields, validate_integer, validate_number

__all__ = ["Chaos", "Crash", "Fail", "Fault", "Preempt", "Preemption", "Straggler"]

_LIMITS = {"at": (0.0,), "slowdown": (1.0, 1e6), "progress": (0.0, 1.0), "rate_per_hour": (0.0,)}


@dataclass(frozen=True, repr=False)
class Fault:
    def __post_init__(self) -> None:
        for name, value in vars(self).items():
            if value is not None and name in _LIMITS:
                set_frozen_fields(self, **{name: validate_number(name, value, *_LIMITS[name])})
            elif value is not None and name == "node":
                set_frozen_fields(self, node=validate_integer(name, value, 0))
            elif value is not None and not isinstance(value, str):
                raise UsageError(f'{name} must name a task, such as "map-1", not {value!r}.')
        if example := self._get_usage_example():
            raise UsageError(f"{self!r} does not say what should happen and when. Try {example}.")

    def __repr__(self) -> str:
        fields_set = [(f.name, getattr(self, f.name)) for f in fields(self)]
        return f"{type(self).__name__}({', '.join(f'{n}={v!r}' for n, v in fields_set if v is not None)})"

    def _get_usage_example(self) -> str | None:
        return None

    @property
    def task_name(self) -> str | None:
        return next((value for value in vars(self).values() if isinstance(value, str)), None)


@dataclass(frozen=True, repr=False)
class Crash(Fault):
    """A node stops for good, `at` a time or just `after` a task finishes. Its disk is lost with it.

    With `after` and no `node`, the node that ran that task crashes.
    """

    node: int | None = None
    at: float | None = None
    after: str | None = None

    def _get_usage_example(self) -> str | None:
        is_valid = self.at is None if self.after else self.node is not None and self.at is not None
        return None if is_valid else 'Crash(node=1, at=2.0) or Crash(node=1, after="map-1")'


@dataclass(frozen=True, repr=False)
class Straggler(Fault):
    """A node becomes `slowdown` times slower, from the start or `at` a time.

    With `task` and no `node`, the node that first runs that task becomes slow as it does.
    """

    node: int | None = None
    slowdown: float = 10.0
    at: float | None = None
    task: str | None = None

    def _get_usage_example(self) -> str | None:
        is_valid = self.node is None and self.at is None if self.task else self.node is not None
        return None if is_valid else 'Straggler(node=2, slowdown=10) or Straggler(task="map-1", slowdown=10)'


@dataclass(frozen=True, repr=False)
class Preempt(Fault):
    """A `task`'s first attempt is killed when it has read the fraction `progress` of its input (0.5).

    With `node` and `at` instead, whatever that node is running at that time is killed.
    """

    task: str | None = None
    progress: float | None = None
    node: int | None = None
    at: float | None = None

    def _get_usage_example(self) -> str | None:
        timed = (self.node is not None, self.at is not None)
        is_valid = not any(timed) if self.task else all(timed) and self.progress is None
        return None if is_valid else 'Preempt(task="map-1", progress=0.5) or Preempt(node=1, at=2.0)'


@dataclass(frozen=True, repr=False)
class Fail(Fault):
    """The process of a `task`'s first attempt dies partway. Unlike a kill, this counts towards the limit."""

    task: str
    progress: float = 0.5


@dataclass(frozen=True, repr=False)
class Preemption(Fault):
    """Any attempt may be preempted at any moment, on average this often for each hour that it runs."""

    rate_per_hour: float = 0.05


@dataclass(frozen=True, repr=False)
class Chaos(Fault):
    """A survivable mix of every kind, aimed at tasks that the cluster's seed chooses."""
