"""The options of a query, apart from its text and tables. `what_if` can change any of them."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field

from mrlab.errors import UsageError
from mrlab.runtime.settings import EngineSettings, declare_choice, declare_integer
from mrlab.validation import set_frozen_fields, validate_choice

ENGINES = ("dataflow", "mapreduce", "mpp")
RULES = ("push_filters", "prune_columns", "partial_aggregation", "reorder_joins", "broadcast_joins")
MAX_STAGE_TASKS = 256  # per stage


@dataclass(frozen=True)
class Settings(EngineSettings):
    engine: str = declare_choice("dataflow", ENGINES)
    without: Iterable[str] = ()
    join: str | Mapping[str, str] | None = None
    broadcast_limit: int = declare_integer(32_000_000, minimum=0)
    splits: int | None = declare_integer(None, 1, MAX_STAGE_TASKS)
    partitions: int | None = declare_integer(None, 1, MAX_STAGE_TASKS)
    partition_by: Mapping[str, str] = field(default_factory=dict)
    memory: int | None = declare_integer(None, minimum=1)

    def __post_init__(self) -> None:
        super().__post_init__()
        is_list = isinstance(self.without, Iterable) and not isinstance(self.without, str)
        set_frozen_fields(self, without=tuple(self.without) if is_list else (self.without,))
        for rule in self.without:
            validate_choice("Each rule in without=", rule, RULES)
        if self.join is not None:
            set_frozen_fields(self, join=dict(self.join) if isinstance(self.join, Mapping) else self.join)
            for strategy in self.join.values() if isinstance(self.join, Mapping) else [self.join]:
                validate_choice("A join's strategy", strategy, ("broadcast", "repartition"))
        if not isinstance(self.partition_by, Mapping):
            raise UsageError(
                f"partition_by= must be a dict, not {self.partition_by!r}.",
                hint='Map each table to a column, as in {"orders": "customer"}.',
            )
        set_frozen_fields(self, partition_by=dict(self.partition_by))

    @property
    def memory_bytes(self) -> int:
        """The limit on one operator's buffered rows. Hashing or sorting them uses a multiple of it."""
        return self.memory or (128_000_000 if self.engine == "mpp" else 32_000_000)

    def is_rule_enabled(self, rule: str) -> bool:
        """Return whether the optimiser may apply `rule`."""
        return rule not in self.without
