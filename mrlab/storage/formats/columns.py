"""Validate column names, match them against a file's header, and convert rows to dicts."""

import os
import unicodedata
from collections import Counter
from collections.abc import Iterable, Sequence
from itertools import repeat
from typing import Any

from mrlab.errors import InputError, UsageError


def validate_path(path: str | os.PathLike[str]) -> str:
    """Return `path` as a string. Raises UsageError if it is not a path."""
    if not isinstance(path, str | os.PathLike):
        raise UsageError(
            f"A reader takes the path of a file or directory, or a glob, not a {type(path).__name__}. "
            "A list or a DataFrame needs no reader: pass it to the job as it is."
        )
    return os.fspath(path)


def validate_column_names(option: str, names: Iterable[str] | None) -> tuple[str, ...]:
    """Return `names` as a tuple. Raises UsageError, naming `option`, unless they are distinct strings."""
    if names is None:
        return ()
    name_tuple = tuple(names) if isinstance(names, Iterable) and not isinstance(names, str) else ()
    if (
        not name_tuple
        or not all(isinstance(name, str) for name in name_tuple)
        or len(set(name_tuple)) < len(name_tuple)
    ):
        raise UsageError(f'{option}= takes a list of distinct names, such as ["id", "age"], not {names!r}.')
    return name_tuple


def normalize_name(name: str) -> str:
    """Return `name` in NFKC form, case-folded and with whitespace collapsed.

    >>> normalize_name(" Country  CODE ")
    'country code'
    """
    return " ".join(unicodedata.normalize("NFKC", name).casefold().split())


def find_column(name: str, header: Sequence[str], location: str) -> int:
    """Return the index of `name` in `header`. An exact match takes precedence over a normalized one.

    Raises InputError, prefixed with `location`, unless there is exactly one match.
    """
    matches = [i for i, header_name in enumerate(header) if header_name == name]
    matches = matches or [
        i for i, header_name in enumerate(header) if normalize_name(header_name) == normalize_name(name)
    ]
    if not matches:
        available_names = ", ".join(repr(header_name[:40]) for header_name in header[:40] if header_name)
        raise InputError(f"{location} has no column {name!r}. Its columns are {available_names}.")
    if len(matches) > 1:
        raise _make_duplicate_column_error(name, location)
    return matches[0]


def check_distinct(names: Iterable[str], location: str) -> None:
    """Raise InputError, prefixed with `location`, if `names` contains a duplicate."""
    for name, count in Counter(names).items():
        if count > 1:
            raise _make_duplicate_column_error(name, location)


def convert_rows_to_dicts(names: Sequence[str], rows: Iterable[Sequence[Any]]) -> list[dict[str, Any]]:
    """Return a dict with the keys `names` for each of `rows`."""
    return list(map(dict, map(zip, repeat(names), rows)))  # no Python code runs for each row


def _make_duplicate_column_error(name: str, location: str) -> InputError:
    return InputError(
        f"{location} has more than one column named {name!r}, and a row's dict can hold only one.",
        hint="Choose other columns with columns=[...], or rename a CSV file's with names=[...] and skip=1.",
    )
