"""Choose the run-time guards that a mapper, combiner or reducer needs, from its source.

The driver chooses, because workers do not have the source of notebook cells. A function that the AST
shows to be safe runs with no guard, so the usual job pays nothing per record or per key.
"""

import ast
import inspect
from collections.abc import Collection
from dataclasses import dataclass
from functools import lru_cache
from typing import Any, Literal, TypeIs

from mrlab.errors import ShapeError
from mrlab.runtime.iterator_guards import (
    find_definition,
    find_value_returns,
    needs_generator_guard,
)
from mrlab.runtime.second_pass import check_single_pass
from mrlab.serialization.syntax import find_function_node, walk_scope

# Each of these makes at most one pass over its argument.
SINGLE_PASS_CALLS = {
    *("sum", "min", "max", "any", "all", "next", "sorted"),
    *("list", "tuple", "set", "frozenset", "dict", "Counter", "join", "fsum"),
}
NONE_CALLS = {"print", "sort", "reverse", "append", "extend", "update", "add"}  # these usually return None
# Temporary counters, which tell the planner whether any call in the job returned something other than None.
NONE_RESULT_COUNTER, VALUE_RESULT_COUNTER = "_{}_RETURNED_NONE", "_{}_RETURNED_VALUE"


@dataclass(frozen=True)
class Guards:
    second_pass: bool = False
    generator_return: bool = False
    # "call": the source has no output, so the first None result is an error.
    # "job": the source is unknown, so it is an error only if every result in the job is None.
    missing_output: Literal["call", "job"] | None = None


NO_GUARDS = Guards()


def choose_guards(function: Any, takes_values: bool, requires_output: bool) -> Guards:
    """`function` must be bound, if it is a method."""
    if str(getattr(function, "__module__", "")).startswith(("mrlab.joins.", "mrlab.serving.")):
        return NO_GUARDS  # Serving's writers guard the user's reducer themselves.
    if takes_values:
        check_single_pass(function, parameter_index=1)
    return Guards(
        second_pass=takes_values and not _is_single_pass(function),
        generator_return=needs_generator_guard(function),
        missing_output=_choose_output_guard(function) if requires_output else None,
    )


def has_no_output(function: Any) -> bool:
    """Return whether the source is available, and has neither `yield` nor a `return` value."""
    if inspect.isgeneratorfunction(function):
        return False
    match find_function_node(function):
        case ast.FunctionDef() as definition:
            return all(_is_none_call(statement.value) for statement in find_value_returns(definition))
        case ast.Lambda(body=body):
            return _is_none_call(body)
    return False


def _is_none_call(expression: ast.expr | None) -> bool:
    return isinstance(expression, ast.Call) and ast.unparse(expression.func).rpartition(".")[2] in NONE_CALLS


def _choose_output_guard(function: Any) -> Literal["call", "job"] | None:
    if has_no_output(function):
        return "call"
    inner = inspect.unwrap(getattr(function, "func", function))  # of a partial or a decorator
    if not hasattr(inner, "__code__") or inspect.isgeneratorfunction(inner):
        return None
    if inner.__code__.co_name == "<lambda>":
        return None
    return "job" if find_definition(inner) is None or has_no_output(inner) else None


def _is_single_pass(function: Any) -> bool:
    """Return whether the source shows that `values` cannot be read twice by mistake."""
    definition = find_definition(function)
    return definition is not None and _has_single_pass(definition, inspect.ismethod(function))


@lru_cache(maxsize=256)
def _has_single_pass(definition: ast.FunctionDef, is_method: bool) -> bool:
    parameters = [*definition.args.posonlyargs, *definition.args.args][is_method:]
    if len(parameters) < 2:
        return False
    uses = [node for node in ast.walk(definition) if _is_name(node, parameters[1].arg)]
    if not uses:
        return True
    first_use = min(uses, key=lambda node: (node.lineno, node.col_offset))
    parents = {child: node for node in ast.walk(definition) for child in ast.iter_child_nodes(node)}
    consumer = parents[first_use]
    if not _is_single_pass_consumer(consumer) or _can_repeat(first_use, parents):
        return False
    if isinstance(consumer, ast.For) and any(isinstance(node, ast.Break) for node in walk_scope(consumer)):
        return True  # A later loop resumes where this one stopped, which may be the end.
    return len(uses) == 1 or _is_copied(consumer, parents[consumer], definition, first_use.id)


def _is_name(node: ast.AST, name: str) -> TypeIs[ast.Name]:
    return isinstance(node, ast.Name) and node.id == name and isinstance(node.ctx, ast.Load)


def _is_single_pass_consumer(consumer: ast.AST) -> bool:
    if isinstance(consumer, ast.Call):
        return ast.unparse(consumer.func).rpartition(".")[2] in SINGLE_PASS_CALLS
    return isinstance(consumer, (ast.For, ast.comprehension, ast.YieldFrom, ast.Starred))


def _is_copied(consumer: ast.AST, statement: ast.AST, definition: ast.FunctionDef, name: str) -> bool:
    """Return whether this is an unconditional `values = list(values)`, or the same with `sorted`."""
    return (
        isinstance(consumer, ast.Call)
        and ast.unparse(consumer.func) in ("list", "sorted", "tuple", "set")
        and isinstance(statement, ast.Assign)
        and statement in definition.body
        and ast.unparse(statement.targets[0]) == name
    )


def _can_repeat(node: ast.AST, parents: dict[ast.AST, ast.AST]) -> bool:
    """Return whether `node` is in a loop body or a nested function, where one call may evaluate it twice."""
    while (parent := parents[node]) in parents:
        match parent:
            case ast.For() | ast.comprehension() if node is not parent.iter:
                return True
            case ast.ListComp() | ast.SetComp() | ast.DictComp() | ast.GeneratorExp():
                if node is not parent.generators[0]:
                    return True
            case ast.While() | ast.FunctionDef() | ast.AsyncFunctionDef() | ast.Lambda():
                return True
        node = parent
    return False


def make_missing_output_error(role: str, description: str) -> ShapeError:
    return ShapeError(
        f"The {role} {description}, so it produces no output.",
        hint="Try `yield key, value`. If it is meant to produce none, say so with `return []`.",
    )


def check_job_output(task_counters: Collection[dict[str, int]]) -> None:
    """Raise ShapeError if every call of a function returned None. Remove the temporary counters."""
    for role in ("mapper", "combiner", "reducer"):
        none_count, value_count = (
            sum(counters.pop(name.format(role), 0) for counters in task_counters)
            for name in (NONE_RESULT_COUNTER, VALUE_RESULT_COUNTER)
        )
        if none_count and not value_count:
            raise make_missing_output_error(role, "returned None from every call")
