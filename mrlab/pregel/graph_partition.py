"""One worker's graph partition during a task attempt: vertex values, active vertices and mutations."""

import math
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Literal

import numpy as np

from mrlab.errors import UsageError
from mrlab.pregel.arrays import (
    EMPTY_INT_ARRAY,
    Array,
    make_object_array,
    narrow_dtype,
    pack_array,
    union_sorted,
    unpack_array,
)
from mrlab.pregel.job_code import LoadCode, PregelCode
from mrlab.pregel.layout import StoredGraph
from mrlab.pregel.pages import Column, PagedColumn
from mrlab.pregel.partitioning import hash_ids_to_workers, partition_by_function
from mrlab.pregel.settings import CUSTOM_PARTITIONER, Settings
from mrlab.runtime.shuffle_writer import ShuffleWriter
from mrlab.runtime.task_context import TaskContext
from mrlab.runtime.user_functions import forbid_unstable_hash
from mrlab.serialization.closure_serializer import deserialize_closure
from mrlab.serialization.record_serializer import RecordSerializer
from mrlab.storage.records import Extent

REMOVE_EDGE, REMOVE_VERTEX, ADD_VERTEX, ADD_EDGE = range(4)  # in order of application

# The kind of mutation, the vertex id, and the remaining arguments.
type MutationRequest = tuple[int, Any, tuple[Any, ...]]
# A vertex's new out-edges, False if it was removed, or None if it is unchanged.
type EdgeMutation = dict[Any, Any] | Literal[False] | None


@dataclass(frozen=True)
class WorkerConfig:
    """One worker's configuration, which is the same in every superstep."""

    graph: StoredGraph
    worker: int
    settings: Settings
    initial: Extent  # serialized separately, since it may contain a value for every vertex
    uses_arrays: bool
    traced_vertex_limit: int  # per attempt

    @property
    def buffer_capacity_bytes(self) -> float:
        """The capacity of the outbox, and that of the inbox. An array program's is unlimited."""
        return math.inf if self.uses_arrays else self.settings.buffer_size / 2


@dataclass(frozen=True, slots=True)
class PartitionState:
    """A graph partition as it is stored between supersteps."""

    vertex_count: int
    values: Column = field(default_factory=Column)
    mutated_edges: Column = field(default_factory=Column)
    vertex_metadata: Extent | None = None  # the active slots, and the ids of added vertices

    @property
    def size(self) -> int:
        return (
            self.values.size
            + self.mutated_edges.size
            + (self.vertex_metadata.size if self.vertex_metadata else 0)
        )


class GraphPartition:
    def __init__(self, config: WorkerConfig, state: PartitionState, context: TaskContext) -> None:
        self.config, self.context, self.serializer = config, context, context.serializer
        self.graph_reader = config.graph.open_reader(context.serializer)
        self.edges = self.graph_reader.get_edges(config.worker)
        self.first_index, self.size = config.graph.starts[config.worker], len(self.edges.degrees)
        self.values = PagedColumn(state.values, context, is_numeric=config.uses_arrays)
        self.mutated_edges = PagedColumn(state.mutated_edges, context)
        self.vertex_count, self.has_stored_mutations = state.vertex_count, bool(state.mutated_edges.size)
        active_slots, added = (
            self.serializer.loads(state.vertex_metadata.read_bytes())
            if state.vertex_metadata
            else (pack_array(EMPTY_INT_ARRAY), [])
        )
        self.active_slots = unpack_array(active_slots).astype(np.int64)
        self.added_vertices: dict[Any, int] = {vertex_id: self.size + i for i, vertex_id in enumerate(added)}
        self.edge_mutations: dict[int, EdgeMutation] = {}  # from this attempt
        self.pending_values: dict[int, Any] = {}  # of created vertices, until `update_active_slots`

    def get_ids(self, slots: Array) -> Array:
        """Return the vertex ids at `slots`. Added vertices have the slots after the input's vertices."""
        ids = self.graph_reader.ids[self.first_index : self.first_index + self.size]
        if not self.added_vertices:
            return ids[slots]
        result, is_added = make_object_array([None] * len(slots)), slots >= self.size
        result[~is_added], result[is_added] = (
            ids[slots[~is_added]],
            make_object_array(self.added_vertices)[slots[is_added] - self.size],
        )
        return result

    def get_edge_mutations(self, slots: Array) -> list[EdgeMutation]:
        stored = (
            self.mutated_edges.read_values(slots).tolist()
            if self.has_stored_mutations
            else [None] * len(slots)
        )
        return (
            list(map(self.edge_mutations.get, slots.tolist(), stored, strict=True))
            if self.edge_mutations
            else stored
        )

    def are_removed(self, slots: Array) -> Array:
        return np.array([edges is False for edges in self.get_edge_mutations(slots)], bool)

    def get_owners(self, ids: list[Any]) -> list[int]:
        """Return the worker of each of `ids`, for vertices that are not in the input graph."""
        workers = self.config.graph.workers
        if ids and self.config.settings.partitioner == CUSTOM_PARTITIONER:
            owners = partition_by_function(
                forbid_unstable_hash(self.context.get_code(PregelCode)["partitioner"]), ids, workers
            )
        else:
            owners = hash_ids_to_workers(ids, workers) if ids else EMPTY_INT_ARRAY
        return owners.tolist()  # type: ignore[no-any-return]

    def apply_mutations(self, mutation_requests: list[MutationRequest]) -> None:
        """Apply the previous superstep's `mutation_requests`. Of conflicting additions, the first wins."""
        for kind, vertex, arguments in sorted(mutation_requests, key=lambda request: request[0]):
            slot, edges = self._find_vertex(vertex)
            if edges is False and kind in (ADD_VERTEX, ADD_EDGE):
                slot, edges = self._create_vertex(vertex, slot, arguments if kind == ADD_VERTEX else ()), {}
            if edges is False or kind == ADD_VERTEX:
                continue
            self.edge_mutations[slot] = edges = (
                self.edges.get_weighted_edges(slot) if edges is None else edges
            )
            if kind == REMOVE_VERTEX:
                self.edge_mutations[slot] = False
                self.vertex_count -= 1
            elif kind == REMOVE_EDGE:
                edges.pop(arguments[0], None)
            else:
                edges.setdefault(*arguments)

    def find_deliverable(self, slots: Array) -> Array | slice:
        """Return a selection of the `slots` whose vertex exists, after applying the `missing` policy."""
        if not (self.has_stored_mutations or self.edge_mutations):
            return slice(None)
        target_slots = union_sorted(slots).astype(np.int64)
        removed = target_slots[self.are_removed(target_slots)]
        ignored = np.array(
            [self.resolve_target(vertex_id, []) < 0 for vertex_id in self.get_ids(removed)], bool
        )
        return ~np.isin(slots, removed[ignored])

    def resolve_target(self, vertex: Any, sender: list[Any]) -> int:
        """Return the slot for a message to `vertex`, or -1 to drop it. `sender` is `[id]`, or empty.

        Raises `UsageError` if the vertex does not exist and `missing` is "error".
        """
        slot, edges = self._find_vertex(vertex)
        missing = self.config.settings.missing
        if edges is not False:
            return slot
        if missing != "error":
            return self._create_vertex(vertex, slot, ()) if missing == "create" else -1
        origin = f"Vertex {sender[0]!r} sent a message" if sender else "A message was sent"
        raise UsageError(
            f"{origin} to {vertex!r}, {'which is not a vertex' if slot < 0 else 'which has been removed'}.",
            hint="In vertex.send(target, message) the target comes first. Otherwise pass "
            'missing="ignore" to drop such messages, or missing="create" to create the vertex.',
        )

    def update_active_slots(self) -> None:
        """Activate the created vertices and deactivate the removed ones, before any vertex runs."""
        if self.pending_values:
            slots = np.array(sorted(self.pending_values))
            self.values.write_values(
                slots, make_object_array([self.pending_values.pop(slot) for slot in slots.tolist()])
            )
            self.active_slots = union_sorted(self.active_slots, slots)
        if removed := [slot for slot, edges in self.edge_mutations.items() if edges is False]:
            self.active_slots = self.active_slots[~np.isin(self.active_slots, removed)]

    def save_state(self, writer: ShuffleWriter, is_checkpoint: bool = False) -> PartitionState:
        """Write the modified pages, or all pages if `is_checkpoint`, and return the new state."""
        if slots := sorted(self.edge_mutations):
            self.mutated_edges.write_values(
                np.array(slots), make_object_array([self.edge_mutations[slot] for slot in slots])
            )
        vertex_metadata = writer.write_extent(
            self.serializer.dumps((pack_array(narrow_dtype(self.active_slots)), list(self.added_vertices)))
        )
        columns = (
            self.values.save_pages("values", is_checkpoint),
            self.mutated_edges.save_pages("edges", is_checkpoint),
        )
        return PartitionState(self.vertex_count, *columns, vertex_metadata)

    def _find_vertex(self, vertex: Any) -> tuple[int, EdgeMutation]:
        index = self.graph_reader.indexes_by_id.get(vertex)
        slot = self.added_vertices.get(vertex, -1) if index is None else index - self.first_index
        if slot < 0 or slot in self.edge_mutations:
            return slot, self.edge_mutations.get(slot, False)
        return slot, self.mutated_edges.get_value(slot) if self.has_stored_mutations else None

    def _create_vertex(self, vertex: Any, slot: int, value: tuple[Any, ...]) -> int:
        if slot < 0:
            slot = self.added_vertices[vertex] = self.size + len(self.added_vertices)
        if not value:
            code, code_serializer = self._initial_code
            initial_value = code["initial"](vertex) if callable(code["initial"]) else code["initial"]
            value = (self.serializer.loads(code_serializer.dumps(initial_value)),)
        self.pending_values[slot], self.edge_mutations[slot] = value[0], {}
        self.vertex_count += 1
        return slot

    @cached_property
    def _initial_code(self) -> tuple[LoadCode, RecordSerializer]:
        return deserialize_closure(self.config.initial.read_bytes())
