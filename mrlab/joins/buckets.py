"""Bucketing a side once, so that later joins need no shuffle."""

from collections.abc import Iterator
from typing import Any, NamedTuple

from mrlab import mapreduce
from mrlab.joins.settings import JoinRefused
from mrlab.joins.sides import Pair, Side
from mrlab.mapreduce.settings import MAX_REDUCERS
from mrlab.shuffle.keys import stable_hash
from mrlab.trace.run import Run
from mrlab.validation import validate_integer


class Layout(NamedTuple):
    """The metadata that a map-side join relies on."""

    buckets: int
    sorted: bool


class Buckets(Run):
    """The run of a bucketing job, with its `layout`. Part `i` is bucket `i`."""

    def __init__(self, run: Run, layout: Layout) -> None:
        super().__init__(run.trace, run.counters, run.stored_parts, replay=run.replay)
        self.layout = layout

    def split_into_runs(self) -> list[Run]:
        """Return each bucket as a separate input."""
        return [Run(self.trace, {}, [writer]) for writer in self.stored_parts]


def bucket(pairs: Any, buckets: int = 4, sort: bool = True, **options: Any) -> Buckets:
    """Hash-partition `pairs` into `buckets` parts, each sorted by key if `sort`, and return that run.

    `options` are those of `mapreduce.run`. Raises JoinRefused for one that would change the layout.

    >>> bucket([("work", 1), ("bad", 2), ("play", 3)], buckets=2).parts
    [[('play', 3), ('work', 1)], [('bad', 2)]]
    """
    side, buckets = Side.from_input(pairs), validate_integer("buckets", buckets, 1, MAX_REDUCERS)
    read = side.make_pair_reader()
    if conflicting := sorted({"reducers", "reducer", "partitioner", "sort_key", "group_key"} & set(options)):
        raise JoinRefused(f"bucket() takes no {conflicting[0]}=: joins rely on all buckets being made alike.")

    def emit_pair(record: Any) -> Iterator[Pair]:
        yield read(record)

    def assign_bucket(record: Any) -> Iterator[Pair]:
        pair = read(record)
        yield stable_hash(pair[0]) % buckets, pair

    options = {"name": f"Into {buckets} buckets", "reducers": buckets, **options}
    if sort:  # which is what a shuffle does anyway
        run = mapreduce.run(side.source, emit_pair, **options)
    else:
        run = mapreduce.run(
            side.source, assign_bucket, lambda _, pairs: pairs, partitioner=int.__mod__, **options
        )
    return Buckets(run, Layout(buckets, bool(sort)))


def check_layouts(strategy: str, layouts: dict[str, Layout | None]) -> None:
    for side, layout in layouts.items():
        if layout is None:
            raise JoinRefused(
                f"{strategy} joins bucket to bucket, but the {side} side is not bucketed.",
                hint=f'Pass joins.bucket({side}, buckets=4) for it, or use strategy="sort_merge".',
            )
    left, right = (layout.buckets for layout in layouts.values() if layout)
    if left != right:
        raise JoinRefused(
            f"The sides are bucketed differently: the left has {left} buckets and the right has {right}, "
            "so equal keys need not be in buckets with the same number.",
            hint=f'Pass joins.bucket(right, buckets={left}), or use strategy="sort_merge".',
        )
    for side, layout in layouts.items():
        if strategy == "map_merge" and layout and not layout.sorted:
            raise JoinRefused(
                f"map_merge walks both sides in order of key, but the {side} side's buckets are not sorted.",
                hint='Bucket it with sort=True, or use strategy="partitioned_hash".',
            )
