"""The driver: posts events to the scheduler, and executes its commands with the executor and the clock."""

from collections import deque
from collections.abc import Callable, Iterable, Sequence
from functools import partial
from typing import assert_never

from mrlab.cluster import fault_injector
from mrlab.cluster.clocks import VirtualClock, WallClock
from mrlab.cluster.config import Cluster
from mrlab.cluster.event_recorder import EventRecorder
from mrlab.cluster.executors.base import Executor, TaskFuture, get_task_result
from mrlab.cluster.fault_injector import FaultAction, FaultInjector
from mrlab.cluster.jobs import Job
from mrlab.cluster.locality import Locality
from mrlab.cluster.progress_bar import ProgressBar
from mrlab.cluster.running_attempt import RunningAttempt
from mrlab.cluster.stages import Stage, Task, TaskOutput
from mrlab.errors import InputError, JobFailed
from mrlab.runtime.task_failure import TaskFailure
from mrlab.scheduler import messages
from mrlab.scheduler.messages import Attempt
from mrlab.scheduler.policies import latest_finisher
from mrlab.scheduler.state_machine import Scheduler
from mrlab.trace import event_kinds
from mrlab.trace.reasons import LossReason

REPORTED_LOSS_REASONS = (LossReason.PREEMPTED, LossReason.NODE_LOST, LossReason.FETCH_FAILED)
POLL_INTERVAL_SECONDS = 0.25


class Driver:
    """Runs `jobs` on `cluster`. It owns the clock, the trace and all I/O, so that the scheduler has none."""

    def __init__(self, jobs: Sequence[Job], cluster: Cluster, executor: Executor) -> None:
        self.jobs, self.cluster, self.executor = jobs, cluster, executor
        speculation = latest_finisher if cluster.speculation is True else cluster.speculation or None
        self.scheduler = Scheduler(cluster.list_slots(), cluster.placement, speculation, cluster.cascade)
        self.clock = WallClock() if cluster.clock == "wall" else VirtualClock()
        self.recorder, self.progress_bar = EventRecorder(cluster.tracing), ProgressBar()
        self.locality = Locality((file for job in jobs for file in job.plan.files), cluster)
        self.tasks: dict[str, tuple[Job, Stage, Task]] = {}
        self.running_attempts: dict[Attempt, RunningAttempt] = {}
        self.awaiting_result: deque[RunningAttempt] = deque()  # launched, with no virtual duration yet
        self.precomputed: dict[str, TaskFuture] = {}  # by task: first attempts that have no slot yet
        self.last_failures: dict[str, TaskFailure] = {}  # by task
        self.unreported_losses: dict[str, LossReason] = {}  # by task, until its planner is notified
        self.discarded_count = 0  # precomputed attempts that never got a slot
        self.is_heartbeat_scheduled = False
        self.injector = FaultInjector(
            cluster, self.clock, self.recorder, self.locality, self.running_attempts
        )
        self.apply_fault_actions(self.injector.schedule_timed_faults())

    def run_jobs(self) -> None:
        """Run the event loop until every job is finished. Raises JobFailed if the scheduler aborts."""
        for job in self.jobs:
            self.clock.schedule_callback(job.submission.at, partial(self._plan_next_stages, job))
        while not all(job.is_finished for job in self.jobs):
            self.clock.advance_time()
            self.post_event(messages.ResourceOffer())
            # All attempts that start now have been submitted, so they execute in parallel during this loop.
            while self.awaiting_result:
                self._await_result(self.awaiting_result.popleft())
            self._schedule_heartbeat()
            self._show_progress()

    def cancel_attempts(self) -> None:
        """Cancel every running and precomputed attempt."""
        self.progress_bar.close()
        self._discard_precomputed(list(reversed(self.precomputed)))
        for running in list(self.running_attempts.values()):
            self._kill_attempt(running, LossReason.JOB_ENDED)

    def post_event(self, event: messages.SchedulerEvent) -> None:
        """Pass `event` to the scheduler, and execute the commands that it returns."""
        for command in self.scheduler.handle_event(self.clock.now, event):
            self._execute_command(command)
        if self.unreported_losses:
            self._report_task_losses()

    def apply_fault_actions(self, actions: Iterable[FaultAction]) -> None:
        """Carry out the fault injector's `actions`, each before the next one is computed."""
        for action in actions:
            match action:
                case fault_injector.PostEvent(event):
                    self.post_event(event)
                case fault_injector.RunAt(time, get_actions):
                    self.clock.schedule_callback(time, partial(self._apply_deferred_actions, get_actions))
                case fault_injector.KillProcess(slot):
                    self.executor.kill_slot_process(slot)
                case fault_injector.FailAttempt(running, failure):
                    self._fail_attempt(running, failure)
                case fault_injector.RescheduleAttemptEnd(running):
                    self._schedule_attempt_end(running)
                case _:
                    assert_never(action)

    def _apply_deferred_actions(self, get_actions: Callable[[], Iterable[FaultAction]]) -> None:
        self.apply_fault_actions(get_actions())

    def _execute_command(self, command: messages.Command) -> None:
        now = self.clock.now
        match command:
            case messages.PrecomputeTasks(names):
                if not isinstance(self.clock, WallClock):
                    self.precomputed |= {
                        name: self._submit_task(name) for name in names if name not in self.precomputed
                    }
            case messages.LaunchAttempt():
                self._launch_attempt(command)
            case messages.RegisterOutput(attempt):
                self._register_output(self.running_attempts.pop(attempt))
            case messages.KillAttempt(attempt, reason, preempted_by):
                self._kill_attempt(self.running_attempts[attempt], reason, preempted_by)
            case messages.RecordSpeculation(attempt, progress):
                straggler = self.running_attempts[attempt]
                self.recorder.record_event(
                    now, event_kinds.SPECULATION, straggler, progress=round(progress, 3)
                )
            case messages.UnregisterOutput(attempt, reason):
                self._unregister_output(attempt, reason)
            case messages.RecordRecovery(name):
                self.recorder.record_task_event(now, event_kinds.RECOVERY, self.tasks[name][1].name, name)
            case messages.AbortJob(message, name):
                if not (failure := self.last_failures.get(name or "")):
                    raise JobFailed(message)
                raise failure.to_error(extra_hint=message)
            case _:
                assert_never(command)

    # Planners

    def _plan_next_stages(self, job: Job) -> None:
        """Resume the planner of `job` until it waits for a stage that is incomplete, or ends."""
        while not job.is_finished:
            job.live_nodes = self.injector.live_nodes
            try:
                stages, goals = job.plan_next_stages()
            finally:
                self.recorder.record_planner_events(self.clock.now, job.planner_events)
            definitions = [self._register_stage(job, stage) for stage in stages]
            self.post_event(messages.StagesAdded(job.name, definitions, goals, job.submission.priority))
            if dropped_tasks := job.dropped_tasks:
                job.dropped_tasks = []
                self._discard_precomputed([name for name in self.precomputed if self.tasks[name][0] is job])
                job.remove_output_files(dropped_tasks)
                self.post_event(messages.TasksInvalidated(dropped_tasks, LossReason.DROPPED))
            if not self.scheduler.graph.has_reached_goals(job.name):
                return

    def _register_stage(self, job: Job, stage: Stage) -> messages.StageDefinition:
        self.tasks |= {task.name: (job, stage, task) for task in stage.tasks}
        self.injector.schedule.add_chaos_faults(stage)
        tasks = [(self.locality.make_pending_task(task), task.narrow_dependencies) for task in stage.tasks]
        earlier_outputs = {name: (None, checksum) for name, checksum in stage.lost_checksums.items()} | {
            name: (job.outputs[name].attempt, persisted.block.checksum)
            for name, persisted in stage.persisted_blocks.items()
        }
        is_durable = stage.output != "node"
        return messages.StageDefinition(
            stage.name, tasks, stage.parents, is_durable, earlier_outputs, stage.max_failures
        )

    def _report_task_losses(self) -> None:
        """Notify each planner of its losses. It may invalidate more tasks, for a rollback or a restart."""
        losses, self.unreported_losses = self.unreported_losses, {}
        for job in self.jobs:
            reasons = {
                job.unqualify_name(n): reason for n, reason in losses.items() if self.tasks[n][0] is job
            }
            if reasons and not job.is_finished and (response := job.plan.handle_task_losses(job, reasons)):
                names, reason = response
                self.recorder.record_planner_events(self.clock.now, job.planner_events)
                self.post_event(messages.TasksInvalidated(list(map(job.qualify_name, names)), reason))

    # Launching an attempt, and finding when it ends

    def _submit_task(self, name: str, attempt: Attempt | None = None, failure_count: int = 0) -> TaskFuture:
        """Submit task `name` to the executor. Without `attempt`, it is a precomputed first attempt."""
        job, stage, task = self.tasks[name]
        number = attempt.number if attempt else 0
        interruption = self.injector.schedule.find_interruption(name, number)
        stop_fraction = interruption[0] if interruption else None
        slowdown = 1.0
        if attempt and isinstance(self.clock, WallClock):
            slowdown = self.injector.slowdowns[attempt.slot.node]
        description = job.describe_task(stage, task, number, failure_count, stop_fraction, slowdown)
        return self.executor.submit(description, attempt.slot if attempt else None)

    def _launch_attempt(self, command: messages.LaunchAttempt) -> None:
        attempt = command.attempt
        job, stage, task = self.tasks[attempt.task]
        self.apply_fault_actions(self.injector.handle_attempt_launching(attempt))
        try:
            distance, read_seconds, corrupt_replicas = self.locality.read_input(task, attempt.slot.node)
        except InputError as error:
            message = f"{attempt.task} cannot read its input. {error.message}"
            raise JobFailed(message, cause="InputError", hint=error.hint, code=error.code) from None
        future = self.precomputed.pop(attempt.task, None) or self._submit_task(
            attempt.task, attempt, command.failure_count
        )
        sources = [output.attempt for output in job.get_task_inputs(stage, task)]
        slowdown = self.injector.slowdowns[attempt.slot.node]
        running = RunningAttempt(attempt, job, stage, future, sources, read_seconds, slowdown)
        self.running_attempts[attempt] = running
        self.recorder.record_start(running, slot=attempt.slot.number, why=command.reason, locality=distance)
        self.apply_fault_actions(self.injector.handle_attempt_launched(running, corrupt_replicas))
        if isinstance(clock := self.clock, WallClock):
            future.add_done_callback(lambda _: clock.post_callback(partial(self._accept_result, running)))
        else:
            self.awaiting_result.append(running)

    def _await_result(self, running: RunningAttempt) -> None:
        """Virtual clock: consume results in launch order, so completion order cannot affect the trace."""
        if running.is_active:
            while not running.future.done():
                self.executor.wait(running.future, POLL_INTERVAL_SECONDS)
                self._show_progress()
            self.executor.observe_result(result := get_task_result(running.future))
            running.compute_step_times(result, self.cluster)
            self._schedule_attempt_end(running)

    def _accept_result(self, running: RunningAttempt) -> None:
        """Wall clock: the attempt's process has just returned its result."""
        if running.is_active:
            running.set_measured_times(get_task_result(running.future), self.clock.now)
            self._schedule_attempt_end(running)

    def _schedule_attempt_end(self, running: RunningAttempt) -> None:
        """Schedule the end of `running`. Call it again whenever a fault may have moved that time."""
        failed_fetch = running.find_failed_fetch(self.injector.crash_times)
        end_time = failed_fetch[0] if failed_fetch else running.end_time
        self.clock.schedule_callback(end_time, partial(self._handle_attempt_end, running))

    # The end of an attempt

    def _handle_attempt_end(self, running: RunningAttempt) -> None:
        now, result, attempt = self.clock.now, running.result, running.attempt
        if result is None or not running.is_active:
            return
        failed_fetch = running.find_failed_fetch(self.injector.crash_times)
        if now < (failed_fetch[0] if failed_fetch else running.end_time):
            return  # A stale callback: a slowdown has scheduled a later one.
        if failed_fetch:
            running.halt_time, source = failed_fetch
            self.recorder.record_event(
                now, event_kinds.FETCH_FAILURE, running, source=source.task, source_node=source.slot.node
            )
            self.post_event(messages.FetchFailed(attempt, source))
        elif result.block:
            self.post_event(messages.AttemptFinished(attempt, result.block.checksum))
            self.apply_fault_actions(self.injector.handle_attempt_finished(attempt))
            if self.scheduler.graph.has_reached_goals(running.job.name):
                self._plan_next_stages(running.job)
        elif result.failure:
            self._fail_attempt(running, result.failure)
        else:
            self.apply_fault_actions(self.injector.handle_attempt_interrupted(running))

    def _register_output(self, running: RunningAttempt) -> None:
        assert running.result and running.result.block
        now, block, counters = self.clock.now, running.result.block, running.result.counters
        running.has_ended = True
        self.recorder.record_steps(running, now)
        events = (
            [self.recorder.record_event(now, event_kinds.COMMIT, running)]
            if running.stage.output == "result"
            else []
        )
        finish = self.recorder.record_end(now, event_kinds.FINISH, running)
        finish.data = {"counters": [counters]}
        for event in [*events, finish]:
            event.records, event.bytes = block.records, block.size
        has_output_changed = running.job.register_output(TaskOutput(running.attempt, block, counters))
        if has_output_changed:
            descendants = self.scheduler.graph.find_descendants(self.scheduler.tasks[running.attempt.task])
            stale_names = {task.name for task in descendants}
            self._discard_precomputed([name for name in self.precomputed if name in stale_names])
        self.recorder.record_planner_events(now, running.job.planner_events)

    def _fail_attempt(self, running: RunningAttempt, failure: TaskFailure) -> None:
        self.running_attempts.pop(running.attempt).has_ended = True
        self.last_failures[running.attempt.task] = failure
        self.unreported_losses[running.attempt.task] = LossReason.FAILED
        self.recorder.record_steps(running, self.clock.now)
        self.recorder.record_end(self.clock.now, event_kinds.FAIL, running, reason=failure.summary)
        self.post_event(messages.AttemptFailed(running.attempt, failure.is_fatal))

    def _kill_attempt(
        self, running: RunningAttempt, reason: LossReason, preempted_by: str | None = None
    ) -> None:
        now = self.clock.now
        self.running_attempts.pop(running.attempt).has_ended = True
        self.executor.cancel(running.future)
        stop_time = now if running.halt_time is None else running.halt_time
        self.recorder.record_steps(running, stop_time, reason == LossReason.FETCH_FAILED)
        if preempted_by:
            self.executor.kill_slot_process(running.attempt.slot)
            self.recorder.record_event(now, event_kinds.PREEMPTION, running, by=preempted_by)
        self.recorder.record_end(now, event_kinds.KILL, running, reason=reason)
        if reason in REPORTED_LOSS_REASONS:
            self.unreported_losses[running.attempt.task] = reason

    def _unregister_output(self, attempt: Attempt, reason: LossReason) -> None:
        """Mark the output as lost. Its files stay until the job ends: a precomputed attempt may read them."""
        job, stage, _ = self.tasks[attempt.task]
        job.lost_tasks.add(attempt.task)
        if reason != LossReason.DROPPED:
            event = self.recorder.record_task_event(
                self.clock.now, event_kinds.LOSE, stage.name, attempt.task, reason=reason
            )
            event.node, event.attempt = attempt.slot.node, attempt.number if attempt.number >= 0 else None
        if reason in REPORTED_LOSS_REASONS:
            self.unreported_losses[attempt.task] = reason

    def _discard_precomputed(self, names: list[str]) -> None:
        self.discarded_count += len(names)
        for name in names:
            self.executor.cancel(self.precomputed.pop(name))

    # Heartbeats and progress

    def _schedule_heartbeat(self) -> None:
        """Simulate heartbeats only while speculation is possible, about 20 in a typical task's duration."""
        if self.is_heartbeat_scheduled or not self.running_attempts:
            return
        if stages := self.scheduler.get_speculatable_stages():
            self.is_heartbeat_scheduled, now = True, self.clock.now
            longest_elapsed = now - next(iter(self.running_attempts)).start_time
            typical_duration = max(min(stage.durations[0] for stage in stages), longest_elapsed)
            interval = max(self.cluster.costs.heartbeat, typical_duration / 20)
            self.clock.schedule_callback(now + interval, self._send_heartbeat)

    def _send_heartbeat(self) -> None:
        self.is_heartbeat_scheduled, now = False, self.clock.now
        statuses = {
            attempt: running.get_status(now)
            for attempt, running in self.running_attempts.items()
            if running.halt_time is None and now > attempt.start_time
        }
        self.post_event(messages.Heartbeat(statuses))

    def _show_progress(self) -> None:
        if self.progress_bar.is_update_due():
            attempts = self.running_attempts.values()
            futures = [*self.precomputed.values(), *(running.future for running in attempts)]
            done_count = sum(len(job.outputs) for job in self.jobs) + sum(future.done() for future in futures)
            stage_name = next((running.stage.name for running in attempts), "")
            self.progress_bar.show_progress(done_count, len(self.tasks), stage_name)
