"""Validate and convert the arguments of FileSystem's methods."""

import io
import os
import re
import shutil
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import Any, BinaryIO, cast

from mrlab.errors import InputError, UsageError
from mrlab.storage.dfs.blocks import RedundancyScheme
from mrlab.storage.iterables import limit_iterable

type Content = bytes | str | os.PathLike[str] | BinaryIO | Iterable[str]

MAX_NODES = 1000
MAX_FRAGMENTS = 255  # the maximum Reed-Solomon codeword length over GF(256)


def parse_coding(coding: str | tuple[int, int]) -> RedundancyScheme:
    """Return the erasure coding scheme that `coding` specifies. Raises UsageError if it is invalid.

    >>> parse_coding("RS(6,3)") == parse_coding("RS-6-3") == parse_coding((6, 3)) == RedundancyScheme(6, 9)
    True
    """
    if match := re.fullmatch(r"(?:RS)?[-(\[ ]*(\d+)[-, ]+(\d+)[)\]]?", str(coding), re.IGNORECASE):
        data, parity = map(int, match.groups())
        if data >= 2 and parity >= 1 and data + parity <= MAX_FRAGMENTS:
            return RedundancyScheme(data, data + parity)
    raise UsageError(
        f"coding must look like 'RS(6,3)', not {coding!r}: at least 2 data fragments, "
        f"at least 1 of parity, and at most {MAX_FRAGMENTS} in all."
    )


@contextmanager
def open_content(content: Content) -> Iterator[BinaryIO]:
    """Open `content`, of any type that `put` accepts, as a seekable stream.

    Raises UsageError for an unsupported type, and InputError for a missing local file.
    """
    if isinstance(content, os.PathLike):
        if not os.path.isfile(path := os.path.expanduser(content)):
            raise InputError(f"There is no file {path!r} to put (the current directory is {os.getcwd()}).")
        with open(path, "rb") as stream:
            yield stream
    elif isinstance(content, str):
        if os.path.isfile(content):
            raise UsageError(
                f"put() stores a string as text, but {content!r} is also the name of a file here.",
                hint=f"Pass Path({content!r}) to store that file, or {content!r}.encode() to store the text.",
            )
        yield io.BytesIO(content.encode())
    elif isinstance(content, bytes | bytearray | memoryview):
        yield io.BytesIO(content)
    else:
        with tempfile.SpooledTemporaryFile(max_size=1 << 20) as spool:
            if hasattr(content, "read") and not isinstance(content, io.TextIOBase):
                shutil.copyfileobj(cast(BinaryIO, content), spool)
            else:
                for line in _encode_lines(content):
                    spool.write(line)
            yield cast(BinaryIO, spool)


def _encode_lines(content: Any) -> Iterator[bytes]:
    expected = "put() takes bytes, text, a Path, an open file or lines of text"
    # Iterating over a dict or a table would give only its keys.
    if not isinstance(content, Iterable) or hasattr(content, "keys"):
        raise UsageError(f"{expected}, not a {type(content).__name__}. For a table, pass its .to_csv().")
    for line in limit_iterable(content):
        if not isinstance(line, str):
            raise UsageError(f"{expected}, but one of the lines is {line!r:.80}. Turn each into a string.")
        yield (line if line.endswith("\n") else f"{line}\n").encode()
