"""A workflow step: its code, its input paths and its output directory."""

import glob
import hashlib
import os
import re
from collections.abc import Callable, Iterable
from copy import copy
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from mrlab import mapreduce
from mrlab.cluster.config import Cluster
from mrlab.errors import InputError, OutputError, UsageError
from mrlab.serialization.fingerprint import compute_fingerprint
from mrlab.storage.files import is_hidden
from mrlab.storage.globbing import find_files
from mrlab.storage.splits import Reader
from mrlab.storage.volumes import SUCCESS


@dataclass(frozen=True)
class StepPath:
    """A path as the user wrote it, and the absolute path that it resolved to when the step was added."""

    name: str
    path: Path

    @classmethod
    def from_source(cls, source: Any, base_directory: Path) -> StepPath:
        """Resolve `source`, a path or a reader, against `base_directory`.

        Raises `UsageError` if it is not local.
        """
        name = source.path if isinstance(source, Reader) else source
        if (
            not isinstance(name, (str, os.PathLike))
            or not os.fspath(name)
            or re.search("://|^file:/", os.fspath(name))
        ):
            raise UsageError(
                "A workflow's steps exchange data through the local filesystem, "
                f"so each input and output must be a local path, not {name!r:.80}.",
                hint="Write the records to a file first, or name the directory that an earlier step writes.",
            )
        return cls(os.fspath(name), (base_directory / Path(name).expanduser()).resolve())

    @cached_property
    def self_and_parents(self) -> tuple[Path, ...]:
        """The path, followed by its ancestor directories."""
        return (self.path, *self.path.parents)

    def includes_path(self, other: StepPath) -> bool:
        """Return whether reading this directory or glob would read the files of `other`."""
        globs = [str(path) for path in self.self_and_parents[:2] if glob.has_magic(str(path))]
        return self.path in other.self_and_parents or any(map(other.path.match, globs))

    def find_input_error(self) -> str | None:
        """Return why the path cannot be read as an input yet, or None if it can."""
        if self.path.is_dir():
            if (self.path / SUCCESS).exists():
                return None
            pattern = os.path.join(self.name, "*")
            return (
                f"{self.name} has no {SUCCESS} file, so it may be incomplete.\n"
                f"To read it anyway, name its files: {pattern!r}."
            )
        try:
            find_files(str(self.path))
        except InputError:
            return f"{self.name} does not exist: no step writes it, and no file matches {self.path}."
        return None

    def compute_digest(self) -> str:
        """Return a digest of the names and contents of the files at this path."""
        if self.path.is_dir():
            return compute_directory_digest(self.path)
        return _hash_files((file.name, Path(file.path)) for file in find_files(str(self.path)))


def compute_directory_digest(directory: Path) -> str:
    """Return a digest of the names and contents of the files under `directory`, except hidden ones."""
    files = (path for path in sorted(directory.rglob("*")) if path.is_file())
    relative_paths = ((path.relative_to(directory), path) for path in files)
    return _hash_files(
        (name.as_posix(), path) for name, path in relative_paths if not any(map(is_hidden, name.parts))
    )


def _hash_files(files: Iterable[tuple[str, Path]]) -> str:
    """Hash contents and not modification times, so that a copied or restored project stays up to date."""
    digest = hashlib.sha256()
    for name, path in files:
        with path.open("rb") as file:
            digest.update(os.fsencode(name) + hashlib.file_digest(file, "sha256").digest())
    return digest.hexdigest()


@dataclass(frozen=True)
class Step:
    inputs: list[StepPath]
    output: StepPath
    code: Any  # everything that determines the output, except the inputs' contents
    write_output: Callable[[Path, Cluster | None], Any]  # creates the output directory

    def compute_fingerprint(self) -> str:
        """Return a hash of the step's code and options."""
        return compute_fingerprint(self.code)


def make_job_step(base_directory: Path, input: Any, output: Any, options: dict[str, Any]) -> Step:
    """Return a step that calls `mapreduce.run` with `input`, `output` and `options`.

    Paths are resolved against `base_directory`. Raises `UsageError` if `options` has `overwrite`.
    """
    if "overwrite" in options:
        raise UsageError(
            "A step takes no overwrite=: the workflow replaces its output, and archives the old version."
        )
    sources = input if isinstance(input, dict) else {None: input}
    step_paths = {name: StepPath.from_source(source, base_directory) for name, source in sources.items()}
    step_cluster, target = options.pop("cluster", None), StepPath.from_source(output, base_directory)

    def write_output(directory: Path, cluster: Cluster | None) -> Any:
        resolved_sources: Any = {
            name: _replace_source_path(sources[name], str(step_path.path))
            for name, step_path in step_paths.items()
        }
        settings: dict[str, Any] = {"name": target.name, "cluster": cluster or step_cluster, **options}
        return mapreduce.run(
            resolved_sources if sources is input else resolved_sources[None], output=directory, **settings
        )

    formats = [(name, _replace_source_path(source, "")) for name, source in sources.items()]
    return Step(list(step_paths.values()), target, [*formats, *sorted(options.items())], write_output)


def _replace_source_path(source: Any, path: str) -> Any:
    """Return a copy of `source` that reads `path`."""
    if not isinstance(source, Reader):
        return path
    reader = copy(source)
    object.__setattr__(reader, "path", path)
    return reader


def make_function_step(base_directory: Path, inputs: Any, function: Callable[..., Any], output: Any) -> Step:
    """Return a step that calls `function(*inputs, output)`, with paths resolved against `base_directory`.

    Raises `UsageError` if `inputs` is empty or `function` is not callable.
    """
    step_paths = [
        StepPath.from_source(source, base_directory)
        for source in (inputs if isinstance(inputs, (list, tuple)) else [inputs])
    ]
    if not step_paths or not callable(function):
        raise UsageError(
            "A step needs at least one input, and a function(*inputs, output) that creates a directory."
        )

    def write_output(directory: Path, cluster: Cluster | None) -> Any:
        result = function(*(step_path.path for step_path in step_paths), directory)
        if not directory.is_dir():
            raise OutputError(
                "The step's function did not create the output directory, which is its last argument."
            )
        (directory / SUCCESS).touch()
        return result

    return Step(step_paths, StepPath.from_source(output, base_directory), function, write_output)
