"""Several jobs and services on one cluster, where preemption follows from priorities and demand."""

from collections.abc import Iterable
from dataclasses import KW_ONLY, dataclass

from mrlab.cluster.config import Cluster, resolve_cluster
from mrlab.cluster.jobs import Submission
from mrlab.cluster.services import Service
from mrlab.cluster.workload import Workload
from mrlab.errors import UsageError
from mrlab.trace.run import Run
from mrlab.validation import validate_integer, validate_number


@dataclass(frozen=True)
class Batch:
    """The job of an earlier `run`, submitted `at` a time. It preempts tasks of lower `priority`."""

    name: str
    run: Run
    _: KW_ONLY
    at: float = 0.0
    priority: int = 0

    def to_submission(self) -> Submission:
        if not isinstance(self.name, str) or not self.name or "/" in self.name:
            raise UsageError(f'A Batch needs a name without "/", and then a run, not {self.name!r}.')
        workload = getattr(self.run, "replay", None)
        if not isinstance(workload, Workload) or workload.submissions[0].name:
            raise UsageError(f"The Batch {self.name!r} needs the run of a single job, and not a loaded one.")
        priority = validate_integer("priority", self.priority, -1000, 1000)
        return Submission(
            workload.submissions[0].plan, self.name, validate_number("at", self.at, 0), priority
        )


def share(work: Iterable[Batch | Service], *, overcommit: float = 0.0, cluster: Cluster | None = None) -> Run:
    """Run the `Batch` jobs and `Service`s in `work` on `cluster`, until every job has finished.

    `overcommit` is the fraction of each service's reservation that jobs may borrow while it is idle.
    Returns a Run: `run.usage()` gives the utilization, and `run.output_of(name)` one job's output.
    Raises UsageError if `work` has no job, or two items with one name.
    """
    work = list(work)
    submissions = [item.to_submission() for item in work if isinstance(item, Batch)]
    services = [item for item in work if isinstance(item, Service)]
    if not submissions or len(submissions) + len(services) < len(work):
        raise UsageError('share() takes a list of at least one Batch("name", run), and any Service(...).')
    if len({item.name for item in work}) < len(work):
        raise UsageError("Every Batch and Service needs a name of its own.")
    workload = Workload(
        submissions, resolve_cluster(cluster), services, validate_number("overcommit", overcommit, 0, 1)
    )
    workload.check_inputs_unchanged()
    return workload.execute_jobs()
