"""Input files: local, at an fsspec URL, or in the distributed filesystem."""

import lzma
import os
import re
import zlib
from abc import ABC, abstractmethod
from compression import zstd
from dataclasses import dataclass, field
from importlib import import_module
from typing import BinaryIO, cast

lazy import fsspec

COMPRESSIONS = {".gz": "gzip", ".bz2": "bz2", ".xz": "lzma", ".zst": "compression.zstd"}
READ_ERRORS = (OSError, EOFError, zlib.error, lzma.LZMAError, zstd.ZstdError)
# Backup, lock and metadata files that editors, Office and Windows create.
AUXILIARY_FILE = re.compile(r"~\$.*|.*~|#.*#|thumbs\.db|desktop\.ini|.*:zone\.identifier", re.IGNORECASE)


class File(ABC):
    """A named sequence of bytes. It is pickled and sent to workers."""

    path: str
    size: int

    @abstractmethod
    def open(self) -> BinaryIO:
        """Return a seekable stream of the stored bytes, without decompression."""

    @abstractmethod
    def has_changed(self) -> bool:
        """Return whether the bytes may have changed since this object was created."""

    @property
    def block_starts(self) -> range:
        """The offset of each block in the distributed filesystem. Other files have no blocks."""
        return range(0)

    @property
    def name(self) -> str:
        return os.path.basename(self.path)

    @property
    def compression(self) -> str | None:
        return COMPRESSIONS.get(os.path.splitext(self.path)[1].lower())

    def decompress_stream(self, raw_stream: BinaryIO) -> BinaryIO:
        """Wrap `raw_stream` in the decompressor that the file's suffix selects, if any, and return it."""
        if self.compression is None:
            return raw_stream
        return cast(BinaryIO, import_module(self.compression).open(raw_stream, "rb"))


@dataclass(frozen=True)
class LocalFile(File):
    path: str
    size: int = field(repr=False)
    modified: int = field(repr=False)

    @classmethod
    def from_path(cls, path: str) -> LocalFile:
        """Return the file at `path`, with its current size and modification time. Raises OSError."""
        status = os.stat(path)
        return cls(os.path.abspath(path), status.st_size, status.st_mtime_ns)

    def open(self) -> BinaryIO:
        return open(self.path, "rb")

    def has_changed(self) -> bool:
        return not os.path.isfile(self.path) or LocalFile.from_path(self.path) != self


@dataclass(frozen=True)
class RemoteFile(File):
    """A file at any URL that fsspec supports, such as s3://bucket/key."""

    path: str
    size: int
    version: str

    @classmethod
    def from_url(cls, url: str) -> RemoteFile:
        """Return the file at `url`, with its current size and version. Raises OSError."""
        system, path = fsspec.url_to_fs(url)
        system.invalidate_cache()
        return cls(url, system.size(path), system.ukey(path))

    def open(self) -> BinaryIO:
        system, path = fsspec.url_to_fs(self.path)
        return cast(BinaryIO, system.open(path, "rb"))

    def has_changed(self) -> bool:
        try:
            return RemoteFile.from_url(self.path) != self
        except OSError:
            return True


def is_hidden(path: str) -> bool:
    """Return whether inputs ignore `path`: an auxiliary file, or a name that starts with _ or a dot.

    The latter is Hadoop's rule, which lets a job read another's output directory despite its _SUCCESS file.
    """
    name = os.path.basename(path)
    return name.startswith(("_", ".")) or AUXILIARY_FILE.fullmatch(name) is not None
