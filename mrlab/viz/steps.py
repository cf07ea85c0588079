"""The steps of a run: the events that the player stops at, with their captions."""

import math
from bisect import bisect_left, bisect_right
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from numbers import Real
from typing import Protocol

from mrlab.errors import UsageError
from mrlab.formatting import format_count, format_duration
from mrlab.trace.events import AnyEvent, Setup, Trace
from mrlab.viz.formatting import escape_unprintable

MAX_UNSAMPLED_EVENTS = 1500  # a longer trace is sampled
SAMPLED_STEP_COUNT = 150
FAULT_SYMBOLS = {
    "crash": "✕",
    "dead": "✕",
    "fail": "!",
    "abort": "!",
    "straggler": "▼",
    "preemption": "◆",
    "corrupt": "!",
    "rollback": "↺",
    "replay": "↺",
}


@dataclass(slots=True)
class Step:
    event_index: int  # in the trace; -1 for step 0
    time: float
    caption: str
    phase: str = ""
    fault_symbol: str = ""  # shown at this step on the scrubber


def sample_evenly[T](items: Sequence[T], max_count: int) -> list[T]:
    """Return at most `max_count` evenly spaced `items`, including the first and the last.

    >>> sample_evenly(range(100), 4)
    [0, 33, 66, 99]
    """
    if len(items) <= max_count:
        return list(items)
    return [items[round(index * (len(items) - 1) / (max_count - 1))] for index in range(max_count)]


class CaptionSource(Protocol):
    """The part of `CaptionFormatter` that a step sequence and its views use."""

    trace: Trace
    setup: Setup
    hide_future: bool

    def get_phases(self) -> list[str]: ...
    def get_phase(self, event: AnyEvent) -> str: ...
    def get_color_group(self, stage: str) -> str: ...
    def get_phase_aliases(self) -> dict[str, str]: ...
    def format_initial_caption(self) -> str: ...
    def format_captions(self, event: AnyEvent) -> list[str]: ...
    def format_caption(self, event: AnyEvent) -> str: ...


class StepSequence:
    """The steps of `formatter.trace`. Step 0 precedes the first event."""

    def __init__(self, formatter: CaptionSource) -> None:
        self.formatter = formatter
        self.events = formatter.trace.events
        self.steps = [Step(-1, 0.0, escape_unprintable(formatter.format_initial_caption()))]
        is_sampled = len(self.events) > MAX_UNSAMPLED_EVENTS
        for event_index in self._select_event_indexes():
            event, skipped_count = self.events[event_index], event_index - self.steps[-1].event_index - 1
            skipped_note = (
                f" ({format_count(skipped_count, 'other event')} since the last step.)"
                if skipped_count and is_sampled
                else ""
            )
            phase, fault_symbol = formatter.get_phase(event), FAULT_SYMBOLS.get(event.kind, "")
            for caption in formatter.format_captions(event):
                self.steps.append(
                    Step(
                        event_index,
                        event.time,
                        escape_unprintable(caption + skipped_note),
                        phase,
                        fault_symbol,
                    )
                )
        self._first_steps: list[int] = []
        for index, step in enumerate(self.steps):
            self._first_steps += [index] * (step.event_index + 1 - len(self._first_steps))
        last_steps = {step.phase: index for index, step in enumerate(self.steps)}
        self.phase_ends = {
            phase: last_steps[phase] for phase in formatter.get_phases() if phase in last_steps
        }

    def _select_event_indexes(self) -> Sequence[int]:
        """Return the indexes of the events that get steps. A sample includes phase ends and faults."""
        all_indexes = range(len(self.events))
        if len(all_indexes) <= MAX_UNSAMPLED_EVENTS:
            return all_indexes
        fault_indexes = [index for index, event in enumerate(self.events) if event.kind in FAULT_SYMBOLS]
        phase_ends = {self.formatter.get_phase(event): index for index, event in enumerate(self.events)}
        times = [event.time for event in self.events]
        time_samples = [
            bisect_left(times, times[-1] * index / SAMPLED_STEP_COUNT) for index in range(SAMPLED_STEP_COUNT)
        ]
        samples = {*sample_evenly(all_indexes, SAMPLED_STEP_COUNT), *time_samples}
        return sorted({*samples, *sample_evenly(fault_indexes, 100), *phase_ends.values()})

    def __iter__(self) -> Iterator[tuple[int, AnyEvent]]:
        """Yield (index of the first step that shows the event, event) for every event."""
        return zip(self._first_steps, self.events, strict=True)

    def find_step(self, at: str | float) -> int:
        """Return the step for `at`: a phase's last, a fault kind's first, or the last one up to a time.

        Raises `UsageError` if `at` is none of these.
        """
        if isinstance(at, str) and (phase := self._resolve_phase_alias(at)) in self.phase_ends:
            return self.phase_ends[phase]
        fault_steps = self._find_first_faults()
        if isinstance(at, str) and at in fault_steps:
            return fault_steps[at]
        if isinstance(at, Real) and not isinstance(at, bool) and math.isfinite(at) and float(at) >= 0:
            return bisect_right([step.time for step in self.steps], float(at)) - 1
        choices = f"one of its phases ({', '.join(map(repr, self.phase_ends))}), or " * bool(self.phase_ends)
        choices += f"one of its faults ({', '.join(map(repr, fault_steps))}), or " * bool(fault_steps)
        raise UsageError(
            f"at={at!r} is not a phase, a fault or a time of this run.",
            hint=f"Set at= to {choices}a time from 0 to {format_duration(self.steps[-1].time)}, as a number.",
        )

    def find_next_fault(self, node: int, after: float) -> int:
        """Return the first step with a fault on `node` from the time `after`, or else the step of `after`."""
        fault_steps = (
            index
            for index, event in self
            if event.kind in FAULT_SYMBOLS and event.node == node and event.time >= after
        )
        return next(fault_steps, self.find_step(after))

    def find_later_phase_steps(self, at: str | float) -> list[int]:
        """Return the steps before `at` that belong to later phases, which occur when one task is ahead."""
        phases = list(self.phase_ends)
        if not isinstance(at, str) or self._resolve_phase_alias(at) not in phases:
            return []
        later_phases = phases[phases.index(self._resolve_phase_alias(at)) + 1 :]
        return [index for index in range(self.find_step(at)) if self.steps[index].phase in later_phases]

    def _find_first_faults(self) -> dict[str, int]:
        faults = [
            (self.events[step.event_index].kind, index)
            for index, step in enumerate(self.steps)
            if step.fault_symbol
        ]
        return dict(reversed(faults))

    def _resolve_phase_alias(self, name: str) -> str:
        return name if name in self.phase_ends else self.formatter.get_phase_aliases().get(name, name)
