"""Hive-style partition columns, which a table stores only in directory names such as year=2024."""

import os
import re
from collections.abc import Iterable
from pathlib import PurePath
from urllib.parse import unquote

NULL_PARTITION = "__HIVE_DEFAULT_PARTITION__"
CANONICAL_INTEGER = re.compile(r"0|-?[1-9][0-9]{0,17}")  # at most 18 digits, so that it fits in 64 bits


def parse_partition_values(paths: Iterable[str], pattern: str) -> list[dict[str, int | str | None]]:
    """Return each path's partition values. A column is int only if it is an integer in every path.

    Directories that `pattern` names literally are not partitions.

    >>> parse_partition_values(["/t/year=2024/zip=02134/a", "/t/year=2025/zip=10001/a"], "/t/**")
    [{'year': 2024, 'zip': '02134'}, {'year': 2025, 'zip': '10001'}]
    """
    literal_parts = PurePath(os.path.abspath(pattern)).parts
    partitions = [_parse_directories(path, literal_parts) for path in paths]
    text_columns = {
        name
        for partition in partitions
        for name, text in partition.items()
        if text is not None and not CANONICAL_INTEGER.fullmatch(text)
    }
    return [
        {name: text if text is None or name in text_columns else int(text) for name, text in values.items()}
        for values in partitions
    ]


def _parse_directories(path: str, literal_parts: tuple[str, ...]) -> dict[str, str | None]:
    values: dict[str, str | None] = {}
    for directory in PurePath(path).parent.parts:
        name, equals, text = map(unquote, directory.partition("="))
        if equals and directory not in literal_parts:
            values[name] = None if text == NULL_PARTITION else text
    return values
