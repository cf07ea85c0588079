"""The interface that the driver uses to run attempts."""

from abc import ABC, abstractmethod
from concurrent.futures import Future, wait

from mrlab.runtime.task_failure import TaskFailure
from mrlab.runtime.tasks import TaskDescription, TaskResult
from mrlab.scheduler.policies import Slot
lazy from mrlab.cluster.executors.pool import WorkerDied

type TaskFuture = Future[TaskResult]


class Executor(ABC):
    @abstractmethod
    def submit(self, description: TaskDescription, slot: Slot | None = None) -> TaskFuture:
        """Start an attempt. `slot` is None if the attempt is precomputed."""

    def wait(self, future: TaskFuture, timeout: float) -> None:
        wait([future], timeout)

    def cancel(self, future: TaskFuture) -> None:
        """Stop the attempt if possible. Its result will not be read."""
        future.cancel()

    def observe_result(self, result: TaskResult) -> None:  # noqa: B027
        """Called with each result that the driver reads under the virtual clock."""

    def kill_slot_process(self, slot: Slot) -> None:  # noqa: B027
        """Called when a fault hits `slot`. It has an effect only where each slot is a process."""

    def close(self, failed: bool) -> None:  # noqa: B027
        """Called when the job has ended, before its scratch files are removed."""


def get_task_result(future: TaskFuture) -> TaskResult:
    """Return the result of `future`. The death of a worker process becomes an ordinary failed attempt."""
    try:
        return future.result()
    except WorkerDied as error:
        hint = "A process dies like this when it runs out of memory, calls os._exit or crashes in C code."
        return TaskResult(failure=TaskFailure("WorkerDied", str(error), hint=hint), pid=error.pid)
