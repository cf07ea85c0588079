"""Aggregators: global values that vertices contribute to in one superstep and read in the next."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from mrlab.errors import UsageError
from mrlab.pregel.routing import Combiner, make_none_result_error
from mrlab.serialization.record_serializer import RecordSerializer
from mrlab.shuffle.values import copy_value


@dataclass(frozen=True)
class Sticky:
    """An aggregator that accumulates across supersteps. An ordinary one is reset in each superstep."""

    combine: Combiner

    def __call__(self, one: Any, other: Any) -> Any:
        return self.combine(one, other)


@dataclass
class StepInfo:
    """The global state that the master broadcasts before a superstep.

    A checkpoint stores it as a pickle, so its class and field names count towards `CHECKPOINT_BYTES`.
    """

    vertices: int
    aggregated: dict[str, Any] = field(default_factory=dict)
    halted: bool = False


class Aggregators:
    """The aggregated values of the previous superstep, and the running totals of the current one."""

    def __init__(
        self,
        functions: Mapping[str, Combiner],
        previous_values: Mapping[str, Any],
        serializer: RecordSerializer,
    ) -> None:
        self.functions, self.previous_values, self.serializer = functions, previous_values, serializer
        self.totals: dict[str, Any] = {}

    def add_value(self, name: str, value: Any) -> None:
        """Combine a copy of `value` into the total of aggregator `name`."""
        value = copy_value(value, self.serializer)
        if name in self.totals:
            combined = self.functions[name](self.totals[name], value)
            if combined is None and value is not None and self.totals[name] is not None:
                raise make_none_result_error(f"aggregator {name!r}")
            value = combined
        else:
            self.check_name(name)
        self.totals[name] = value

    def get_value(self, name: str, default: Any) -> Any:
        """Return a copy of the previous superstep's value of aggregator `name`, or `default`."""
        if name in self.previous_values:
            return copy_value(self.previous_values[name], self.serializer)
        self.check_name(name)
        return default

    def check_name(self, name: str) -> None:
        """Raise `UsageError` if the job has no aggregator called `name`."""
        if name not in self.functions:
            available = f"only {', '.join(map(repr, self.functions))}" if self.functions else "nor any other"
            raise UsageError(
                f"This job has no aggregator named {name!r}, {available}.",
                hint=f"Declare it with a combine function, such as aggregators={{{name!r}: operator.add}}",
            )
