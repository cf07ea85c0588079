"""A pool of worker processes that survives the death of one, unlike the standard library's pools."""

import contextlib
import os
import pickle
import signal
import subprocess
import sys
import threading
from collections import deque
from collections.abc import Callable
from concurrent.futures import Future
from functools import partial
from typing import Any

from mrlab.cluster.executors.worker_environment import WorkerEnvironment

IDLE_SECONDS = 120.0
_LAUNCH = (
    "import sys; sys.path[:] = sys.argv[1:]; "
    "from mrlab.cluster.executors.worker import serve_calls; serve_calls()"
)

type Call = tuple[Future[Any], Callable[..., Any], tuple[Any, ...]]


class WorkerDied(Exception):
    def __init__(self, description_of_exit: str, pid: int | None = None) -> None:
        super().__init__(description_of_exit)
        self.pid = pid


class Worker:
    def __init__(self, hash_seed: int | None) -> None:
        # One hash seed for all, so that a retry walks a set in the same order as the first attempt did.
        variables = {"PYTHONHASHSEED": "0"} | os.environ.copy()
        if hash_seed is not None:
            variables["PYTHONHASHSEED"] = str(hash_seed)
        self.process = subprocess.Popen(
            [sys.executable, "-c", _LAUNCH, *map(str, sys.path)],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            env=variables,
            process_group=None
            if sys.platform == "win32"
            else 0,  # an interrupt is for the driver, which then ends its workers
        )
        self.environment: WorkerEnvironment | None = None

    def call_function(
        self, environment: WorkerEnvironment, function: Callable[..., Any], arguments: tuple[Any, ...]
    ) -> Any:
        assert self.process.stdin and self.process.stdout
        has_changed, self.environment = environment is not self.environment, environment
        message = environment if has_changed else None, pickle.dumps((function, arguments))
        try:
            pickle.dump(message, self.process.stdin)
            self.process.stdin.flush()
            return pickle.load(self.process.stdout)
        except EOFError, OSError, pickle.UnpicklingError:
            code = self.stop_process()
            description_of_exit = (
                f"was killed by {signal.Signals(-code).name}" if code < 0 else f"exited with status {code}"
            )
            raise WorkerDied(f"its worker process {description_of_exit}", self.process.pid) from None

    def kill_process(self) -> None:
        if self.process.returncode is None and sys.platform != "win32":
            with contextlib.suppress(OSError):
                os.killpg(self.process.pid, signal.SIGKILL)  # with any programs that its task started
        self.process.kill()

    def stop_process(self) -> int:
        self.kill_process()
        for pipe in (self.process.stdin, self.process.stdout):
            with contextlib.suppress(OSError):
                pipe and pipe.close()
        return self.process.wait()


class Pool:
    """Up to `size` workers, started on demand and stopped when idle. Each has a manager thread."""

    def __init__(self, size: int, hash_seed: int | None = None) -> None:
        self.size, self.hash_seed = size, hash_seed
        self.calls: deque[Call] = deque()
        self.condition = threading.Condition()
        self.threads: set[threading.Thread] = set()
        self.running: dict[Future[Any], Worker] = {}
        self.capture_environment()

    def capture_environment(self) -> None:
        """Make later calls run with the directory, import path and settings that this process has now."""
        self.environment = WorkerEnvironment.capture_settings()

    def submit(self, function: Callable[..., Any], *arguments: Any) -> Future[Any]:
        future: Future[Any] = Future()
        with self.condition:
            self.calls.append((future, function, arguments))
            if len(self.threads) < min(self.size, len(self.calls) + len(self.running)):
                thread = threading.Thread(target=self._manage_worker, name="mrlab worker", daemon=True)
                self.threads.add(thread)
                thread.start()
            self.condition.notify()
        return future

    def cancel(self, future: Future[Any]) -> None:
        """Cancel a call, by killing its worker process if it has started."""
        with self.condition:
            worker = None if future.cancel() else self.running.get(future)
            if worker:
                worker.kill_process()
        if worker:
            worker.process.wait()

    def close(self) -> None:
        """End every call and every worker. New ones start if more work is submitted."""
        with self.condition:
            threads, self.threads = self.threads, set()
            while self.calls:
                self.calls.pop()[0].cancel()
            for worker in self.running.values():
                worker.kill_process()
            self.condition.notify_all()
        for thread in threads:
            thread.join()

    def _manage_worker(self) -> None:
        thread, worker = threading.current_thread(), None
        while True:
            with self.condition:
                self.condition.wait_for(lambda: self.calls or thread not in self.threads, IDLE_SECONDS)
                if not self.calls or thread not in self.threads:
                    self.threads.discard(thread)
                    break
                future, function, arguments = self.calls.popleft()
                if not future.set_running_or_notify_cancel():
                    continue
                try:
                    worker = self.running[future] = _ensure_worker(worker, self.hash_seed)
                    future.pid = worker.process.pid  # type: ignore[attr-defined]
                except OSError as error:
                    future.set_exception(WorkerDied(f"no worker process could be started: {error}"))
                    continue
            self._run_call(worker, future, function, arguments)
            del future, function, arguments  # an idle thread must not keep a finished job alive
        if worker:
            worker.stop_process()

    def _run_call(
        self, worker: Worker, future: Future[Any], function: Any, arguments: tuple[Any, ...]
    ) -> None:
        try:
            set_outcome = partial(
                future.set_result, worker.call_function(self.environment, function, arguments)
            )
        except Exception as error:
            set_outcome = partial(future.set_exception, error)
        with self.condition:
            del self.running[future]
        set_outcome()


def _ensure_worker(worker: Worker | None, hash_seed: int | None) -> Worker:
    if worker and worker.process.poll() is None:
        return worker
    if worker:
        worker.stop_process()
    return Worker(hash_seed)
