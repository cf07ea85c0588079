"""The primitive operations of each kind of storage. `globbing` and `output` build one behaviour on them.

Every path here is literal and separated by "/": no method expands a glob.
"""

import contextlib
import os
import posixpath
import re
import shutil
from abc import ABC, abstractmethod
from collections.abc import Callable
from pathlib import Path
from typing import Any, BinaryIO, Literal

lazy import fsspec
lazy from fsspec.implementations.local import LocalFileSystem

from mrlab.errors import InputError
from mrlab.storage.files import File, LocalFile, RemoteFile
from mrlab.validation import suggest_name

type Kind = Literal["file", "directory", "special"]

SUCCESS = "_SUCCESS"
PART_NAME = re.compile(r"part-([mr]-)?\d{5,}(\.gz|\.bz2)?")
# A commit's staging directory is a sibling of its output. It holds `new/<output name>/`, and, from the moment
# at which the commit must be completed, an entry named `old`.
STAGING_PREFIX, STAGED, COMMIT_MARKER = "_temporary-", "new", "old"


class Volume(ABC):
    """A tree of directories and files."""

    @abstractmethod
    def get_kind(self, path: str) -> Kind | None:
        """Return the kind of `path`, after following symbolic links, or None if it does not exist."""

    @abstractmethod
    def list_directory(self, path: str) -> dict[str, Kind]:
        """Return the name and kind of each entry of the existing directory `path`."""

    @abstractmethod
    def format_url(self, path: str) -> str:
        """Return the canonical form of `path`, as in `File.path` and in messages."""

    def is_link(self, path: str) -> bool:
        return False

    def contains_url(self, directory: str, url: str) -> bool:
        """Return whether the canonical `url` is `directory` or a descendant of it."""
        return f"{url}/".startswith(f"{self.format_url(directory)}/")

    def make_missing_input_error(self, pattern: str) -> InputError:
        """Return the error for an input `pattern` that matches nothing."""
        return InputError(f"No file matches the input {self.format_url(pattern)!r}.")

    def recover_output(self, path: str) -> None:
        """Complete an interrupted commit of the directory `path`, if there is one."""
        return

    def recover_commit(self, staging: str) -> bool:
        """Complete the commit in `staging` if it has passed its commit point. A writer may be active.

        Return False if another directory occupies its output path.
        """
        return True


class StagingVolume(Volume):
    """Storage that outlives the process, so that a commit needs a staging directory and recovery."""

    @abstractmethod
    def get_file(self, path: str) -> File: ...

    @abstractmethod
    def resolve_output(self, path: str) -> str:
        """Return the absolute form of `path`, without following a symbolic link in its last component."""

    @abstractmethod
    def check_parent(self, path: str) -> None:
        """Raise OSError if no directory can be created at `path`."""

    @abstractmethod
    def make_directory(self, path: str) -> None: ...

    @abstractmethod
    def remove_directory(self, path: str) -> None: ...

    @abstractmethod
    def create_file(self, path: str) -> BinaryIO: ...

    @abstractmethod
    def retire_output(self, path: str, marker: str) -> None:
        """Create `marker`, which is the commit point, and mark the output at `path` as incomplete."""

    @abstractmethod
    def publish_output(self, staged: str, path: str, marker: str) -> bool:
        """Give `path` the contents of `staged`, idempotently. Return False if `path` is occupied."""

    def recover_output(self, path: str) -> None:
        parent, names = posixpath.dirname(path), list[str]()
        with contextlib.suppress(OSError):  # the parent may be missing, or not listable by this user
            names += self.list_directory(parent)
        for name in names:
            if name.startswith(STAGING_PREFIX):
                self.recover_commit(posixpath.join(parent, name))

    def recover_commit(self, staging: str) -> bool:
        marker = f"{staging}/{COMMIT_MARKER}"
        if self.get_kind(marker) is None:
            return True
        with contextlib.suppress(FileNotFoundError):  # another process has completed it
            for name in self.list_directory(f"{staging}/{STAGED}"):
                path = posixpath.join(posixpath.dirname(staging), name)
                if not self.publish_output(f"{staging}/{STAGED}/{name}", path, marker):
                    return False
                self.remove_directory(staging)
        return True


class LocalVolume(StagingVolume):
    def get_kind(self, path: str) -> Kind | None:
        path = path or "."
        if os.path.isfile(path):
            return "file"
        return "directory" if os.path.isdir(path) else "special" if os.path.lexists(path) else None

    def list_directory(self, path: str) -> dict[str, Kind]:
        with os.scandir(path or ".") as entries:
            return {
                e.name: "file" if e.is_file() else "directory" if e.is_dir() else "special" for e in entries
            }

    def format_url(self, path: str) -> str:
        return path.replace("/", os.sep)

    def is_link(self, path: str) -> bool:
        return os.path.islink(path) or os.path.isjunction(path)

    def contains_url(self, directory: str, url: str) -> bool:
        # Compare inodes, since links and case-insensitive disks give one directory several names.
        target = Path(os.path.realpath(url))
        return os.path.exists(url) and any(path.samefile(directory) for path in (target, *target.parents))

    def make_missing_input_error(self, pattern: str) -> InputError:
        message = f"No file matches the input {pattern[:200]!r} (the current directory is {os.getcwd()})."
        directory, name = os.path.split(pattern)
        siblings = os.listdir(directory or ".") if os.path.isdir(directory or ".") else []
        if suggestion := suggest_name(name, siblings):
            return InputError(message, hint=f"Did you mean {os.path.join(directory, suggestion)!r}?")
        return InputError(
            message, hint="A string is taken as a path. To use text itself, pass a list: text.splitlines()"
        )

    def get_file(self, path: str) -> File:
        return LocalFile.from_path(path)

    def resolve_output(self, path: str) -> str:
        absolute = Path(path).absolute()
        return (
            absolute.resolve() if absolute.name == ".." else absolute.parent.resolve() / absolute.name
        ).as_posix()

    def check_parent(self, path: str) -> None:
        nearest = next((parent for parent in Path(path).parents if parent.exists()), None)
        if nearest and not nearest.is_dir():
            raise NotADirectoryError(f"{nearest} is a file")

    def make_directory(self, path: str) -> None:
        os.makedirs(path, exist_ok=True)

    def remove_directory(self, path: str) -> None:
        shutil.rmtree(path, ignore_errors=True)

    def create_file(self, path: str) -> BinaryIO:
        return open(path, "wb")

    def retire_output(self, path: str, marker: str) -> None:
        if os.path.lexists(path):
            os.rename(path, marker)
        else:
            os.mkdir(marker)

    def publish_output(self, staged: str, path: str, marker: str) -> bool:
        if os.path.lexists(path):
            return not os.path.lexists(staged)
        os.rename(staged, path)
        return True

    def recover_output(self, path: str) -> None:
        if not os.path.lexists(path):  # a rename is atomic, so a directory that exists is complete
            super().recover_output(path)


class RemoteVolume(StagingVolume):
    """An fsspec filesystem. Its `rm`, `mv` and `copy` expand globs, so only per-file calls are used."""

    def __init__(self, system: Any) -> None:
        self.system = system

    def get_kind(self, path: str) -> Kind | None:
        try:
            return "directory" if self.system.info(path)["type"] == "directory" else "file"
        except FileNotFoundError:
            return None

    def list_directory(self, path: str) -> dict[str, Kind]:
        return {
            posixpath.basename(name): "directory" if entry["type"] == "directory" else "file"
            for entry in self.system.ls(path, detail=True)
            if (name := entry["name"].rstrip("/")) != path.rstrip("/")  # an object store's directory marker
        }

    def format_url(self, path: str) -> str:
        return str(self.system.unstrip_protocol(path))

    def get_file(self, path: str) -> File:
        return RemoteFile.from_url(self.format_url(path))

    def resolve_output(self, path: str) -> str:
        return path.rstrip("/")

    def check_parent(self, path: str) -> None:
        bucket, _, key = path.partition("/")
        if not key:
            raise OSError(
                f"it is a root directory. Name a directory in it, such as {self.format_url(path)}/out"
            )
        if bucket and not self.system.exists(bucket):
            raise FileNotFoundError(f"the bucket {bucket!r} does not exist. Correct its name, or create it")

    def make_directory(self, path: str) -> None:
        self.check_parent(path)  # makedirs would create a missing bucket
        self.system.makedirs(path, exist_ok=True)

    def remove_directory(self, path: str) -> None:
        with contextlib.suppress(FileNotFoundError):
            # In reverse order, so that a staging directory loses its commit marker before its files.
            for name, kind in sorted(self.list_directory(path).items(), reverse=True):
                remove: Callable[[str], None] = (
                    self.remove_directory if kind == "directory" else self._remove_file
                )
                remove(f"{path}/{name}")
        with contextlib.suppress(OSError):  # on an object store it vanished with its last file
            self.system.rmdir(path)

    def create_file(self, path: str) -> BinaryIO:
        stream: BinaryIO = self.system.open(path, "wb")
        return stream

    def retire_output(self, path: str, marker: str) -> None:
        self.create_file(marker).close()
        self._remove_file(f"{path}/{SUCCESS}")

    def publish_output(self, staged: str, path: str, marker: str) -> bool:
        names = self.list_directory(staged).keys() - {SUCCESS}
        if self.get_kind(marker) is None:  # another process has finished, so `names` may be incomplete
            return True
        self.make_directory(path)
        for name in sorted(names):
            self._copy_file(f"{staged}/{name}", f"{path}/{name}")
        for name in self.list_directory(path).keys() - names if self.get_kind(path) else ():
            if PART_NAME.fullmatch(name):
                self._remove_file(f"{path}/{name}")
        self.create_file(f"{path}/{SUCCESS}").close()
        return True

    def _copy_file(self, source: str, target: str) -> None:
        try:
            self.system.cp_file(source, target)
        except NotImplementedError:  # SFTP and FTP have no server-side copy
            with self.system.open(source, "rb") as reader, self.create_file(target) as writer:
                shutil.copyfileobj(reader, writer)

    def _remove_file(self, path: str) -> None:
        with contextlib.suppress(FileNotFoundError):
            self.system.rm_file(path)


LOCAL = LocalVolume()


def resolve_url(url: str) -> tuple[StagingVolume, str]:
    """Return the volume of `url`, which may be a local path, and the path within that volume.

    >>> [resolve_url(url) == (LOCAL, "/a") for url in ("/a", "file:/a", "file:///a", "file://localhost/a")]
    [True, True, True, True]
    """
    if "://" not in url and not url.startswith("file:/"):
        return LOCAL, os.path.expanduser(url).replace(os.sep, "/")
    # Other machines write too, so a cached listing could be stale.
    system, path = fsspec.url_to_fs(re.sub("^file://localhost/", "/", url), use_listings_cache=False)
    if url.endswith("/") and not path.endswith("/"):
        path += "/"  # a glob that ends in a slash matches only directories
    return LOCAL if isinstance(system, LocalFileSystem) else RemoteVolume(system), path
