"""Find, in a function's source, the second passes over its input that `OnePassIterator` cannot observe.

Those are passes over a lazy wrapper, such as `map(float, values)`, and passes after `any` or `all`.
"""

import ast
import inspect
from functools import lru_cache
from typing import Any

from mrlab.errors import ShapeError
from mrlab.serialization.syntax import find_function_node

SEARCHING_CALLS = {"any", "all"}  # these stop at an element that depends on the data
CONSUMING_CALLS = {"sum", "min", "max", "sorted", "list", "tuple", "set", "dict", *SEARCHING_CALLS}

# For each variable that holds the input or a lazy wrapper of it: whether an unobservable pass has read it.
type IteratorStates = dict[str, bool]


def check_single_pass(function: Any, parameter_index: int) -> None:
    """Raise ShapeError if `function` certainly reads its iterator parameter at `parameter_index` twice."""
    if isinstance(definition := find_function_node(function), ast.FunctionDef):
        _check_definition(definition, parameter_index + inspect.ismethod(function))


@lru_cache(maxsize=256)
def _check_definition(definition: ast.FunctionDef, parameter_index: int) -> None:
    parameters = [*definition.args.posonlyargs, *definition.args.args]
    if parameter_index < len(parameters):
        name = parameters[parameter_index].arg
        _PassChecker(definition.name, name).check_block(definition.body, {name: False})


class _PassChecker:
    """Follows straight-line code and `if` branches, and forgets a variable that anything else assigns."""

    def __init__(self, function_name: str, parameter: str) -> None:
        self.function_name = function_name
        self.guarded_name: str | None = parameter  # the variable that still holds the `OnePassIterator`

    def check_block(self, statements: list[ast.stmt], states: IteratorStates) -> None:
        for statement in statements:
            match statement:
                case ast.Assign(targets=[ast.Name(name)], value=value) if _find_source(value, states):
                    states[name] = states[_find_source(value, states) or name]
                    self.guarded_name = None if name == self.guarded_name else self.guarded_name
                    continue
                case ast.If():
                    self._check_expression(statement.test, states)
                    self.check_block(statement.body, dict(states))
                    self.check_block(statement.orelse, dict(states))
                case ast.For() if not any(isinstance(node, ast.Break) for node in ast.walk(statement)):
                    self._record_pass(statement.iter, states)
                case ast.Assign() | ast.AugAssign() | ast.AnnAssign() | ast.Expr() | ast.Return():
                    self._check_expression(statement, states)
            for node in ast.walk(statement):
                if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store):
                    states.pop(node.id, None)

    def _check_expression(self, node: ast.AST, states: IteratorStates) -> None:
        match node:
            case ast.Call(func=ast.Name(name), args=[first, *_]) if name in CONSUMING_CALLS:
                self._record_pass(first, states, is_search=name in SEARCHING_CALLS)
            case ast.ListComp() | ast.SetComp() | ast.DictComp():
                self._record_pass(node.generators[0].iter, states)
                return
            case ast.Lambda() | ast.GeneratorExp() | ast.IfExp() | ast.BoolOp():
                return  # evaluated later, or only under a condition
        for child in ast.iter_child_nodes(node):
            self._check_expression(child, states)

    def _record_pass(self, iterable: ast.expr, states: IteratorStates, is_search: bool = False) -> None:
        if not (name := _find_source(iterable, states)):
            return
        if states[name]:
            raise ShapeError(
                f"{self.function_name} starts a second pass over `{name}` on line {iterable.lineno}, "
                "but that is a one-pass iterator, which the first pass has consumed.",
                hint=f"Try storing the elements first if they fit in memory:  {name} = list({name})",
                code="values-read-twice",
            )
        states[name] = is_search or name != self.guarded_name


def _find_source(expression: ast.expr, states: IteratorStates) -> str | None:
    """Return the variable in `states` that `expression` is, or lazily reads to its end."""
    match expression:
        case ast.Name(name) if name in states:
            return name
        case ast.GeneratorExp():
            return _find_source(expression.generators[0].iter, states)
        case ast.Call(func=ast.Name("map" | "filter"), args=[_, source]):
            return _find_source(source, states)
        case ast.Call(func=ast.Name("enumerate"), args=[source, *_]):
            return _find_source(source, states)
    return None
