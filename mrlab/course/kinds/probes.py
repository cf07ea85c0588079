"""Probes rerun a job under semantics that its author may have assumed, to confirm a diagnosis."""

import sys
from collections.abc import Callable, Iterator
from inspect import isfunction
from typing import Any

from mrlab import mapreduce
from mrlab.cluster.config import Cluster
from mrlab.errors import JobFailed, UsageError
from mrlab.shuffle.keys import normalize_key
from mrlab.trace.run import Run

SHARED_VARIABLES, REREADABLE_VALUES = "shared variables", "values that can be reread"

# Tasks get copies of the user's variables, but not of this module's.
_functions: dict[str, Callable[..., Any]] = {}
_resumed: list[bool] = []


def run_probe(probe: str, options: dict[str, Any], cluster: Cluster) -> tuple[Any, Run]:
    """Return the output and `Run` of the job in `options` on `cluster`, under the semantics of `probe`.

    Raises `UsageError` if the job resumes a partly read iterator, because the probe then does not apply.
    """
    _resumed.clear()
    for role in ("mapper", "reducer", "combiner"):
        if isfunction(function := options.get(role)):
            if probe == SHARED_VARIABLES:
                _functions[role], options[role] = function, SharedFunction(role)
            elif role != "mapper":
                options[role] = RewindingReducer(function)
    run = mapreduce.run(**options, cluster=cluster)
    if _resumed:
        raise UsageError("The code resumes a partly read iterator, so it does not assume a second pass.")
    return run.output, run


class SharedFunction:
    """Calls the function for `role` without copying it, so that all tasks share its variables."""

    def __init__(self, role: str) -> None:
        self.role = role

    def __call__(self, *arguments: Any) -> Any:
        return _functions[self.role](*arguments)


class RewindingReducer:
    def __init__(self, function: Callable[..., Any]) -> None:
        self.function = function

    def __call__(self, key: Any, values: Iterator[Any]) -> Any:
        return self.function(key, RewindableIterator(list(values)))


class RewindableIterator:
    """An iterator that restarts when, after exhaustion, it is iterated from a new call site."""

    def __init__(self, values: list[Any]) -> None:
        self.values, self.position, self.is_exhausted = values, 0, False
        self.readers: set[tuple[Any, int]] = set()

    def __iter__(self) -> RewindableIterator:
        caller = sys._getframe(1)
        # A generator expression calls this twice: when it is created, and when it starts.
        if (reader := (caller.f_code, caller.f_lasti)) not in self.readers:
            self.readers.add(reader)
            if self.is_exhausted:
                self.position, self.is_exhausted = 0, False
            elif self.position:
                _resumed.append(True)
        return self

    def __next__(self) -> Any:
        self.is_exhausted = self.position == len(self.values)
        if self.is_exhausted:
            raise StopIteration
        self.position += 1
        return self.values[self.position - 1]


def validate_group_partitioning(run: Run, group_key: Callable[[Any], Any]) -> None:
    """Raise `JobFailed` if keys with an equal `group_key` went to different reducers in `run`."""
    first_occurrences: dict[Any, tuple[Any, str | None]] = {}
    for event in run.trace.select("reduce"):
        for key, _ in event.data.get("groups", []):
            first_key, task = first_occurrences.setdefault(normalize_key(group_key(key)), (key, event.task))
            if task != event.task:
                message = f"{first_key!r} and {key!r} are one group, but went to {task} and {event.task}."
                raise JobFailed(message, run, "PartedGroup", code="wrong-partition-key")
