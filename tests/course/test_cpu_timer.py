"""The CPU time limit, with `signal.setitimer` and without it, as on Windows."""

import re
import signal
import time

import pytest

from mrlab.course.kinds.base import Function
from mrlab.course.running.worker import SandboxRequest, execute_request
from mrlab.serialization.closure_serializer import serialize_closure
from mrlab.serialization.record_serializer import RecordSerializer


@pytest.fixture(autouse=True, params=["setitimer", "no-setitimer"])
def select_timer(request, monkeypatch):
    monkeypatch.setattr("tempfile.tempdir", None)  # run_trial assigns it.
    if request.param == "no-setitimer":
        monkeypatch.delattr(signal, "setitimer", raising=False)


def run_function(function, directory, seconds):
    serializer = RecordSerializer()
    kind, code, settings = (
        serialize_closure(parts, serializer) for parts in ({"kind": Function()}, {"function": function}, {})
    )
    return execute_request(
        SandboxRequest(
            kind, code, {}, {}, serializer.dumps([]), settings, 0, str(directory), seconds, False, False
        )
    )


def test_slow_loop_is_stopped_at_its_line(tmp_path):
    def loop_forever():
        deadline = time.process_time() + 2
        while time.process_time() < deadline:
            pass

    report = run_function(loop_forever, tmp_path, 0.05)
    assert report.cause == "OutOfTime"
    assert "test_cpu_timer.py" in report.error


def test_slow_call_that_holds_the_gil_times_out(tmp_path):
    assert run_function(lambda: re.match("(a+)+b", "a" * 23), tmp_path, 0.02).cause == "OutOfTime"


def test_sleep_is_not_counted_and_signal_handler_is_restored(tmp_path):
    handler = signal.getsignal(signal.SIGTERM)
    report = run_function(lambda: time.sleep(0.4) or 7, tmp_path, 0.3)
    assert (report.cause, report.result, signal.getsignal(signal.SIGTERM)) == ("", "7", handler)
