"""Limit the size of an input iterable that may be infinite."""

import io
from collections.abc import Iterable, Iterator, Sized
from itertools import chain, islice

from mrlab.errors import UsageError
from mrlab.serialization.record_serializer import RecordSerializer

MAX_ITEMS = 20_000_000
MAX_BYTES = 1_000_000_000
MAX_CHUNK_ITEMS = 4093  # the size of one item per chunk is sampled


def limit_iterable[T](items: Iterable[T]) -> Iterable[T]:
    """Return `items`, wrapped to raise UsageError after MAX_ITEMS items or about MAX_BYTES bytes.

    A file, or a collection that is already in memory, is returned unchanged.

    >>> list(limit_iterable(n * n for n in range(4)))
    [0, 1, 4, 9]
    """
    if isinstance(items, Sized | io.IOBase) and not isinstance(items, range):
        return items
    return chain.from_iterable(_iterate_checked_chunks(iter(items)))


def _iterate_checked_chunks[T](items: Iterator[T]) -> Iterator[list[T]]:
    count = size = 0
    while chunk := list(islice(items, min(MAX_CHUNK_ITEMS, 1 + count // 8))):
        count += len(chunk)
        size += len(chunk) * len(RecordSerializer(learning=True).dumps(chunk[-1]))
        if count > MAX_ITEMS or size > MAX_BYTES:
            raise UsageError(
                f"The input may never end: it has passed the limit of {MAX_ITEMS:,} items or "
                f"{MAX_BYTES // 10**6:,} MB for a generator or a range.",
                hint="Take a prefix with itertools.islice. "
                "If it does end, write it to a file, or pass list(...) to hold it all in memory.",
            )
        yield chunk
