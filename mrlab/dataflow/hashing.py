"""Hash partitioning of keys, compatible with PySpark's."""

import sys
from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass
from itertools import repeat
from operator import itemgetter
from types import NoneType
from typing import Any

from mrlab.errors import ShapeError, UnusableKeyError
from mrlab.shuffle.keys import hash_keys, normalize_key, normalize_keys


def portable_hash(key: Any) -> int:
    """Return the hash of `key`, which equals PySpark's for numbers, None and tuples of them.

    Strings use CRC-32, because PySpark's string hash depends on `PYTHONHASHSEED`.

    >>> portable_hash(7), portable_hash(None), portable_hash((None, 1)) % 2**32
    (7, 0, 219750521)
    """
    return _hash_keys([normalize_key(key)])[0]


def stable_hash(value: Any) -> int:
    """Return the hash of `value`.

    It replaces `hash` in tasks, because Spark's workers agree on string hashes.
    """
    try:
        return portable_hash(value) if _contains_text(value) else hash(value)
    except UnusableKeyError:
        return hash(value)


@dataclass(frozen=True)
class Partitioner:
    """How an RDD's keys are partitioned. RDDs with equal partitioners are joined without a shuffle."""

    numPartitions: int
    partitionFunc: Callable[[Any], int] = portable_hash

    def __call__(self, key: Any) -> int:
        return self.get_partitions([key])[0]

    def get_partitions(self, keys: list[Any]) -> list[int]:
        """Return the partition of each of `keys`.

        Raises `ShapeError` if `partitionFunc` returns a non-integer.
        """
        if self.partitionFunc in (portable_hash, hash, stable_hash):
            hashes = _hash_keys(normalize_keys(keys))
        else:
            hashes = [self.partitionFunc(key) for key in keys]
            if not all(hasattr(hash_type, "__index__") for hash_type in set(map(type, hashes))):
                invalid_hash = next(hash_code for hash_code in hashes if not hasattr(hash_code, "__index__"))
                raise ShapeError(f"partitionFunc must return an integer, not {invalid_hash!r}.")
        count = self.numPartitions
        return [hash_code % count for hash_code in hashes]


def _hash_keys(normalized_keys: list[Any]) -> list[int]:
    """Hash keys of the same type in bulk, and tuples one column at a time."""
    types = set(map(type, normalized_keys))
    if types <= {str, bytes}:
        return hash_keys(normalized_keys)
    if types == {tuple} and len(widths := set(map(len, normalized_keys))) == 1:
        hashes, (width,) = [0x345678] * len(normalized_keys), widths
        for column in (_hash_keys(list(map(itemgetter(i), normalized_keys))) for i in range(width)):
            hashes = [
                (hash_code ^ item) * 1_000_003 & sys.maxsize
                for hash_code, item in zip(hashes, column, strict=True)
            ]
        return [hash_code ^ width for hash_code in hashes]
    if types.isdisjoint({str, bytes, tuple, NoneType}):
        return list(map(hash, normalized_keys))
    keys_by_shape = defaultdict(list)
    for key in normalized_keys:
        keys_by_shape[_get_shape(key)].append(key)
    hashes_by_shape = {
        shape: repeat(0) if shape is NoneType else iter(_hash_keys(group))
        for shape, group in keys_by_shape.items()
    }
    return [next(hashes_by_shape[_get_shape(key)]) for key in normalized_keys]


def _get_shape(key: Any) -> object:
    return len(key) if type(key) is tuple else type(key)


def _contains_text(value: Any) -> bool:
    if isinstance(value, (tuple, frozenset)):
        return any(map(_contains_text, value))
    return value is None or isinstance(value, (str, bytes))
