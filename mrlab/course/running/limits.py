"""Monitor the time and memory that a process tree uses."""

import time
from contextlib import suppress

import psutil

from mrlab.processes import get_process_tree

MB = 1 << 20
SAMPLE_INTERVAL_SECONDS = 0.05
MAX_SAMPLE_GAP_SECONDS = 0.25  # A longer gap means that the monitor itself was descheduled.


class ResourceMonitor:
    """Tracks a process and its descendants against limits of `seconds` and `megabytes`.

    On Linux, time spent waiting for a core is not counted, so that machine load causes no timeout.
    """

    def __init__(self, seconds: float, megabytes: float) -> None:
        self.seconds, self.megabytes = seconds, megabytes
        self.used_seconds, self.rss_bytes = 0.0, 0
        self.last_sample_time = time.monotonic()
        self.last_cpu_seconds: float | None = None  # cumulative, at the last sample

    def sample_usage(self, pid: int | None) -> None:
        """Measure the memory of the tree at `pid`, and add its CPU or sleep time since the last sample."""
        cpu_seconds, is_runnable, self.rss_bytes = 0.0, False, 0
        for process in get_process_tree(pid) if pid else ():
            with suppress(psutil.Error), process.oneshot():
                self.rss_bytes += process.memory_info().rss
                cpu_seconds += sum(process.cpu_times()[:4])  # including terminated children
                is_runnable |= process.status() == psutil.STATUS_RUNNING
        now = time.monotonic()
        if not (is_runnable and psutil.LINUX):  # Elsewhere, sleeping processes report "running".
            self.used_seconds += min(now - self.last_sample_time, MAX_SAMPLE_GAP_SECONDS)
        elif self.last_cpu_seconds is not None:
            self.used_seconds += max(0, cpu_seconds - self.last_cpu_seconds)
        self.last_sample_time, self.last_cpu_seconds = now, cpu_seconds if pid else None

    def is_out_of_time(self) -> bool:
        return self.used_seconds > self.seconds

    def is_out_of_memory(self) -> bool:
        return self.rss_bytes > self.megabytes * MB
