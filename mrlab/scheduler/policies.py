"""Task placement and speculative execution. Both are plain functions that a user can replace."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

LARGE_TASK_RECORDS = 500_000  # below this, a backup wastes little even if it loses


class Slot(NamedTuple):
    """Capacity for one attempt on a node."""

    node: int
    rack: int
    number: int


class PendingTask(NamedTuple):
    """A task that is ready to run. `nodes` and `racks` hold its dfs:// input or its narrow dependencies."""

    name: str
    nodes: tuple[int, ...] = ()  # empty if it has no preferred location
    racks: tuple[int, ...] = ()


class AttemptStatus(NamedTuple):
    """An attempt without a backup, as its node's last heartbeat described it."""

    name: str
    node: int
    elapsed: float
    progress: float  # from 0 to 1
    records: int = 0  # in its input; unknown under the wall clock
    pace: float = 1.0  # its processing rate, relative to a healthy node


type Placement = Callable[[Sequence[PendingTask], Sequence[Slot]], tuple[PendingTask, Slot] | None]
type Speculation = Callable[[Sequence[AttemptStatus], Sequence[float]], AttemptStatus | None]


def nearest_first(waiting: Sequence[PendingTask], free: Sequence[Slot]) -> tuple[PendingTask, Slot] | None:
    """Return a task and a slot for it: node-local if possible, else rack-local, else any.

    `waiting` holds the pending tasks. `free` holds the free slots, the longest idle first.
    A policy that returns None leaves them idle until the next offer.
    """
    located = [task for task in waiting if task.nodes]
    for task in located:
        for slot in free:
            if slot.node in task.nodes:
                return task, slot
    for task in located:
        for slot in free:
            if slot.rack in task.racks:
                return task, slot
    return waiting[0], free[0]


def latest_finisher(running: Sequence[AttemptStatus], finished: Sequence[float]) -> AttemptStatus | None:
    """Return the attempt in `running` that a backup would speed up most, or None if none would gain.

    `finished` holds the durations of the stage's finished tasks.

    >>> latest_finisher([AttemptStatus("map-1", node=1, elapsed=4.0, progress=0.1)], finished=[4.0]).name
    'map-1'
    """
    mean_duration = sum(finished) / len(finished)

    def estimate_gain(attempt: AttemptStatus) -> float:
        remaining = attempt.elapsed * (1 - attempt.progress) / max(attempt.progress, 1e-6)
        return remaining - mean_duration

    # A large task that runs at full speed is skewed, not a straggler, so a backup would not help.
    candidates = [attempt for attempt in running if attempt.records < LARGE_TASK_RECORDS or attempt.pace < 1]
    best = max(candidates, key=estimate_gain, default=None)
    return best if best and estimate_gain(best) > 0 else None
