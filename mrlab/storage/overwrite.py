"""Decide whether `overwrite=True` may replace an existing path, by the same rule on every volume."""

import re
from collections.abc import Iterator

from mrlab.errors import OutputError
from mrlab.storage.volumes import PART_NAME, SUCCESS, Volume

# What a job writes, and what Hadoop, Jupyter and file managers derive from it.
_JOB_FILE = f"({SUCCESS}|{PART_NAME.pattern})"
REPLACEABLE_FILE = re.compile(
    rf"{_JOB_FILE}(-checkpoint)?|\.{_JOB_FILE}\.crc|\._{_JOB_FILE}|\.DS_Store|Thumbs\.db|desktop\.ini"
)


def check_replaceable(volume: Volume, path: str) -> None:
    """Raise OutputError unless the existing `path` on `volume` is an empty directory or only job output."""
    if volume.is_link(path):
        cause = "is a symbolic link"
    elif volume.get_kind(path) != "directory":
        cause = "is a file"
    elif foreign_name := next(_find_foreign_entries(volume, path), None):
        cause = f"holds {foreign_name!r}, which no job wrote"
    elif SUCCESS not in (names := volume.list_directory(path)) and any(map(PART_NAME.fullmatch, names)):
        cause = f"has no {SUCCESS} file"
    else:
        return
    raise OutputError(
        f"{volume.format_url(path)} {cause}, and overwriting replaces only an empty directory "
        "or a job's earlier output.",
        hint="Name another directory, or move or delete this one yourself.",
    )


def _find_foreign_entries(volume: Volume, directory: str) -> Iterator[str]:
    for name, kind in sorted(volume.list_directory(directory).items()):
        path = f"{directory}/{name}"
        if volume.is_link(path):
            yield name
        elif kind == "directory" and name == ".ipynb_checkpoints":
            yield from (f"{name}/{child}" for child in _find_foreign_entries(volume, path))
        elif kind != "file" or not REPLACEABLE_FILE.fullmatch(name):
            yield name
