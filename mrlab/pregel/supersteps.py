"""Plan a Pregel job's stages: load, one per superstep, one per checkpoint, and output.

A stage waits for every task of its parent, which implements the barrier. Recovery uses the scheduler's
rule of recomputing missing blocks. Rollback and confined recovery differ only in which blocks are retained.
"""

from collections.abc import Callable, Mapping
from functools import partial
from itertools import count
from typing import Any

from mrlab.cluster.plan import Planner, PlannerContext
from mrlab.cluster.stages import Stage, Task
from mrlab.pregel.graph_partition import WorkerConfig
from mrlab.pregel.master import Master
from mrlab.pregel.settings import Settings
from mrlab.pregel.tasks import CheckpointTask, LoadTask, OutputTask, SuperstepTask
from mrlab.storage.records import Extent
from mrlab.trace import event_kinds
from mrlab.trace.identifiers import TaskId
from mrlab.trace.reasons import LossReason


class SuperstepPlanner:
    def __init__(
        self,
        job: PlannerContext,
        master: Master,
        configs: list[WorkerConfig],
        settings: Settings,
        initial_code: Extent,
    ) -> None:
        self.job, self.master, self.configs = job, master, configs
        self.settings, self.initial_code = settings, initial_code
        self.next_supersteps = {"load": 0}  # for each stage that ends at a barrier
        self.retained_stages: dict[str, None] = {}  # stages with blocks that have not been dropped
        self.checkpoint_superstep = 0  # the superstep after the last complete checkpoint
        self.stages_since_checkpoint: list[str] = []
        self.replaying_workers: set[int] = set()  # workers in confined recovery

    def plan_stages(self) -> Planner:
        """Yield one stage at a time, until the master halts the job."""
        last_stage = "load"
        yield self._make_stage(last_stage, LoadTask, None, code=self.initial_code)
        for superstep in count():
            if halt_reason := self.master.barriers[superstep].halt_reason:
                break
            if self.settings.max_supersteps is None:
                self.master.check_progress(superstep)
            serialized_info: Any = self.master.serialized_infos[superstep]
            if self.settings.has_checkpoint_before(superstep):
                make_checkpoint_task = partial(
                    CheckpointTask, superstep=superstep, serialized_info=serialized_info
                )
                yield self._make_stage(
                    f"checkpoint{superstep}", make_checkpoint_task, last_stage, output="durable"
                )
                last_stage, serialized_info, self.checkpoint_superstep, self.stages_since_checkpoint = (
                    f"checkpoint{superstep}",
                    None,
                    superstep,
                    [],
                )
                self._drop_other_stages(last_stage)
            self.next_supersteps[f"superstep{superstep}"] = superstep + 1
            yield self._make_stage(
                f"superstep{superstep}",
                partial(SuperstepTask, superstep=superstep, serialized_info=serialized_info),
                last_stage,
            )
            last_stage = f"superstep{superstep}"
            if self.settings.recovery == "rollback":  # Confined recovery retains old messages as its log.
                self._drop_other_stages(last_stage, f"checkpoint{self.checkpoint_superstep}")
        assert halt_reason is not None
        barrier = self.master.barriers[superstep]
        active_count, message_count = barrier.counters["awake"], barrier.counters["combined"]
        self.job.record_event(
            event_kinds.HALT,
            reason=halt_reason,
            supersteps=superstep,
            awake=active_count,
            messages=message_count,
        )
        yield self._make_stage("output", OutputTask, last_stage, output="result")

    def handle_task_losses(self, tasks: Mapping[str, LossReason]) -> tuple[list[str], LossReason] | None:
        """Return the tasks to invalidate after losing `tasks`: for a rollback, all since the checkpoint."""
        lost = {task for task in tasks if self.job.qualify_name(task) in self.job.lost_tasks}
        # A fetch failure also kills the fetching attempt, but that worker has lost no state.
        affected_tasks = [
            task
            for task, reason in tasks.items()
            if reason == LossReason.NODE_LOST or (reason == LossReason.FETCH_FAILED and task in lost)
        ]
        workers = sorted({TaskId.parse(task).index for task in affected_tasks})
        if self.replaying_workers.issuperset(workers):
            return None
        if self.settings.recovery == "confined":
            self.replaying_workers.update(workers)
            self.job.record_event(event_kinds.REPLAY, superstep=self.checkpoint_superstep, workers=workers)
            return [], LossReason.REPLAY
        self.job.record_event(event_kinds.ROLLBACK, superstep=self.checkpoint_superstep, workers=workers)
        committed = {
            task for task in self._get_task_names("output") if self.job.qualify_name(task) in self.job.outputs
        }
        recent = [task for stage in self.stages_since_checkpoint for task in self._get_task_names(stage)]
        return [task for task in recent if task not in committed], LossReason.ROLLBACK

    def handle_task_output(self, task: str) -> None:
        """Complete the barrier if `task` is the last of its stage to finish."""
        stage, job = TaskId.parse(task).stage, self.job
        self.retained_stages[stage] = None
        names = [job.qualify_name(name) for name in self._get_task_names(stage)]
        if stage in self.next_supersteps and all(
            name in job.outputs and name not in job.lost_tasks for name in names
        ):
            checksums = tuple(job.outputs[name].block.checksum for name in names)
            self.master.complete_barrier(
                self.next_supersteps[stage], stage, job.get_stage_outputs(stage), checksums
            )

    def _make_stage(
        self, name: str, make_body: Callable[[WorkerConfig], Any], parent: str | None, **options: Any
    ) -> list[Stage]:
        """Make one task per worker. Each depends on its worker's previous block, so it stays on that node."""
        self.stages_since_checkpoint.append(name)
        self.replaying_workers.clear()
        tasks = [
            Task(
                f"{name}-{config.worker}",
                make_body(config),
                narrow_dependencies=(f"{parent}-{config.worker}",) if parent else (),
            )
            for config in self.configs
        ]
        return [Stage(name, tasks, (parent,) if parent else (), **options)]

    def _get_task_names(self, stage: str) -> list[str]:
        return [f"{stage}-{config.worker}" for config in self.configs]

    def _drop_other_stages(self, *stages: str) -> None:
        for stage in [stage for stage in self.retained_stages if stage not in stages]:
            self.job.drop_stage(stage)
            del self.retained_stages[stage]
