"""The default and maximum number of tasks in a stage, for every engine."""

import math

MB = 1_000_000
MAX_SPLITS = 100_000
MAX_FETCHES = 10_000_000  # of one shuffle: its map tasks times its reduce tasks


def get_default_task_count(input_bytes: int) -> int:
    """Return a task count that grows with the square root of `input_bytes`, on any machine.

    More tasks use more cores, but each map sorts and sends its own copy of every common key.

    >>> [get_default_task_count(megabytes * MB) for megabytes in (0, 1, 77, 1000)]
    [2, 2, 4, 16]
    """
    return 2 * max(1, round(math.sqrt(input_bytes / (16 * MB))))


def get_default_split_count(input_bytes: int) -> int:
    """Return enough splits that a map's output usually fits its buffer, which avoids a merge.

    >>> [get_default_split_count(megabytes * MB) for megabytes in (0, 77, 1000, 1_000_000)]
    [2, 4, 32, 1000]
    """
    return max(get_default_task_count(input_bytes), min(1000, 2 * math.ceil(input_bytes / (64 * MB))))
