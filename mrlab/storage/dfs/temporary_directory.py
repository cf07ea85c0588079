"""A directory for the intermediate output of a job chain. It is deleted when the run ends."""

import itertools
import threading
from collections.abc import Iterable
from functools import cached_property
from typing import Self
from weakref import WeakKeyDictionary

from mrlab.storage.dfs.filesystem import FileSystem, Part
from mrlab.storage.dfs.snapshot import DfsFile

BASE_PATH = "dfs://_temporary"
# The directory does not exist until its first commit, so concurrent runs reserve their paths here.
_reserved_paths: WeakKeyDictionary[FileSystem, set[str]] = WeakKeyDictionary()
_lock = threading.RLock()


class TemporaryDfsDirectory:
    def __init__(self, filesystem: FileSystem) -> None:
        self.filesystem, self.files = filesystem, list[DfsFile]()

    @cached_property
    def path(self) -> str:
        """The first unused name. It is deterministic, because block ids and placement depend on the path."""
        names = itertools.chain([BASE_PATH], (f"{BASE_PATH}-{number}" for number in itertools.count(2)))
        with _lock:
            reserved = _reserved_paths.setdefault(self.filesystem, set())
            path = next(name for name in names if name not in reserved and not self.filesystem.exists(name))
            reserved.add(path)
        return path

    def put_directory(self, name: str, parts: Iterable[Part], nodes: list[int], racks: int) -> list[DfsFile]:
        """Store `parts` in the subdirectory `name`, on `nodes` in `racks` racks, and return the files."""
        with _lock:
            self.filesystem.put_directory(f"{self.path}/{name}", parts, False, nodes, racks, temporary=True)
            files = self.filesystem.find(f"{self.path}/{name}")
        self.files += files
        return files

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        """Remove the directory, and delete its replicas even if snapshots still refer to them."""
        with _lock:
            if self.files and self.filesystem.exists(self.path):
                self.filesystem.remove(self.path, recursive=True)
            if "path" in vars(self):
                _reserved_paths[self.filesystem].discard(self.path)
        for block in (block for file in self.files for block in file.blocks):
            for reference in filter(None, (replica.file_reference for replica in block.replicas)):
                reference.delete_target()
