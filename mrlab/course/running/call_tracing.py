"""Record the functions that a learner's code calls at run time, so that an alias cannot hide one."""

import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from types import CodeType, FrameType, FunctionType
from typing import Any

from mrlab.serialization.user_code import is_user_file


@contextmanager
def trace_calls(calls: list[str], submitted_parts: Iterable[Any]) -> Iterator[None]:
    """Append dotted names, such as "statistics.mean", to `calls`, including those of `submitted_parts`."""
    called_names = {
        get_qualified_name(getattr(part, "func", part)) for part in submitted_parts if callable(part)
    }

    def record_call(frame: FrameType, event: str, called: Any) -> None:
        if event == "c_call" and _is_user_frame(frame):
            called_names.add(get_qualified_name(called))
        elif event == "call" and frame.f_back and _is_user_frame(frame.f_back):
            called_names.add(_get_code_name(frame.f_globals.get("__name__"), frame.f_code))

    sys.setprofile(record_call)
    try:
        yield
    finally:
        sys.setprofile(None)
        calls += sorted(called_names)


def _get_code_name(module: str | None, code: CodeType) -> str:
    return f"{module}.{code.co_qualname}" + (f":{code.co_firstlineno}" if code.co_name == "<lambda>" else "")


def get_qualified_name(function: Any) -> str:
    """Return the dotted name of `function`. A lambda's name includes its line number."""
    if isinstance(function, FunctionType):
        return _get_code_name(function.__module__, function.__code__)
    name = getattr(function, "__qualname__", type(function).__qualname__)
    return f"{getattr(function, '__module__', None) or 'builtins'}.{name}"


def find_forbidden_call(calls: Iterable[str], forbidden: Iterable[str]) -> str | None:
    """Return the first of `calls` that is in or under a `forbidden` name, ignoring the learner's own.

    >>> find_forbidden_call(["builtins.len", "statistics.fmean"], ["sorted", "statistics"])
    'statistics.fmean'
    >>> find_forbidden_call(["__main__.sorted"], ["sorted"])
    """
    patterns = [f".{name}." for name in forbidden]
    for call in calls:
        if not call.startswith("__main__.") and any(pattern in f".{call}." for pattern in patterns):
            name = call.removeprefix("builtins.").removesuffix(".__init__")
            return name.rpartition(".")[2] if name.startswith("mrlab.") else name
    return None


def _is_user_frame(frame: FrameType) -> bool:
    return is_user_file(frame.f_code.co_filename)
