"""The settings of a Pregel job that `what_if` may change."""

from dataclasses import dataclass

from mrlab.cluster.config import Cluster
from mrlab.runtime.settings import EngineSettings, declare_choice, declare_integer
from mrlab.validation import set_frozen_fields, validate_choice

MAX_WORKERS = 64
MAX_SUPERSTEPS = 100_000
MAX_DEFAULT_WORKERS = 32  # bounded, because each worker may write to every other in every superstep
DEFAULT_BUFFER_SIZE = 100_000_000  # bytes of messages that a worker may buffer
CUSTOM_PARTITIONER = "function"


@dataclass(frozen=True)
class Settings(EngineSettings):
    workers: int | None = declare_integer(None, 1, MAX_WORKERS)
    partitioner: str = "hash"
    checkpoint_every: int | None = declare_integer(None, minimum=1)
    recovery: str = declare_choice("rollback", ("rollback", "confined"))
    max_supersteps: int | None = declare_integer(None, 1, MAX_SUPERSTEPS)
    missing: str = declare_choice("error", ("error", "create", "ignore"))
    combine: bool = True
    buffer_size: int = declare_integer(DEFAULT_BUFFER_SIZE, minimum=1)

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.partitioner != CUSTOM_PARTITIONER:
            validate_choice(
                "partitioner (unless it is a function)", self.partitioner, ("hash", "range", "locality")
            )
        if self.combine not in (True, False):
            validate_choice("combine (unless it is True or False)", self.combine, ("auto", "never"))
        set_frozen_fields(self, combine=self.combine in (True, "auto"))

    def get_worker_count(self, cluster: Cluster) -> int:
        """Return `workers`, or by default the slot count of `cluster`, up to `MAX_DEFAULT_WORKERS`."""
        return self.workers or min(cluster.nodes * cluster.slots, MAX_DEFAULT_WORKERS)

    def has_checkpoint_before(self, superstep: int) -> bool:
        """Return whether a checkpoint precedes `superstep`. Superstep 0 recovers from the input instead."""
        return bool(self.checkpoint_every and superstep and superstep % self.checkpoint_every == 0)
