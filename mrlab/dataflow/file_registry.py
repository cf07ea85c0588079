"""The driver's side of `sc.addFile`: copies files to storage that every worker can read."""

import os
import shutil
from collections.abc import Callable
from functools import partial
from io import FileIO
from pathlib import Path
from typing import BinaryIO

from mrlab.dataflow.call_site import make_driver_error
from mrlab.dataflow.environment import AddedFiles
from mrlab.errors import InputError, UsageError
from mrlab.storage.files import File
from mrlab.storage.inputs import make_write_error
from mrlab.storage.scratch_directory import ScratchDirectory
from mrlab.storage.store import RemoteScratchStore


class FileRegistry:
    """The files that were added to one context."""

    def __init__(self, storage: str | None) -> None:
        self.shared_directory, self.download_directory = ScratchDirectory(storage), ScratchDirectory(None)
        self.source_paths: dict[str, str] = {}  # by base name
        self.names: list[str] = []

    def add_file(self, file: File) -> None:
        """Copy `file` under its base name. Raises `UsageError` if another path was added with that name."""
        name = Path(file.path).name
        self._copy_files(name, file.path, {name: file.open})

    def add_directory(self, directory: Path) -> None:
        """Copy the files under `directory`. Raises `InputError` if there are none."""
        openers: dict[str, Callable[[], BinaryIO]] = {
            path.relative_to(directory.parent).as_posix(): partial(FileIO, path)
            for path in sorted(directory.rglob("*"))
            if path.is_file()
        }
        if not openers:
            raise make_driver_error(InputError, f"addFile found no files in the directory {directory}.")
        self._copy_files(directory.name, str(directory), openers)

    def get_files(self) -> AddedFiles | None:
        """Return the added files for a task's environment, or None if there are none."""
        return AddedFiles(self.shared_directory(), tuple(self.names)) if self.names else None

    def get_root_directory(self) -> str:
        """Return a directory on the driver's machine that contains the added files."""
        return AddedFiles(self.shared_directory(), tuple(self.names)).localize_files(
            self.download_directory()
        )

    def release(self) -> None:
        """Delete the copies."""
        self.shared_directory.remove_store()
        self.download_directory.remove_store()

    def _copy_files(
        self, base_name: str, source_path: str, openers: dict[str, Callable[[], BinaryIO]]
    ) -> None:
        """As in Spark, adding a path again keeps the first copy."""
        if (previous_path := self.source_paths.get(base_name)) == source_path:
            return
        if previous_path is not None:
            message = f"addFile cannot add {source_path}: {previous_path} was added as {base_name!r} already."
            raise make_driver_error(UsageError, message, "Rename one of them.")
        store = self.shared_directory()
        for name, open_source in openers.items():
            with open_source() as source:
                try:
                    if not isinstance(store, RemoteScratchStore):
                        os.makedirs(os.path.dirname(store.get_path(name)), exist_ok=True)
                    with store.create_file(name) as output:
                        shutil.copyfileobj(source, output)
                except OSError as error:
                    raise make_write_error(error, f"The copy of {source_path}") from None
        self.source_paths[base_name] = source_path
        self.names += openers
