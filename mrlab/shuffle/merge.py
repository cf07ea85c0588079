"""Merging sorted runs, with one frame of each in memory."""

from bisect import bisect_left, bisect_right
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from operator import eq
from typing import Any

from mrlab.serialization.record_serializer import RecordSerializer
from mrlab.shuffle.groups import Groups
from mrlab.shuffle.keys import Rank, compare_with_fallback, sort_indexes
from mrlab.shuffle.partitioned_file import Segment
from mrlab.shuffle.runs import read_run


@dataclass(slots=True)
class MergeCursor:
    """A sorted run's remaining frames, and the groups that have been read from it but not yet merged."""

    frames: Iterator[tuple[Groups, bool]]
    groups: Groups
    has_more_frames: bool


def merge_runs(segments: Sequence[Segment], serializer: RecordSerializer) -> Iterator[Groups]:
    """Merge sorted `segments` into one sorted stream. A key's values stay in the order of the segments."""
    readers = [read_run(segment, serializer) for segment in segments if segment.frames]
    cursors = [MergeCursor(frames, *next(frames)) for frames in readers]
    while cursors:
        counts = compare_with_fallback(lambda rank: count_mergeable_keys(cursors, rank))  # noqa: B023
        yield merge_batches(
            [cursor.groups[:count] for cursor, count in zip(cursors, counts, strict=True) if count]
        )
        for cursor, count in zip(cursors, counts, strict=True):
            cursor.groups = cursor.groups[count:]
            if not cursor.groups and cursor.has_more_frames:
                cursor.groups, cursor.has_more_frames = next(cursor.frames)
        cursors = [cursor for cursor in cursors if cursor.groups]


def count_mergeable_keys(cursors: list[MergeCursor], rank: Rank) -> list[int]:
    """Return, for each cursor, how many of its keys sort before every key that is still on disk."""
    last_keys = {
        i: cursor.groups.normalized_keys[-1] for i, cursor in enumerate(cursors) if cursor.has_more_frames
    }
    if not last_keys:
        return [len(cursor.groups) for cursor in cursors]
    limit, limiting_index = min(
        (rank(normalized_key) if rank else normalized_key, i) for i, normalized_key in last_keys.items()
    )
    # The limiting run may hold more values of its last key, and later runs' values must wait for them.
    return [
        (bisect_right if i <= limiting_index else bisect_left)(cursor.groups.normalized_keys, limit, key=rank)
        for i, cursor in enumerate(cursors)
    ]


def merge_batches(runs: list[Groups]) -> Groups:
    """Merge sorted batches with Timsort, which detects sorted runs and is faster than a heap."""
    if len(runs) == 1:
        return coalesce_equal_keys(runs[0])  # even one run may repeat a key
    groups = Groups.concatenate_batches(runs)
    return coalesce_equal_keys(groups.select_groups(sort_indexes(range(len(groups)), groups.normalized_keys)))


def coalesce_equal_keys(groups: Groups) -> Groups:
    """Combine adjacent groups with equal normalized keys into one, under the first group's key.

    >>> keys = ["a", "a", "b"]
    >>> coalesce_equal_keys(Groups(keys, keys, [[1], [2], [3]])).values
    [[1, 2], [3]]
    """
    if not any(map(eq, groups.normalized_keys, islice(groups.normalized_keys, 1, None), strict=False)):
        return groups
    groups = Groups(groups.normalized_keys, groups.keys, list(groups.values))
    first_indexes: list[int] = []
    joined: list[Any] = []
    previous: Any = object()
    for index, (normalized_key, values) in enumerate(zip(groups.normalized_keys, groups.values, strict=True)):
        if normalized_key == previous:
            joined += values
        else:
            previous, joined = normalized_key, values
            first_indexes.append(index)
    return groups.select_groups(first_indexes)


def merge_in_passes[T](runs: list[T], factor: int, merge_group: Callable[[list[T]], T]) -> list[T]:
    """Merge adjacent `runs`, at most `factor` at a time, until one final merge can read all that remain.

    As in Hadoop, the first pass merges only as many as needed for every later pass to be full.

    >>> merge_in_passes([1] * 40, 10, sum)
    [4, 10, 10, 10, 1, 1, 1, 1, 1, 1]
    """
    runs, index = list(runs), 0
    while len(runs) > factor:
        width = (len(runs) - 2) % (factor - 1) + 2
        if index + width > len(runs):
            index = 0 if index >= len(runs) - 1 else len(runs) - width
        runs[index : index + width] = [merge_group(runs[index : index + width])]
        index += 1
    return runs
