"""The array form of a vertex program: one call for all of a worker's active vertices, in NumPy."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from mrlab.errors import ShapeError, UsageError
from mrlab.pregel.arrays import Array, concatenate_ranges, find_run_starts
from mrlab.pregel.checked_arrays import as_checked, as_unchecked, check_float_conversion, pack_numbers
from mrlab.pregel.inbox import Inbox
from mrlab.pregel.vertex import VertexBase, make_return_value_error


@dataclass
class Messages:
    """Message `i` has the value `values[i]`, and is for the vertex at position `to[i]` of the arrays."""

    to: Array
    values: Array
    vertex_count: int

    def sum(self) -> Array:
        """Return the sum of each vertex's messages."""
        return self.reduce(np.add, 0)

    def min(self, default: Any = np.inf) -> Array:
        """Return each vertex's minimum message, or `default` if it has none."""
        return self.reduce(np.minimum, default)

    def max(self, default: Any = -np.inf) -> Array:
        """Return each vertex's maximum message, or `default` if it has none."""
        return self.reduce(np.maximum, default)

    def reduce(self, combine: np.ufunc, default: Any) -> Array:
        """Reduce each vertex's messages with `combine`, or return `default` (a scalar or an array)."""
        result: Array
        if not len(self.to):
            result = np.array(np.broadcast_to(default, np.shape(default) or self.vertex_count))
        else:
            starts, combined = find_run_starts(self.to), self.values
            if len(starts) < len(self.to):
                combined = combine.reduceat(as_checked(combined), starts)
            combined, default = np.asarray(combined), as_unchecked(default)
            dtype = np.result_type(self.values.dtype, combined, default)
            result = np.empty((self.vertex_count, *combined.shape[1:]), dtype)
            if result.dtype.kind == "f":
                check_float_conversion(combined)
            result[:] = default
            result[self.to[starts]] = combined
        return as_checked(result)


class OutEdges(NamedTuple):
    source: Array  # positions in the vertices' arrays
    target: Array  # ids
    weight: Array


class Vertices(VertexBase):
    """Like a `Vertex`, but `id`, `value` and `out_degree` are arrays. `where=` takes a mask of vertices."""

    value: Array
    _active: Array
    _halted: Array

    def __len__(self) -> int:
        return len(self._active)

    def __setattr__(self, name: str, value: Any) -> None:
        if not name.startswith("_") and name not in ("value", "superstep", "num_vertices"):
            raise UsageError(
                f"An array program cannot assign vertices.{name}. Only vertices.value is stored."
            )
        super().__setattr__(name, value)

    @cached_property
    def id(self) -> Array:
        ids = self._partition.get_ids(self._active)
        # NumPy converts a mix of int64 and uint64 values to floats, which would round the ids.
        if set(map(type, ids)) == {int} and (packed := np.array(ids.tolist())).dtype.kind != "f":
            ids = as_checked(packed)
        return ids

    @property
    def out_degree(self) -> Array:
        degrees: Array = as_checked(self._partition.edges.degrees[self._active].astype(np.int64, copy=False))
        return degrees

    @cached_property
    def edges(self) -> OutEdges:
        edges, edge_indexes = self._partition.edges, self._edge_indexes
        weights = (
            np.ones(len(edge_indexes), np.int64) if edges.weights is None else edges.weights[edge_indexes]
        )
        return OutEdges(
            self._edge_sources,
            self._partition.graph_reader.ids[edges.targets[edge_indexes]],
            as_checked(weights),
        )

    def aggregate(self, name: str, value: Any) -> None:
        """Contribute to an aggregator. A NumPy integer becomes a Python integer, which cannot overflow."""
        super().aggregate(name, int(value) if isinstance(value, np.integer) else as_unchecked(value))

    def send_to_neighbors(self, messages: Any, where: Any = True) -> None:
        """Send each vertex's element of `messages` along all its out-edges, for the vertices in `where`."""
        is_selected = self._make_mask(where)
        self._outbox.add_broadcasts(
            self._active[is_selected], self._broadcast_to_vertices("message", messages)[is_selected]
        )

    def send_along_edges(self, messages: Any, where: Any = True) -> None:
        """Send one element of `messages` along each of `edges`, for the source vertices in `where`."""
        is_selected, edge_indexes = self._make_mask(where)[self._edge_sources], self._edge_indexes
        messages = _broadcast_values("message", messages, len(edge_indexes), "edges")[is_selected]
        senders = self._active[self._edge_sources[is_selected]]
        self._outbox.add_by_index(senders, self._partition.edges.targets[edge_indexes[is_selected]], messages)

    def send(self, targets: Any, messages: Any, where: Any = True) -> None:
        """Send each vertex's element of `messages` to its id in `targets`, for the vertices in `where`."""
        is_selected = self._make_mask(where)
        ids = self._broadcast_to_vertices("target", targets)[is_selected].tolist()
        self._outbox.add_by_id(
            self._active[is_selected], ids, self._broadcast_to_vertices("message", messages)[is_selected]
        )

    def vote_to_halt(self, where: Any = True) -> None:
        """Deactivate the vertices in `where` until they receive a message."""
        self._halted |= self._make_mask(where)

    def run_program(
        self, compute: Callable[..., Any], active: Array, old_values: Array, inbox: Inbox
    ) -> tuple[Array, Array]:
        """Call `compute` once for all `active` slots. Return the new values and the halt votes."""
        self._active, self._halted = active, np.zeros(len(active), bool)
        self.value = as_checked(old_values)
        values = pack_numbers(inbox.messages.tolist()) if inbox.messages.dtype == object else inbox.messages
        are_all_active = len(active) == self._partition.size
        messages = Messages(
            inbox.slots if are_all_active else np.searchsorted(active, inbox.slots),
            as_checked(values),
            len(active),
        )
        if (result := compute(self, messages)) is not None:
            raise make_return_value_error(compute, result)
        return self._broadcast_to_vertices("value", self.value), self._halted

    @cached_property
    def _edge_indexes(self) -> Array:
        return concatenate_ranges(self._partition.edges.offsets[self._active], np.asarray(self.out_degree))

    @cached_property
    def _edge_sources(self) -> Array:
        return np.repeat(np.arange(len(self)), np.asarray(self.out_degree))

    def _broadcast_to_vertices(self, noun: str, values: Any) -> Array:
        return _broadcast_values(noun, values, len(self), "active vertices")

    def _make_mask(self, where: Any) -> Array:
        if (mask := self._broadcast_to_vertices("True or False", where)).dtype != bool or mask.ndim > 1:
            raise ShapeError(f"where= takes True or False for each vertex, not an array of {mask.dtype}.")
        return mask


def _broadcast_values(noun: str, values: Any, count: int, element_noun: str) -> Array:
    """Return `values` as an array of `count` elements or rows, repeating a scalar."""
    array = pack_numbers(values) if isinstance(values, list) else np.asarray(values)
    if not array.ndim:
        return np.full(count, array)
    if len(array) != count:
        raise ShapeError(
            f"The array has {len(array):,} elements, but needs one {noun} for each of "
            f"{count:,} {element_noun}.",
            hint="To act for only some vertices, keep the array whole and pass where=.",
        )
    return array
