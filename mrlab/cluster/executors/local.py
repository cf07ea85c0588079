"""Executors that run attempts on this machine: inline, or in worker processes."""

import atexit
import contextlib
import os
import threading
from concurrent.futures import Future, InvalidStateError, wait
from functools import cache, partial
from typing import Any

from mrlab.cluster.executors.base import Executor, TaskFuture
from mrlab.runtime.task_runner import run_attempt, run_in_worker
from mrlab.runtime.tasks import TaskDescription, TaskResult
from mrlab.scheduler.policies import Slot
lazy from mrlab.cluster.executors.pool import Pool, WorkerDied

DISPATCH_OVERHEAD_SECONDS = 0.005  # a faster attempt is not worth sending to a worker
POOL_STARTUP_SECONDS = 0.1  # start workers once attempts have exceeded the overhead by this in total
FAST_ATTEMPTS_TO_RETURN_INLINE = 40  # consecutive, as in the last supersteps of an iterative job


def forward_outcome(source: Any, target: TaskFuture) -> None:
    """Copy the result or exception of the future `source` to `target`, unless `target` is cancelled."""
    with contextlib.suppress(InvalidStateError):
        if source.cancelled():
            target.set_exception(WorkerDied("its worker was shut down"))
        elif error := source.exception():
            target.set_exception(error)
        else:
            target.set_result(source.result())


@cache
def get_shared_pool(owner_pid: int) -> Pool:
    """Return a pool with one worker for each usable core. `owner_pid` gives a forked child its own."""
    from loky import cpu_count  # unlike os.cpu_count, it obeys a container's quota

    pool = Pool(cpu_count())
    atexit.register(pool.close)
    return pool


class ProcessExecutor(Executor):
    """Warm workers, shared by every job in this process."""

    jobs = 0  # the number that use the pool now, from different threads
    lock = threading.Lock()

    def __init__(self) -> None:
        self.pool = get_shared_pool(os.getpid())
        self.pool.capture_environment()
        with ProcessExecutor.lock:
            ProcessExecutor.jobs += 1

    def submit(self, description: TaskDescription, slot: Slot | None = None) -> TaskFuture:
        return self.pool.submit(run_in_worker, description)

    def cancel(self, future: TaskFuture) -> None:
        self.pool.cancel(future)

    def close(self, failed: bool) -> None:
        with ProcessExecutor.lock:
            ProcessExecutor.jobs -= 1
            if failed and not ProcessExecutor.jobs:
                self.pool.close()


class InlineExecutor(Executor):
    """Runs each attempt in the calling thread: if `lazy`, only when its result is awaited."""

    def __init__(self, lazy: bool = True) -> None:
        self.lazy = lazy
        self.deferred: dict[TaskFuture, TaskDescription] = {}

    def submit(self, description: TaskDescription, slot: Slot | None = None) -> TaskFuture:
        future: TaskFuture = Future()
        self.deferred[future] = description
        if not self.lazy:
            self.wait(future, 0)
        return future

    def wait(self, future: TaskFuture, timeout: float) -> None:
        if future in self.deferred:
            future.set_result(run_attempt(self.deferred.pop(future)))
        else:
            super().wait(future, timeout)

    def cancel(self, future: TaskFuture) -> None:
        self.deferred.pop(future, None)


class AutoExecutor(InlineExecutor):
    """Runs attempts inline while they are faster than a dispatch to a worker, and on processes otherwise."""

    def __init__(self, large: bool) -> None:
        super().__init__()
        self.processes: ProcessExecutor | None = None
        self.forwarded: dict[TaskFuture, TaskFuture] = {}
        self.uses_processes = large and _has_spare_core()
        self.excess_seconds, self.fast_attempt_count = 0.0, 0

    def submit(self, description: TaskDescription, slot: Slot | None = None) -> TaskFuture:
        if not self.uses_processes:
            return super().submit(description)
        self.processes = self.processes or ProcessExecutor()
        return self.processes.submit(description)

    def observe_result(self, result: TaskResult) -> None:
        # Fast attempts reduce the excess, so that occasional delays on a busy machine start no workers.
        self.excess_seconds = max(0.0, self.excess_seconds + result.seconds - DISPATCH_OVERHEAD_SECONDS)
        self.fast_attempt_count = (
            self.fast_attempt_count + 1 if result.seconds < DISPATCH_OVERHEAD_SECONDS / 2 else 0
        )
        if self.fast_attempt_count >= FAST_ATTEMPTS_TO_RETURN_INLINE:
            self.uses_processes, self.excess_seconds = False, 0.0
        elif self.excess_seconds > POOL_STARTUP_SECONDS and _has_spare_core():
            self.uses_processes = True
            for future, description in self.deferred.items():
                self.forwarded[future] = self.submit(description)
                self.forwarded[future].add_done_callback(partial(forward_outcome, target=future))
            self.deferred.clear()

    def cancel(self, future: TaskFuture) -> None:
        if self.deferred.pop(future, None) is None and self.processes:
            self.processes.cancel(self.forwarded.get(future, future))

    def close(self, failed: bool) -> None:
        if self.processes:
            self.processes.close(failed)


class SlotProcessExecutor(Executor):
    """Wall clock: each slot is a separate process, which a fault kills."""

    def __init__(self, slots: list[Slot]) -> None:
        self.pools = {slot: Pool(1) for slot in slots}
        self.future_pools: dict[TaskFuture, Pool] = {}
        try:  # Start the processes first, so that their start-up is not part of the job's duration.
            wait([pool.submit(_import_engine) for pool in self.pools.values()])
        except BaseException:
            self.close(failed=True)
            raise

    def submit(self, description: TaskDescription, slot: Slot | None = None) -> TaskFuture:
        assert slot is not None
        future = self.pools[slot].submit(run_in_worker, description)
        self.future_pools[future] = self.pools[slot]
        return future

    def cancel(self, future: TaskFuture) -> None:
        self.future_pools[future].cancel(future)

    def kill_slot_process(self, slot: Slot) -> None:
        self.pools[slot].close()

    def close(self, failed: bool) -> None:
        for pool in self.pools.values():
            pool.close()


def _has_spare_core() -> bool:
    """With one core, as on Binder, a worker would cost memory and gain nothing."""
    return get_shared_pool(os.getpid()).size > 1


def _import_engine() -> None:
    """Do nothing. Unpickling this function makes a worker import the engine."""
