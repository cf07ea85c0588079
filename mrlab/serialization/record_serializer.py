"""Serialize records so that their size depends only on their values."""

import io
import pickle
from typing import Any

from mrlab.errors import ShippingError
from mrlab.python_messages import PythonMessage
from mrlab.serialization.closure_pickler import DEFINITION_TYPES, PROTOCOL, serialize_by_value
from mrlab.serialization.user_code import is_library_code

# How pickle fails without its memo: on a value that contains itself, and (KeyError) on over 50 frozensets.
MEMO_REQUIRED_ERRORS = (ValueError, RecursionError, KeyError)
REFERENCE_SAMPLE_SIZE = 32


class RecordSerializer:
    """Pickles records, referring to the user's classes and sentinels by name instead of copying them.

    Every attempt has its own copy of those classes, and resolves each name to that copy.
    """

    def __init__(self, classes: dict[str, Any] | None = None, *, learning: bool = False) -> None:
        self.classes = classes or {}
        self.names = {cls: name for name, cls in self.classes.items()}
        self.is_registering = learning  # only in the driver, before the job's code is serialized

    def register_class(self, cls: Any) -> None:
        if cls not in self.names:
            name = getattr(cls, "__qualname__", cls.__name__)
            while name in self.classes:
                name += "'"
            self.classes[name], self.names[cls] = cls, name

    def merge_classes(self, other: RecordSerializer) -> bool:
        """Add the classes of `other`. Returns False, and adds none, if a name has another class here."""
        if any(self.classes.get(name, cls) is not cls for name, cls in other.classes.items()):
            return False
        self.classes |= other.classes
        self.names |= other.names
        return True

    def dumps(self, value: Any) -> bytes:
        try:
            try:
                return self._dump_value(value, memo=False)
            except MEMO_REQUIRED_ERRORS:
                return self._dump_value(value, memo=True)
        except (TypeError, ValueError, AttributeError, RecursionError, pickle.PicklingError) as error:
            raise ShippingError(
                f"A record cannot be turned into bytes: {error}.",
                hint="Records travel between machines, so they must be data: not open files, locks or "
                "generators.",
                code="generator-as-record"
                if PythonMessage.UNPICKLABLE_GENERATOR.matches_error(error)
                else "",
            ) from None

    def loads(self, data: bytes) -> Any:
        if not self.classes:
            return pickle.loads(data)
        unpickler = _Unpickler(io.BytesIO(data))
        unpickler.serializer = self
        return unpickler.load()

    def _dump_value(self, value: Any, memo: bool, memoized: tuple[Any, ...] = ()) -> bytes:
        stream = io.BytesIO()
        pickler = _Pickler(stream, PROTOCOL)
        pickler.serializer, pickler.references = self, []
        if memoized:  # Memoize only these. Replacing STOP with POP joins the two pickles into one.
            pickler.dump(memoized)
            stream.seek(-len(pickle.STOP), io.SEEK_END)
            stream.write(pickle.POP)
            pickler.references.clear()
        pickler.fast = not memo  # the memo is slow, and makes size depend on which objects are shared
        try:
            pickler.dump(value)
        except _RepeatedReferences:
            return self._dump_value(value, memo, (*memoized, *dict.fromkeys(pickler.references)))
        return stream.getvalue()


def look_up_class(name: str) -> type:
    """A placeholder in the pickle, which `_Unpickler` replaces with a lookup in its own serializer."""
    raise LookupError(f"The class {name} is not known to this job.")


class _RepeatedReferences(Exception):
    """Each record repeats its class reference, so it is faster to restart with those memoized."""


class _Pickler(pickle.Pickler):
    serializer: RecordSerializer
    references: list[Any]

    def reducer_override(self, obj: Any) -> Any:
        if not isinstance(obj, DEFINITION_TYPES):
            return NotImplemented
        self.references.append(obj)
        if self.fast and len(self.references) == REFERENCE_SAMPLE_SIZE > 2 * len(set(self.references)):
            raise _RepeatedReferences
        if is_library_code(obj):
            return NotImplemented
        if isinstance(obj, (type, sentinel)):  # both are compared by identity
            if self.serializer.is_registering:
                self.serializer.register_class(obj)
            if obj in self.serializer.names:
                return look_up_class, (self.serializer.names[obj],)
        return pickle.loads, (serialize_by_value(obj),)


class _Unpickler(pickle.Unpickler):
    serializer: RecordSerializer

    def find_class(self, module: str, name: str) -> Any:
        if (module, name) == (__name__, look_up_class.__name__):
            return self.serializer.classes.__getitem__
        return super().find_class(module, name)
