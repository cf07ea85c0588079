"""DataNode storage: one file per replica, deleted when the replica is no longer referenced."""

import itertools
from dataclasses import dataclass, field
from typing import Any

from mrlab.storage.scratch_directory import FileReference, ScratchDirectory
from mrlab.storage.store import ScratchStore

FORMAT_VERSION = 1


@dataclass(frozen=True)
class Replica:
    """One node's copy of a block, or its fragment of a coded block. The file never changes."""

    node: int
    fragment: int  # always 0 for a plain copy
    store: ScratchStore = field(repr=False)
    name: str = field(repr=False)
    file_reference: FileReference | None = field(repr=False, compare=False)


class DataNodeStorage:
    """Allocates the replica files of all DataNodes. Its directory is created on the first allocation."""

    def __init__(self, url: str | None) -> None:
        self.scratch_directory = ScratchDirectory(url)
        self._numbers = itertools.count()

    def allocate_replica(self, node: int, fragment: int) -> Replica:
        """Return a new replica of `fragment` on `node`, whose file the caller must write."""
        name = f"node-{node}-replica-{next(self._numbers)}.v{FORMAT_VERSION}"
        return Replica(
            node, fragment, self.scratch_directory(), name, self.scratch_directory.make_file_reference(name)
        )

    def close(self) -> None:
        self.scratch_directory.remove_store()

    def __reduce__(self) -> tuple[Any, ...]:
        return DataNodeStorage, (self.scratch_directory.url,)
