"""Scratch directories and files that are deleted when their last reference is garbage-collected."""

import contextlib
import os
import weakref
from collections.abc import Callable
from functools import partial
from typing import Any

from mrlab.storage.store import ScratchStore


class FileReference:
    """Calls `remove` when it is garbage-collected. A copy in another process removes nothing."""

    def __init__(self, remove: Callable[[], None], parent: FileReference | None = None) -> None:
        self.parent = parent  # a file's reference keeps its directory's reference alive
        self.delete_target = weakref.finalize(self, _remove_if_owner, remove, os.getpid())
        self.delete_target.atexit = parent is None  # at exit, removing the directory also removes its files

    def __reduce__(self) -> tuple[Any, ...]:
        return type(None), ()


def _remove_if_owner(remove: Callable[[], None], owner_pid: int) -> None:
    if os.getpid() == owner_pid:  # a forked child inherits the reference, but does not own the files
        with contextlib.suppress(OSError):
            remove()


class ScratchDirectory:
    """A ScratchStore that is created on first use, and removed when neither it nor a file is referenced."""

    def __init__(self, url: str | None) -> None:
        self.url = url
        self.store: ScratchStore | None = None
        self._directory_reference: FileReference | None = None

    def __call__(self) -> ScratchStore:
        if self.store is None:
            self.store = ScratchStore.create_directory(self.url)
            self._directory_reference = FileReference(self.store.remove_directory)
        return self.store

    def make_file_reference(self, name: str) -> FileReference:
        """Return a reference whose finalizer deletes the file `name` and no other."""
        return FileReference(partial(self().remove_file, name), parent=self._directory_reference)

    def retain_files(self, names: set[str]) -> None:
        """Delete every file that is not in `names`, or the whole directory if `names` is empty."""
        if not names:
            self.remove_store()
        elif self.store:
            for name in set(self.store.list_files()) - names:
                self.store.remove_file(name)

    def remove_store(self) -> None:
        """Delete the directory now, even if references to it remain."""
        if self._directory_reference is not None:
            self._directory_reference.delete_target()
        self.store = self._directory_reference = None

    def __reduce__(self) -> tuple[Any, ...]:
        return ScratchDirectory, (self.url,)
