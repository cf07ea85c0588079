"""Submit a job: stage its input and code, check its output directory, and run its plan."""

import os
from collections.abc import Mapping
from typing import Any, Self

from mrlab.cluster.config import Cluster
from mrlab.cluster.jobs import Submission
from mrlab.cluster.plan import Plan
from mrlab.cluster.workload import Workload
from mrlab.serialization.closure_serializer import serialize_closure
from mrlab.storage.inputs import InputStager
from mrlab.storage.records import Extent
from mrlab.trace.run import Run
lazy from mrlab.storage.output import DfsOutputCommitter, OutputCommitter


class JobBuilder:
    """Owns the scratch directory that holds a job's staged input and serialized code.

    Use it as a context manager: an error removes the directory at once. Otherwise the directory exists as
    long as the builder does, so a plan keeps a reference to its builder for `what_if`.
    """

    def __init__(
        self,
        cluster: Cluster,
        output: str | os.PathLike[str] | None = None,
        overwrite: bool = False,
        encoding: str = "utf-8",
        skip_subdirectories: bool = False,
    ) -> None:
        self.cluster = cluster
        self.destination = (
            None if output is None else OutputCommitter.from_path(output, overwrite, cluster.dfs)
        )
        self.stager = InputStager(
            cluster.storage, cluster.dfs, encoding, skip_subdirectories=skip_subdirectories
        )
        self.serializer = self.stager.serializer

    def __enter__(self) -> Self:
        return self

    def __exit__(self, error_type: object, error: BaseException | None, traceback: object) -> None:
        self.stager.__exit__(error_type, error, traceback)

    def stage_code(self, functions: Mapping[str, Any]) -> Extent:
        """Serialize the user's `functions`, by role, with the values that their variables have now."""
        return self.stager.stage_bytes(serialize_closure(functions, self.serializer))

    def run_plan(self, plan: Plan) -> Run:
        """Finish staging and run `plan`. Raises OutputError if the output would replace other data."""
        if self.destination:
            self.destination.check_output_specs(plan.files)
        self.stager.finish_staging()
        return submit_plan(plan, self.cluster, self.destination)


def submit_plan(plan: Plan, cluster: Cluster, destination: OutputCommitter | None = None) -> Run:
    """Run `plan` alone on `cluster`, and commit its result to `destination`. Raises JobFailed."""
    is_replicated = destination is not None and isinstance(destination, DfsOutputCommitter)
    return Workload([Submission(plan)], cluster, replicated_output=is_replicated).execute_jobs(destination)
