"""Hash code and all that it references. Its position, its comments and the Python session have no effect."""

import annotationlib
import copyreg
import dataclasses
import hashlib
import inspect
import io
import pickle
import random
import sys
from collections.abc import Iterator, MappingView
from contextlib import suppress
from functools import cached_property
from types import CellType, CodeType, FunctionType, LazyImportType, MappingProxyType, ModuleType
from typing import Any, ParamSpec, TypeAliasType, TypeVar, TypeVarTuple

from mrlab.serialization.closure_pickler import PROTOCOL
from mrlab.serialization.user_code import is_user_module

# Interpreter metadata, which differs from one session to the next.
IGNORED_ATTRIBUTES = {"__dict__", "__weakref__", "__doc__", "__firstlineno__", "__slotnames__", "_abc_impl"}
IGNORED_ATTRIBUTES |= {"__builtins__", "__cached__", "__file__", "__loader__", "__path__", "__spec__"}
IGNORED_ATTRIBUTES |= {"__annotations_cache__", "__conditional_annotations__", "__warningregistry__"}


def compute_fingerprint(value: Any) -> str:
    """
    >>> digest = compute_fingerprint(lambda n: n + 1)
    >>> digest == compute_fingerprint(lambda n: n + 1) != compute_fingerprint(lambda n: n + 2)
    True
    """
    return _compute_digest(value, {})


def _compute_digest(value: Any, digests: dict[int, str], memo: bool = False) -> str:
    stream = io.BytesIO()
    pickler = _Pickler(stream, PROTOCOL)
    pickler.fast, pickler.digests = not memo, digests  # without its memo, pickle writes equal values alike
    try:
        pickler.dump(value)
    except ValueError, RecursionError:  # but only the memo can describe a value that contains itself
        if memo:
            raise
        return _compute_digest(value, digests, memo=True)
    return hashlib.sha256(stream.getvalue()).hexdigest()


class _Pickler(pickle.Pickler):
    digests: dict[int, str]  # the digests of the code met so far

    def reducer_override(self, obj: Any) -> Any:
        if isinstance(obj, MappingView):
            return list, (list(obj),)  # type: ignore[call-overload]
        try:
            reduced = NotImplemented if type(obj) in copyreg.dispatch_table else obj.__reduce_ex__(PROTOCOL)
        except Exception:
            return str, (type(obj).__qualname__,)  # a lock or a connection has no value to compare
        if isinstance(reduced, str):
            # A global name, as for a sentinel. Pickle would look it up, which fails for a local variable.
            return str, (f"{getattr(obj, '__module__', None)}.{reduced}",)
        return reduced

    def persistent_id(self, obj: Any) -> Any:
        if isinstance(obj, (set, frozenset)):
            return " ".join(["set", *sorted(_compute_digest(item, self.digests) for item in obj)])
        if obj is random.random.__self__:  # type: ignore[attr-defined]
            return "the global generator"
        if not isinstance(obj, CODE) and not hasattr(type(obj), "cache_info"):
            return None
        if id(obj) not in self.digests:
            parts = _get_components(obj)
            self.digests[id(obj)] = "itself"  # for code that refers back to itself
            self.digests[id(obj)] = _compute_digest(
                [_compute_digest(part, self.digests) for part in parts], self.digests
            )
        return self.digests[id(obj)]


WRAPPERS = (staticmethod, classmethod, property, cached_property, MappingProxyType, dataclasses.Field)
TYPE_EXPRESSIONS = (TypeAliasType, TypeVar, ParamSpec, TypeVarTuple)
CODE = (CodeType, FunctionType, type, ModuleType, *WRAPPERS, *TYPE_EXPRESSIONS)


def _get_components(obj: Any) -> list[Any]:
    """Return the values that determine the behaviour of `obj`. A library's references are not followed."""
    if isinstance(obj, CodeType):
        shape = obj.co_argcount, obj.co_kwonlyargcount, obj.co_exceptiontable
        return [obj.co_code, obj.co_names, obj.co_varnames, shape, *obj.co_consts]
    if isinstance(obj, FunctionType):
        closure = zip(obj.__code__.co_freevars, obj.__closure__ or (), strict=True)
        # __classdict__ is the namespace of the enclosing class, which includes its line number.
        cells = [
            cell.cell_contents for name, cell in closure if name != "__classdict__" and cell != CellType()
        ]
        if not is_user_module(obj.__module__):
            return [obj.__module__, obj.__qualname__, obj.__code__, *cells]
        names = _find_global_names(obj.__code__)
        used = [_resolve_import(obj.__globals__[name]) for name in names if name in obj.__globals__]
        return [obj.__code__, obj.__defaults__, obj.__kwdefaults__, *cells, *used]
    if isinstance(obj, ModuleType):
        return [obj.__name__, *(_get_members(obj) if is_user_module(obj.__name__) else ())]
    if isinstance(obj, type):
        is_user_class = is_user_module(obj.__module__)
        return [obj.__bases__, *_get_members(obj)] if is_user_class else [obj.__module__, obj.__qualname__]
    if isinstance(obj, TYPE_EXPRESSIONS):
        return [obj.__name__, *_get_type_evaluators(obj)]
    if isinstance(obj, MappingProxyType):
        return list(obj.items())
    inner = ("__wrapped__", "fget", "fset", "func", "default_factory")
    return [getattr(obj, name, None) for name in inner]


def _get_members(owner: Any) -> list[Any]:
    if isinstance(owner, ModuleType):
        _import_lazy_submodules(owner)
    members = {name: value for name, value in vars(owner).items() if name not in IGNORED_ATTRIBUTES}
    # A class's order is that of its fields. A package's depends on when its submodules were imported.
    names = sorted(members) if isinstance(owner, ModuleType) else list(members)
    return [part for name in names for part in (name, _resolve_import(members[name]))]


def _import_lazy_submodules(package: ModuleType) -> None:
    """After `lazy import a.b`, `vars(a)` has no "b" until the attribute is first read."""
    prefix = f"{package.__name__}."
    for name in sorted(sys.lazy_modules):
        if name.startswith(prefix):
            with suppress(Exception):  # As in _resolve_import.
                getattr(package, name.removeprefix(prefix).partition(".")[0])


def _resolve_import(value: Any) -> Any:
    """Resolve a `lazy import`, so that the digest is the same before and after its first use."""
    if not isinstance(value, LazyImportType):
        return value
    try:
        return value.resolve()
    except Exception as error:  # The step may never use the name. If it does, it reports the error itself.
        return type(error).__name__


def _get_type_evaluators(expression: Any) -> Iterator[Any]:
    """Yield the unevaluated value, bound, constraints and default, which may name undefined types."""
    for name in ("evaluate_value", "evaluate_bound", "evaluate_constraints", "evaluate_default"):
        evaluate = getattr(expression, name, None)
        is_constant = evaluate is not None and not isinstance(evaluate, FunctionType)
        yield evaluate(annotationlib.Format.VALUE) if is_constant else evaluate  # type: ignore[misc]


def _find_global_names(code: CodeType) -> Iterator[str]:
    """Yield the global names that `code` and its nested code read. This needs no source file."""
    if code.co_flags & inspect.CO_OPTIMIZED and "__classdict__" not in code.co_freevars:
        # co_names also lists attributes. getclosurevars reports only those names that are read as globals.
        closure = tuple(CellType(None) for _ in code.co_freevars)
        probe = FunctionType(code, dict.fromkeys(code.co_names) | {"__builtins__": {}}, closure=closure)
        yield from sorted(inspect.getclosurevars(probe).globals)
    else:  # In a class scope, any name can fall back to a global.
        yield from code.co_names
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _find_global_names(constant)
