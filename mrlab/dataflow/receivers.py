"""`ResultIterable`. Pickle files refer to the class by this module's path, so the path must not change."""

import reprlib
from collections.abc import Iterator
from itertools import islice
from typing import Any

from mrlab.runtime.spillable_list import SpillableList


class ResultIterable:
    """The values of one key. It supports `len` and repeated iteration."""

    __slots__ = ("data",)

    def __init__(self, data: list[Any] | SpillableList) -> None:
        self.data = data

    def __iter__(self) -> Iterator[Any]:
        return iter(self.data)

    def __len__(self) -> int:
        return len(self.data)

    def __reduce__(self) -> Any:
        return ResultIterable, (self.data,)

    def __repr__(self) -> str:
        return f"ResultIterable({reprlib.repr(list(islice(self, 7)))})"
