"""A pipelined region: producers and consumers that run in one attempt, connected by bounded queues.

Each partition of each stage is a subtask. A subtask has a thread only so that it can be suspended inside user
code. Exactly one runs at a time, in a fixed order, so a region is as deterministic as any other task.
"""

import threading
import zlib
from collections import Counter, deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import closing
from contextvars import copy_context
from dataclasses import dataclass, field, replace
from itertools import islice
from typing import Any

from mrlab.dataflow.conf import Settings
from mrlab.dataflow.environment import TaskEnvironment
from mrlab.dataflow.evaluator import Instruction, PartitionEvaluator
from mrlab.dataflow.inputs import Fetch, StageKey, StoredPartitions, TaskInputs, count_inputs
from mrlab.dataflow.job_code import StageCode
from mrlab.dataflow.operator_context import OperatorContext, active_context
from mrlab.dataflow.shuffle_writer import Router
from mrlab.dataflow.task_body import (
    InputIndexes,
    ShuffleSink,
    StorageSink,
    attach_accumulator_updates,
    enter_operator_context,
)
from mrlab.runtime.interruption import TaskInterrupted
from mrlab.runtime.task_context import TaskContext
from mrlab.runtime.tasks import Block, TaskMetrics
from mrlab.shuffle.groups import Groups
from mrlab.trace import event_kinds

QUEUE_BATCHES = 4
MAX_RECORDED_TURNS = 120


@dataclass(frozen=True)
class SubtaskDefinition:
    """The program and the sink of one partition of one stage."""

    stage: StageKey
    partition: int
    program: Sequence[Instruction]
    sink: ShuffleSink | StorageSink


@dataclass
class Queue:
    """The serialized batches that one consumer subtask has yet to read."""

    active_producer_count: int
    batches: deque[bytes] = field(default_factory=deque)
    has_reader: bool = True  # False once the consumer has ended


@dataclass(frozen=True)
class RegionBody:
    """The callable that an executor runs for a region's single task."""

    # Consumers first, so that they drain their queues as early as possible.
    definitions: Sequence[SubtaskDefinition]
    input_indexes: InputIndexes
    settings: Settings
    environment: TaskEnvironment

    def __call__(self, context: TaskContext) -> Block:
        with enter_operator_context(context, self.settings, 0, self.environment) as operator_context:
            region = Region(self, operator_context)
            region.run_subtasks()
        blocks = [subtask.block for subtask in region.subtasks if subtask.block]
        combined_block = Block(
            StoredPartitions([block.content.frame_lists[0] for block in blocks], on_disk=False),
            sum(block.records for block in blocks),
            sum(block.size for block in blocks),
            zlib.crc32(b"".join(block.checksum.to_bytes(4) for block in blocks)),
        )
        return attach_accumulator_updates(combined_block, operator_context)


class Region:
    """A cooperative round-robin scheduler for the subtasks of one attempt."""

    def __init__(self, body: RegionBody, operator_context: OperatorContext) -> None:
        self.operator_context, self.turn_finished = operator_context, threading.Semaphore(0)
        producers = [
            definition.stage for definition in body.definitions if isinstance(definition.sink, ShuffleSink)
        ]
        self.inputs = TaskInputs(
            operator_context.context,
            body.input_indexes,
            count_inputs((definition.program for definition in body.definitions), producers),
        )
        self.queues = {
            (instruction.stage, instruction.partition): Queue(producers.count(instruction.stage))
            for definition in body.definitions
            for instruction in definition.program
            if isinstance(instruction, Fetch) and instruction.stage in producers
        }
        self.subtasks = [Subtask(self, definition) for definition in body.definitions]
        self.error: BaseException | None = None
        self.turn_count = 0

    def run_subtasks(self) -> None:
        """Run the runnable subtasks in turn until all have ended. An error in one stops them all."""
        try:
            while unfinished := [subtask for subtask in self.subtasks if not subtask.ended]:
                previous_turn_count = self.turn_count
                for subtask in unfinished:
                    if subtask.is_runnable():
                        self.run_turn(subtask)
                # Deadlock: let one producer exceed its queue's bound.
                if self.turn_count == previous_turn_count:
                    self.run_turn(next(subtask for subtask in unfinished if subtask.is_backpressured))
        finally:
            self.error = self.error or TaskInterrupted()
            for subtask in self.subtasks:
                if subtask.thread.is_alive():
                    subtask.turn_started.release()
                    subtask.thread.join()

    def run_turn(self, subtask: Subtask) -> None:
        """Resume `subtask`, and block until it waits or ends. Raises the region's first error."""
        if subtask.thread.ident is None:
            subtask.thread.start()
        subtask.turn_started.release()
        self.turn_finished.acquire()
        self.turn_count += 1
        if self.error:
            raise self.error
        if self.turn_count <= MAX_RECORDED_TURNS or subtask.ended:
            subtask.record_turn()


class Subtask:
    """One partition of one stage, which runs in its own thread."""

    def __init__(self, region: Region, definition: SubtaskDefinition) -> None:
        self.region, self.definition = region, definition
        self.operator_context = replace(region.operator_context, partition=definition.partition)
        fetches = [instruction for instruction in definition.program if isinstance(instruction, Fetch)]
        self.input_queues = {
            fetch.stage: queue
            for fetch in fetches
            if (queue := region.queues.get((fetch.stage, fetch.partition)))
        }
        self.output_queues = {
            partition: queue
            for (stage, partition), queue in region.queues.items()
            if stage == definition.stage
        }
        streams = {stage: self.receive_batches(queue) for stage, queue in self.input_queues.items()}
        self.evaluator = PartitionEvaluator(self.operator_context, region.inputs, streams)
        self.thread = threading.Thread(target=copy_context().run, args=(self.run_program,), daemon=True)
        self.turn_started = threading.Semaphore(0)
        self.is_runnable: Callable[[], bool] = lambda: True
        self.ended = self.is_backpressured = False
        self.received_count = 0
        self.sent_counts: Counter[int] = Counter()  # by consumer partition
        self.block: Block | None = None

    def run_program(self) -> None:
        """The thread's target: evaluate the program, write it to the sink, and close the queues."""
        self.turn_started.acquire()
        active_context.set(self.operator_context)
        try:
            with closing(self.evaluator):
                results, sink = self.evaluator.evaluate_program(self.definition.program), self.definition.sink
                if isinstance(sink, ShuffleSink):
                    self.send_records(sink, *results)
                else:
                    self.block = sink(self.operator_context, *results)
        except BaseException as error:
            self.region.error = self.region.error or error
        for queue in self.output_queues.values():
            queue.active_producer_count -= 1
        for queue in self.input_queues.values():
            queue.has_reader = False
        self.ended = True
        self.region.turn_finished.release()

    def send_records(self, sink: ShuffleSink, records: Iterable[Any], *sample: Iterable[Any]) -> None:
        """Send one batch of `records` per turn. Backpressure: wait while a consumer's queue is full."""
        context, records = self.operator_context.context, iter(records)
        router: Router = context.get_code(StageCode)["functions"][sink.function_id](
            self.definition.partition, *sample
        )
        while batch := list(islice(records, self.operator_context.settings.batch_size)):
            for target, groups in (item for buffer in router(batch) for item in buffer):
                if (queue := self.output_queues.get(target)) and queue.has_reader:
                    queue.batches.append(context.serializer.dumps((groups.keys, groups.values)))
                    self.sent_counts[target] += groups.count_pairs()
                    context.counters["PIPELINED_RECORDS"] += groups.count_pairs()
            self.is_backpressured = True
            self.wait_until(self.has_queue_capacity)
            self.is_backpressured = False

    def has_queue_capacity(self) -> bool:
        """Return whether every consumer that is still reading has fewer than `QUEUE_BATCHES` queued."""
        queues = self.output_queues.values()
        return all(len(queue.batches) < QUEUE_BATCHES for queue in queues if queue.has_reader)

    def receive_batches(self, queue: Queue) -> Iterator[Groups]:
        """Yield the batches of `queue`, waiting while it is empty, until all its producers have ended."""
        while queue.batches or queue.active_producer_count:
            if queue.batches:
                keys, values = self.operator_context.context.serializer.loads(queue.batches.popleft())
                self.received_count += sum(map(len, values))
                yield Groups(keys, keys, values)
            else:
                self.wait_until(lambda: bool(queue.batches) or not queue.active_producer_count)

    def wait_until(self, condition: Callable[[], bool]) -> None:
        """End this turn, and block until `condition()` is true.

        Raises `TaskInterrupted` if the region fails.
        """
        self.is_runnable = condition
        with self.operator_context.context.suspend_cursor():
            self.region.turn_finished.release()
            self.turn_started.acquire()
        if self.region.error:
            raise TaskInterrupted

    def record_turn(self) -> None:
        """Record a `turn` event with the records produced, sent and received since the previous one."""
        outputs = [output for output in self.evaluator.outputs if not output.instruction.is_internal]
        produced_count = self.evaluator.take_unreported_count()
        transferred_count = self.received_count + self.sent_counts.total()
        if outputs and (produced_count or transferred_count or self.ended):
            self.operator_context.context.record_step(
                event_kinds.TURN,
                TaskMetrics(records=produced_count, merged=transferred_count),
                rdd=outputs[-1].instruction.rdd,
                partition=self.definition.partition,
                received=self.received_count,
                sent=[list(item) for item in sorted(self.sent_counts.items())],
                made=[
                    [output.instruction.rdd, output.instruction.partition, output.record_count]
                    for output in outputs
                ],
                ended=self.ended,
            )
        self.received_count, self.sent_counts = 0, Counter()
