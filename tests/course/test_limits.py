"""`ResourceMonitor`'s time accounting, with a fake clock and a fake process."""

from contextlib import nullcontext
from itertools import count
from types import SimpleNamespace

import psutil
import pytest

from mrlab.course.running import limits


@pytest.mark.parametrize(
    ("status", "cpu_fraction", "is_linux", "expected_seconds"),
    [
        (psutil.STATUS_RUNNING, 1, True, 9.9),
        (psutil.STATUS_RUNNING, 0.01, True, 0.099),
        (psutil.STATUS_SLEEPING, 0, True, 10),
        (psutil.STATUS_RUNNING, 0, False, 10),
    ],
)
def test_monitor_counts_cpu_and_sleep_time_but_not_run_queue_time(
    monkeypatch, status, cpu_fraction, is_linux, expected_seconds
):
    wall_clock, cpu_clock = count(0, 0.1), count(500, 0.1 * cpu_fraction)
    process = SimpleNamespace(
        oneshot=nullcontext,
        memory_info=lambda: SimpleNamespace(rss=0),
        cpu_times=lambda: (next(cpu_clock), 0, 0, 0),
        status=lambda: status,
    )
    monkeypatch.setattr(limits, "time", SimpleNamespace(monotonic=wall_clock.__next__))
    monkeypatch.setattr(limits, "get_process_tree", lambda pid: [process])
    monkeypatch.setattr(psutil, "LINUX", is_linux)
    monitor = limits.ResourceMonitor(seconds=1, megabytes=1)
    for _ in range(100):
        monitor.sample_usage(1)
    assert (monitor.used_seconds, monitor.is_out_of_time()) == (
        pytest.approx(expected_seconds),
        expected_seconds > 1,
    )
