"""Distinguish the user's code, which is pickled by value, from library code, which workers import."""

import inspect
import os
import sys
import sysconfig
from annotationlib import Format
from collections.abc import Callable
from functools import cache
from typing import Any

_LIBRARY_DIRECTORIES = (os.path.dirname(os.path.dirname(__file__)) + os.sep, sysconfig.get_path("stdlib"))


def is_library_code(definition: Any) -> bool:
    """Return whether a worker can import `definition`: a class, function, sentinel or type alias."""
    return is_module_attribute(definition) and not is_user_module(definition.__module__)


def is_module_attribute(definition: Any) -> bool:
    """Return whether `definition` has a qualified name in a module other than `__main__`."""
    is_local = "<" in getattr(definition, "__qualname__", "")
    return not is_local and definition.__module__ != "__main__"


def is_user_module(module_name: str) -> bool:
    """Return whether `module_name` is `__main__`, is not imported, or was loaded from a user's file."""
    module = sys.modules.get(module_name)
    if module is None or module_name == "__main__":
        return True
    path = getattr(module, "__file__", None) or ""
    return path.endswith(".py") and is_user_file(path)


@cache
def is_user_file(path: str) -> bool:
    """Return whether `path` is outside the standard library, mrlab and installed packages."""
    is_installed = "site-packages" in path or "dist-packages" in path
    return not (is_installed or path.startswith((*_LIBRARY_DIRECTORIES, "<frozen")))


def get_signature(function: Callable[..., Any]) -> inspect.Signature:
    """Return the signature of `function`, whose annotations may use names that are undefined at run time."""
    # A decorator's wrapper with parameters of its own may take other arguments than the function it wraps.
    code = getattr(function, "__code__", None)
    follow_wrapped = code is None or bool(code.co_flags & inspect.CO_VARARGS)
    return inspect.signature(function, follow_wrapped=follow_wrapped, annotation_format=Format.FORWARDREF)
