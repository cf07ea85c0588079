"""The NameNode's metadata as tables and totals."""

from typing import TYPE_CHECKING, Any

from mrlab.storage.dfs.blocks import Block
from mrlab.storage.dfs.namenode import NameNode
from mrlab.storage.dfs.namespace import list_ancestors
from mrlab.storage.dfs.reports import Usage, get_block_state
from mrlab.trace.reports.filesystem import BlockReport, FileSystemReport, ReplicaReport

if TYPE_CHECKING:
    import pandas as pd


def list_files(namenode: NameNode, path: str) -> pd.DataFrame:
    """Return a row for each file of `namenode` under `path`."""
    rows = []
    for file in namenode.namespace.list_files(path):
        status = namenode.namespace.files[file]
        rows.append(
            (f"dfs://{file}", status.size, len(status.block_starts), status.block_size, str(status.scheme))
        )
    return _make_dataframe(rows, ["path", "bytes", "blocks", "block_size", "scheme"])


def list_blocks(namenode: NameNode, path: str) -> pd.DataFrame:
    """Return a row for each block of `namenode` under `path`, with its usable replicas."""
    rows = []
    for block in map(namenode.block_manager.get_usable_block, namenode.list_block_ids(path)):
        racks = tuple(node % namenode.block_manager.rack_count for node in block.nodes)
        identity_columns = f"dfs://{block.path}", block.index, block.start, block.size
        rows.append((*identity_columns, str(block.scheme), block.nodes, racks, get_block_state(block)))
    return _make_dataframe(rows, ["path", "block", "start", "bytes", "scheme", "nodes", "racks", "state"])


def build_report(namenode: NameNode, log: list[str]) -> FileSystemReport:
    """Return the state of `namenode`, with its `log`, for display."""
    block_manager, usage = namenode.block_manager, compute_usage(namenode, "")
    return FileSystemReport(
        usage_summary=repr(usage),
        node_count=block_manager.node_count,
        rack_count=block_manager.rack_count,
        dead_nodes=frozenset(block_manager.dead_nodes),
        bytes_by_node=usage.by_node,
        blocks=[
            _build_block_report(namenode, block_manager.blocks[block_id])
            for block_id in namenode.list_block_ids("")
        ],
        log=log,
    )


def _build_block_report(namenode: NameNode, block: Block) -> BlockReport:
    usable = namenode.block_manager.get_usable_block(block.id)
    return BlockReport(
        path=block.path,
        index=block.index,
        size=block.size,
        scheme=str(namenode.namespace.files[block.path].scheme),
        is_erasure_coded=block.is_erasure_coded,
        required_count=block.scheme.required_count,
        target_count=block.scheme.total_count,
        usable_count=len(usable.replicas),
        state=get_block_state(usable),
        replicas=[
            ReplicaReport(replica.node, namenode.get_replica_state(replica), replica.fragment)
            for replica in block.replicas
        ],
    )


def compute_usage(namenode: NameNode, path: str) -> Usage:
    """Return the file, block and byte totals of `namenode` under `path`."""
    files = namenode.namespace.list_files(path)
    directories = {
        directory for file in files for directory in list_ancestors(file) if len(directory) >= len(path)
    }
    blocks = [namenode.block_manager.get_usable_block(block) for block in namenode.list_block_ids(path)]
    by_node = dict.fromkeys(range(namenode.block_manager.node_count), 0)
    for block in blocks:
        for node in block.nodes:
            by_node[node] += block.replica_size
    return Usage(len(files), len(directories), len(blocks), sum(block.size for block in blocks), by_node)


def _make_dataframe(rows: list[Any], columns: list[str]) -> pd.DataFrame:
    import pandas as pd

    return pd.DataFrame(rows, columns=columns)
