"""The NameNode, which maps paths to blocks and chooses the DataNodes for a new file's replicas.

A write has two phases. `write_blocks` creates unreferenced replicas, so it can safely fail or be interrupted.
`commit_files` then changes only metadata, to make them a file.
"""

import io
from dataclasses import replace
from typing import BinaryIO

from mrlab.errors import InputError, OutputError
from mrlab.storage.dfs.block_manager import BlockManager
from mrlab.storage.dfs.blocks import Block, RedundancyScheme, format_block_id, write_replicas
from mrlab.storage.dfs.datanode import Replica
from mrlab.storage.dfs.namespace import FileStatus, Namespace
from mrlab.storage.dfs.placement import choose_nodes
from mrlab.storage.dfs.snapshot import DfsFile

MAX_BLOCKS_PER_FILE = 20_000  # each replica is a real file on this machine

type WrittenFile = tuple[FileStatus, list[Block]]


class NameNode:
    def __init__(self, block_manager: BlockManager) -> None:
        self.namespace = Namespace()
        self.block_manager = block_manager
        self._damaged: set[str] = set()  # for display only: reads and repairs use checksums

    def list_block_ids(self, path: str) -> list[str]:
        """Return the block ids of the file `path`, or of every file under the directory `path`."""
        return [
            format_block_id(file, index)
            for file in self.namespace.list_files(path)
            for index in range(len(self.namespace.files[file].block_starts))
        ]

    def get_file_status(self, path: str) -> FileStatus:
        """Return the metadata of the file `path`. Raises InputError if it is missing or is a directory."""
        if not self.namespace.has_path(path):
            raise self.namespace.make_not_found_error(path)
        if path not in self.namespace.files:
            raise InputError(f"dfs://{path} is a directory. Name one of its files: ls({path!r}) lists them.")
        return self.namespace.files[path]

    def snapshot_file(self, path: str) -> DfsFile:
        """Return an immutable view of the file `path`, with its currently usable replicas."""
        status = self.get_file_status(path)
        blocks = tuple(map(self.block_manager.get_usable_block, self.list_block_ids(path)))
        return DfsFile(f"dfs://{path}", status.size, status.block_size, blocks)

    def write_blocks(
        self,
        path: str,
        stream: BinaryIO,
        block_size: int,
        scheme: RedundancyScheme,
        writer: int | None,
        live_nodes: list[int],
        rack_count: int,
    ) -> WrittenFile:
        """Write `stream` as uncommitted blocks of `block_size` bytes for `path`, and return their metadata.

        `scheme` sets the redundancy. Replicas go to `live_nodes`, in `rack_count` racks, and `writer` is the
        preferred node. Raises OutputError if there are too few nodes or too many blocks.
        """
        status = FileStatus(stream.seek(0, io.SEEK_END), block_size, scheme)
        _check_capacity(path, status, len(live_nodes))
        stream.seek(0)
        blocks = []
        for index, start in enumerate(status.block_starts):
            block = Block(path, index, start, min(block_size, status.size - start), scheme)
            nodes = choose_nodes(
                block, live_nodes, rack_count, self.block_manager.seed, self.block_manager.placement, writer
            )
            replicas = tuple(
                self.block_manager.datanode_storage.allocate_replica(
                    node, fragment if scheme.is_erasure_coded else 0
                )
                for fragment, node in enumerate(nodes)
            )
            stripes = (_read_exactly(stream, block.get_stripe_size(stripe)) for stripe in block.stripes)
            write_replicas(scheme, stripes, replicas)
            blocks.append(replace(block, replicas=replicas))
        return status, blocks

    def commit_files(self, path: str, files: dict[str, WrittenFile]) -> None:
        """Replace any file or directory at `path` with `files`, the results of `write_blocks` by path."""
        if self.namespace.has_path(path):
            self.remove_path(path)
        for file, (status, blocks) in files.items():
            self.namespace.add_file(file, status)
            self.block_manager.blocks.update({block.id: block for block in blocks})

    def remove_path(self, path: str) -> None:
        """Remove the file or directory `path`, and its blocks."""
        for block in self.list_block_ids(path):
            self.block_manager.remove_block(block)
        for file in self.namespace.list_files(path):
            self.namespace.remove_file(file)

    def rename_path(self, source: str, target: str) -> None:
        """Move the file or directory `source` to `target`, changing only metadata."""
        moved = {}
        for old in self.namespace.list_files(source):
            new = target + old.removeprefix(source)
            blocks = [
                replace(self.block_manager.blocks.pop(block), path=new) for block in self.list_block_ids(old)
            ]
            moved[new] = self.namespace.remove_file(old), blocks
        self.commit_files(target, moved)

    def corrupt_replica(self, block: Block, replica: Replica) -> None:
        """Replace `replica` of `block` with a copy whose first byte is wrong. Snapshots keep the original."""
        damaged = self.block_manager.datanode_storage.allocate_replica(replica.node, replica.fragment)
        with (
            replica.store.open_file(replica.name) as original,
            damaged.store.create_file(damaged.name) as copy,
        ):
            copy.write(bytes([original.read(1)[0] ^ 0xFF]))
            while data := original.read(1 << 20):
                copy.write(data)
        replicas = tuple(damaged if other == replica else other for other in block.replicas)
        self.block_manager.blocks[block.id] = replace(block, replicas=replicas)
        self._damaged.add(damaged.name)

    def get_replica_state(self, replica: Replica) -> str:
        """Return "good", "dead", "corrupt" or "damaged" (corrupt but not yet detected) for `replica`."""
        if replica.node in self.block_manager.dead_nodes:
            return "dead"
        if self.block_manager.is_known_corrupt(replica):
            return "corrupt"
        return "damaged" if replica.name in self._damaged else "good"


def _check_capacity(path: str, status: FileStatus, live_node_count: int) -> None:
    required_node_count = status.scheme.total_count if status.scheme.is_erasure_coded else 1
    if live_node_count < required_node_count:
        raise OutputError(
            f"dfs://{path} cannot be stored with {status.scheme} on {live_node_count} live nodes: "
            f"it needs {required_node_count}, "
            f"as no node holds two fragments of a block.",
            hint=f"Use a FileSystem(nodes={status.scheme.total_count}) or larger.",
        )
    if len(status.block_starts) > MAX_BLOCKS_PER_FILE:
        raise OutputError(
            f"dfs://{path} would have {len(status.block_starts):,} blocks; "
            f"the limit is {MAX_BLOCKS_PER_FILE:,}.",
            hint=f"Use a block_size of at least {-(-status.size // MAX_BLOCKS_PER_FILE):,} bytes.",
        )


def _read_exactly(stream: BinaryIO, size: int) -> bytes:
    if len(data := stream.read(size)) < size:
        raise OSError("its source became shorter while it was being read")
    return data
