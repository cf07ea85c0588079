"""The interface between an engine and the cluster: a `Plan`, whose planner works with a `PlannerContext`."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Any, Self, cast

from mrlab.cluster.config import Cluster
from mrlab.cluster.stages import PersistedBlock, Stage, TaskOutput
from mrlab.runtime.settings import EngineSettings
from mrlab.runtime.tasks import Block
from mrlab.serialization.record_serializer import RecordSerializer
from mrlab.storage.files import File
from mrlab.storage.records import Extent
from mrlab.storage.scratch_directory import ScratchDirectory
from mrlab.trace import event_kinds
from mrlab.trace.event_kinds import EventKind
from mrlab.trace.events import Event, Trace
from mrlab.trace.identifiers import qualify_name, split_qualified_name
from mrlab.trace.reasons import LossReason
from mrlab.trace.run import Run

EARLIER_RUN = -1  # the attempt number of an output that an earlier run persisted

# Yields lists of stages, parents first. Those that no other stage in the list reads are its goals. It is
# resumed when the goals are complete; the other tasks run only if a goal needs their output.
type Planner = Iterator[list[Stage]]


class PlannerContext:
    """The state of one execution of a plan, as its planner sees it.

    On a shared cluster, stage and task names are qualified with the job's `name`, as in `nightly/map-0`.
    The methods take unqualified names; the keys of the attributes are qualified.
    """

    def __init__(self, name: str, cluster: Cluster, serializer: RecordSerializer) -> None:
        self.name, self.cluster, self.serializer = name, cluster, serializer
        self.scratch_directory = ScratchDirectory(cluster.storage)
        self.stages: dict[str, Stage] = {}
        self.outputs: dict[str, TaskOutput] = {}  # the latest output of each task, even if it is lost
        self.lost_tasks: set[str] = set()
        self.live_nodes = list(range(cluster.nodes))  # when the planner was last resumed
        self.planner_events: list[Event] = []  # until the driver records them
        self.dropped_tasks: list[str] = []  # until the driver invalidates them
        self.persisted_files: set[str] = set()

    def qualify_name(self, name: str) -> str:
        return qualify_name(self.name, name)

    def unqualify_name(self, name: str) -> str:
        return split_qualified_name(name)[1]

    def get_stage_outputs(self, stage: str) -> list[Any]:
        """Return the `content` of each block of the finished `stage`."""
        return [self.outputs[task.name].block.content for task in self.stages[self.qualify_name(stage)].tasks]

    def persist_block(self, task: str) -> PersistedBlock | None:
        """Retain the block of `task` for a later run. Returns None if it was never computed or is lost."""
        output = self.outputs.get(name := self.qualify_name(task))
        if output is None or name in self.lost_tasks:
            return None
        if output.attempt.number == EARLIER_RUN:
            return next(s.persisted_blocks[name] for s in self.stages.values() if name in s.persisted_blocks)
        self.persisted_files.update(output.block.files)
        return PersistedBlock(output.block, output.attempt.slot.node, self.scratch_directory)

    def drop_stage(self, stage: str) -> None:
        """Delete the blocks of `stage`. If one is required later, its task runs again."""
        self.dropped_tasks += [task.name for task in self.stages[self.qualify_name(stage)].tasks]
        self.record_event(event_kinds.DROP, stage)

    def record_event[**Fields](
        self,
        kind: EventKind[Any, Fields],
        stage: str | None = None,
        data: Any = None,
        *_: Fields.args,
        **detail: Fields.kwargs,
    ) -> None:
        """Add an engine-specific event to the trace. The driver sets its time."""
        event: Event[Any] = Event(
            0, kind.name, stage and self.qualify_name(stage), detail=detail, data=data or {}
        )
        self.planner_events.append(event)


class Plan(ABC):
    """A job whose code and input are serialized, so that it can be run any number of times.

    A subclass is a dataclass.
    """

    name: str
    engine: str
    seed: int
    code: Extent
    serializer: RecordSerializer
    settings: EngineSettings
    files: list[File]
    size: int  # of the input, in bytes
    run_type: type[Run] = Run

    @abstractmethod
    def plan_stages(self, job: PlannerContext) -> Planner:
        """Return the planner of one execution."""

    def get_stage_sizes(self) -> dict[str, int] | None:
        """Return the number of tasks in each stage, or None if that is not known before the job runs."""
        return None

    def handle_task_output(self, job: PlannerContext, task: str, block: Block) -> None:  # noqa: B027
        """Called when `block` has been registered as the output of `task`."""

    def handle_task_losses(
        self, job: PlannerContext, tasks: Mapping[str, LossReason]
    ) -> tuple[list[str], LossReason] | None:
        """Called when `tasks` lose an output or an attempt. Return any more tasks to invalidate, and why.

        Each reason in `tasks` is PREEMPTED, NODE_LOST, FETCH_FAILED or FAILED.
        """
        return None

    @abstractmethod
    def describe_settings(self) -> dict[str, Any]:
        """Return the job's settings, as plain JSON values."""

    def with_settings(self, **settings: Any) -> Self:
        """Return a copy with `settings` changed, for `what_if`. Raises UsageError if one is invalid."""
        return replace(cast(Any, self), settings=self.settings.apply_changes(settings)) if settings else self

    def get_job_counters(self, trace: Trace) -> dict[str, int]:
        """Return the counters that are derived from scheduling, and not reported by tasks."""
        return {}
