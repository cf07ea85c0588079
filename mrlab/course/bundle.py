"""A learner's notebooks and progress as one zip archive, for backup, restore and submission."""

import io
import json
import lzma
import os
import zipfile
import zlib
from contextlib import suppress
from itertools import count
from pathlib import Path, PurePosixPath

from mrlab.course import progress_file
from mrlab.course.catalog import CUSTOM_EXERCISE_DIRECTORY
from mrlab.course.progress_file import ProgressFile, get_notebook_directory
from mrlab.errors import InputError
from mrlab.formatting import pluralize_noun
from mrlab.writing import write_atomically

ZIP_NAME = "mrlab-work.zip"
MANIFEST, VERSION = "mrlab-work.json", 1
MAX_BYTES = 200 << 20
PATTERNS = ("*.ipynb", "*.py", f"{CUSTOM_EXERCISE_DIRECTORY}/*.py", progress_file.FILE_NAME)


def pack_directory(directory: Path) -> bytes:
    """Return a zip of the files in `directory` that match `PATTERNS`, without notebook outputs."""
    stream = io.BytesIO()
    with zipfile.ZipFile(stream, "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr(MANIFEST, json.dumps({"format": "mrlab work", "version": VERSION}))
        for path in sorted(p for pattern in PATTERNS for p in directory.glob(pattern) if p.is_file()):
            data = path.read_bytes()
            name = path.relative_to(directory).as_posix()
            archive.writestr(name, _strip_outputs(data) if path.suffix == ".ipynb" else data)
    return stream.getvalue()


def unpack_archive(data: bytes, name: str) -> dict[str, bytes]:
    """Return the files in the zip `data` by relative path, without a common top-level directory.

    Paths that would escape the directory are skipped. Raises `InputError`, which calls the zip `name`,
    if it is corrupt, too large or from a newer version.
    """
    try:
        with zipfile.ZipFile(io.BytesIO(data)) as archive:
            if sum(member.file_size for member in archive.infolist()) > MAX_BYTES:
                raise InputError(f"{name} holds more than {MAX_BYTES >> 20} MB, which is the limit.")
            paths = {
                PurePosixPath(m.filename.replace("\\", "/")): m for m in archive.infolist() if not m.is_dir()
            }
            files = {
                path: archive.read(member) for path, member in paths.items() if is_included_path(path.parts)
            }
        while len({path.parts[0] for path in files}) == 1 and all(len(path.parts) > 1 for path in files):
            files = {PurePosixPath(*path.parts[1:]): content for path, content in files.items()}
        if json.loads(files.pop(PurePosixPath(MANIFEST), b'{"version": 1}'))["version"] > VERSION:
            raise InputError(f"{name} was made by a newer mrlab. Upgrade to open it.")
    except (zipfile.BadZipFile, zlib.error, lzma.LZMAError, RuntimeError, EOFError, OSError) as error:
        raise InputError(f"{name} cannot be opened as a zip ({error}). It may be truncated.") from None
    except (ValueError, KeyError, TypeError) as error:
        raise InputError(f"{name} is damaged: {error!r}.") from None
    return {str(path): content for path, content in files.items()}


def is_included_path(parts: tuple[str, ...]) -> bool:
    """Return False if the path `parts` are hidden, archiver metadata, absolute or outside the directory."""
    return bool(parts) and not any(
        p.startswith((".", "/", "__MACOSX", "__pycache__")) or ":" in p for p in parts
    )


def download(path: str | os.PathLike[str] = ZIP_NAME) -> Path:
    """Write the notebooks, as last saved, and your answers and progress to the zip `path`, and return it."""
    return write_atomically(Path(path).expanduser(), pack_directory(get_notebook_directory()))


def restore(source: str | os.PathLike[str] | bytes) -> str:
    """Restore `source`, a zip's path or bytes, and return a summary. Replaced files are backed up.

    Raises `InputError` if `source` is unreadable, too large, or has no notebook or progress file.
    """
    directory = get_notebook_directory()
    try:
        if not isinstance(source, bytes) and Path(source).expanduser().stat().st_size > MAX_BYTES:
            raise InputError(f"{source} holds more than {MAX_BYTES >> 20} MB, which is the limit.")
        data = source if isinstance(source, bytes) else Path(source).expanduser().read_bytes()
    except OSError as error:
        raise InputError(f"{source!s} cannot be read: {error.strerror}.") from None
    files = unpack_archive(data, "This file")
    if not any(name.endswith((".ipynb", progress_file.FILE_NAME)) for name in files):
        raise InputError("This zip has no notebook and no progress in it, so nothing was changed.")
    progress, stored = ProgressFile(directory), files.pop(progress_file.FILE_NAME, None)
    if stored is not None:
        try:
            progress.merge_progress(progress_file.parse_progress(stored, "The progress in the zip"))
        except InputError as error:
            progress.errors.append(str(error))
    backup_directory = next(
        path for n in count(1) if not (path := directory / f"before-restore-{n}").exists()
    )
    restored_count = 0
    for name, content in files.items():
        if (directory / name).is_file():
            if _strip_outputs(existing_content := (directory / name).read_bytes()) == _strip_outputs(content):
                continue
            write_atomically(backup_directory / name, existing_content)
        write_atomically(directory / name, content)
        restored_count += 1
    sentences = [
        f"Restored {restored_count} {pluralize_noun('file', restored_count)}; "
        f"{len(files) - restored_count} needed no change."
    ]
    if stored is not None and not progress.errors:
        sentences.append("Your progress is back.")
    if backup_directory.exists():
        sentences.append(
            f"What they replaced is in {backup_directory.name}. Close and reopen any notebook that is open."
        )
    return " ".join([*sentences, *progress.errors])


def _strip_outputs(data: bytes) -> bytes:
    """Remove outputs, whose images would make the zip too large to upload. Invalid data is unchanged."""
    with suppress(ValueError, KeyError, TypeError):
        notebook = json.loads(data)
        for cell in notebook["cells"]:
            if cell["cell_type"] == "code":
                cell.update(outputs=[], execution_count=None)
        return json.dumps(notebook, indent=1).encode()
    return data
