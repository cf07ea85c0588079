"""Buffer a worker's outgoing messages, and sort, combine and write them one buffer at a time."""

from bisect import bisect_right
from collections.abc import Iterator
from itertools import islice, pairwise, repeat
from typing import Any

import numpy as np

from mrlab.pregel.arrays import Array, concatenate_ranges, make_object_array, union_sorted
from mrlab.pregel.graph_partition import GraphPartition, MutationRequest
from mrlab.pregel.message_batch import MessageBatch, SlotRange, UnresolvedMessage
from mrlab.pregel.routing import Combiner, MessageRouting, merge_batches
from mrlab.runtime.shuffle_writer import ShuffleWriter
from mrlab.shuffle.keys import normalize_keys
from mrlab.shuffle.values import estimate_size

MESSAGE_BYTES = 64  # per-message overhead in the routing arrays
SLOT_RANGE_COUNT = 256  # per graph. Large batches are split by slot range, to be read incrementally.
MAX_TRACED_ITEMS = 200  # of one vertex's inbox, outbox or edges


class Outbox:
    """The messages and mutation requests that one worker sends in one superstep.

    Senders are identified by slot. Unresolved messages and mutation requests stay in memory until `close`.
    """

    def __init__(self, partition: GraphPartition, combiner: Combiner | None, writer: ShuffleWriter) -> None:
        self.partition, self.combiner, self.writer = partition, combiner, writer
        self.broadcasts: list[tuple[Array, Array]] = []
        self.directed_sends: list[tuple[Array, Array, Array]] = []
        self.unresolved_messages: list[UnresolvedMessage] = []
        self.mutation_requests: list[MutationRequest] = []
        self.traced_messages: dict[int, list[tuple[Any, Any]]] = {}  # (target, message) pairs, by slot
        self.sent_count = self.buffered_bytes = 0
        self.has_spilled = False

    def add_broadcasts(self, senders: Array, payloads: Array) -> None:
        """Send each of `payloads` along all of its sender's edges in the input graph."""
        if len(senders):
            self.broadcasts.append((senders, payloads))
            self._count_messages(int(self.partition.edges.degrees[senders].sum()), payloads)

    def add_by_index(self, senders: Array, targets: Array, payloads: Array) -> None:
        """Send each of `payloads` from its slot in `senders` to its vertex index in `targets`."""
        if len(senders):
            self.directed_sends.append((senders, targets, payloads))
            self._count_messages(len(senders), payloads)

    def add_by_id(self, senders: Array, ids: list[Any], payloads: Array) -> None:
        """Send each of `payloads` from its slot in `senders` to its vertex id in `ids`."""
        if not ids:
            return
        try:
            indexes = np.fromiter(
                map(self.partition.graph_reader.indexes_by_id.get, ids, repeat(-1)), np.int64, len(ids)
            )
        except TypeError:
            normalize_keys(ids)  # raises an error that names the invalid id
            raise
        if not (is_known := indexes >= 0).all():
            columns = (
                make_object_array(ids)[~is_known],
                payloads[~is_known],
                self.partition.get_ids(senders[~is_known]),
            )
            self.unresolved_messages += zip(*(column.tolist() for column in columns), strict=True)
            self.sent_count += len(columns[0])
        self.add_by_index(senders[is_known], indexes[is_known], payloads[is_known])

    def flush_if_full(self) -> None:
        """Spill the buffered messages if they exceed the buffer's capacity."""
        if self.buffered_bytes > self.partition.config.buffer_capacity_bytes:
            self.has_spilled = True
            with self.partition.context.suspend_cursor():
                self._flush_buffer({})

    def close(self) -> None:
        """Write the remaining messages and the mutation requests."""
        partition, unranged_batches = self.partition, dict[int, MessageBatch]()
        target_ids = [message[0] for message in self.unresolved_messages]
        for message, worker in zip(self.unresolved_messages, partition.get_owners(target_ids), strict=True):
            unranged_batches.setdefault(worker, MessageBatch()).unresolved_messages.append(message)
        vertex_ids = [request[1] for request in self.mutation_requests]
        for request, worker in zip(self.mutation_requests, partition.get_owners(vertex_ids), strict=True):
            if (index := partition.graph_reader.indexes_by_id.get(request[1])) is not None:
                worker = bisect_right(partition.graph_reader.stored.starts, index) - 1
            unranged_batches.setdefault(worker, MessageBatch()).mutation_requests.append(request)
        self._flush_buffer(unranged_batches)
        for slot, traced in self.traced_messages.items() if self.unresolved_messages else ():
            (vertex_id,) = partition.get_ids(np.array([slot]))
            traced += islice(
                (message[:2] for message in self.unresolved_messages if message[2] == vertex_id),
                MAX_TRACED_ITEMS - len(traced),
            )

    def _count_messages(self, message_count: int, payloads: Array) -> None:
        self.sent_count += message_count
        self.buffered_bytes += message_count * self._estimate_message_bytes(payloads)

    def _estimate_message_bytes(self, payloads: Array) -> int:
        sample = payloads[:: len(payloads) // 4 + 1].tolist()
        return MESSAGE_BYTES + sum(
            estimate_size(payload, self.partition.serializer)[1] for payload in sample
        ) // len(sample)

    def _flush_buffer(self, unranged_batches: dict[int, MessageBatch]) -> None:
        """Write the buffer. A small batch has no slot range, and joins its worker's `unranged_batches`."""
        for slot, traced in self.traced_messages.items():
            traced += islice(self._get_sent_messages(slot), MAX_TRACED_ITEMS - len(traced))
        for worker, slot_range, batch in self._build_batches() if self.buffered_bytes else ():
            if slot_range is not None:
                self._write_batch(worker, batch, slot_range)
                continue
            if worker in unranged_batches:
                batch.unresolved_messages, batch.mutation_requests = (
                    unranged_batches[worker].unresolved_messages,
                    unranged_batches[worker].mutation_requests,
                )
            unranged_batches[worker] = batch
        for worker in sorted(unranged_batches):
            self._write_batch(worker, unranged_batches[worker], None)
        self.broadcasts, self.directed_sends, self.buffered_bytes = [], [], 0

    def _write_batch(self, worker: int, batch: MessageBatch, slot_range: SlotRange | None) -> None:
        self.writer.write_frame(
            worker, batch.message_count, batch.encode(self.partition.serializer), slot_range
        )

    def _build_batches(self) -> Iterator[tuple[int, SlotRange | None, MessageBatch]]:
        """Sort the messages by target, combine them, and split them by worker and slot range."""
        partition, starts = self.partition, self.partition.graph_reader.stored.starts
        routing, payloads = self._build_routing()
        if self.combiner:
            payloads = routing.combine_messages(payloads, self.combiner, partition.serializer)
        targets, message_bytes = (
            routing.distinct_targets if self.combiner else routing.targets,
            self._estimate_message_bytes(payloads),
        )
        for worker, (low, high) in enumerate(pairwise(targets.searchsorted(starts).tolist())):
            first_index, workers = starts[worker], len(starts) - 1
            first_slots: Any = [None]
            boundaries = [low, high]
            if (
                self.has_spilled
                or (high - low) * message_bytes * workers > partition.config.buffer_capacity_bytes
            ):
                size = starts[worker + 1] - first_index
                first_slots = range(0, size, size * workers // SLOT_RANGE_COUNT + 1)
                boundaries = [
                    *targets.searchsorted(first_index + np.array(first_slots, np.int64)).tolist(),
                    high,
                ]
            for first_slot, (start, end) in zip(first_slots, pairwise(boundaries), strict=True):
                if start < end:
                    span = slice(start, end)
                    batch_payloads = (
                        (payloads[span],)
                        if self.combiner
                        else _select_payloads(payloads, routing.payload_indexes[span])
                    )
                    slot_range = (
                        None if first_slot is None else SlotRange(first_slot, (end - start) * message_bytes)
                    )
                    yield worker, slot_range, MessageBatch(targets[span] - first_index, *batch_payloads)

    def _build_routing(self) -> tuple[MessageRouting, Array]:
        edges = self.partition.edges
        batches = [
            (targets, np.arange(len(targets)), payloads) for _, targets, payloads in self.directed_sends
        ]
        if self.broadcasts:
            senders, payloads = map(np.concatenate, zip(*self.broadcasts, strict=True))
            degrees = edges.degrees[senders]
            if not batches and degrees.sum() == len(edges.targets) and (np.diff(senders) > 0).all():
                by_slot = np.zeros(len(edges.degrees), np.int64)
                by_slot[senders] = np.arange(len(senders))
                return edges.broadcast_routing, payloads[by_slot]
            targets = edges.targets[concatenate_ranges(edges.offsets[senders], degrees)]
            batches.append((targets, np.arange(len(senders)).repeat(degrees), payloads))
        return merge_batches(batches)

    def _get_sent_messages(self, slot: int) -> Iterator[tuple[Any, Any]]:
        partition = self.partition
        for senders, payloads in self.broadcasts:
            for payload in payloads[senders == slot].tolist():
                yield from zip(partition.edges.get_neighbors(slot), repeat(payload))
        for senders, targets, payloads in self.directed_sends:
            is_from_slot = senders == slot
            yield from zip(
                partition.graph_reader.ids[targets[is_from_slot]].tolist(),
                payloads[is_from_slot].tolist(),
                strict=True,
            )


def _select_payloads(payloads: Array, payload_indexes: Array) -> tuple[Array, Array | None]:
    """Return a batch's payloads and payload indexes. Numbers are inlined; other payloads are stored once."""
    selected = payloads[payload_indexes]
    if payloads.dtype != object or {int, float, bool}.issuperset(map(type, selected.tolist())):
        return selected, None
    used_indexes = union_sorted(payload_indexes)
    new_indexes = np.empty(len(payloads), np.int64)
    new_indexes[used_indexes] = np.arange(len(used_indexes))
    return payloads[used_indexes], new_indexes[payload_indexes]
