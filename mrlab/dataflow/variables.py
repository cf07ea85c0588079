"""Shared variables: a broadcast variable sends a value to tasks, and an accumulator aggregates theirs."""

import copy
from typing import Any, Self

from mrlab.dataflow.operator_context import active_context
from mrlab.dataflow.snapshots import SharedVariable
from mrlab.errors import UsageError
from mrlab.runtime.tasks import TaskMetrics
from mrlab.storage.records import Extent
from mrlab.trace import event_kinds


class Broadcast(SharedVariable):
    """A read-only value that is stored once for all tasks. Each attempt deserializes its own copy."""

    def __init__(
        self, variable_id: int, extent: Extent, value: Any = None, file_owner: object = None
    ) -> None:
        self._id, self._extent, self._value, self._file_owner = variable_id, extent, value, file_owner
        self._destroyed = False

    @property
    def value(self) -> Any:
        """The broadcast value."""
        operator_context = active_context.get(None)
        if operator_context is None:
            return self._value
        if self._id not in operator_context.variables:
            size = self._extent.size
            operator_context.variables[self._id] = operator_context.context.serializer.loads(
                self._extent.read_bytes()
            )
            operator_context.context.record_step(
                event_kinds.VARIABLE, TaskMetrics(replicated_bytes=size), 0, size, variable=self._id
            )
            operator_context.context.counters["BROADCAST_BYTES"] += size
        return operator_context.variables[self._id]

    def unpersist(self, blocking: bool = False) -> None:
        """Do nothing: workers retain no copy between attempts. `blocking` is ignored."""

    def destroy(self, blocking: bool = False) -> None:
        """Make any later serialization of this variable raise `UsageError`. `blocking` is ignored."""
        self._destroyed = True

    def __reduce__(self) -> Any:
        if self._destroyed:
            raise UsageError("it uses a broadcast variable that has been destroyed")
        return Broadcast, (self._id, self._extent)


class AccumulatorParam:
    """Defines how an accumulator's values are added. The base class adds numbers."""

    def zero(self, value: Any) -> Any:
        """Return the identity element for the type of `value`."""
        return type(value)()

    def addInPlace(self, value1: Any, value2: Any) -> Any:
        """Return the sum of `value1` and `value2`. An override may modify `value1`."""
        return value1 + value2


class Accumulator(SharedVariable):
    """A variable that tasks can add to, and that only the driver can read."""

    def __init__(self, aid: int, value: Any, accum_param: AccumulatorParam) -> None:
        self.aid, self.accum_param, self._value = aid, accum_param, value

    @property
    def value(self) -> Any:
        """The accumulated value. Raises `UsageError` inside a task."""
        _require_driver()
        return self._value

    @value.setter
    def value(self, value: Any) -> None:
        _require_driver()
        self._value = value

    def add(self, term: Any) -> None:
        """Add `term`. Inside a task, the driver applies the update when the job succeeds."""
        if operator_context := active_context.get(None):
            updates = operator_context.accumulator_updates
            total = updates[self.aid] if self.aid in updates else copy.deepcopy(self._value)
            updates[self.aid] = self.accum_param.addInPlace(total, term)
        else:
            self._value = self.accum_param.addInPlace(self._value, term)

    def __iadd__(self, term: Any) -> Self:
        self.add(term)
        return self

    def __reduce__(self) -> Any:
        return Accumulator, (self.aid, self.accum_param.zero(self._value), self.accum_param)

    def __str__(self) -> str:
        return str(self._value)

    def __repr__(self) -> str:
        return f"Accumulator<id={self.aid}, value={self._value}>"


def _require_driver() -> None:
    if active_context.get(None):
        raise UsageError(
            "A task can add to an accumulator, but cannot read or set it: it has only its own updates.",
            hint="Try reading .value in the driver, after an action.",
        )
