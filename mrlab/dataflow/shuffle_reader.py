"""The reduce side of a shuffle: aggregation, cogrouping and sorting.

Each operator works in memory, and spills sorted runs when its input exceeds `buffer_size`.
"""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import partial, reduce
from itertools import chain, groupby, repeat
from operator import itemgetter
from typing import Any

from mrlab.dataflow.operator_context import active_context, buffer_records
from mrlab.runtime.external_sorter import NamedRun
from mrlab.runtime.spillable_list import SpillableList
from mrlab.runtime.tasks import TaskMetrics
from mrlab.shuffle.buffer import KEY_BYTES
from mrlab.shuffle.groups import Groups, SingletonLists
from mrlab.shuffle.keys import compare_with_fallback, get_sort_rank, normalize_keys, sort_indexes
from mrlab.shuffle.merge import coalesce_equal_keys, merge_in_passes
from mrlab.trace import event_kinds

MERGE_FACTOR = 10
type Function = Callable[..., Any]


class SpilledRuns:
    """The sorted runs that an operator has spilled to the node's disk, and the size of its buffer."""

    def __init__(self) -> None:
        self.operator_context = active_context.get()
        self.runs: list[NamedRun] = []
        self.buffered_bytes = 0

    def track_size(self, size_bytes: int) -> bool:
        """Add `size_bytes` to the buffered size, and return whether it exceeds `buffer_size`."""
        self.buffered_bytes += size_bytes
        return self.buffered_bytes > self.operator_context.settings.buffer_size

    def write_run(self, groups: Groups) -> None:
        """Sort `groups` by normalized key, write them as a run, and reset the buffered size."""
        self.buffered_bytes = 0
        if groups:
            sorted_groups = coalesce_equal_keys(
                groups.select_groups(sort_indexes(range(len(groups)), groups.normalized_keys))
            )
            self.runs.append(
                self.operator_context.sorter.write_spill([(0, sorted_groups)], groups.count_pairs())
            )

    def merge_runs(self) -> Iterator[tuple[Any, Any, list[Any]]]:
        """Yield (normalized key, key, values) in key order. A hot key's values come in several chunks."""
        sorter = self.operator_context.sorter
        runs = merge_in_passes(self.runs, MERGE_FACTOR, partial(sorter.write_merged_run, combine=False))
        records, size = sum(run.records for run in runs), sum(run.size for run in runs)
        inputs, name = [run.name for run in runs], sorter.make_run_name("merge")
        metrics = TaskMetrics(merged=records, disk_bytes=size)
        self.operator_context.context.record_step(
            event_kinds.MERGE, metrics, records, size, final=True, inputs=inputs, run=name
        )
        self.operator_context.context.cursor = None
        for groups in sorter.merge_partition(runs, 0):
            yield from zip(groups.normalized_keys, groups.keys, groups.values, strict=True)


def flatten_frames(frames: Iterable[Groups]) -> Iterator[Any]:
    """Return the records of `frames`, for a shuffle that neither groups nor sorts and so needs no buffer."""
    return chain.from_iterable(frame.values[0] for frame in frames)


def merge_combiners(merge: Function, frames: Iterable[Groups]) -> Iterator[tuple[Any, Any]]:
    """Yield (key, combiner) for each key, merging the partial combiners in `frames` with `merge`."""
    combiners: dict[Any, Any] = {}
    spilled = SpilledRuns()

    def spill_buffer() -> None:
        keys = list(combiners)
        spilled.write_run(Groups(normalize_keys(keys), keys, SingletonLists(list(combiners.values()))))
        combiners.clear()

    for frame in frames:
        previous_key_count = len(combiners)
        for key, combiner in frame.iter_pairs():
            combiners[key] = merge(combiners[key], combiner) if key in combiners else combiner
        # A combiner such as a list may grow with every merge, so all input counts as buffered.
        if spilled.track_size(_estimate_frame_size(frame, len(combiners) - previous_key_count)):
            spill_buffer()
    if not spilled.runs:
        yield from combiners.items()
        return
    spill_buffer()
    for _, chunks in groupby(spilled.merge_runs(), itemgetter(0)):
        _, keys, combiner_lists = zip(*chunks, strict=True)
        yield keys[0], reduce(merge, chain.from_iterable(combiner_lists))


def cogroup(*sides: Iterable[Groups]) -> Iterator[tuple[Any, tuple[Any, ...]]]:
    """Return (key, values of each of `sides`) for each key. `groupByKey` has one side, and a join has two."""
    tables: list[dict[Any, list[Any]]] = [{} for _ in sides]
    spilled = SpilledRuns()
    for table, frames in zip(tables, sides, strict=True):
        for frame in frames:
            previous_key_count, size_bytes = len(table), _estimate_frame_size(frame, 0)
            for key, values in zip(frame.keys, frame.values, strict=True):
                if (existing_values := table.setdefault(key, values)) is not values:
                    existing_values += values
            if spilled.track_size(size_bytes + _estimate_keys_size(frame, len(table) - previous_key_count)):
                spilled.write_run(_drain_tables(tables))
    if spilled.runs:
        spilled.write_run(_drain_tables(tables))
        return _merge_cogroups(spilled, len(sides))
    keys = list(dict.fromkeys(chain(*tables))) if len(tables) > 1 else list(tables[0])
    columns = [map(table.get, keys, repeat(())) for table in tables]
    return zip(keys, zip(*columns, strict=True), strict=True)


def _drain_tables(tables: list[dict[Any, list[Any]]]) -> Groups:
    """Empty `tables` into groups whose sort key is (normalized key, side), so a key's sides are adjacent."""
    sides = []
    for side, table in enumerate(tables):
        keys = list(table)
        sides.append(
            Groups(
                [(normalized_key, side) for normalized_key in normalize_keys(keys)],
                keys,
                list(table.values()),
            )
        )
        table.clear()
    return Groups.concatenate_batches(sides)


def _merge_cogroups(spilled: SpilledRuns, side_count: int) -> Iterator[tuple[Any, tuple[Any, ...]]]:
    for _, chunks in groupby(spilled.merge_runs(), lambda chunk: chunk[0][0]):
        columns: list[Any] = [[] for _ in range(side_count)]
        keys = []
        for (_, side), key, values in chunks:
            keys.append(key)
            if not columns[side]:
                columns[side] = values
                continue
            if not isinstance(columns[side], SpillableList):  # one key's values may exceed memory
                columns[side] = buffer_records(columns[side])
            columns[side].extend(values, spilled.operator_context.estimate_size(values))
        yield keys[0], tuple(columns)


def join_groups(keep_left: bool, keep_right: bool, groups: Iterable[Any]) -> Iterator[tuple[Any, Any]]:
    """Yield (key, (left, right)) for every combination of values in the cogrouped `groups`.

    `keep_left` and `keep_right` also yield that side's unmatched values, paired with None.
    """
    for key, (lefts, rights) in groups:
        if keep_left and not rights:
            rights = [None]
        elif keep_right and not lefts:
            lefts = [None]
        for left in lefts:
            for right in rights:
                yield key, (left, right)


def sort_pairs(keyfunc: Function | None, ascending: bool, pairs: Iterable[Any]) -> Iterator[Any]:
    """Return `pairs` sorted by `keyfunc(key)`, in `ascending` or descending order.

    A sort is blocking: the last pair read may be the first to be returned.
    """
    key: Function = (lambda pair: keyfunc(pair[0])) if keyfunc else itemgetter(0)
    buffered_pairs: list[Any] = []
    spilled = SpilledRuns()

    def spill_buffer() -> None:
        sort_keys = [key(pair) if ascending else DescendingKey(key(pair)) for pair in buffered_pairs]
        spilled.write_run(
            Groups(sort_keys, [pair[0] for pair in buffered_pairs], SingletonLists(buffered_pairs.copy()))
        )
        buffered_pairs.clear()

    for batch, size_bytes in spilled.operator_context.iterate_batches(pairs):
        buffered_pairs += batch
        if spilled.track_size(size_bytes):
            spill_buffer()
    if spilled.runs:
        spill_buffer()
        return chain.from_iterable(map(itemgetter(2), spilled.merge_runs()))
    spilled.operator_context.context.record_step(
        event_kinds.SORT, TaskMetrics(merged=len(buffered_pairs)), len(buffered_pairs)
    )
    return iter(
        compare_with_fallback(
            lambda rank: sorted(
                buffered_pairs, key=(lambda pair: rank(key(pair))) if rank else key, reverse=not ascending
            )
        )
    )


@dataclass(slots=True)
class DescendingKey:
    """A sort key with its order reversed."""

    key: Any

    def __lt__(self, other: DescendingKey) -> bool:
        try:
            return bool(other.key < self.key)
        except TypeError:
            return get_sort_rank(other.key) < get_sort_rank(self.key)


def _estimate_frame_size(frame: Groups, new_key_count: int) -> int:
    sample = [values[len(values) // 2] for values in frame.values[:: len(frame) // 4 + 1]]
    value_bytes = frame.count_pairs() * active_context.get().estimate_size(sample) // len(sample)
    return value_bytes + _estimate_keys_size(frame, new_key_count)


def _estimate_keys_size(frame: Groups, new_key_count: int) -> int:
    return new_key_count and new_key_count * (
        KEY_BYTES + active_context.get().estimate_size(frame.keys) // len(frame)
    )
