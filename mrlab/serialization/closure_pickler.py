"""A pickler for everything that a notebook cell can define.

cloudpickle pickles the functions and classes of `__main__` by value. `ClosurePickler` extends that to the
user's own modules, and to the definitions that pickle would otherwise look up by name in a worker's
`__main__`, where they do not exist: type aliases, type variables, sentinels and cached functions.
"""

import functools
import inspect
import io
import marshal
import operator
import sys
import typing
from annotationlib import Format, ForwardRef, call_evaluate_function, get_annotations
from collections.abc import Callable, Iterator
from importlib import import_module
from types import CodeType, FunctionType, LazyImportType, ModuleType
from typing import Any, BinaryIO
from weakref import WeakKeyDictionary

from cloudpickle import cloudpickle

from mrlab.serialization.classes import reduce_class
from mrlab.serialization.cloudpickle_internals import FunctionState, Reduction, is_pickled_by_name
from mrlab.serialization.user_code import is_library_code, is_user_module

PROTOCOL = 5
CACHED_FUNCTION_TYPE = type(functools.cache(len))
# Types whose instances pickle stores as a module and a name.
DEFINITION_TYPES = (type, FunctionType, CACHED_FUNCTION_TYPE, sentinel, typing.TypeAliasType, typing.NewType)


class ClosurePickler(cloudpickle.Pickler):  # type: ignore[misc]
    """Pickles user code by value. With `copies_user_modules=False`, code in a user's module is imported."""

    def __init__(self, stream: BinaryIO, copies_user_modules: bool = True) -> None:
        super().__init__(stream, PROTOCOL)
        self.copies_user_modules = copies_user_modules

    def reducer_override(self, obj: Any) -> Any:
        match obj:
            case CodeType():  # marshal keeps the file name and positions that an error message shows
                return marshal.loads, (marshal.dumps(obj),)
            case LazyImportType():
                return _reduce_lazy_import(obj)
            case ForwardRef():  # its scopes include the whole namespace of the defining module
                return ForwardRef, (obj.__forward_arg__,)
            case typing.ParamSpec() | typing.TypeVarTuple():
                return type(obj), (obj.__name__,)
            case typing.TypeVar() if not _has_defined_bounds(obj):
                return typing.TypeVar, (obj.__name__,)
            case WeakKeyDictionary():  # the dispatch cache of `functools.singledispatch`
                return WeakKeyDictionary, (), None, None, iter(obj.items())
            case ModuleType() if self.copies_user_modules and is_user_module(obj.__name__):
                return _reduce_module(obj)
            case _ if isinstance(obj, DEFINITION_TYPES) and self._is_copied(obj):
                return self._reduce_definition(obj)
        return super().reducer_override(obj)

    def _is_copied(self, definition: Any) -> bool:
        if isinstance(definition, type) and definition.__module__ == "builtins":
            return False
        if self.copies_user_modules and not is_library_code(definition):
            return True
        return not is_pickled_by_name(definition)

    def _reduce_definition(self, definition: Any) -> Reduction:
        match definition:
            case type():
                return self.reduce_class(definition)
            case FunctionType():
                return self._reduce_function(definition)
            case sentinel():
                return _create_sentinel, (definition.__name__, repr(definition), definition.__module__)
            case typing.TypeAliasType():
                return _reduce_type_alias(definition)
            case typing.NewType():
                return typing.NewType, (definition.__name__, definition.__supertype__)
        attributes = {name: value for name, value in vars(definition).items() if name != "__annotate__"}
        parameters = attributes.pop("cache_parameters")()
        return _create_cached_function, (definition.__wrapped__, parameters), attributes

    def reduce_class(self, cls: type) -> Reduction:
        return reduce_class(cls, is_tracked=True)

    def _reduce_function(self, function: FunctionType) -> Reduction:
        # cloudpickle evaluates annotations, which fails on a name that exists only under TYPE_CHECKING.
        state = FunctionState(copy_function(function, function.__globals__))
        state.attributes.pop("__annotate__", None)
        state.global_names |= {
            name: function.__globals__[name]
            for code in walk_code(function.__code__)
            if not code.co_flags & inspect.CO_OPTIMIZED  # a class body, whose globals cloudpickle omits
            for name in code.co_names
            if name in function.__globals__ and not name.startswith("__")
        }
        state.submodules += _import_submodules(function.__code__, state.global_names)
        return state.make_reduction(function, self)


def serialize_by_value(value: Any) -> bytes:
    """Pickle `value` with the definitions that it uses from `__main__`. Modules are imported by name."""
    stream = io.BytesIO()
    ClosurePickler(stream, copies_user_modules=False).dump(value)
    return stream.getvalue()


def copy_function(function: FunctionType, global_names: dict[str, Any]) -> FunctionType:
    """Return a copy of `function` that runs in `global_names`, with its annotations already evaluated."""
    copy = FunctionType(
        function.__code__,
        global_names,
        function.__name__,
        function.__defaults__,
        function.__closure__,
        function.__kwdefaults__,
    )
    copy.__qualname__, copy.__module__ = function.__qualname__, function.__module__
    copy.__doc__ = function.__doc__
    copy.__annotations__ = get_annotations(function, format=Format.FORWARDREF)
    vars(copy).update(vars(function))
    return copy


def walk_code(code: CodeType) -> Iterator[CodeType]:
    """Yield `code` and the code of each function, class and generator expression nested in it."""
    yield code
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from walk_code(constant)


def _import_submodules(code: CodeType, global_names: dict[str, Any]) -> list[ModuleType]:
    """Return the submodules that `code` reaches as attributes of a package, loading lazily imported ones."""
    names = {name for nested_code in walk_code(code) for name in nested_code.co_names}
    submodules = []
    for value in global_names.values():
        try:
            package = value.resolve() if isinstance(value, LazyImportType) else value
            if isinstance(package, ModuleType) and "__path__" in vars(package):
                prefix = f"{package.__name__}."
                submodules += [
                    import_module(name)
                    for name in sorted({*sys.lazy_modules, *sys.modules})
                    if name.startswith(prefix) and names.issuperset(name.removeprefix(prefix).split("."))
                ]
        except ImportError:  # raised in the task instead, and only if the name is used
            continue
    return submodules


def _reduce_lazy_import(lazy_import: LazyImportType) -> Reduction:
    try:
        return operator.getitem, ([lazy_import.resolve()], 0)
    except ImportError:  # raised in the task instead, and only if the name is used
        return _create_lazy_import, (repr(lazy_import).split("'")[1],)


def _create_lazy_import(module_name: str) -> Any:
    namespace: dict[str, Any] = {}
    exec(f"lazy import {module_name}", namespace)
    return namespace[module_name.partition(".")[0]]


def _reduce_module(module: ModuleType) -> Reduction:
    # The attributes are state, and not arguments, so that two modules may import each other.
    omitted = ("__builtins__", "__annotate__", "__conditional_annotations__")
    attributes = {name: value for name, value in vars(module).items() if name not in omitted}
    return cloudpickle.dynamic_subimport, (module.__name__, {}), attributes, None, None, _set_attributes


def _set_attributes(module: ModuleType, attributes: dict[str, Any]) -> None:
    vars(module).update(attributes)


def _has_defined_bounds(variable: Any) -> bool:
    try:
        _ = variable.__bound__, variable.__constraints__
    except NameError:
        return False
    return True


def _create_sentinel(name: str, text: str, module_name: str) -> Any:
    created = sentinel(name, repr=text)
    created.__module__ = module_name
    return created


def _create_cached_function(function: Callable[..., Any], parameters: dict[str, Any]) -> Any:
    return functools.lru_cache(**parameters)(function)


def _reduce_type_alias(alias: Any) -> Reduction:
    # The value is state, and not an argument, because an alias may refer to itself.
    value = call_evaluate_function(alias.evaluate_value, Format.FORWARDREF, owner=alias)
    parameter_names = [parameter.__name__ for parameter in alias.__type_params__]
    arguments = alias.__name__, parameter_names, alias.__module__
    return _create_type_alias, arguments, [value], None, None, _set_alias_value


def _create_type_alias(name: str, parameter_names: list[str], module_name: str) -> Any:
    """Only the `type` statement creates an alias whose value is evaluated on first use."""
    namespace = {"__name__": module_name}
    parameters = f"[{', '.join(parameter_names)}]" if parameter_names else ""
    exec(f"type {name}{parameters} = __value__", namespace)
    return namespace[name]


def _set_alias_value(alias: Any, state: list[Any]) -> None:
    alias.evaluate_value.__globals__["__value__"] = state[0]
