"""Write and read runs as JSON. Reading executes no code, so an untrusted file is safe to open."""

import base64
import dataclasses
import datetime as dt
import json
import math
import os
import re
import sys
import uuid
import warnings
from collections.abc import Callable, Iterable, Mapping, Sequence
from decimal import Decimal
from fractions import Fraction
from functools import cache
from itertools import islice
from pathlib import Path
from typing import Any

from mrlab.errors import InputError, OutputError
from mrlab.trace.events import EVENT_COLUMNS, Event, Setup, Trace
from mrlab.trace.plain_data import to_plain_data
from mrlab.writing import write_atomically

FORMAT = "mrlab run"
VERSION = 2  # adds the tags "frozendict" and "sentinel" to version 1
MAX_BYTES = 500_000_000  # opening a run takes several times its size in memory


@dataclasses.dataclass(frozen=True)
class RunData:
    """The attributes of a `Run` that a file stores."""

    trace: Trace
    counters: Mapping[str, int]
    stored_parts: Sequence[Iterable[Any]]
    failure: str | None


@dataclasses.dataclass(frozen=True)
class ReprPlaceholder:
    """The `repr` of a value that cannot be converted to plain data."""

    text: str

    def __repr__(self) -> str:
        return self.text


def _find_sentinel(module_name: str, name: str) -> Any:
    """Return this process's sentinel of that name if its module is already imported, or else a new one."""
    existing = getattr(sys.modules.get(module_name), "__dict__", {}).get(name)
    return existing if isinstance(existing, sentinel) else _create_sentinel(module_name, name)


@cache
def _create_sentinel(module_name: str, name: str) -> Any:
    return sentinel(name)


# JSON has lists, strings and numbers. Every other value becomes {tag: parts}.
# Each entry is (type, encoder, decoder). The first matching type wins, so a subclass precedes its base.
TAGGED_TYPES: dict[str, tuple[type, Callable[[Any], Any], Callable[[Any], Any]]] = {
    "tuple": (tuple, list, tuple),
    "dict": (dict, lambda value: [list(item) for item in value.items()], dict),
    "frozendict": (frozendict, lambda value: [list(item) for item in value.items()], frozendict),
    "sentinel": (
        sentinel,
        lambda value: [value.__module__, value.__name__],
        lambda parts: _find_sentinel(*parts),
    ),
    "set": (set, lambda value: sorted(value, key=repr), set),
    "frozenset": (frozenset, lambda value: sorted(value, key=repr), frozenset),
    "bytes": (bytes, lambda value: base64.b64encode(value).decode(), base64.b64decode),
    "float": (float, lambda value: repr(float(value)), float),
    "complex": (complex, lambda value: repr(complex(value)), complex),
    "decimal": (Decimal, str, Decimal),
    "fraction": (
        Fraction,
        lambda value: [value.numerator, value.denominator],
        lambda parts: Fraction(*parts),
    ),
    "datetime": (dt.datetime, lambda value: value.isoformat(), dt.datetime.fromisoformat),
    "date": (dt.date, dt.date.isoformat, dt.date.fromisoformat),
    "time": (dt.time, dt.time.isoformat, dt.time.fromisoformat),
    "timedelta": (
        dt.timedelta,
        lambda v: [v.days, v.seconds, v.microseconds],
        lambda parts: dt.timedelta(*parts),
    ),
    "uuid": (uuid.UUID, str, uuid.UUID),
    "shown": (object, repr, ReprPlaceholder),
}


def encode_value(value: Any) -> Any:
    """Return `value` as a JSON value, with each type that JSON lacks wrapped in its `TAGGED_TYPES` tag.

    >>> encode_value([("work", 3), {1.5}])
    [{'tuple': ['work', 3]}, {'set': [1.5]}]
    """
    if value is None or isinstance(value, (str, int)) or (isinstance(value, float) and math.isfinite(value)):
        return value
    if isinstance(value, list):
        return [encode_value(item) for item in value]
    if (
        type(value).__module__ == "numpy"
        and hasattr(value, "tolist")
        and type(value.tolist()) is not type(value)
    ):
        return encode_value(value.tolist())
    tag = next(tag for tag, (value_type, _, _) in TAGGED_TYPES.items() if isinstance(value, value_type))
    if tag == "datetime" and value != value:  # pandas' missing time
        return None
    return {tag: encode_value(TAGGED_TYPES[tag][1](value))}


def decode_value(value: Any) -> Any:
    """Return the Python value that `encode_value` encoded as `value`. Raises KeyError for an unknown tag."""
    if isinstance(value, list):
        return [decode_value(item) for item in value]
    if isinstance(value, dict):
        ((tag, parts),) = value.items()
        return TAGGED_TYPES[tag][2](decode_value(parts))
    return value


def write_run(run: RunData, path: Path) -> None:
    """Write `run` to `path` atomically. Warns if only the `repr` of an output value can be stored.

    Raises OutputError if the JSON exceeds `MAX_BYTES` or a record is recursive.
    """
    events = [
        {name: getattr(event, name) for name in EVENT_COLUMNS}
        | {
            "detail": event.detail,
            "data": {name: _encode_records(records) for name, records in event.data.items()},
        }
        for event in run.trace
    ]
    document = {
        "format": FORMAT,
        "version": VERSION,
        "setup": dataclasses.asdict(run.trace.setup),
        "counters": run.counters,
        "failure": run.failure,
        "events": events,
    }
    # Append the records in batches, so that exceeding MAX_BYTES is detected before all are in memory.
    text = bytearray(_dump_json(document)[:-1] + b',"parts":[')
    parts_offset = len(text)
    for index, part in enumerate(map(iter, run.stored_parts)):
        text += b",[" if index else b"["
        while len(text) <= MAX_BYTES and (records := list(islice(part, 256))):
            text += b"," * (not text.endswith(b"[")) + _dump_json(_encode_records(records))[1:-1]
        text += b"]"
    text += b"]}"
    if len(text) > MAX_BYTES:
        raise OutputError(
            f"This run's JSON exceeds {MAX_BYTES // 10**6} MB, which is the limit.",
            hint="Save it as .html, which stores only samples, and write the records with output=.",
        )
    write_atomically(path, text)
    if example := re.compile(rb'\{"shown":("(?:[^"\\]|\\.)*")').search(text, parts_offset):
        warnings.warn(
            f"{path} stores only the repr of output values such as {json.loads(example[1]):.80}. "
            "To store the values themselves, yield numbers, strings, dates, containers or dataclasses.",
            stacklevel=3,
        )


def _encode_records(records: list[Any]) -> Any:
    try:
        return encode_value(to_plain_data(records))
    except RecursionError:
        raise OutputError(
            "A record refers to itself or is nested too deeply, so the run cannot be saved as .json.",
            hint="Save it as .html, or yield an identifier in place of the reference.",
        ) from None


def _dump_json(value: Any) -> bytes:
    return json.dumps(value, separators=(",", ":")).encode()


def read_run(path: str | os.PathLike[str]) -> RunData:
    """Return the run saved at `path`.

    Raises InputError if the file is unreadable, too large, corrupt or of a newer format version.
    """
    try:
        if (file := Path(path).expanduser()).stat().st_size > MAX_BYTES:
            raise InputError(f"{path} exceeds {MAX_BYTES // 10**6} MB, which is the limit for a saved run.")
        document = json.loads(file.read_bytes())
        if document["format"] != FORMAT:
            raise ValueError(f"its format is {document['format']!r}")
        if document["version"] > VERSION:
            raise InputError(
                f"{path} was saved by a newer mrlab, in format version {document['version']}. "
                "Upgrade to open it."
            )
        events = [
            Event(
                **{**event, "data": {name: decode_value(records) for name, records in event["data"].items()}}
            )
            for event in document["events"]
        ]
        if not events:
            raise ValueError("it has no events")
        trace = Trace(Setup(**document["setup"]), events)
        return RunData(trace, document["counters"], decode_value(document["parts"]), document["failure"])
    except OSError as error:
        raise InputError(f"{path} cannot be read: {error.strerror}.") from None
    except (ValueError, KeyError, TypeError, AttributeError, ArithmeticError, RecursionError) as error:
        cause = f"{type(error).__name__}: {error}"  # the repr of a UnicodeError would contain the whole file
        raise InputError(f'{path} is damaged, or was not written by run.save("....json"): {cause}') from None
