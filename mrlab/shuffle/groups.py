"""A batch of keys with their values: the unit that each step of the shuffle consumes and produces."""

from bisect import bisect_left, bisect_right
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import accumulate, chain
from operator import itemgetter
from typing import Any


@dataclass(slots=True)
class SingletonLists(Sequence[list[Any]]):
    """Behaves as `[[item] for item in items]`, without allocating a list for each item."""

    items: list[Any]

    def __len__(self) -> int:
        return len(self.items)

    def __iter__(self) -> Iterator[list[Any]]:
        return ([item] for item in self.items)

    def __getitem__(self, index: Any) -> Any:
        return SingletonLists(self.items[index]) if isinstance(index, slice) else [self.items[index]]


@dataclass(slots=True)
class Groups:
    """Parallel lists of normalized keys, keys, and each key's values."""

    normalized_keys: list[Any]  # the same object as `keys`, if those are already normalized
    keys: list[Any]
    values: Sequence[list[Any]]

    @staticmethod
    def concatenate_batches(parts: Sequence[Groups]) -> Groups:
        keys = list(chain.from_iterable(part.keys for part in parts))
        are_keys_normalized = all(part.normalized_keys is part.keys for part in parts)
        normalized_keys = (
            keys if are_keys_normalized else list(chain.from_iterable(part.normalized_keys for part in parts))
        )
        if all(isinstance(part.values, SingletonLists) for part in parts):
            return Groups(
                normalized_keys,
                keys,
                SingletonLists(list(chain.from_iterable(map(Groups.flatten_values, parts)))),
            )
        return Groups(normalized_keys, keys, list(chain.from_iterable(part.values for part in parts)))

    def __len__(self) -> int:
        return len(self.keys)

    def __getitem__(self, span: slice) -> Groups:
        keys = self.keys[span]
        return Groups(
            keys if self.normalized_keys is self.keys else self.normalized_keys[span], keys, self.values[span]
        )

    def select_groups(self, indexes: Sequence[int]) -> Groups:
        # itemgetter's tight loop lets the processor overlap the cache misses of scattered objects.
        get = itemgetter(*indexes) if len(indexes) > 1 else lambda items: [items[i] for i in indexes]
        keys, values = list(get(self.keys)), self.values
        return Groups(
            keys if self.normalized_keys is self.keys else list(get(self.normalized_keys)),
            keys,
            SingletonLists(list(get(values.items)))
            if isinstance(values, SingletonLists)
            else list(get(values)),
        )

    def count_values(self) -> list[int]:
        """Return the number of values of each key."""
        return [1] * len(self) if isinstance(self.values, SingletonLists) else list(map(len, self.values))

    def count_pairs(self) -> int:
        return len(self) if isinstance(self.values, SingletonLists) else sum(map(len, self.values))

    def flatten_values(self) -> list[Any]:
        """Return all the values in one list."""
        values = self.values
        return values.items if isinstance(values, SingletonLists) else list(chain.from_iterable(values))

    def iter_pairs(self) -> Iterator[tuple[Any, Any]]:
        if isinstance(self.values, SingletonLists):
            return zip(self.keys, self.values.items, strict=True)
        return ((key, value) for key, values in zip(self.keys, self.values, strict=True) for value in values)

    def compute_end_offsets(self) -> Sequence[int]:
        """Return the cumulative number of pairs at the end of each group."""
        return (
            range(1, len(self) + 1)
            if isinstance(self.values, SingletonLists)
            else list(accumulate(self.count_values()))
        )

    def slice_pairs(self, start: int, end: int, ends: Sequence[int]) -> Groups:
        """Return pairs `start` to `end`, splitting a key's values if needed. `ends` are the end offsets."""
        first, last = bisect_right(ends, start), bisect_left(ends, end)
        part = self[first : last + 1]
        if isinstance(part.values, list):
            before = ends[first - 1] if first else 0
            if first == last:
                part.values[0] = part.values[0][start - before : end - before]
            else:
                part.values[0] = part.values[0][start - before :]
                part.values[-1] = part.values[-1][: end - ends[last - 1]]
        return part
