"""Sorted runs of grouped pairs, and their encoding as pickled shuffle frames.

Each frame is small enough that a merge can hold one from every run.
"""

from collections.abc import Iterable, Iterator, Sequence
from functools import partial

from mrlab.serialization.record_serializer import RecordSerializer
from mrlab.shuffle.groups import Groups, SingletonLists
from mrlab.shuffle.keys import sort_indexes
from mrlab.shuffle.partitioned_file import Buffers, Segment
from mrlab.storage.records import FrameSizer

KEYS_PER_BATCH = 800  # few enough to stay in the CPU cache between selection and encoding


def sort_by_partition(groups: Groups, partitions: list[int]) -> Iterator[tuple[int, Groups]]:
    """The sort behind every spill: by reducer, and then by key. A key's values move with it.

    >>> keys = ["work", "bad", "play"]
    >>> [(p, g.keys) for p, g in sort_by_partition(Groups(keys, keys, [[1], [1], [1]]), [0, 1, 0])]
    [(0, ['play', 'work']), (1, ['bad'])]
    """
    members: dict[int, list[int]] = {partition: [] for partition in sorted(set(partitions))}
    for index, partition in enumerate(partitions):
        members[partition].append(index)
    for partition, indexes in members.items():
        indexes = sort_indexes(indexes, groups.normalized_keys)
        for start in range(0, len(indexes), KEYS_PER_BATCH):
            yield partition, groups.select_groups(indexes[start : start + KEYS_PER_BATCH])


def encode_groups(
    batches: Iterable[tuple[int, Groups]], serializer: RecordSerializer, frame_sizer: FrameSizer
) -> Iterator[tuple[int, int, Buffers]]:
    """Cut each partition's batch into frames. Yields each frame's partition, pair count and buffers."""

    def encode_range(groups: Groups, ends: Sequence[int], start: int, end: int) -> bytes:
        frame = groups if end - start == ends[-1] else groups.slice_pairs(start, end, ends)
        normalized_keys = None if frame.normalized_keys is frame.keys else frame.normalized_keys
        if len(frame) == end - start:  # one value for each key, as in a sort or after a combiner
            return serializer.dumps((normalized_keys, frame.keys, None, frame.flatten_values()))
        return serializer.dumps((normalized_keys, frame.keys, frame.values, None))

    for partition, groups in batches:
        ends = groups.compute_end_offsets()
        for data, pair_count in frame_sizer.encode_frames(
            ends[-1] if ends else 0, partial(encode_range, groups, ends)
        ):
            yield partition, pair_count, {"groups": data}


def decode_groups(buffers: Buffers, serializer: RecordSerializer) -> Groups:
    normalized_keys, keys, values, single_values = serializer.loads(
        buffers.pop("groups")
    )  # popping frees the bytes
    return Groups(normalized_keys or keys, keys, values or SingletonLists(single_values))


def read_run(segment: Segment, serializer: RecordSerializer) -> Iterator[tuple[Groups, bool]]:
    """Yield each decoded frame of `segment`, and whether another frame follows it."""
    for frame, buffers in segment.read_frames(segment.frames):
        yield decode_groups(buffers, serializer), frame is not segment.frames[-1]
