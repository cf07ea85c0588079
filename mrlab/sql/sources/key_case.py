"""Detect row keys that differ only in case, which would split one column's values over two columns."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from mrlab.sql.errors import UnusableColumn
from mrlab.storage.formats.columns import normalize_name


class KeyCaseChecker:
    """Spellings of a key are distinct columns if some row has two of them. Otherwise they are ambiguous."""

    def __init__(self) -> None:
        self._spellings: defaultdict[str, set[str]] = defaultdict(set)
        self._distinct_keys: set[str] = set()

    def add_rows(self, rows: Sequence[Mapping[Any, Any]]) -> None:
        for keys in set(map(tuple, rows)):
            row_spellings: dict[str, str] = {}
            for key in map(str, keys):
                self._spellings[folded_key := normalize_name(key)].add(key)
                if row_spellings.setdefault(folded_key, key) != key:
                    self._distinct_keys.add(folded_key)

    def get_errors(self) -> dict[str, UnusableColumn]:
        """Return an entry of `TableSource.unusable` for each ambiguous key."""
        return {
            key: _describe_ambiguity(spellings)
            for folded_key, spellings in self._spellings.items()
            if len(spellings) > 1 and folded_key not in self._distinct_keys
            for key in sorted(spellings)
        }


def _describe_ambiguity(spellings: Iterable[str]) -> UnusableColumn:
    return UnusableColumn(
        f"different rows spell its key as {' and '.join(map(repr, sorted(spellings)))}, "
        "and SQL names ignore case and spacing",
        "Use one spelling in every row, or normalize "
        "the keys in the parser of sql.read_text(path, parse, columns).",
    )
