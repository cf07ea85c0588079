"""What the driver sends to a worker, and what the worker returns.

A task is a function from immutable blocks to a new block and the metrics of its steps.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any

from mrlab.runtime.task_failure import TaskFailure
from mrlab.storage.records import Extent, Frame
from mrlab.storage.store import ScratchStore


@dataclass(frozen=True, slots=True)
class Block:
    """A task's output. `content` tells the tasks that read it where the data is."""

    content: Any
    records: int
    size: int
    checksum: int
    files: tuple[str, ...] = ()  # its files in the scratch directory, if a planner may persist or drop it


@dataclass(frozen=True, slots=True)
class ResultPart:
    """The `content` of a result stage's block."""

    frames: list[Frame]
    file_name: str  # in the output directory
    text: str | None  # the name of its text file in the scratch directory, if the job has `output=`


@dataclass(frozen=True, slots=True)
class TaskMetrics:
    """The work that one step performed, from which `Costs` computes its virtual duration."""

    records: int = 0
    merged: int = 0  # records that were sorted or merged
    seeks: int = 0
    disk_bytes: int = 0
    fetches: Sequence[tuple[int, int]] = ()  # an index into `TaskDescription.inputs`, and the bytes read
    input_fraction: float = 0.0  # of the task's `input_range`
    replicated_bytes: int = 0


@dataclass(slots=True, eq=False)
class TaskStep:
    """A step of an attempt, such as a spill. It becomes an event once the attempt has a slot and a time."""

    kind: str
    metrics: TaskMetrics
    records: int
    size: int
    detail: dict[str, Any]
    data: bytes  # sampled records, serialized
    elapsed_seconds: float  # measured, from the start of the attempt to the end of this step


@dataclass(frozen=True, slots=True, eq=False)
class TaskDescription:
    """Everything that a worker needs to run one attempt."""

    task: str
    attempt: int
    body: Callable[[Any], Block]  # called with the attempt's `TaskContext`
    inputs: list[Any]  # the `content` of each block of the parent stages, then of the narrow dependencies
    code: Extent  # the user's functions, serialized
    scratch: ScratchStore
    seed: int
    is_small_job: bool  # whether the trace keeps every record
    tracing: bool
    writes_text: bool  # whether the job has `output=`
    replicates: bool  # whether that output is in the distributed filesystem
    failure_count: int = 0  # of this task's earlier attempts
    stop_fraction: float | None = None  # the fraction of its input at which a fault interrupts it
    slowdown: float = 1.0  # under the wall clock, an attempt on a slow node sleeps after each step


@dataclass(slots=True, eq=False)
class TaskResult:
    """The outcome of an attempt: a `block`, a `failure`, or neither if a fault interrupted it."""

    block: Block | None = None
    failure: TaskFailure | None = None
    steps: list[TaskStep] = field(default_factory=list)
    counters: dict[str, int] = field(default_factory=dict)
    printed: str = ""
    pid: int | None = None
    seconds: float = 0.0
