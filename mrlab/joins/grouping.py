"""Other uses of the shuffle, each an ordinary job. Further options are `mapreduce.run`'s."""

import heapq
import operator
import re
import reprlib
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import reduce
from operator import itemgetter
from random import Random
from typing import Any

from mrlab import mapreduce
from mrlab.errors import ShapeError
from mrlab.joins.settings import normalize_hot_keys
from mrlab.joins.sides import Pair, Side
from mrlab.shuffle.keys import get_sort_rank, normalize_key, stable_hash
from mrlab.trace.run import Run
from mrlab.validation import validate_choice, validate_integer

NUMERAL = re.compile(r"\s*[-+]?(\d+(\.\d*)?|\.\d+)([eE][-+]?\d+)?\s*")
CONVERT = 'Try making numbers first:  joins.keyed(table, lambda row: (row["shop"], float(row["amount"])))'


def _return_unchanged(value: Any) -> Any:
    return value


def _validate_addable(value: Any) -> Any:
    """Raise ShapeError for a value that `+` would concatenate: "9" + "10" is not 19."""
    if isinstance(value, (str, bytes, list, tuple)) or value is None or type(value) is dict:
        kind = "text" if isinstance(value, (str, bytes)) else "missing" if value is None else "a whole row"
        raise ShapeError(f"A sum or a mean needs numbers, and {reprlib.repr(value)} is {kind}.", hint=CONVERT)
    return value


def _validate_comparable(
    value: Any, advice: str = f"{CONVERT}\nTo compare it as text, use joins.Aggregate(min) or (max)."
) -> Any:
    """Words and ISO dates may be compared as text. A number that was never converted may not."""
    if isinstance(value, str) and NUMERAL.fullmatch(value):
        raise ShapeError(f"{reprlib.repr(value)} is text, and as text '9' is more than '10'.", hint=advice)
    if isinstance(value, float) and value != value:
        raise ShapeError(
            "NaN is neither more nor less than any number.", hint="Try leaving those records out."
        )
    return value


@dataclass(frozen=True)
class Aggregate:
    """`start` makes a value a partial result, `merge` makes one of two, and `finish` gives the answer."""

    merge: Callable[[Any, Any], Any]
    start: Callable[[Any], Any] = _return_unchanged
    finish: Callable[[Any], Any] = _return_unchanged

    def merge_partials(self, key: Any, partials: Iterator[Any]) -> Iterator[Pair]:
        yield key, reduce(self.merge, partials)

    def finish_partials(self, key: Any, partials: Iterator[Any]) -> Iterator[Pair]:
        yield key, self.finish(reduce(self.merge, partials))


AGGREGATES = {
    "count": Aggregate(operator.add, start=lambda value: 1),
    "sum": Aggregate(operator.add, start=_validate_addable),
    "min": Aggregate(min, start=_validate_comparable),
    "max": Aggregate(max, start=_validate_comparable),
    "mean": Aggregate(
        lambda one, other: (one[0] + other[0], one[1] + other[1]),
        start=lambda value: (_validate_addable(value), 1),
        finish=lambda partial: partial[0] / partial[1],
    ),
}


def _resolve_aggregate(aggregate: Any) -> Aggregate:
    if isinstance(aggregate, Aggregate):
        return aggregate
    validate_choice("aggregate (unless it is a joins.Aggregate)", aggregate, AGGREGATES)
    return AGGREGATES[aggregate]


def group_by(pairs: Any, aggregate: str | Aggregate = "count", **options: Any) -> Run:
    """Apply `aggregate` to each key's values in `pairs`, as SQL's GROUP BY does, and return the Run.

    `options` are those of `mapreduce.run`. With `combine="never"`, every record is shuffled.

    >>> sorted(group_by([("a", 1), ("b", 5), ("a", 2)], "mean").output)
    [('a', 1.5), ('b', 5.0)]
    """
    side, fold = Side.from_input(pairs), _resolve_aggregate(aggregate)
    read = side.make_pair_reader()

    def mapper(record: Any) -> Iterator[Pair]:
        key, value = read(record)
        yield key, fold.start(value)

    options = {"name": "Group by", "combiner": fold.merge_partials, **options}
    return mapreduce.run(side.source, mapper, fold.finish_partials, **options)


@dataclass(frozen=True)
class TwoStages:
    """Two chained jobs. The second has the answer."""

    first: Run
    second: Run

    @property
    def output(self) -> list[Any]:
        return self.second.output

    def __iter__(self) -> Iterator[Any]:
        return iter(self.second)


def two_stage(
    pairs: Any,
    aggregate: str | Aggregate = "count",
    *,
    hot_keys: Iterable[Any] | None = None,
    reducers: int = 8,
    **options: Any,
) -> TwoStages:
    """Apply `aggregate` to `pairs` in two jobs, salting `hot_keys` (default: every key) over `reducers`.

    Returns both runs. Neither uses a combiner. `options` are those of `mapreduce.run`.

    >>> two_stage([("star", n) for n in range(100)], "sum").output
    [('star', 4950)]
    """
    side, fold, named = Side.from_input(pairs), _resolve_aggregate(aggregate), normalize_hot_keys(hot_keys)
    reducers = validate_integer("reducers", reducers, 1)
    read, hot = (
        side.make_pair_reader(),
        None if named is None else {normalize_key(key): None for key in named},
    )
    last: dict[str, Any] = {name: options.pop(name) for name in ("output", "overwrite") if name in options}
    random_generator = Random(0)  # each attempt gets its own copy, so a retry chooses alike

    def add_salt(record: Any) -> Iterator[Pair]:
        key, value = read(record)
        spread = hot is None or normalize_key(key) in hot
        yield (key, int(random_generator.random() * reducers) if spread else 0), fold.start(value)

    def remove_salt(record: Pair) -> Iterator[Pair]:
        (key, _salt), partial = record
        yield key, partial

    options = {"reducers": reducers, **options}
    first: dict[str, Any] = {"name": "Stage one", "partitioner": _partition_by_salt, **options}
    partials = mapreduce.run(side.source, add_salt, fold.merge_partials, **first)
    second: dict[str, Any] = {"name": "Stage two", **options, **last}
    return TwoStages(partials, mapreduce.run(partials, remove_salt, fold.finish_partials, **second))


def _partition_by_salt(salted: Pair, reducers: int) -> int:
    """Add the salt to the key's hash. Hashing both could send several salts of a key to one reducer."""
    return int(stable_hash(salted[0]) + salted[1]) % reducers


def sessions(events: Any, gap: Any, time: Callable[[Any], Any] = itemgetter(0), **options: Any) -> Run:
    """Split each user's `events` where `time(event)` advances by more than `gap`, and return the Run.

    The shuffle orders the events with a secondary sort. `options` are those of `mapreduce.run`.

    >>> sessions([("ann", (50, "/c")), ("ann", (1, "/a")), ("ann", (3, "/b"))], gap=30).output
    [('ann', [(1, '/a'), (3, '/b')]), ('ann', [(50, '/c')])]
    """
    side = Side.from_input(events)
    read = side.make_pair_reader()

    def mapper(record: Any) -> Iterator[Pair]:
        user, event = read(record)
        yield (user, time(event)), event

    def reducer(key: Pair, in_order: Iterator[Any]) -> Iterator[Pair]:
        session = [next(in_order)]
        for event in in_order:
            if time(event) - time(session[-1]) > gap:
                yield key[0], session
                session = []
            session.append(event)
        yield key[0], session

    options = {"name": "Sessions", "value_order": "map", **options}  # simultaneous events keep their order
    return mapreduce.run(side.source, mapper, reducer, group_key=itemgetter(0), **options)


def top_k(records: Any, k: int, by: Callable[[Any], Any] = itemgetter(1), **options: Any) -> Run:
    """Return a Run of the `k` `records` with the highest `by(record)`, highest first.

    A combiner limits each map's output to its own top `k`. `options` are those of `mapreduce.run`.

    >>> top_k([("a", 3), ("b", 10), ("c", 9)], 2).output
    [('b', 10), ('c', 9)]
    """
    k = validate_integer("k", k, 1)

    def mapper(record: Any) -> Iterator[Pair]:
        _validate_comparable(by(record), "Try making it a number:  by=lambda record: float(record[1])")
        yield "top", record

    def select_largest(key: str, candidates: Iterator[Any]) -> list[Any]:
        return heapq.nlargest(k, candidates, key=lambda record: get_sort_rank(normalize_key(by(record))))

    def combiner(key: str, candidates: Iterator[Any]) -> list[Pair]:
        return [(key, record) for record in select_largest(key, candidates)]

    options = {"name": f"Top {k}", "reducers": 1, "value_order": "map", **options}  # the earlier wins a tie
    return mapreduce.run(records, mapper, select_largest, combiner=combiner, **options)


def total_sort(
    records: Any, by: Callable[[Any], Any] = _return_unchanged, reducers: int = 4, **options: Any
) -> Run:
    """Sort `records` on `by(record)` into `reducers` parts whose concatenation is sorted; return the Run.

    A sample chooses each reducer's key range. `options` are those of `mapreduce.run`.

    >>> total_sort([30, 9, 100, 2], reducers=2).parts
    [[2, 9], [30, 100]]
    """

    def mapper(record: Any) -> Iterator[Pair]:
        yield by(record), record

    def reducer(key: Any, equals: Iterator[Any]) -> Iterator[Any]:
        yield from equals

    options = {"name": "Total-order sort", "partitioner": "range", "value_order": "map", **options}
    return mapreduce.run(records, mapper, reducer, reducers=reducers, **options)
