"""The NameNode's namespace: file and directory names. A directory exists while it contains a file."""

import os
from collections import Counter
from dataclasses import dataclass

from mrlab.errors import InputError, OutputError, UsageError
from mrlab.storage.dfs.blocks import RedundancyScheme
from mrlab.validation import suggest_name

type PathLike = str | os.PathLike[str]


@dataclass(frozen=True)
class FileStatus:
    """A file's metadata, except its block locations."""

    size: int
    block_size: int
    scheme: RedundancyScheme

    @property
    def block_starts(self) -> range:
        """The offset of each block."""
        return range(0, self.size, self.block_size)


def normalize_path(path: PathLike) -> str:
    """Return the canonical form of `path`, in which the root is "". Raises UsageError if it is invalid.

    >>> normalize_path("dfs://books/a.txt"), normalize_path("/books//a.txt"), normalize_path("dfs:///")
    ('books/a.txt', 'books/a.txt', '')
    """
    if not isinstance(path, str | os.PathLike):
        raise UsageError(f"A path is a string such as 'dfs://books/a.txt', not {path!r:.80}.")
    text = path if isinstance(path, str) else os.fspath(path).replace(os.sep, "/")
    text = text[len("dfs:") :] if text.startswith("dfs:/") else text
    names = [name for name in text.split("/") if name not in ("", ".")]
    if "://" in text or ".." in names or "\n" in text:
        raise UsageError(f"{path!r:.80} is not a path in this filesystem. Use the form 'dfs://books/a.txt'.")
    return "/".join(names)


class Namespace:
    def __init__(self) -> None:
        self.files: dict[str, FileStatus] = {}
        self.directories: Counter[str] = Counter()  # the number of files under each, at any depth

    def has_path(self, path: str) -> bool:
        return not path or path in self.files or path in self.directories

    def add_file(self, path: str, status: FileStatus) -> None:
        self.files[path] = status
        self.directories.update(list_ancestors(path))

    def remove_file(self, path: str) -> FileStatus:
        for directory in list_ancestors(path):
            self.directories[directory] -= 1
            if not self.directories[directory]:
                del self.directories[directory]
        return self.files.pop(path)

    def list_files(self, path: str) -> list[str]:
        """Return the file `path`, or every file under the directory `path`. Raises InputError if missing."""
        if path in self.files:
            return [path]
        if not self.has_path(path):
            raise self.make_not_found_error(path)
        return sorted(file for file in self.files if not path or file.startswith(f"{path}/"))

    def check_creatable(self, path: str, overwrite: bool) -> None:
        """Raise OutputError unless a file or directory can be created at `path`, given `overwrite`."""
        if not path:
            raise OutputError("The root directory cannot be replaced. Pass a path, such as 'dfs://counts'.")
        if self.has_path(path) and not overwrite:
            raise OutputError(
                f"dfs://{path} exists already.",
                hint="Choose another name, or pass overwrite=True.",
                code="output-exists",
            )
        for parent in list_ancestors(path):
            if parent in self.files:
                raise OutputError(f"dfs://{path} cannot be created, because dfs://{parent} is a file.")

    def make_not_found_error(self, path: str) -> InputError:
        """Return the error for a missing `path`, with a similar name as its hint."""
        suggestion = suggest_name(path, [*self.files, *self.directories])
        hint = (
            f"Did you mean 'dfs://{suggestion}'?"
            if suggestion
            else "ls() lists the files; put() adds a file."
        )
        message = f"Nothing in the distributed filesystem matches dfs://{path}."
        error = InputError(message, hint=hint, code="dfs-path-not-found")
        error.path = f"dfs://{path}"
        return error


def list_ancestors(path: str) -> list[str]:
    """Return the ancestor directories of `path`, outermost first, without the root."""
    return [path[:i] for i, character in enumerate(path) if character == "/"]
