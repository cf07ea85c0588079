"""Configuration: PySpark's `SparkConf` and `StorageLevel`, and the dataflow engine's settings."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, ClassVar, Self

from mrlab.errors import UsageError
from mrlab.runtime.settings import EngineSettings, declare_integer
from mrlab.validation import validate_integer

MAX_PARTITIONS = 10_000


@dataclass(frozen=True)
class Settings(EngineSettings):
    # Bytes that an operator buffers before it spills.
    buffer_size: int = declare_integer(100_000_000, minimum=1)
    cache_size: int = declare_integer(500_000_000, minimum=0)  # bytes of cached partitions on each node
    pipelined: bool = False
    batch_size: int = declare_integer(1000, minimum=1)  # records that a pipelined producer reads in one turn

    def __post_init__(self) -> None:
        super().__post_init__()
        if not isinstance(self.pipelined, bool):
            raise UsageError(f"pipelined must be True or False, not {self.pipelined!r}.")


class SparkConf:
    """Key-value settings, stored as strings. Each setter returns the object, so that calls can be chained.

    >>> SparkConf().setMaster("local[2]").set("spark.default.parallelism", 8).get("spark.default.parallelism")
    '8'
    """

    def __init__(self, loadDefaults: bool = True) -> None:
        self._values: dict[str, str] = {}

    def set(self, key: str, value: Any) -> Self:
        """Set `key` to `str(value)`."""
        self._values[key] = str(value)
        return self

    def setIfMissing(self, key: str, value: Any) -> Self:
        """Set `key` to `str(value)` unless it is already set."""
        return self if self.contains(key) else self.set(key, value)

    def setAll(self, pairs: Iterable[tuple[str, Any]]) -> Self:
        """Set each (key, value) of `pairs`."""
        for key, value in pairs:
            self.set(key, value)
        return self

    def setMaster(self, value: str) -> Self:
        """Set `spark.master` to `value`."""
        return self.set("spark.master", value)

    def setAppName(self, value: str) -> Self:
        """Set `spark.app.name` to `value`."""
        return self.set("spark.app.name", value)

    def setSparkHome(self, value: str) -> Self:
        """Set `spark.home` to `value`, which has no effect."""
        return self.set("spark.home", value)

    def setExecutorEnv(
        self, key: str | None = None, value: str | None = None, pairs: list[tuple[str, str]] | None = None
    ) -> Self:
        """Set environment variables for tasks.

        Raises `UsageError` unless exactly one of `key` and `pairs` is passed.
        """
        if (key is None) == (pairs is None):
            raise UsageError("setExecutorEnv takes either a key and a value, or pairs.")
        entries = [(str(key), str(value))] if pairs is None else pairs
        return self.setAll((f"spark.executorEnv.{name}", text) for name, text in entries)

    def get(self, key: str, defaultValue: str | None = None) -> str | None:
        """Return the value of `key`, or `defaultValue` if it is not set."""
        return self._values.get(key, defaultValue)

    def getAll(self) -> list[tuple[str, str]]:
        """Return all settings as (key, value) pairs."""
        return list(self._values.items())

    def contains(self, key: str) -> bool:
        """Return whether `key` is set."""
        return key in self._values

    def toDebugString(self) -> str:
        """Return the settings as sorted `key=value` lines."""
        return "\n".join(f"{key}={value}" for key, value in sorted(self._values.items()))


@dataclass(frozen=True, repr=False)
class StorageLevel:
    """Where a persisted RDD's partitions are stored, and with how many replicas."""

    useDisk: bool
    useMemory: bool
    useOffHeap: bool
    deserialized: bool
    replication: int = 1

    NONE: ClassVar[StorageLevel]
    MEMORY_ONLY: ClassVar[StorageLevel]
    MEMORY_ONLY_2: ClassVar[StorageLevel]
    MEMORY_AND_DISK: ClassVar[StorageLevel]
    MEMORY_AND_DISK_2: ClassVar[StorageLevel]
    MEMORY_AND_DISK_DESER: ClassVar[StorageLevel]
    DISK_ONLY: ClassVar[StorageLevel]
    DISK_ONLY_2: ClassVar[StorageLevel]
    DISK_ONLY_3: ClassVar[StorageLevel]
    OFF_HEAP: ClassVar[StorageLevel]

    def __repr__(self) -> str:
        return f"StorageLevel{tuple(vars(self).values())}"

    def __str__(self) -> str:
        locations = ["Disk"] * self.useDisk + ["Memory"] * self.useMemory + ["OffHeap"] * self.useOffHeap
        format_name = "Deserialized" if self.deserialized else "Serialized"
        return " ".join([*locations, format_name, f"{self.replication}x Replicated"])


StorageLevel.NONE = StorageLevel(False, False, False, False)
StorageLevel.MEMORY_ONLY = StorageLevel(False, True, False, False)
StorageLevel.MEMORY_ONLY_2 = StorageLevel(False, True, False, False, 2)
StorageLevel.MEMORY_AND_DISK = StorageLevel(True, True, False, False)
StorageLevel.MEMORY_AND_DISK_2 = StorageLevel(True, True, False, False, 2)
StorageLevel.MEMORY_AND_DISK_DESER = StorageLevel(True, True, False, True)
StorageLevel.DISK_ONLY = StorageLevel(True, False, False, False)
StorageLevel.DISK_ONLY_2 = StorageLevel(True, False, False, False, 2)
StorageLevel.DISK_ONLY_3 = StorageLevel(True, False, False, False, 3)
StorageLevel.OFF_HEAP = StorageLevel(True, True, True, False)


def validate_partition_count(name: str, value: Any) -> int:
    """Return `value`, or raise `UsageError` for the parameter `name` unless it is 1 to `MAX_PARTITIONS`."""
    return validate_integer(name, value, 1, MAX_PARTITIONS)


def parse_size(name: str, text: str) -> int:
    """Return the size `text` in bytes. Raises `UsageError`, naming the setting `name`, if it is invalid.

    >>> parse_size("memory", "2k")
    2048
    """
    match = re.fullmatch(r"(\d+(?:\.\d+)?)([kmgt])b?", text.strip().lower())
    if not match:
        raise UsageError(f'{name} must be a size such as "512m" or "2g", not {text!r}.')
    return int(float(match[1]) * 1024 ** (1 + "kmgt".index(match[2])))
