"""The settings of a MapReduce job, which `what_if` can change."""

import math
from dataclasses import dataclass

from mrlab.runtime.parallelism import MAX_SPLITS, MB
from mrlab.runtime.settings import EngineSettings, declare_choice, declare_integer

MAX_REDUCERS = 10_000
MAX_SPILLS = 200_000  # of one map


@dataclass(frozen=True)
class Settings(EngineSettings):
    splits: int | None = declare_integer(None, 1, MAX_SPLITS)
    reducers: int | None = declare_integer(None, 0, MAX_REDUCERS)
    buffer_size: int | None = declare_integer(None, minimum=1)
    buffer_records: int | None = declare_integer(None, minimum=1)
    merge_factor: int = declare_integer(10, 2, 200)
    value_order: str = declare_choice("scrambled", ("scrambled", "map"))
    combine: str = declare_choice("auto", ("auto", "never", "repeatedly"))
    skip_bad_records: int = declare_integer(0, minimum=0)

    @property
    def buffer_bytes(self) -> float:
        """With `buffer_records` alone, the count decides, however large the pairs are."""
        return self.buffer_size or (math.inf if self.buffer_records else 100 * MB)
