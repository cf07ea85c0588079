"""The combiner: a reducer that may run zero or more times, on any subset of a key's values."""

import reprlib
from itertools import chain
from typing import Any

from mrlab.errors import ShapeError
from mrlab.runtime.task_context import MAX_YIELDS, InputCursor, TaskContext, make_unbounded_output_error
from mrlab.runtime.tasks import TaskMetrics
from mrlab.runtime.user_functions import UserFunction
from mrlab.shuffle.groups import Groups
from mrlab.shuffle.values import IMMUTABLE, copy_value, validate_pair
from mrlab.trace import event_kinds


class CombineRecorder:
    """Counts and samples a combiner's input and output, until `record_step` adds them to the trace."""

    def __init__(self, context: TaskContext) -> None:
        self.context = context
        self._reset_counts()

    def record_input(self, groups: Groups) -> None:
        self.input_count += groups.count_pairs()
        self.data["before"] += self.context.get_sample("before").sample_records(groups.iter_pairs())

    def record_output(self, partition: int, groups: Groups) -> None:
        self.output_count += groups.count_pairs()
        sampled = self.context.get_sample("combine").sample_records(groups.iter_pairs())
        self.data["records"] += sampled
        self.data["partitions"] += [partition] * len(sampled)

    def record_step(self, during: str) -> None:
        input_count, output_count = self.input_count, self.output_count
        self.context.counters.update(COMBINE_INPUT_RECORDS=input_count, COMBINE_OUTPUT_RECORDS=output_count)
        metrics = TaskMetrics(records=output_count, merged=input_count)
        self.context.record_step(
            event_kinds.COMBINE, metrics, output_count, data=self.data, input=input_count, during=during
        )
        self._reset_counts()

    def _reset_counts(self) -> None:
        self.input_count = self.output_count = 0
        self.data: dict[str, list[Any]] = {"before": [], "records": [], "partitions": []}


class Combiner(CombineRecorder):
    """Applies the user's combiner to groups before they are written to a file."""

    def __init__(self, context: TaskContext) -> None:
        super().__init__(context)
        self.user = UserFunction.from_context(context, "combiner", needs_pairs=True)
        self._call_hook("setup")

    def combine_groups(self, partition: int, groups: Groups) -> Groups:
        self.record_input(groups)
        groups = Groups(groups.normalized_keys, groups.keys, self._call_combiner(groups))
        if not all(groups.values):
            groups = groups.select_groups([i for i, values in enumerate(groups.values) if values])
        self.record_output(partition, groups)
        return groups

    def close(self) -> None:
        self._call_hook("cleanup")

    def _call_combiner(self, groups: Groups) -> list[list[Any]]:
        context, call = self.context, self.user.call
        outer, context.cursor = (context.cursor, context.active_generator), InputCursor(groups.keys, 0)
        combined = []
        for key, values in zip(context.cursor.iterator, groups.values, strict=True):
            context.active_generator = pairs = call(key, iter(values))
            values = []
            for pair in pairs:
                new_key, value = (
                    pair if type(pair) is tuple and len(pair) == 2 else validate_pair(pair, "combiner")
                )
                if new_key is not key and new_key != key:
                    raise _make_changed_key_error(key, new_key)
                values.append(value if type(value) in IMMUTABLE else copy_value(value, context.serializer))
                if len(values) > MAX_YIELDS:
                    raise make_unbounded_output_error()
            combined.append(values)
        context.cursor, context.active_generator = outer
        return combined

    def _call_hook(self, name: str) -> None:
        for output in chain.from_iterable(self.user.call_hook(name)):
            raise ShapeError(
                f"The combiner's {name}() yielded {reprlib.repr(output)}, but a combiner's output must stay "
                "under the key that it was called with.",
                hint="Try giving the combiner a class of its own.",
            )


def _make_changed_key_error(key: Any, new_key: Any) -> ShapeError:
    return ShapeError(
        f"The combiner was given the key {reprlib.repr(key)} and yielded the key {reprlib.repr(new_key)}.",
        hint="Its pairs have already been partitioned and sorted, so a combiner must keep the key as it is.\n"
        "Try changing the key in the mapper or in the reducer.",
        code="combiner-changes-key",
    )
