"""A distributed filesystem modelled on HDFS, which stores real bytes.

Read it in this order:

    blocks               blocks, and the checksums and erasure coding of their replicas
    datanode             the replicas' files
    placement            the replica placement policy
    block_manager        replica locations: nearest reads, dead DataNodes and re-replication
    namespace            file and directory names
    namenode             the namespace and the block manager together
    filesystem           the client API
    snapshot             an immutable view of a file, for tasks
    temporary_directory  a directory that exists for one run

Not supported: appends, permissions, empty directories and a second NameNode.
"""

from mrlab.storage.dfs.block_manager import BlockManager, BlockRead, ReplicaCopy
from mrlab.storage.dfs.blocks import Block
from mrlab.storage.dfs.filesystem import FileSystem, default_filesystem
from mrlab.storage.dfs.placement import Placement, choose_least_used_rack_node, choose_rack_aware_node
from mrlab.storage.dfs.reports import Health, Usage
from mrlab.storage.dfs.snapshot import DfsFile
from mrlab.storage.dfs.temporary_directory import TemporaryDfsDirectory

__all__ = [
    "Block",
    "BlockManager",
    "BlockRead",
    "DfsFile",
    "FileSystem",
    "Health",
    "Placement",
    "ReplicaCopy",
    "TemporaryDfsDirectory",
    "Usage",
    "choose_least_used_rack_node",
    "choose_rack_aware_node",
    "default_filesystem",
]
