"""The cost model of the virtual clock."""

from dataclasses import dataclass, fields
from typing import Literal

from mrlab.runtime.tasks import TaskMetrics
from mrlab.validation import set_frozen_fields, validate_number

type Distance = Literal["node", "rack", "remote"]


@dataclass(frozen=True)
class Costs:
    """The virtual duration of each kind of work, in seconds. Raises UsageError for a negative value.

    The defaults describe a slow cluster, so that a small job has a readable timeline.
    """

    task_startup: float = 3.0
    record: float = 0.0005  # passing one record into or out of the user's code
    merge_record: float = 0.0001  # sorting or merging one pair
    disk_seek: float = 0.25  # starting to read or write a file
    disk_byte: float = 1e-6
    fetch: float = 0.1  # asking another node for data
    rack_byte: float = 2e-6  # moving a byte within a rack
    network_byte: float = 8e-6  # moving a byte between racks
    heartbeat: float = 1.0  # how often each node reports its tasks' progress
    crash_detection: float = 3.0  # the heartbeat timeout, after which a node is declared lost

    def __post_init__(self) -> None:
        set_frozen_fields(
            self, **{f.name: validate_number(f.name, getattr(self, f.name), 0) for f in fields(self)}
        )
        validate_number("heartbeat", self.heartbeat, 0.001)

    def compute_local_seconds(self, metrics: TaskMetrics) -> float:
        """Return the duration of the computation and disk I/O in `metrics`, which is the same on any node."""
        computing = metrics.records * self.record + metrics.merged * self.merge_record
        return computing + metrics.seeks * self.disk_seek + metrics.disk_bytes * self.disk_byte

    def compute_transfer_seconds(self, size: int, distance: Distance) -> float:
        """Return the duration of fetching `size` bytes over `distance`."""
        if distance == "node" or not size:
            return 0.0
        return self.fetch + size * (self.rack_byte if distance == "rack" else self.network_byte)
