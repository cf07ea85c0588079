"""One job during its execution: its planner, its scratch directory and its tasks' outputs."""

from collections import Counter
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, replace

from mrlab.cluster.config import Cluster
from mrlab.cluster.plan import EARLIER_RUN, Plan, PlannerContext
from mrlab.cluster.stages import Stage, Task, TaskOutput
from mrlab.runtime.tasks import ResultPart, TaskDescription
from mrlab.scheduler.messages import Attempt
from mrlab.scheduler.policies import Slot
from mrlab.storage.inputs import make_write_error
from mrlab.storage.records import StoredPart
from mrlab.trace.identifiers import TaskId
lazy from mrlab.storage.output import OutputCommitter, PartFile

SMALL_INPUT_BYTES = 96 * 1024


@dataclass(frozen=True)
class Submission:
    """A plan with, on a shared cluster, its `name`, its submission time `at` and its `priority`."""

    plan: Plan
    name: str = ""
    at: float = 0.0
    priority: int = 0


class Job(PlannerContext):
    """One execution of a submission, as the driver sees it. All names here are qualified."""

    def __init__(
        self, submission: Submission, cluster: Cluster, destination: OutputCommitter | None, replicates: bool
    ) -> None:
        super().__init__(submission.name, cluster, submission.plan.serializer)
        self.submission, self.plan = submission, submission.plan
        self.destination, self.replicates = destination, replicates
        self.planner = self.plan.plan_stages(self)
        self.is_finished = False
        self._result_stages: list[str] = []
        self._durable_tasks: set[str] = set()
        self._parent_outputs: dict[str, list[TaskOutput]] = {}

    def plan_next_stages(self) -> tuple[list[Stage], list[str]]:
        """Resume the planner. Return its next stages (none, if it has ended) and the names of its goals."""
        stages = [self._qualify_stage(stage) for stage in next(self.planner, [])]
        self.is_finished = not stages
        self.stages |= {stage.name: stage for stage in stages}
        for stage in stages:
            if stage.output != "node":
                self._durable_tasks.update(task.name for task in stage.tasks)
                self._durable_tasks.update(stage.persisted_blocks)
        for task, persisted in (item for stage in stages for item in stage.persisted_blocks.items()):
            slot = Slot(persisted.node, persisted.node % self.cluster.racks, 0)
            self.outputs[task] = TaskOutput(Attempt(task, EARLIER_RUN, slot, 0), persisted.block, {})
        self._result_stages += [stage.name for stage in stages if stage.output == "result"]
        read_stages = {name for stage in stages for name in stage.parents}
        read_stages |= {
            TaskId.parse(dependency).qualified_stage
            for stage in stages
            for task in stage.tasks
            for dependency in task.narrow_dependencies
        }
        return stages, [
            *self._result_stages,
            *(s.name for s in stages if s.name not in read_stages and s.output != "result"),
        ]

    def get_stage_sizes(self) -> dict[str, int]:
        return {self.unqualify_name(name): len(stage.tasks) for name, stage in self.stages.items()}

    def register_output(self, output: TaskOutput) -> bool:
        """Store `output`, and return whether its checksum differs from the output that it replaces."""
        earlier = self.outputs.get(output.attempt.task)
        self.outputs[output.attempt.task] = output
        self.lost_tasks.discard(output.attempt.task)
        if earlier:
            self._parent_outputs.clear()
        self.plan.handle_task_output(self, self.unqualify_name(output.attempt.task), output.block)
        return earlier is not None and earlier.block.checksum != output.block.checksum

    def remove_output_files(self, tasks: Iterable[str]) -> None:
        for output in (
            self.outputs[task] for task in tasks if task in self.outputs and task not in self.lost_tasks
        ):
            for name in output.block.files if output.attempt.number != EARLIER_RUN else ():
                with suppress(FileNotFoundError):  # two blocks may list one file
                    self.scratch_directory().remove_file(name)

    def get_task_inputs(self, stage: Stage, task: Task) -> list[TaskOutput]:
        if stage.name not in self._parent_outputs:
            tasks = (parent_task for parent in stage.parents for parent_task in self.stages[parent].tasks)
            self._parent_outputs[stage.name] = [self.outputs[parent_task.name] for parent_task in tasks]
        return self._parent_outputs[stage.name] + [self.outputs[name] for name in task.narrow_dependencies]

    def is_durable(self, task: str) -> bool:
        return task in self._durable_tasks

    def describe_task(
        self,
        stage: Stage,
        task: Task,
        attempt: int,
        failure_count: int,
        stop_fraction: float | None,
        slowdown: float,
    ) -> TaskDescription:
        return TaskDescription(
            task=self.unqualify_name(task.name),
            attempt=attempt,
            body=task.body,
            inputs=[output.block.content for output in self.get_task_inputs(stage, task)],
            code=self.plan.code if stage.code is None else stage.code,
            scratch=self.scratch_directory(),
            seed=self.plan.seed,
            is_small_job=self.plan.size <= SMALL_INPUT_BYTES,
            tracing=self.cluster.tracing,
            writes_text=self.destination is not None,
            replicates=self.replicates,
            failure_count=failure_count,
            stop_fraction=stop_fraction,
            slowdown=slowdown,
        )

    def sum_counters(self) -> Counter[str]:
        total: Counter[str] = Counter()
        for output in self.outputs.values():
            total.update(output.counters)
        return total

    def commit_output(self, live_nodes: list[int]) -> list[StoredPart]:
        """Commit the output directory, and remove every scratch file that is not a result or persisted."""
        results = [
            self.outputs[task.name] for name in self._result_stages for task in self.stages[name].tasks
        ]
        parts: list[ResultPart] = [output.block.content for output in results]
        if destination := self.destination:
            files = [
                PartFile(p.file_name, p.text or "", output.attempt.slot.node)
                for p, output in zip(parts, results, strict=True)
            ]
            try:
                destination.commit_job(self.scratch_directory(), files, live_nodes, self.cluster.racks)
            except OSError as error:
                raise make_write_error(error, f"The output {destination.path}") from None
        self.scratch_directory.retain_files(
            self.persisted_files | {frame.extent.name for part in parts for frame in part.frames} - {""}
        )
        return [StoredPart(part.frames, self.plan.serializer, self.scratch_directory) for part in parts]

    def close(self) -> None:
        """Break reference cycles, so that files are removed with their Run and not at the next collection."""
        vars(self).clear()

    def _qualify_stage(self, stage: Stage) -> Stage:
        if not self.submission.name:
            return stage
        qualify_name = self.qualify_name
        return replace(
            stage,
            name=qualify_name(stage.name),
            parents=tuple(map(qualify_name, stage.parents)),
            tasks=[
                replace(
                    task,
                    name=qualify_name(task.name),
                    narrow_dependencies=tuple(map(qualify_name, task.narrow_dependencies)),
                )
                for task in stage.tasks
            ],
            persisted_blocks={
                qualify_name(name): persisted for name, persisted in stage.persisted_blocks.items()
            },
            lost_checksums={qualify_name(name): checksum for name, checksum in stage.lost_checksums.items()},
        )
