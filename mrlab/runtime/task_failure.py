"""Describe an exception in a task: the user's source line, the input record and a hint."""

import errno
import linecache
import os
import re
import sys
import traceback
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

from mrlab.errors import Error, JobFailed, SourceLine
from mrlab.python_messages import PythonMessage
from mrlab.serialization.user_code import is_user_file
from mrlab.storage.inputs import make_write_error
from mrlab.validation import suggest_name

ONE_PASS_HINT = "Values arrive as a one-pass iterator. Try:  "
# The code and the hint for an exception that Python raised in user code.
DIAGNOSES = {
    PythonMessage.ITERATOR_HAS_NO_LENGTH: ("values-not-a-list", f"{ONE_PASS_HINT}values = list(values)"),
    PythonMessage.ITERATOR_NOT_SUBSCRIPTABLE: ("values-not-a-list", f"{ONE_PASS_HINT}next(values)"),
    PythonMessage.EMPTY_SEQUENCE: ("empty-sequence", ""),
}

# Display names by file name, for a process that runs notebook cells but has no IPython shell.
cell_names: dict[str, str] = {}


@dataclass(frozen=True)
class TaskFailure:
    """The fields of `Error` as plain values, because a user's exception may not be picklable."""

    cause: str  # the exception's class name
    message: str
    lines: tuple[SourceLine, ...] = ()  # the user's stack frames to display, outermost first
    input: str = ""
    hint: str = ""
    is_fatal: bool = False  # a violated rule or a full disk, which no retry can fix
    code: str = ""
    details: tuple[str, ...] = ()

    @classmethod
    def from_exception(
        cls,
        error: BaseException,
        input: str = "",
        yield_location: SourceLine | None = None,
        call_site: SourceLine | None = None,
    ) -> TaskFailure:
        if isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
            error, input, yield_location, call_site = make_write_error(error), "", None, None
        stop_iteration = error.__cause__ if isinstance(error, RuntimeError) else None
        if isinstance(stop_iteration, StopIteration):
            error = stop_iteration
        frames = traceback.walk_tb(error.__traceback__)
        lines = tuple((f.f_code.co_filename, n) for f, n in frames if is_user_file(f.f_code.co_filename))
        lines = lines[-3:] or ((call_site,) if call_site else ())
        cause = type(error).__name__
        if isinstance(error, Error):
            location = error.location or yield_location
            if error.location and error.details:  # the details already show the location
                lines = ()
            elif location and not lines:
                lines = (location,)
            return cls(cause, error.message, lines, input, error.hint, True, error.code, error.details)
        if error is stop_iteration:
            message = "next() was called on an iterator with nothing left"
            details, code, hint = list[str](), "", "Try giving it a default:  next(values, None)"
        else:
            message, *details = str(error)[:1000].split("\n")  # not an mrlab error, so it has no fields
            code, hint = next((DIAGNOSES[key] for key in DIAGNOSES if key.matches_error(error)), ("", ""))
        hint = "\n".join(getattr(error, "__notes__", ())) or hint or _suggest_attribute(error)
        return cls(cause, message, lines, input, hint, code=code, details=tuple(details))

    @property
    def headline(self) -> str:
        if self.is_fatal:
            return self.message
        return f"{self.cause}: {self.message}" if self.message else self.cause

    @property
    def summary(self) -> str:
        """The headline for the trace, without memory addresses, which differ between runs."""
        return re.sub(r" at 0x[0-9a-fA-F]+", "", self.headline)[:200]

    def to_error(self, extra_hint: str = "") -> JobFailed:
        """Return the error to raise. Call it in the driver, which has the source of notebook cells."""
        input_lines = [f"  Its input:  {self.input}"] if self.input else []
        return JobFailed(
            self.headline,
            cause=self.cause,
            hint="\n".join(filter(None, [self.hint.rstrip(), extra_hint])),
            code=self.code,
            location=self.lines[-1] if self.lines else None,
            details=(*self.details, *format_source_lines(self.lines), *input_lines),
        )

    def format_report(self) -> str:
        """Return the full text of `to_error()`."""
        return str(self.to_error()).rstrip()


def format_source_lines(lines: Iterable[SourceLine]) -> tuple[str, ...]:
    """Return one display line for each stack frame: its file, line number and source text."""
    return tuple(
        f"  {'which ran:' if index else 'Your code:'}  {format_source_name(file)}, line {line}:  "
        + linecache.getline(file, line).strip()
        for index, (file, line) in enumerate(lines)
    )


def _suggest_attribute(error: BaseException) -> str:
    if (
        type(error) is not AttributeError
        or not error.name
        or PythonMessage.NAME_SUGGESTION.matches_error(error)
    ):
        return ""
    suggestion = suggest_name(error.name, set(dir(error.obj)) - {error.name}, min_similarity=0.8)
    return f"Did you mean {suggestion!r}?" if suggestion else ""


def get_notebook_shell() -> Any:
    """Return this process's IPython shell, or None, without importing IPython."""
    return sys.modules["IPython"].get_ipython() if "IPython" in sys.modules else None


def format_source_name(file: str) -> str:
    """Return the base name of `file`, or the cell number if it is a notebook cell."""
    shell = get_notebook_shell()
    cell = shell and shell.compile.format_code_name(file)
    name = os.path.basename(file)
    return f"cell {cell[1].removeprefix('In')}" if cell else cell_names.get(name, name)
