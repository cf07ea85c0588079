"""Run a learner's code in worker processes that can be killed, one for each hash seed."""

import atexit
import json
import tempfile
import uuid
from collections.abc import Callable, Iterable
from concurrent.futures import Future, wait
from pathlib import Path
from types import TracebackType
from typing import Any

from mrlab.cluster.executors.pool import Pool, WorkerDied
from mrlab.course.kinds.base import Kind
from mrlab.course.model import STOP_CAUSES, Outcome, Variation
from mrlab.course.running import worker
from mrlab.course.running.limits import SAMPLE_INTERVAL_SECONDS, ResourceMonitor
from mrlab.course.running.submission import Submission
from mrlab.serialization.closure_serializer import serialize_closure
from mrlab.serialization.record_serializer import RecordSerializer
from mrlab.trace import archive

TIMEOUT_MULTIPLIER = 6  # Code that sleeps or blocks in C is killed at this multiple of its CPU limit.
PRELOAD_TIMEOUT_SECONDS = 60.0
PERSISTENT_HASH_SEEDS = (0, 1)  # the hash seeds that every check uses


_pools: dict[int, Pool] = {}  # a warm worker for each hash seed


@atexit.register
def close_workers() -> None:
    """Terminate every sandbox worker. They restart on demand."""
    while _pools:
        _pools.popitem()[1].close()


def _submit_to_worker(hash_seed: int, function: Callable[..., Any], *arguments: Any) -> Future[Any]:
    pool = _pools.setdefault(hash_seed, Pool(1, hash_seed))
    pool.capture_environment()
    return pool.submit(function, *arguments)


class Sandbox:
    """Runs `submission`, with limits of `seconds` of CPU time and `megabytes` of memory for each run.

    With a `serializer`, results are the user's own objects. Without one, they are plain values.
    """

    def __init__(
        self,
        kind: Kind,
        submission: Submission,
        seconds: float,
        megabytes: float = 1024,
        serializer: RecordSerializer | None = None,
    ) -> None:
        self.kind, self.submission, self.serializer = kind, submission, serializer
        self.seconds, self.megabytes = seconds, megabytes
        self.serialized_kind = serialize_closure({"kind": kind}, RecordSerializer())
        self.preload_futures: dict[int, Future[Any]] = {}

    def __enter__(self) -> Sandbox:
        self.scratch = tempfile.TemporaryDirectory(prefix="mrlab_check_", ignore_cleanup_errors=True)
        return self

    def __exit__(self, error_type: type | None, error: object, traceback: TracebackType | None) -> None:
        if error_type:  # After an interrupt, a worker may still be executing a request.
            self.preload_futures.clear()
            close_workers()
        for hash_seed, future in self.preload_futures.items():
            # A worker that is still preloading was not used, and must not delay the next check.
            if hash_seed not in PERSISTENT_HASH_SEEDS or not future.done():
                _pools[hash_seed].close()
        self.scratch.cleanup()

    def get_variations(self, data: Any) -> list[Variation]:
        """Return the variations under which the submission runs on `data`, the baseline first."""
        return self.kind.variations(self.submission.names, data)

    def start_workers(self, variations: Iterable[Variation]) -> None:
        """Start a worker for each hash seed in `variations`, so that they load concurrently."""
        for variation in variations:
            if (seed := variation.hash_seed) not in self.preload_futures:
                self.preload_futures[seed] = _submit_to_worker(
                    seed,
                    worker.preload_modules,
                    self.serialized_kind,
                    self.submission.code,
                    self.submission.imports,
                )

    def run(self, data: Any, variation: Variation, traces_calls: bool = False) -> Outcome:
        """Return the outcome of `data` under `variation`. With `traces_calls`, it lists the calls made."""
        submission, hash_seed = self.submission, variation.hash_seed
        seconds = self.seconds * (4 if traces_calls else 1)  # Call tracing slows the code down.
        request = worker.SandboxRequest(
            self.serialized_kind,
            submission.code,
            submission.sources,
            submission.cell_names,
            (self.serializer or RecordSerializer()).dumps(data),
            serialize_closure(variation.settings, RecordSerializer()),
            variation.seed,
            self.scratch.name,
            seconds,
            traces_calls,
            keep_objects=self.serializer is not None,
        )
        try:
            self.start_workers([variation])
            self._wait_for_result(self.preload_futures[hash_seed], PRELOAD_TIMEOUT_SECONDS)
            response = self._wait_for_result(
                _submit_to_worker(hash_seed, worker.execute_request, request), seconds * TIMEOUT_MULTIPLIER
            )
        except LimitExceededError as error:
            response = worker.SandboxResponse(cause=error.args[0], error=error.args[1])
        if response.cause in STOP_CAUSES:  # The interrupt may have left the worker's state inconsistent.
            _pools[hash_seed].close()
            del self.preload_futures[hash_seed]
        run_path = Path(self.scratch.name, worker.RUN_FILE)
        saved_path = run_path.rename(run_path.with_stem(uuid.uuid4().hex)) if run_path.exists() else None
        if self.serializer and response.objects:
            result = self.serializer.loads(response.objects)
        else:
            result = archive.decode_value(json.loads(response.result))
        return Outcome(
            result,
            saved_path,
            response.cause,
            response.error,
            response.printed,
            response.calls,
            response.written_files,
            response.error_code,
        )

    def _wait_for_result(self, future: Future[Any], seconds: float) -> Any:
        monitor = ResourceMonitor(seconds, self.megabytes)
        while not wait([future], SAMPLE_INTERVAL_SECONDS).done:
            monitor.sample_usage(getattr(future, "pid", None))
            if monitor.is_out_of_time():
                raise LimitExceededError(
                    "OutOfTime", f"It had not ended after {seconds:g} s, and was killed."
                )
            if monitor.is_out_of_memory():
                raise LimitExceededError(
                    "OutOfMemory", f"It took over {self.megabytes:g} MB, and was killed."
                )
        try:
            return future.result()
        except WorkerDied as error:
            raise LimitExceededError("WorkerDied", f"The run ended because {error}.") from None


class LimitExceededError(Exception):
    """The worker exceeded a limit or died. The arguments are one of `STOP_CAUSES` and a message."""
