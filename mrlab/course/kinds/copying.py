"""Detect a collector that copies its bins on every message, by measuring allocations."""

import tracemalloc
from collections.abc import Callable, Iterator
from typing import Any

type Message = tuple[int, list[int]]
MESSAGE_COUNT = 2000


def is_copying_collector(collect: Callable[..., Any]) -> bool:
    """Return whether `collect` allocates quadratic memory. Unlike a timing, this is deterministic."""
    allocated_bytes = 0

    def generate_messages() -> Iterator[Message]:
        nonlocal allocated_bytes
        for number in range(MESSAGE_COUNT):
            tracemalloc.reset_peak()
            before = tracemalloc.get_traced_memory()[0]
            yield 0, [number]
            allocated_bytes += tracemalloc.get_traced_memory()[1] - before

    tracemalloc.start()
    try:
        collect(generate_messages())
    finally:
        tracemalloc.stop()
    return allocated_bytes > MESSAGE_COUNT**2  # Copying allocates 4 N² bytes: 8 bytes, N²/2 times.
