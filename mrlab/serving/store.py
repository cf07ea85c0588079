"""A read-only key-value store. A new version is bulk-loaded beside the old one, then swapped in."""

import os
import shutil
from typing import Any

from mrlab.display import render_html
from mrlab.errors import UsageError
from mrlab.serving.catalog import Catalog, CatalogState
from mrlab.serving.monitor import Monitor, ReleaseHeld
from mrlab.serving.table import Table
from mrlab.storage.inputs import make_write_error
from mrlab.storage.volumes import SUCCESS
from mrlab.trace.reports.serving import StoreReport
from mrlab.validation import validate_integer

MAX_HISTORY_ENTRIES = 50
MAX_UNSERVED_VERSIONS = 3  # loaded, rejected or rolled-back versions that a new load retains


class KeyValueStore:
    """Opens or creates the store in `folder`, which any number of processes may share.

    `keep` is the number of previous versions that are retained for rollback.
    """

    def __init__(self, folder: str | os.PathLike[str], keep: int = 1) -> None:
        self.keep = validate_integer("keep", keep, 0)
        # "served" ends with the current version, preceded by the rollback targets.
        self.catalog = Catalog(folder, "key-value store", "version-", {"served": [], "history": []})

    @property
    def version(self) -> int | None:
        """The version that is being served."""
        return next(reversed(self.catalog.read_state()["served"]), None)

    @property
    def versions(self) -> list[int]:
        """The versions on disk."""
        return sorted(self.catalog.read_state()["kept"])

    @property
    def history(self) -> list[str]:
        """The most recent events, oldest first."""
        return list(self.catalog.read_state()["history"])

    def get(self, key: Any, default: Any = None) -> Any:
        """Return the value of `key` in the served version, or `default`."""
        return self.snapshot().get(key, default)

    def snapshot(self) -> Table:
        """Return the served version as a read-only mapping, which later swaps do not affect.

        Raises `UsageError` if no version is served.
        """

        def get_served_table(state: CatalogState) -> Table:
            if not state["served"]:
                raise UsageError("The store serves nothing yet. Call publish(folder), or load and then swap.")
            return self.catalog.get_table(state["served"][-1])

        return self.catalog.read_consistently(get_served_table)

    def load(self, folder: str | os.PathLike[str]) -> int:
        """Copy the table in `folder` into the store and verify it, without serving it. Return its version.

        Raises `InputError` if the table is incomplete or corrupt.
        """
        source = Table(folder)
        with self.catalog.open_transaction() as state:
            unserved = [number for number in state["kept"] if number not in state["served"]]
            state["kept"] = [
                number for number in state["kept"] if number not in unserved[:-MAX_UNSERVED_VERSIONS]
            ]
            version, directory = self.catalog.allocate_directory(state)
            try:
                directory.mkdir()
                for part in source.parts:
                    shutil.copyfile(part.path, directory / part.path.name)
                (directory / SUCCESS).touch()
            except OSError as error:
                raise make_write_error(error, f"The store's version {version}") from None
            for part in Table(directory).parts:
                part.verify_checksum()
            _append_history(state, f"loaded {source.directory.name} as version {version}")
        return version

    def swap(self, version: int) -> None:
        """Serve `version`, by replacing the catalog atomically. Raises `UsageError` if it is not loaded."""
        with self.catalog.open_transaction() as state:
            if version not in state["kept"]:
                raise UsageError(f"The store has no version {version!r}. It has {sorted(state['kept'])}.")
            served = [*(number for number in state["served"] if number != version), int(version)]
            state["served"], expired = served[-1 - self.keep :], served[: -1 - self.keep]
            state["kept"] = [number for number in state["kept"] if number not in expired]
            _append_history(state, f"swapped to version {version}")

    def rollback(self) -> int:
        """Serve the previous version and return its number. Raises `UsageError` if there is none."""
        with self.catalog.open_transaction() as state:
            if len(state["served"]) < 2:
                raise UsageError(
                    "There is no earlier version to roll back to. To retain more versions, increase keep=."
                )
            removed_version = state["served"].pop()
            _append_history(
                state, f"rolled back from version {removed_version} to version {state['served'][-1]}"
            )
        return int(state["served"][-1])

    def publish(self, folder: str | os.PathLike[str], monitor: Monitor | None = None) -> int:
        """Load the table in `folder`, swap it in, and return its version.

        Raises `ReleaseHeld` if `monitor` rejects it. The version is then loaded but not served.
        """
        version = self.load(folder)
        if monitor and self.version is not None:
            verdict = monitor.compare(self.snapshot(), self.catalog.get_table(version))
            if not verdict.passed:
                with self.catalog.open_transaction() as state:
                    _append_history(state, f"held back version {version}: {verdict.reasons[0]}")
                raise ReleaseHeld(verdict, version)
        self.swap(version)
        return version

    def __repr__(self) -> str:
        name = self.catalog.directory.name
        return f"<KeyValueStore {name}: serving version {self.version} of {self.versions}>"

    def _repr_html_(self) -> str:
        state, sizes = self.catalog.read_consistently(
            lambda state: (
                state,
                {version: len(self.catalog.get_table(version)) for version in state["kept"]},
            )
        )
        return render_html(StoreReport(self.catalog.directory.name, sizes, state["served"], state["history"]))


def _append_history(state: CatalogState, event: str) -> None:
    state["history"] = [*state["history"], event][-MAX_HISTORY_ENTRIES:]
