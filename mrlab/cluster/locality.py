"""Data locality: which nodes hold a run's dfs:// input, and the cost of reading it from a task's node."""

from collections.abc import Iterable, Iterator
from functools import cached_property
from typing import TYPE_CHECKING, Any, cast

from mrlab.cluster.config import Cluster
from mrlab.cluster.costs import Distance
from mrlab.cluster.stages import Task
from mrlab.scheduler.policies import PendingTask
from mrlab.storage.files import File
from mrlab.storage.inputs import resolve_filesystem

if TYPE_CHECKING:
    from mrlab.storage.dfs import BlockManager, DfsFile, ReplicaCopy

type Range = tuple[File, int, int]
DISTANCES: tuple[Distance, ...] = ("node", "rack", "remote")


class Locality:
    """A run's private copy of the replica map, so that a simulated crash does not alter the filesystem."""

    def __init__(self, files: Iterable[File], cluster: Cluster) -> None:
        self.cluster = cluster
        self.files: dict[str, DfsFile] = {}
        self.layout: dict[str, dict[str, Any]] = {}
        self.corrupt_files: set[str] = set()
        self.lost_nodes: set[int] = set()
        self.add_files(files)

    def add_files(self, files: Iterable[File]) -> None:
        """Register those of `files` that are in dfs://. A planner may create such a file during the run."""
        for file in files:
            if file.block_starts and file.path not in self.files:
                self.files[file.path] = stored = cast("DfsFile", file)
                for block in stored.blocks:
                    self.replicas.blocks[block.id] = block
                    attributes = {"block": block.id, "file": file.path, "bytes": block.size}
                    self.layout[block.id] = attributes | {
                        "nodes": list(block.nodes),
                        "coded": block.is_erasure_coded,
                        "tasks": [],
                    }

    @cached_property
    def replicas(self) -> BlockManager:
        from mrlab.storage.dfs import BlockManager

        cluster, filesystem = self.cluster, resolve_filesystem(self.cluster.dfs)
        replicas = BlockManager(
            [],
            cluster.nodes,
            cluster.racks,
            seed=cluster.seed,
            placement=filesystem.placement,
            storage=cluster.storage,
        )
        replicas.dead_nodes = self.lost_nodes
        self.lost_nodes |= filesystem.dead
        return replicas

    def make_pending_task(self, task: Task) -> PendingTask:
        """Return `task` for the placement policy, preferring the nodes of the block that it reads most of."""
        self.add_files(file for file, _, _ in _get_input_ranges(task))
        block_sizes = list(self._get_block_sizes(_get_input_ranges(task)[: bool(task.input_range)]))
        if not block_sizes:
            return PendingTask(task.name)
        main_block = max(block_sizes, key=lambda block_size: block_size[1])[0]
        self.layout[main_block]["tasks"].append(task.name)
        nodes = self.replicas.get_replica_nodes(main_block)
        return PendingTask(task.name, nodes, tuple(sorted({node % self.cluster.racks for node in nodes})))

    def read_input(self, task: Task, node: int) -> tuple[Distance | None, float, list[tuple[str, int]]]:
        """Return the distance of the input from `node`, the seconds to read it, and any corrupt replicas."""
        distances, cost, corrupt = [], 0.0, []
        for block, size in self._get_block_sizes(_get_input_ranges(task)):
            read = self.replicas.read_block(block, node)
            hops = [self.cluster.get_distance(node, source) for source in read.sources]
            cost += sum(self.cluster.costs.compute_transfer_seconds(size // len(hops), hop) for hop in hops)
            if task.input_range and self.layout[block]["file"] == task.input_range[0].path:
                distances.append((size, max(hops, key=DISTANCES.index)))
            corrupt += [(block, holder) for holder in read.corrupt]
        self.corrupt_files.update(self.layout[block]["file"] for block, _ in corrupt)
        return max(distances)[1] if distances else None, cost, corrupt

    def can_lose_node(self, node: int) -> bool:
        return not self.files or self.replicas.can_survive_node_loss(node)

    def remove_node(self, node: int) -> None:
        self.lost_nodes.add(node)

    def compute_repair_seconds(self) -> float:
        """Blocks are re-replicated in parallel, so the largest one determines the duration."""
        sizes = [block.size for file in self.files.values() for block in file.blocks]
        return self.cluster.costs.compute_transfer_seconds(max(sizes, default=0), "remote")

    def repair_replicas(self) -> list[ReplicaCopy]:
        return self.replicas.repair_blocks() if self.files else []

    def close(self) -> None:
        if self.files:
            self.replicas.close()

    def _get_block_sizes(self, ranges: list[Range]) -> Iterator[tuple[str, int]]:
        """Yield each block that overlaps `ranges`, with the size of the overlap in bytes."""
        for input_file, start, end in ranges:
            if (file := self.files.get(input_file.path)) and start < end:
                for block in file.blocks[start // file.block_size : (end - 1) // file.block_size + 1]:
                    yield block.id, min(end, block.start + block.size) - max(start, block.start)


def _get_input_ranges(task: Task) -> list[Range]:
    """Return the task's input range, if it reads a file, followed by its side files."""
    return [*filter(None, [task.input_range]), *((file, 0, file.size) for file in task.side_files)]
