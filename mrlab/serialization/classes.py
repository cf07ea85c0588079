"""Pickle a class by value, with what cloudpickle omits: slots, annotations and enum members' attributes."""

from annotationlib import Format, get_annotations
from collections.abc import Callable
from enum import Enum
from types import MemberDescriptorType
from typing import Any

from mrlab.serialization.cloudpickle_internals import Reduction, decompose_class, set_class_attributes
from mrlab.serialization.user_code import is_library_code


def reduce_class(cls: type, is_tracked: bool) -> Reduction:
    """Return the `__reduce__` tuple of `cls`.

    Unpickling a tracked class in the process that defined it returns, and overwrites, `cls` itself.
    Unpickling an untracked class always creates a new one.
    """
    create, arguments, tracking_id, extra, attributes = decompose_class(cls)
    attributes = {
        name: value
        for name, value in attributes.items()
        if name != "__annotations_cache__" and not isinstance(value, MemberDescriptorType)
    }
    if annotations := get_annotations(cls, format=Format.FORWARDREF):
        attributes["__annotations__"] = annotations
    member_attributes = {}
    if issubclass(cls, Enum):
        arguments[3] = {name: member.value for name, member in cls.__members__.items()}  # with aliases
        attributes = {name: value for name, value in attributes.items() if name not in cls.__members__}
        member_attributes = {name: vars(member) for name, member in cls.__members__.items()}
    elif "__slots__" in vars(cls) and not issubclass(cls, tuple):  # NamedTuple sets its own
        arguments[3]["__slots__"] = vars(cls)["__slots__"]
    hooked_bases = [
        base for base in cls.__mro__[1:] if "__init_subclass__" in vars(base) and not is_library_code(base)
    ]
    arguments += [tracking_id if is_tracked else None, extra]
    state = attributes, member_attributes
    return _create_class, (create, arguments, hooked_bases), state, None, None, _set_class_state


def _create_class(create: Callable[..., type], arguments: list[Any], hooked_bases: list[type]) -> type:
    """Create the class without the `__init_subclass__` of `hooked_bases`, whose effects are in the state."""
    hooks = {base: hook for base in hooked_bases if (hook := vars(base).get("__init_subclass__"))}
    for base in hooks:
        del base.__init_subclass__
    try:
        return create(*arguments)
    finally:
        for base, hook in hooks.items():
            base.__init_subclass__ = hook  # type: ignore[method-assign]


def _set_class_state(cls: Any, state: tuple[dict[str, Any], dict[str, dict[str, Any]]]) -> None:
    attributes, member_attributes = state
    set_class_attributes(cls, attributes)
    for name, values in member_attributes.items():
        vars(cls[name]).update(values)
