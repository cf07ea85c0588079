"""Redirect the files that tasks write to copies, because a job under test runs dozens of times.

The file functions are patched, in the sandbox's worker process only and for one run. `sys.addaudithook`
cannot do this: a hook can observe or refuse a call but cannot change its path, and `os.stat` raises no event.
"""

import builtins
import io
import os
import shutil
import sqlite3
import sys
import traceback
import uuid
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from pathlib import Path
from typing import Any

from mrlab.runtime.task_context import current_task
from mrlab.serialization.user_code import is_user_file


class WriteRedirector:
    """Copy-on-write replacements for the file functions: a file is copied when a task first modifies it."""

    def __init__(self, scratch_directory: str) -> None:
        self.scratch_directory, self.original_open = scratch_directory, io.open
        self.copies: dict[str, str] = {}
        self.databases: set[str] = set()

    def resolve_path(self, file: Any, is_write: bool) -> Any:
        """Return the path to use for `file`: its copy if it has one, which `is_write` creates."""
        is_path = isinstance(file, (str, os.PathLike)) and file not in ("", ":memory:", os.devnull)
        if not is_path or not (is_write or self.copies) or not _is_called_by_task():
            return file
        path = os.path.abspath(file)
        if is_write and path not in self.copies and not path.startswith(self.scratch_directory):
            self.copies[path] = copy = os.path.join(self.scratch_directory, f"copy-{uuid.uuid4().hex}")
            with (
                suppress(FileNotFoundError),
                self.original_open(path, "rb") as source,
                self.original_open(copy, "wb") as destination,
            ):
                shutil.copyfileobj(source, destination)
        return self.copies.get(path, file)

    def open(self, file: Any, mode: str = "r", *arguments: Any, **options: Any) -> Any:
        return self.original_open(
            self.resolve_path(file, not set(mode).isdisjoint("wax+")), mode, *arguments, **options
        )

    def wrap_function(self, original: Any) -> Any:
        """Return a wrapper of `original` that redirects its leading positional path arguments."""

        def call_with_redirected_paths(*arguments: Any, **options: Any) -> Any:
            if options.get("uri") or options.get("dir_fd") is not None:
                return original(*arguments, **options)
            path_count = 2 if original.__name__ in ("rename", "replace") else 1
            resolved_paths = [
                self.resolve_path(path, original.__name__ != "stat") for path in arguments[:path_count]
            ]
            self.databases.update(resolved_paths if original.__name__ == "connect" else ())
            return original(*resolved_paths, *arguments[path_count:], **options)

        return call_with_redirected_paths


@contextmanager
def redirect_writes(written: dict[str, list[str]], scratch_directory: str) -> Iterator[None]:
    """Redirect tasks' writes to `scratch_directory`. On exit, `written` has each file's lines or rows."""
    redirector = WriteRedirector(scratch_directory)
    targets = [
        (sqlite3, "connect"),
        *((os, name) for name in ("stat", "remove", "unlink", "rename", "replace")),
    ]
    with ExitStack() as patches:
        for module, name in [(builtins, "open"), (io, "open"), *targets]:
            patches.callback(setattr, module, name, original := getattr(module, name))
            setattr(module, name, redirector.open if name == "open" else redirector.wrap_function(original))
        yield
    for path, copy in redirector.copies.items():
        with suppress(OSError, sqlite3.Error):
            written[os.path.basename(path)] = _read_lines(copy, copy in redirector.databases)


def _read_lines(path: str, is_database: bool) -> list[str]:
    if not is_database:
        return Path(path).read_text(encoding="utf-8", errors="replace").splitlines()
    with closing(sqlite3.connect(path, timeout=0)) as database:
        return [line for line in database.iterdump() if line.startswith("INSERT")]


def _is_called_by_task() -> bool:
    """Return whether a task's user code is the caller, directly or through a library other than mrlab."""
    if current_task.get(None) is None:
        return False
    for frame, _ in traceback.walk_stack(sys._getframe()):
        module = frame.f_globals.get("__name__", "")
        if module != __name__ and (module.startswith("mrlab.") or is_user_file(frame.f_code.co_filename)):
            return not module.startswith("mrlab.")
    return False
