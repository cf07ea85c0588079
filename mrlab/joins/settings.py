"""The eight strategies, what each can give, and a join's own settings."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

from mrlab.errors import UsageError
from mrlab.mapreduce.settings import MAX_REDUCERS
from mrlab.runtime.parallelism import MB
from mrlab.runtime.settings import EngineSettings, declare_choice, declare_integer
from mrlab.shuffle.keys import get_sort_rank, normalize_key
from mrlab.storage.iterables import limit_iterable
from mrlab.validation import set_frozen_fields

EVERY_FORM = ("inner", "left", "right", "full")
# A task that holds a copy of a right row cannot know that the row matched nowhere else.
COPYING_FORMS = ("inner", "left")
STRATEGIES = {
    "sort_merge": EVERY_FORM,
    "broadcast_hash": COPYING_FORMS,
    "broadcast_index": COPYING_FORMS,
    "partitioned_hash": EVERY_FORM,
    "map_merge": EVERY_FORM,
    "skewed": EVERY_FORM,
    "sharded": COPYING_FORMS,
    "hot_split": COPYING_FORMS,
}
BUCKETED = ("partitioned_hash", "map_merge")
MAP_SIDE = ("broadcast_hash", "broadcast_index", *BUCKETED)
MEMORY = 100 * MB


class JoinRefused(UsageError):
    """The strategy's precondition does not hold, so it could not be trusted to give the right answer."""


@dataclass(frozen=True)
class JoinSettings(EngineSettings):
    strategy: str = declare_choice("sort_merge", STRATEGIES)
    how: str = declare_choice("inner", EVERY_FORM)
    hot_keys: Any = None
    shards: int | None = declare_integer(None, 1, MAX_REDUCERS)
    memory: int = declare_integer(MEMORY, minimum=1, unit="bytes")

    def __post_init__(self) -> None:
        super().__post_init__()
        set_frozen_fields(self, hot_keys=normalize_hot_keys(self.hot_keys))
        if self.how not in STRATEGIES[self.strategy]:
            other = "sort_merge" if self.strategy in MAP_SIDE else "skewed"
            swap = ', or swap the sides and use how="left"' if self.how == "right" else ""
            raise JoinRefused(
                f"{self.strategy} cannot give a {self.how} outer join. It copies right rows to several "
                "tasks, and no one task can know that a row matched nowhere.",
                hint=f'Use strategy="{other}"{swap}.',
            )


def normalize_hot_keys(keys: Any) -> list[Any] | None:
    """Each key once, in an order that does not depend on how they were given.

    >>> normalize_hot_keys({"b", "a"})
    ['a', 'b']
    """
    if keys is None:
        return None
    if isinstance(keys, (str, bytes)) or not isinstance(keys, Iterable):
        raise UsageError(f"hot_keys must be a list of keys, even if there is only one: hot_keys=[{keys!r}].")
    by_form = {normalize_key(key): key for key in list(limit_iterable(keys))}
    return [by_form[normalized_key] for normalized_key in sorted(by_form, key=get_sort_rank)]
