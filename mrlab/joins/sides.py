"""A side of a join: any input of a job, read as (key, value) pairs."""

import reprlib
from collections.abc import Callable, Hashable, Iterator, Mapping
from dataclasses import dataclass
from functools import partial
from operator import itemgetter
from typing import Any

from mrlab.errors import ShapeError, UsageError
from mrlab.runtime.task_context import InputCursor, TaskContext
from mrlab.shuffle.values import IMMUTABLE, copy_value
from mrlab.storage.splits import Batch, InputSplit

type Pair = tuple[Any, Any]


@dataclass(frozen=True)
class Side:
    source: Any
    to_pair: Callable[[Any], Any] | None = None

    @classmethod
    def from_input(cls, source: Any) -> Side:
        if isinstance(source, Side):
            return source
        return cls(list(source.items()) if isinstance(source, Mapping) else source)

    def make_pair_reader(self) -> Callable[[Any], Pair]:
        """A function from a record to its pair. It leaves the source behind, so it is cheap to ship."""
        to_pair = self.to_pair
        return (lambda record: validate_join_pair(to_pair(record))) if to_pair else validate_join_pair


def keyed(source: Any, by: Any) -> Side:
    """A table or a file as a side. The tasks work out the pairs as they read.

    `by` is a column, or a list of columns, and then each value is the whole row;
    or it is a function that turns one record into one (key, value) pair.
    """
    if callable(by):
        return Side(source, by)
    columns = list(by) if isinstance(by, (list, tuple)) else [by]
    if not columns or not all(isinstance(column, (str, int)) for column in columns):
        raise UsageError(f"keyed() needs a column, a list of columns or a function, not {by!r}.")
    return Side(source, partial(_extract_key_columns, itemgetter(*columns), columns))


def _extract_key_columns(get_key: Callable[[Any], Any], columns: list[Any], row: Any) -> Pair:
    try:
        if not isinstance(row, (str, bytes)):
            key = get_key(row)
            return tuple(map(_convert_missing, key)) if len(columns) > 1 else _convert_missing(key), row
    except LookupError, TypeError:
        pass
    advice = (
        f"Its columns are {list(row)}."
        if isinstance(row, Mapping)
        else "Read a table with mrlab.read_csv(path), or give keyed() a function that takes the record apart."
    )
    raise ShapeError(f"The record {reprlib.repr(row)} has no key in {columns}.", hint=advice)


def _convert_missing(cell: Any) -> Any:
    """pandas marks an empty cell with NaN, NaT or NA, none of which equals itself."""
    try:
        return None if isinstance(cell, Hashable) and cell != cell else cell
    except TypeError:  # NA will not even say so
        return None


def validate_join_pair(record: Any) -> Pair:
    if isinstance(record, (tuple, list)) and len(record) == 2:
        return record[0], record[1]
    raise ShapeError(
        f"{reprlib.repr(record)} is not a (key, value) pair, so there is no telling what its key is.",
        hint='Try joins.keyed(table, "column"), or joins.keyed(records, function) with a function that '
        "returns a key and a value.",
    )


class PairSplit(InputSplit):
    """A split of one side, inside an attempt. Its records are pairs, or reading it fails."""

    def __init__(self, split: InputSplit, side: str, context: TaskContext) -> None:
        self.split, self.side, self.context = split.bind_serializer(context.serializer), side, context
        self.file, self.start, self.end, self.size = split.file, split.start, split.end, split.size

    def read_batches(self) -> Iterator[Batch]:
        context, to_pair, read = self.context, self.context.labeled_functions.get(self.side), 0
        for batch in self.split.read_batches():
            pairs = batch.records
            if to_pair or set(map(type, pairs)) != {tuple} or set(map(len, pairs)) != {2}:
                with context.suspend_cursor():
                    context.cursor = InputCursor(pairs, read, batch.offsets)
                    records = context.cursor.iterator
                    pairs = [
                        pair  # the usual case is worth sparing two calls
                        if type(pair) is tuple and len(pair) == 2 and type(pair[1]) in IMMUTABLE
                        else copy_value(validate_join_pair(pair), context.serializer)
                        # map() would take a StopIteration from the function for the end of the records.
                        for pair in ((to_pair(r) for r in records) if to_pair else records)
                    ]
            read += len(pairs)
            context.counters[f"JOIN_{self.side.upper()}_RECORDS"] += len(pairs)
            yield Batch(pairs, batch.offsets, batch.progress)
