"""Snapshots of functions, which capture the current values of their closure and global variables.

A lost partition may be recomputed after those variables have changed, and must produce the same records.
"""

import pickle
from functools import cached_property
from typing import Any

from mrlab.dataflow.call_site import CallSite
from mrlab.dataflow.hashing import stable_hash
from mrlab.errors import ShippingError
from mrlab.serialization.snapshot_serializer import deserialize_snapshot, serialize_snapshot


class SharedVariable:
    """Base class of broadcast variables and accumulators, which a snapshot references without copying."""


class DriverOnly:
    """Base class of the objects that cannot be serialized into a task: RDDs and contexts."""

    def __reduce__(self) -> Any:
        subject = "an RDD" if type(self).__name__ == "RDD" else "the context"
        raise UsedInTaskError(f"it uses {subject} inside a task")


class UsedInTaskError(ShippingError):
    """A task's closure references an RDD or a context."""


class FunctionSnapshot:
    """A serialized function. Classes are referenced and not embedded, so a task has one copy of each."""

    def __init__(self, function: Any, call_site: CallSite) -> None:
        try:
            self.data, self.references = serialize_snapshot(function, SharedVariable, stable_hash)
        except UsedInTaskError as error:
            raise call_site.make_error(
                ShippingError,
                f"The function given to {call_site.operator} cannot run: {error}.",
                "Only the driver can create RDDs and run actions; a task reads only its own partition.\n"
                "Try a join, or collect the smaller dataset first and share it with sc.broadcast(...).",
                code="dataset-inside-task",
            ) from None
        except (TypeError, ValueError, AttributeError, RecursionError, pickle.PicklingError) as error:
            raise call_site.make_error(
                ShippingError,
                f"The function given to {call_site.operator} cannot be sent to a worker: {error}.",
                "Each task gets a copy of everything that its code uses, and an open file, a lock or a "
                "connection cannot be copied.\nTry creating it inside a function given to mapPartitions.",
            ) from None

    def __reduce__(self) -> Any:
        return LazyFunction, (self.data, self.references)


class LazyFunction:
    """A snapshot inside a task.

    It is deserialized on its first call, because a task may call few of its stage's functions.
    """

    def __init__(self, data: bytes, references: list[Any]) -> None:
        self.data, self.references = data, references

    def __call__(self, *arguments: Any) -> Any:
        return self._function(*arguments)

    @cached_property
    def _function(self) -> Any:
        return deserialize_snapshot(self.data, self.references)
