"""The map side of a shuffle: map-side aggregation, and routers that partition each buffer of records."""

import math
from bisect import bisect_left
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from itertools import accumulate, count, islice
from operator import itemgetter
from typing import Any

from mrlab.dataflow.call_site import CallSite
from mrlab.dataflow.hashing import Partitioner
from mrlab.dataflow.operator_context import active_context
from mrlab.shuffle.buffer import KEY_BYTES, MapOutputBuffer
from mrlab.shuffle.buffer_storage import CollectionRules
from mrlab.shuffle.groups import Groups, SingletonLists
from mrlab.shuffle.keys import compare_with_fallback, normalize_key
from mrlab.shuffle.partitioners import partition_by_range

type PartitionedBuffer = list[tuple[int, Groups]]  # in order of partition
type Router = Callable[[Iterable[Any]], Iterator[PartitionedBuffer]]
type Function = Callable[..., Any]
MAX_STRIDE = 8191  # records between two size estimates of the combiner table


def extract_keys(call_site: CallSite, rows: Iterable[Any]) -> Iterator[Any]:
    """Return the first field of each of `rows`. An invalid row raises `ShapeError` at `call_site`."""
    return (row[0] if type(row) is tuple and row else call_site.validate_row(row, 1)[0] for row in rows)


def extract_pair(call_site: CallSite, row: Any) -> tuple[Any, Any]:
    """Return the first two fields of `row`, which are all that PySpark's joins and `mapValues` read."""
    row = call_site.validate_row(row)
    return row[0], row[1]


def group_pairs(call_site: CallSite, pairs: Iterable[Any], allow_long_rows: bool = False) -> Iterator[Groups]:
    """Yield `pairs` grouped by key, one buffer at a time. As in PySpark, values are not copied.

    `allow_long_rows` accepts records with more than two fields. Errors are located at `call_site`.
    """
    operator_context, pairs, has_more = active_context.get(), iter(pairs), True
    to_pair = partial(extract_pair, call_site) if allow_long_rows else call_site.validate_pair
    rules = CollectionRules(operator_context.context.serializer, to_pair, copy=lambda value, _: value)
    buffer = MapOutputBuffer(
        operator_context.settings.buffer_size, math.inf, rules, 0, lambda *_: None, must_group=True
    )
    while has_more:
        with call_site.attach_call_site():
            has_more = buffer.collect_pairs(pairs)
        if groups := buffer.drain_groups():
            yield groups


def combine_pairs(
    call_site: CallSite, create: Function, merge: Function, pairs: Iterable[Any]
) -> Iterator[Groups]:
    """Yield one combiner per key of `pairs`, one buffer at a time: a hash-based map-side combine.

    `create(value)` starts a combiner and `merge(combiner, value)` extends it. Errors are located at
    `call_site`.
    """
    operator_context, pairs, validate_pair = active_context.get(), iter(pairs), call_site.validate_pair
    combiners: dict[Any, Any] = {}
    record_count, missing = 0, sentinel("missing")
    while True:
        stride, pair = min(4 + record_count // 4, MAX_STRIDE), missing
        with call_site.attach_call_site():
            for pair in islice(pairs, stride):
                try:
                    key, value = pair if type(pair) is tuple else validate_pair(pair)
                    combiner = combiners.get(key, missing)
                except ValueError, TypeError:
                    normalize_key(validate_pair(pair)[0])
                    raise
                combiners[key] = create(value) if combiner is missing else merge(combiner, value)
        record_count += stride
        # A sample would miss a hot key whose combiner keeps growing, so also measure the latest key.
        if (
            pair is missing
            or _estimate_table_size(combiners) + operator_context.estimate_size([combiners[key]])
            > operator_context.settings.buffer_size
        ):
            if keys := list(combiners):
                yield Groups(keys, keys, SingletonLists(list(combiners.values())))
            combiners, record_count = {}, 0
        if pair is missing:
            return


def _estimate_table_size(combiners: dict[Any, Any]) -> int:
    """Estimate bytes from the oldest and newest entries, because a dict has no random access."""
    sample = [*islice(combiners.items(), 8, 10), *islice(reversed(combiners.items()), 2)]
    return len(combiners) * (KEY_BYTES + active_context.get().estimate_size(sample) // len(sample))


def make_keyed_router(
    call_site: CallSite, aggregate: Callable[[Iterable[Any]], Iterator[Groups]], partitioner: Partitioner
) -> Router:
    """Return a router that applies `aggregate` to its pairs, and assigns each group with `partitioner`."""

    def route_records(pairs: Iterable[Any]) -> Iterator[PartitionedBuffer]:
        for groups in aggregate(pairs):
            indexes_by_partition: list[list[int]] = [[] for _ in range(partitioner.numPartitions)]
            with active_context.get().context.suspend_cursor(), call_site.attach_call_site():
                for index, partition in enumerate(partitioner.get_partitions(groups.keys)):
                    indexes_by_partition[partition].append(index)
            yield [
                (partition, groups.select_groups(indexes))
                for partition, indexes in enumerate(indexes_by_partition)
                if indexes
            ]

    return route_records


def make_record_router(num_partitions: int, get_partitions: Callable[[list[Any]], Iterable[int]]) -> Router:
    """Return a router that assigns each batch of records to `num_partitions` with `get_partitions`.

    Records keep their order, and are written as the values of the single key None.
    """

    def route_records(records: Iterable[Any]) -> Iterator[PartitionedBuffer]:
        operator_context = active_context.get()
        batches, has_more = operator_context.iterate_batches(records), True
        while has_more:
            buckets: list[list[Any]] = [[] for _ in range(num_partitions)]
            buffered_bytes, has_more = 0, False
            for batch, size_bytes in batches:
                with operator_context.context.suspend_cursor():
                    for partition, record in zip(get_partitions(batch), batch, strict=True):
                        buckets[partition].append(record)
                buffered_bytes += size_bytes
                if has_more := buffered_bytes > operator_context.settings.buffer_size:
                    break
            if buffered_bytes:
                yield [(i, Groups([None], [None], [bucket])) for i, bucket in enumerate(buckets) if bucket]

    return route_records


def make_partitioner_router(call_site: CallSite, partitioner: Partitioner) -> Router:
    """Return a router that assigns each pair with `partitioner`, without aggregation."""

    def get_partitions(pairs: list[Any]) -> list[int]:
        with call_site.attach_call_site():
            return partitioner.get_partitions(list(map(itemgetter(0), call_site.validate_pairs(pairs))))

    return make_record_router(partitioner.numPartitions, get_partitions)


def make_round_robin_router(num_partitions: int, first_partition: int) -> Router:
    """Return a router that cycles through `num_partitions` partitions, starting at `first_partition`."""
    counter = count(first_partition)
    return make_record_router(
        num_partitions, lambda batch: [index % num_partitions for index in islice(counter, len(batch))]
    )


def make_range_router(
    call_site: CallSite,
    keyfunc: Function | None,
    ascending: bool,
    num_partitions: int,
    sample: Iterable[Any] = (),
) -> Router:
    """Return a router that range-partitions pairs by `keyfunc(key)` into `num_partitions` partitions.

    Every map task derives the same bounds from `sample`. A key equal to a bound goes to the lower range.
    """
    bounds = compute_range_bounds(list(sample), num_partitions)

    def get_partitions(pairs: list[Any]) -> list[int]:
        keys = list(extract_keys(call_site, pairs))
        ranges = partition_by_range(
            [keyfunc(key) for key in keys] if keyfunc else keys, bounds, upper_inclusive=True
        )
        return ranges if ascending else [num_partitions - 1 - index for index in ranges]

    return make_record_router(num_partitions, get_partitions)


def sample_keys(
    call_site: CallSite, keyfunc: Function | None, sample_size: int, pairs: Iterable[Any]
) -> list[Any]:
    """Return (sort key, weight) for evenly spaced records of `pairs`, fewer than `3 * sample_size`.

    The sort key is `keyfunc(key)`, and the weight is the number of records that the sample represents.
    """
    keys, stride, pairs = [], 1, iter(pairs)
    while next_pairs := list(islice(pairs, stride - 1, stride)):
        keys.append(call_site.validate_row(next_pairs[0], 1)[0])
        if len(keys) == 3 * sample_size:
            keys, stride = keys[2::3], 3 * stride
    return [(keyfunc(key) if keyfunc else key, stride) for key in keys]


def compute_range_bounds(sample: list[tuple[Any, int]], num_partitions: int) -> list[Any]:
    """Return the keys that divide the weighted `sample` into `num_partitions` ranges of equal weight.

    >>> compute_range_bounds([(key, 1) for key in "hgfedcba"], 4)
    ['c', 'e', 'g']
    """
    sample = compare_with_fallback(
        lambda rank: sorted(sample, key=lambda item: rank(item[0]) if rank else item[0])
    )
    cumulative_weights = list(accumulate(weight for _, weight in sample))
    return [
        sample[bisect_left(cumulative_weights, cumulative_weights[-1] * i // num_partitions + 1)][0]
        for i in range(1, num_partitions)
        if cumulative_weights
    ]
