"""Stages and tasks, as a planner describes them to the driver."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Literal

from mrlab.runtime.task_context import TaskContext
from mrlab.runtime.tasks import Block
from mrlab.scheduler.messages import MAX_FAILURES, Attempt
from mrlab.storage.files import File
from mrlab.storage.records import Extent
from mrlab.storage.scratch_directory import ScratchDirectory


@dataclass(frozen=True, slots=True)
class Task:
    name: str  # task `i` of a stage is named `stage-i`
    body: Callable[[TaskContext], Block]  # pickled for the worker, so it holds none of the user's code
    input_range: tuple[File, int, int] | None = None  # a byte range of a file, for data locality
    narrow_dependencies: tuple[str, ...] = ()  # tasks whose blocks it reads, and whose nodes it prefers
    side_files: tuple[File, ...] = ()  # files in dfs:// that it reads whole, wherever it runs


@dataclass(frozen=True)
class Stage:
    """Tasks that can run in parallel, once every task of the `parents` stages has finished."""

    name: str
    tasks: list[Task]
    parents: tuple[str, ...] = ()
    # "node" output is lost with its node. "durable" output and the job's "result" survive any crash.
    output: Literal["node", "durable", "result"] = "node"
    persisted_blocks: Mapping[str, PersistedBlock] = field(default_factory=dict)  # by task; not recomputed
    code: Extent | None = None  # serialized user code, if it differs from the plan's
    lost_checksums: Mapping[str, int] = field(default_factory=dict)  # by task: an earlier run's lost block
    max_failures: int = MAX_FAILURES


@dataclass(frozen=True, slots=True)
class TaskOutput:
    """The block and the counters of the attempt that finished a task."""

    attempt: Attempt
    block: Block
    counters: dict[str, int]


@dataclass(frozen=True, slots=True)
class PersistedBlock:
    """A block that outlives its run, such as a cached partition. Its files exist as long as this object."""

    block: Block
    node: int
    scratch_directory: ScratchDirectory
