"""Read a worker's incoming messages in slot ranges of about `buffer_size / 2` bytes."""

from collections import Counter
from collections.abc import Container, Iterator
from dataclasses import dataclass

import numpy as np

from mrlab.pregel.arrays import EMPTY_INT_ARRAY, Array, make_object_array, take_copies, union_sorted
from mrlab.pregel.graph_partition import GraphPartition
from mrlab.pregel.message_batch import MessageBatch, SlotRange
from mrlab.pregel.routing import Combiner, merge_batches
from mrlab.runtime.shuffle_reader import ShuffleReader

END_SLOT = 2**31  # greater than every slot


@dataclass
class Inbox:
    """All messages for one range of a worker's vertices, sorted by slot."""

    slots: Array
    messages: Array

    @classmethod
    def from_batches(
        cls, batches: list[MessageBatch], partition: GraphPartition, combiner: Combiner | None
    ) -> Inbox:
        """Merge the `batches` for `partition` into an inbox, applying `combiner` if there is one."""
        if not (arrays := [batch.to_arrays() for batch in batches if len(batch.slots)]):
            return cls(EMPTY_INT_ARRAY, np.zeros(0))
        routing, payloads = merge_batches(arrays)
        if combiner:
            return cls(
                routing.distinct_targets.astype(np.int64),
                routing.combine_messages(payloads, combiner, partition.serializer),
            )
        return cls(
            routing.targets.astype(np.int64),
            take_copies(payloads, routing.payload_indexes, partition.serializer),
        )

    def filter_slots(self, active: Array) -> Inbox:
        """Return an inbox with only the messages for the `active` slots."""
        is_active = np.isin(self.slots, active)
        return Inbox(self.slots[is_active], self.messages[is_active])

    def get_bounds(self, active: Array) -> list[int]:
        """Return `bounds`, such that the messages for `active[i]` are at `bounds[i]:bounds[i + 1]`."""
        return [*self.slots.searchsorted(active).tolist(), len(self.slots)]


def read_inboxes(
    reader: ShuffleReader, partition: GraphPartition, combiner: Combiner | None
) -> Iterator[tuple[Array, Inbox]]:
    """Apply the mutation requests in `reader`, then yield the active slots and inbox of each range."""
    slot_ranges: list[SlotRange] = [
        frame.metadata for frame in reader.list_frames() if frame.metadata is not None
    ]
    unranged_batches = _read_batches(reader, partition, {None})
    partition.apply_mutations([request for batch in unranged_batches for request in batch.mutation_requests])
    unranged_batches += [
        _resolve_messages(batch, partition) for batch in unranged_batches if batch.unresolved_messages
    ]
    low = 0
    for high in _find_inbox_boundaries(slot_ranges, partition.config.buffer_capacity_bytes):
        batches = [batch.select_messages(_slice_slots(batch.slots, low, high)) for batch in unranged_batches]
        if selected_ranges := {
            slot_range for slot_range in slot_ranges if low <= slot_range.first_slot < high
        }:
            batches += _read_batches(reader, partition, selected_ranges)
        inbox = Inbox.from_batches(
            [batch.select_messages(partition.find_deliverable(batch.slots)) for batch in batches],
            partition,
            combiner,
        )
        del batches
        partition.update_active_slots()
        active_slots = partition.active_slots[_slice_slots(partition.active_slots, low, high)]
        if len(partition.active_slots) < partition.vertex_count:
            active_slots = union_sorted(active_slots, inbox.slots)
        yield active_slots, inbox
        low = high


def _read_batches(
    reader: ShuffleReader, partition: GraphPartition, slot_ranges: Container[SlotRange | None]
) -> list[MessageBatch]:
    frames = reader.read_frames(lambda frame: frame.metadata in slot_ranges)
    return [MessageBatch.decode(buffers, partition.serializer) for _, buffers in frames]


def _find_inbox_boundaries(slot_ranges: list[SlotRange], capacity_bytes: float) -> Iterator[int]:
    """Yield the end slot of each inbox, which takes `slot_ranges` until it reaches `capacity_bytes`."""
    bytes_by_slot, buffered_bytes = Counter[int](), 0
    for slot_range in slot_ranges:
        bytes_by_slot[slot_range.first_slot] += slot_range.memory_bytes
    for first_slot in sorted(bytes_by_slot):
        if buffered_bytes and buffered_bytes + bytes_by_slot[first_slot] > capacity_bytes:
            yield first_slot
            buffered_bytes = 0
        buffered_bytes += bytes_by_slot[first_slot]
    yield END_SLOT


def _slice_slots(slots: Array, low: int, high: int) -> slice:
    return slice(None) if (low, high) == (0, END_SLOT) else slice(*slots.searchsorted([low, high]))


def _resolve_messages(batch: MessageBatch, partition: GraphPartition) -> MessageBatch:
    """Return the unresolved messages of `batch` as an ordinary batch, addressed by slot."""
    slots = np.array(
        [partition.resolve_target(target, [sender]) for target, _, sender in batch.unresolved_messages]
    )
    messages = make_object_array([message for _, message, _ in batch.unresolved_messages])
    return MessageBatch(slots, messages).select_messages(slots.argsort(kind="stable")[(slots < 0).sum() :])
