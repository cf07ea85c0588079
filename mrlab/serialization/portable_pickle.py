"""Load pickled records without the bytecode in them.

cloudpickle stores the user's classes by value, with their methods' bytecode. Executing bytecode from another
version of Python crashes the interpreter. This loader never builds a code object: it regenerates the methods
of dataclasses and named tuples, and replaces every other stored function with one that raises an error.
"""

import dataclasses
import io
import pickle
import types
from collections import namedtuple
from collections.abc import Callable
from typing import Any, NoReturn

from mrlab.errors import InputError
from mrlab.serialization.classes import _set_class_state

CODE_QUALNAME_INDEX = 12  # of co_qualname among the arguments of types.CodeType, since Python 3.11
GENERATED_PREFIX = "__create_fn__.<locals>."  # of co_qualname, in the methods that `dataclass` generates
DATACLASS_OPTIONS = ("init", "repr", "eq", "order", "unsafe_hash", "frozen")
FIELD_OPTIONS = ("default", "default_factory", "init", "repr", "hash", "compare", "metadata", "kw_only")
NAMED_TUPLE_METHODS = ("__new__", "__repr__", "__getnewargs__", "__replace__", "_make", "_replace", "_asdict")


def load_records(data: bytes) -> Any:
    return _PortableUnpickler(data, {}).load()


@dataclasses.dataclass(eq=False)
class UnavailableFunction:
    """Replaces a stored function. Later files can hold one, so its module and name are a stored format."""

    is_generated: bool
    qualified_name: str = ""

    def __call__(self, *args: Any, **kwargs: Any) -> NoReturn:
        raise InputError(
            f"{self.qualified_name} cannot be called: saveAsPickleFile stored it as bytecode for another "
            "version of Python, or for an unrecorded one.",
            hint="Define the class again and convert each record: rdd.map(lambda old: MyClass(**vars(old))). "
            "If loading itself needs this function, save plain values with the Python that wrote the file.",
        )


def format_attributes(instance: object) -> str:
    """Replaces a stored `__repr__`. Like UnavailableFunction, it can be named in later files."""
    attributes = ", ".join(f"{name}={value!r}" for name, value in vars(instance).items())
    return f"{type(instance).__name__}({attributes})"


class _StoredAttributes:
    """Receives the state of a class in `dataclasses` whose slots differ between versions of Python."""


class _StoredMissing:
    """Older versions of Python pickle `dataclasses.MISSING` as a new instance of a private class."""

    def __new__(cls) -> Any:
        return dataclasses.MISSING


def _restore_class(cls: type, state: tuple[dict[str, Any], dict[str, Any]]) -> None:
    if "__dataclass_fields__" in vars(cls):  # cloudpickle returns the same class for every frame
        return
    attributes = {name: value for name, value in state[0].items() if not _is_generated(value)}
    had_repr = attributes.pop("__repr__", None) is not None
    fields = attributes.pop("__dataclass_fields__", None)
    options = attributes.pop("__dataclass_params__", None)
    if issubclass(cls, tuple) and "_fields" in attributes:
        create_named_tuple: Callable[..., type] = namedtuple
        defaults = attributes["_field_defaults"].values()
        template = create_named_tuple(cls.__name__, attributes["_fields"], defaults=defaults, rename=True)
        attributes |= {name: vars(template)[name] for name in NAMED_TUPLE_METHODS}
    _set_class_state(cls, (attributes, state[1]))
    if fields is not None:
        _restore_dataclass(cls, fields, options)
    if had_repr and cls.__repr__ is object.__repr__:  # type: ignore[comparison-overlap]
        cls.__repr__ = format_attributes  # type: ignore[assignment]


def _is_generated(value: object) -> bool:
    return isinstance(value, UnavailableFunction) and value.is_generated


def _restore_dataclass(cls: type, fields: dict[str, Any], options: Any) -> None:
    # ClassVar and InitVar entries hold no instance data.
    fields = {name: field for name, field in fields.items() if field._field_type.name == "_FIELD"}
    cls.__annotations__ = {name: field.type for name, field in fields.items()}
    slots = {
        name: value for name, value in vars(cls).items() if isinstance(value, types.MemberDescriptorType)
    }
    for name, field in fields.items():
        setattr(cls, name, dataclasses.field(**{option: getattr(field, option) for option in FIELD_OPTIONS}))
    dataclasses.dataclass(cls, **{option: getattr(options, option) for option in DATACLASS_OPTIONS})
    for name, descriptor in slots.items():
        setattr(cls, name, descriptor)


def _get_builtin_type(name: str) -> Any:
    if name == "CodeType":
        return lambda *arguments: UnavailableFunction(GENERATED_PREFIX in arguments[CODE_QUALNAME_INDEX])
    return getattr(types, name)


def _set_function_name(function: UnavailableFunction, state: tuple[Any, dict[str, Any]]) -> None:
    function.qualified_name = state[1]["__qualname__"]


REPLACEMENTS: dict[tuple[str, str], Any] = {
    ("cloudpickle.cloudpickle", "_builtin_type"): _get_builtin_type,
    ("cloudpickle.cloudpickle", "_make_function"): lambda code, *_: code,
    ("cloudpickle.cloudpickle", "_function_setstate"): _set_function_name,
    ("cloudpickle.cloudpickle", "_class_setstate"): _restore_class,
    ("marshal", "loads"): lambda code_bytes: UnavailableFunction(GENERATED_PREFIX.encode() in code_bytes),
    (_set_class_state.__module__, _set_class_state.__name__): _restore_class,
    ("dataclasses", "Field"): _StoredAttributes,
    ("dataclasses", "_DataclassParams"): _StoredAttributes,
    ("dataclasses", "_MISSING_TYPE"): _StoredMissing,
}


class _PortableUnpickler(pickle.Unpickler):
    def __init__(self, data: bytes, nested_values: dict[bytes, Any]) -> None:
        super().__init__(io.BytesIO(data))
        self.nested_values = nested_values

    def find_class(self, module: str, name: str) -> Any:
        if (module, name) == ("_pickle", "loads"):  # Codec nests each class or function as its own pickle
            return self._load_nested
        return REPLACEMENTS.get((module, name)) or super().find_class(module, name)

    def _load_nested(self, data: bytes) -> Any:
        if data not in self.nested_values:
            self.nested_values[data] = _PortableUnpickler(data, self.nested_values).load()
        return self.nested_values[data]
