"""The structure of task and stage names: `[job/]stage-index`. Only a shared cluster names its jobs."""

from dataclasses import dataclass
from typing import Self


def qualify_name(job_name: str, name: str) -> str:
    """Prefix the stage or task `name` with `job_name`, unless that is empty."""
    return f"{job_name}/{name}" if job_name else name


def split_qualified_name(name: str) -> tuple[str, str]:
    """Return the job name, which may be empty, and the unqualified stage or task name.

    >>> split_qualified_name("nightly/map"), split_qualified_name("map-0")
    (('nightly', 'map'), ('', 'map-0'))
    """
    job_name, _, unqualified_name = name.rpartition("/")
    return job_name, unqualified_name


@dataclass(frozen=True, order=True, slots=True)
class TaskId:
    """A parsed task name. Instances sort by job, then by stage name, then numerically by index.

    >>> task_id = TaskId.parse("nightly/map-12")
    >>> task_id
    TaskId(job='nightly', stage='map', index=12)
    >>> task_id.qualified_stage, str(task_id)
    ('nightly/map', 'nightly/map-12')
    """

    job: str
    stage: str
    index: int

    @classmethod
    def parse(cls, name: str | None) -> Self:
        """Return the parsed task `name`. Raises ValueError unless it has the form `[job/]stage-index`.

        The type includes None because `Event.task` is optional.
        """
        qualified_stage, _, index = (name or "").rpartition("-")
        if (
            not (qualified_stage and index.isdecimal() and index == str(int(index)))
            or qualified_stage[0] == "/"
        ):
            raise ValueError(f"name={name!r} is not a task name of the form [job/]stage-index.")
        return cls(*split_qualified_name(qualified_stage), int(index))

    @property
    def qualified_stage(self) -> str:
        """The stage's name as it appears in `Event.stage`."""
        return qualify_name(self.job, self.stage)

    def __str__(self) -> str:
        return f"{self.qualified_stage}-{self.index}"
