"""Every call to a private name of cloudpickle. Check this module after upgrading that library.

`portable_pickle` also lists some of these names, as strings that occur in saved files.
"""

from collections.abc import Callable
from types import FunctionType, ModuleType
from typing import Any, NamedTuple

from cloudpickle import cloudpickle

type Reduction = tuple[Any, ...]


class ClassParts(NamedTuple):
    """`create(*arguments, tracking_id, extra)` returns an empty class, which then receives `attributes`."""

    create: Callable[..., type]
    arguments: list[Any]
    tracking_id: str
    extra: Any
    attributes: dict[str, Any]


def is_pickled_by_name(definition: Any) -> bool:
    """Return whether cloudpickle stores `definition`, such as a class or a function, as a name."""
    if isinstance(definition, type) and definition in cloudpickle._BUILTIN_TYPE_NAMES:
        return True
    return cloudpickle._lookup_module_and_qualname(definition) is not None


def decompose_class(cls: type) -> ClassParts:
    create, (*arguments, tracking_id, extra), (attributes, _), *_ = cloudpickle._dynamic_class_reduce(cls)
    return ClassParts(create, arguments, tracking_id, extra, attributes)


def set_class_attributes(cls: type, attributes: dict[str, Any]) -> None:
    cloudpickle._class_setstate(cls, (attributes, {}))


class FunctionState:
    """The picklable state of a function, which a pickler may amend before it calls `make_reduction`."""

    def __init__(self, function: FunctionType) -> None:
        self._state = cloudpickle._function_getstate(function)
        attributes, slots = self._state
        self.attributes: dict[str, Any] = attributes
        self.global_names: dict[str, Any] = slots["__globals__"]
        self.submodules: list[ModuleType] = slots["_cloudpickle_submodules"]

    def make_reduction(self, function: FunctionType, pickler: cloudpickle.Pickler) -> Reduction:
        """Return the `__reduce__` tuple. Functions that share globals still do so within one `pickler`."""
        arguments = pickler._function_getnewargs(function)
        return cloudpickle._make_function, arguments, self._state, None, None, cloudpickle._function_setstate
