"""Streams results to a client while the job is running, as `(phase, results)` messages.

The format does not specify the number of results per message, but a client's performance can depend on it.
"""

import math
from collections.abc import Callable, Iterable, Sequence
from statistics import linear_regression
from typing import Any

from mrlab.cluster.plan import PlannerContext
from mrlab.dataflow.call_site import make_driver_error
from mrlab.dataflow.hints import validate_function
from mrlab.dataflow.rdd import RDD
from mrlab.dataflow.session import Session
from mrlab.dataflow.stages import StageDefinition
from mrlab.errors import UsageError
from mrlab.runtime.spillable_list import read_frames
from mrlab.runtime.tasks import Block
from mrlab.trace import event_kinds
from mrlab.trace.details import DeliverDetail
from mrlab.trace.run import Run
from mrlab.validation import validate_integer

type Message = tuple[int, list[Any]]
MAX_SAMPLED_MESSAGES = 40  # per `deliver` event


def stream(phases: Sequence[RDD], receive: Callable[[Message], object], batch: int | None = 100) -> Run:
    """Compute the RDDs `phases` in one job, calling `receive((phase, results))` as tasks finish.

    Return the Run.

    Phases are numbered from 0. A message has at most `batch` results, or a whole phase with `batch=None`.
    Raises `UsageError` unless `phases` is a list of distinct RDDs of one context.

    >>> from mrlab.dataflow import Context
    >>> phase_indexes = Context("local[1]").range(3)
    >>> _ = stream([phase_indexes, phase_indexes.filter(bool)], print, batch=2)
    (0, [0, 1])
    (0, [2])
    (1, [1, 2])
    """
    if not isinstance(phases, (list, tuple)) or not phases or not all(isinstance(p, RDD) for p in phases):
        raise make_driver_error(UsageError, "stream takes a list of RDDs, one for each phase.")
    phase_indexes = {phases[0]._validate_operand(rdd).id(): index for index, rdd in enumerate(phases)}
    if len(phase_indexes) < len(phases):
        raise make_driver_error(UsageError, "phases contains the same RDD more than once.")
    dispatcher = ResultDispatcher(
        phase_indexes,
        validate_function(receive),
        None if batch is None else validate_integer("batch", batch, 1),
    )
    session: Session = phases[0]._session
    try:
        return session.run_job(None, phases=[rdd._snapshot for rdd in phases], listener=dispatcher)
    finally:
        dispatcher.receive = None  # a what_if of this run has no client


class ResultDispatcher:
    """Converts task outputs into messages. The output of a task that runs twice is delivered once."""

    def __init__(
        self, phases: dict[int, int], receive: Callable[[Message], object], batch: int | None
    ) -> None:
        self.phases, self.batch = phases, batch
        self.receive: Callable[[Message], object] | None = receive
        self.pending_results: dict[StageDefinition, list[Any]] = {}
        self.finished: dict[StageDefinition, set[int]] = {}

    def __call__(self, job: PlannerContext, stage: StageDefinition, partition: int, block: Block) -> None:
        if stage.kind != "phase" or partition in (finished := self.finished.setdefault(stage, set())):
            return
        finished.add(partition)
        results = [
            *self.pending_results.pop(stage, []),
            *read_frames(block.content.frame_lists[0], job.serializer),
        ]
        phase, size = self.phases[stage.node.dataset.id], self.batch or len(results) + 1
        ready_count = len(results)
        if len(finished) < len(stage.partitions):
            ready_count -= ready_count % size
            self.pending_results[stage] = results[ready_count:]
        starts = range(0, ready_count, size)
        if starts:
            copy_counts = self._send_messages((phase, results[start : start + size]) for start in starts)
            detail = DeliverDetail(phase=phase, messages=len(starts), results=ready_count)
            if copy_counts:
                detail["copies"], detail["sample"] = (
                    sum(copy_counts),
                    copy_counts[:: math.ceil(len(copy_counts) / MAX_SAMPLED_MESSAGES)],
                )
            job.record_event(event_kinds.DELIVER, **detail)

    def _send_messages(self, messages: Iterable[Message]) -> list[int]:
        """Deliver `messages`, and return the copy count of each if the client counts its copies."""
        client, copy_counts = self.receive, []
        for message in messages:
            if isinstance(client, CopyingCollector | LinearCollector):
                previous_copies = client.copies
                client(message)
                copy_counts.append(client.copies - previous_copies)
            elif client is not None:
                client(message)
        return copy_counts


class CopyingCollector:
    """Collects results by phase, copying the phase's whole list for each message: quadratic time."""

    def __init__(self) -> None:
        self.bins: dict[int, list[Any]] = {}
        self.copies = 0

    def __call__(self, message: Message) -> None:
        phase, results = message
        self.bins[phase] = self.bins.get(phase, []) + results
        self.copies += len(self.bins[phase])


class LinearCollector:
    """Collects results by phase, concatenating the messages once when `bins` is read: linear time."""

    def __init__(self) -> None:
        self.chunks: dict[int, list[list[Any]]] = {}
        self.copies = 0

    def __call__(self, message: Message) -> None:
        phase, results = message
        self.chunks.setdefault(phase, []).append(results)

    @property
    def bins(self) -> dict[int, list[Any]]:
        for chunks in self.chunks.values():
            if len(chunks) > 1:
                chunks[:] = [[result for chunk in chunks for result in chunk]]
                self.copies += len(chunks[0])
        return {phase: chunks[0] for phase, chunks in self.chunks.items()}


def growth_exponent(sizes: Sequence[float], costs: Sequence[float]) -> float:
    """Return the `k` for which `costs` best fit `size ** k`: the slope of a log-log regression.

    Raises `UsageError` unless `sizes` and `costs` are positive and equal in length, with two distinct sizes.

    >>> round(growth_exponent([10, 20, 40], [300, 1200, 4800]), 6)
    2.0
    """
    if len(sizes) != len(costs) or len(set(sizes)) < 2 or min(*sizes, *costs) <= 0:
        raise UsageError(
            "sizes and costs must be positive and of equal length, with at least two distinct sizes."
        )
    return linear_regression(list(map(math.log, sizes)), list(map(math.log, costs))).slope
