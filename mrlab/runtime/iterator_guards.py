"""Detect user code that would silently lose records: a second pass, or a generator's return value."""

import ast
import inspect
import reprlib
import sys
from collections.abc import Generator, Iterable, Iterator
from functools import lru_cache
from itertools import chain, islice, takewhile
from types import FrameType
from typing import Any, Self

from mrlab.errors import ShapeError
from mrlab.serialization.syntax import find_function_node, walk_scope

# Code that uses all the names of one set reads a bounded slice, which may happen to reach the end.
_SLICING_NAMES = ({"islice"}, {"takewhile"}, {"zip", "range"}, {"iter", "next"})


class OnePassIterator(chain[Any]):
    """An iterator that raises ShapeError if a pass starts after an earlier pass exhausted it.

    Create it with `guard_iterator`. `__next__` is inherited, so no Python code runs per element.
    """

    __slots__ = ("description", "end_marker", "reader_scope")
    description: str
    end_marker: list[bool]  # non-empty once a non-empty source is exhausted
    reader_scope: tuple[tuple[str, ...], dict[str, Any]] | None  # of the last caller of `__iter__`

    def __iter__(self) -> Self:
        if self.end_marker and self.reader_scope and not _reads_slices(*self.reader_scope):
            raise ShapeError(
                f"The code started a second pass over {self.description}, which is a one-pass iterator "
                "that the first pass exhausted.",
                hint="Try computing everything in one loop, or storing the "
                "elements first if they fit in memory:  values = list(values)",
                code="values-read-twice",
            )
        frame: FrameType = sys._getframe(1)
        self.reader_scope = frame.f_code.co_names, frame.f_globals
        return self


def guard_iterator(elements: Iterable[Any], description: str) -> Iterator[Any]:
    """Wrap `elements` for user code. `description` names them in the error, as in "the partition".

    `next()` followed by a loop, reading in slices, and repeated passes over no elements are legal.
    Pass the result directly to the user's function: an intermediate iterator would hide its passes.
    """
    end_marker: list[bool] = []
    iterator: Any = OnePassIterator.from_iterable(_mark_end(iter(elements), end_marker))
    iterator.description, iterator.end_marker, iterator.reader_scope = description, end_marker, None
    return iterator  # type: ignore[no-any-return]


def _mark_end(elements: Iterator[Any], end_marker: list[bool]) -> Iterator[Iterable[Any]]:
    for first in elements:
        yield (first,)
        yield elements
        end_marker.append(True)
        return


def _reads_slices(names: tuple[str, ...], global_scope: dict[str, Any]) -> bool:
    if any(required.issubset(names) for required in _SLICING_NAMES):
        return True
    return any(global_scope.get(name) is islice or global_scope.get(name) is takewhile for name in names)


def guard_generator(generator: Generator[Any, Any, Any], description: str) -> Iterator[Any]:
    """Yield from `generator`, and raise ShapeError if it returns a value, which iteration would discard.

    `description` starts the message, as in "The reducer add". None, `[]` and `()` lose nothing and are legal.
    """
    value = yield from generator
    if value is not None and not (isinstance(value, (list, tuple)) and not value):
        error = ShapeError(
            f"{description} is a generator, so its return value {reprlib.repr(value)} would be discarded.",
            hint="Try yielding that too, with a bare `return` after it if the function should stop there.",
            code="returned-not-yielded",
        )
        if code := getattr(generator, "gi_code", None):
            error.location = code.co_filename, code.co_firstlineno
        raise error


def needs_generator_guard(function: Any) -> bool:
    """Return whether `function` is a generator function that may return a value.

    Call it in the driver: workers do not have the source of notebook cells.
    """
    if not inspect.isgeneratorfunction(function):
        return False
    definition = find_definition(function)
    return definition is None or bool(find_value_returns(definition))


def find_definition(function: Any) -> ast.FunctionDef | None:
    """Return the `def` statement of a function or method, or None if its source is unavailable."""
    node = find_function_node(function)
    return node if isinstance(node, ast.FunctionDef) else None


@lru_cache(maxsize=256)
def find_value_returns(definition: ast.FunctionDef) -> list[ast.Return]:
    """Return the function's own `return` statements, except `return` and `return None`."""
    return [
        node
        for node in walk_scope(definition)
        if isinstance(node, ast.Return)
        and node.value is not None
        and not (isinstance(node.value, ast.Constant) and node.value.value is None)
    ]
