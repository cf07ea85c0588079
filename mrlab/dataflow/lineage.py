"""The lineage graph. Each node defines how any of its partitions is computed from its parents'."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import count
from typing import Any, Literal

from mrlab.cluster.stages import PersistedBlock
from mrlab.dataflow.call_site import CallSite
from mrlab.dataflow.conf import StorageLevel
from mrlab.dataflow.hashing import Partitioner
from mrlab.dataflow.snapshots import FunctionSnapshot
from mrlab.storage.records import Extent
from mrlab.storage.splits import InputSplit

RECENT_DATASET_COUNT = 20  # cached or shuffled datasets

# A dependency that crosses a stage boundary: a shuffle, a shuffle with a sort, or a broadcast.
type Edge = Literal["repartition", "sort", "broadcast"]


@dataclass(frozen=True)
class StorageState:
    """The persistence requested for a dataset, and the blocks that earlier jobs stored for it."""

    level: StorageLevel = StorageLevel.NONE
    checkpoint_directory: str | None = None  # set by checkpoint()
    checkpoint_splits: Sequence[InputSplit] | None = None  # set once the checkpoint is written
    # Cached partitions, or shuffle or broadcast output.
    blocks: Mapping[int, PersistedBlock] = field(default_factory=dict)
    lost_checksums: Mapping[int, int] = field(default_factory=dict)  # of lost blocks, by partition

    @property
    def is_cached(self) -> bool:
        return self.level.useMemory or self.level.useDisk


@dataclass(eq=False)
class Dataset:
    """An RDD's identity and storage state, which all snapshots of its node share."""

    id: int
    call_site: CallSite
    is_internal: bool = False  # an implementation step of another operator
    name: str | None = None
    storage_state: StorageState = field(default_factory=StorageState)


@dataclass(eq=False, repr=False)
class Node:
    """One operator in the lineage, with its dependencies."""

    dataset: Dataset
    num_partitions: int
    parents: tuple[Node, ...] = ()
    # function(index, *inputs) returns a partition's records. It has one input per parent partition.
    function: Any = None
    # Maps a partition to its (parent index, parent partition) pairs. None means one-to-one.
    narrow_dependency: Callable[[int], Iterable[tuple[int, int]]] | None = None
    partitioner: Partitioner | None = None
    splits: Sequence[InputSplit] | None = None  # set for a source
    edge: Edge | None = None  # set if every partition of the child depends on this node
    fanout: int = 0  # the child's number of partitions, for a shuffle
    is_snapshot: bool = False
    pinned_snapshot: Node | None = None  # the snapshot that cache() or checkpoint() made permanent
    file_owner: object = None  # keeps the files of `splits` on disk
    function_id: int = field(init=False, default_factory=count().__next__)  # unique to each snapshot
    # The code of each stage that ends at this node.
    serialized_code: dict[tuple[int, ...], Extent] = field(default_factory=dict)

    def get_parent_partitions(self, index: int) -> list[tuple[Node, int]]:
        """Return the (parent, partition) pairs from which partition `index` is computed."""
        if self.narrow_dependency is None:
            return [(parent, index) for parent in self.parents]
        return [(self.parents[position], partition) for position, partition in self.narrow_dependency(index)]


def snapshot_lineage(node: Node) -> Node:
    """Return a copy of the lineage of `node` whose functions capture the current values of their variables.

    As in PySpark, this happens at an action, and when the RDD is shuffled, cached or combined with another.
    """
    pending_nodes = []
    parents: tuple[Node, ...] = (node,)
    while len(parents) == 1 and not (parents[0].is_snapshot or parents[0].pinned_snapshot):
        pending_nodes.append(parents[0])
        parents = parents[0].parents
    parents = tuple(parent.pinned_snapshot or parent for parent in parents)
    for pending_node in reversed(pending_nodes):
        function = pending_node.function and FunctionSnapshot(
            pending_node.function, pending_node.dataset.call_site
        )
        parents = (
            replace(pending_node, parents=parents, function=function, is_snapshot=True, serialized_code={}),
        )
    return parents[0]


def sort_topologically[T](roots: Iterable[T], get_parents: Callable[[T], Iterable[T]]) -> list[T]:
    """Return `roots` and their ancestors under `get_parents`, parents first.

    It is iterative, because a lineage can be deeper than the recursion limit.

    >>> sort_topologically([12], lambda n: [d for d in (2, 3, 4, 6) if d < n and n % d == 0])
    [2, 3, 4, 6, 12]
    """
    order: list[T] = []
    visited: set[T] = set()
    stack = [(root, False) for root in reversed(list(roots))]
    while stack:
        item, expanded = stack.pop()
        if expanded:
            order.append(item)
        elif item not in visited:
            visited.add(item)
            stack += [(item, True), *((parent, False) for parent in reversed(list(get_parents(item))))]
    return order


def get_live_parents(node: Node) -> tuple[Node, ...]:
    """Return the parents of `node`, or none if a checkpoint has truncated its lineage."""
    return node.parents if node.dataset.storage_state.checkpoint_splits is None else ()


def find_materialized_datasets(lineage: Sequence[Node]) -> frozenset[Dataset]:
    """Return the stored datasets of `lineage` except the most recent ones, if none lacks a partition.

    Their ancestors are needed only after a crash. Skipping them keeps a loop with an action in each iteration
    from planning all earlier iterations again.
    """
    stored = {
        node.dataset: node
        for node in lineage
        if node.edge
        or node.dataset.storage_state.is_cached
        or node.dataset.storage_state.checkpoint_directory
    }
    older_nodes = list(stored.values())[:-RECENT_DATASET_COUNT]
    states = [
        (node.dataset.storage_state, node.num_partitions)
        for node in older_nodes
        if node.dataset.storage_state.checkpoint_splits is None
    ]
    is_complete = all(
        not state.checkpoint_directory and len(state.blocks) == partitions for state, partitions in states
    )
    return frozenset(node.dataset for node in older_nodes if is_complete)


def get_visible_inputs(node: Node) -> list[tuple[Node, str]]:
    """Return the nearest ancestors of `node` that are not internal, each with its kind of dependency."""
    inputs: dict[tuple[int, str], Node] = {}
    stack = [(parent, "narrow") for parent in reversed(get_live_parents(node))]
    while stack:
        parent, edge = stack.pop()
        if parent.dataset.is_internal:
            stack += [(ancestor, parent.edge or edge) for ancestor in reversed(parent.parents)]
        else:
            inputs[parent.dataset.id, edge] = parent
    return [(parent, edge) for (_, edge), parent in inputs.items()]
