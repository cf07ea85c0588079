"""Apply faults and service demand to a running cluster, by yielding actions for the driver to carry out."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass
from functools import partial

from mrlab.cluster.clocks import VirtualClock
from mrlab.cluster.config import Cluster
from mrlab.cluster.event_recorder import EventRecorder
from mrlab.cluster.fault_schedule import FaultSchedule, ScheduledFault
from mrlab.cluster.faults import Crash, Fault, Preempt, Straggler
from mrlab.cluster.locality import Locality
from mrlab.cluster.running_attempt import RunningAttempt
from mrlab.cluster.services import Service, get_claimed_slots
from mrlab.errors import JobFailed
from mrlab.runtime.task_failure import TaskFailure
from mrlab.scheduler import messages
from mrlab.scheduler.messages import Attempt
from mrlab.scheduler.policies import Slot
from mrlab.trace import event_kinds

MAX_SERVICE_PERIODS = 100_000


@dataclass(eq=False, repr=False)
class PostEvent:
    event: messages.SchedulerEvent


@dataclass(eq=False, repr=False)
class RunAt:
    """Call `get_actions` at `time`, and carry out the actions that it returns."""

    time: float
    get_actions: Callable[[], Iterable[FaultAction]]


@dataclass(eq=False, repr=False)
class KillProcess:
    slot: Slot


@dataclass(eq=False, repr=False)
class FailAttempt:
    running: RunningAttempt
    failure: TaskFailure


@dataclass(eq=False, repr=False)
class RescheduleAttemptEnd:
    running: RunningAttempt


type FaultAction = PostEvent | RunAt | KillProcess | FailAttempt | RescheduleAttemptEnd


class FaultInjector:
    """Tracks crashed and slow nodes. `running_attempts` is the driver's own mapping, and is only read."""

    def __init__(
        self,
        cluster: Cluster,
        clock: VirtualClock,
        recorder: EventRecorder,
        locality: Locality,
        running_attempts: Mapping[Attempt, RunningAttempt],
    ) -> None:
        self.cluster, self.clock, self.recorder, self.locality = cluster, clock, recorder, locality
        self.running_attempts = running_attempts
        self.schedule = FaultSchedule(cluster.faults, cluster.seed)
        self.crash_times: dict[int, float] = {}  # by node
        self.slowdowns: defaultdict[int, float] = defaultdict(lambda: 1.0)  # by node
        self.slowdown_faults: dict[int, Fault] = {}  # by node

    @property
    def live_nodes(self) -> list[int]:
        return [node for node in range(self.cluster.nodes) if node not in self.crash_times]

    def schedule_timed_faults(self) -> Iterator[FaultAction]:
        for scheduled in self.schedule.timed_faults:
            yield RunAt(
                getattr(scheduled.fault, "at", None) or 0, partial(self._inject_fault, scheduled, None)
            )

    def handle_attempt_launching(self, attempt: Attempt) -> Iterator[FaultAction]:
        for scheduled in self.schedule.pop_faults(attempt.task, Straggler):
            yield from self._inject_fault(scheduled, attempt.slot.node)

    def handle_attempt_launched(
        self, running: RunningAttempt, corrupt_replicas: list[tuple[str, int]]
    ) -> Iterator[FaultAction]:
        """Schedule random preemptions of `running`, and the repair of the `corrupt_replicas` that it read."""
        if running.node in self.slowdown_faults:
            self.schedule.triggered_faults.add(self.slowdown_faults[running.node])
        for delay, fault in self.schedule.draw_preemption_delays(
            running.attempt.task, running.attempt.number
        ):
            yield RunAt(self.clock.now + delay, partial(self._preempt_attempt, running, fault))
        for block, node in corrupt_replicas:
            self.recorder.record_event(self.clock.now, event_kinds.CORRUPT, node=node, block=block)
            yield self._schedule_repair()

    def handle_attempt_interrupted(self, running: RunningAttempt) -> Iterator[FaultAction]:
        """`running` stopped at the fraction of its input that a `Preempt` or `Fail` fault specifies."""
        interruption = self.schedule.find_interruption(running.attempt.task, running.attempt.number)
        assert interruption is not None
        _, scheduled = interruption
        if isinstance(scheduled.fault, Preempt):
            yield from self._preempt_attempt(running, scheduled.origin)
        else:
            self.schedule.triggered_faults.add(scheduled.origin)
            yield KillProcess(running.attempt.slot)
            yield FailAttempt(
                running, TaskFailure("WorkerDied", f"its process was ended by {scheduled.origin!r}")
            )

    def handle_attempt_finished(self, attempt: Attempt) -> Iterator[FaultAction]:
        for scheduled in self.schedule.pop_faults(attempt.task, Crash):
            yield from self._inject_fault(scheduled, attempt.slot.node)

    def apply_service_demand(
        self, service: Service, reserved_slots: list[Slot], overcommit: float, period: int = 0
    ) -> Iterator[FaultAction]:
        """Claim the slots that `service` uses in `period`, and schedule the next period."""
        if period > MAX_SERVICE_PERIODS:
            raise JobFailed(
                f"The run outlasted {MAX_SERVICE_PERIODS:,} periods of {service.name}. "
                "Give it a longer period."
            )
        used_count = service.get_demand(period, self.cluster.seed)
        if not period or used_count != service.get_demand(period - 1, self.cluster.seed):
            locations = [[slot.node, slot.number] for slot in reserved_slots]
            self.recorder.record_event(
                self.clock.now,
                event_kinds.DEMAND,
                service=service.name,
                used=locations[:used_count],
                reserved=locations,
            )
            claimed_slots = get_claimed_slots(reserved_slots, used_count, overcommit)
            yield PostEvent(messages.SlotsClaimed(service.name, claimed_slots))
        apply_next_period = partial(
            self.apply_service_demand, service, reserved_slots, overcommit, period + 1
        )
        yield RunAt((period + 1) * service.period, apply_next_period)

    def _inject_fault(self, scheduled: ScheduledFault, task_node: int | None) -> Iterator[FaultAction]:
        """Apply a fault to the node that it names, or else to `task_node`, where its task ran."""
        fault = scheduled.fault
        assert isinstance(fault, (Crash, Straggler, Preempt))
        node = task_node if fault.node is None else fault.node
        if node is None or node in self.crash_times:
            return
        attempts = [running for running in self.running_attempts.values() if running.node == node]
        if isinstance(fault, Preempt):
            for running in attempts:
                yield from self._preempt_attempt(running, fault)
        elif isinstance(fault, Straggler):
            yield from self._slow_down_node(node, fault.slowdown, attempts, scheduled.origin)
        elif not scheduled.must_be_survivable or (
            len(self.live_nodes) > 1 and self.locality.can_lose_node(node)
        ):
            self.schedule.triggered_faults.add(scheduled.origin)
            yield from self._crash_node(node, attempts)

    def _preempt_attempt(self, running: RunningAttempt, fault: Fault) -> Iterator[FaultAction]:
        if running.is_active:
            self.schedule.triggered_faults.add(fault)
            yield PostEvent(messages.AttemptPreempted(running.attempt, repr(fault)))

    def _slow_down_node(
        self, node: int, slowdown: float, attempts: list[RunningAttempt], fault: Fault
    ) -> Iterator[FaultAction]:
        self.slowdowns[node], self.slowdown_faults[node] = slowdown, fault
        self.recorder.record_event(self.clock.now, event_kinds.STRAGGLER, node=node, slowdown=slowdown)
        for running in attempts:
            self.schedule.triggered_faults.add(fault)
            if running.result:  # Under the wall clock there is none yet, and the process keeps its speed.
                running.apply_slowdown(self.clock.now, slowdown)
                yield RescheduleAttemptEnd(running)
            running.slowdown = slowdown

    def _crash_node(self, node: int, attempts: list[RunningAttempt]) -> Iterator[FaultAction]:
        """Halt `node`. The scheduler receives `NodeLost` only after the heartbeat timeout."""
        now = self.crash_times[node] = self.clock.now
        self.recorder.record_event(now, event_kinds.CRASH, node=node)
        for running in attempts:
            running.halt_time = now
        yield from (KillProcess(slot) for slot in self.cluster.list_slots() if slot.node == node)
        self.locality.remove_node(node)
        yield PostEvent(messages.NodeUnresponsive(node))
        for running in self.running_attempts.values():
            if running.find_failed_fetch(self.crash_times):
                yield RescheduleAttemptEnd(running)
        yield RunAt(now + self.cluster.costs.crash_detection, partial(self._declare_node_lost, node))

    def _declare_node_lost(self, node: int) -> Iterator[FaultAction]:
        self.recorder.record_event(self.clock.now, event_kinds.DEAD, node=node)
        yield self._schedule_repair()
        yield PostEvent(messages.NodeLost(node))

    def _schedule_repair(self) -> FaultAction:
        return RunAt(self.clock.now + self.locality.compute_repair_seconds(), self._repair_replicas)

    def _repair_replicas(self) -> Iterable[FaultAction]:
        for copy in self.locality.repair_replicas():
            event = self.recorder.record_event(
                self.clock.now,
                event_kinds.REPLICATE,
                node=copy.target,
                block=copy.block,
                sources=list(copy.sources),
                rebuilt=copy.rebuilt,
            )
            event.bytes = copy.bytes
        return ()
