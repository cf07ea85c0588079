"""The map output buffer, which collects pairs until they are spilled."""

from collections.abc import Callable, Iterable, Iterator
from itertools import islice
from typing import Any

from mrlab.shuffle.buffer_storage import CollectionRules, CountingBuffer, GroupingBuffer, PairBuffer
from mrlab.shuffle.groups import Groups
from mrlab.shuffle.keys import normalize_key
from mrlab.shuffle.values import IMMUTABLE, estimate_size

KEY_BYTES = GroupingBuffer.key_bytes
VALUE_BYTES = 8  # one pointer in a list
MAX_STRIDE = 1021  # a prime, so that a periodic pattern in the pairs cannot bias the sample
DUPLICATE_SAMPLE_PAIRS, MAX_DUPLICATE_FRACTION = (
    8192,
    0.002,
)  # fewer duplicates imply millions of keys


class MapOutputBuffer:
    """Holds up to `max_pairs` pairs, or about `max_bytes` of memory.

    Measuring every pair would cost more than most mappers do. So each of the first `sampled_count` pairs
    is measured and passed to `on_sample`; after those, one pair is measured for each stride.
    """

    storage: GroupingBuffer | CountingBuffer | PairBuffer
    is_measuring_duplicates: bool  # until it is known whether keys repeat
    pair_count: int
    memory_bytes: int
    disk_bytes: int

    def __init__(
        self,
        max_bytes: float,
        max_pairs: float,
        rules: CollectionRules,
        sampled_count: int,
        on_sample: Callable[[Any, Any], None],
        must_group: bool,
    ) -> None:
        self.max_bytes, self.max_pairs, self.rules = max_bytes, max_pairs, rules
        self.sampled_count, self.on_sample, self.must_group = sampled_count, on_sample, must_group
        self.seen_count = 0
        self._clear_storage()

    def collect_pairs(self, pairs: Iterator[Any]) -> bool:
        """Consume `pairs` until the buffer is full (returns True) or they are exhausted (returns False)."""
        for pair in pairs:
            key, value = pair = self.rules.validate_pair(pair)
            normalize_key(key)  # reject an invalid key while its input record is still known
            self._choose_storage(value)
            keys_before = len(self.storage)
            self._add_pairs(iter([pair]))
            key_disk, key_memory = estimate_size(key, self.rules.serializer)
            value_disk, value_memory = estimate_size(value, self.rules.serializer)
            key_memory, value_memory = key_memory + self.storage.key_bytes, value_memory + VALUE_BYTES
            if self.seen_count < self.sampled_count:
                self.on_sample(key, value)
                stride = 1
            else:
                stride = self._compute_stride(key_memory + value_memory)
                self._add_pairs(islice(pairs, stride - 1))
            self.seen_count += stride
            self.pair_count += stride
            self.disk_bytes += stride * (key_disk + value_disk)
            self.memory_bytes += stride * value_memory + (len(self.storage) - keys_before) * key_memory
            if self.pair_count >= self.max_pairs or self.memory_bytes >= self.max_bytes:
                return self.correct_counts()
        self.correct_counts()
        return False

    def correct_counts(self) -> bool:
        """Correct the counts if the input ended within a stride. Returns True if it did not."""
        assumed, self.pair_count = self.pair_count, self.storage.to_groups().count_pairs()
        self.disk_bytes = self.disk_bytes * self.pair_count // max(1, assumed)
        return self.pair_count == assumed

    def drain_groups(self) -> Groups:
        """Empty the buffer and return its groups. A key can repeat only if `must_group` is false."""
        groups = self.storage.to_groups()
        self._clear_storage()
        return groups

    def _choose_storage(self, value: Any) -> None:
        if not self.pair_count and type(value) in IMMUTABLE:
            self.storage = CountingBuffer(value)
        elif self.is_measuring_duplicates and self.pair_count >= DUPLICATE_SAMPLE_PAIRS:
            self.is_measuring_duplicates = False
            if len(self.storage) >= self.pair_count * (1 - MAX_DUPLICATE_FRACTION):
                self.storage = PairBuffer(self.rules, self.storage.to_groups().iter_pairs())

    def _add_pairs(self, pairs: Iterable[Any]) -> None:
        if not isinstance(self.storage, CountingBuffer):
            self.storage.add_pairs(pairs)
        elif remaining_pairs := self.storage.add_pairs(pairs):
            counted = self.storage.to_groups()
            self.storage = GroupingBuffer(self.rules, zip(counted.keys, counted.values, strict=True))
            self.storage.add_pairs(remaining_pairs)

    def _compute_stride(self, pair_bytes: int) -> int:
        """Return how many pairs can be added unmeasured without exceeding the buffer's limits."""
        capacity = min(
            self.max_pairs - self.pair_count, (self.max_bytes - self.memory_bytes) / pair_bytes + 1
        )
        return int(min(capacity, 1 + self.seen_count // 8, MAX_STRIDE))

    def _clear_storage(self) -> None:
        self.storage = GroupingBuffer(self.rules)
        self.is_measuring_duplicates = not self.must_group
        self.pair_count = self.memory_bytes = self.disk_bytes = 0
