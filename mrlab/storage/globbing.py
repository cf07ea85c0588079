"""Expand a path, a directory or a glob into input files, by the same rules on every volume."""

import fnmatch
import posixpath
import re
from collections.abc import Iterator

from mrlab.errors import InputError
from mrlab.storage.files import File, is_hidden
from mrlab.storage.volumes import STAGING_PREFIX, Kind, Volume, resolve_url

WILDCARD = re.compile(r"[*?\[{\\]")
ROOT = re.compile(r"^(\w+:)?/+")  # as in /a, C:/a and https://a


def find_files(pattern: str, *, skip_subdirectories: bool = False) -> list[File]:
    """Return the files that `pattern` (a path, directory, glob or URL) matches, sorted by name.

    Raises InputError if there is none, or if a directory has files in a subdirectory and
    `skip_subdirectories` is false.
    """
    try:
        volume, path = resolve_url(pattern)
        return list(map(volume.get_file, find_paths(volume, path, skip_subdirectories=skip_subdirectories)))
    except InputError:
        raise
    except (OSError, ImportError, ValueError) as error:
        raise InputError(f"The input {pattern!r} cannot be read: {error}") from None


def find_paths(volume: Volume, pattern: str, *, skip_subdirectories: bool = False) -> list[str]:
    """Return the files on `volume` that `pattern` matches, and the visible files of matching directories.

    Raises InputError as `find_files` does.
    """
    if volume.get_kind(pattern) == "file":
        return [pattern]
    url, matches = volume.format_url(pattern), _match_pattern(volume, pattern)
    if not matches:
        raise volume.make_missing_input_error(pattern)
    entries = dict(matches)
    for path, kind in matches.items():
        if kind == "directory":
            entries |= _list_visible(volume, path)
    for path, kind in entries.items():
        if kind == "special":
            raise InputError(f"The input {path!r} is not a regular file, so tasks cannot read it in splits.")
        is_subdirectory = kind == "directory" and path not in matches
        if is_subdirectory and not skip_subdirectories and _contains_files(volume, path):
            raise InputError(
                f"The input {url!r} contains the directory {volume.format_url(path)!r}, "
                "and directories are read one level deep.",
                hint=f"To read every level, use the glob "
                f"{volume.format_url(posixpath.join(pattern, '**'))!r}.",
            )
    if paths := sorted(path for path, kind in entries.items() if kind == "file"):
        return paths
    raise InputError(f"The input {url!r} holds no files (names starting with _ or . are ignored).")


def split_alternatives(text: str) -> list[str]:
    """Split `text` at each comma that is outside braces.

    >>> split_alternatives("a.txt,{b,c}.txt")
    ['a.txt', '{b,c}.txt']
    """
    commas = [index for index, depth in _scan_braces(text) if text[index] == "," and not depth]
    return [text[start + 1 : end] for start, end in zip([-1, *commas], [*commas, len(text)], strict=True)]


def _scan_braces(text: str) -> Iterator[tuple[int, int]]:
    """Yield the index of each unescaped brace or comma, and the nesting depth after it."""
    depth = 0
    for token in re.finditer(r"\\.|[{},]", text):
        if len(token[0]) == 1:
            depth = max(0, depth + (token[0] == "{") - (token[0] == "}"))
            yield token.start(), depth


def _expand_braces(pattern: str) -> list[str]:
    """Expand the first `{a,b}` group. The result is empty if there is none."""
    start = None
    for index, depth in _scan_braces(pattern):
        if start is None and depth:
            start = index
        elif start is not None and not depth:
            options = split_alternatives(pattern[start + 1 : index])
            return [pattern[:start] + option + pattern[index + 1 :] for option in options]
    return []


def _match_pattern(volume: Volume, pattern: str) -> dict[str, Kind]:
    root = pattern.removesuffix(ROOT.sub("", pattern))
    matches = dict(_match_components(volume, root, pattern.removeprefix(root)))
    return {path: kind for path, kind in matches.items() if kind == "directory" or not pattern.endswith("/")}


def _match_components(volume: Volume, directory: str, pattern: str) -> Iterator[tuple[str, Kind]]:
    """Match `pattern` below `directory`. A name that exists is taken literally, whatever it contains."""
    component, _, rest = pattern.partition("/")
    while component and not (
        WILDCARD.search(component) and not volume.get_kind(posixpath.join(directory, component))
    ):
        directory = posixpath.join(directory, component)
        component, _, rest = rest.lstrip("/").partition("/")
    if (kind := _get_recovered_kind(volume, directory)) and not component:
        yield directory, kind
    elif kind != "directory":
        return
    elif "{" in component and (alternatives := _expand_braces(f"{component}/{rest}")):
        for alternative in alternatives:
            yield from _match_components(volume, directory, alternative.lstrip("/"))
    else:
        yield from _match_wildcard(volume, directory, component, rest.lstrip("/"))


def _match_wildcard(volume: Volume, directory: str, component: str, rest: str) -> Iterator[tuple[str, Kind]]:
    if component == "**":
        yield from _match_components(volume, directory, rest)
        component, rest = "*", f"**/{rest}"
    # Hadoop's `\c` and `[^a]`, in fnmatch's syntax.
    component = re.sub(
        r"\\(.)|\[\^", lambda m: "[!" if m[1] is None else re.sub(r"([*?\[])", r"[\1]", m[1]), component
    )
    for path, kind in _list_visible(volume, directory).items():
        if fnmatch.fnmatchcase(posixpath.basename(path), component):
            if not rest:
                yield path, kind
            elif kind == "directory":
                yield from _match_components(volume, path, rest)


def _get_recovered_kind(volume: Volume, path: str) -> Kind | None:
    """Return the kind of `path`, after completing any interrupted commit of it or of its parent."""
    if (kind := volume.get_kind(path)) == "file":
        return kind
    volume.recover_output(path)
    if kind is None:
        volume.recover_output(posixpath.dirname(path))
    return kind or volume.get_kind(path)


def _list_visible(volume: Volume, directory: str) -> dict[str, Kind]:
    entries = volume.list_directory(directory)
    if staging_names := [name for name in entries if name.startswith(STAGING_PREFIX)]:
        for name in staging_names:
            volume.recover_commit(posixpath.join(directory, name))
        entries = volume.list_directory(directory)
    return {posixpath.join(directory, name): kind for name, kind in entries.items() if not is_hidden(name)}


def _contains_files(volume: Volume, directory: str) -> bool:
    entries = _list_visible(volume, directory).items()
    return any(kind != "directory" or _contains_files(volume, path) for path, kind in entries)
