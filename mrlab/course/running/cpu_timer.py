"""Interrupt the main thread when the process has used a given amount of CPU time."""

import _thread
import signal
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from types import FrameType

POLL_INTERVAL_SECONDS = 0.02

type TimeoutHandler = Callable[[FrameType | None], None]


def limit_cpu_time(seconds: float, on_timeout: TimeoutHandler) -> AbstractContextManager[None]:
    """Call `on_timeout` in the main thread, with the interrupted frame. Time spent waiting is not counted."""
    use_timer = _use_interval_timer if hasattr(signal, "setitimer") else _use_watchdog_thread
    return use_timer(seconds, on_timeout)


@contextmanager
def _use_interval_timer(seconds: float, on_timeout: TimeoutHandler) -> Iterator[None]:
    signal.signal(signal.SIGPROF, lambda _, frame: on_timeout(frame))
    signal.setitimer(signal.ITIMER_PROF, seconds)
    try:
        yield
    finally:
        signal.setitimer(signal.ITIMER_PROF, 0)


@contextmanager
def _use_watchdog_thread(seconds: float, on_timeout: TimeoutHandler) -> Iterator[None]:
    """Windows has no `setitimer`, so a thread polls the CPU clock and simulates a signal."""
    deadline, finished = time.process_time() + seconds, threading.Event()

    def poll_cpu_time() -> None:
        while not finished.wait(POLL_INTERVAL_SECONDS):
            if time.process_time() > deadline:
                _thread.interrupt_main(signal.SIGTERM)
                return

    def handle_signal(_: int, frame: FrameType | None) -> None:
        if not finished.is_set():
            on_timeout(frame)

    previous_handler = signal.signal(signal.SIGTERM, handle_signal)
    watchdog = threading.Thread(target=poll_cpu_time, name="mrlab CPU timer", daemon=True)
    watchdog.start()
    try:
        yield
    finally:
        finished.set()
        watchdog.join()
        signal.signal(signal.SIGTERM, previous_handler)
    if time.process_time() > deadline:  # A C call that holds the GIL keeps the watchdog from running.
        on_timeout(None)
