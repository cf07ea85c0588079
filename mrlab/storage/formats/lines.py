"""Format records as the lines of a part file."""

import dataclasses
import sys
from collections.abc import Callable
from contextlib import nullcontext
from datetime import date, datetime
from decimal import Decimal
from itertools import chain
from typing import Any

type LineFormat = Callable[[list[Any]], bytes]

NULL = r"\N"  # as in Hive and PostgreSQL
SCALARS = frozenset({str, int, float, bool, Decimal, date, datetime})
CONTAINERS = frozenset({tuple, list, dict, set, frozenset})
# The text of a container holds one of these, or a newline, if an element's repr() may have dropped data.
LOSSY_MARKERS = ("...", "array(", "Index(", " at 0x")


def format_records(records: list[Any]) -> bytes:
    r"""Return `records` with tabs between a tuple's fields. As in Hadoop, a pair's None is omitted.

    >>> format_records([("work", 3), ("alone", None), "a line", (1, 2, 3), ("k", "a\nb")])
    b"work\t3\nalone\na line\n1\t2\t3\nk\t'a\\nb'\n"
    """
    return _format_batch(records, _format_record)


def format_rows(records: list[Any]) -> bytes:
    r"""Return `records` in the table format, in which every line has every column.

    >>> format_rows([(None, 7), (7, None)])
    b'\\N\t7\n7\t\\N\n'
    """
    return _format_batch(records, _format_row)


def format_verbatim(records: list[Any]) -> bytes:
    """Return `records` in Hadoop's TextOutputFormat, for Streaming: no string is quoted."""
    return _format_batch(records, _format_verbatim_record)


def _format_batch(records: list[Any], format_line: Callable[[Any], str]) -> bytes:
    record_types = set(map(type, records))
    if record_types <= {str}:
        text = "\n".join([*records, ""])
    elif record_types != {tuple} or not (text := _format_plain_tuples(records)):
        text = "\n".join([*map(format_line, records), ""])
    return text.encode(errors="surrogateescape")  # Streaming passes on any bytes


def _format_plain_tuples(records: list[tuple[Any, ...]]) -> str:
    """Format `records` on the fast path. Return "" if any field needs more than str()."""
    try:
        lines, field_types = list(map("\t".join, records)), set[type]()
    except TypeError:
        field_types = set(map(type, chain.from_iterable(records))) - SCALARS
        if not field_types <= CONTAINERS:
            return ""
        try:
            lines = [f"{key}\t{value}" for key, value in records]
        except ValueError:
            lines = ["\t".join(map(str, record)) for record in records]
    text = "\n".join([*lines, ""])
    is_plain = (
        text.count("\n") == len(records)
        and text.count("\t") == sum(map(len, records)) - len(records)
        and not any(marker in text for marker in ("\r", NULL, *(LOSSY_MARKERS if field_types else ())))
    )
    return text if is_plain else ""


def _format_record(record: Any) -> str:
    if not isinstance(record, tuple):
        return record if isinstance(record, str) else _format_field(record, allows_tabs=True)
    if len(record) != 2:
        return "\t".join(map(_format_field, record))
    # A reader splits a pair at its first tab, so only the key's tabs are ambiguous.
    key, value = record
    if key is None or value is None:
        return "" if key is value else _format_field(value if key is None else key, allows_tabs=True)
    return f"{_format_field(key)}\t{_format_field(value, allows_tabs=True)}"


def _format_row(row: tuple[Any, ...]) -> str:
    return "\t".join(
        [
            NULL if field is None else repr(NULL) if (text := _format_field(field)) == NULL else text
            for field in row
        ]
    )


def _format_verbatim_record(record: Any) -> str:
    if not isinstance(record, tuple):
        return format_value(record)
    return "\t".join(
        [
            field if type(field) is str else format_value(field)
            for field in record
            if field is not None or len(record) != 2
        ]
    )


def _format_field(value: Any, allows_tabs: bool = False) -> str:
    text = str(value) if type(value) in SCALARS else format_value(value)
    return repr(text) if "\n" in text or "\r" in text or (not allows_tabs and "\t" in text) else text


def format_value(value: Any) -> str:
    """Return str(`value`), but with every element of an array or a DataFrame, at any depth."""
    text = str(value)
    if type(value) in SCALARS or isinstance(value, str):
        return text
    if (
        not getattr(value, "ndim", False)
        and "\n" not in text
        and not any(map(text.__contains__, LOSSY_MARKERS))
    ):
        return text
    numpy = sys.modules.get("numpy")  # for arrays that a class's own __repr__ or __str__ prints
    with (
        numpy.printoptions(threshold=sys.maxsize, linewidth=sys.maxsize, floatmode="unique")
        if numpy
        else nullcontext()
    ):
        return str(_expand_value(value, ()))


class _Source(str):
    """Text that a container's repr() includes without quotes."""

    __slots__ = ()
    __repr__ = str.__str__


def _expand_value(value: Any, ancestor_ids: tuple[int, ...]) -> Any:
    """Return an equivalent of `value` whose text is not abbreviated."""
    value_type: Any = type(value)
    if value_type in SCALARS or id(value) in ancestor_ids:
        return value

    def expand_child(child: Any) -> Any:
        return _expand_value(child, (*ancestor_ids, id(value)))

    if hasattr(value, "iloc") and hasattr(value, "columns"):  # a DataFrame
        return expand_child(value.to_dict("split"))
    if hasattr(value, "iloc"):  # a Series
        return expand_child({"index": value.index, "data": value.tolist()})
    if hasattr(value, "tolist") and getattr(value, "ndim", False):  # tolist() would turn times into integers
        return expand_child(
            (value.astype(str) if getattr(value.dtype, "kind", "") in ("m", "M") else value).tolist()
        )
    if hasattr(value, "to_pylist"):  # an Arrow array or table
        return expand_child(value.to_pylist())
    if isinstance(value, (dict, frozendict)):
        return {key: expand_child(child) for key, child in value.items()}
    if value_type in (list, tuple):
        return value_type(map(expand_child, value))
    if isinstance(value, tuple) and hasattr(value, "_asdict"):
        attributes = value._asdict()
    elif value_type.__str__ is not object.__str__:
        return value
    elif dataclasses.is_dataclass(value):
        attributes = {field.name: getattr(value, field.name) for field in dataclasses.fields(value)}
    elif value_type.__repr__ is object.__repr__:
        state = object.__getstate__(value) or {}  # a pair of dicts if the class has __slots__
        attributes = {**(state[0] or {}), **state[1]} if isinstance(state, tuple) else state
    else:
        return value
    arguments = ", ".join(f"{name}={expand_child(child)!r}" for name, child in attributes.items())
    return _Source(f"{value_type.__name__}({arguments})")
