"""Write files atomically, so that a reader never sees a partial one."""

import tempfile
import time
from collections.abc import Callable, Iterable
from pathlib import Path

from mrlab.errors import OutputError

LOCK_TIMEOUT_SECONDS = 2.0
LOCK_RETRY_SECONDS = 0.005


def retry_while_locked[T](operation: Callable[[], T]) -> T:
    """Retry `operation` on PermissionError, for up to LOCK_TIMEOUT_SECONDS.

    Windows raises it for replacing a file that a reader has open, and for opening one during its replacement.
    """
    deadline = time.monotonic() + LOCK_TIMEOUT_SECONDS
    while True:
        try:
            return operation()
        except PermissionError:
            if time.monotonic() >= deadline:
                raise
            time.sleep(LOCK_RETRY_SECONDS)


def write_atomically(path: Path, content: bytes | bytearray | Iterable[bytes]) -> Path:
    """Write `content` to a temporary file, rename it to `path`, and return `path`. Raises OutputError."""
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=path.parent, prefix=".") as directory:
            temporary_path = Path(directory, path.name)
            with temporary_path.open("wb") as file:
                file.writelines([content] if isinstance(content, (bytes, bytearray)) else content)
            retry_while_locked(lambda: temporary_path.replace(path))
    except PermissionError as error:
        raise OutputError(
            f"{path} cannot be written: {error.strerror}.",
            hint="Close any program that has it open, or choose a path that you have permission to write.",
        ) from None
    except OSError as error:
        raise OutputError(
            f"{path} cannot be written: {error.strerror}.",
            hint="Choose another path, or free some disk space.",
        ) from None
    return path
