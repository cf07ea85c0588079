"""Scratch storage that the driver and all workers can access: a temporary directory, or a URL."""

import contextlib
import os
import shutil
import tempfile
import zlib
from dataclasses import dataclass
from functools import cache
from typing import Any, BinaryIO, cast
lazy import platform

lazy import fsspec
lazy import psutil

from mrlab.errors import OutputError
lazy from mrlab.storage.volumes import LOCAL, resolve_url


@dataclass(frozen=True)
class ScratchStore:
    """A directory of write-once files. Its creator must call `remove_directory`."""

    root: str

    @staticmethod
    def create_directory(url: str | None = None) -> ScratchStore:
        """Return a new, empty store under `url`, or in the local temporary directory. Raises OutputError."""
        try:
            if url is None:
                _remove_orphaned_stores_once()
                return ScratchStore(tempfile.mkdtemp(prefix=f"{_get_host_prefix()}{os.getpid()}-"))
            volume, parent = resolve_url(url)
            root = f"{parent.rstrip('/')}/mrlab-{os.urandom(6).hex()}"
            if volume is LOCAL:
                os.makedirs(root, mode=0o700)
                return ScratchStore(os.path.abspath(root))
            volume.make_directory(root)
            store = RemoteScratchStore(volume.format_url(root))
        except (OSError, ImportError, ValueError) as error:
            raise OutputError(f"No scratch directory can be created in {url or 'TMPDIR'}: {error}") from None
        return store

    def get_path(self, name: str) -> str:
        return f"{self.root}/{name}"

    def open_file(self, name: str) -> BinaryIO:
        """Return a stream that reads the file `name`."""
        return open(self.get_path(name), "rb")

    def create_file(self, name: str) -> BinaryIO:
        """Return a stream that writes the new file `name`."""
        return open(self.get_path(name), "wb")

    def remove_file(self, name: str) -> None:
        os.remove(self.get_path(name))

    def list_files(self) -> list[str]:
        return os.listdir(self.root)

    def export_file(self, name: str, destination: str) -> None:
        """Move the file `name` to the local path `destination`. A remote store copies it."""
        shutil.move(self.get_path(name), destination)

    def copy_file_from(self, other: ScratchStore, name: str) -> None:
        """Copy the file `name` from the store `other`, unless that is this store."""
        if other != self:
            with other.open_file(name) as source, self.create_file(name) as target:
                shutil.copyfileobj(source, target)

    def remove_directory(self) -> None:
        shutil.rmtree(self.root, ignore_errors=True)


class RemoteScratchStore(ScratchStore):
    """A ScratchStore on any storage that fsspec supports."""

    @property
    def system(self) -> Any:
        # Other machines write here too, so a cached listing could be stale.
        return fsspec.url_to_fs(self.root, use_listings_cache=False)[0]

    def open_file(self, name: str) -> BinaryIO:
        return cast(BinaryIO, self.system.open(self.get_path(name), "rb", block_size=1 << 20))

    def create_file(self, name: str) -> BinaryIO:
        return cast(BinaryIO, self.system.open(self.get_path(name), "wb"))

    def remove_file(self, name: str) -> None:
        self.system.rm_file(self.get_path(name))

    def list_files(self) -> list[str]:
        return [os.path.basename(path) for path in self.system.find(self.root)]

    def export_file(self, name: str, destination: str) -> None:
        self.system.get_file(self.get_path(name), destination)

    def remove_directory(self) -> None:
        with contextlib.suppress(OSError):
            volume, root = resolve_url(self.root)
            volume.remove_directory(root)


def remove_orphaned_stores() -> None:
    """Remove the scratch directories of processes that were killed before their cleanup ran."""
    with os.scandir(tempfile.gettempdir()) as entries:
        directories = [entry for entry in entries if entry.name.startswith(_get_host_prefix())]
    for directory in directories:
        owner_pid = directory.name.split("-")[2]
        if owner_pid.isdigit() and not psutil.pid_exists(int(owner_pid)):
            shutil.rmtree(directory.path, ignore_errors=True)


_remove_orphaned_stores_once = cache(remove_orphaned_stores)


@cache
def _get_host_prefix() -> str:
    # Containers may share a temporary directory, and cannot see each other's processes.
    return f"mrlab-{zlib.crc32(platform.node().encode()):08x}-"
