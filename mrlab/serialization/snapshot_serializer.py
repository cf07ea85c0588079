"""Pickle a function with the current values of its variables, keeping definitions out of the bytes.

Classes, modules and module-level functions go into a list of references instead. That list is pickled with
the job, so all snapshots in a task share one copy of each definition.
"""

import io
import pickle
from collections.abc import Callable
from types import CodeType, FunctionType, ModuleType, NoneType
from typing import Any

from mrlab.serialization.closure_pickler import ClosurePickler, copy_function, walk_code
from mrlab.serialization.closure_serializer import reduce_global_generator
from mrlab.serialization.user_code import is_module_attribute, is_user_file

_SCALAR_TYPES = frozenset({int, float, bool, str, bytes, NoneType})


def serialize_snapshot(
    function: Any, shared_type: type, hash_function: Callable[[Any], int]
) -> tuple[bytes, list[Any]]:
    """Return the pickle of `function` and the objects that it refers to without copying them.

    Instances of `shared_type` are among those objects. `hash_function` replaces `hash` in the user's code.
    """
    stream = io.BytesIO()
    pickler = _SnapshotPickler(stream, shared_type, hash_function)
    pickler.dump(function)
    return stream.getvalue(), pickler.references


def deserialize_snapshot(data: bytes, references: list[Any]) -> Any:
    unpickler = _SnapshotUnpickler(io.BytesIO(data))
    unpickler.references = references
    return unpickler.load()


class _SnapshotPickler(ClosurePickler):
    def __init__(self, stream: io.BytesIO, shared_type: type, hash_function: Callable[[Any], int]) -> None:
        super().__init__(stream)
        self.referenced_types = (type, sentinel, CodeType, ModuleType, shared_type)
        self.hash_function = hash_function
        self.references: list[Any] = []

    def persistent_id(self, obj: Any) -> int | None:
        if type(obj) in _SCALAR_TYPES:  # A fast path: pickle calls this method for every object.
            return None
        if obj is hash:
            obj = self.hash_function
        elif not (isinstance(obj, self.referenced_types) or _is_module_state(obj)):
            return None
        self.references.append(obj)
        return len(self.references) - 1

    def reducer_override(self, obj: Any) -> Any:
        if _calls_hash(obj):
            obj = copy_function(obj, {"hash": self.hash_function} | obj.__globals__)
        return super().reducer_override(obj)


class _SnapshotUnpickler(pickle.Unpickler):
    references: list[Any]

    def persistent_load(self, index: int) -> Any:
        return self.references[index]


def _is_module_state(obj: Any) -> bool:
    """Return whether `obj` is a function such as `helpers.parse`, or a global random number generator."""
    if type(obj) is FunctionType:
        return is_module_attribute(obj) and not _calls_hash(obj)
    return reduce_global_generator(obj) is not None


def _calls_hash(obj: Any) -> bool:
    return (
        type(obj) is FunctionType
        and is_user_file(obj.__code__.co_filename)
        and any("hash" in code.co_names for code in walk_code(obj.__code__))
    )
