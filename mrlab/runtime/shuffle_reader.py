"""The consumer's side of every engine's shuffle: fetch one partition from each producer's output."""

from collections.abc import Callable, Collection, Iterable, Iterator
from itertools import chain
from typing import Any

from mrlab.runtime.task_context import TaskContext
from mrlab.runtime.tasks import TaskMetrics
from mrlab.shuffle.partitioned_file import Buffers, FrameEntry, Segment
from mrlab.trace.event_kinds import EventKind

MAX_SEPARATE_FETCH_EVENTS = 64  # in one shuffle. A larger shuffle records one event for each consumer.


class ShuffleReader:
    """Looks up `partition` in the index of each producer, reads its frames, and records the fetches.

    `input_indices` selects the producers from `TaskDescription.inputs`, in reading order. Each of those
    inputs has a `get_segment` method, as `PartitionedFile` does. `buffer_names` restricts the reads and
    the metrics to those columns. With `skip_empty`, a producer that wrote nothing is not fetched from.
    """

    def __init__(
        self,
        context: TaskContext,
        partition: int,
        input_indices: Iterable[int],
        buffer_names: Collection[str] | None = None,
        skip_empty: bool = False,
    ) -> None:
        self.context = context
        self.segments: dict[int, Segment] = {}  # by input index
        self.record_count = self.size = 0
        for index in input_indices:
            segment: Segment = context.task_description.inputs[index].get_segment(partition)
            if skip_empty and not segment.frames:
                continue
            if buffer_names is not None and segment.frames:
                segment = segment.select_buffers(buffer_names)
            self.segments[index] = segment
            self.record_count += segment.record_count
            self.size += segment.size

    def list_frames(self) -> list[FrameEntry]:
        return [frame for segment in self.segments.values() for frame in segment.frames]

    def list_fetches(self) -> list[tuple[int, int]]:
        """Return each producer's input index and byte count, for `TaskMetrics.fetches`."""
        return [(index, segment.size) for index, segment in self.segments.items()]

    def read_frames(
        self, predicate: Callable[[FrameEntry], bool] | None = None
    ) -> Iterator[tuple[FrameEntry, Buffers]]:
        """Yield the frames that satisfy `predicate`, or all frames, with one file open at a time."""
        for segment in self.segments.values():
            if segment.frames:
                yield from segment.read_frames(filter(predicate, segment.frames))

    def record_fetches[**Fields](
        self,
        kind: EventKind[Any, Fields],
        consumer_count: int | None = None,
        reads_disk: bool = False,
        seeks: int = 0,
        merges_records: bool = False,
        consumed_record_count: int | None = None,
        read_records: Callable[[Segment], Iterable[Any]] | None = None,
        *_: Fields.args,
        **detail: Fields.kwargs,
    ) -> None:
        """Record the fetches as one step of `kind`, or as one per producer if the shuffle is small.

        The shuffle counts as small only if `consumer_count` is given. `reads_disk`, `seeks` and
        `merges_records` add to the cost of the transfer. `consumed_record_count` is for a consumer that
        may stop early. `read_records` decodes a segment for the trace's sample.
        """
        fetches = self.list_fetches()
        is_small = consumer_count is not None and len(fetches) * consumer_count <= MAX_SEPARATE_FETCH_EVENTS
        for group in [[fetch] for fetch in fetches] if is_small else [fetches]:
            segments = [self.segments[index] for index, _ in group]
            record_count, size = (
                (segments[0].record_count, segments[0].size) if is_small else (self.record_count, self.size)
            )
            if consumed_record_count is not None:
                record_count = consumed_record_count
            metrics = TaskMetrics(
                merged=record_count if merges_records else 0,
                seeks=seeks,
                disk_bytes=size if reads_disk else 0,
                fetches=group,
            )
            sample = None
            if read_records is not None:
                records = chain.from_iterable(map(read_records, segments))
                sample = {"records": self.context.get_sample("fetch").sample_records(records)}
            self.context.record_step(kind, metrics, record_count, size, sample, *_, **detail)
