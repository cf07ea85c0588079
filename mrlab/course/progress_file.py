"""The learner's answers and results, in one JSON file beside the notebooks."""

import json
from collections.abc import Callable
from datetime import UTC, datetime
from itertools import count
from pathlib import Path
from typing import Any

from mrlab.errors import Error, InputError
from mrlab.runtime.task_failure import get_notebook_shell
from mrlab.writing import write_atomically

FILE_NAME = "mrlab-progress.json"
FORMAT, VERSION = "mrlab progress", 1
LOCK_TIMEOUT_SECONDS = 10
# Each section maps names to entries with these fields. A question is named "quiz/question".
FIELDS: dict[str, dict[str, Any]] = {
    "exercises": {"passed": bool, "mistake": (str, type(None)), "tries": int, "time": str},
    "questions": {"answer": object, "seed": int, "right": bool, "first": dict, "tries": int, "time": str},
}

type Progress = dict[str, dict[str, dict[str, Any]]]


class DamagedProgressError(InputError):
    """A progress file is not valid JSON in the expected schema."""


def is_in_notebook() -> bool:
    return get_notebook_shell() is not None


def get_notebook_directory() -> Path:
    """Return the kernel's starting directory, even if the notebook's code has since changed directory."""
    return Path(getattr(get_notebook_shell(), "starting_dir", None) or Path.cwd())


def create_empty_progress() -> Progress:
    return {section: {} for section in FIELDS}


def parse_progress(data: bytes, name: str = FILE_NAME) -> Progress:
    """Parse `data`, which error messages call `name`.

    Raises `DamagedProgressError` if it is invalid, and `InputError` if it is from a newer version.
    """
    try:
        document = json.loads(data)
        if document["format"] != FORMAT:
            raise ValueError(f"its format is not {FORMAT!r}")
        if document["version"] > VERSION:
            raise InputError(f"{name} was written by a newer mrlab, and is left as it is. Upgrade to use it.")
        for section, fields in FIELDS.items():
            for key, entry in document[section].items():
                if not all(isinstance(entry[field], field_type) for field, field_type in fields.items()):
                    raise ValueError(f"its entry for {key!r} has a field of the wrong type")
        return {section: document[section] for section in FIELDS}
    except (ValueError, KeyError, TypeError, AttributeError, RecursionError) as error:
        raise DamagedProgressError(f"{name} is damaged ({type(error).__name__}: {error}).") from None


class ProgressFile:
    """The progress file in `directory`. Errors are collected in `errors`, so that a lesson can continue."""

    def __init__(self, directory: Path | None = None) -> None:
        self.path = (directory or get_notebook_directory()) / FILE_NAME
        self.errors: list[str] = []

    def read_progress(self) -> Progress:
        return self.update_progress(None) if self.path.exists() else create_empty_progress()

    def update_progress(self, apply_change: Callable[[Progress], None] | None) -> Progress:
        """Call `apply_change` on the stored progress under a lock, so that no concurrent update is lost."""
        from filelock import FileLock

        progress = create_empty_progress()
        try:
            with FileLock(self.path.with_name(f".{FILE_NAME}.lock"), timeout=LOCK_TIMEOUT_SECONDS):
                progress = self._load_progress()
                if apply_change:
                    apply_change(progress)
                    document = {"format": FORMAT, "version": VERSION, **progress}
                    write_atomically(self.path, json.dumps(document, indent=1).encode())
        except (OSError, Error) as error:
            self.errors.append(f"Your progress could not be {'saved' if apply_change else 'read'}: {error}")
        return progress

    def record_check(self, exercise: str, passed: bool, mistake: str | None) -> list[str]:
        """Store the result of checking `exercise`, and return any error messages."""
        self.update_progress(
            lambda progress: _update_entry(progress["exercises"], exercise, passed=passed, mistake=mistake)
        )
        return self.errors

    def record_answer(self, question: str, answer: Any, seed: int, is_correct: bool) -> list[str]:
        """Store `answer` for `question`, retaining the first answer too, and return any error messages."""

        def apply_change(progress: Progress) -> None:
            attempt = {"answer": answer, "seed": seed, "right": is_correct}
            first = progress["questions"].get(question, {}).get("first", attempt)
            _update_entry(progress["questions"], question, **attempt, first=first)

        self.update_progress(apply_change)
        return self.errors

    def merge_progress(self, other: Progress) -> None:
        """Merge `other` into the file. For each exercise and question, the later entry wins."""

        def apply_change(progress: Progress) -> None:
            for section, entries in other.items():
                for key, entry in entries.items():
                    if entry["time"] > progress[section].get(key, {}).get("time", ""):
                        progress[section][key] = entry

        self.update_progress(apply_change)

    def find_damaged_files(self) -> list[Path]:
        return sorted(self.path.parent.glob(f"{self.path.stem}.damaged-*.json"))

    def _load_progress(self) -> Progress:
        try:
            return parse_progress(self.path.read_bytes())
        except FileNotFoundError:
            return create_empty_progress()
        except DamagedProgressError as error:
            names = (self.path.with_suffix(f".damaged-{number}.json") for number in count(1))
            backup_path = self.path.rename(next(name for name in names if not name.exists()))
            self.errors.append(f"{error} It is kept as {backup_path.name}, and your progress starts afresh.")
            return create_empty_progress()


def _update_entry(entries: dict[str, dict[str, Any]], key: str, **fields: Any) -> None:
    tries = entries.get(key, {}).get("tries", 0) + 1
    entries[key] = {**fields, "tries": tries, "time": datetime.now(UTC).isoformat(timespec="microseconds")}
