"""The call site of an operator in the user's program, and errors that are located at it."""

import reprlib
import sys
import traceback
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

from mrlab.errors import Error, ShapeError, SourceLine
from mrlab.runtime.task_failure import format_source_lines
from mrlab.serialization.user_code import is_user_file


class UnsupportedError(Error, NotImplementedError):
    """The program uses a part of PySpark that mrlab does not implement."""


class EmptyError(Error, ValueError):
    """An action requires at least one record, and the RDD is empty."""


@dataclass(frozen=True)
class CallSite:
    """The name of a public method, such as `reduceByKey`, and the user's source line that called it."""

    operator: str
    line: SourceLine | None

    @classmethod
    def capture(cls) -> CallSite:
        """Return the call site of the current call into this package.

        `operator` is the function name of the outermost consecutive stack frame in this package, so renaming
        a public method changes traces. `line` is the innermost line of user code outside it.
        """
        frames = list(traceback.walk_stack(sys._getframe()))
        caller_index = next(
            i
            for i, (frame, _) in enumerate(frames)
            if not _is_dataflow_module(frame.f_globals.get("__name__", ""))
        )
        lines = ((frame.f_code.co_filename, line_number) for frame, line_number in frames[caller_index:])
        name = frames[caller_index - 1][0].f_code.co_name
        return cls(name, next((line for line in lines if is_user_file(line[0])), None))

    def make_error[E: Error](self, error_type: type[E], message: str, hint: str = "", *, code: str = "") -> E:
        """Return an `error_type` with `message`, `hint` and `code`, located here. Call it in the driver."""
        return self.attach_location(error_type(message, hint=hint, code=code))

    def attach_location[E: Error](self, error: E) -> E:
        """Set the `location` of `error` to this line and show its source text. Call it in the driver."""
        error.location = self.line
        error.details = (*format_source_lines([self.line] if self.line else []), *error.details)
        return error

    def set_error_location[E: Error](self, error: E) -> E:
        """Set the `location` of `error` and return it. Call it in a task: the driver adds the source text."""
        error.location = self.line
        return error

    @contextmanager
    def attach_call_site(self) -> Iterator[None]:
        """Locate at this call site any `Error` without a location that the `with` block raises."""
        try:
            yield
        except Error as error:
            if error.code == "list-as-key" and not error.location:
                error.hint += " Or, if each item should be a key, use flatMap instead of map."
            error.location = error.location or self.line
            raise

    def validate_pair(self, record: Any) -> tuple[Any, Any]:
        """Return `record` as a (key, value) tuple.

        Raises `ShapeError` unless it is a sequence of length 2. A two-letter string would unpack, but is
        rejected.
        """
        is_sequence = isinstance(record, (tuple, list)) or getattr(record, "ndim", 0) == 1
        if is_sequence and len(record) == 2:
            return record[0], record[1]
        if isinstance(record, (list, Iterator)):
            code = "map-for-flatmap"
            hint = "If each of its items should be a record, use flatMap instead of map."
        elif is_sequence:
            code = "three-field-record"
            hint = "Try packing all but the key into the value:  .map(lambda row: (row[0], row[1:]))"
        elif record is None:
            code, hint = "not-a-pair", "Check that the preceding function has a return statement."
        else:
            code = "not-a-pair"
            hint = (
                "Try making pairs first, for example:  .map(lambda word: (word, 1))\n"
                "A pair that is returned to flatMap becomes two records."
            )
        description = f"a {type(record).__name__}" if isinstance(record, Iterator) else reprlib.repr(record)
        message = f"{self.operator} needs (key, value) pairs, but it was given {description}."
        raise self.set_error_location(ShapeError(message, hint=hint, code=code))

    def validate_row(self, record: Any, min_length: int = 2) -> Any:
        """Return `record` if it is a sequence of at least `min_length` fields, or raise `ShapeError`.

        As in PySpark, operators that index a record accept more than two fields.
        """
        is_sequence = isinstance(record, (tuple, list)) or getattr(record, "ndim", 0) == 1
        return record if is_sequence and len(record) >= min_length else self.validate_pair(record)

    def validate_pairs(self, records: list[Any]) -> list[Any]:
        """Return `records` as (key, value) tuples. Raises as `validate_pair` does."""
        if set(map(type, records)) == {tuple} and set(map(len, records)) == {2}:
            return records
        return list(map(self.validate_pair, records))


def make_driver_error[E: Error](error_type: type[E], message: str, hint: str = "", *, code: str = "") -> E:
    """Return an `error_type` with `message`, `hint` and `code`, located at the user's current call."""
    return CallSite.capture().make_error(error_type, message, hint, code=code)


def make_unsupported_error(name: str, reason: str) -> UnsupportedError:
    """Return the error that explains, with `reason`, that the PySpark feature `name` is not implemented."""
    return make_driver_error(UnsupportedError, f"mrlab does not support {name}: {reason}.")


def _is_dataflow_module(module: str) -> bool:
    # `dataflow.two_ways` builds RDDs from the user's functions, so their call site is its caller.
    return module.startswith("mrlab.dataflow") or module in ("functools", "mrlab.comparisons.materialization")
