"""The unit in which messages are transferred between workers."""

from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from mrlab.pregel.arrays import EMPTY_INT_ARRAY, Array, narrow_dtype, pack_array, unpack_array
from mrlab.pregel.graph_partition import MutationRequest
from mrlab.serialization.record_serializer import RecordSerializer
from mrlab.shuffle.partitioned_file import Buffers

type UnresolvedMessage = tuple[Any, Any, Any]  # target id, message and sender id


@dataclass
class MessageBatch:
    """Messages and mutation requests for one worker. The messages are sorted by target slot."""

    slots: Array = field(default_factory=lambda: EMPTY_INT_ARRAY)
    payloads: Array = field(default_factory=lambda: EMPTY_INT_ARRAY)
    payload_indexes: Array | None = None  # each message's payload, if payloads are shared
    unresolved_messages: list[UnresolvedMessage] = field(
        default_factory=list
    )  # to ids outside the input graph
    mutation_requests: list[MutationRequest] = field(default_factory=list)

    @property
    def message_count(self) -> int:
        return len(self.slots) + len(self.unresolved_messages)

    def select_messages(self, selection: Array | slice) -> MessageBatch:
        """Return a batch of the messages at `selection`, without unresolved messages or mutation requests."""
        if self.payload_indexes is None:
            return MessageBatch(self.slots[selection], self.payloads[selection])
        return MessageBatch(self.slots[selection], self.payloads, self.payload_indexes[selection])

    def to_arrays(self) -> tuple[Array, Array, Array]:
        """Return the slots, the payload indexes and the payloads."""
        payload_indexes = (
            np.arange(len(self.slots))
            if self.payload_indexes is None
            else self.payload_indexes.astype(np.int64)
        )
        return self.slots, payload_indexes, self.payloads

    def encode(self, serializer: RecordSerializer) -> Buffers:
        payload_indexes = (
            None if self.payload_indexes is None else pack_array(narrow_dtype(self.payload_indexes))
        )
        fields = (
            pack_array(narrow_dtype(self.slots)),
            pack_array(self.payloads),
            payload_indexes,
            self.unresolved_messages,
            self.mutation_requests,
        )
        return {"messages": serializer.dumps(fields)}

    @classmethod
    def decode(cls, buffers: Buffers, serializer: RecordSerializer) -> MessageBatch:
        slots, payloads, payload_indexes, unresolved_messages, mutation_requests = serializer.loads(
            buffers.pop("messages")
        )
        return cls(
            unpack_array(slots),
            unpack_array(payloads),
            payload_indexes and unpack_array(payload_indexes),
            unresolved_messages,
            mutation_requests,
        )


class SlotRange(NamedTuple):
    """The frame metadata of a batch that covers one range of the receiver's slots."""

    first_slot: int
    memory_bytes: int  # an estimate for the decoded messages
