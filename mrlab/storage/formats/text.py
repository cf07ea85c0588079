"""Line input. A split owns the lines that start in it, and reads past its end to complete the last one."""

import codecs
import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from itertools import accumulate, pairwise
from typing import BinaryIO

from mrlab.errors import InputError, UsageError
from mrlab.storage.files import READ_ERRORS, File
from mrlab.storage.formats.signatures import reject_binary_formats
from mrlab.storage.splits import Batch, InputSource, InputSplit, compute_file_boundaries

CHUNK_BYTES = 128 * 1024
MAX_LINE_BYTES = 256_000_000
LINE_END = re.compile(rb"\r\n|\r|\n")


@dataclass(slots=True)
class Chunk:
    """Complete lines as bytes, with their offset in the file."""

    data: bytes
    offset: int
    progress: float


class TextFile(InputSource):
    """One text file, as an input source."""

    file: File

    def __init__(self, file: File, encoding: str) -> None:
        self.file, self.size, self.encoding = file, file.size, validate_encoding(encoding)
        # A compressed stream is not seekable, and UTF-16 line endings cannot be found by byte.
        self.is_splittable = file.compression is None and has_ascii_line_ends(self.encoding)

    def get_splits(self, count: int) -> list[InputSplit]:
        return self.split_near_offsets(compute_file_boundaries(self.file, 0, count)[1:-1])

    def split_near_offsets(self, offsets: list[int]) -> list[InputSplit]:
        """Return the splits whose boundaries are the first line starts after `offsets`."""
        boundaries = [0]
        if offsets:
            with self.file.open() as stream:
                for offset in offsets:
                    boundaries.append(
                        boundaries[-1]
                        if offset < boundaries[-1]
                        else find_next_line_start(stream, offset, self.file.path)
                    )
        return [TextSplit(self.file, *span, self.encoding) for span in pairwise([*boundaries, self.size])]


class TextSplit(InputSplit):
    file: File

    def __init__(self, file: File, start: int, end: int, encoding: str) -> None:
        self.file, self.start, self.end, self.size, self.encoding = file, start, end, end - start, encoding

    def read_batches(self) -> Iterator[Batch]:
        for chunk in read_chunks(self.file, self.start, self.end, self.encoding):
            text = decode_chunk(chunk, self.file, self.encoding)
            if not text:
                continue
            if "\r" in text:
                text = text.replace("\r\n", "\n").replace("\r", "\n")
            # Not splitlines(), which would also break at form feeds and Unicode separators.
            lines = text.split("\n")
            if not lines[-1]:
                lines.pop()
            yield Batch(lines, partial(compute_line_offsets, chunk), chunk.progress)


def find_next_line_start(stream: BinaryIO, offset: int, path: str) -> int:
    r"""Return the offset of the first line of `stream` that starts after `offset`.

    Raises InputError, naming `path`, if a line exceeds MAX_LINE_BYTES.

    >>> from io import BytesIO
    >>> [find_next_line_start(BytesIO(b"aaa\nbbb\r\nccc"), offset, "text") for offset in (0, 3, 4, 7, 9)]
    [4, 4, 9, 9, 12]
    """
    position, size = stream.seek(offset), 64
    while data := stream.read(size := min(2 * size, CHUNK_BYTES)):
        if data.endswith(b"\r"):
            data += stream.read(1)
        if (b"\n" in data or b"\r" in data) and (ending := LINE_END.search(data)):  # `in` is much faster
            return position + ending.end()
        position += len(data)
        _check_line_length(path, position - offset)
    return position


def read_chunks(file: File, start: int, end: int, encoding: str) -> Iterator[Chunk]:
    """Yield the bytes of `file` from `start` to `end`, in chunks that end at a line boundary.

    If `encoding` has non-ASCII line endings, they are transcoded to UTF-8. Raises InputError if the file is
    unreadable or is not text.
    """
    offset, buffer = start, bytearray()
    for data, progress in _read_range(file, start, end, encoding):
        if not offset and not buffer:
            reject_binary_formats(file.path, data)
        # A final CR may be the first half of a CRLF, so it cannot end a chunk.
        complete_bytes = max(data.rfind(b"\n"), data.rfind(b"\r", 0, -1)) + 1
        if complete_bytes:
            yield Chunk(bytes(buffer) + data[:complete_bytes], offset, progress)
            offset += len(buffer) + complete_bytes
            buffer.clear()
        buffer += data[complete_bytes:]
        _check_line_length(file.path, len(buffer))
    if buffer:
        yield Chunk(bytes(buffer), offset, 1.0)


def decode_chunk(chunk: Chunk, file: File, encoding: str) -> str:
    """Return `chunk` of `file` decoded with `encoding`, without a byte-order mark. Raises InputError."""
    try:
        text = chunk.data.decode(encoding if has_ascii_line_ends(encoding) else "utf-8")
    except UnicodeDecodeError as error:
        line = find_line_number(file, chunk.offset + error.start, encoding)
        raise _make_decode_error(f"{file.path}, line {line:,}", error) from None
    return text.removeprefix("\ufeff") if chunk.offset == 0 else text


def compute_line_offsets(chunk: Chunk) -> list[int]:
    """Return the file offset of each line of `chunk`, followed by the chunk's end offset."""
    return list(accumulate(map(len, chunk.data.splitlines(keepends=True)), initial=chunk.offset))


def find_line_number(file: File, offset: int, encoding: str) -> int:
    """Return the 1-based line number of the byte at `offset` in `file`, which has `encoding`.

    This reads the file from its start, so use it only for error messages.
    """
    line = 1
    for chunk in read_chunks(file, 0, file.size, encoding):
        line += len(LINE_END.findall(chunk.data, 0, offset - chunk.offset))
        if chunk.offset + len(chunk.data) > offset:
            break
    return line


def validate_encoding(encoding: str) -> str:
    """Return the canonical name of `encoding`. Raises UsageError if it is not a text encoding."""
    try:
        "".encode(encoding)
    except LookupError, TypeError:
        raise UsageError(f'encoding={encoding!r} is not a text encoding. Try "utf-8" or "latin-1".') from None
    return codecs.lookup(encoding).name.removesuffix("-sig")


def has_ascii_line_ends(encoding: str) -> bool:
    """Return whether `encoding` represents CR and LF as their ASCII bytes."""
    return "\r\n".encode(encoding) == b"\r\n"


def _check_line_length(path: str, line_bytes: int) -> None:
    if line_bytes > MAX_LINE_BYTES:
        raise InputError(
            f"{path} has a line of over {MAX_LINE_BYTES // 10**6} MB, which is the limit.",
            hint="A record is one line, so check that this is a text file, with one record on each line.",
        )


def _read_range(file: File, start: int, end: int, encoding: str) -> Iterator[tuple[bytes, float]]:
    if start == end:
        return
    try:
        with file.open() as raw_stream:
            raw_stream.seek(start)
            if not has_ascii_line_ends(encoding):
                blocks = _transcode_to_utf8(file, file.decompress_stream(raw_stream), encoding)
            elif file.compression:
                blocks = iter(partial(file.decompress_stream(raw_stream).read, CHUNK_BYTES), b"")
            else:
                blocks = iter(lambda: raw_stream.read(min(CHUNK_BYTES, end - raw_stream.tell())), b"")
            for data in blocks:
                yield data, (raw_stream.tell() - start) / (end - start)
            if raw_stream.tell() < end and not file.compression:
                raise EOFError("it became shorter while the job ran")
    except READ_ERRORS as error:
        hint = "If it was decompressed on download, remove its suffix. Otherwise download it again."
        raise InputError(
            f"{file.path} cannot be read: {error}", hint=hint if file.compression else ""
        ) from None


def _transcode_to_utf8(file: File, stream: BinaryIO, encoding: str) -> Iterator[bytes]:
    decoder, line = codecs.getincrementaldecoder(encoding)(), 1
    while True:
        data = stream.read(CHUNK_BYTES)
        try:
            text = decoder.decode(data, final=not data)
        except UnicodeDecodeError as error:
            line += error.object[: error.start].decode(error.encoding, "ignore").count("\n")
            raise _make_decode_error(f"{file.path}, line {line:,}", error) from None
        except UnicodeError as error:
            raise InputError(f"{file.path} is not {encoding}: {error}. Pass another encoding=.") from None
        if not data:
            return
        line += text.count("\n")
        yield text.encode()


def _make_decode_error(location: str, error: UnicodeDecodeError) -> InputError:
    return InputError(
        f"{location}: the byte 0x{error.object[error.start]:02x} is not valid {error.encoding}.",
        hint='If it is text, pass its encoding, for example encoding="latin-1", "cp1252" or "utf-16".',
    )
