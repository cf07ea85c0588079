"""Two clocks over one event queue: the virtual clock jumps to the next callback, and the wall clock waits."""

import heapq
import itertools
import math
import queue
import time
from collections.abc import Callable

type Callback = Callable[[], None]


def round_time(seconds: float) -> float:
    """Round to microseconds, so that floating-point error cannot reorder events."""
    return round(seconds, 6)


class VirtualClock:
    def __init__(self) -> None:
        self.now = 0.0
        self.event_queue: list[tuple[float, int, Callback]] = []
        self.sequence_numbers = itertools.count()

    def schedule_callback(self, due_time: float, callback: Callback) -> None:
        heapq.heappush(
            self.event_queue, (max(self.now, round_time(due_time)), next(self.sequence_numbers), callback)
        )

    def advance_time(self) -> None:
        """Jump to the earliest due time, and run every callback that is due then."""
        self.now = self.event_queue[0][0]
        self.run_due_callbacks()

    def run_due_callbacks(self) -> None:
        while self.event_queue and self.event_queue[0][0] <= self.now:
            heapq.heappop(self.event_queue)[2]()


class WallClock(VirtualClock):
    def __init__(self) -> None:
        super().__init__()
        self.start_time = time.perf_counter()
        self.pending_callbacks: queue.SimpleQueue[Callback] = queue.SimpleQueue()

    def post_callback(self, callback: Callback) -> None:
        """Run `callback` in the driver's thread as soon as possible. Any thread may call this."""
        self.pending_callbacks.put(callback)

    def advance_time(self) -> None:
        until_next = self.event_queue[0][0] - self._read_clock() if self.event_queue else math.inf
        try:
            pending_callbacks = [self.pending_callbacks.get(timeout=max(0.0, min(until_next, 0.2)))]
        except queue.Empty:
            pending_callbacks = []
        self.now = self._read_clock()
        for callback in pending_callbacks:
            self.schedule_callback(self.now, callback)
        self.run_due_callbacks()

    def _read_clock(self) -> float:
        return round_time(time.perf_counter() - self.start_time)
