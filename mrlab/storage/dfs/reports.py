"""The results of `FileSystem.usage` and `FileSystem.fsck`."""

from dataclasses import dataclass

from mrlab.formatting import format_binary_size, format_count, pluralize_noun
from mrlab.storage.dfs.blocks import Block

# The usual estimate of a real NameNode's memory per file, directory or block.
BYTES_PER_OBJECT = 150


@dataclass(frozen=True, repr=False)
class Usage:
    files: int
    folders: int
    blocks: int
    bytes: int  # the logical size, without replication
    by_node: dict[int, int]  # bytes of usable replicas, without their checksums

    @property
    def stored_bytes(self) -> int:
        return sum(self.by_node.values())

    @property
    def overhead(self) -> float:
        """The extra storage as a fraction of the data: 2.0 for three replicas and 0.5 for RS(6,3)."""
        return self.stored_bytes / self.bytes - 1 if self.bytes else 0.0

    @property
    def namenode_bytes(self) -> int:
        """An estimate. It grows with the number of files and blocks, however small they are."""
        return BYTES_PER_OBJECT * (self.files + self.folders + self.blocks)

    def __repr__(self) -> str:
        return (
            f"{format_count(self.files, 'file')} in {format_count(self.blocks, 'block')}: "
            f"{format_binary_size(self.bytes)} of data take "
            f"{format_binary_size(self.stored_bytes)} of disk, "
            f"and about {format_binary_size(self.namenode_bytes)} of NameNode memory."
        )


@dataclass(frozen=True, repr=False)
class Health:
    """The result of verifying every replica. Blocks are identified by their ids."""

    corrupt: list[tuple[str, int]]  # (block id, node)
    under_replicated: list[str]
    lost: list[str]

    @property
    def healthy(self) -> bool:
        return not (self.corrupt or self.under_replicated or self.lost)

    def __repr__(self) -> str:
        findings = {
            "Corrupt": [f"{block} on node {node}" for block, node in self.corrupt],
            "Under-replicated": self.under_replicated,
            "Lost": self.lost,
        }
        lines = [
            f"{title} ({len(items)}): {', '.join(items[:5])}{', ...' * (len(items) > 5)}"
            for title, items in findings.items()
            if items
        ]
        return "\n".join(lines) or "Healthy: every block has all its replicas, and every checksum matches."


def get_block_state(usable_block: Block) -> str:
    """Return "healthy", "under-replicated" or "lost" for `usable_block`, which lists only usable replicas."""
    if usable_block.spare_replica_count < 0:
        return "lost"
    return "healthy" if len(usable_block.replicas) == usable_block.scheme.total_count else "under-replicated"


def format_nodes(nodes: tuple[int, ...]) -> str:
    """Return `nodes` as text, such as "nodes 1, 2"."""
    return f"{pluralize_noun('node', len(nodes))} {', '.join(map(str, nodes))}"
