"""Write a task's partition of the job's result."""

from collections.abc import Iterator
from itertools import islice
from typing import Any

from mrlab.runtime.task_context import TaskContext
from mrlab.runtime.tasks import Block, ResultPart, TaskMetrics
from mrlab.shuffle.values import IMMUTABLE, copy_value
from mrlab.storage.formats.lines import LineFormat, format_records
from mrlab.storage.records import ExtentWriter, Frame, FrameSizer


class ResultWriter:
    """Writes records for `run.output`, and text for the output directory, to await the job's commit."""

    def __init__(
        self, context: TaskContext, file_name: str, line_format: LineFormat = format_records
    ) -> None:
        self.context, self.file_name, self.line_format = context, file_name, line_format
        scratch = context.task_description.scratch
        self.writer, self.cutter = (
            ExtentWriter(lambda: scratch, context.make_file_name("result")),
            FrameSizer(),
        )
        context.resources.callback(self.writer.close)
        self.text_name = context.make_file_name("text") if context.task_description.writes_text else None
        self.text = self.text_name and context.resources.enter_context(scratch.create_file(self.text_name))
        self.frames: list[Frame] = []
        self.written = 0
        self.unwritten: list[Any] = []
        self.data: dict[str, list[Any]] = {"records": [], "sources": []}

    @property
    def records(self) -> int:
        return self.written + len(self.unwritten)

    def write_outputs(self, outputs: Iterator[Any]) -> None:
        """Write every record of `outputs`, copying each at the time that user code yields it."""
        context = self.context
        context.active_generator, serializer, immutable = outputs, context.serializer, IMMUTABLE
        batch = self.unwritten
        # Done even without tracing, so that tracing cannot change the frame boundaries.
        for record in islice(outputs, context.max_sample_records):
            batch.append(copy_value(record, serializer))
            self.add_sample(batch[-1:], [context.cursor.index if context.cursor else None])
        while True:
            for record in islice(outputs, self.cutter.item_count):
                if type(record) is tuple and len(record) == 2:  # fast path: a pair needs no call
                    key, value = record
                    if type(key) in immutable and type(value) in immutable:
                        batch.append(record)
                        continue
                batch.append(copy_value(record, serializer))
            if not batch:
                return
            size_before = self.writer.size
            self.write_records(batch)
            context.check_output_limit(len(batch), self.writer.size - size_before)
            batch.clear()

    def add_sample(self, records: list[Any], sources: Any) -> None:
        sampled = self.context.get_sample("output").sample_records(records)
        self.data["records"] += sampled
        self.data["sources"] += islice(sources, len(sampled))

    def write_records(self, records: list[Any]) -> None:
        self.written += len(records)
        self.frames += self.writer.write_records(records, self.context.serializer, self.cutter)
        if self.text:
            self.text.write(self.line_format(records))

    def get_metrics(self, records_read: int, input_fraction: float = 0.0) -> TaskMetrics:
        size = self.writer.size
        replicated = size if self.context.task_description.replicates else 0
        return TaskMetrics(
            records_read + self.records,
            0,
            int(size > 0),
            size,
            (),
            input_fraction,
            replicated,
        )

    def to_block(self) -> Block:
        part = ResultPart(self.frames, self.file_name, self.text_name)
        return Block(part, self.records, self.writer.size, self.writer.checksum)
