"""Record a run's events for the trace, and display what its tasks print."""

from collections.abc import Iterator, Mapping
from functools import cached_property
from typing import Any, Unpack

from mrlab.cluster.running_attempt import RunningAttempt
from mrlab.runtime.process_state import PRINT_LIMIT
from mrlab.runtime.tasks import TaskStep
from mrlab.serialization.record_serializer import RecordSerializer
from mrlab.trace import event_kinds
from mrlab.trace.details import FetchDetail, StartDetail
from mrlab.trace.event_kinds import EventKind
from mrlab.trace.events import AnyEvent, Event

MAX_PRINTED_LINES = 60  # from all of a run's tasks
FETCH_BAND_COUNT = 16


class EncodedSample(Mapping[str, list[Any]]):
    """An event's sampled records, deserialized on first access."""

    def __init__(self, data: bytes, serializer: RecordSerializer) -> None:
        self.data, self.serializer = data, serializer

    @cached_property
    def decoded(self) -> dict[str, list[Any]]:
        return self.serializer.loads(self.data)  # type: ignore[no-any-return]

    def __getitem__(self, name: str) -> list[Any]:
        return self.decoded[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self.decoded)

    def __len__(self) -> int:
        return len(self.decoded)

    def __repr__(self) -> str:
        return repr(self.decoded)


class EventRecorder:
    def __init__(self, tracing: bool) -> None:
        self.tracing = tracing
        self.events: list[Event[Any]] = []
        self.start_indexes: dict[RunningAttempt, int] = {}  # into `events`
        self.steps_by_start: dict[int, list[Event[Any]]] = {}
        self.lines_left = MAX_PRINTED_LINES

    def record_event[**Fields](
        self,
        now: float,
        kind: EventKind[Any, Fields],
        running: RunningAttempt | None = None,
        node: int | None = None,
        *_: Fields.args,
        **detail: Fields.kwargs,
    ) -> Event:
        """Record an event of the attempt `running`, or else of `node`, or else of the whole cluster."""
        return self._append_event(now, kind.name, running, node, detail)

    def record_task_event[**Fields](
        self,
        now: float,
        kind: EventKind[Any, Fields],
        stage: str,
        task: str,
        *_: Fields.args,
        **detail: Fields.kwargs,
    ) -> Event:
        event = self._append_event(now, kind.name, None, None, detail)
        event.stage, event.task = stage, task
        return event

    def record_planner_events(self, now: float, events: list[Event]) -> None:
        """Move a planner's `events` into the trace, at time `now`."""
        while events:
            events[0].time = now
            self.events.append(events.pop(0))

    def record_start(self, running: RunningAttempt, **detail: Unpack[StartDetail]) -> None:
        self.start_indexes[running] = len(self.events)
        self.record_event(running.attempt.start_time, event_kinds.START, running, **detail)

    def record_steps(self, running: RunningAttempt, until: float, fetch_failed: bool = False) -> None:
        """Record the steps of `running` that ended by `until`, which is known only once the attempt ends."""
        start = self.start_indexes.pop(running)
        self.events[start].pid, first_step_index = running.pid, len(self.events)
        if running.result is None:
            return
        self._print_task_output(running, running.result.printed)
        for step, end in zip(
            running.result.steps if self.tracing else (), running.step_end_times, strict=False
        ):
            if end > until or (end == until and fetch_failed and step.metrics.fetches):
                break
            event = self._append_event(
                end, step.kind, running, None, {**step.detail, **_describe_fetches(step, running)}
            )
            event.records, event.bytes = step.records, step.size
            if step.data:
                event.data = EncodedSample(step.data, running.job.plan.serializer)
        self.steps_by_start[start] = self.events[first_step_index:]
        del self.events[first_step_index:]

    def record_end[**Fields](
        self,
        now: float,
        kind: EventKind[Any, Fields],
        running: RunningAttempt,
        *_: Fields.args,
        **detail: Fields.kwargs,
    ) -> Event:
        event = self._append_event(now, kind.name, running, None, detail)
        event.seconds = running.result.seconds if running.result else now - running.attempt.start_time
        return event

    def get_sorted_events(self) -> list[AnyEvent]:
        """Sort by time. Simultaneous steps keep their attempts' start order, which no later fault changes."""
        events = (
            ordered
            for i, event in enumerate(self.events)
            for ordered in (event, *self.steps_by_start.get(i, ()))
        )
        return sorted(events, key=lambda event: event.time)

    def _append_event(
        self, now: float, kind: str, running: RunningAttempt | None, node: int | None, detail: Any
    ) -> Event:
        if running is None:
            event = Event(now, kind, node=node, detail=detail)
        else:
            stage, attempt = running.stage.name, running.attempt
            event = Event(
                now, kind, stage, attempt.task, attempt.number, running.node, pid=running.pid, detail=detail
            )
        self.events.append(event)
        return event

    def _print_task_output(self, running: RunningAttempt, printed: str) -> None:
        if not printed or self.lines_left <= 0:
            return
        attempt, lines = running.attempt, printed[:PRINT_LIMIT].splitlines()
        label = attempt.task + (f" attempt {attempt.number}" if attempt.number else "")
        shown = lines[: min(self.lines_left, MAX_PRINTED_LINES // 3)]
        self.lines_left -= len(shown)
        if self.lines_left <= 0:
            shown.append("... (nothing more that tasks print is shown)")
        elif len(shown) < len(lines) or len(printed) > PRINT_LIMIT:
            shown.append("... (the rest is not shown)")
        print("\n".join(f"[{label}] {line}" for line in shown))


def _describe_fetches(step: TaskStep, running: RunningAttempt) -> FetchDetail:
    """Describe the sources of a step's fetches. Only the driver knows which node the attempt ran on."""
    fetches = step.metrics.fetches
    if not fetches:
        return {}
    remote = sum(size for index, size in fetches if running.get_source_node(index) != running.node)
    if len(fetches) == 1:
        index = fetches[0][0]
        return {
            "source": running.sources[index].task,
            "source_node": running.get_source_node(index),
            "remote_bytes": remote,
        }
    bands = [0] * min(FETCH_BAND_COUNT, len(running.sources))
    for index, size in fetches:
        bands[index * len(bands) // len(running.sources)] += size
    return {"bands": bands, "remote_bytes": remote}
