"""The client API of the distributed filesystem."""

import os
import shutil
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, BinaryIO

from mrlab.display import render_html
from mrlab.errors import InputError, OutputError, UsageError
from mrlab.formatting import format_count
from mrlab.storage.dfs import listings, reports
from mrlab.storage.dfs.arguments import MAX_NODES, Content, open_content, parse_coding
from mrlab.storage.dfs.block_manager import BlockManager, ReplicaCopy
from mrlab.storage.dfs.blocks import Block, RedundancyScheme
from mrlab.storage.dfs.namenode import NameNode
from mrlab.storage.dfs.namespace import PathLike, normalize_path
from mrlab.storage.dfs.placement import Placement
from mrlab.storage.dfs.reports import Health, Usage, format_nodes
from mrlab.storage.dfs.snapshot import DfsFile
from mrlab.storage.dfs.volume import DfsVolume
from mrlab.storage.globbing import find_paths
from mrlab.storage.overwrite import check_replaceable
from mrlab.validation import validate_integer

if TYPE_CHECKING:
    import pandas as pd

LOG_LINES = 10_000
TEMPORARY_BLOCK_SIZE = 64 << 20
# A file name, a function that opens a seekable stream, and the writer's node.
type Part = tuple[str, Callable[[], BinaryIO], int | None]


class FileSystem:
    """Stores files as blocks, each replicated on several DataNodes. Node n is in rack n % racks.

    `nodes` and `racks` size the cluster. `block_size` (bytes) and `replication` are the defaults for `put`.
    `seed` and the optional function `placement` determine replica placement. `storage` is the directory or
    URL for the replicas' files. Raises UsageError for an invalid argument.

    >>> fs = FileSystem(block_size=8)
    >>> fs.put("notes.txt", "copies outlive nodes")
    >>> fs.kill_node(0)
    >>> fs.read_text("dfs://notes.txt")
    'copies outlive nodes'
    """

    def __init__(
        self,
        nodes: int = 4,
        racks: int = 2,
        block_size: int = 1 << 20,
        replication: int = 3,
        seed: int = 0,
        storage: PathLike | None = None,
        placement: Placement | None = None,
    ) -> None:
        if placement is not None and not callable(placement):
            raise UsageError(
                f"placement must be a function(candidates, holders, rack_of), not {placement!r}."
            )
        self.racks = validate_integer("racks", racks, 1)
        self.block_size = validate_integer("block_size", block_size, 1)
        self.replication = validate_integer("replication", replication, 1)
        self.seed = seed
        self.placement = placement
        self.log: list[str] = []  # one message per event
        url = None if storage is None else os.fspath(storage)
        nodes = validate_integer("nodes", nodes, 1, MAX_NODES)
        self._block_manager = BlockManager([], nodes, self.racks, seed=seed, placement=placement, storage=url)
        self._namenode = NameNode(self._block_manager)
        self._namespace = self._namenode.namespace
        self.volume = DfsVolume(self._namespace)

    @property
    def nodes(self) -> int:
        return self._block_manager.node_count

    @property
    def dead(self) -> set[int]:
        return set(self._block_manager.dead_nodes)

    # Writing

    def put(
        self,
        path: PathLike,
        content: Content,
        *,
        block_size: int | None = None,
        replication: int | None = None,
        coding: str | tuple[int, int] | None = None,
        writer: int | None = None,
        overwrite: bool = False,
    ) -> None:
        """Store `content` (bytes, text, lines, an open file or a local `Path`) as the file `path`.

        `block_size` and `replication` override the defaults, and `coding`, such as "RS(6,3)", selects erasure
        coding. `writer` is the node that sends the data. Raises OutputError if the write fails, or if `path`
        exists and `overwrite` is false.
        """
        path = normalize_path(path)
        if path in self._namespace.directories:
            raise OutputError(
                f"dfs://{path} is a directory. Name a file in it, such as 'dfs://{path}/new.txt'."
            )
        self._namespace.check_creatable(path, overwrite)
        block_size = validate_integer("block_size", self.block_size if block_size is None else block_size, 1)
        if coding is not None and replication is not None:
            raise UsageError("A file is either replicated or coded. Pass replication= or coding=, not both.")
        copies = validate_integer("replication", self.replication if replication is None else replication, 1)
        scheme = RedundancyScheme(1, copies) if coding is None else parse_coding(coding)
        writer, live_nodes = self._validate_node("writer", writer), self._block_manager.live_nodes
        with _translate_write_errors(f"dfs://{path}"), open_content(content) as stream:
            status, blocks = self._namenode.write_blocks(
                path, stream, block_size, scheme, writer, live_nodes, self.racks
            )
        self._namenode.commit_files(path, {path: (status, blocks)})
        shortfall = (
            f" Only {format_count(len(live_nodes), 'node')} could take one."
            if len(live_nodes) < scheme.total_count
            else ""
        )
        self._append_log(f"Stored {path} as {format_count(len(blocks), 'block')} with {scheme}.{shortfall}")

    def put_directory(
        self,
        path: PathLike,
        files: Iterable[Part],
        overwrite: bool = False,
        nodes: list[int] | None = None,
        racks: int | None = None,
        *,
        temporary: bool = False,
    ) -> None:
        """Store `files`, a job's output, atomically as the directory `path`.

        Raises OutputError as `put` does.

        `nodes` and `racks` describe the job's cluster. Nodes that are new to the filesystem join it, unless
        the directory is `temporary`, in which case its blocks have TEMPORARY_BLOCK_SIZE bytes.
        """
        path = normalize_path(path)
        self.check_output(path, overwrite)
        live_nodes = self._block_manager.live_nodes if nodes is None else sorted(set(nodes) - self.dead)
        scheme = RedundancyScheme(1, self.replication)
        written, block_size = {}, TEMPORARY_BLOCK_SIZE if temporary else self.block_size
        for name, opener, writer in files:
            file = normalize_path(f"{path}/{name}")
            with _translate_write_errors(f"dfs://{file}"), opener() as stream:
                written[file] = self._namenode.write_blocks(
                    file, stream, block_size, scheme, writer, live_nodes, racks or self.racks
                )
        self._namenode.commit_files(path, written)
        if not temporary:
            self._block_manager.node_count = max(self.nodes, max(live_nodes, default=0) + 1)
        self._append_log(f"Stored the folder {path}, of {format_count(len(written), 'file')}, with {scheme}.")

    def check_output(self, path: PathLike, overwrite: bool = False) -> None:
        """Raise OutputError if `put_directory` would reject `path` and `overwrite`."""
        self._namespace.check_creatable(normalize_path(path), overwrite)

    def remove(self, path: PathLike, *, recursive: bool = False) -> None:
        """Remove `path`.

        Raises InputError if it is missing, and UsageError for a directory unless `recursive`.
        """
        path = normalize_path(path)
        files = self._namespace.list_files(path)
        if files != [path] and not recursive:
            raise UsageError(
                f"dfs://{path} is a directory of {format_count(len(files), 'file')}. Pass recursive=True."
            )
        self._namenode.remove_path(path)
        self._append_log(f"Removed {path or 'everything'}.")

    def rename(self, source: PathLike, target: PathLike, *, overwrite: bool = False) -> None:
        """Atomically move the file or directory `source` to `target`. Only NameNode metadata changes.

        Raises InputError if `source` is missing, and OutputError if `target` exists and `overwrite` is false.
        """
        source, target = normalize_path(source), normalize_path(target)
        if not self._namespace.has_path(source):
            raise self._namespace.make_not_found_error(source)
        if not source or f"{target}/".startswith(f"{source}/") or source.startswith(f"{target}/"):
            raise UsageError(f"dfs://{source} cannot become dfs://{target}, because one contains the other.")
        self._namespace.check_creatable(target, overwrite)
        if target in self._namespace.directories:
            check_replaceable(self.volume, target)
        self._namenode.rename_path(source, target)
        self._append_log(f"Renamed {source} to {target}. No block moved.")

    # Reading

    def exists(self, path: PathLike) -> bool:
        """Return whether `path` is a file or a directory."""
        return self._namespace.has_path(normalize_path(path))

    def find(self, pattern: PathLike, *, skip_subdirectories: bool = False) -> list[DfsFile]:
        """Return snapshots of the files that a job would read for `pattern`: a file, directory or glob.

        Raises InputError if there is none, or if a subdirectory has files and `skip_subdirectories` is false.
        """
        glob = normalize_path(pattern)
        if glob and os.fspath(pattern).endswith("/"):
            glob += "/"  # matches only directories
        paths = find_paths(self.volume, glob, skip_subdirectories=skip_subdirectories)
        return list(map(self._namenode.snapshot_file, paths))

    def open(self, path: PathLike, *, reader: int | None = None) -> BinaryIO:
        """Return a seekable stream of the file `path`, from the intact replicas nearest to the node `reader`.

        Raises InputError if the file is missing or a block is lost.
        """
        file = self._namenode.snapshot_file(normalize_path(path))
        reader = self._validate_node("reader", reader)
        return replace(file, blocks=[self._choose_replicas(block, reader) for block in file.blocks]).open()

    def read(self, path: PathLike, *, reader: int | None = None) -> bytes:
        """Return the bytes of the file `path`. `reader` and the errors are as in `open`."""
        with self.open(path, reader=reader) as stream:
            return stream.read()

    def read_text(self, path: PathLike, encoding: str = "utf-8", *, reader: int | None = None) -> str:
        """Return the file `path` decoded with `encoding`. `reader` and the errors are as in `open`."""
        try:
            return self.read(path, reader=reader).decode(encoding)
        except (UnicodeError, LookupError) as error:
            raise InputError(
                f"dfs://{normalize_path(path)} cannot be read as {encoding} text: {error}.",
                hint="Pass its encoding=, or use read() for the bytes.",
            ) from None

    def get(self, path: PathLike, destination: PathLike, *, overwrite: bool = False) -> Path:
        """Copy the file or directory `path` to the local path `destination`, and return that path.

        Raises OutputError if a local file exists and `overwrite` is false.
        """
        path, target = normalize_path(path), Path(destination).expanduser()
        files = {
            file: target / file.removeprefix(path).lstrip("/") for file in self._namespace.list_files(path)
        }
        if not overwrite and (existing_paths := [str(local) for local in files.values() if local.exists()]):
            raise OutputError(
                f"{existing_paths[0]!r} exists already. Choose another name, or pass overwrite=True."
            )
        streams = {local: self.open(file) for file, local in files.items()}  # fails early on a lost block
        for local, stream in streams.items():
            with _translate_write_errors(repr(str(local))), stream:
                _save_local_file(stream, local)
        return target

    # Fault injection and repair

    def kill_node(self, node: int) -> None:
        """Permanently lose the DataNode `node` and its replicas. Re-replication waits for `repair`."""
        if (node := validate_integer("node", node, 0, self.nodes - 1)) not in self.dead:
            replica_count = sum(
                node in self._block_manager.get_replica_nodes(block) for block in self._block_manager.blocks
            )
            self._block_manager.mark_node_dead(node)
            self._append_log(
                f"Node {node} died, and the filesystem lost {format_count(replica_count, 'replica')}."
            )

    def corrupt(self, path: PathLike, block: int = 0, node: int | None = None) -> None:
        """Silently corrupt one byte of block number `block` of `path`, in its replica on `node`.

        The default is the first intact replica. Raises UsageError if there is no such replica.
        """
        blocks = self._namenode.snapshot_file(normalize_path(path)).blocks
        if not blocks:
            raise UsageError(f"dfs://{normalize_path(path)} is empty, so it has no block to corrupt.")
        selected_block = self._block_manager.blocks[
            blocks[validate_integer("block", block, 0, len(blocks) - 1)].id
        ]
        intact_replicas = {
            replica.node: replica
            for replica in selected_block.replicas
            if self._namenode.get_replica_state(replica) == "good"
        }
        if (node := next(iter(intact_replicas), None) if node is None else node) not in intact_replicas:
            hint = (
                f"Its good replicas are on {format_nodes(tuple(intact_replicas))}."
                if intact_replicas
                else "None is left."
            )
            raise UsageError(f"There is no such replica of block {selected_block.id} to corrupt. {hint}")
        with _translate_write_errors(f"Block {selected_block.id}"):
            self._namenode.corrupt_replica(selected_block, intact_replicas[node])
        self._append_log(
            f"Corrupted a byte of {selected_block.id} on node {node}. No checksum has detected it yet."
        )

    def fsck(self, path: PathLike = "/") -> Health:
        """Verify the checksums of every replica under `path`, and return the findings. Repairs nothing."""
        health = Health([], [], [])
        for block in self._namenode.list_block_ids(normalize_path(path)):
            with self._log_new_corruption(block):
                self._block_manager.scan_block(block)
            for replica in self._block_manager.blocks[block].replicas:
                if self._namenode.get_replica_state(replica) == "corrupt":
                    health.corrupt.append((block, replica.node))
            if (state := reports.get_block_state(self._block_manager.get_usable_block(block))) != "healthy":
                (health.lost if state == "lost" else health.under_replicated).append(block)
        return health

    def repair(self, path: PathLike = "/") -> list[ReplicaCopy]:
        """Verify the replicas under `path`, replace the dead and corrupt ones, and return the new replicas.

        Blocks with the fewest spare replicas are repaired first.
        """
        health = self.fsck(path)
        copies = self._block_manager.repair_blocks(health.under_replicated)
        for copy in copies:
            verb = "Rebuilt a fragment of" if copy.rebuilt else "Copied"
            self._append_log(f"{verb} {copy.block} from {format_nodes(copy.sources)} to node {copy.target}.")
        for block in health.under_replicated:
            if reports.get_block_state(self._block_manager.get_usable_block(block)) != "healthy":
                self._append_log(f"{block} stays under-replicated: every live node holds it already.")
        for block in health.lost:
            self._append_log(f"{block} is lost: too few replicas remain to repair it.")
        return copies

    # Inspection

    def ls(self, path: PathLike = "/") -> pd.DataFrame:
        """Return a row for each file under `path`, at any depth."""
        return listings.list_files(self._namenode, normalize_path(path))

    def blocks(self, path: PathLike = "/") -> pd.DataFrame:
        """Return a row for each block under `path`, with the replicas that the NameNode considers usable."""
        return listings.list_blocks(self._namenode, normalize_path(path))

    def usage(self, path: PathLike = "/") -> Usage:
        """Return the file, block and byte totals under `path`."""
        return listings.compute_usage(self._namenode, normalize_path(path))

    def __repr__(self) -> str:
        dead = f" ({len(self.dead)} dead)" if self.dead else ""
        return (
            f"FileSystem of {format_count(self.nodes, 'node')}{dead} in "
            f"{format_count(self.racks, 'rack')}. {self.usage()}"
        )

    def _repr_html_(self) -> str:
        return render_html(listings.build_report(self._namenode, self.log))

    def _choose_replicas(self, block: Block, reader: int | None) -> Block:
        with self._log_new_corruption(block.id):
            read = self._block_manager.read_block(block.id, reader)
        reader_label = "A client" if reader is None else f"Node {reader}"
        parity_suffix = ", decoding parity for what was missing" if read.rebuilt else ""
        self._append_log(f"{reader_label} read {block.id} from {format_nodes(read.sources)}{parity_suffix}.")
        # List the other replicas after the selected ones, for failover during the read.
        ordered = sorted(block.replicas, key=lambda replica: replica.node not in read.sources)
        return replace(block, replicas=tuple(ordered))

    @contextmanager
    def _log_new_corruption(self, block: str) -> Iterator[None]:
        before = self._block_manager.get_replica_nodes(block)
        try:
            yield
        finally:
            for node in sorted(set(before) - set(self._block_manager.get_replica_nodes(block))):
                self._append_log(f"The replica of {block} on node {node} failed its checksum.")

    def _validate_node(self, role: str, node: int | None) -> int | None:
        if node is not None and (node := validate_integer(role, node, 0, self.nodes - 1)) in self.dead:
            raise UsageError(f"Node {node} is dead, so it cannot be the {role}.")
        return node

    def _append_log(self, message: str) -> None:
        self.log.append(message)
        del self.log[:-LOG_LINES]


@cache
def default_filesystem() -> FileSystem:
    """Return the filesystem of dfs:// paths, unless a job's `Cluster(dfs=...)` names another."""
    return FileSystem()


@contextmanager
def _translate_write_errors(subject: str) -> Iterator[None]:
    try:
        yield
    except (OSError, UnicodeError) as error:
        raise OutputError(f"{subject} could not be written: {error}") from None


def _save_local_file(stream: BinaryIO, local: Path) -> None:
    local.parent.mkdir(parents=True, exist_ok=True)
    partial = local.with_name(f".partial-{os.urandom(6).hex()}")
    try:
        with partial.open("wb") as copy:
            shutil.copyfileobj(stream, copy)
        partial.replace(local)
    finally:
        partial.unlink(missing_ok=True)
