"""Read submitted files: a notebook, a zip or a directory, possibly corrupt."""

import json
import re
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from mrlab.course import bundle
from mrlab.course.updating.copies import BACKUP_PREFIX
from mrlab.errors import InputError

CELL_START = re.compile(r'\{\s*"(attachments|cell_type|id)"\s*:')
BACKUP_PREFIXES = ("before-restore-", BACKUP_PREFIX)


@dataclass(frozen=True)
class Notebook:
    name: str
    cells: list[str]  # the source of each code cell
    parse_error: str = ""


def find_submissions(directory: Path) -> tuple[list[Path], list[Path]]:
    """Return the submissions in `directory`, and its other entries. Raises `InputError` if it has none."""
    if not directory.is_dir():
        raise InputError(f"{directory} is not a directory. Name the one that holds the submissions.")
    entries = sorted(
        path for path in directory.iterdir() if bundle.is_included_path((path.name.replace(":", ""),))
    )
    found = [p for p in entries if any(map(_is_submission_file, [p, *p.rglob("*")] if p.is_dir() else [p]))]
    if not found:
        raise InputError(
            f"{directory} has no submissions: no .ipynb or .zip, by itself or in a subdirectory."
        )
    return found, [path for path in entries if path not in found]


def _is_submission_file(path: Path) -> bool:
    return path.suffix.lower() in (".ipynb", ".zip") and not path.is_dir()


def read_submission(path: Path) -> dict[str, bytes]:
    """Return the files of the submission at `path`, by relative path, with zips extracted.

    Raises `InputError` if it is unreadable or too large.
    """
    try:
        descendants = [p for p in path.rglob("*") if bundle.is_included_path(p.relative_to(path).parts)]
        paths = (
            [p for p in sorted(descendants) if p.is_file() and not p.is_symlink()]
            if path.is_dir()
            else [path]
        )
        if sum(file.stat().st_size for file in paths) > bundle.MAX_BYTES:
            raise InputError(f"{path.name} holds more than {bundle.MAX_BYTES >> 20} MB, which is the limit.")
        files: dict[str, bytes] = {}
        for file in sorted(paths, key=lambda file: file.suffix.lower() == ".zip"):
            if file.suffix.lower() == ".zip":
                members = bundle.unpack_archive(file.read_bytes(), file.name)
                # A conflicting version goes in a subdirectory, so that neither is overwritten.
                has_conflict = any(files.get(name, data) != data for name, data in members.items())
                prefix = f"{file.relative_to(path).as_posix()}/" if has_conflict else ""
                files |= {
                    prefix + name: data
                    for name, data in members.items()
                    if not name.startswith(BACKUP_PREFIXES)
                }
            else:
                files[file.relative_to(path if path.is_dir() else path.parent).as_posix()] = file.read_bytes()
    except OSError as error:
        raise InputError(f"{path.name} cannot be read: {error.strerror}.") from None
    return {name: data for name, data in files.items() if not name.startswith(BACKUP_PREFIXES)}


def read_notebooks(files: dict[str, bytes]) -> list[Notebook]:
    return [read_notebook(name, files[name]) for name in sorted(files) if name.lower().endswith(".ipynb")]


def read_notebook(name: str, data: bytes) -> Notebook:
    """Parse the code cells of the notebook `data`. If its JSON is invalid, recover the complete cells."""
    try:
        cells, parse_error = list(json.loads(data)["cells"]), ""
    except ValueError, KeyError, TypeError, RecursionError:
        text, cells = data.decode(errors="replace"), []
        for start in CELL_START.finditer(text):
            with suppress(ValueError, RecursionError):
                cells.append(json.JSONDecoder().raw_decode(text, start.start())[0])
        parse_error = f"{name} is damaged or is no notebook; {len(cells)} of its cells could be read."
    return Notebook(name, [source for source in map(_get_code_source, cells) if source.strip()], parse_error)


def _get_code_source(cell: Any) -> str:
    with suppress(KeyError, TypeError):
        return "".join(cell["source"]) if cell["cell_type"] == "code" else ""
    return ""


def has_check_call(source: str, exercise: str) -> bool:
    """Return whether `source` calls `check` with the literal name `exercise`."""
    return re.search(rf"""check\(\s*["']{re.escape(exercise)}["']""", source) is not None
