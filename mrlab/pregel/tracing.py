"""Record a superstep's vertices in the trace: all of a small graph, and a sample of a large one."""

from itertools import islice, repeat
from typing import Any

import numpy as np

from mrlab.pregel.arrays import Array, copy_array, is_different
from mrlab.pregel.graph_partition import GraphPartition, WorkerConfig
from mrlab.pregel.inbox import Inbox
from mrlab.pregel.outbox import MAX_TRACED_ITEMS, Outbox
from mrlab.shuffle.values import copy_value

MAX_WORKER_GROUPS = 16


class VertexTracer:
    """Counts one attempt's computations, and records the inputs and results of the traced vertices."""

    def __init__(self, partition: GraphPartition) -> None:
        self.partition = partition
        self.records: list[dict[str, Any]] = []
        self.active_count = self.received_count = self.changed_count = 0

    def trace_load(self, slots: Array, values: Array) -> dict[str, list[Any]]:
        for i, (slot, record) in enumerate(self._start_records(slots)):
            edges = dict(islice(self.partition.edges.get_weighted_edges(slot).items(), MAX_TRACED_ITEMS))
            record |= {"value": values[i : i + 1].tolist()[0], "edges": edges}
        return self.build_trace_data()

    def trace_inputs(self, active: Array, values: Array, inbox: Inbox, outbox: Outbox) -> None:
        self.active_count += len(active)
        self.received_count += len(inbox.slots)
        self.old_values, self.traced_records = (
            copy_array(values, self.partition.serializer),
            self._start_records(active),
        )
        bounds = inbox.get_bounds(active[: len(self.traced_records) + 1])
        for i, (slot, record) in enumerate(self.traced_records):
            messages = copy_value(
                inbox.messages[bounds[i] : bounds[i + 1]][:MAX_TRACED_ITEMS].tolist(),
                self.partition.serializer,
            )
            record |= {"inbox": messages, "before": self.old_values[i : i + 1].tolist()[0]}
            outbox.traced_messages[slot] = []

    def trace_results(self, values: Array, halted: Array, outbox: Outbox) -> None:
        if values.dtype == object:
            self.changed_count += sum(
                map(
                    is_different, self.old_values.tolist(), values.tolist(), repeat(self.partition.serializer)
                )
            )
        elif values.shape == self.old_values.shape:
            self.changed_count += int((values != self.old_values).reshape(len(values), -1).any(axis=1).sum())
        for i, (slot, record) in enumerate(self.traced_records):
            sent = outbox.traced_messages[slot]  # complete once the outbox is closed
            record |= {"after": values[i : i + 1].tolist()[0], "outbox": sent, "halted": bool(halted[i])}

    def build_trace_data(self) -> dict[str, list[Any]]:
        """Return the event data. "rewired" has each mutated vertex's edges, or False if it was removed."""
        partition, sample = self.partition, self.partition.context.get_sample("vertices")
        data = {"records": sample.sample_records(self.records)}
        if slots := sorted(partition.edge_mutations)[: partition.config.traced_vertex_limit]:
            edges = [partition.edge_mutations[slot] for slot in slots]
            data["rewired"] = sample.sample_records(
                zip(partition.get_ids(np.array(slots)).tolist(), edges, strict=True)
            )
        return data

    def _start_records(self, slots: Array) -> list[tuple[int, dict[str, Any]]]:
        """Start a record for each of `slots`, up to `traced_vertex_limit`. Return (slot, record) pairs."""
        partition = self.partition
        slots = slots[
            : partition.config.traced_vertex_limit * partition.context.task_description.tracing
            - len(self.records)
        ]
        records = [{"id": vertex_id} for vertex_id in partition.get_ids(slots).tolist()]
        self.records += records
        return list(zip(slots.tolist(), records, strict=True))


def group_message_counts(messages: dict[int, int], config: WorkerConfig) -> list[int]:
    """Return the counts of `messages` by worker, summed into at most `MAX_WORKER_GROUPS` equal groups."""
    workers = config.graph.workers
    group_counts = [0] * min(MAX_WORKER_GROUPS, workers)
    for worker, count in messages.items():
        group_counts[worker * len(group_counts) // workers] += count
    return group_counts
