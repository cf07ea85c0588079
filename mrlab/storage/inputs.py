"""Convert a job's input argument to input sources, and allocate input splits among them."""

import contextlib
import heapq
import os
import re
import warnings
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import islice
from typing import Any, Protocol, runtime_checkable
lazy import glob

from mrlab.errors import OutputError, UsageError
from mrlab.serialization.record_serializer import RecordSerializer
from mrlab.storage.files import File, is_hidden
from mrlab.storage.iterables import limit_iterable
from mrlab.storage.records import Columns, Extent, ExtentWriter, FrameSizer, RecordList, StoredPart
from mrlab.storage.scratch_directory import ScratchDirectory
from mrlab.storage.splits import InputSource, Reader
lazy from mrlab.storage.dfs import FileSystem, default_filesystem
lazy from mrlab.storage.formats.text import TextFile
lazy from mrlab.storage.globbing import find_files

DFS_SCHEME = "dfs://"
DATA_FILE_NAME = re.compile(
    r"[^/\t\n]+\.(txt|text|md|log|csv|tsv|json|jsonl|ndjson|parquet|gz|bz2|xz|zst)|part-([mr]-)?\d{5}", re.I
)
MAX_SCANNED_ENTRIES = 1000  # of the current directory, when looking for the source of an os.listdir() result


@runtime_checkable
class RecordSource(Protocol):
    """The output of an earlier job, such as a `Run`. The next job reads its parts in place if it can."""

    @property
    def stored_parts(self) -> Sequence[Iterable[Any]]:
        """The records of each output partition."""

    @property
    def failure(self) -> object:
        """The reason why the job failed, or None."""

    def __iter__(self) -> Iterator[Any]: ...


def resolve_filesystem(filesystem: FileSystem | None) -> FileSystem:
    """Return `filesystem`, or the default filesystem if it is None."""
    return default_filesystem() if filesystem is None else filesystem


class InputStager:
    """Stages a job's inputs. In-memory data is copied, so that later mutation does not affect the job."""

    def __init__(
        self,
        storage: str | None,
        filesystem: FileSystem | None,
        encoding: str,
        *,
        skip_subdirectories: bool = False,
    ) -> None:
        self.filesystem, self.encoding, self.skip_subdirectories = filesystem, encoding, skip_subdirectories
        self.serializer = RecordSerializer(learning=True)
        self.scratch_directory = ScratchDirectory(storage)
        self.upstream_parts: list[StoredPart] = []  # keeps earlier runs' files referenced
        self.writer = ExtentWriter(self.scratch_directory, "input")

    def __enter__(self) -> None:
        pass

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        """Delete the staged files if the job raised an error."""
        if error is not None:
            with contextlib.suppress(OSError):
                self.writer.close()
            self.scratch_directory.remove_store()

    def stage_input(self, source: Any, splits: int | None) -> list[InputSource]:
        """Return the input sources for `source`: a path, reader, earlier run, table or iterable.

        `splits` is the requested split count, if any. Raises UsageError for an unsupported type, and
        InputError for a path that cannot be read.
        """
        if isinstance(source, Reader):
            return source.open_sources(self.find_input_files(source.path), self.encoding)
        if isinstance(source, (str, os.PathLike)):
            return [TextFile(file, self.encoding) for file in self.find_input_files(os.fsdecode(source))]
        if isinstance(source, RecordSource):
            return [self._stage_record_source(source)]
        if hasattr(source, "column_names") and hasattr(source, "to_pydict"):  # an Arrow table
            return [self._stage_table(source.column_names, [c.to_pylist() for c in source.columns], splits)]
        if hasattr(source, "iloc") and hasattr(source, "columns"):  # a DataFrame
            frame = reset_named_index(source)
            # Times stay in pandas' arrays, since one Timestamp is as slow to pickle as a whole row.
            columns = [c.array if c.dtype.kind in "mM" else c.tolist() for _, c in frame.items()]
            return [self._stage_table(list(frame.columns), columns, splits)]
        if isinstance(source, (set, frozenset)):
            raise UsageError("A set has no fixed order, so it cannot be split repeatably. Pass sorted(...).")
        if isinstance(source, (bytes, Mapping)) or not isinstance(source, Iterable):
            raise UsageError(
                f"An input cannot be a {type(source).__name__}. Pass a list of records, a DataFrame, "
                "a path, a reader such as mrlab.read_csv(path), or an earlier run."
            )
        items = source if type(source) is list else list(limit_iterable(source))
        if items and all(isinstance(item, os.PathLike) for item in items):
            return [file for path in items for file in self.stage_input(path, splits)]
        if items and _is_list_of_paths(items):
            warnings.warn(
                f"A list of strings is a list of records, so the job gets the name {items[0]!r} and not that "
                "file's lines. To read the files, pass a glob, a directory or a list of pathlib.Path. "
                "If the names are what you want, pass enumerate(names).",
                stacklevel=4,
            )
        return [self.stage_records(items, splits)]

    def stage_records(
        self, records: list[Any] | Columns, splits: int | None, names: list[Any] | None = None
    ) -> RecordList:
        """Serialize `records` for `splits` input splits, and return them as an input source.

        `names` are the column names, if `records` is a Columns. Raises OutputError if the write fails.
        """
        # Limit a frame to one split, so that a task does not unpickle other splits' records.
        frame_sizer = FrameSizer(max_item_count=min(8192, max(1, len(records) // (splits or 1))))
        try:
            return RecordList(self.writer.write_records(records, self.serializer, frame_sizer), names)
        except OSError as error:
            raise make_write_error(error) from None

    def stage_bytes(self, data: bytes) -> Extent:
        """Store `data`, and return its Extent. Raises OutputError if the write fails."""
        try:
            return self.writer.write_bytes(data)
        except OSError as error:
            raise make_write_error(error) from None

    def finish_staging(self) -> None:
        """Stop registering classes, and close the staged file. Raises OutputError if the write fails."""
        self.serializer.is_registering = False
        try:
            self.writer.close()
        except OSError as error:
            raise make_write_error(error) from None

    def find_input_files(self, path: str) -> Sequence[File]:
        """Return the files that `path` matches, on any volume. Raises InputError if there is none."""
        if path.startswith(DFS_SCHEME):
            return resolve_filesystem(self.filesystem).find(
                path, skip_subdirectories=self.skip_subdirectories
            )
        return find_files(path, skip_subdirectories=self.skip_subdirectories)

    def _stage_table(self, names: list[Any], columns: list[Any], splits: int | None) -> InputSource:
        if repeated := [name for name in names if names.count(name) > 1]:
            raise UsageError(f"The table has two columns named {repeated[0]!r}, and a row's dict has one.")
        return self.stage_records(Columns(columns), splits, names)

    def _stage_record_source(self, source: RecordSource) -> InputSource:
        if source.failure:
            raise UsageError("That run failed, so it has no output for this job to read.")
        parts = [part for part in source.stored_parts if isinstance(part, StoredPart)]
        is_reusable = all(
            part.scratch_directory.url == self.scratch_directory.url
            and self.serializer.merge_classes(part.serializer)
            for part in parts
        )
        if len(parts) < len(source.stored_parts) or not is_reusable:
            return self.stage_records(list(source), None)
        self.upstream_parts += parts
        return RecordList([frame for part in parts for frame in part.frames])


def _is_list_of_paths(items: list[Any]) -> bool:
    """Whether `items` look like file names or globs. This decides a warning, never how they are read."""
    if not isinstance(items[0], str) or not items[0].strip("./"):
        return False
    if all(isinstance(item, str) and (_is_path(item) or is_hidden(item)) for item in items):
        return any(map(_is_path, items))
    with contextlib.suppress(OSError), os.scandir() as entries:
        for directory in (".", *(e.name for e in islice(entries, MAX_SCANNED_ENTRIES) if e.is_dir())):
            if os.path.lexists(f"{directory}/{items[0]}"):
                names = os.listdir(directory)
                if len(names) == len(items) and sorted(names) == sorted(map(str, items)):
                    return True
    return False


def _is_path(text: str) -> bool:
    if text.startswith((DFS_SCHEME, "s3://", "file:/")) or DATA_FILE_NAME.fullmatch(text):
        return True
    if re.fullmatch(r"[\w./-]+\*[\w.*/-]*|\*[\w.*/-]*\w", text):
        return any(glob.iglob(text))
    return os.path.isfile(text)


def reset_named_index(frame: Any) -> Any:
    """Return the DataFrame `frame` with each named index level as a column."""
    indexes = [name for name in frame.index.names if name is not None and name not in frame.columns]
    return frame.reset_index(indexes) if indexes else frame


def allocate_splits(splits: int, sources: Sequence[InputSource]) -> list[int]:
    """Return the split count of each of `sources`, for a total of `splits`.

    Each source gets one split. Each further split goes to the source whose splits are currently largest.
    """
    counts = [1] * len(sources)
    largest = [
        (-float(source.size), 1, index) for index, source in enumerate(sources) if source.is_splittable
    ]
    heapq.heapify(largest)
    for _ in range(splits - len(sources) if largest else 0):
        index = largest[0][2]
        counts[index] += 1
        heapq.heapreplace(largest, (-sources[index].size / counts[index], counts[index], index))
    return counts


def make_write_error(error: OSError, subject: str = "The job's scratch files") -> OutputError:
    """Return the OutputError for `error`, raised while writing the files that `subject` describes."""
    return OutputError(
        f"{subject} cannot be written: {error.strerror or error}.",
        hint="If the disk is full, free some space, or choose another directory with Cluster(storage=...).",
    )
