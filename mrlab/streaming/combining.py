"""A combiner that is a program. One process runs for each partition of a spill or a merge."""

import pickle
import tempfile
from collections.abc import Iterable, Iterator
from itertools import batched, chain, groupby, pairwise
from operator import itemgetter
from typing import Any

from mrlab.errors import ShapeError
from mrlab.runtime.combiner import CombineRecorder
from mrlab.shuffle.groups import Groups
from mrlab.streaming.commands import Command
from mrlab.streaming.scripts import VALUES_PER_BATCH, StreamingEnvironment


class ScriptCombiner:
    """As in Hadoop, the program's output is neither partitioned nor sorted again, so both are checked."""

    def __init__(self, command: Command, runtime: StreamingEnvironment) -> None:
        self.command, self.runtime = command, runtime

    def combine_partition(self, batches: Iterable[Groups], recorder: CombineRecorder) -> Iterator[Groups]:
        """Run the program on one partition, and yield its output."""
        process, batch_count = self.runtime.start_process(self.command), 0
        with tempfile.TemporaryFile() as key_file:
            for groups in batches:
                recorder.record_input(groups)
                for key, values in zip(groups.keys, groups.values, strict=True):
                    self.runtime.send_values(process, key, values)
                pickle.dump(groups.keys, key_file)
                batch_count += 1
            pairs = self.runtime.reduce_splitter.split_pairs(
                self.runtime.finish_process(process, self.command)
            )
            key_file.seek(0)
            input_keys = chain.from_iterable(pickle.load(key_file) for _ in range(batch_count))
            yield from self._check_output(self._group_pairs(pairs), input_keys)

    def _group_pairs(self, pairs: Iterator[tuple[str, str]]) -> Iterator[Groups]:
        for batch in batched(pairs, VALUES_PER_BATCH, strict=False):
            keys, values = [], []
            for key, group in groupby(batch, itemgetter(0)):
                keys.append(key)
                values.append([value for _, value in group])
            yield Groups(self.runtime.key_rules.compute_sort_keys(keys), keys, values)

    def _check_output(self, batches: Iterator[Groups], input_keys: Iterator[str]) -> Iterator[Groups]:
        """Keys must ascend, and their partition fields must be a subsequence of the input's."""
        get_partition_fields = self.runtime.key_rules.get_partition_fields
        input_fields = map(get_partition_fields, input_keys)
        current_fields = None
        previous: list[tuple[Any, str]] = []
        for groups in batches:
            for key in groups.keys:
                fields = get_partition_fields(key)
                if fields != current_fields and fields not in input_fields:  # `in` advances the iterator
                    raise self._make_error(key, "which it was not given, or not at that point")
                current_fields = fields
            entries = zip(groups.normalized_keys, groups.keys, strict=True)
            for (earlier_form, earlier_key), (form, key) in pairwise(chain(previous, entries)):
                if form < earlier_form:
                    raise self._make_error(key, f"which sorts before the previous key {earlier_key[:80]!r}")
            previous = [(groups.normalized_keys[-1], groups.keys[-1])]
            yield groups

    def _make_error(self, key: str, reason: str) -> ShapeError:
        hint = (
            "Its lines are partitioned and sorted already, so a combiner must keep both the keys and their "
            "order. It may change only key fields that KeyFieldBasedPartitioner does not use."
        )
        if self.runtime.reduce_splitter != self.runtime.map_splitter:
            hint += (
                "\nIts lines are split as a reducer's are, by stream.reduce.output.field.separator and "
                "stream.num.reduce.output.key.fields. Try setting them as for the map output."
            )
        return ShapeError(f"The {self.command} printed the key {key[:80]!r}, {reason}.", hint=hint)
