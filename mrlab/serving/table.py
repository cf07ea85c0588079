"""A read-only table whose storage is a job's output directory.

Each part contains `key<TAB>value` lines of JSON sorted by key, so a lookup is a binary search. Its last
line is a footer with the format version, the part and key counts, and a checksum. The files are
immutable, so there is no free-space management and no write-ahead log.
"""

import json
import mmap
import os
import reprlib
import zlib
from collections.abc import Callable, Iterable, Iterator, Mapping
from hashlib import md5
from itertools import chain
from numbers import Integral, Real
from pathlib import Path
from typing import Any

from mrlab import mapreduce
from mrlab.errors import InputError, ShapeError, UnusableKeyError, UsageError
from mrlab.runtime.user_functions import UserFunction, check_arguments, get_guards
from mrlab.shuffle.values import validate_pair
from mrlab.storage.volumes import SUCCESS
from mrlab.trace import archive
from mrlab.trace.run import Run

FORMAT_VERSION = 1
FOOTER_KEY = "~"  # sorts after every key
encode_json = json.JSONEncoder(separators=(",", ":")).encode


def encode_key(key: Any) -> str:
    """Return the canonical JSON of `key`, the same for equal keys. Raise `UnusableKeyError` if it has none.

    >>> encode_key("ann"), encode_key((1.0, True))
    ('"ann"', '[1,1]')
    """
    if isinstance(key, tuple):
        return f"[{','.join(map(encode_key, key))}]"
    if key is None or isinstance(key, str):
        return encode_json(key)
    if isinstance(key, (int, Integral)):
        return str(int(key))
    if isinstance(key, Real):
        return str(int(float(key))) if float(key).is_integer() else encode_json(float(key))
    raise UnusableKeyError(
        f"A table's key must be a string, a number, None or a tuple of them, not {reprlib.repr(key)}.",
        hint="Try str(key).",
    )


def encode_value(value: Any) -> str:
    """Return `value` as JSON. Raise `ShapeError` if it contains an unsupported object."""
    text = encode_json(archive.encode_value(value))
    if '{"shown":' in text:
        raise ShapeError(
            f"The value {reprlib.repr(value)} contains an object that a table cannot store.",
            hint="Try numbers, strings, dates, lists, tuples, sets and dicts.",
        )
    return text


def parse_line(line: str | bytes) -> tuple[Any, Any]:
    """Return the key and the value in `line`."""
    text = line if isinstance(line, str) else line.decode()
    key, value = json.loads("[" + text.replace("\t", ",") + "]")
    return _restore_tuples(key), archive.decode_value(
        value
    ) if "{" in text else value  # non-JSON types are encoded as objects


def _restore_tuples(item: Any) -> Any:
    return tuple(map(_restore_tuples, item)) if isinstance(item, list) else item


def get_part_index(key: Any, parts: int) -> int:
    """Return which of `parts` partitions contains `key`. Both the job and the readers use this function."""
    return int.from_bytes(md5(encode_key(key).encode(), usedforsecurity=False).digest()[:8]) % parts


class TableWriter:
    """Wraps the user's reducer, so that each reduce task's output is a finished part of the table."""

    def __init__(self, reducer: Any, parts: int) -> None:
        self.reducer, self.parts = reducer, parts
        self.guards = get_guards("reducer", reducer)

    def setup(self) -> None:
        self.user_function = UserFunction("reducer", self.reducer, needs_pairs=True, guards=self.guards)
        self.key_count = self.checksum = 0
        self._call_hook("setup")

    def reduce(self, key: Any, values: Iterator[Any]) -> Iterator[tuple[str, str]]:
        for number, pair in enumerate(self.user_function.call(key, values)):
            new_key, value = validate_pair(pair, "reducer")
            if number or new_key != key:
                raise _make_extra_pair_error(f"For the key {reprlib.repr(key)}, the reducer", pair)
            line = encode_key(key), encode_value(value)
            self.key_count += 1
            self.checksum = zlib.crc32("{}\t{}\n".format(*line).encode(), self.checksum)
            yield line

    def cleanup(self) -> Iterator[tuple[str, str]]:
        self._call_hook("cleanup")
        yield (
            FOOTER_KEY,
            encode_json(
                {"version": FORMAT_VERSION, "parts": self.parts, "keys": self.key_count, "crc": self.checksum}
            ),
        )

    def _call_hook(self, name: str) -> None:
        for pair in chain.from_iterable(self.user_function.call_hook(name)):
            raise _make_extra_pair_error(f"The reducer's {name}()", pair)


def _make_extra_pair_error(subject: str, pair: Any) -> ShapeError:
    return ShapeError(
        f"{subject} also yielded {reprlib.repr(pair)}, but a table is built by a reducer that yields at most "
        "one pair, under the key that it was given.",
        hint="Try choosing the key in the mapper, and yielding a list.",
    )


def build_table(
    input: Any,
    mapper: Any,
    reducer: Any,
    *,
    output: str | os.PathLike[str],
    reducers: int = 2,
    **options: Any,
) -> Run:
    """Run a job whose reducers write a table into the local directory `output`, and return its `Run`.

    `input`, `mapper`, `reducers` and `options` are as for `mapreduce.run`. `reducer` must yield at most one
    pair, under its input key. Raises `UsageError` for `partitioner=`, `sort_key=` or `group_key=`.
    """
    if reserved_options := options.keys() & {"partitioner", "sort_key", "group_key"}:
        raise UsageError(
            f"A table's sort order and partitioner are fixed, so {min(reserved_options)}= cannot be set."
        )
    if not isinstance(output, (str, os.PathLike)) or "://" in os.fspath(output):
        raise UsageError(
            f"A table is searched in place, so output= must be a local directory, not {output!r}."
        )
    return run_table_job(input, mapper, reducer, get_part_index, reducers, output=output, **options)


def run_table_job(
    input: Any, mapper: Any, reducer: Any, partitioner: Callable[[Any, int], int], parts: int, **options: Any
) -> Run:
    """Run a job that writes a table of `parts` files, split by `partitioner`, and return its `Run`."""
    check_arguments("reducer", reducer)
    options = {"name": "Build a table", **options, "partitioner": partitioner, "sort_key": encode_key}
    return mapreduce.run(input, mapper, TableWriter(reducer, parts), reducers=parts, **options)


def binary_search(data: mmap.mmap | bytes, end: int, key: bytes) -> bytes | None:
    r"""Return the line with `key` among the sorted lines in `data[:end]`, or None.

    >>> binary_search(b"a\t1\nb\t2\nc\t3\n", 12, b"c")
    b'c\t3'
    """
    low, high = 0, end  # both are always the offset of a line
    while low < high:
        start = data.rfind(b"\n", 0, (low + high) // 2) + 1
        line_key, stop = data[start : data.find(b"\t", start)], data.find(b"\n", start)
        if line_key == key:
            return data[start:stop]
        low, high = (stop + 1, high) if line_key < key else (low, start)
    return None


class Part:
    """One reducer's output file, memory-mapped so that a search reads only the pages that it accesses."""

    def __init__(self, path: Path) -> None:
        self.path = path
        with path.open("rb") as file:
            self.data = mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)
        self.end = self.data.rfind(b"\n", 0, len(self.data) - 1) + 1
        footer_key, _, footer = self.data[self.end :].partition(b"\t")
        if footer_key != FOOTER_KEY.encode():
            raise ValueError(f"{path.name} does not end in a footer")
        self.footer = json.loads(footer)
        if self.footer["version"] > FORMAT_VERSION:
            raise InputError(f"{path} was written by a newer mrlab. Upgrade to open it.")

    def get(self, key: Any, default: Any = None) -> Any:
        line = binary_search(self.data, self.end, encode_key(key).encode())
        return default if line is None else parse_line(line)[1]

    def items(self) -> Iterator[tuple[Any, Any]]:
        start = 0
        while start < self.end:
            stop = self.data.find(b"\n", start)
            yield parse_line(self.data[start:stop])
            start = stop + 1

    def verify_checksum(self) -> None:
        """Raise `InputError` if the data does not match the footer's checksum."""
        with memoryview(self.data) as view, view[: self.end] as lines:
            if zlib.crc32(lines) != self.footer["crc"]:
                raise InputError(f"{self.path.name} fails its checksum, so it is damaged. Run its job again.")


class Table(Mapping[Any, Any]):
    """A read-only mapping over the `folder` that `build_table` wrote.

    Raises `InputError` if the directory is incomplete, corrupt or not a table.
    """

    def __init__(self, folder: str | os.PathLike[str]) -> None:
        self.directory = Path(folder).expanduser()
        if not (self.directory / SUCCESS).is_file():
            raise InputError(f"{folder} is not the output of a job that succeeded: it has no {SUCCESS} file.")
        try:
            first = Part(self.directory / "part-r-00000")
            other_parts = (
                Part(self.directory / f"part-r-{number:05d}") for number in range(1, first.footer["parts"])
            )
            self.parts = [first, *other_parts]
            self.size: int = sum(part.footer["keys"] for part in self.parts)
        except (OSError, ValueError, LookupError, TypeError) as error:
            raise InputError(
                f"{folder} is damaged, or was not made by serving.build_table: {error}"
            ) from None

    def __getitem__(self, key: Any) -> Any:
        missing = sentinel("missing")
        if (value := self.parts[get_part_index(key, len(self.parts))].get(key, missing)) is missing:
            raise KeyError(key)
        return value

    def __iter__(self) -> Iterator[Any]:
        return (key for key, _ in self.pairs())

    def __len__(self) -> int:
        return self.size

    def __repr__(self) -> str:
        return f"<Table {self.directory.name}: {self.size:,} keys in {len(self.parts)} parts>"

    def pairs(self) -> Iterable[tuple[Any, Any]]:
        """Return an iterator over all `(key, value)` pairs, in one sequential scan of each part."""
        return chain.from_iterable(part.items() for part in self.parts)


def read_pairs(line: str) -> Iterator[tuple[Any, Any]]:
    """Yield the pair in `line` unless it is a footer, for a mapper whose input is a table's directory."""
    if not line.startswith(FOOTER_KEY):
        yield parse_line(line)
