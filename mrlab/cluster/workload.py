"""Execute plans and build their Run, releasing all resources on any exit; replay them for `what_if`."""

import warnings
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, fields, replace
from functools import partial
from typing import Any

from mrlab.cluster.config import Cluster
from mrlab.cluster.driver import Driver
from mrlab.cluster.executors.factory import create_executor
from mrlab.cluster.fault_injector import RunAt
from mrlab.cluster.fault_schedule import validate_fault_task
from mrlab.cluster.jobs import Job, Submission
from mrlab.cluster.services import Service, reserve_slots
from mrlab.errors import JobFailed, UsageError
from mrlab.runtime.process_state import defer_garbage_collection
from mrlab.storage.inputs import resolve_filesystem
from mrlab.storage.records import StoredPart
from mrlab.trace import event_kinds
from mrlab.trace.events import Setup, Trace
from mrlab.trace.identifiers import qualify_name
from mrlab.trace.run import Run
from mrlab.validation import validate_number
lazy from mrlab.storage.output import OutputCommitter
lazy from mrlab.trace.comparison import describe_early_divergence

listeners: list[Callable[[Run], None]] = []  # called with every successful run, on any engine


@dataclass(frozen=True)
class Workload:
    """Everything that determines a run. Under the virtual clock, each execution gives the same trace."""

    submissions: Sequence[Submission]
    cluster: Cluster
    services: Sequence[Service] = ()
    overcommit: float = 0.0
    replicated_output: bool = False  # `what_if` writes no output, but must include its cost

    def execute_jobs(self, destination: OutputCommitter | None = None) -> Run:
        """Run the jobs, commit their output to `destination`, and return the Run. Raises JobFailed."""
        self._validate_fault_tasks(
            {submission.name: submission.plan.get_stage_sizes() for submission in self.submissions}
        )
        jobs = [
            Job(submission, self.cluster, destination, self.replicated_output)
            for submission in self.submissions
        ]
        try:
            run, failure = self._run_driver(jobs)
        except KeyboardInterrupt:
            raise KeyboardInterrupt(
                "The job was stopped. Its workers and its scratch files are gone."
            ) from None
        finally:
            for job in jobs:
                job.close()
        if failure:
            failure.run = run
            raise failure.with_traceback(None)
        for listener in listeners:
            listener(run)
        return run

    def _run_driver(self, jobs: list[Job]) -> tuple[Run, JobFailed | None]:
        parts: list[list[StoredPart]] = []
        failure = None
        with ExitStack() as cleanup, defer_garbage_collection():
            for job in jobs:
                cleanup.callback(
                    lambda directory: None if parts else directory.remove_store(), job.scratch_directory
                )
            executor = create_executor(self.cluster, sum(job.plan.size for job in jobs))
            cleanup.callback(lambda: executor.close(failed=not parts))
            driver = Driver(jobs, self.cluster, executor)
            cleanup.callback(driver.locality.close)
            for service, slots in reserve_slots(self.services, self.cluster.list_slots()):
                apply_demand = partial(driver.injector.apply_service_demand, service, slots, self.overcommit)
                driver.apply_fault_actions([RunAt(0, apply_demand)])
            try:
                driver.run_jobs()
            except JobFailed as error:
                failure = error.with_traceback(None)
            finally:
                driver.cancel_attempts()
            if not failure:
                self._validate_fault_tasks({job.name: job.get_stage_sizes() for job in jobs})
                parts = [job.commit_output(driver.injector.live_nodes) for job in jobs]
        return self._build_run(driver, parts, failure), failure

    def _validate_fault_tasks(self, sizes: dict[str, dict[str, int] | None]) -> None:
        """Raise UsageError if a fault names no task. Does nothing while any job's stages are unknown."""
        if None not in sizes.values():
            stages = {
                qualify_name(job_name, name): size
                for job_name, stage_sizes in sizes.items()
                for name, size in (stage_sizes or {}).items()
            }
            for fault in self.cluster.faults:
                validate_fault_task(fault, stages)

    def check_inputs_unchanged(self) -> None:
        for file in (file for submission in self.submissions for file in submission.plan.files):
            if file.has_changed():
                raise UsageError(
                    f"{file.path} has changed since this run, so it cannot be replayed. Run the job again."
                )

    def what_if(self, original: Run, faults: Sequence[Any], settings: Mapping[str, Any]) -> Run:
        self.check_inputs_unchanged()
        cluster_names = {field.name for field in fields(Cluster)}
        cluster = replace(self.cluster, **{name: settings[name] for name in cluster_names & set(settings)})
        job_settings = {name: value for name, value in settings.items() if name not in cluster_names}
        overcommit = job_settings.pop("overcommit", self.overcommit) if self.services else self.overcommit
        fork = replace(
            self,
            submissions=[
                replace(submission, plan=submission.plan.with_settings(**job_settings))
                for submission in self.submissions
            ],
            cluster=replace(cluster, faults=(*cluster.faults, *faults)),
            overcommit=validate_number("overcommit", overcommit, 0, 1),
        ).execute_jobs()
        if (
            not settings
            and cluster.clock == "virtual"
            and (note := describe_early_divergence(original.trace, fork.trace))
        ):
            fork.trace.setup.notes.append(note)
            warnings.warn(note, stacklevel=3)
        return fork

    def _describe_setup(self, jobs: Sequence[Job]) -> Setup:
        cluster, first = self.cluster, self.submissions[0]
        if first.name:
            arrivals = {
                submission.name: {"at": submission.at, "priority": submission.priority}
                for submission in self.submissions
            }
            name, engine, settings = (
                ", ".join(arrivals),
                "shared",
                {"jobs": arrivals, "overcommit": self.overcommit},
            )
        else:
            name, engine, settings = first.plan.name, first.plan.engine, first.plan.describe_settings()
        stages = {name: len(stage.tasks) for job in jobs for name, stage in job.stages.items()}
        faults = [repr(fault) for fault in cluster.faults]
        return Setup(
            name,
            engine,
            cluster.clock,
            cluster.nodes,
            cluster.slots,
            cluster.racks,
            settings,
            stages,
            faults,
            cluster.describe_settings(),
        )

    def _build_run(self, driver: Driver, parts: list[list[StoredPart]], failure: JobFailed | None) -> Run:
        if failure:
            driver.recorder.record_event(driver.clock.now, event_kinds.ABORT, reason=failure.message)
        else:
            driver.recorder.record_event(driver.clock.now, event_kinds.SUCCESS)
        setup = self._describe_setup(driver.jobs)
        setup.blocks = list(driver.locality.layout.values())
        setup.notes = [] if failure else driver.injector.schedule.describe_untriggered_faults()
        trace = Trace(setup, driver.recorder.get_sorted_events())
        counters = Counter(driver.jobs[0].plan.get_job_counters(trace))
        counters["DISCARDED_EXECUTIONS"] = driver.discarded_count
        for job in driver.jobs:
            counters.update(job.sum_counters())
        if self.submissions[0].name:
            for submission, job_parts in zip(self.submissions, parts, strict=False):
                setup.settings["jobs"][submission.name]["parts"] = len(job_parts)
        for path in sorted(driver.locality.corrupt_files):  # as in HDFS, readers report to the NameNode
            if (filesystem := resolve_filesystem(self.cluster.dfs)).exists(path):
                filesystem.repair(path)
        all_parts = [part for job_parts in parts for part in job_parts]
        run_type = Run if self.submissions[0].name else self.submissions[0].plan.run_type
        return run_type(trace, counters, all_parts, failure=str(failure) if failure else None, replay=self)
