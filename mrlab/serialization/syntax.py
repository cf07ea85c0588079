"""Find the syntax tree of a function that was defined in a notebook cell, a module or a script."""

import ast
import linecache
from collections.abc import Iterator
from functools import lru_cache
from types import CodeType

type FunctionNode = ast.FunctionDef | ast.AsyncFunctionDef | ast.Lambda
FUNCTION_NODES = (ast.FunctionDef, ast.AsyncFunctionDef, ast.Lambda)


def find_function_node(function: object) -> FunctionNode | None:
    """Parse the definition of `function`. Return None if it has no source, as after `exec` of a string.

    The returned tree is cached, so copy it before modifying it.
    """
    code = getattr(function, "__code__", None)
    if not isinstance(code, CodeType):
        return None
    # `inspect.findsource` would first resolve the path of every imported module.
    linecache.checkcache(code.co_filename)
    return _find_code_node(code, "".join(linecache.getlines(code.co_filename)))


@lru_cache(maxsize=256)
def _find_code_node(code: CodeType, source: str) -> FunctionNode | None:
    """`source` is part of the cache key, because functions with different defaults have equal code."""
    try:
        nodes = _parse_functions(source)
    except SyntaxError, ValueError:
        return None
    matches = [node for node in nodes if _defines(node, code)]
    return matches[-1] if matches else None  # ast.walk is breadth-first, so this is the innermost lambda.


def find_imported_modules(function: object) -> list[str]:
    """List the absolute imports inside `function`. For `from a import b`, list both "a" and "a.b"."""
    modules = []
    for node in ast.walk(definition) if (definition := find_function_node(function)) else ():
        if isinstance(node, ast.Import):
            modules += [alias.name for alias in node.names]
        elif isinstance(node, ast.ImportFrom) and node.module and not node.level:
            modules += [node.module, *(f"{node.module}.{alias.name}" for alias in node.names)]
    return modules


def walk_scope(parent: ast.AST) -> Iterator[ast.AST]:
    """Yield the descendants of `parent`, without entering nested functions or classes."""
    for node in ast.iter_child_nodes(parent):
        yield node
        if not isinstance(node, (*FUNCTION_NODES, ast.ClassDef)):
            yield from walk_scope(node)


@lru_cache(maxsize=32)
def _parse_functions(source: str) -> list[FunctionNode]:
    return [node for node in ast.walk(ast.parse(source)) if isinstance(node, FUNCTION_NODES)]


def _defines(node: FunctionNode, code: CodeType) -> bool:
    if not isinstance(node, ast.Lambda):
        first_line = min(part.lineno for part in [node, *node.decorator_list])
        return (node.name, first_line) == (code.co_name, code.co_firstlineno)
    if ("<lambda>", node.lineno) != (code.co_name, code.co_firstlineno):
        return False
    # One line can hold several lambdas, so compare columns too.
    start = node.body.lineno, node.body.col_offset
    end = node.body.end_lineno, node.body.end_col_offset
    return any(
        start <= (line, column) < (end_line, end_column) <= end
        for line, end_line, column, end_column in code.co_positions()
        if line is not None and column is not None
    )
