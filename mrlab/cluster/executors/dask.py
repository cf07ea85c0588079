"""Run attempts on a Dask cluster. Only descriptions and results pass through it; data is in storage."""

import contextlib
import os
import threading
import time
import uuid
from concurrent.futures import Future, InvalidStateError
from typing import Any

lazy from distributed import KilledWorker

from mrlab.cluster.executors.base import Executor, TaskFuture
from mrlab.cluster.executors.pool import WorkerDied
from mrlab.errors import OutputError, UsageError
from mrlab.runtime.task_failure import TaskFailure
from mrlab.runtime.task_runner import run_in_worker
from mrlab.runtime.tasks import TaskDescription, TaskResult
from mrlab.scheduler.policies import Slot
from mrlab.storage.store import RemoteScratchStore

WORKER_WAIT_SECONDS = 120  # On an overloaded machine, a nanny can take over 30 seconds to restart a worker.
MAX_RESUBMISSIONS = 10
_attempt_lock = threading.Lock()


def run_on_dask_worker(description: TaskDescription, marker_name: str) -> TaskResult:
    """Run one attempt at a time in this process, since it replaces the output streams and random state.

    Dask reruns the calls of a dead worker by itself. The file `marker_name` exists while the attempt runs,
    so a rerun that finds it reports the death, and mrlab's scheduler alone decides on a retry.
    """
    if not isinstance(description.scratch, RemoteScratchStore) and not os.path.isdir(
        description.scratch.root
    ):
        unreachable = OutputError(
            f"A Dask worker cannot reach the job's scratch directory {description.scratch.root}.",
            hint="Name storage that all machines reach, for example Cluster(executor=client, "
            'storage="s3://bucket").',
        )
        return TaskResult(failure=TaskFailure.from_exception(unreachable), pid=os.getpid())
    with _attempt_lock:
        with contextlib.suppress(FileNotFoundError), description.scratch.open_file(marker_name) as marker:
            raise WorkerDied("its Dask worker process died", int(marker.read() or 0))
        with description.scratch.create_file(marker_name) as marker:
            marker.write(str(os.getpid()).encode())
        try:
            return run_in_worker(description)
        finally:
            with contextlib.suppress(FileNotFoundError):  # The job has ended and removed its scratch files.
                description.scratch.remove_file(marker_name)


class DaskExecutor(Executor):
    def __init__(self, client: Any) -> None:
        if not hasattr(client, "scheduler_info") or client.status != "running":
            raise UsageError(
                "executor must be 'auto', 'inline', 'processes' or an open "
                f"distributed.Client, not {client!r}."
            )
        self.client = client
        self.remote: dict[TaskFuture, Any] = {}
        self.workers_absent_since: float | None = None

    def submit(self, description: TaskDescription, slot: Slot | None = None) -> TaskFuture:
        future: TaskFuture = Future()
        self._submit_call(description, f"{uuid.uuid4().hex}.running", future, 0)
        return future

    def wait(self, future: TaskFuture, timeout: float) -> None:
        super().wait(future, timeout)
        # A nanny needs time to restart its worker, so only an uninterrupted absence is an error.
        if future.done() or (self.client.status == "running" and self.client.nthreads()):
            self.workers_absent_since = None
        elif self.workers_absent_since is None:
            self.workers_absent_since = time.monotonic()
        elif time.monotonic() - self.workers_absent_since >= WORKER_WAIT_SECONDS:
            raise UsageError(
                f"The Dask cluster has had no workers for {WORKER_WAIT_SECONDS} seconds.",
                hint="Start a worker, for example with client.cluster.scale(1), and run the job again.",
            )

    def cancel(self, future: TaskFuture) -> None:
        future.cancel()
        if remote := self.remote.pop(future, None):
            remote.cancel()

    def _submit_call(
        self, description: TaskDescription, marker_name: str, future: TaskFuture, resubmission_count: int
    ) -> None:
        def handle_completion(call: Any) -> None:
            # Dask counts a death against every call assigned to the worker, even one that had not started.
            was_killed = call.status == "error" and isinstance(call.exception(), KilledWorker)
            if was_killed and resubmission_count < MAX_RESUBMISSIONS and not future.cancelled():
                self._submit_call(description, marker_name, future, resubmission_count + 1)
            else:
                self._forward_result(call, future)

        # pure=False: a retry must run the code again, and not be answered from Dask's memory.
        # Retries have priority, so that a job whose every task crashes fails after few worker restarts.
        call = self.client.submit(
            run_on_dask_worker, description, marker_name, pure=False, priority=description.failure_count
        )
        self.remote[future] = call
        call.add_done_callback(handle_completion)

    def _forward_result(self, done: Any, future: TaskFuture) -> None:
        self.remote.pop(future, None)
        with contextlib.suppress(InvalidStateError):  # the future was cancelled
            try:
                future.set_result(done.result())
            except WorkerDied as death:
                future.set_exception(death)
            except BaseException as error:
                future.set_exception(WorkerDied(f"Dask could not run it: {type(error).__name__}: {error}"))
