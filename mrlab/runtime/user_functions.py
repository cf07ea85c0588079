"""The user's mapper, combiner and reducer, whether each was written as a function or as a class."""

import ast
import inspect
import reprlib
from collections.abc import Callable, Iterable, Iterator
from types import FunctionType, GeneratorType, MethodType
from typing import Any

from mrlab.errors import ShapeError, UsageError
from mrlab.runtime.guards import (
    NO_GUARDS,
    NONE_RESULT_COUNTER,
    VALUE_RESULT_COUNTER,
    Guards,
    choose_guards,
    has_no_output,
    make_missing_output_error,
)
from mrlab.runtime.iterator_guards import find_definition, find_value_returns, guard_generator, guard_iterator
from mrlab.runtime.task_context import TaskContext, task
from mrlab.serialization.user_code import get_signature
from mrlab.shuffle.partitioners import hash_numbers_only

METHODS = {"mapper": ("map",), "combiner": ("combine", "reduce"), "reducer": ("reduce",)}
ARGUMENTS = {
    "mapper": ("record",),
    "combiner": ("key", "values"),
    "reducer": ("key", "values"),
    "partitioner": ("key", "reducers"),
    "sort_key": ("key",),
    "group_key": ("key",),
}


class UserFunction:
    """One attempt's mapper, combiner or reducer. `call` always returns an iterable."""

    def __init__(self, role: str, user_code: Any, needs_pairs: bool, guards: Guards) -> None:
        self.role, self.needs_pairs, self.guards = role, needs_pairs, guards
        method = _get_method_name(role, user_code)
        self.owner = (user_code() if isinstance(user_code, type) else user_code) if method else None
        self.function = getattr(self.owner, method) if method else user_code
        self.description = f"The {role} {get_function_name(self.function)}"
        self.values_description = f"the {role}'s values"
        self.result_counters: set[str] = set()
        # A generator function always returns an iterable, so it needs no validating wrapper.
        is_direct = inspect.isgeneratorfunction(self.function) and not guards.generator_return
        self.unguarded_call: Callable[..., Iterable[Any]] = (
            self.function if is_direct else self._call_and_validate
        )
        self.call: Callable[..., Iterable[Any]] = (
            self._call_with_guarded_values if guards.second_pass else self.unguarded_call
        )

    @classmethod
    def from_context(
        cls, context: TaskContext, role: str, needs_pairs: bool, label: str = ""
    ) -> UserFunction:
        """Load the function under `label or role`, with the guards that the driver chose for it."""
        guards = context.code.get("guards", {}).get(label or role, NO_GUARDS)
        return cls(role, context.labeled_functions[label or role], needs_pairs, guards)

    def _call_with_guarded_values(self, key: Any, values: Iterable[Any]) -> Iterable[Any]:
        return self.unguarded_call(key, guard_iterator(values, self.values_description))

    def call_hook(self, name: str) -> Iterator[Iterable[Any]]:
        """Runs `setup` or `cleanup` when iterated, if there is one. Either may yield output."""
        if method := getattr(self.owner, name, None):
            yield self._validate_result(method(), method)

    def _call_and_validate(self, *arguments: Any) -> Iterable[Any]:
        try:
            result = self.function(*arguments)
        except StopIteration as stop:  # the iterator that calls us would take it for the end of the input
            raise RuntimeError("StopIteration escaped") from stop
        if self.guards.missing_output:
            self._check_output(result)
        if type(result) is not list:
            return self._validate_result(result, self.function)
        if len(result) == 2 and len(arguments) == 2 and result[0] is arguments[0]:  # return [key, total]
            return self._validate_result(tuple(result), self.function)
        return result

    def _check_output(self, result: Any) -> None:
        if self.guards.missing_output == "job":
            counter = NONE_RESULT_COUNTER if result is None else VALUE_RESULT_COUNTER
            if counter not in self.result_counters:
                self.result_counters.add(counter)
                task().count(counter.format(self.role))
        elif result is None:
            description = f"{get_function_name(self.function)} has neither `yield` nor a `return` value"
            error = make_missing_output_error(self.role, description)
            error.location = self.function.__code__.co_filename, self.function.__code__.co_firstlineno
            raise error

    def _validate_result(self, result: Any, function: Any) -> Iterable[Any]:
        if result is None:
            return ()
        if type(result) is GeneratorType:  # A generator expression cannot return a value.
            return result if result.__name__ == "<genexpr>" else guard_generator(result, self.description)
        takes_any_tuple = self.role == "mapper" and not self.needs_pairs
        lone_pair = (
            isinstance(result, tuple)
            and not takes_any_tuple
            and not all(isinstance(x, (tuple, list)) for x in result)
        )
        if not (lone_pair or isinstance(result, (str, bytes, dict))) and isinstance(result, Iterable):
            return result
        what = "its result" if isinstance(result, tuple) or not self.needs_pairs else "a key and a value"
        advice = (
            "return result.items()" if isinstance(result, dict) else f"yield in place of return, with {what}"
        )
        error = ShapeError(
            f"The {self.role} {get_function_name(function)} returned {reprlib.repr(result)}, but a "
            f"{self.role} gives any number of results, so it must yield them or return a list of them.",
            hint=f"Try {advice}.",
            code="returned-not-yielded",
        )
        if code := getattr(function, "__code__", None):
            error.location = code.co_filename, code.co_firstlineno
        raise error


def check_arguments(role: str, user_code: Any) -> None:
    """Raise an error, before the job starts, if `user_code` cannot be called as its `role` requires."""
    method = _get_method_name(role, user_code)
    function = getattr(user_code, method) if method else user_code
    if not callable(function):
        called = " Pass the function itself, without calling it." if isinstance(user_code, Iterator) else ""
        raise UsageError(f"The {role} must be a function, not {reprlib.repr(user_code)}.{called}")
    if method and isinstance(user_code, type):
        if not accepts_arguments(user_code, 0):
            raise ShapeError(
                f"Each task makes its own {user_code.__name__}(), so the class can take no arguments.",
                hint=f"Try passing an instance, which each task gets a copy of:  "
                f"{role}={user_code.__name__}(...)",
            )
        function = (
            function.__get__(user_code)
            if type(inspect.getattr_static(user_code, method)) is FunctionType
            else function
        )
    elif isinstance(user_code, type) and role in METHODS and user_code.__module__ != "builtins":
        raise ShapeError(f"The {role} class {user_code.__name__} needs a method named {METHODS[role][0]}.")
    expected = ARGUMENTS[role]
    if not accepts_arguments(function, len(expected)):
        hint = (
            "The record's position is mrlab.task().offset."
            if role == "mapper" and accepts_arguments(function, 2)
            else ""
        )
        raise ShapeError(
            f"The {role} {get_function_name(user_code)} takes {get_signature(function)}, but a {role} is "
            "called with "
            f"{'one argument' if len(expected) == 1 else 'two arguments'}: ({', '.join(expected)}).",
            hint=hint,
            code="two-argument-mapper" if hint else "",
        )
    if inspect.isgeneratorfunction(function) and (line := _find_returned_pair_line(function)):
        raise ShapeError(
            f"The {role} {get_function_name(user_code)} yields, so what it returns on line {line} "
            "would be thrown away.",
            hint="Try yielding that too, with a bare `return` after it if the function should stop there.",
        )


def _find_returned_pair_line(generator: Any) -> int | None:
    """The line of a `return a, b` or `return [...]`, which Python allows in a generator and then ignores."""
    definition = find_definition(generator)
    for statement in find_value_returns(definition) if definition else ():
        if isinstance(statement.value, (ast.Tuple, ast.List)) and statement.value.elts:
            return statement.lineno
    return None


def get_guards(role: str, user_code: Any, requires_output: bool = True) -> Guards:
    """Choose the guards for a function, class or instance that passed `check_arguments`."""
    function = user_code
    if method := _get_method_name(role, user_code):
        function = getattr(user_code, method)
        if isinstance(user_code, type) and type(inspect.getattr_static(user_code, method)) is FunctionType:
            function = MethodType(function, user_code)
        # A class may accumulate in each call, and produce all its output in a hook.
        hooks = [getattr(user_code, name) for name in ("setup", "cleanup") if hasattr(user_code, name)]
        requires_output = requires_output and all(map(has_no_output, hooks))
    return choose_guards(function, role != "mapper", requires_output)


def forbid_unstable_hash(partitioner: Any) -> Any:
    """Return a copy of `partitioner` in which the built-in `hash` raises ShapeError on text."""
    if not isinstance(partitioner, FunctionType) or "hash" not in partitioner.__code__.co_names:
        return partitioner
    scope = {"hash": hash_numbers_only} | partitioner.__globals__
    guarded = FunctionType(
        partitioner.__code__, scope, None, partitioner.__defaults__, partitioner.__closure__
    )
    guarded.__kwdefaults__ = partitioner.__kwdefaults__
    return guarded


def get_function_name(function: Any) -> str:
    return str(getattr(getattr(function, "func", function), "__name__", type(function).__name__))


def _get_method_name(role: str, user_code: Any) -> str | None:
    if role not in METHODS or inspect.isroutine(user_code):
        return None
    if name := next((name for name in METHODS[role] if callable(getattr(user_code, name, None))), None):
        return name
    kind = user_code if isinstance(user_code, type) else type(user_code)
    return (
        "__call__"
        if any(isinstance(vars(base).get("__call__"), FunctionType) for base in kind.__mro__)
        else None
    )


def accepts_arguments(function: Any, count: int) -> bool:
    try:
        get_signature(function).bind(*range(count))
    except TypeError:
        return False
    except ValueError:  # some built-ins do not say what they take
        pass
    return True
