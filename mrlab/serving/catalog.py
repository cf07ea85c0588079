"""The only mutable file of a store or an index: a manifest of the table directories in use.

It is replaced by an atomic rename, so a reader sees either the old state or the new one.
"""

import json
import os
import shutil
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path
from typing import Any

lazy from filelock import FileLock

from mrlab.errors import InputError, OutputError
from mrlab.serving.table import Table
from mrlab.writing import retry_while_locked, write_atomically

FORMAT_VERSION = 1
type CatalogState = dict[str, Any]


class Catalog:
    """Opens the catalog of type `kind` in `directory`, or creates it with `initial_state`.

    Each table is in a subdirectory whose name is `prefix` and a number.
    """

    def __init__(
        self, directory: str | os.PathLike[str], kind: str, prefix: str, initial_state: CatalogState
    ) -> None:
        self.directory, self.kind, self.prefix = Path(directory).expanduser().absolute(), kind, prefix
        self.path = self.directory / "_catalog.json"
        self.table_cache: dict[int, Table] = {}
        if not self.path.exists():
            self._create_catalog(
                {"format": kind, "version": FORMAT_VERSION, "last": 0, "kept": []} | initial_state
            )
        self.read_state()

    @property
    def lock(self) -> AbstractContextManager[Any]:
        return FileLock(self.directory / "_lock")

    def read_state(self) -> CatalogState:
        """Return the current state. Raise `InputError` if it is corrupt, too new or of another kind."""
        try:
            state: CatalogState = json.loads(retry_while_locked(self.path.read_bytes))
            kind, is_newer = state["format"], state["version"] > FORMAT_VERSION
        except (OSError, ValueError, LookupError, TypeError) as error:
            raise InputError(f"{self.path} is damaged or cannot be read: {error}") from None
        if kind != self.kind or is_newer:
            cause = "was written by a newer mrlab" if is_newer else f"contains a {kind}, not a {self.kind}"
            raise InputError(f"{self.directory} {cause}.")
        return state

    @contextmanager
    def open_transaction(self) -> Iterator[CatalogState]:
        """Yield the state under the writer lock, then commit it. A failed writer changes nothing."""
        with self.lock:
            state = self.read_state()
            self._remove_unreferenced(state)  # left by a killed writer
            try:
                yield state
                write_atomically(self.path, json.dumps(state).encode())
            finally:
                self._remove_unreferenced(self.read_state())

    def allocate_directory(self, state: CatalogState) -> tuple[int, Path]:
        """Register a new table in `state`, and return its number and directory."""
        state["last"] += 1
        state["kept"].append(state["last"])
        return state["last"], self.get_directory(state["last"])

    def get_directory(self, number: int) -> Path:
        return self.directory / f"{self.prefix}{number}"

    def get_table(self, number: int) -> Table:
        if (table := self.table_cache.get(number)) is None:
            table = self.table_cache[number] = Table(self.get_directory(number))
        return table

    def read_consistently[T](self, read_tables: Callable[[CatalogState], T]) -> T:
        """Return `read_tables(state)` without locking. Retry if a concurrent writer removes a table."""
        while True:
            state = self.read_state()
            self.table_cache = {
                number: table for number, table in self.table_cache.copy().items() if number in state["kept"]
            }
            try:
                return read_tables(state)
            except InputError:
                if self.read_state() == state:
                    raise

    def _create_catalog(self, state: CatalogState) -> None:
        try:
            self.directory.mkdir(parents=True, exist_ok=True)
            if not self.path.exists() and any(path.name[0] not in "._" for path in self.directory.iterdir()):
                raise OutputError(
                    f"{self.directory} contains other files. A new {self.kind} needs an empty directory."
                )
            with self.lock:
                if not self.path.exists():
                    write_atomically(self.path, json.dumps(state).encode())
        except OSError as error:
            raise OutputError(f"Cannot create a {self.kind} in {self.directory}: {error.strerror}.") from None

    def _remove_unreferenced(self, state: CatalogState) -> None:
        for path in self.directory.glob(f"{self.prefix}*"):
            number = path.name.removeprefix(self.prefix)
            if number.isdecimal() and int(number) not in state["kept"]:
                self.table_cache.pop(int(number), None)
                # Windows cannot delete a file that a reader has open. The next transaction retries.
                shutil.rmtree(path, ignore_errors=True)
