"""Driver state that every task of a job sees: local properties, environment variables and added files."""

import os
import shutil
import threading
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path

from mrlab.storage.store import RemoteScratchStore, ScratchStore

_environ_lock = threading.RLock()


@dataclass(frozen=True)
class AddedFiles:
    """The files that `sc.addFile` copied, by their relative paths in `store`."""

    store: ScratchStore
    names: tuple[str, ...]

    def localize_files(self, local_store: ScratchStore) -> str:
        """Return a local directory that holds the files. Remote files are downloaded into `local_store`."""
        if not isinstance(self.store, RemoteScratchStore):
            return self.store.root
        root_directory = Path(local_store.root, "files")
        for name in self.names:
            if not (target := root_directory / name).exists():
                target.parent.mkdir(parents=True, exist_ok=True)
                with self.store.open_file(name) as source, target.open("wb") as output:
                    shutil.copyfileobj(source, output)
        return str(root_directory)


@dataclass(frozen=True)
class TaskEnvironment:
    """A snapshot of the driver state that tasks see, taken when an action starts."""

    properties: Mapping[str, str | None] = field(default_factory=dict)
    variables: Mapping[str, str] = field(default_factory=dict)
    files: AddedFiles | None = None

    @contextmanager
    def export_variables(self) -> Iterator[None]:
        """Set `variables` in `os.environ` for one attempt, and then restore the previous values."""
        if not self.variables:
            yield
            return
        # os.environ is process-wide: overlapping inline attempts would restore each other's values.
        with _environ_lock:
            previous_values = {name: os.environ[name] for name in self.variables if name in os.environ}
            try:
                os.environ.update(self.variables)
                yield
            finally:
                for name in self.variables.keys() - previous_values.keys():
                    os.environ.pop(name, None)
                os.environ.update(previous_values)
