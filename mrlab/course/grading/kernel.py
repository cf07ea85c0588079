"""Run a notebook's cells in a dedicated kernel. A cell that hangs or kills the kernel is skipped."""

import os
import queue
import re
import subprocess
import tempfile
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from jupyter_client.kernelspec import KernelSpecManager
from jupyter_client.manager import KernelManager

from mrlab.course.grading.recording import SUBMISSION_DIRECTORY_VARIABLE, collect_submissions
from mrlab.course.running.limits import SAMPLE_INTERVAL_SECONDS, ResourceMonitor
from mrlab.course.running.submission import Submission
from mrlab.errors import Error
from mrlab.processes import kill_process_tree

STARTUP_TIMEOUT_SECONDS = 120.0
INTERRUPT_TIMEOUT_SECONDS = 3.0
# Skip displaying each cell's last value, and seed `random` so that grades are reproducible.
PREAMBLE = "get_ipython().ast_node_interactivity = 'none'; __import__('random').seed(0)"


@dataclass(frozen=True)
class Limits:
    cell_seconds: float = 30.0
    seconds: float = 300.0  # for all the notebooks of one submission
    megabytes: float = 2048.0


@dataclass
class NotebookResult:
    """The submissions and errors of one notebook. Code cells are numbered from 1."""

    submissions: list[tuple[int, str, Submission]] = field(default_factory=list)  # cell, exercise, answer
    cell_errors: dict[int, str] = field(default_factory=dict)
    seconds: float = 0.0  # used by all cells


class KernelLostError(Error):
    """The kernel died, or had to be killed."""


def run_cells(cells: list[str], working_directory: Path, limits: Limits, seconds: float) -> NotebookResult:
    """Run `cells` in `working_directory` under `limits`, for at most `seconds` in total."""
    result, skipped = NotebookResult(), set[int]()
    while True:
        with (
            tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as private_directory,
            Kernel(working_directory, Path(private_directory), limits) as kernel,
        ):
            for number, source in enumerate(cells, 1):
                if number in skipped:
                    continue
                if (remaining_seconds := seconds - result.seconds) <= 0:
                    reason = f"was not run: the submission's {limits.seconds:g} s were used up"
                    result.cell_errors = (
                        dict.fromkeys(range(number, len(cells) + 1), reason) | result.cell_errors
                    )
                    return result
                try:
                    if cell_error := kernel.run_cell(source, min(remaining_seconds, limits.cell_seconds)):
                        result.cell_errors.setdefault(number, cell_error)
                except KernelLostError as error:
                    result.cell_errors[number] = str(error)
                    skipped.add(number)
                    break  # Restart without this cell, to restore the earlier cells' definitions.
                finally:
                    result.seconds += kernel.monitor.used_seconds
                    result.submissions += [
                        (number, *submission)
                        for submission in collect_submissions(kernel.submission_directory)
                    ]
            else:
                return result


class Kernel:
    """A Jupyter kernel in `working_directory`, with its own files in `private_directory`."""

    def __init__(self, working_directory: Path, private_directory: Path, limits: Limits) -> None:
        self.working_directory, self.private_directory, self.limits, self.submission_directory = (
            working_directory,
            private_directory,
            limits,
            private_directory / "inbox",
        )
        # With no directories to search, "python3" is this interpreter, whatever is installed.
        specs = KernelSpecManager(kernel_dirs=[])
        self.manager = KernelManager(
            kernel_spec_manager=specs, connection_file=str(private_directory / "kernel.json")
        )
        if os.name == "posix":  # IPC avoids port conflicts, and exposes no TCP port.
            self.manager.transport, self.manager.ip = "ipc", str(private_directory / "k")

    def __enter__(self) -> Kernel:
        self.submission_directory.mkdir()
        private = dict.fromkeys(("IPYTHONDIR", "TMPDIR"), str(self.private_directory))
        self.manager.start_kernel(
            cwd=str(self.working_directory),
            env=os.environ
            | private
            | {
                SUBMISSION_DIRECTORY_VARIABLE: str(self.submission_directory),
                "PYTHONHASHSEED": "0",
                "MPLBACKEND": "agg",
            },
            extra_arguments=["--HistoryManager.enabled=False"],
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
        )
        self.pid: int = self.manager.provisioner.pid  # type: ignore[union-attr]
        self.client = self.manager.client()
        self.client.start_channels(iopub=False, stdin=False, hb=False, control=False)
        try:
            self.run_cell(PREAMBLE, STARTUP_TIMEOUT_SECONDS, store_history=False)
        except KernelLostError as error:
            self.__exit__()
            raise Error(f"No kernel could be started: its first statement {error}.") from None
        return self

    def __exit__(self, *_: object) -> None:
        kill_process_tree(self.pid)
        self.client.stop_channels()
        self.manager.shutdown_kernel(now=True)

    def run_cell(self, source: str, seconds: float, store_history: bool = True) -> str | None:
        """Execute `source` for up to `seconds`. Returns None, or an error phrase that can follow "Cell 3".

        `store_history` increments the execution count. Raises `KernelLostError` if the kernel is unusable.
        """
        self.monitor = ResourceMonitor(seconds, self.limits.megabytes)
        self.client.execute(source, store_history=store_history, allow_stdin=False, stop_on_error=False)
        if (reply := self._wait_for_reply(self.monitor)) is None:
            self.manager.interrupt_kernel()
            timeout_message = f"was stopped after {seconds:.3g} s"
            if (
                self._wait_for_reply(ResourceMonitor(INTERRUPT_TIMEOUT_SECONDS, self.limits.megabytes))
                is None
            ):
                raise KernelLostError(timeout_message)
            return timeout_message
        if reply.get("ename") == "StdinNotImplementedError":
            return "calls input(), but the kernel has no standard input"
        if reply["status"] == "ok":
            return None
        message = re.sub(r"\d+\.py, ", "", str(reply.get("evalue")))  # a cell's temporary file
        return f"raised {reply.get('ename')}: {message[:300]}"

    def _wait_for_reply(self, monitor: ResourceMonitor) -> dict[str, object] | None:
        while not monitor.is_out_of_time():
            with suppress(queue.Empty):
                reply = self.client.get_shell_msg(timeout=2 * SAMPLE_INTERVAL_SECONDS)["content"]
                if any(item.get("source") == "ask_exit" for item in reply.get("payload", [])):
                    raise KernelLostError("shut the kernel down")
                return dict(reply)
            if not self.manager.is_alive():
                raise KernelLostError("killed the kernel")
            monitor.sample_usage(self.pid)
            if monitor.is_out_of_memory():
                raise KernelLostError(f"took more than {monitor.megabytes:g} MB")
        return None
