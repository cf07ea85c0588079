"""Call the reducer on each group of a sorted stream. One key's values need not fit in memory."""

import heapq
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from itertools import chain, compress, count
from typing import Any

from mrlab.runtime.task_context import InputCursor, TaskContext
from mrlab.shuffle.groups import Groups

HEAVY_KEYS = 5


class GroupStatistics:
    """Counts groups and records, and samples the first groups and the largest."""

    def __init__(self, context: TaskContext) -> None:
        self.context = context
        self.groups = self.records = 0
        self.first_groups: list[tuple[Any, list[Any]]] = []
        self.largest_groups: list[tuple[int, int, Any]] = []  # a heap of (values, -index, key)

    def add_groups(self, batch: Groups) -> None:
        """Count the groups of `batch`. The last one may continue in the next batch."""
        keys, sizes = batch.keys, batch.count_values()
        if self.context.task_description.tracing:
            sample = self.context.get_sample("groups")
            for key, values in zip(keys, batch.values, strict=True):
                if not (sampled := sample.sample_records(values)):
                    break
                self.first_groups.append((key, sampled))
            self._update_largest_groups(keys, sizes)
        self.groups += len(keys)
        self.records += sum(sizes)
        self.last = sizes[-1], 1 - self.groups, keys[-1]

    def extend_last_group(self, values: list[Any]) -> None:
        self.records += len(values)
        if len(self.first_groups) == self.groups:
            self.first_groups[-1][1].extend(self.context.get_sample("groups").sample_records(values))
        self.last = self.last[0] + len(values), *self.last[1:]
        others = [entry for entry in self.largest_groups if entry[1] != self.last[1]]
        self.largest_groups = heapq.nlargest(HEAVY_KEYS, [*others, self.last])

    def get_samples(self) -> dict[str, list[Any]]:
        heavy = self.context.get_sample("heavy").sample_records(
            (key, size) for size, _, key in self.largest_groups
        )
        return {"groups": self.first_groups, "heavy": heavy}

    def _update_largest_groups(self, keys: list[Any], sizes: list[int]) -> None:
        threshold = self.largest_groups[-1][0] if len(self.largest_groups) == HEAVY_KEYS else 0
        if max(sizes) > threshold:
            candidates = compress(count(), map(threshold.__lt__, sizes))
            entries = ((sizes[i], -self.groups - i, keys[i]) for i in candidates)
            self.largest_groups = heapq.nlargest(HEAVY_KEYS, chain(self.largest_groups, entries))


class ReduceRunner:
    """Calls the reducer once for each group of a stream that arrives in batches."""

    def __init__(self, batches: Iterator[Groups], statistics: GroupStatistics) -> None:
        self.batches, self.statistics, self.context = batches, statistics, statistics.context
        self.batch: Groups | None = None

    def generate_calls(self, reducer: Callable[..., Iterable[Any]]) -> Iterator[Iterable[Iterable[Any]]]:
        self.batch = next(self.batches, None)
        while batch := self.batch:
            cursor = self.context.cursor = InputCursor(batch.keys, self.statistics.groups)
            self.statistics.add_groups(batch)
            # Every group but the last is complete. The last one's remaining values are read lazily.
            rest = self._read_remaining_values(batch.normalized_keys[-1])
            last = chain(batch.values[-1], chain.from_iterable(rest))
            yield map(reducer, cursor.iterator, chain(map(iter, batch.values[:-1]), [last]), strict=False)
            deque(rest, maxlen=0)  # values that the reducer left unread
        self.context.cursor = None

    def _read_remaining_values(self, normalized_key: Any) -> Iterator[list[Any]]:
        for batch in self.batches:
            if batch.normalized_keys[0] == normalized_key:
                self.statistics.extend_last_group(batch.values[0])
                yield batch.values[0]
                batch = batch[1:]
            if batch:
                self.batch = batch
                return
        self.batch = None
