"""Dependencies between tasks, and the recovery rule: run each task whose output is missing and required."""

from collections import OrderedDict
from collections.abc import Iterable
from dataclasses import dataclass, field

from mrlab.scheduler.messages import Attempt, StagesAdded
from mrlab.scheduler.policies import PendingTask


@dataclass(eq=False)
class StageState:
    name: str
    job: str
    index: int  # in order of submission
    parents: list[StageState]  # shuffle dependencies: every task here reads every block of these
    is_durable: bool
    priority: int
    max_failures: int
    children: list[StageState] = field(default_factory=list)
    tasks: list[TaskState] = field(default_factory=list)
    pending: OrderedDict[str, PendingTask] = field(default_factory=OrderedDict)  # runnable, without a slot
    missing_output_count: int = 0
    durations: list[float] = field(default_factory=list)  # of its finished attempts


@dataclass(eq=False, slots=True)
class TaskState:
    pending_task: PendingTask  # what the placement policy sees
    stage: StageState
    index: int  # in order of submission, across all stages
    dependencies: list[TaskState]  # narrow dependencies: single blocks that it reads
    dependents: list[TaskState] = field(default_factory=list)
    attempt_count: int = 0
    failure_count: int = 0
    running_attempts: list[Attempt] = field(default_factory=list)
    output_attempt: Attempt | None = None  # the attempt whose output is registered; None if it is missing
    checksum: int | None = None  # of its latest output, even if that is now missing

    @property
    def name(self) -> str:
        return self.pending_task.name

    @property
    def has_inputs(self) -> bool:
        return all(dependency.output_attempt for dependency in self.dependencies) and not any(
            parent.missing_output_count for parent in self.stage.parents
        )


class TaskGraph:
    """The stages and tasks of every job on the cluster, and which of their outputs exist."""

    def __init__(self) -> None:
        self.stages: dict[str, StageState] = {}
        self.tasks: dict[str, TaskState] = {}
        self.goals: dict[str, list[StageState]] = {}  # by job: the stages that its planner waits for
        self.required_tasks: set[TaskState] = set()
        self.queued_stages: set[StageState] = set()  # the stages that may have pending tasks
        self.newly_runnable: dict[str, None] = {}  # an ordered set of pending tasks that have never run

    def add_stages(self, event: StagesAdded) -> None:
        for definition in event.stages:
            parents = [self.stages[name] for name in definition.parents]
            stage = self.stages[definition.name] = StageState(
                definition.name,
                event.job,
                len(self.stages),
                parents,
                definition.is_durable,
                event.priority,
                definition.max_failures,
            )
            for parent in parents:
                parent.children.append(stage)
            for pending_task, dependency_names in definition.tasks:
                dependencies = [self.tasks[name] for name in dependency_names]
                task = TaskState(pending_task, stage, len(self.tasks), dependencies)
                task.output_attempt, task.checksum = definition.earlier_outputs.get(task.name, (None, None))
                self.tasks[task.name] = task
                stage.tasks.append(task)
                stage.missing_output_count += task.output_attempt is None
                for dependency in dependencies:
                    dependency.dependents.append(task)
        self.goals[event.job] = [self.stages[name] for name in event.goals]

    def has_reached_goals(self, job: str) -> bool:
        return not any(stage.missing_output_count for stage in self.goals[job])

    def update_required_tasks(self) -> list[TaskState]:
        """Apply the recovery rule: walk back from the goals through missing outputs, and queue those tasks.

        Returns the newly required tasks that have finished before, and so must be recomputed.
        """
        previously_required, self.required_tasks = self.required_tasks, set()
        visited: set[StageState] = set()
        stages = [stage for goals in self.goals.values() for stage in goals]
        tasks: list[TaskState] = []
        while stages or tasks:
            if stages:
                if (stage := stages.pop()).missing_output_count and stage not in visited:
                    visited.add(stage)
                    tasks += stage.tasks
            elif not (task := tasks.pop()).output_attempt and task not in self.required_tasks:
                self.required_tasks.add(task)
                tasks += task.dependencies
                stages += task.stage.parents
        while self.queued_stages:
            self.queued_stages.pop().pending.clear()
        required = sorted(self.required_tasks, key=lambda task: task.index)
        self.enqueue_runnable(required)
        return [task for task in required if task not in previously_required and task.checksum is not None]

    def enqueue_runnable(self, tasks: Iterable[TaskState]) -> None:
        """Make pending each of `tasks` that is required, is not running and has all its inputs."""
        for task in tasks:
            if task in self.required_tasks and not task.running_attempts and task.has_inputs:
                # Data locality: prefer the nodes that hold the blocks of its narrow dependencies.
                slots = [source.output_attempt.slot for source in task.dependencies if source.output_attempt]
                nodes, racks = tuple(slot.node for slot in slots), tuple(slot.rack for slot in slots)
                pending_task = PendingTask(task.name, nodes, racks) if slots else task.pending_task
                task.stage.pending[task.name] = pending_task
                self.queued_stages.add(task.stage)
                if task.attempt_count:  # A retry goes ahead of the tasks that have never run.
                    task.stage.pending.move_to_end(task.name, last=False)
                else:
                    self.newly_runnable[task.name] = None

    def register_output(self, task: TaskState, attempt: Attempt, checksum: int) -> None:
        """Record the output of `task`, and queue the tasks that waited for it."""
        task.output_attempt, task.checksum = attempt, checksum
        task.stage.missing_output_count -= 1
        self.required_tasks.discard(task)
        self.enqueue_runnable(task.dependents)
        if not task.stage.missing_output_count:
            self.enqueue_runnable(dependent for child in task.stage.children for dependent in child.tasks)

    def unregister_output(self, task: TaskState) -> None:
        task.output_attempt = None
        task.stage.missing_output_count += 1

    def find_descendants(self, ancestor: TaskState) -> list[TaskState]:
        """Return every task that depends on `ancestor`, directly or transitively, in order of submission."""
        descendants: set[TaskState] = set()
        visited: set[StageState] = set()
        frontier = [ancestor]
        while frontier:
            task = frontier.pop()
            children = [] if task.stage in visited else task.stage.children
            visited.add(task.stage)
            dependents = {*task.dependents, *(reader for child in children for reader in child.tasks)}
            frontier += dependents - descendants
            descendants |= dependents
        return sorted(descendants, key=lambda task: task.index)
