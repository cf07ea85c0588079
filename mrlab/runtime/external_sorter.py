"""External merge sort: spills and merge passes, for more pairs than fit in an attempt's memory."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import count
from typing import Any

from mrlab.runtime.combiner import Combiner
from mrlab.runtime.shuffle_writer import ShuffleWriter
from mrlab.runtime.task_context import TaskContext
from mrlab.shuffle.groups import Groups
from mrlab.shuffle.merge import merge_runs
from mrlab.shuffle.partitioned_file import PartitionedFile, Segment
from mrlab.shuffle.runs import encode_groups
from mrlab.storage.records import FrameSizer
from mrlab.trace import event_kinds

type Stream = Iterable[tuple[int, Groups]]  # sorted groups, each batch with its partition


@dataclass(frozen=True)
class NamedRun:
    """A sorted run to merge: a file that this attempt wrote, or a segment that it fetched."""

    name: str
    segment: Callable[[int], Segment]
    records: int
    size: int
    file: PartitionedFile | None = None


class ExternalSorter:
    """Writes an attempt's sorted runs, applying the combiner, and records each in the trace."""

    def __init__(self, context: TaskContext, partitions: Sequence[int], combine: str = "auto") -> None:
        self.context, self.partitions = context, partitions
        self.cutter = FrameSizer()
        self.numbers = {"spill": count(), "merge": count()}
        self.always_combine = combine == "repeatedly"
        self.has_combiner = context.labeled_functions.get("combiner") is not None and combine != "never"
        self.combiners: list[Combiner] = []

    def write_spill(self, stream: Stream, pairs: int) -> NamedRun:
        times = 2 if self.always_combine else 1
        return self._write_run(stream, times, pairs)

    def write_merged_run(self, runs: list[NamedRun], combine: bool, final: bool = False) -> NamedRun:
        """Merge `runs` into one new run, and delete those that this attempt wrote."""
        stream = ((p, groups) for p in self.partitions for groups in self.merge_partition(runs, p))
        record_count, size = sum(run.records for run in runs), sum(run.size for run in runs)
        times = int(combine or self.always_combine)
        merged = self._write_run(stream, times, record_count, size, [run.name for run in runs], final)
        for run in runs:
            if run.file:
                run.file.delete_file()
        return merged

    def merge_partition(self, runs: list[NamedRun], partition: int) -> Iterator[Groups]:
        return merge_runs([run.segment(partition) for run in runs], self.context.serializer)

    def apply_combiner(self, stream: Stream, times: int, during: str) -> Stream:
        """Yield `stream` after `times` passes of the combiner, if the job has one."""
        times *= self.has_combiner
        self.combiners += [Combiner(self.context) for _ in range(times - len(self.combiners))]
        for partition, groups in stream:
            for combiner in self.combiners[:times]:
                groups = combiner.combine_groups(partition, groups)
            if groups:
                yield partition, groups
        for combiner in self.combiners[:times]:
            combiner.record_step(during)

    def sample_stream(self, stream: Stream, purpose: str, data: dict[str, list[Any]]) -> Stream:
        data |= {"records": [], "partitions": []}
        for partition, groups in stream:
            records = self.context.get_sample(purpose).sample_records(groups.iter_pairs())
            data["records"] += records
            data["partitions"] += [partition] * len(records)
            yield partition, groups

    def make_run_name(self, kind: str) -> str:
        return f"{kind}-{next(self.numbers[kind])}"

    def close(self) -> None:
        for combiner in self.combiners:
            combiner.close()

    def _write_run(
        self,
        stream: Stream,
        times: int,
        record_count: int,
        read_bytes: int = 0,
        inputs: list[str] | None = None,
        final: bool = False,
    ) -> NamedRun:
        """Write `stream` as one sorted run: a merge of the runs named in `inputs`, or else a spill."""
        kind = "spill" if inputs is None else "merge"
        context, name, data = self.context, self.make_run_name(kind), dict[str, list[Any]]()
        stream = self.sample_stream(self.apply_combiner(stream, times, kind), kind, data)
        writer = ShuffleWriter(context, context.make_file_name(name), context.local_disk, store_index=True)
        for frame in encode_groups(stream, context.serializer, self.cutter):
            writer.write_frame(*frame)
        file = writer.finish_file()
        context.counters["SPILLED_RECORDS"] += file.record_count
        if inputs is None:
            writer.record_write(event_kinds.SPILL, record_count, read_bytes, data, run=name)
        else:
            writer.record_write(
                event_kinds.MERGE, record_count, read_bytes, data, run=name, inputs=inputs, final=final
            )
        return NamedRun(name, file.get_segment, file.record_count, file.size, file)
