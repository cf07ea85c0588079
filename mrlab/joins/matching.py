"""Local join algorithms. Every strategy uses one; strategies differ in how they move rows to it."""

import heapq
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from itertools import chain, groupby
from operator import itemgetter
from typing import Any

from mrlab.joins.sides import Pair
from mrlab.shuffle.keys import get_sort_rank, normalize_key

# Tags. In this order, a key's right rows are sorted ahead of its left ones.
RIGHT, COPY, LEFT = 0, 1, 2
KEEPS_LEFT, KEEPS_RIGHT = ("left", "full"), ("right", "full")

type Group = tuple[Any, int, Iterator[Any]]  # a key, a tag, and that side's rows with that key
type RowBuffer = Callable[[Iterator[Any]], Iterable[Any]]


def merge_join(groups: Iterable[Group], how: str, buffer_rows: RowBuffer = list) -> Iterator[Pair]:
    """Join groups that are sorted by key and then by tag. Only one key's right rows are ever held.

    >>> list(merge_join([(1, RIGHT, ["Ann"]), (1, LEFT, ["/", "/map"]), (2, LEFT, ["/"])], "left"))
    [(1, ('/', 'Ann')), (1, ('/map', 'Ann')), (2, ('/', None))]
    """
    no_match = [None] if how in KEEPS_LEFT else []
    for normalized_key, same_key in groupby(groups, key=lambda group: normalize_key(group[0])):
        null = is_null(normalized_key)
        matches: Iterable[Any] = no_match
        unmatched: Iterable[Any] = ()  # right rows that no left row has matched
        for key, tag, rows in same_key:
            if tag == LEFT:
                for left in rows:
                    for right in matches:
                        yield key, (left, right)
                unmatched = unmatched if null else ()
            else:
                rights = buffer_rows(rows)
                matches = no_match if null else rights
                unmatched = rights if tag == RIGHT else ()  # never emit a copy as unmatched
        if how in KEEPS_RIGHT:
            yield from ((key, (None, right)) for right in unmatched)


def merge_sorted_inputs(left: Iterable[Pair], right: Iterable[Pair]) -> Iterator[Group]:
    """Merge two inputs that are sorted by key into one stream of tagged groups."""

    def group_by_key(pairs: Iterable[Pair], tag: int) -> Iterator[Group]:
        for _, same_key in groupby(pairs, key=lambda pair: normalize_key(pair[0])):
            key, first = next(same_key)
            yield key, tag, chain([first], map(itemgetter(1), same_key))  # noqa: B031

    return heapq.merge(
        group_by_key(right, RIGHT), group_by_key(left, LEFT), key=lambda g: get_sort_rank(normalize_key(g[0]))
    )


def build_hash_table(right: Iterable[Pair]) -> dict[Any, list[Pair]]:
    table = defaultdict(list)
    for pair in right:
        table[normalize_key(pair[0])].append(pair)
    return table


def hash_join(left: Iterable[Pair], table: dict[Any, list[Pair]], how: str) -> Iterator[Pair]:
    """Stream the left side past a table of the right. Nothing is sorted.

    >>> list(hash_join([(1, "/"), (2, "/map")], build_hash_table([(1, "Ann"), (3, "Cy")]), "right"))
    [(1, ('/', 'Ann')), (3, (None, 'Cy'))]
    """
    matched: set[Any] = set()
    yield from probe_right_side(left, table.get, how, matched.add)
    if how in KEEPS_RIGHT:
        unmatched = (
            pair for normalized_key, pairs in table.items() if normalized_key not in matched for pair in pairs
        )
        yield from ((key, (None, right)) for key, right in unmatched)


def probe_right_side(
    left: Iterable[Pair],
    find: Callable[[Any], Iterable[Pair] | None],
    how: str,
    on_match: Callable[[Any], object] = bool,
) -> Iterator[Pair]:
    """Join each left row to `find(key)`, from a hash table or an index. Call `on_match` for each match."""
    for key, value in left:
        normalized_key = normalize_key(key)
        if (matches := find(normalized_key)) and not is_null(normalized_key):
            on_match(normalized_key)
            for _, right in matches:
                yield key, (value, right)
        elif how in KEEPS_LEFT:
            yield key, (value, None)


def is_null(normalized_key: Any) -> bool:
    """As in SQL, a key that is missing, or has a missing part, matches nothing: not even itself."""
    return normalized_key is None or (isinstance(normalized_key, tuple) and None in normalized_key)
