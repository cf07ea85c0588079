"""The scheduler's state machine: `Scheduler.handle_event` maps each event to commands for the driver.

Recovery is one rule: run each task whose output is missing and required (`TaskGraph.update_required_tasks`).
Unlike Hadoop, it starts no reducer before the last map ends (slow start) and excludes no node after failures.
"""

from collections.abc import Iterable, Iterator, Mapping
from itertools import islice
from typing import assert_never

from mrlab.errors import UsageError
from mrlab.scheduler import messages
from mrlab.scheduler.messages import Attempt, Command
from mrlab.scheduler.policies import AttemptStatus, PendingTask, Placement, Slot, Speculation
from mrlab.scheduler.slots import SlotPool
from mrlab.scheduler.task_graph import StageState, TaskGraph, TaskState
from mrlab.trace.reasons import LossReason, StartReason

MAX_KILLED_ATTEMPTS = 200  # kills do not count as failures, but a task that is always killed must stop
PLACEMENT_WINDOW = 64  # the number of pending tasks that the placement policy chooses from
MIN_FINISHED_PERCENT = 5  # of a stage's tasks, before its running attempts are compared with them
MIN_SPECULATION_LIMIT = 10  # a stage's speculative attempts: this many, or 10% of its running attempts


class Scheduler:
    """Assigns tasks to slots, retries failed attempts, and recomputes lost outputs.

    `placement` chooses a slot for a pending task. `speculation` chooses a straggler to duplicate, or is None.
    With `cascade`, a recomputed output whose checksum differs invalidates everything that was built from it.
    """

    def __init__(
        self, slots: list[Slot], placement: Placement, speculation: Speculation | None, cascade: bool
    ) -> None:
        self.slots, self.graph = SlotPool(slots), TaskGraph()
        self.tasks = self.graph.tasks
        self.placement, self.speculation, self.cascade = placement, speculation, cascade
        self.lost_nodes: set[int] = set()

    def handle_event(self, now: float, event: messages.SchedulerEvent) -> Iterator[Command]:
        """Update the state for `event`, which happened at time `now`, and yield the resulting commands."""
        match event:
            case messages.ResourceOffer():
                yield from self._fill_free_slots(now)
            case messages.AttemptFinished(attempt, checksum):
                yield from self._handle_attempt_finished(now, attempt, checksum)
            case messages.AttemptFailed(attempt, is_fatal):
                yield from self._handle_attempt_failed(attempt, is_fatal)
            case messages.AttemptPreempted(attempt, preempted_by):
                yield self._kill_attempt(attempt, LossReason.PREEMPTED, preempted_by)
            case messages.FetchFailed(attempt, source):
                # As in Spark, one failed fetch is taken to mean that every output on that node is gone.
                yield self._kill_attempt(attempt, LossReason.FETCH_FAILED)
                lost_tasks = self._find_outputs_on(source.slot.node)
                yield from self._invalidate_tasks(lost_tasks, LossReason.FETCH_FAILED)
            case messages.NodeUnresponsive(node):
                self.slots.exclude_node(node)
            case messages.NodeLost(node):
                yield from self._handle_node_lost(node)
            case messages.SlotsClaimed(service, slots):
                for attempt in self.slots.claim_slots(service, slots):
                    yield self._kill_attempt(attempt, LossReason.PREEMPTED, service)
            case messages.Heartbeat(statuses):
                yield from self._launch_speculative_attempts(now, statuses)
            case messages.TasksInvalidated(names, reason):
                yield from self._invalidate_tasks([self.tasks[name] for name in names], reason)
            case messages.StagesAdded():
                self.graph.add_stages(event)
                yield from self._enqueue_required_tasks()
            case _:
                assert_never(event)

    # Completion, failure and recovery

    def _handle_attempt_finished(self, now: float, attempt: Attempt, checksum: int) -> Iterator[Command]:
        """Register the output of the first attempt that finishes, and kill the task's other attempts."""
        task = self.tasks[attempt.task]
        has_output_changed = task.checksum not in (None, checksum)
        self.graph.register_output(task, attempt, checksum)
        task.stage.durations.append(now - attempt.start_time)
        self._release_attempt(attempt)
        yield messages.RegisterOutput(attempt)
        for duplicate_attempt in list(task.running_attempts):
            yield self._kill_attempt(duplicate_attempt, LossReason.DUPLICATE_FINISHED)
        if has_output_changed and self.cascade:  # The task is nondeterministic: its descendants are stale.
            yield from self._invalidate_tasks(self.graph.find_descendants(task), LossReason.INPUT_CHANGED)
        if self.graph.has_reached_goals(task.stage.job):  # Stop recomputing outputs that nothing will read.
            yield from self._enqueue_required_tasks()
            for running in list(self.slots.busy.values()):
                if self.tasks[running.task] not in self.graph.required_tasks:
                    yield self._kill_attempt(running, LossReason.JOB_ENDED)

    def _handle_attempt_failed(self, attempt: Attempt, is_fatal: bool) -> Iterator[Command]:
        """Queue the task for a retry. Abort if the failure is fatal, or is its stage's `max_failures`-th."""
        task = self.tasks[attempt.task]
        task.failure_count += 1
        self._release_attempt(attempt)
        if is_fatal:
            yield messages.AbortJob("", task.name)
        elif task.failure_count >= task.stage.max_failures:
            attempts = "1 attempt" if task.failure_count == 1 else f"{task.failure_count} attempts"
            yield messages.AbortJob(f"{task.name} failed {attempts}, so the job was stopped.", task.name)

    def _handle_node_lost(self, node: int) -> Iterator[Command]:
        """Kill the attempts on `node` and unregister its non-durable outputs. Abort if no node remains."""
        self.lost_nodes.add(node)
        for attempt in [attempt for slot, attempt in self.slots.busy.items() if slot.node == node]:
            yield self._kill_attempt(attempt, LossReason.NODE_LOST)
        yield from self._invalidate_tasks(self._find_outputs_on(node), LossReason.NODE_LOST)
        if all(slot.node in self.lost_nodes for slot in self.slots.all):
            yield messages.AbortJob("Every node has crashed, so no slot remains to run the job.")

    def _find_outputs_on(self, node: int) -> list[TaskState]:
        """Return the finished tasks whose only copy of their output is on the local disk of `node`."""
        return [
            task
            for task in self.tasks.values()
            if task.output_attempt and task.output_attempt.slot.node == node and not task.stage.is_durable
        ]

    def _invalidate_tasks(self, tasks: Iterable[TaskState], reason: LossReason) -> Iterator[Command]:
        """Discard the attempts and outputs of `tasks`. Those that are still required will run again."""
        for task in tasks:
            yield from (self._kill_attempt(attempt, reason) for attempt in list(task.running_attempts))
            if attempt := task.output_attempt:
                self.graph.unregister_output(task)
                yield messages.UnregisterOutput(attempt, reason)
        yield from self._enqueue_required_tasks()

    def _enqueue_required_tasks(self) -> Iterator[Command]:
        return (messages.RecordRecovery(task.name) for task in self.graph.update_required_tasks())

    # Placement and preemption

    def _fill_free_slots(self, now: float) -> Iterator[Command]:
        """Launch pending tasks, by job priority and then in order of submission (FIFO)."""
        stages = [stage for stage in self.graph.queued_stages if stage.pending]
        stages.sort(key=lambda stage: (-stage.priority, stage.index))
        if names := self.graph.newly_runnable:
            yield messages.PrecomputeTasks([name for name in names if name in self.tasks[name].stage.pending])
            names.clear()
        for stage in stages:
            while stage.pending:
                if not self.slots.free and (victim := self._select_preemption_victim(stage)):
                    yield self._kill_attempt(victim, LossReason.PREEMPTED, stage.job)
                choice = self._place_task(islice(stage.pending.values(), PLACEMENT_WINDOW), self.slots.free)
                if choice is None:
                    break
                yield self._launch_attempt(now, *choice)
        if stages and self.slots.free and not self.slots.busy:
            yield messages.AbortJob(
                f"placement={getattr(self.placement, '__name__', 'the policy')} returned None for "
                f"{sum(len(stage.pending) for stage in stages)} pending tasks and {len(self.slots.free)} "
                "free slots while no attempt was running. Return a (task, slot) pair if the cluster is idle."
            )

    def _select_preemption_victim(self, stage: StageState) -> Attempt | None:
        """Return the most recent attempt of the lowest priority, if that is below the priority of `stage`."""
        if len(self.graph.goals) == 1:  # one job, so one priority
            return None
        candidates = [
            (self.tasks[attempt.task].stage.priority, -attempt.start_time, attempt)
            for slot, attempt in self.slots.busy.items()
            if slot.node not in self.slots.unresponsive_nodes
        ]
        if not candidates:
            return None
        priority, _, victim = min(candidates)
        return victim if priority < stage.priority else None

    def _place_task(
        self, pending_tasks: Iterable[PendingTask], free_slots: Iterable[Slot]
    ) -> tuple[PendingTask, Slot] | None:
        """Call the placement policy, which may be the user's, and validate its choice."""
        if not (free_slots := tuple(free_slots)):
            return None
        pending_tasks = tuple(pending_tasks)
        match choice := self.placement(pending_tasks, free_slots):
            case None:
                return None
            case (task, slot) if task in pending_tasks and slot in free_slots:
                return task, slot
        raise UsageError(f"A placement function returns (one of `waiting`, one of `free`), not {choice!r}.")

    # Speculative execution

    def get_speculatable_stages(self) -> list[StageState]:
        """Return the running stages with no pending task and enough finished ones, if a slot is free."""
        if self.speculation is None or not self.slots.free:
            return []
        return [
            stage
            for stage in dict.fromkeys(self.tasks[attempt.task].stage for attempt in self.slots.busy.values())
            if not stage.pending and 100 * len(stage.durations) >= MIN_FINISHED_PERCENT * len(stage.tasks)
        ]

    def _launch_speculative_attempts(
        self, now: float, statuses: Mapping[Attempt, AttemptStatus]
    ) -> Iterator[Command]:
        """Launch a duplicate, on another node, of each attempt that the speculation policy selects."""
        for stage in self.get_speculatable_stages():
            attempts = [a for a in self.slots.busy.values() if self.tasks[a.task].stage is stage]
            candidates = {
                statuses[attempt]: attempt
                for attempt in attempts
                if attempt in statuses
                and len((task := self.tasks[attempt.task]).running_attempts) == 1
                and task.has_inputs
            }
            duplicate_count = len(attempts) - len({attempt.task for attempt in attempts})
            duplicate_limit = max(MIN_SPECULATION_LIMIT, len(attempts) // 10)
            while self.speculation and candidates and duplicate_count < duplicate_limit:
                straggler = self.speculation(list(candidates), stage.durations)
                if straggler is None:
                    break
                if not isinstance(straggler, AttemptStatus) or straggler not in candidates:
                    raise UsageError(
                        f"A speculation function returns one of `running` or None, not {straggler!r}."
                    )
                original_attempt = candidates.pop(straggler)
                other_slots = [slot for slot in self.slots.free if slot.node != straggler.node]
                if choice := self._place_task([self.tasks[straggler.name].pending_task], other_slots):
                    duplicate_count += 1
                    yield messages.RecordSpeculation(original_attempt, straggler.progress)
                    yield self._launch_attempt(now, *choice)

    # The life cycle of an attempt

    def _launch_attempt(self, now: float, pending_task: PendingTask, slot: Slot) -> Command:
        task = self.tasks[pending_task.name]
        if task.attempt_count - task.failure_count >= MAX_KILLED_ATTEMPTS:
            return messages.AbortJob(
                f"{task.name} was killed in {MAX_KILLED_ATTEMPTS} attempts, and may never get time to finish."
            )
        if task.running_attempts:
            reason = StartReason.SPECULATIVE
        elif task.checksum is not None:
            reason = StartReason.RERUN
        else:
            reason = StartReason.RETRY if task.attempt_count else StartReason.FIRST
        attempt = Attempt(task.name, task.attempt_count, slot, now)
        task.attempt_count += 1
        task.running_attempts.append(attempt)
        task.stage.pending.pop(task.name, None)
        self.slots.assign_slot(attempt)
        return messages.LaunchAttempt(attempt, reason, task.failure_count)

    def _kill_attempt(self, attempt: Attempt, reason: LossReason, preempted_by: str | None = None) -> Command:
        self._release_attempt(attempt)
        return messages.KillAttempt(attempt, reason, preempted_by)

    def _release_attempt(self, attempt: Attempt) -> None:
        """Free the slot of `attempt`, and queue its task again if the task is still required."""
        task = self.tasks[attempt.task]
        task.running_attempts.remove(attempt)
        self.slots.release_slot(attempt.slot)
        self.graph.enqueue_runnable([task])
