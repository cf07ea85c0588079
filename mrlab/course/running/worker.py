"""The sandbox's worker side: execute one run of a learner's code. It never receives the expected result."""

import json
import linecache
import random
import tempfile
import traceback
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, field
from importlib import import_module
from io import StringIO
from pathlib import Path
from types import FrameType

from mrlab.course.running.call_tracing import trace_calls
from mrlab.course.running.cpu_timer import limit_cpu_time
from mrlab.course.running.write_redirection import redirect_writes
from mrlab.errors import JobFailed
from mrlab.runtime.process_state import capture_output
from mrlab.runtime.task_failure import TaskFailure, cell_names
from mrlab.serialization.closure_serializer import deserialize_closure
from mrlab.serialization.user_code import is_user_file
from mrlab.trace import archive

RUN_FILE = "run.json"


@dataclass(frozen=True)
class SandboxRequest:
    kind: bytes  # serialized, as are `code`, `data` and `settings`
    code: bytes
    sources: dict[str, list[str]]
    cell_names: dict[str, str]
    data: bytes
    settings: bytes
    seed: int
    scratch_directory: str  # removed by the sandbox
    seconds: float
    traces_calls: bool
    keep_objects: bool


@dataclass
class SandboxResponse:
    """Plain values only, so that deserializing a response runs none of the learner's code."""

    result: str = "null"
    objects: bytes = b""
    cause: str = ""
    error: str = ""
    error_code: str = ""
    printed: str = ""
    calls: list[str] = field(default_factory=list)
    written_files: dict[str, list[str]] = field(default_factory=dict)


class OutOfTime(BaseException):
    """Not an `Exception`, so that neither the learner's `except` nor the engine's retries catch it."""


def preload_modules(kind: bytes, code: bytes, imports: list[str]) -> None:
    """Import `imports` and what `kind` and `code` need, so that importing does not count as run time."""
    with suppress(Exception):  # `execute_request` will raise the same error, and report it.
        deserialize_closure(kind)
        deserialize_closure(code)
    for module in imports:
        with suppress(Exception):
            import_module(module)


def execute_request(request: SandboxRequest) -> SandboxResponse:
    """Run `request`, and return its result or error. Its `Run` is saved as `RUN_FILE`."""
    response, printed, run = SandboxResponse(), StringIO(), None
    linecache.cache.update({file: (0, None, lines, file) for file, lines in request.sources.items()})
    cell_names.update(request.cell_names)
    tempfile.tempdir = request.scratch_directory  # so that a killed job leaks no files
    try:
        with capture_output(printed, all_threads=True), ExitStack() as stack:
            kind, (parts, serializer) = (
                deserialize_closure(request.kind)[0]["kind"],
                deserialize_closure(request.code),
            )
            data, settings = serializer.loads(request.data), deserialize_closure(request.settings)[0]
            stack.enter_context(redirect_writes(response.written_files, request.scratch_directory))
            stack.enter_context(_enforce_time_limit(request.seconds))
            if request.traces_calls:
                stack.enter_context(trace_calls(response.calls, parts.values()))
            random.seed(request.seed)
            result, run = kind.run(data, parts | settings)
            response.result = json.dumps(archive.encode_value(result))
            response.objects = serializer.dumps(result) if request.keep_objects else b""
    except JobFailed as failure:
        response.cause, response.error, run = failure.cause or "JobFailed", str(failure), failure.run
        response.error_code = failure.code
    except OutOfTime as timeout:
        response.cause, response.error = "OutOfTime", timeout.args[0].format_report()
    except (Exception, SystemExit) as error:
        task_failure = TaskFailure.from_exception(error)
        response.cause, response.error, response.error_code = (
            type(error).__name__,
            task_failure.format_report(),
            task_failure.code,
        )
    if run is not None:
        run.save(Path(request.scratch_directory, RUN_FILE))
    response.printed = printed.getvalue()
    return response


@contextmanager
def _enforce_time_limit(seconds: float) -> Iterator[None]:
    """Raise OutOfTime after `seconds` of CPU time. The sandbox kills code that cannot be interrupted."""

    def raise_timeout(frame: FrameType | None) -> None:
        lines = [(f.f_code.co_filename, n) for f, n in traceback.walk_stack(frame)] if frame else []
        user_lines = tuple(line for line in lines if is_user_file(line[0]) and line[0] != "<string>")
        message = f"It was still running after {seconds:g} s, and was stopped."
        raise OutOfTime(TaskFailure("OutOfTime", message, user_lines[:1], is_fatal=True))

    with limit_cpu_time(seconds, raise_timeout):
        yield
