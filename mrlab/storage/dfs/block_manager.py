"""The NameNode's block manager: replica locations, failure detection and re-replication.

A FileSystem has one block manager, and each run has its own, so a crash in a run affects only that run.
"""

from collections.abc import Iterable
from dataclasses import dataclass, replace

from mrlab.errors import OutputError
from mrlab.storage.dfs.blocks import Block, BlockReader, is_intact, write_replicas
from mrlab.storage.dfs.datanode import DataNodeStorage, Replica
from mrlab.storage.dfs.placement import Placement, choose_nodes
from mrlab.storage.dfs.snapshot import DfsFile


@dataclass(frozen=True)
class BlockRead:
    """The result of selecting replicas to read a block."""

    sources: tuple[int, ...]  # the nodes that served it: one, or one for each fragment needed
    corrupt: tuple[int, ...]  # the nodes that were tried first, and failed their checksums
    rebuilt: bool  # whether data had to be decoded from parity


@dataclass(frozen=True)
class ReplicaCopy:
    """A replica that re-replication created."""

    block: str
    sources: tuple[int, ...]
    target: int
    bytes: int  # the size of the new replica; each source sent this much
    rebuilt: bool  # computed from other fragments, not copied


class BlockManager:
    """Tracks the blocks of `files`. New replicas go to nodes below `node_count`; others may be anywhere."""

    def __init__(
        self,
        files: Iterable[DfsFile],
        node_count: int,
        rack_count: int,
        *,
        seed: int = 0,
        placement: Placement | None = None,
        storage: str | None = None,
    ) -> None:
        self.node_count = node_count
        self.rack_count = rack_count
        self.seed = seed
        self.placement = placement
        self.datanode_storage = DataNodeStorage(storage)
        # A dead or corrupt replica stays listed here until its block is repaired.
        self.blocks = {block.id: block for file in files for block in file.blocks}
        self.dead_nodes: set[int] = set()
        self._corrupt: set[tuple[str, str]] = set()
        self._checksum_results: dict[tuple[str, str], bool] = {}

    @property
    def live_nodes(self) -> list[int]:
        return [node for node in range(self.node_count) if node not in self.dead_nodes]

    def mark_node_dead(self, node: int) -> None:
        self.dead_nodes.add(node)

    def is_known_corrupt(self, replica: Replica) -> bool:
        return _get_replica_key(replica) in self._corrupt

    def get_usable_block(self, block_id: str) -> Block:
        """Return the block `block_id` without the replicas that are known to be dead or corrupt."""
        block = self.blocks[block_id]
        usable_replicas = [
            replica
            for replica in block.replicas
            if replica.node not in self.dead_nodes and not self.is_known_corrupt(replica)
        ]
        return (
            block
            if len(usable_replicas) == len(block.replicas)
            else replace(block, replicas=tuple(usable_replicas))
        )

    def get_replica_nodes(self, block_id: str) -> tuple[int, ...]:
        """Return the nodes that have a usable replica of the block `block_id`."""
        return self.get_usable_block(block_id).nodes

    def can_survive_node_loss(self, node: int) -> bool:
        """Return whether every block would remain readable without `node`. Marks no replica as corrupt."""
        return all(
            sum(self._is_intact(block, replica) for replica in block.replicas if replica.node != node)
            >= block.scheme.required_count
            for block in map(self.get_usable_block, self.blocks)
        )

    def read_block(self, block_id: str, reader_node: int | None = None) -> BlockRead:
        """Select the intact replicas of `block_id` nearest to `reader_node`, and mark corrupt ones.

        Returns the selection. Raises InputError if too few replicas remain.
        """
        before = self.get_replica_nodes(block_id)
        block = self._select_nearest_replicas(block_id, reader_node)
        if block.spare_replica_count < 0:
            raise block.make_missing_block_error(intact_count=len(block.replicas))
        after = self.get_replica_nodes(block_id)
        return BlockRead(
            sources=block.nodes,
            corrupt=tuple(node for node in before if node not in after),
            rebuilt=any(replica.fragment >= block.scheme.required_count for replica in block.replicas),
        )

    def _select_nearest_replicas(self, block_id: str, reader_node: int | None) -> Block:
        """Return the block with the intact replicas that `reader_node` would use: too few if it is lost."""
        block = self.get_usable_block(block_id)

        def get_read_cost(replica: Replica) -> tuple[bool, int]:
            is_parity = replica.fragment >= block.scheme.required_count  # which would have to be decoded
            return is_parity, self._get_distance(replica.node, reader_node)

        selected: list[Replica] = []
        for replica in sorted(block.replicas, key=get_read_cost):
            if len(selected) < block.scheme.required_count and self._verify_replica(block, replica):
                selected.append(replica)
        return replace(block, replicas=tuple(selected))

    def scan_block(self, block_id: str) -> None:
        """Verify the checksums of every replica of `block_id` again, like a DataNode's block scanner."""
        block = self.get_usable_block(block_id)
        for replica in block.replicas:
            self._checksum_results.pop(_get_replica_key(replica), None)
            self._verify_replica(block, replica)

    def repair_blocks(self, block_ids: Iterable[str] | None = None) -> list[ReplicaCopy]:
        """Re-replicate `block_ids` (default: all), those with the fewest spare replicas first.

        Returns the new replicas. Raises OutputError if one cannot be written.
        """
        blocks = map(self.get_usable_block, self.blocks if block_ids is None else block_ids)
        under_replicated = [block for block in blocks if len(block.replicas) < block.scheme.total_count]
        under_replicated.sort(key=lambda block: block.spare_replica_count)
        return [copy for block in under_replicated for copy in self._repair_block(block.id)]

    def remove_block(self, block_id: str) -> None:
        """Drop the block `block_id` and the checksum results of its replicas."""
        for replica in self.blocks.pop(block_id).replicas:
            self._checksum_results.pop(_get_replica_key(replica), None)
            self._corrupt.discard(_get_replica_key(replica))

    def close(self) -> None:
        """Delete the replicas that this block manager allocated."""
        self.datanode_storage.close()

    def _repair_block(self, block_id: str) -> list[ReplicaCopy]:
        copies: list[ReplicaCopy] = []
        # One replica at a time: reading a source may show that it, too, has to be replaced.
        while targets := choose_nodes(
            self.get_usable_block(block_id), self.live_nodes, self.rack_count, self.seed, self.placement
        ):
            source = self._select_nearest_replicas(block_id, targets[0])
            if source.spare_replica_count < 0:
                break
            block = self.get_usable_block(block_id)
            replica = self._copy_replica(source, targets[0], _find_missing_fragment(block))
            self.blocks[block_id] = replace(block, replicas=(*block.replicas, replica))
            copies.append(
                ReplicaCopy(block_id, source.nodes, replica.node, block.replica_size, block.is_erasure_coded)
            )
        return copies

    def _copy_replica(self, source: Block, target: int, fragment: int) -> Replica:
        replica = self.datanode_storage.allocate_replica(target, fragment)
        try:
            with BlockReader(source) as reader:
                write_replicas(source.scheme, map(reader.read_stripe, source.stripes), [replica])
        except OSError as error:
            raise OutputError(f"A new replica of block {source.id} cannot be written: {error}") from None
        return replica

    def _verify_replica(self, block: Block, replica: Replica) -> bool:
        if not (intact := self._is_intact(block, replica)):
            self._corrupt.add(_get_replica_key(replica))
        return intact

    def _is_intact(self, block: Block, replica: Replica) -> bool:
        if _get_replica_key(replica) not in self._checksum_results:
            self._checksum_results[_get_replica_key(replica)] = is_intact(block, replica)
        return self._checksum_results[_get_replica_key(replica)]

    def _get_distance(self, node: int, reader: int | None) -> int:
        """Return the network distance: 0 on the same node, 1 in the same rack, and otherwise 2."""
        if reader is None:
            return 2
        return (node != reader) + (node % self.rack_count != reader % self.rack_count)


def _get_replica_key(replica: Replica) -> tuple[str, str]:
    """Identifies a replica without keeping its file alive."""
    return replica.store.root, replica.name


def _find_missing_fragment(block: Block) -> int:
    if not block.is_erasure_coded:
        return 0
    return min(set(range(block.scheme.total_count)) - {replica.fragment for replica in block.replicas})
