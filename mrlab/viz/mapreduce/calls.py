"""Split a small run's `map` and `reduce` events into the individual calls of the user's function."""

from collections import defaultdict
from collections.abc import Hashable
from dataclasses import dataclass
from itertools import groupby
from typing import Any

from mrlab.trace.events import AnyEvent, Trace


@dataclass(slots=True)
class UserCall:
    input_index: int | None  # of the input record or the group; None in a class's setup or cleanup
    argument: Any  # that record or group
    records: list[Any]  # what the call yielded
    resumed: bool = False  # a spill interrupted the call, and this is its continuation


def split_into_calls(trace: Trace) -> dict[int, list[UserCall]]:
    """Return the calls of each `map` and `reduce` event in `trace`, keyed by `id(event)`."""
    splits = {(e.task, e.attempt): e.data.get("records", []) for e in trace.select("split")}
    call_count: dict[tuple[str | None, int | None], int] = defaultdict(int)
    calls = {}
    for event in trace.select("map", "reduce"):
        attempt = event.task, event.attempt
        inputs = splits.get(attempt, []) if event.kind == "map" else event.data.get("groups", [])
        calls[id(event)], call_count[attempt] = _split_event(event, inputs, call_count[attempt])
    return calls


def _split_event(event: AnyEvent, inputs: list[Any], call_count: int) -> tuple[list[UserCall], int]:
    """Return the calls in `event` and the new `call_count`, including calls that yielded nothing."""
    calls: list[UserCall] = []

    def add_empty_calls(end: int) -> int:
        calls.extend(UserCall(input_index, inputs[input_index], []) for input_index in range(call_count, end))
        return max(call_count, end)

    yielded = zip(event.data.get("sources", []), event.data.get("records", []), strict=False)
    record_groups = [
        (n, [record for _, record in pairs]) for n, pairs in groupby(yielded, lambda pair: pair[0])
    ]
    for position, (input_index, records) in enumerate(record_groups):
        if input_index is None or not 0 <= input_index < len(inputs):
            if position == len(record_groups) - 1:
                call_count = add_empty_calls(len(inputs))
            calls.append(UserCall(None, None, records))
        else:
            call_count = add_empty_calls(input_index)
            calls.append(
                UserCall(input_index, inputs[input_index], records, resumed=input_index < call_count)
            )
            call_count = max(call_count, input_index + 1)
    return calls, call_count if event.kind == "map" and event.detail.get("full") else add_empty_calls(
        len(inputs)
    )


def is_pair(record: Any) -> bool:
    """Return whether `record` is a tuple or list of two items."""
    return isinstance(record, tuple | list) and len(record) == 2


class KeyIndexer:
    """Assigns indexes to keys in first-seen order. Equal keys, such as 1 and 1.0, get the same index."""

    def __init__(self) -> None:
        self.keys: list[Any] = []
        self._indexes: dict[Hashable, int] = {}

    def __call__(self, key: Any) -> int:
        try:
            index = self._indexes.setdefault(key, len(self.keys))
        except TypeError:  # a map-only job's records need not be hashable
            index = self._indexes.setdefault((KeyIndexer, repr(key)), len(self.keys))
        if index == len(self.keys):
            self.keys.append(key)
        return index
