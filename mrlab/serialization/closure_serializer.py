"""Serialize a job's user code. Each attempt deserializes a private copy.

A counter that tasks share therefore fails on one machine as it would on a cluster.
"""

import io
import pickle
import random
import sys
from collections.abc import Mapping
from types import FunctionType
from typing import Any

from mrlab.errors import ShippingError
from mrlab.serialization.classes import reduce_class
from mrlab.serialization.closure_pickler import ClosurePickler, serialize_by_value
from mrlab.serialization.cloudpickle_internals import Reduction
from mrlab.serialization.record_serializer import RecordSerializer
from mrlab.serialization.user_code import is_library_code


def serialize_closure(entries: Mapping[str, Any], serializer: RecordSerializer) -> bytes:
    """Pickle the functions and data in `entries`, and the classes that they register in `serializer`.

    Raises ShippingError if one cannot be pickled.
    """
    stream = io.BytesIO()
    pickler = _JobPickler(stream, serializer)
    present = {name: entry for name, entry in entries.items() if entry is not None}
    pickler.dump((dict.fromkeys(entries), list(present)))
    for name, entry in [*present.items(), ("class of a record", serializer.classes)]:
        try:
            pickler.dump(entry if entry is not serializer.classes else pickler.collect_classes())
        except Exception as error:
            raise _make_serialization_error(name, entry, error) from None
    return stream.getvalue()


def deserialize_closure(code: bytes) -> tuple[Any, RecordSerializer]:
    """Return a copy of the dictionary that was serialized, and a serializer for the records' classes."""
    unpickler = pickle.Unpickler(io.BytesIO(code))
    entries, present = unpickler.load()
    for name in present:
        entries[name] = unpickler.load()
    return entries, RecordSerializer(unpickler.load())


class _JobPickler(ClosurePickler):
    def __init__(self, stream: io.BytesIO, serializer: RecordSerializer) -> None:
        super().__init__(stream)
        self.serializer = serializer

    def collect_classes(self) -> dict[str, type]:
        """Return the registered classes. Pickling one can register another, so iterate to a fixed point."""
        known: dict[str, type] = {}
        while known != self.serializer.classes:
            known = dict(self.serializer.classes)
            _JobPickler(io.BytesIO(), self.serializer).dump(known)
        return known

    def reducer_override(self, obj: Any) -> Any:
        if isinstance(obj, sentinel) and not is_library_code(obj):
            self.serializer.register_class(obj)
        return reduce_global_generator(obj) or super().reducer_override(obj)

    def reduce_class(self, cls: type) -> Reduction:
        if not is_library_code(cls):
            self.serializer.register_class(cls)
        return reduce_class(cls, is_tracked=is_library_code(cls))  # each attempt copies the user's classes


def reduce_global_generator(obj: Any) -> Any:
    """Pickle a global random generator by reference, so that a task uses the one that it seeds."""
    if obj is _get_global_generator("random"):
        return _get_global_generator, ("random",)
    if "numpy.random" in sys.modules and obj is _get_global_generator("numpy.random"):
        return _get_global_generator, ("numpy.random",)
    return None


def _get_global_generator(module: str) -> Any:
    if module == "random":
        return random.random.__self__  # type: ignore[attr-defined]
    import numpy.random

    return numpy.random.random.__self__  # type: ignore[attr-defined]


def _make_serialization_error(name: str, entry: Any, error: Exception) -> ShippingError:
    variable_note = ""
    if isinstance(entry, FunctionType):
        cells = zip(entry.__code__.co_freevars, entry.__closure__ or (), strict=True)
        used = {n: v for n, v in entry.__globals__.items() if n in entry.__code__.co_names}
        for variable, value in [*used.items(), *cells]:
            try:
                serialize_by_value(value)
            except Exception:
                variable_note = f"It uses the variable `{variable}`. "
                break
        name = f"{name} {entry.__name__}"
    return ShippingError(
        f"The {name} cannot be pickled, so it cannot be sent to a worker: {error}.",
        hint=f"{variable_note}Each task gets a copy of all that its code uses, and an open file, a lock or a "
        "connection cannot be copied.\nTry creating it inside the function, or in the "
        "setup() method of a class.",
    )
