"""The functions that RDD operators apply to one partition, inside a task."""

import shlex
import shutil
import subprocess
import tempfile
from collections.abc import Iterable, Iterator
from itertools import chain, zip_longest
from typing import Any

from mrlab.dataflow import shuffle_reader, shuffle_writer
from mrlab.dataflow.call_site import CallSite
from mrlab.dataflow.receivers import ResultIterable
from mrlab.errors import ShapeError
from mrlab.runtime.spillable_list import SpillableList


def concatenate_partitions(index: int, *partitions: Iterable[Any]) -> Iterable[Any]:
    """Return the records of `partitions`, one partition after another."""
    return chain(*partitions)


def compute_cartesian_product(lefts: Iterable[Any], rights: SpillableList) -> Iterator[tuple[Any, Any]]:
    """Return every (left, right) pair of `lefts` and `rights`."""
    return ((left, right) for left in lefts for right in rights)


def zip_partitions(
    call_site: CallSite, index: int, lefts: Iterable[Any], rights: Iterable[Any]
) -> Iterator[Any]:
    """Yield `lefts` and `rights` pairwise. Raises `ShapeError` at `call_site` if their lengths differ."""
    missing = sentinel("missing")
    for left, right in zip_longest(lefts, rights, fillvalue=missing):
        if left is missing or right is missing:
            message = f"zip needs the same number of records on both sides, and partition {index} differs."
            raise call_site.set_error_location(
                ShapeError(message, hint="Try zipWithIndex on both, and a join on the index.")
            )
        yield left, right


def pipe_partition(
    command: list[str], env: dict[str, str], check: bool, records: Iterable[Any]
) -> Iterator[str]:
    """Yield the output lines of `command`, run with `env` and one input line for each of `records`.

    With `check`, a non-zero exit code raises `RuntimeError`.
    """
    # Without a PATH in `env`, the program is looked up on the PATH of the task.
    executable = shutil.which(command[0], path=env.get("PATH"))
    with tempfile.TemporaryFile() as lines:
        lines.writelines(f"{record}".rstrip("\n").encode() + b"\n" for record in records)
        lines.seek(0)
        with subprocess.Popen(
            command, executable=executable, stdin=lines, stdout=subprocess.PIPE, env=env
        ) as process:
            yield from (line.removesuffix(b"\n").decode() for line in process.stdout or ())
    if check and process.returncode:
        raise RuntimeError(f"{shlex.join(command)} exited with code {process.returncode}")


def validate_pairs(call_site: CallSite, records: Iterable[Any]) -> Iterator[tuple[Any, Any]]:
    """Return `records` as (key, value) tuples. Any other record raises `ShapeError` at `call_site`."""
    return (
        record if type(record) is tuple and len(record) == 2 else call_site.validate_pair(record)
        for record in records
    )


def extract_pairs(call_site: CallSite, rows: Iterable[Any]) -> Iterator[tuple[Any, Any]]:
    """Return the first two fields of each of `rows`. An invalid row raises `ShapeError` at `call_site`."""
    return (
        record
        if type(record) is tuple and len(record) == 2
        else shuffle_writer.extract_pair(call_site, record)
        for record in rows
    )


def return_unchanged(value: Any) -> Any:
    return value


def wrap_cogroups(groups: Iterable[Any]) -> Iterator[Any]:
    """Return `groups` with each side's values wrapped in a `ResultIterable`."""
    return ((key, tuple(map(ResultIterable, sides))) for key, sides in groups)


def probe_broadcast_table(
    call_site: CallSite, unmatched: list[Any], index: int, pairs: Any, small: Any
) -> Iterator[Any]:
    """Hash-join `pairs` with the broadcast side `small`. A key without a match is joined with `unmatched`."""
    table = {
        key: values
        for key, (values,) in shuffle_reader.cogroup(
            shuffle_writer.group_pairs(call_site, small, allow_long_rows=True)
        )
    }
    for key, left in extract_pairs(call_site, pairs):
        for right in table.get(key, unmatched):
            yield key, (left, right)


def format_lines(records: Iterable[Any]) -> Iterator[str]:
    """Return each of `records` as a string. Bytes are decoded as UTF-8."""
    return (
        record if type(record) is str else record.decode() if isinstance(record, bytes) else str(record)
        for record in records
    )
