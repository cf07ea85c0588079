"""A step's output directory, and the archive of its previous versions.

Each version's `_VERSION` file records the code and inputs that produced it. A workflow has no other state.
"""

import json
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass, replace
from pathlib import Path

from filelock import FileLock, Timeout

from mrlab.errors import OutputError
from mrlab.storage.volumes import COMMIT_MARKER, LOCAL, STAGED, STAGING_PREFIX
from mrlab.workflow.steps import compute_directory_digest
from mrlab.writing import write_atomically

FORMAT_VERSION = 1
VERSION_FILE = "_VERSION"


@dataclass(frozen=True)
class Version:
    """The contents of a `_VERSION` file. The field names are the keys of the saved format."""

    release: int  # the number of the workflow run that produced it
    code: str
    inputs: list[str]
    content: str
    rejected: bool = False  # it was rolled back

    @property
    def identifier(self) -> str:
        """The string by which a downstream step's `inputs` refer to this version."""
        return f"{self.release}:{self.content}"


class VersionStore:
    """The versions of one output: `out/counts` is current, and `out/_counts.versions/3` is from release 3."""

    def __init__(self, directory: Path) -> None:
        self.directory, self.archive_directory = directory, directory.with_name(f"_{directory.name}.versions")
        self.staging_directory = directory.with_name(f"{STAGING_PREFIX}{directory.name}.swap")
        self.staged_directory = self.staging_directory / STAGED / directory.name

    def read_current(self) -> Version | None:
        """Return the current version, or None. Raises `OutputError` if `_VERSION` is missing or invalid."""
        if not self.directory.exists():
            LOCAL.recover_commit(self.staging_directory.as_posix())
        return _read_version(self.directory) if self.directory.exists() else None

    def list_archived(self) -> list[Version]:
        """Return the archived versions, newest first."""
        directories = [path for path in self.archive_directory.glob("*") if path.name.isdigit()]
        return sorted(map(_read_version, directories), key=lambda version: -version.release)

    @contextmanager
    def hold_lock(self) -> Iterator[None]:
        """Lock the output inside the `with` block. Raises `OutputError` if it is locked or not writable."""
        try:
            self.archive_directory.mkdir(parents=True, exist_ok=True)
            with FileLock(self.archive_directory / "lock", timeout=0):
                self._complete_swap()  # left by a killed run
                yield
        except Timeout:
            raise OutputError(f"Another run has locked {self.directory}. Wait for it to end.") from None
        except OSError as error:
            raise OutputError(f"The output {self.directory} cannot be written: {error}.") from None

    @contextmanager
    def create_draft(self) -> Iterator[Path]:
        """Yield a hidden path at which to build the next version, and delete it afterwards."""
        draft_directory = self.archive_directory / "draft"
        shutil.rmtree(draft_directory, ignore_errors=True)  # left by a killed run
        draft_directory.mkdir()
        try:
            yield draft_directory / self.directory.name
        finally:
            shutil.rmtree(draft_directory, ignore_errors=True)

    def publish_version(self, draft: Path, version: Version, keep: int) -> None:
        """Make `draft` the current `version`, and delete the archived versions beyond the newest `keep`."""
        _write_version(draft, version)
        self._swap_directory(draft)
        archived = self.list_archived()
        # Rejected versions are counted separately, so that they never evict accepted ones.
        rejected = [old_version for old_version in archived if old_version.rejected]
        accepted = [old_version for old_version in archived if not old_version.rejected]
        for versions in (rejected, accepted):
            for old_version in versions[keep:]:
                if compute_directory_digest(self._get_archive_path(old_version)) != old_version.content:
                    continue  # the user added or edited a file, which no step can regenerate
                with self.create_draft() as trash:  # renamed first: deletion is not atomic
                    self._get_archive_path(old_version).rename(trash)

    def restore_version(self, version: Version, reject: bool) -> None:
        """Make the archived `version` current. With `reject`, mark the replaced version as rejected."""
        if reject and (current_version := self.read_current()):
            _write_version(self.directory, replace(current_version, rejected=True))
        self._swap_directory(self._get_archive_path(version))

    def _swap_directory(self, new_directory: Path) -> None:
        """Stage `new_directory` like a job's commit, so that any reader can complete a killed swap."""
        self.staged_directory.parent.mkdir(parents=True, exist_ok=True)
        try:
            new_directory.rename(self.staged_directory)
        finally:
            self._complete_swap()

    def _complete_swap(self) -> None:
        if self.staged_directory.exists():
            (self.staging_directory / COMMIT_MARKER).touch()
            try:
                if (
                    self.directory.exists()
                    and (old_version := _read_version(self.directory))
                    and self.staged_directory.exists()
                ):
                    self.directory.rename(self._get_archive_path(old_version))
            finally:
                LOCAL.recover_commit(self.staging_directory.as_posix())
        shutil.rmtree(self.staging_directory, ignore_errors=True)

    def _get_archive_path(self, version: Version) -> Path:
        return self.archive_directory / str(version.release)


def _write_version(directory: Path, version: Version) -> None:
    write_atomically(
        directory / VERSION_FILE, json.dumps({"format": FORMAT_VERSION} | asdict(version)).encode()
    )


def _read_version(directory: Path) -> Version:
    if not (directory / VERSION_FILE).is_file():
        raise OutputError(
            f"{directory} exists, but no workflow created it "
            f"(it has no {VERSION_FILE} file), so none will replace it.",
            hint="Move it, or give the step another output.",
        )
    try:
        fields = json.loads((directory / VERSION_FILE).read_bytes())
        if fields.pop("format") == FORMAT_VERSION:
            return Version(**fields)
        reason = "was written by another version of mrlab"
    except ValueError, TypeError, KeyError, AttributeError:
        reason = "is damaged"
    raise OutputError(
        f"{directory / VERSION_FILE} {reason}.",
        hint="Move its directory elsewhere, and run the workflow again.",
    )
