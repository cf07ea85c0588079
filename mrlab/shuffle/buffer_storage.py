"""Three representations of buffered pairs. They are optimized: most jobs spend most of their time here.

`GroupingBuffer` accepts any pairs. The other two are faster for counting and for sorting.
"""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from itertools import chain, count
from typing import Any, NamedTuple

from mrlab.serialization.record_serializer import RecordSerializer
from mrlab.shuffle.groups import Groups, SingletonLists
from mrlab.shuffle.keys import normalize_key
from mrlab.shuffle.values import IMMUTABLE, copy_value, validate_pair


class CollectionRules(NamedTuple):
    """How an engine validates and copies the pairs that it collects. The defaults are MapReduce's."""

    serializer: RecordSerializer
    validate_pair: Callable[[Any], tuple[Any, Any]] = validate_pair  # raises ShapeError
    copy: Callable[[Any, RecordSerializer], Any] = copy_value  # for a mutable value


class GroupingBuffer:
    """A list of values under each key, so that only distinct keys need be hashed and sorted."""

    key_bytes = 112  # a dictionary entry and a list

    def __init__(self, rules: CollectionRules, groups: Iterable[tuple[Any, list[Any]]] = ()) -> None:
        self.rules, self.lists = rules, defaultdict(list, groups)

    def __len__(self) -> int:
        return len(self.lists)

    def add_pairs(self, pairs: Iterable[Any]) -> None:
        lists, immutable, immutable_value = self.lists, IMMUTABLE, None
        serializer, validate_pair, copy = self.rules
        for pair in pairs:
            if type(pair) is not tuple:  # a two-letter word would unpack like a pair
                pair = validate_pair(pair)
            try:
                key, value = pair
            except ValueError:
                key, value = validate_pair(pair)  # Raises, unless the rules accept longer tuples.
            try:
                if value is not immutable_value:
                    if type(value) in immutable:
                        immutable_value = value
                    else:
                        value = copy(value, serializer)
                lists[key].append(value)
            except ValueError, TypeError:
                normalize_key(validate_pair(pair)[0])  # one of these raises the specific error
                raise

    def to_groups(self) -> Groups:
        keys = list(self.lists)
        return Groups(keys, keys, list(self.lists.values()))


class CountingBuffer:
    """A count for each key, which suffices while every pair has the same value, as in `yield word, 1`."""

    key_bytes = GroupingBuffer.key_bytes  # it may be converted to one

    def __init__(self, value: Any) -> None:
        self.value = value
        self.counters: defaultdict[Any, Iterator[int]] = defaultdict(count)
        self.result: Groups | None = None

    def __len__(self) -> int:
        return len(self.counters)

    def add_pairs(self, pairs: Iterable[Any]) -> Iterable[Any] | None:
        """Count `pairs`. At the first one with another value, return it and the remaining pairs."""
        counters, common_value = self.counters, self.value
        for pair in pairs:
            try:
                key, value = pair
                if value is common_value and type(pair) is tuple:
                    next(counters[key])  # looks the key up once, where `+= 1` would do so twice
                    continue
            except ValueError, TypeError:
                pass  # `GroupingBuffer` raises the specific error
            return chain([pair], pairs)
        return None

    def to_groups(self) -> Groups:
        """Reading a counter advances it, so the result is cached, and no pair can be added afterwards."""
        if self.result is None:
            keys, counts = list(self.counters), map(next, self.counters.values())
            self.result = Groups(keys, keys, list(map([self.value].__mul__, counts)))
        return self.result


class PairBuffer:
    """Ungrouped pairs. If keys rarely repeat, as in a sort, it is faster to let the merge group them."""

    key_bytes = 16

    def __init__(self, rules: CollectionRules, pairs: Iterable[Any]) -> None:
        self.rules = rules
        self.keys: list[Any] = []
        self.values: list[Any] = []
        self.add_pairs(pairs)

    def __len__(self) -> int:
        return len(self.keys)

    def add_pairs(self, pairs: Iterable[Any]) -> None:
        keys, values, immutable, validated_key_type = self.keys, self.values, IMMUTABLE, None
        serializer, validate_pair, copy = self.rules
        for pair in pairs:
            key, value = pair if type(pair) is tuple and len(pair) == 2 else validate_pair(pair)
            if type(key) is not validated_key_type:
                normalize_key(key)
                validated_key_type = type(key)
            values.append(value if type(value) in immutable else copy(value, serializer))
            keys.append(key)

    def to_groups(self) -> Groups:
        return Groups(self.keys, self.keys, SingletonLists(self.values))
