"""One running program. All of its input is written, and then its output is read.

The output is buffered in a file. So neither process can block the other, memory use is bounded, and the
task's steps have the same order however the operating system schedules the two processes.
"""

import errno
import io
import os
import re
import signal
import subprocess
import tempfile
import threading
import time
from collections import Counter
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from functools import partial
from typing import IO

from mrlab.errors import InputError, OutputError
from mrlab.processes import kill_process_tree
from mrlab.runtime.task_context import MAX_COUNTERS
from mrlab.streaming.commands import Command
from mrlab.streaming.keys import to_bytes

CHUNK = 64 * 1024
MAX_OUTPUT_BYTES, MAX_OUTPUT_RATIO = 10**9, 1000  # a program may print this much, and so many times its input
LOG_LIMIT, TAIL_LIMIT = 5000, 500  # characters kept from the start of stderr, and from its end
COUNTER = re.compile(r"reporter:counter:([^,]*,[^,]*),\s*([-+]?\d{1,19})\s*")
STATUS = "reporter:status:"


class ScriptFailed(Exception):
    """A program failed. This is not an `mrlab.Error`, which would be fatal, so the task is retried."""


class StderrParser:
    """Parses a program's stderr into counters, a status and a log."""

    def __init__(self) -> None:
        self.counters: Counter[str] = Counter()
        self.status = self.log = self.tail = ""

    def parse_line(self, line: str) -> None:
        if counter := COUNTER.fullmatch(line):
            if counter[1] in self.counters or len(self.counters) <= MAX_COUNTERS:
                self.counters[counter[1]] += int(counter[2])
        elif line.startswith(STATUS):
            self.status = line.removeprefix(STATUS).strip()
        else:
            if line.startswith("reporter:counter:"):
                line = f"Ignored, since it is not reporter:counter:GROUP,NAME,INTEGER:  {line}"
            self.log += line[: LOG_LIMIT - len(self.log)]
            self.tail = (self.tail + line)[-TAIL_LIMIT:]


class IdentityPipe:
    """Behaves as a program that prints its input, without starting a process."""

    def __init__(self) -> None:
        self.output_file = tempfile.TemporaryFile()  # noqa: SIM115
        self.sink: IO[bytes] = self.output_file
        self.stderr = StderrParser()

    def write_input(self, text: str) -> None:
        self.sink.write(to_bytes(text))

    def wait_for_exit(self) -> str | None:
        """Close the input and wait for the program. Return the reason if it failed, or else None."""
        return None

    def read_output(self) -> Iterator[str]:
        """Yield the printed lines, in blocks of some thousands. LF, CRLF and CR all end a line."""
        self.output_file.seek(0)
        with io.TextIOWrapper(self.output_file, "utf-8", "surrogateescape") as text:
            while block := text.read(CHUNK) + text.readline():
                yield block.removesuffix("\n")

    def close(self) -> None:
        self.output_file.close()


class PipeProcess(IdentityPipe):
    def __init__(
        self, command: Command, directory: str, environment: Mapping[str, str], timeout: float, strict: bool
    ) -> None:
        super().__init__()
        self.timeout, self.strict = timeout, strict
        self.last_activity_time = time.monotonic()
        self.has_unread_input = self.has_timed_out = self.stopping = False
        self.command, self.input_bytes = command, 0
        self.output_error: Exception | None = None
        # Keep the read end open here too: data that remains in it after the exit was never read.
        reading, writing = os.pipe()
        self.source, self.sink = open(reading, "rb", 0), open(writing, "wb", CHUNK)  # noqa: SIM115
        pipe = subprocess.PIPE
        try:
            self.process = subprocess.Popen(
                command.words, stdin=self.source, stdout=pipe, stderr=pipe, cwd=directory, env=environment
            )
        except OSError as error:
            for stream in (self.source, self.sink, self.output_file):
                stream.close()
            hint = "A script needs a first line such as:  #!/usr/bin/env python3"
            raise InputError(
                f"The {command} cannot start: {error.strerror}.",
                hint=hint if error.errno == errno.ENOEXEC else "",
            ) from None
        self.copy_threads = [_start_thread(self._copy_stdout), _start_thread(self._read_stderr)]
        self.monitor_thread = _start_thread(self._monitor_process)

    def write_input(self, text: str) -> None:
        self.input_bytes += self.sink.write(to_bytes(text))
        self.last_activity_time = time.monotonic()

    def wait_for_exit(self) -> str | None:
        self.sink.close()
        self.monitor_thread.join()
        status = self.process.returncode
        if self.output_error:
            raise self.output_error
        if self.has_timed_out:
            return (
                f"neither read nor printed for {self.timeout:g} s (mapreduce.task.timeout), and was stopped"
            )
        if status < 0 and self.strict:
            return f"was killed by signal {-status} ({signal.strsignal(-status)})"
        if status == 1 and self.strict and not self.stderr.tail:
            return (
                "exited with status 1. If that only means that it found nothing, as it does for grep, "
                "set stream.non.zero.exit.is.failure=false"
            )
        if status and self.strict:
            return f"exited with status {status}"
        return "stopped reading before the end of its input" if self.has_unread_input else None

    def close(self) -> None:
        self._kill_process()
        with suppress(OSError):
            self.sink.close()
        self.monitor_thread.join()
        super().close()

    def _monitor_process(self) -> None:
        while any(pump.is_alive() for pump in self.copy_threads) or self.process.poll() is None:
            with suppress(subprocess.TimeoutExpired):
                for pump in self.copy_threads:
                    pump.join(0.05)
                self.process.wait(0.05)
            self.has_timed_out = 0 < self.timeout < time.monotonic() - self.last_activity_time
            if self.has_timed_out or self.output_error or self.stopping:
                self._kill_process()
                break
        self.process.wait()
        with self.source:
            while self.source.read(CHUNK):
                self.has_unread_input = True

    def _kill_process(self) -> None:
        self.stopping = True
        if self.process.poll() is None:
            kill_process_tree(self.process.pid)

    def _copy_stdout(self) -> None:
        assert self.process.stdout
        with self.process.stdout as stdout:
            try:
                for data in iter(partial(os.read, stdout.fileno(), CHUNK), b""):
                    if self.stopping:
                        return
                    self.output_file.write(data)
                    self.last_activity_time = time.monotonic()
                    if self.output_file.tell() > MAX_OUTPUT_BYTES + MAX_OUTPUT_RATIO * self.input_bytes:
                        raise OutputError(
                            f"The {self.command} printed over {MAX_OUTPUT_BYTES:,} bytes, and "
                            f"{MAX_OUTPUT_RATIO:,} times its input, so it was stopped.",
                            hint="Look for an endless loop.",
                        )
            except (OSError, OutputError) as error:
                self.output_error = error

    def _read_stderr(self) -> None:
        assert self.process.stderr
        with io.TextIOWrapper(self.process.stderr, "utf-8", "replace") as stderr:
            for line in iter(partial(stderr.readline, CHUNK), ""):
                self.stderr.parse_line(line)
                self.last_activity_time = time.monotonic()


def _start_thread(target: Callable[[], None]) -> threading.Thread:
    thread = threading.Thread(target=target, daemon=True)
    thread.start()
    return thread
