"""Process-wide state that a job changes temporarily: output streams, random generators and GC thresholds.

Several threads may run jobs at once, so each change is either reference-counted or made under one lock.
"""

import gc
import io
import random
import sys
import threading
import traceback
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from functools import cache
from types import ModuleType
from typing import TextIO

PRINT_LIMIT = 4000  # characters from one attempt
RAISED_GC_THRESHOLD = 2_000_000

# Held while user code has this process's streams and generators. Reentrant: a task may itself run a job.
_user_code_lock = threading.RLock()
_capture_buffer: ContextVar[io.StringIO] = ContextVar("mrlab.capture_buffer")
_gc_lock = threading.Lock()
_saved_gc_thresholds: list[tuple[int, int, int]] = []  # one entry for each open `defer_garbage_collection`


class _OutputRouter(io.TextIOBase):
    """Sends a task's output to its capture buffer, and other threads' and a debugger's to `stream`."""

    def __init__(self, stream: TextIO, default_buffer: io.StringIO | None) -> None:
        self.stream, self.default_buffer = stream, default_buffer

    def write(self, text: str) -> int:
        buffer = _capture_buffer.get(self.default_buffer)
        if buffer is None or _is_debugger_output():
            return self.stream.write(text)
        buffer.write(text[: max(0, PRINT_LIMIT + 1 - buffer.tell())])
        return len(text)

    def flush(self) -> None:
        if _capture_buffer.get(self.default_buffer) is None:
            self.stream.flush()

    def close(self) -> None:
        """Leave `stream` open, and do not flush it when this object is collected."""


def _is_debugger_output() -> bool:
    """Return whether pdb is the caller. The stack is inspected only while a debugger or tracer is active."""
    if sys.gettrace() is None and sys.monitoring.get_tool(sys.monitoring.DEBUGGER_ID) is None:
        return False
    return any(frame.f_globals.get("__name__") == "bdb" for frame, _ in traceback.walk_stack(sys._getframe()))


@contextmanager
def capture_output(buffer: io.StringIO, all_threads: bool = False) -> Iterator[None]:
    """Write what the current context prints to `buffer`, up to one character past `PRINT_LIMIT`.

    Pass `all_threads=True` in a process that runs only tasks, where any other thread was started by one.
    """
    default_buffer = buffer if all_threads else None
    with _user_code_lock, _capture_buffer.set(buffer):
        streams = sys.stdout, sys.stderr
        sys.stdout, sys.stderr = (
            _OutputRouter(sys.stdout, default_buffer),
            _OutputRouter(sys.stderr, default_buffer),
        )
        try:
            yield
        finally:
            sys.stdout, sys.stderr = streams


def draw_job_seed() -> int:
    """Draw from the caller's `random`, waiting while another thread's task has it seeded."""
    with _user_code_lock:
        return random.getrandbits(64)


@contextmanager
def seed_global_generators(seed: int) -> Iterator[None]:
    """Seed `random`, and NumPy's global generator if it is imported. Restore both on exit."""
    numpy_random = sys.modules["numpy"].random if "numpy" in sys.modules else None
    with _user_code_lock:
        saved_state = random.getstate()
        random.seed(seed)
        if numpy_random:
            saved_generator = numpy_random.get_bit_generator()
            numpy_random.set_bit_generator(_get_spare_generator(numpy_random))
            numpy_random.seed(seed)
        try:
            yield
        finally:
            random.setstate(saved_state)
            if numpy_random:
                numpy_random.set_bit_generator(saved_generator)


@cache
def _get_spare_generator(numpy_random: ModuleType) -> object:
    """Swapping NumPy's generator for a spare is many times faster than saving and restoring its state."""
    return numpy_random.MT19937()


@contextmanager
def defer_garbage_collection() -> Iterator[None]:
    """Raise the GC threshold: scanning the many live objects of buffers and traces doubles a job's time."""
    with _gc_lock:
        # A stack: whichever thread exits last pops the thresholds from before the first one entered.
        _saved_gc_thresholds.append(thresholds := gc.get_threshold())
        gc.set_threshold(RAISED_GC_THRESHOLD, *thresholds[1:])
    try:
        yield
    finally:
        with _gc_lock:
            gc.set_threshold(*_saved_gc_thresholds.pop())
