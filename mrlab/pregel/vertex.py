"""The `Vertex` API of a vertex program, and the loop that calls the program for each active vertex."""

import reprlib
from collections.abc import Callable
from typing import Any

import numpy as np

from mrlab.errors import ShapeError, UsageError
from mrlab.pregel.aggregators import Aggregators
from mrlab.pregel.arrays import Array, is_different, make_object_array
from mrlab.pregel.graph_partition import ADD_EDGE, ADD_VERTEX, REMOVE_EDGE, REMOVE_VERTEX
from mrlab.pregel.inbox import Inbox
from mrlab.pregel.outbox import Outbox
from mrlab.runtime.task_context import InputCursor
from mrlab.shuffle.values import IMMUTABLE, copy_value

MAX_SENDS = 20_000_000  # per call of the program, whose messages are buffered until it returns


def _make_send_limit_error() -> UsageError:
    return UsageError(
        f"One vertex has sent {MAX_SENDS:,} times in one superstep, which is the limit.",
        hint="Check the vertex program for an infinite loop.",
    )


class VertexBase:
    """The API that per-vertex programs and array programs have in common."""

    __slots__ = ("_aggregators", "_outbox", "_partition", "num_vertices", "superstep")

    def __init__(self, outbox: Outbox, aggregators: Aggregators, superstep: int, vertex_count: int) -> None:
        self._outbox, self._partition, self._aggregators = outbox, outbox.partition, aggregators
        self.superstep, self.num_vertices = superstep, vertex_count

    def aggregate(self, name: str, value: Any) -> None:
        """Contribute `value` to aggregator `name`. Every vertex can read the result in the next superstep."""
        self._aggregators.add_value(name, value)

    def aggregated(self, name: str, default: Any = None) -> Any:
        """Return the previous superstep's value of aggregator `name`, or `default` if it has none."""
        return self._aggregators.get_value(name, default)


class Vertex(VertexBase):
    """A vertex program's view of one vertex: its `id`, `value` and out-edges, and no other vertex's."""

    __slots__ = (
        "_broadcasts",
        "_directed_sends",
        "_edges",
        "_halted",
        "_mutated_edges",
        "_original_edges",
        "_slot",
        "id",
        "value",
    )
    id: Any
    value: Any
    _slot: int
    _halted: bool
    _mutated_edges: Any  # its edges at the start of the superstep, or None if they are the input's
    _edges: dict[Any, Any] | None  # created on first access
    _original_edges: dict[Any, Any]  # the dict that `_edges` was copied from
    _broadcasts: list[Any]  # slot, message, slot, message, ...
    _directed_sends: list[Any]  # slot, target, message, ...

    @property
    def edges(self) -> dict[Any, Any]:
        """The out-edges as `{target: weight}`. Changes to this dict take effect immediately and persist."""
        if self._edges is None:
            is_shallow_copy_safe = self._mutated_edges is None and self._partition.edges.has_numeric_weights
            self._original_edges = (
                self._partition.edges.get_weighted_edges(self._slot)
                if self._mutated_edges is None
                else self._mutated_edges
            )
            self._edges = (
                self._original_edges.copy()
                if is_shallow_copy_safe
                else copy_value(self._original_edges, self._partition.serializer)
            )
        return self._edges

    @property
    def neighbors(self) -> list[Any]:
        """The targets of its out-edges."""
        if self._edges is None and self._mutated_edges is None:
            return self._partition.edges.get_neighbors(self._slot)
        return list(self.edges)

    @property
    def out_degree(self) -> int:
        if self._edges is None and self._mutated_edges is None:
            return self._partition.edges.get_degree(self._slot)
        return len(self.edges)

    def send(self, target: Any, message: Any) -> None:
        """Send a copy of `message` to the vertex `target`, which it activates in the next superstep."""
        if type(message) not in IMMUTABLE:
            message = copy_value(message, self._partition.serializer)
        self._directed_sends += self._slot, target, message
        if len(self._directed_sends) > 3 * MAX_SENDS:
            raise _make_send_limit_error()

    def send_to_neighbors(self, message: Any) -> None:
        """Send a copy of `message` along every out-edge."""
        if type(message) not in IMMUTABLE:
            message = copy_value(message, self._partition.serializer)
        if self._mutated_edges is None and (self._edges is None or not self._has_changed_edges()):
            self._broadcasts += self._slot, message
            if len(self._broadcasts) > 2 * MAX_SENDS:
                raise _make_send_limit_error()
        else:
            for target in self.edges:
                self.send(target, message)

    def vote_to_halt(self) -> None:
        """Deactivate this vertex until it receives a message."""
        self._halted = True

    def add_vertex(self, vertex: Any, *value: Any) -> None:
        """Request that `vertex` be added at the barrier, with an optional initial `value`."""
        self._request_mutation(ADD_VERTEX, vertex, *value)

    def remove_vertex(self, vertex: Any) -> None:
        """Request that `vertex` and its out-edges be removed at the barrier. Its in-edges remain."""
        self._request_mutation(REMOVE_VERTEX, vertex)

    def add_edge(self, source: Any, target: Any, weight: Any = 1) -> None:
        """Request that an edge from `source` to `target` with `weight` be added at the barrier."""
        self._request_mutation(ADD_EDGE, source, target, weight)

    def remove_edge(self, source: Any, target: Any) -> None:
        """Request that the edge from `source` to `target` be removed at the barrier."""
        self._request_mutation(REMOVE_EDGE, source, target)

    def __repr__(self) -> str:
        return f"<vertex {self.id!r} with the value {reprlib.repr(self.value)}>"

    def _request_mutation(self, kind: int, vertex: Any, *arguments: Any) -> None:
        self._outbox.mutation_requests.append(
            (kind, vertex, copy_value(arguments, self._partition.serializer))
        )

    def _has_changed_edges(self) -> bool:
        return is_different(self._edges, self._original_edges, self._partition.serializer)

    def run_program(
        self, compute: Callable[..., Any], active: Array, old_values: Array, inbox: Inbox
    ) -> tuple[Array, Array]:
        """Call `compute` on this object for each `active` slot. Return the new values and halt votes."""
        partition, serializer = self._partition, self._partition.serializer
        partition.context.cursor = cursor = InputCursor(partition.get_ids(active).tolist(), 0)
        cursor.noun = "vertex"
        self._broadcasts, self._directed_sends, values, halt_votes = [], [], [], []
        broadcasts, directed_sends, flush_threshold = (
            self._broadcasts,
            self._directed_sends,
            min(500, partition.config.buffer_capacity_bytes / 1000),
        )
        messages, bounds = inbox.messages.tolist(), inbox.get_bounds(active)
        columns = active.tolist(), old_values.tolist(), partition.get_edge_mutations(active)
        for self.id, self._slot, self.value, self._mutated_edges, start, end in zip(
            cursor.iterator, *columns, bounds, bounds[1:], strict=False
        ):
            self._halted, self._edges = False, None
            if (result := compute(self, messages[start:end])) is not None:
                raise make_return_value_error(compute, result)
            values.append(self.value if type(self.value) in IMMUTABLE else copy_value(self.value, serializer))
            halt_votes.append(self._halted)
            if self._edges is not None and self._has_changed_edges():
                partition.edge_mutations[self._slot] = copy_value(self._edges, serializer)
            if len(broadcasts) + len(directed_sends) > flush_threshold:
                flush_threshold = self._flush_sends()
        partition.context.cursor = None
        self._flush_sends()
        return make_object_array(values), np.array(halt_votes, bool)

    def _flush_sends(self) -> float:
        """Move the sends to the outbox. Return the next flush threshold, about 1/8 of its capacity."""
        outbox, broadcasts, directed_sends = self._outbox, self._broadcasts, self._directed_sends
        length, previous_bytes = len(broadcasts) + len(directed_sends), outbox.buffered_bytes
        if broadcasts:
            outbox.add_broadcasts(np.array(broadcasts[::2], np.int64), _pack_payloads(broadcasts[1::2]))
        if directed_sends:
            outbox.add_by_id(
                np.array(directed_sends[::3], np.int64),
                directed_sends[1::3],
                _pack_payloads(directed_sends[2::3]),
            )
        broadcasts.clear()
        directed_sends.clear()
        growth = (
            self._partition.config.buffer_capacity_bytes / 8 / max(1, outbox.buffered_bytes - previous_bytes)
        )
        outbox.flush_if_full()
        return length * min(4, growth)


def _pack_payloads(messages: list[Any]) -> Array:
    """Return `messages` as an array. Floats round-trip exactly in a numeric one, which is much faster."""
    return np.array(messages) if set(map(type, messages)) == {float} else make_object_array(messages)


def make_return_value_error(compute: Any, result: Any) -> ShapeError:
    error = ShapeError(
        f"The vertex program returned {reprlib.repr(result)}, but what it returns or yields is not used.",
        hint="Assign vertex.value to store a value, or call vertex.send(target, message) to send one.",
    )
    if code := getattr(compute, "__code__", None):
        error.location = code.co_filename, code.co_firstlineno
    return error
