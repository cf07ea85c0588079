"""The graph of steps: deciding which are stale, running them, and rolling back a release."""

import os
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager
from graphlib import CycleError, TopologicalSorter
from pathlib import Path
from typing import Any

from mrlab.cluster.config import Cluster
from mrlab.errors import Error, JobFailed, UsageError
from mrlab.runtime.task_failure import TaskFailure
from mrlab.validation import validate_integer
from mrlab.workflow.report import Report, StepStatus, WorkflowFailed
from mrlab.workflow.steps import Step, StepPath, compute_directory_digest, make_function_step, make_job_step
from mrlab.workflow.versions import Version, VersionStore

type PathLike = str | os.PathLike[str]
COMPLETE_STATES = ("up to date", "ran", "rolled back")
MAX_STEPS = 500  # a run holds one open lock file per step


class Workflow:
    """A directed acyclic graph of steps, each identified by its output directory.

    Relative paths are resolved against `folder`. Each step retains `keep` previous versions of its output.
    """

    def __init__(self, folder: PathLike = ".", *, keep: int = 5) -> None:
        self.folder = StepPath.from_source(folder, Path.cwd()).path
        self.keep = validate_integer("keep", keep, 1)
        self.steps: dict[Path, Step] = {}  # by output path, in topological order

    def job(self, input: Any, mapper: Any, reducer: Any = None, *, output: PathLike, **options: Any) -> None:
        """Add a job with the arguments of `mapreduce.run`, replacing any step with the same `output`.

        Raises `UsageError` if a path is not local, or if the step would create a cycle or overlapping
        outputs.
        """
        self._add_step(
            make_job_step(self.folder, input, output, {"mapper": mapper, "reducer": reducer} | options)
        )

    def step(self, inputs: Any, function: Callable[..., Any], *, output: PathLike) -> None:
        """Add a step that calls `function(*inputs, output)` with paths.

        `function` must create the `output` directory. Raises `UsageError` as `job` does.
        """
        self._add_step(make_function_step(self.folder, inputs, function, output))

    def status(self) -> Report:
        """Return a report of the steps that `run` would run, and why, without running any."""
        return self._visit_steps(lambda step, reason: StepStatus(step, "to run", reason), set())

    def run(self, *, force: Any = (), cluster: Cluster | None = None) -> Report:
        """Run the stale steps and those in `force`, with jobs on `cluster`, and return a report.

        `force` is a step's output, a list of outputs, or True for every step. A failure blocks only the
        downstream steps: `WorkflowFailed` is raised after the others have run.
        """
        names = force if isinstance(force, Iterable) and not isinstance(force, str) else [force] * bool(force)
        forced = set(self.steps) if force is True else {self._get_step(name).output.path for name in names}
        with self._lock_outputs() as stores:
            versions = [
                version
                for store in stores
                for version in (store.read_current(), *store.list_archived())
                if version
            ]
            release = 1 + max((version.release for version in versions), default=0)
            report = self._visit_steps(
                lambda step, reason: self._run_step(step, reason, release, cluster), forced
            )
        if failures := [status for status in report.statuses if status.detail]:
            causes = "\n\n".join(f"{status.step.output.name} {status.detail}" for status in failures)
            hint = "Every output is either unchanged or complete. Run the workflow again to resume."
            raise WorkflowFailed(causes, report, hint=f"\n{hint}")
        return report

    def rollback(self, output: PathLike | None = None) -> Report:
        """Restore the previous version of `output`, or of every step in the latest release.

        No job runs. Downstream steps are restored to the versions that were built from the restored one. The
        rejected version is not rebuilt until the step's code or input changes. Returns the new status, and
        raises `UsageError` if there is no previous version.
        """
        with self._lock_outputs():
            targets = [self._get_step(output)] if output is not None else self._get_latest_release_steps()
            previous_versions = {
                step.output.path: version
                for step in targets
                if (version := self._find_previous_version(step))
            }
            if not previous_versions:
                names = ", ".join(step.output.name for step in targets) or "this workflow"
                raise UsageError(f"There is no earlier output of {names} to restore, so nothing was changed.")
            restored_paths: set[Path] = set()
            for path, step in self.steps.items():
                has_restored_parent = any(
                    parent.output.path in restored_paths for parent in self._get_parents(step)
                )
                if version := (
                    has_restored_parent and self._find_matching_version(step)
                ) or previous_versions.get(path):
                    VersionStore(path).restore_version(version, reject=path in previous_versions)
                    restored_paths.add(path)
        return self.status()

    def __repr__(self) -> str:
        return repr(self.status()) or "<Workflow with no steps>"

    def _repr_html_(self) -> str:
        return self.status()._repr_html_()

    def get_run_reason(self, step: Step) -> str | None:
        """Return why `step`, whose inputs are complete, must run, or None if its output is up to date."""
        current_version = VersionStore(step.output.path).read_current()
        if current_version is None:
            return "first run"
        if current_version.code != step.compute_fingerprint():
            return "code changed"
        if current_version.inputs != self._get_input_identifiers(step):
            return "input changed"
        if step.output.find_input_error() or current_version.content != step.output.compute_digest():
            return "output altered"
        return None

    def _visit_steps(self, handle_stale_step: Callable[[Step, str], StepStatus], forced: set[Path]) -> Report:
        statuses: dict[Path, StepStatus] = {}
        for path, step in self.steps.items():
            parents = [statuses[parent.output.path] for parent in self._get_parents(step)]
            if pending_parents := [parent for parent in parents if parent.state not in COMPLETE_STATES]:
                state = "to run" if all(parent.state == "to run" for parent in pending_parents) else "waiting"
                statuses[path] = StepStatus(step, state, f"after {pending_parents[0].step.output.name}")
            elif missing := [
                (step_path, input_error)
                for step_path in step.inputs
                if (input_error := step_path.find_input_error())
            ]:
                step_path, input_error = missing[0]
                statuses[path] = StepStatus(
                    step, "waiting", f"for {step_path.name}", f"cannot start: {input_error}"
                )
            elif path in forced:
                statuses[path] = handle_stale_step(step, "forced")
            else:
                reason, current_version = self.get_run_reason(step), VersionStore(path).read_current()
                if current_version and not reason:
                    statuses[path] = StepStatus(step, "up to date", f"release {current_version.release}")
                elif current_version and self._was_rejected(step):
                    statuses[path] = StepStatus(step, "rolled back", f"to release {current_version.release}")
                else:
                    statuses[path] = handle_stale_step(step, str(reason))
        return Report(list(statuses.values()))

    def _run_step(self, step: Step, reason: str, release: int, cluster: Cluster | None) -> StepStatus:
        store = VersionStore(step.output.path)
        code, inputs = step.compute_fingerprint(), self._get_input_identifiers(step)
        with store.create_draft() as draft:
            try:
                result = step.write_output(draft, cluster)
            except Exception as error:
                report_text = (
                    str(error)
                    if isinstance(error, Error)
                    else TaskFailure.from_exception(error).format_report()
                )
                run, cause = (error.run, error.cause) if isinstance(error, JobFailed) else (None, "")
                return StepStatus(
                    step, "failed", cause or type(error).__name__, f"failed. {report_text}", run
                )
            store.publish_version(
                draft, Version(release, code, inputs, compute_directory_digest(draft)), self.keep
            )
        return StepStatus(step, "ran", reason, result=result)

    def _get_input_identifiers(self, step: Step) -> list[str]:
        """Return an identifier for each input: its producer's version, or a digest of external files."""
        identifiers = []
        for step_path in step.inputs:
            producer = self._find_producer(step_path)
            version = producer and VersionStore(producer.output.path).read_current()
            if producer and version:
                identifiers.append(
                    f"{version.identifier}:{step_path.path.relative_to(producer.output.path).as_posix()}"
                )
            else:
                identifiers.append("missing" if step_path.find_input_error() else step_path.compute_digest())
        return identifiers

    def _was_rejected(self, step: Step) -> bool:
        rejected = [
            (version.code, version.inputs)
            for version in VersionStore(step.output.path).list_archived()
            if version.rejected
        ]
        return bool(rejected) and (step.compute_fingerprint(), self._get_input_identifiers(step)) in rejected

    def _get_latest_release_steps(self) -> list[Step]:
        releases = {
            path: current_version.release
            for path in self.steps
            if (current_version := VersionStore(path).read_current())
        }
        latest = max(releases.values(), default=0)
        return [self.steps[path] for path, release in releases.items() if release == latest]

    def _find_previous_version(self, step: Step) -> Version | None:
        store = VersionStore(step.output.path)
        current_version = store.read_current()
        return next(
            (
                version
                for version in store.list_archived()
                if not version.rejected and (not current_version or version.release < current_version.release)
            ),
            None,
        )

    def _find_matching_version(self, step: Step) -> Version | None:
        """Return the archived version of `step` that was built from its current inputs, if any."""
        identifiers = self._get_input_identifiers(step)
        return next(
            (
                version
                for version in VersionStore(step.output.path).list_archived()
                if version.inputs == identifiers and not version.rejected
            ),
            None,
        )

    def _find_producer(self, step_path: StepPath, steps: dict[Path, Step] | None = None) -> Step | None:
        steps = steps or self.steps
        return next((steps[path] for path in step_path.self_and_parents if path in steps), None)

    def _get_parents(self, step: Step, steps: dict[Path, Step] | None = None) -> list[Step]:
        return [producer for step_path in step.inputs if (producer := self._find_producer(step_path, steps))]

    def _get_step(self, output: PathLike) -> Step:
        if (step := self.steps.get(StepPath.from_source(output, self.folder).path)) is None:
            names = [step.output.name for step in self.steps.values()]
            raise UsageError(f"No step writes {os.fspath(output)!r}. The outputs are {names}.")
        return step

    def _add_step(self, new_step: Step) -> None:
        steps = self.steps | {new_step.output.path: new_step}
        if len(steps) > MAX_STEPS:
            raise UsageError(
                f"A workflow has at most {MAX_STEPS} steps. Split it into two that share a directory."
            )
        for step in steps.values():  # the existing steps were already checked against each other
            for first, second in [(new_step, step), (step, new_step)]:
                if second.output.path in first.output.self_and_parents[1:]:
                    raise UsageError(
                        f"The output {first.output.name} is inside another step's output.",
                        hint="Use separate directories.",
                    )
                # An input that includes an output would be a hidden dependency.
                for step_path in first.inputs:
                    if not self._find_producer(step_path, steps) and step_path.includes_path(second.output):
                        raise UsageError(
                            f"The input {step_path.name} includes a step's output.",
                            hint="Name each directory explicitly.",
                        )
        dependencies = {
            path: [parent.output.path for parent in self._get_parents(step, steps)]
            for path, step in steps.items()
        }
        try:
            self.steps = {path: steps[path] for path in TopologicalSorter(dependencies).static_order()}
        except CycleError as error:
            cycle = " → ".join(steps[path].output.name for path in error.args[1])
            raise UsageError(f"The steps form a dependency cycle: {cycle}.") from None

    @contextmanager
    def _lock_outputs(self) -> Iterator[list[VersionStore]]:
        stores = [VersionStore(path) for path in self.steps]
        for store in stores:
            store.read_current()  # reject an unmanaged directory before modifying anything
        with ExitStack() as locks:
            for store in stores:
                locks.enter_context(store.hold_lock())
            yield stores
