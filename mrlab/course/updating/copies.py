"""The lesson copies in a learner's directory: creating them, finding outdated ones and updating those."""

import json
import os
import shutil
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import count
from pathlib import Path
from typing import Any

from mrlab.course.updating.baselines import (
    Baseline,
    compute_baseline,
    compute_fingerprint,
    decode_baseline,
    encode_baseline,
    load_released_baselines,
)
from mrlab.course.updating.merge import match_cells, merge_cells
from mrlab.datasets.bundled import get_bundled_directory
from mrlab.errors import InputError, OutputError
from mrlab.writing import write_atomically

METADATA_KEY, FORMAT_VERSION = "mrlab", 1
BACKUP_PREFIX = "before-update-"
MIN_MATCHED_FRACTION = 0.5  # of a lesson's cells, to recognize a renamed copy that has no metadata

type Notebook = dict[str, Any]


@dataclass(frozen=True)
class OutdatedCopy:
    path: Path
    notebook: Notebook
    lesson_name: str
    baseline: Baseline


class LessonDirectory:
    """A learner's directory, compared with the installed lessons."""

    def __init__(self, path: Path) -> None:
        if path.exists() and not path.is_dir():
            raise OutputError(f"{path} is a file. Name a directory for the lessons; it need not exist yet.")
        self.path = path
        lesson_paths = sorted(get_bundled_directory("notebooks").glob("*.ipynb"))
        self.lessons = {lesson_path.name: read_notebook(lesson_path) for lesson_path in lesson_paths}
        self.baselines = {name: compute_baseline(lesson["cells"]) for name, lesson in self.lessons.items()}

    def copy_missing_lessons(self) -> list[str]:
        """Copy each lesson whose file name is not in the directory, and return those names."""
        missing_names = [name for name in self.lessons if not os.path.lexists(self.path / name)]
        for name in missing_names:
            write_atomically(self.path / name, self._serialize_copy(self.lessons[name], name))
        return missing_names

    def find_outdated_copies(self) -> tuple[list[OutdatedCopy], list[str]]:
        """Return the copies that need an update, and an error message for each that cannot have one."""
        copies, errors = [], []
        for path in sorted(self.path.glob("[!.]*.ipynb")):
            try:
                notebook = read_notebook(path)
                if origin := self._identify_lesson(path.name, notebook):
                    lesson_name, baseline = origin
                    if list(baseline.items()) != list(self.baselines[lesson_name].items()):
                        copies.append(OutdatedCopy(path, notebook, lesson_name, baseline))
            except InputError as error:
                errors.append(str(error))
        return copies, errors

    def back_up_copies(self, copies: list[OutdatedCopy]) -> Path:
        """Copy the files of `copies` to a new subdirectory, and return its path."""
        candidates = (self.path / f"{BACKUP_PREFIX}{number}" for number in count(1))
        backup_directory = next(path for path in candidates if not os.path.lexists(path))
        for copy in copies:
            backup_path = write_atomically(backup_directory / copy.path.name, copy.path.read_bytes())
            shutil.copymode(copy.path, backup_path)
        return backup_directory

    def update_copy(self, copy: OutdatedCopy) -> list[str]:
        """Atomically replace the file of `copy` with the merged notebook, and return the merge's warnings."""
        installed_cells = [dict(cell) for cell in self.lessons[copy.lesson_name]["cells"]]
        result = merge_cells(copy.baseline, copy.notebook["cells"], installed_cells)
        content = self._serialize_copy(copy.notebook | {"cells": result.cells}, copy.lesson_name)
        mode = copy.path.stat().st_mode
        write_atomically(copy.path.resolve(), content).chmod(mode)
        return result.warnings

    def _identify_lesson(self, file_name: str, notebook: Notebook) -> tuple[str, Baseline] | None:
        """Return the lesson name and baseline of `notebook`, or None if it is not a copy of a lesson."""
        origin = _read_origin(file_name, notebook) or self._infer_origin(file_name, notebook)
        if origin and origin[0] not in self.lessons:
            raise InputError(f"{file_name} is a copy of {origin[0]}, which this version of mrlab lacks.")
        if not origin and file_name in self.lessons:
            raise InputError(f"{file_name} has no cell of that lesson. Rename it to get a new copy.")
        return origin

    def _infer_origin(self, file_name: str, notebook: Notebook) -> tuple[str, Baseline] | None:
        """Return the known lesson version that has most cells in common with `notebook`, if any is close."""
        fingerprints = {tuple(compute_fingerprint(cell)) for cell in notebook["cells"]}

        def count_common_cells(origin: tuple[str, Baseline]) -> int:
            return len(fingerprints.intersection(map(tuple, origin[1].values())))

        name, baseline = origin = max(self._iterate_known_versions(), key=count_common_cells)
        required_count = 1 if name == file_name else MIN_MATCHED_FRACTION * len(baseline)
        is_copy = (
            count_common_cells(origin) and len(match_cells(baseline, notebook["cells"])) >= required_count
        )
        return origin if is_copy else None

    def _iterate_known_versions(self) -> Iterator[tuple[str, Baseline]]:
        yield from load_released_baselines().items()
        yield from self.baselines.items()

    def _serialize_copy(self, notebook: Notebook, lesson_name: str) -> bytes:
        baseline = encode_baseline(self.baselines[lesson_name])
        origin = {"version": FORMAT_VERSION, "lesson": lesson_name, "baseline": baseline}
        document = notebook | {
            "cells": [cell | {"source": cell["source"].splitlines(True)} for cell in notebook["cells"]],
            "metadata": notebook["metadata"] | {METADATA_KEY: origin},
            "nbformat_minor": max(notebook["nbformat_minor"], 5),  # 4.5 introduced cell ids
        }
        # `backslashreplace` writes a lone surrogate as the JSON escape that it was read from.
        return f"{json.dumps(document, indent=1, ensure_ascii=False)}\n".encode(errors="backslashreplace")


def read_notebook(path: Path) -> Notebook:
    """Parse `path`, joining each cell's source. Raises `InputError` unless it is in nbformat 4."""
    try:
        notebook: Notebook = {"metadata": {}, "nbformat_minor": 0} | json.loads(path.read_bytes())
        match notebook:
            case {"nbformat": 4, "nbformat_minor": int(), "metadata": dict(), "cells": list(cells)}:
                notebook["cells"] = [_normalize_cell(cell) for cell in cells]
                return notebook
        raise ValueError("it is not in nbformat 4")
    except OSError as error:
        raise InputError(f"{path.name} cannot be read: {error.strerror}.") from None
    except (ValueError, TypeError, RecursionError) as error:
        raise InputError(
            f"{path.name} is not a valid notebook ({error}). Repair it, or move it away."
        ) from None


def _normalize_cell(cell: Any) -> dict[str, Any]:
    match normalized := {"id": "", "metadata": {}} | cell:
        case {"id": str(), "cell_type": str(), "metadata": dict(), "source": source}:
            return dict(normalized, source="".join(source))
    raise ValueError("a cell has an invalid id, cell_type, metadata or source")


def _read_origin(file_name: str, notebook: Notebook) -> tuple[str, Baseline] | None:
    """Return the lesson name and baseline in the metadata of `notebook`, or None if absent or invalid."""
    match notebook["metadata"].get(METADATA_KEY):
        case {"version": int(version)} if version > FORMAT_VERSION:
            raise InputError(f"{file_name} has format version {version}, from a newer mrlab. Upgrade mrlab.")
        case {"lesson": str(lesson_name), "baseline": list(entries)}:
            try:
                return lesson_name, decode_baseline(entries)
            except TypeError, ValueError:
                return None
    return None
