"""What one task of a query reads, computes and writes."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from mrlab.sql.plans import Exchange, PlanNode
from mrlab.sql.sources.base import TableSplit
from mrlab.storage.files import File


class StoredOutput(NamedTuple):
    file: File
    row_count: int


@dataclass(frozen=True)
class TaskSpec:
    pipeline: PlanNode
    partition: int
    split: TableSplit | None
    input_indices: Mapping[int, range]  # by operator id of an exchange or a loaded table's scan
    exchange: Exchange | None  # the output exchange; None in the result stage
    medium: str  # where the output is stored: "disk", "dfs", "memory" or "table"
    memory_bytes: int
    columns: tuple[str, ...] = ()  # of the result
    # DFS files, by operator id of the exchange.
    stored_inputs: Mapping[int, Sequence[StoredOutput]] = field(default_factory=dict)
