"""mrlab's exceptions. Each states what happened and has a hint on what to try."""

from typing import Any

type SourceLine = tuple[str, int]  # file name and line number


class Error(Exception):
    """The base of all of mrlab's errors. The text is for display; code branches on the type or on `code`.

    message   what went wrong, in one line
    hint      what to try, or ""
    code      a stable identifier of the violated rule, such as "not-a-pair"; "" if the type is enough
    location  the user's file and line that caused the error, or None
    details   display lines between the message and the hint, such as a source excerpt
    """

    def __init__(
        self,
        message: str = "",
        *,
        hint: str = "",
        code: str = "",
        location: SourceLine | None = None,
        details: tuple[str, ...] = (),
    ) -> None:
        super().__init__(message)
        self.message, self.hint, self.code = message, hint, code
        self.location, self.details = location, details

    def __str__(self) -> str:
        return "\n".join(filter(None, [self.message, *self.details, self.hint]))

    def __reduce__(self) -> tuple[Any, ...]:
        # Bypass __init__, whose parameters differ between subclasses.
        return _allocate_error, (type(self), self.args), self.__dict__

    def _render_traceback_(self) -> list[str]:
        # IPython shows this in place of a traceback: the engine's frames would teach nothing.
        return [f"\x1b[1;31m{type(self).__name__}\x1b[0m: {self}"]


def _allocate_error(error_type: type[Error], args: tuple[Any, ...]) -> Error:
    error = error_type.__new__(error_type)
    error.args = args
    return error


class UsageError(Error, ValueError):
    """An argument is invalid, so no job was started."""


class InputError(Error):
    """An input is missing, or cannot be read as it was described."""

    path: str | None = None  # the missing path, if `code` is "dfs-path-not-found"


class OutputError(Error):
    """A result cannot be written where it was asked for."""


class ShapeError(Error):
    """A user function's parameters or results do not match its role in the job."""


class UnusableKeyError(Error):
    """A key cannot be hashed, ordered and compared alike on every machine."""


class ShippingError(Error):
    """A function or a record cannot be serialized for a worker."""


class JobFailed(Error):
    """The job started and was aborted. `run` holds its trace, and can be displayed.

    `cause` is the class name of the underlying error, such as "ShapeError" or "ZeroDivisionError".
    """

    def __init__(
        self,
        message: str,
        run: Any = None,
        cause: str = "",
        *,
        hint: str = "",
        code: str = "",
        location: SourceLine | None = None,
        details: tuple[str, ...] = (),
    ) -> None:
        super().__init__(message, hint=hint, code=code, location=location, details=details)
        self.run = run
        self.cause = cause
