"""Static analysis of submitted code: stubs, unchanged starters and mutation of shared state."""

import ast
import hashlib
import inspect
import re
from copy import deepcopy
from functools import cache
from types import CodeType, FunctionType
from typing import Any

from mrlab.serialization.syntax import FUNCTION_NODES, FunctionNode, find_function_node, walk_scope

MUTATING_METHODS = ("add", "append", "update", "setdefault")
SQL_TOKEN = re.compile(r"""'[^']*'|"[^"]*"|--.*|\w+|\S""")
STUB_BODIES: tuple[str, ...] = ("pass", "return ...", "yield", "yield ...")
STUB_BODIES += tuple(f"raise NotImplementedError{call}" for call in ("", "()", "('message')"))


def is_stub(part: Any) -> bool:
    """Whether `part` is `...`, or a function or class whose bodies hold only placeholders.

    >>> def mapper(line): ...
    >>> is_stub(mapper), is_stub(...), is_stub(lambda line: [line]), is_stub(lambda key, reducers: 0)
    (True, True, False, False)
    """
    if isinstance(part, type):
        methods = _get_methods(part)
        return bool(methods) and all(map(is_stub, methods.values()))
    if not isinstance(function := inspect.unwrap(part), FunctionType):
        return part is ...
    if (definition := find_function_node(function)) is None:
        return _compiles_like_stub(function.__code__)
    return all(map(_is_placeholder, _get_body(definition)))


def _get_methods(cls: type) -> dict[str, FunctionType]:
    members = {name: getattr(member, "__func__", member) for name, member in vars(cls).items()}
    members.pop("__annotate_func__", None)  # The compiler generates it for a class with annotations.
    return {name: member for name, member in members.items() if isinstance(member, FunctionType)}


def _get_body(definition: FunctionNode) -> list[ast.stmt]:
    """Return the statements of `definition`, without its docstring."""
    if isinstance(definition, ast.Lambda):
        return [ast.Return(definition.body)]
    return definition.body[ast.get_docstring(definition) is not None :]


def _is_placeholder(node: ast.AST | None) -> bool:
    match node:
        case None | ast.Pass() | ast.Expr(ast.Constant()):
            return True
        case ast.Expr(value) | ast.Return(value) | ast.Yield(value):
            return _is_placeholder(value)
        case ast.Constant(value):
            return value is None or value is ...
        case ast.Raise(ast.Name("NotImplementedError") | ast.Call(ast.Name("NotImplementedError"))):
            return True
    return False


def _compiles_like_stub(code: CodeType) -> bool:
    """For a function without source: compare it with stubs that this interpreter compiled."""
    constants = code.co_consts[bool(code.co_flags & inspect.CO_HAS_DOCSTRING) :]
    has_result = not code.co_names and any(value is not None and value is not ... for value in constants)
    return not has_result and (code.co_code, code.co_names) in _compile_stubs()


@cache
def _compile_stubs() -> set[tuple[bytes, tuple[str, ...]]]:
    prefixes = ("", "...\n ", "'docstring'\n ", "'docstring'\n ...\n ")
    sources = [f"def stub():\n {prefix}{body}" for prefix in prefixes for body in STUB_BODIES]
    sources += [f"def stub(): {body}" for body in STUB_BODIES] + ["def stub():\n 'docstring'"]
    constants = [value for source in sources for value in compile(source, "<stub>", "exec").co_consts]
    return {(code.co_code, code.co_names) for code in constants if isinstance(code, CodeType)}


def compute_fingerprints(role: str, part: Any) -> list[str]:
    """Two parts share a digest if they differ only in local names, comments, annotations and layout."""
    descriptions: list[object]
    if isinstance(part, type):
        methods = {name: compute_fingerprints(name, method)[0] for name, method in _get_methods(part).items()}
        attributes = {
            name: value for name, value in vars(part).items() if name not in methods and name[:2] != "__"
        }
        descriptions = [(part.__bases__, methods, attributes)]
    elif isinstance(part, FunctionType):
        # The compiled form identifies an unchanged function whose source is not available.
        definition = find_function_node(part)
        codes = [part.__code__, *(_compile_alone(definition) if definition else ())]
        descriptions = [_dump_normalized(definition)] if definition else []
        descriptions += [(_describe_code(code), part.__defaults__, part.__kwdefaults__) for code in codes]
    elif role == "query" and isinstance(part, str):
        descriptions = [[token for token in SQL_TOKEN.findall(part) if not token.startswith("--")]]
    else:
        descriptions = [part]
    return [hashlib.sha256(ascii(description).encode()).hexdigest() for description in descriptions]


def _compile_alone(definition: FunctionNode) -> list[CodeType]:
    """Compile as `exec` or `%%time` would. A call compiles differently beside the import of its module."""
    try:
        constants = compile(ast.unparse(definition), "<starter>", "exec").co_consts
    except SyntaxError:  # `nonlocal` needs the enclosing function.
        return []
    name = getattr(definition, "name", "<lambda>")
    return [value for value in constants if isinstance(value, CodeType) and value.co_name == name][-1:]


def _describe_code(code: CodeType) -> list[object]:
    constants = [_describe_code(value) if isinstance(value, CodeType) else value for value in code.co_consts]
    return [code.co_code, code.co_names, code.co_freevars, constants]


def _dump_normalized(definition: FunctionNode) -> str:
    """Dump the defaults and body of `definition`, without variable names, annotations or docstrings."""
    function = deepcopy(ast.FunctionDef("", definition.args, _get_body(definition)))
    nodes = list(ast.walk(function))
    local_names = dict.fromkeys(filter(None, map(_get_bound_name, nodes)))
    numbered = {name: str(index) for index, name in enumerate(local_names)}
    for node in nodes:
        match node:
            case ast.Name():
                node.id = numbered.get(node.id, node.id)
            case ast.arg():
                node.arg, node.annotation = numbered[node.arg], None
            case ast.Nonlocal():
                node.names = [numbered.get(name, name) for name in node.names]
            case ast.FunctionDef() if node is not function:
                node.name, node.body, node.returns = numbered[node.name], _get_body(node), None
    defaults = [*function.args.defaults, *filter(None, function.args.kw_defaults)]
    return "\n".join(map(ast.dump, [*defaults, *function.body]))


def _get_bound_name(node: ast.AST) -> str | None:
    match node:
        case ast.Name(name, ast.Store()) | ast.arg(name) | ast.FunctionDef(name):
            return name
    return None


def format_part(role: str, part: Any) -> str:
    """Return `part` as source code: its name, a literal, or else `role`."""
    name = getattr(part, "__name__", "")
    if isinstance(name, str) and name.isidentifier():
        return name
    return repr(part) if type(part) in (int, float, bool, str) else role


def mutates_shared_state(program: Any) -> bool:
    """Whether a function nested in `program` assigns to, or adds to, a variable of an enclosing scope."""
    definition = find_function_node(program)
    return definition is not None and any(
        _mutates_outer_variable(node)
        for node in ast.walk(definition)
        if isinstance(node, FUNCTION_NODES) and node is not definition
    )


def _mutates_outer_variable(definition: FunctionNode) -> bool:
    nodes = list(walk_scope(definition))
    local_names = set(map(_get_bound_name, nodes))
    for node in nodes:
        match node:
            case ast.Global(names) | ast.Nonlocal(names) if local_names.intersection(names):
                return True
            case ast.Subscript(ast.Name(name), ctx=ast.Store()) if name not in local_names:
                return True
            case ast.Attribute(ast.Name(name), method) if name not in local_names:
                if method in MUTATING_METHODS:
                    return True
    return False
