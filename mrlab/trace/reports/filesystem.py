"""The report on a distributed filesystem's blocks and replicas."""

from dataclasses import dataclass


@dataclass(frozen=True)
class ReplicaReport:
    node: int
    state: str  # "good", "dead", "corrupt" or "damaged"
    fragment: int  # its index, in an erasure-coded block


@dataclass(frozen=True)
class BlockReport:
    path: str
    index: int
    size: int
    scheme: str
    is_erasure_coded: bool
    required_count: int  # of replicas or fragments, to read the block
    target_count: int
    usable_count: int
    state: str  # "healthy", "under-replicated" or "lost"
    replicas: list[ReplicaReport]


@dataclass(frozen=True)
class FileSystemReport:
    usage_summary: str
    node_count: int
    rack_count: int
    dead_nodes: frozenset[int]
    bytes_by_node: dict[int, int]
    blocks: list[BlockReport]
    log: list[str]
