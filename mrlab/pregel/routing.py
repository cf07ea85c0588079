"""Sort and combine messages by target vertex, which is the Pregel engine's shuffle."""

import operator
from collections.abc import Callable
from functools import cached_property
from itertools import accumulate
from types import NoneType
from typing import Any

import numpy as np

from mrlab.errors import ShapeError
from mrlab.pregel.arrays import Array, argsort_stable, find_run_starts, take_copies
from mrlab.pregel.checked_arrays import as_checked
from mrlab.serialization.record_serializer import RecordSerializer

type Combiner = Callable[[Any, Any], Any]
UFUNC_EQUIVALENTS = (
    (operator.add, np.add),
    (min, np.minimum),
    (max, np.maximum),
)  # for numeric arrays


class MessageRouting:
    """Message `i` carries payload `payload_indexes[i]` to vertex `targets[i]`. Targets are sorted.

    The indirection lets a vertex send one payload to many neighbours without copying it.
    """

    def __init__(self, targets: Array, payload_indexes: Array) -> None:
        order = argsort_stable(targets)
        self.targets, self.payload_indexes = targets[order], payload_indexes[order]

    @cached_property
    def starts(self) -> Array:
        """The index of each target's first message."""
        return find_run_starts(self.targets)

    @cached_property
    def distinct_targets(self) -> Array:
        distinct_targets: Array = self.targets[self.starts]
        return distinct_targets

    @cached_property
    def group_indexes(self) -> Array:
        """For each message, the index of its target in `distinct_targets`."""
        return np.repeat(np.arange(len(self.starts)), np.diff(self.starts, append=len(self.targets)))

    def combine_messages(self, payloads: Array, combiner: Combiner, serializer: RecordSerializer) -> Array:
        """Reduce `payloads` with `combiner`, and return one message for each distinct target.

        >>> routing = MessageRouting(targets=np.array([7, 3, 7]), payload_indexes=np.array([0, 1, 2]))
        >>> sums = routing.combine_messages(np.array([10, 20, 30]), np.add, RecordSerializer())
        >>> routing.distinct_targets.tolist(), sums.tolist()
        ([3, 7], [20, 40])
        """
        messages = take_copies(payloads, self.payload_indexes, serializer)
        if len(messages) == len(self.starts):
            return messages
        ufunc = next(
            (equivalent for function, equivalent in UFUNC_EQUIVALENTS if function is combiner), combiner
        )
        if ufunc is np.add and messages.dtype == float and messages.ndim == 1:
            return np.bincount(self.group_indexes, messages)  # faster than reduceat for small groups
        if messages.dtype != object and isinstance(ufunc, np.ufunc):
            return np.asarray(ufunc.reduceat(as_checked(messages), self.starts))
        with np.errstate(all="ignore"):  # NumPy's warnings do not apply to the combiner's Python arithmetic
            combined: Array = np.frompyfunc(combiner, 2, 1).reduceat(messages.astype(object), self.starts)
        if contains_none(combined) and not contains_none(messages):
            raise make_none_result_error("combiner")
        return combined


def contains_none(values: Array) -> bool:
    return NoneType in map(type, values.flat)


def make_none_result_error(role: str) -> ShapeError:
    return ShapeError(f"The {role} returned None. It must return the combination of its two arguments.")


def merge_batches(batches: list[tuple[Array, Array, Array]]) -> tuple[MessageRouting, Array]:
    """Return the routing and the payloads of `batches`, each `(targets, payload_indexes, payloads)`."""
    targets, payload_indexes, payloads = zip(*batches, strict=True)
    shifts = accumulate(map(len, payloads), initial=0)
    shifted = [indexes + shift for indexes, shift in zip(payload_indexes, shifts, strict=False)]
    return MessageRouting(np.concatenate(targets), np.concatenate(shifted)), np.concatenate(payloads)
