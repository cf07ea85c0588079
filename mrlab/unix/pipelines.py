"""A pipeline of concurrent processes. A thread copies each pipe's data, and records it."""

import os
import re
import shlex
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Generator, Iterable
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import ExitStack, suppress
from dataclasses import dataclass, field
from functools import partial
from itertools import pairwise
from typing import IO, Any

from mrlab.display import render_html
from mrlab.errors import Error, InputError, UsageError
from mrlab.processes import kill_process_tree
from mrlab.storage.formats.text import read_chunks
from mrlab.storage.globbing import find_files
from mrlab.storage.iterables import limit_iterable
from mrlab.streaming.keys import to_bytes, to_text
from mrlab.streaming.pipe_process import CHUNK
from mrlab.trace.reports.unix import LogCheckReport, PipelineReport, StageReport
from mrlab.unix import stand_ins
from mrlab.validation import validate_choice, validate_number

type Chunks = Generator[bytes]
MAX_RETAINED_BYTES = 16_000_000  # of each stage's output
QUOTED = re.compile(r"""'[^']*'|"(?:\\.|[^"\\])*"|\\.""", re.DOTALL)


class PipelineError(Error):
    """A stage of a pipeline failed, or did not end."""


@dataclass
class Stage:
    """What one program printed. Times are seconds on the wall clock since the pipeline started."""

    command: str
    count: int = 0  # of lines
    size: int = 0
    first_output: float | None = None
    last_output: float | None = None
    cut_off: bool = False  # the next stage had stopped reading, and this one was not let finish
    stderr: str = ""
    retained: bytearray = field(default_factory=bytearray, repr=False)

    def head(self, lines: int) -> list[str]:
        return [to_text(bytes(line)) for line in self.retained.split(b"\n", lines)[: min(lines, self.count)]]

    @property
    def lines(self) -> list[str]:
        if self.size > len(self.retained):
            raise PipelineError(
                f"`{self.command}` printed {self.size:,} bytes, and only the first "
                f"{MAX_RETAINED_BYTES:,} are kept.",
                hint="Look at .head(100), or end the pipeline with head or wc -l.",
            )
        return self.head(self.count)

    def build_report(self) -> StageReport:
        first, last = self.first_output, self.last_output
        interval = None if first is None or last is None else (first, last)
        return StageReport(
            self.command, self.count, self.size, interval, self.cut_off, self.stderr, self.head
        )


@dataclass
class Pipeline:
    """`stages[0]` is the input, so `stages[n]` is what you would see on cutting the pipe after n programs."""

    stages: list[Stage]
    real_tools: bool
    seconds: float
    log_check: LogCheckReport | None = None

    @property
    def output(self) -> list[str]:
        return self.stages[-1].lines

    def __repr__(self) -> str:
        rows = [f"{stage.count:>9,} lines  {stage.command}" for stage in self.stages]
        return "\n".join([*rows, "", *self.stages[-1].head(10)])

    def _repr_html_(self) -> str:
        stages = [stage.build_report() for stage in self.stages]
        return render_html(PipelineReport(stages, self.real_tools, self.log_check))


def has_tools() -> bool:
    """Windows has a sort of its own, which is another program altogether, so it needs all three."""
    return all(map(shutil.which, ("awk", "sort", "uniq")))


def uses_real_tools(tools: str) -> bool:
    validate_choice("tools", tools, ("auto", "real", "python"))
    return tools == "real" or (tools == "auto" and has_tools())


def resolve_program(words: list[str], real: bool) -> list[str]:
    if not real and words[0] in stand_ins.TOOLS:
        return [sys.executable, "-I", "-S", stand_ins.__file__, *words]
    if program := shutil.which(words[0]):
        return [program, *words[1:]]
    known = "" if real else f" Python stands in only for {', '.join(stand_ins.TOOLS)}."
    raise InputError(f"There is no program named {words[0]} on this machine's PATH.{known}")


def split_stages(command: str) -> list[str]:
    """
    >>> split_stages("grep -E 'a|b' | wc -l")
    ["grep -E 'a|b'", 'wc -l']
    """
    if not isinstance(command, str):
        raise UsageError(f'A pipeline is a string, such as "sort | uniq -c", not {command!r}.')
    command = command.replace("\\\n", " ")
    bare = QUOTED.sub(lambda quoted: "_" * len(quoted[0]), command)
    if special := re.search(r"[<>;&`]|\$\(", bare):
        raise UsageError(
            f"The pipeline has an unquoted {special[0]}, which needs a shell.",
            hint="Here only | and quotes are special. Pass a file as input=, and take the result from "
            ".output.",
        )
    edges = [-1, *(bar.start() for bar in re.finditer(r"\|", bare)), len(command)]
    stages = [command[start + 1 : end].strip() for start, end in pairwise(edges)]
    if not all(stages):
        raise UsageError(
            f"The pipeline `{command}` has an empty stage. Put a program on both sides of each |."
        )
    return stages


def read_input_chunks(input: Any) -> Chunks:
    """Read a file, directory, glob or list of lines. Files are decompressed, and end with a newline."""
    if isinstance(input, (str, os.PathLike)):
        files = find_files(os.fsdecode(input))
        chunks = (chunk.data for file in files for chunk in read_chunks(file, 0, file.size, "latin-1"))
        return (data if data.endswith((b"\n", b"\r")) else data + b"\n" for data in chunks)
    lines = list(limit_iterable(input)) if isinstance(input, Iterable) else [input]
    if not all(isinstance(line, str) for line in lines):
        raise UsageError("A pipeline's input must be a path or a list of lines, each a string.")
    batches = (lines[start : start + 500] for start in range(0, len(lines), 500))
    return (to_bytes("".join(line.removesuffix("\n") + "\n" for line in part)) for part in batches)


def copy_pipe(source: Chunks, stage: Stage, sink: IO[bytes] | None, start_time: float) -> None:
    """Copy one program's output to the next. If that stops reading, continue up to the retention limit."""
    ended = True
    try:
        for data in source:
            stage.last_output = time.perf_counter() - start_time
            stage.first_output = stage.first_output or stage.last_output
            stage.retained += data[: max(0, MAX_RETAINED_BYTES - stage.size)]
            stage.size, stage.count = stage.size + len(data), stage.count + data.count(b"\n")
            ended = data.endswith(b"\n")
            try:
                if sink:
                    sink.write(data)
                    sink.flush()
            except OSError:
                if stage.size > MAX_RETAINED_BYTES:
                    stage.cut_off = True
                    break
        stage.count += not ended
    finally:
        source.close()
        if sink:
            with suppress(OSError):
                sink.close()


def read_all(stream: IO[bytes]) -> Chunks:
    with stream:
        yield from iter(partial(os.read, stream.fileno(), CHUNK), b"")


def pipeline(command: str, input: Any = (), *, tools: str = "auto", timeout: float = 60) -> Pipeline:
    """Run programs joined by |, and keep what each of them printed.

    >>> pipeline("sort | uniq", ["tea", "jam", "tea"]).output
    ['jam', 'tea']

    input    for the first program's stdin: a file, directory or glob, or a list of lines
    tools    "real", "python" for the stand-ins, or "auto" for the real ones if the machine has them
    timeout  seconds, after which every stage is stopped
    """
    commands, real, timeout = (
        split_stages(command),
        uses_real_tools(tools),
        validate_number("timeout", timeout, 0),
    )
    programs = [resolve_program(split_words(text), real) for text in commands]
    source = read_input_chunks(input)
    name = (
        os.path.basename(input) or os.fspath(input) if isinstance(input, (str, os.PathLike)) else "the input"
    )
    stages = [Stage(text) for text in (name, *commands)]
    environment = os.environ | {"LC_ALL": "C"}  # sort by bytes, as Hadoop does, whatever the user's language
    with ExitStack() as stack:
        taps = stack.enter_context(ThreadPoolExecutor(len(stages)))
        logs = [stack.enter_context(tempfile.TemporaryFile()) for _ in programs]
        start_time, processes = time.perf_counter(), list[Any]()
        stack.callback(_stop_processes, processes)
        for words, log in zip(programs, logs, strict=True):
            pipe = subprocess.PIPE
            try:
                processes.append(
                    subprocess.Popen(words, stdin=pipe, stdout=pipe, stderr=log, env=environment)
                )
            except OSError as error:
                raise InputError(f"{words[0]} cannot start: {error.strerror}.") from None
        sources = [source, *(read_all(process.stdout) for process in processes)]
        sinks = [*(process.stdin for process in processes), None]
        copying = [
            taps.submit(copy_pipe, *arguments, start_time)
            for arguments in zip(sources, stages, sinks, strict=True)
        ]
        if wait(copying, timeout).not_done:
            raise PipelineError(
                f"`{command}` had not ended after {timeout:g} s, and was stopped. See timeout=."
            )
        for copy in copying:
            copy.result()
        for stage, process, log in zip(stages[1:], processes, logs, strict=True):
            with suppress(subprocess.TimeoutExpired):
                process.wait(start_time + timeout - time.perf_counter())
            log.seek(0)
            stage.stderr = log.read(2000).decode(errors="replace").strip()
            _check_exit_status(stage, process.returncode)
        return Pipeline(stages, real, time.perf_counter() - start_time)


def _check_exit_status(stage: Stage, status: int | None) -> None:
    found_nothing = status == 1 and stage.command.startswith("grep ")
    if status != 0 and not (stage.cut_off or found_nothing):
        ending = "did not end" if status is None else f"exited with status {status}"
        raise PipelineError(f"`{stage.command}` {ending}.", details=(stage.stderr.rstrip(),))


def _stop_processes(processes: list[Any]) -> None:
    for process in processes:
        if process.poll() is None:
            kill_process_tree(process.pid)
        process.wait()


def split_words(text: str) -> list[str]:
    """Split one command as a shell does. On Windows a backslash is a path separator, and is kept."""
    try:
        return shlex.split(text.replace("\\", "\\\\") if os.name == "nt" else text)
    except ValueError as error:
        raise UsageError(f"The command `{text}` cannot be split into words: {error}.") from None
