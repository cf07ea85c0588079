"""Infer which columns of an edge table are the source and the target, from their names and values."""

import re
from collections.abc import Callable, Sequence
from itertools import permutations
from typing import Any

from mrlab.storage.formats.value_patterns import NUMERIC_DATE, is_numeric

type ColumnSampler = Callable[[int], list[str]]  # Returns the first values of a column, as text.

ENDPOINT_NAMES = (("source", "target"), ("src", "dst"), ("from", "to"))
SOURCE_WORDS = frozenset({"source", "src", "from", "origin", "start"})
TARGET_WORDS = frozenset({"target", "tgt", "dst", "dest", "destination", "to", "end"})
ID_WORDS = frozenset({"id", "node", "nodeid", "vertex"})
TIME_WORDS = frozenset({"year", "month", "day", "date", "time", "timestamp"})
ROW_KEY_WORDS = frozenset({"id", "edge", "row"})


def find_named_endpoints(names: Sequence[Any]) -> list[int]:
    """Return the indexes of one of the `ENDPOINT_NAMES` pairs in `names`, or an empty list."""
    lowered = [str(name).strip().lower() for name in names]
    pair = next((pair for pair in ENDPOINT_NAMES if {*pair} <= {*lowered}), ())
    return [lowered.index(name) for name in pair]


def infer_endpoints(names: Sequence[Any], candidates: list[int], sample_column: ColumnSampler) -> list[int]:
    """Return the source and target index among the `candidates` columns, or an empty list if ambiguous.

    >>> infer_endpoints(["edge_id", "ToNodeId", "FromNodeId"], [0, 1, 2], lambda column: [])
    [2, 1]
    """
    words = {index: _split_words(names[index]) for index in candidates}
    if endpoints := find_named_endpoints(names) or _find_qualified_endpoints(words):
        return endpoints
    if len(candidates) == 2 or (len(candidates) > 2 and _are_first_columns_similar(words, sample_column)):
        return candidates[:2]
    return []


def _split_words(name: Any) -> set[str]:
    """Return the lowercase words of a snake_case or CamelCase `name`, without digits and single letters."""
    words = re.findall(r"[^\W\d_]{2,}", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", str(name)))
    return set(map(str.lower, words))


def _find_qualified_endpoints(words: dict[int, set[str]]) -> list[int]:
    """Find columns such as `from_id` and `to_id`: a source and a target word with the same qualifiers.

    Such a pair can also be an attribute, as `source_type` and `target_type` are. So it must be qualified as
    an id, be unqualified, or be the first two columns.
    """
    first_columns = set(list(words)[:2])
    ranked_pairs = []
    for source, target in permutations(words, 2):
        qualifiers = words[source] - SOURCE_WORDS
        is_pair = words[source] & SOURCE_WORDS and words[target] & TARGET_WORDS
        if not is_pair or qualifiers != words[target] - TARGET_WORDS or qualifiers & TIME_WORDS:
            continue
        is_interval = not qualifiers and words[source] == {"start"}  # `start` and `end` are often times.
        if qualifiers <= ID_WORDS and not is_interval:
            ranked_pairs.append((0, [source, target]))
        elif {source, target} == first_columns:
            ranked_pairs.append((1, [source, target]))
        elif qualifiers & ID_WORDS and not _have_similar_names(*(words[index] for index in first_columns)):
            ranked_pairs.append((2, [source, target]))
    best_rank = min((rank for rank, _ in ranked_pairs), default=None)
    best_pairs = [pair for rank, pair in ranked_pairs if rank == best_rank]
    return best_pairs[0] if len(best_pairs) == 1 else []


def _have_similar_names(left_words: set[str], right_words: set[str]) -> bool:
    """Return whether two names differ only by a digit or a letter, as `user1` and `user2` do."""
    return left_words == right_words


def _are_first_columns_similar(words: dict[int, set[str]], sample_column: ColumnSampler) -> bool:
    """Return whether the first two of three or more columns are likely to contain the same kind of id."""
    first, second, third = list(words)[:3]
    if words[first] & TIME_WORDS or words[second] & TIME_WORDS:
        return False
    if _have_similar_names(words[first], words[second]):
        return True
    is_row_key = words[first] and words[first] <= ROW_KEY_WORDS
    if is_row_key or _have_similar_names(words[second], words[third]):
        return False
    first_values, second_values, third_values = (set(sample_column(i)) for i in (first, second, third))
    if first_values & second_values:
        return True
    has_same_types = set(map(_classify_value, first_values)) == set(map(_classify_value, second_values))
    return has_same_types and second_values.isdisjoint(third_values)


def _classify_value(text: str) -> str:
    return "number" if is_numeric(text) else "date" if NUMERIC_DATE.fullmatch(text) else "text"
