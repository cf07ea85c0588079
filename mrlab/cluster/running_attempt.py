"""The state of an attempt between its launch and its end, including the end time of each step."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field

from mrlab.cluster.clocks import round_time
from mrlab.cluster.config import Cluster
from mrlab.cluster.executors.base import TaskFuture
from mrlab.cluster.jobs import Job
from mrlab.cluster.stages import Stage
from mrlab.runtime.tasks import TaskMetrics, TaskResult
from mrlab.scheduler.messages import Attempt
from mrlab.scheduler.policies import AttemptStatus


@dataclass(eq=False, slots=True)
class RunningAttempt:
    attempt: Attempt
    job: Job
    stage: Stage
    future: TaskFuture
    sources: list[Attempt]  # the attempts that wrote its input blocks
    read_seconds: float  # to read its dfs:// input from this node
    slowdown: float
    result: TaskResult | None = None
    step_end_times: list[float] = field(default_factory=list)
    end_time: float = math.inf
    records: int = 0
    halt_time: float | None = None  # when its node crashed or a fetch failed
    progress_checkpoint: tuple[float, float] = (0.0, 0.0)  # a time, and the progress at that time
    has_ended: bool = False

    @property
    def is_active(self) -> bool:
        return not self.has_ended and self.halt_time is None

    @property
    def node(self) -> int:
        return self.attempt.slot.node

    @property
    def pid(self) -> int | None:
        """A killed process returns no result, so its id comes from the future."""
        return self.result.pid if self.result else getattr(self.future, "pid", None)

    def get_source_node(self, index: int) -> int | None:
        """Return the node that holds input block `index`, or None if the block is durable."""
        source = self.sources[index]
        return None if self.job.is_durable(source.task) else source.slot.node

    def compute_step_times(self, result: TaskResult, cluster: Cluster) -> None:
        """Virtual clock: compute each step's end time from its metrics and this node's slowdown."""
        self.result, self.progress_checkpoint = result, (self.attempt.start_time, 0.0)
        self.end_time = self.attempt.start_time + cluster.costs.task_startup * self.slowdown
        for step in result.steps:
            self.records += step.metrics.records
            self.end_time += self._compute_duration(step.metrics, cluster) * self.slowdown
            self.step_end_times.append(round_time(self.end_time))
        self.end_time = round_time(self.end_time)

    def set_measured_times(self, result: TaskResult, now: float) -> None:
        """Wall clock: take each step's end time from the worker's measurements."""
        self.result, self.end_time = result, now
        step_start = max(self.attempt.start_time, now - result.seconds)
        self.step_end_times = [
            min(now, round_time(step_start + step.elapsed_seconds)) for step in result.steps
        ]

    def apply_slowdown(self, now: float, slowdown: float) -> None:
        """Rescale the remaining steps for the node's new `slowdown`."""
        ratio, self.slowdown = slowdown / self.slowdown, slowdown
        self.progress_checkpoint = now, self.get_progress(now)
        self.step_end_times = [
            end_time if end_time <= now else round_time(now + (end_time - now) * ratio)
            for end_time in self.step_end_times
        ]
        self.end_time = round_time(now + (self.end_time - now) * ratio)

    def get_progress(self, now: float) -> float:
        if self.result is None:
            return 0.5  # A process reports no progress under the wall clock, so assume that it is halfway.
        checkpoint_time, checkpoint_progress = self.progress_checkpoint
        return (
            checkpoint_progress
            + (1 - checkpoint_progress) * (now - checkpoint_time) / (self.end_time - checkpoint_time)
            if now < self.end_time
            else 1.0
        )

    def get_status(self, now: float) -> AttemptStatus:
        elapsed = now - self.attempt.start_time
        return AttemptStatus(
            self.attempt.task, self.node, elapsed, self.get_progress(now), self.records, 1 / self.slowdown
        )

    def find_failed_fetch(self, crash_times: Mapping[int, float]) -> tuple[float, Attempt] | None:
        """Return the time of the first fetch from a crashed node, and the attempt that wrote that block."""
        if not crash_times or self.result is None:
            return None
        step_start = None
        for step, end_time in zip(self.result.steps, self.step_end_times, strict=True):
            for index, _ in step.metrics.fetches:
                crash_time = crash_times.get(self.sources[index].slot.node, math.inf)
                is_unavailable = crash_time < end_time or crash_time <= self.attempt.start_time
                if is_unavailable and self.get_source_node(index) is not None:
                    return max(crash_time, end_time if step_start is None else step_start), self.sources[
                        index
                    ]
            step_start = end_time
        return None

    def _compute_duration(self, metrics: TaskMetrics, cluster: Cluster) -> float:
        costs = cluster.costs
        seconds = costs.compute_local_seconds(metrics) + metrics.input_fraction * self.read_seconds
        for index, size in metrics.fetches:
            node = self.get_source_node(index)
            seconds += costs.compute_transfer_seconds(
                size, "rack" if node is None else cluster.get_distance(self.node, node)
            )
        # Replicas are written through a pipeline, whose slowest link is the one between racks.
        return seconds + costs.compute_transfer_seconds(
            metrics.replicated_bytes, "remote" if cluster.racks > 1 else "rack"
        )
