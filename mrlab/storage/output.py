"""Output committers: a job's output directory appears atomically, and replaces only earlier job output."""

import contextlib
import os
import posixpath
import shutil
from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from io import BytesIO
from typing import TYPE_CHECKING, Any

from mrlab.errors import OutputError, UsageError
from mrlab.storage.files import File
from mrlab.storage.inputs import DFS_SCHEME, resolve_filesystem
from mrlab.storage.overwrite import check_replaceable
from mrlab.storage.store import ScratchStore
from mrlab.storage.volumes import (
    COMMIT_MARKER,
    LOCAL,
    STAGED,
    STAGING_PREFIX,
    SUCCESS,
    StagingVolume,
    Volume,
    resolve_url,
)
lazy from mrlab.storage.dfs.namespace import normalize_path

if TYPE_CHECKING:
    from mrlab.storage.dfs import FileSystem


@dataclass(frozen=True)
class PartFile:
    """A committed attempt's output file, which stays in the scratch directory until the job commits."""

    name: str
    scratch_name: str
    node: int


@dataclass(frozen=True)
class OutputCommitter[V: Volume = Any](ABC):
    """Validates and commits one output directory, like Hadoop's class of the same name."""

    volume: V
    directory: str  # within `volume`
    overwrite: bool

    @staticmethod
    def from_path(
        path: str | os.PathLike[str], overwrite: bool, filesystem: FileSystem | None
    ) -> OutputCommitter:
        """Return the committer for `path`. A dfs:// path refers to `filesystem`, or to the default one.

        `overwrite` allows it to replace earlier job output. Raises UsageError if `path` is not a path, and
        OutputError if its URL cannot be resolved.
        """
        if not isinstance(path, (str, os.PathLike)) or not os.fspath(path):
            raise UsageError(f"output= must be the path of a new directory, not {path!r}.")
        url = os.fspath(path)
        if url.startswith(DFS_SCHEME):
            filesystem = resolve_filesystem(filesystem)
            return DfsOutputCommitter(filesystem.volume, normalize_path(url), overwrite, filesystem)
        with _translate_errors(url):
            volume, directory = resolve_url(url)
            return StagingOutputCommitter(volume, volume.resolve_output(directory), overwrite)

    @property
    def path(self) -> str:
        return self.volume.format_url(self.directory)

    def has_output(self) -> bool:
        """Return whether the output exists, after completing any interrupted commit."""
        with _translate_errors(self.path):
            self.volume.recover_output(self.directory)
            return self.volume.get_kind(self.directory) is not None

    def check_output_specs(self, inputs: Sequence[File] = ()) -> None:
        """Raise OutputError before the job runs if the commit would fail, or would delete one of `inputs`."""
        with _translate_errors(self.path):
            self.check_parent()
            if not self.has_output():
                return
            if not self.overwrite:
                raise OutputError(
                    f"The output {self.path} exists already, and a job never overwrites earlier results.",
                    hint="Name a new directory, or pass overwrite=True to replace this one if the job "
                    "succeeds.",
                    code="output-exists",
                )
            if self.volume.get_kind(self.directory) == "directory":
                for url, role in [
                    *((f.path, "this job's own input") for f in inputs),
                    (os.getcwd(), "the current directory"),
                ]:
                    if self.volume.contains_url(self.directory, url):
                        raise OutputError(
                            f"Replacing {self.path} would delete {role}. Name another directory."
                        )
            check_replaceable(self.volume, self.directory)

    @abstractmethod
    def check_parent(self) -> None:
        """Raise OSError if the directory cannot be created at this path."""

    @abstractmethod
    def commit_job(
        self, scratch: ScratchStore, parts: list[PartFile], live_nodes: list[int], racks: int
    ) -> None:
        """Publish `parts` from `scratch`, and a _SUCCESS file, as the output directory.

        `live_nodes` and `racks` determine replica placement in the distributed filesystem. Raises OutputError
        or OSError.
        """


class StagingOutputCommitter(OutputCommitter[StagingVolume]):
    """Commits to a disk or a URL. After the commit point, the next access completes the commit."""

    def check_parent(self) -> None:
        self.volume.check_parent(self.directory)

    def commit_job(
        self, scratch: ScratchStore, parts: list[PartFile], live_nodes: list[int], racks: int
    ) -> None:
        volume, (parent, name) = self.volume, posixpath.split(self.directory)
        staging = posixpath.join(parent, f"{STAGING_PREFIX}{os.urandom(4).hex()}")
        staged, marker = f"{staging}/{STAGED}/{name}", f"{staging}/{COMMIT_MARKER}"
        try:
            volume.make_directory(staged)
            for part in parts:
                self._stage_part(scratch, part, f"{staged}/{part.name}")
            volume.create_file(f"{staged}/{SUCCESS}").close()
            self.check_output_specs()
            volume.retire_output(self.directory, marker)
        finally:
            # Also after an interrupt: complete the commit if it has passed its commit point, or abort it.
            is_published = volume.recover_commit(staging)
            volume.remove_directory(staging)
        if not is_published:
            raise OutputError(
                f"Another job created {self.path} during this job's commit. Name another directory."
            )
        if volume.get_kind(success := f"{self.directory}/{SUCCESS}") is None:
            volume.create_file(success).close()  # a reader completed the commit during `retire_output`

    def _stage_part(self, scratch: ScratchStore, part: PartFile, target: str) -> None:
        if self.volume is LOCAL:
            scratch.export_file(part.scratch_name, target)  # a rename, if both are on one disk
        else:
            with scratch.open_file(part.scratch_name) as reader, self.volume.create_file(target) as writer:
                shutil.copyfileobj(reader, writer)


@dataclass(frozen=True)
class DfsOutputCommitter(OutputCommitter[Volume]):
    """The NameNode replaces a directory in one step, so no staging directory is needed."""

    filesystem: FileSystem

    def check_parent(self) -> None:
        self.filesystem.check_output(self.path, overwrite=True)

    def commit_job(
        self, scratch: ScratchStore, parts: list[PartFile], live_nodes: list[int], racks: int
    ) -> None:
        self.check_output_specs()
        files: list[Any] = [
            (part.name, partial(scratch.open_file, part.scratch_name), part.node) for part in parts
        ]
        self.filesystem.put_directory(
            self.path, [*files, (SUCCESS, BytesIO, None)], self.overwrite, live_nodes, racks
        )


@contextlib.contextmanager
def _translate_errors(url: str) -> Iterator[None]:
    try:
        yield
    except OutputError:
        raise
    except (OSError, ImportError, ValueError) as error:
        raise OutputError(f"The output {url} cannot be written: {error}.") from None
