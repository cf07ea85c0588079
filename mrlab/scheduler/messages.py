"""The scheduler's interface: it receives a `SchedulerEvent` and returns `Command`s for the driver."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import NamedTuple

from mrlab.scheduler.policies import AttemptStatus, PendingTask, Slot
from mrlab.trace.reasons import LossReason, StartReason

MAX_FAILURES = 4  # the default number of failed attempts of one task that aborts its job


class Attempt(NamedTuple):
    """One execution of a task. Its `number` counts from 0 for each task."""

    task: str
    number: int
    slot: Slot
    start_time: float


@dataclass(slots=True, eq=False)
class StageDefinition:
    """A stage as the scheduler sees it: names and dependencies, without code or data."""

    name: str
    tasks: list[tuple[PendingTask, tuple[str, ...]]]  # each task, with its narrow dependencies
    parents: tuple[str, ...]  # shuffle dependencies: every task reads every block of these stages
    is_durable: bool  # whether its output survives the loss of the node that wrote it
    # By task, from an earlier run: the attempt whose output still exists, or None, and the checksum.
    earlier_outputs: Mapping[str, tuple[Attempt | None, int]]
    max_failures: int = MAX_FAILURES


# Events. Nothing compares them, and `eq=False` shortens the import.


@dataclass(slots=True, eq=False)
class StagesAdded:
    """The planner of `job` added `stages`, and now waits for the stages named in `goals`."""

    job: str
    stages: list[StageDefinition]
    goals: list[str]
    priority: int = 0


@dataclass(slots=True, eq=False)
class TasksInvalidated:
    """The planner discarded the outputs and the running attempts of `tasks`."""

    tasks: list[str]
    reason: LossReason


@dataclass(slots=True, eq=False)
class AttemptFinished:
    attempt: Attempt
    checksum: int  # of its output


@dataclass(slots=True, eq=False)
class AttemptFailed:
    attempt: Attempt
    is_fatal: bool = False  # whether a retry would fail in the same way


@dataclass(slots=True, eq=False)
class AttemptPreempted:
    attempt: Attempt
    preempted_by: str


@dataclass(slots=True, eq=False)
class FetchFailed:
    """`attempt` could not fetch the output of `source`, whose node has crashed."""

    attempt: Attempt
    source: Attempt


@dataclass(slots=True, eq=False)
class NodeUnresponsive:
    """`node` stopped sending heartbeats. Slots are offered with heartbeats, so it gets no new task."""

    node: int


@dataclass(slots=True, eq=False)
class NodeLost:
    """The heartbeat timeout of `node` expired. It follows `NodeUnresponsive`, which excluded its slots."""

    node: int


@dataclass(slots=True, eq=False)
class SlotsClaimed:
    """`service` now uses exactly `slots`. They replace its previous claim."""

    service: str
    slots: list[Slot]


@dataclass(slots=True, eq=False)
class Heartbeat:
    statuses: Mapping[Attempt, AttemptStatus]


@dataclass(slots=True, eq=False)
class ResourceOffer:
    """Every event at the current time has been posted, so the free slots can be filled."""


type SchedulerEvent = (
    StagesAdded
    | TasksInvalidated
    | AttemptFinished
    | AttemptFailed
    | AttemptPreempted
    | FetchFailed
    | NodeUnresponsive
    | NodeLost
    | SlotsClaimed
    | Heartbeat
    | ResourceOffer
)


# Commands


@dataclass(slots=True)
class PrecomputeTasks:
    """The inputs of `tasks` exist, so the driver may execute their first attempts before they get a slot.

    This keeps the real cores busy, however few virtual slots are free.
    """

    tasks: list[str]


@dataclass(slots=True)
class LaunchAttempt:
    attempt: Attempt
    reason: StartReason
    failure_count: int  # of the task's earlier attempts


@dataclass(slots=True)
class RegisterOutput:
    """Make the output of `attempt` the task's output."""

    attempt: Attempt


@dataclass(slots=True)
class KillAttempt:
    attempt: Attempt
    reason: LossReason
    preempted_by: str | None = None


@dataclass(slots=True)
class RecordSpeculation:
    """`attempt` is a straggler. The `LaunchAttempt` of its speculative duplicate follows."""

    attempt: Attempt
    progress: float


@dataclass(slots=True)
class UnregisterOutput:
    """The output of the finished `attempt` is lost or out of date."""

    attempt: Attempt
    reason: LossReason


@dataclass(slots=True)
class RecordRecovery:
    """`task` finished earlier and is queued again, because its output is missing and required."""

    task: str


@dataclass(slots=True)
class AbortJob:
    message: str  # empty if the task's failure is the whole explanation
    task: str | None = None  # the task whose last failure is the cause


type Command = (
    PrecomputeTasks
    | LaunchAttempt
    | RegisterOutput
    | KillAttempt
    | RecordSpeculation
    | UnregisterOutput
    | RecordRecovery
    | AbortJob
)
