"""Decide which faults apply to which attempts. `FaultInjector` applies them."""

import math
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

from mrlab.cluster.faults import Chaos, Crash, Fail, Fault, Preempt, Preemption, Straggler
from mrlab.cluster.stages import Stage
from mrlab.errors import UsageError
from mrlab.seeded_random import draw_seeded_random
from mrlab.trace.identifiers import TaskId


@dataclass(frozen=True)
class ScheduledFault:
    """The `fault` to inject, and the `origin` that the user specified. They differ only under Chaos."""

    fault: Fault
    origin: Fault

    @property
    def must_be_survivable(self) -> bool:
        return isinstance(self.origin, Chaos)


class FaultSchedule:
    def __init__(self, faults: Sequence[Fault], seed: int) -> None:
        self.faults, self.seed = faults, seed
        self.triggered_faults: set[Fault] = set()
        self.timed_faults = [
            ScheduledFault(f, f) for f in faults if not f.task_name and not isinstance(f, (Chaos, Preemption))
        ]
        self.by_task: defaultdict[str | None, list[ScheduledFault]] = defaultdict(list)
        for fault in faults:
            self.by_task[fault.task_name].append(ScheduledFault(fault, fault))
        self.stage_count = 0

    def add_chaos_faults(self, stage: Stage) -> None:
        """Draw the faults of each Chaos for `stage`. Their probability falls after the fourth stage."""
        tasks = [task.name for task in stage.tasks if task.name not in stage.persisted_blocks]
        self.stage_count += bool(tasks)
        for position, chaos in enumerate(self.faults):
            if not tasks or not isinstance(chaos, Chaos):
                continue
            draw_random = partial(draw_seeded_random, self.seed, "chaos", position, stage.name)
            targets = [tasks[int(draw_random("victim", i) * len(tasks))] for i in range(4)]
            probabilities: dict[Fault, float] = {
                Preempt(targets[0], round(draw_random("progress"), 2)): 1,
                Fail(targets[1], round(draw_random("failure"), 2)): 0.5,
                Straggler(task=targets[2], slowdown=round(3 + 7 * draw_random("slowdown"))): 0.5,
                Crash(after=targets[3]): 1 if self.stage_count == 1 else 0.4,
            }
            for i, (fault, probability) in enumerate(probabilities.items()):
                if draw_random("strikes", i) < probability * min(1, 4 / self.stage_count):
                    self.by_task[fault.task_name].append(ScheduledFault(fault, chaos))

    def find_interruption(self, task: str, attempt: int) -> tuple[float, ScheduledFault] | None:
        """Return the input fraction at which a fault interrupts this attempt, with that fault; or None."""
        stops = [
            (0.5 if scheduled.fault.progress is None else scheduled.fault.progress, scheduled)
            for scheduled in self.by_task.get(task, ())
            if attempt == 0 and isinstance(scheduled.fault, (Preempt, Fail))
        ]
        return min(stops, key=lambda stop: stop[0], default=None)

    def pop_faults(self, task: str, kind: type[Fault]) -> list[ScheduledFault]:
        """Remove and return the faults of type `kind` that are triggered by `task`."""
        scheduled_faults = [
            scheduled for scheduled in self.by_task.get(task, ()) if isinstance(scheduled.fault, kind)
        ]
        for scheduled in scheduled_faults:
            self.by_task[task].remove(scheduled)
        return scheduled_faults

    def draw_preemption_delays(self, task: str, attempt: int) -> list[tuple[float, Fault]]:
        """Return each Preemption fault with this attempt's exponentially distributed time to preemption."""
        return [
            (
                -math.log(1 - draw_seeded_random(self.seed, "preemption", i, task, attempt))
                * 3600
                / fault.rate_per_hour,
                fault,
            )
            for i, fault in enumerate(self.faults)
            if isinstance(fault, Preemption) and fault.rate_per_hour
        ]

    def describe_untriggered_faults(self) -> list[str]:
        return [
            f"{fault!r} hit nothing in this run."
            for fault in self.faults
            if fault not in self.triggered_faults
        ]


def validate_fault_task(fault: Fault, stage_sizes: dict[str, int]) -> None:
    if fault.task_name is None:
        return
    try:
        task_id = TaskId.parse(fault.task_name)
        task_exists = task_id.index < stage_sizes.get(task_id.qualified_stage, 0)
    except ValueError:
        task_exists = False
    if not task_exists:
        known = ", ".join(
            f"{name}-0" + f" to {name}-{size - 1}" * (size > 1)
            for name, size in list(stage_sizes.items())[:12]
        )
        raise UsageError(f"{fault!r} names no task of this job. Its tasks are {known}.")
