"""Blocks, and the bytes of their replicas.

A block is handled one stripe at a time, so memory does not grow with the block size. Each replica
stores one cell of every stripe, followed by that cell's CRC-32. Under replication every cell is
the whole stripe. Under RS(6,3) a stripe is divided into 6 cells, 3 more are computed from them, and
any 6 of the 9 reconstruct the stripe.
"""

import zlib
from collections.abc import Iterable, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from typing import BinaryIO

from mrlab.errors import InputError
from mrlab.storage.dfs.datanode import Replica

CELL_SIZE = 64 * 1024
CHECKSUM_SIZE = 4


@dataclass(frozen=True)
class RedundancyScheme:
    """A block has `total_count` replicas or fragments, and any `required_count` of them reconstruct it."""

    required_count: int
    total_count: int

    @property
    def is_erasure_coded(self) -> bool:
        return self.required_count > 1

    @property
    def stripe_size(self) -> int:
        return self.required_count * CELL_SIZE

    def get_cell_size(self, stripe_size: int) -> int:
        """Return the cell size in bytes for a stripe of `stripe_size` bytes."""
        return -(-stripe_size // self.required_count)

    def encode_stripe(self, stripe: bytes) -> list[bytes]:
        """Return the cells of `stripe`, indexed by fragment number."""
        if not self.is_erasure_coded:
            return [stripe]
        from mrlab.storage.dfs.erasure import reconstruct_cells

        size = self.get_cell_size(len(stripe))
        cells = [stripe[i * size : (i + 1) * size].ljust(size, b"\0") for i in range(self.required_count)]
        return reconstruct_cells(dict(enumerate(cells)), self.total_count, range(self.total_count))

    def decode_stripe(self, cells: dict[int, bytes]) -> bytes:
        """Return the padded stripe, given `required_count` `cells` by fragment number."""
        if not self.is_erasure_coded:
            return cells[0]
        from mrlab.storage.dfs.erasure import reconstruct_cells

        return b"".join(reconstruct_cells(cells, self.total_count, range(self.required_count)))

    def __str__(self) -> str:
        if self.is_erasure_coded:
            return f"RS({self.required_count},{self.total_count - self.required_count})"
        return "1 replica" if self.total_count == 1 else f"{self.total_count} replicas"


@dataclass(frozen=True)
class Block:
    """The `size` bytes of a file from offset `start`, and their replicas."""

    path: str
    index: int
    start: int
    size: int
    scheme: RedundancyScheme
    replicas: tuple[Replica, ...] = ()

    @property
    def id(self) -> str:
        return format_block_id(self.path, self.index)

    @property
    def is_erasure_coded(self) -> bool:
        return self.scheme.is_erasure_coded

    @property
    def nodes(self) -> tuple[int, ...]:
        return tuple(replica.node for replica in self.replicas)

    @property
    def spare_replica_count(self) -> int:
        """The number of further replica losses that the block tolerates. Negative if it is lost."""
        return len(self.replicas) - self.scheme.required_count

    @property
    def replica_size(self) -> int:
        return self.scheme.get_cell_size(self.size)

    @property
    def stripes(self) -> range:
        return range(-(-self.size // self.scheme.stripe_size))

    def get_stripe_size(self, stripe: int) -> int:
        """Return the size in bytes of the stripe with the index `stripe`."""
        return min(self.scheme.stripe_size, self.size - stripe * self.scheme.stripe_size)

    def make_missing_block_error(self, intact_count: int) -> InputError:
        """Return the error for this block when only `intact_count` replicas remain."""
        if self.is_erasure_coded:
            reason = (
                f"{self.scheme} needs {self.scheme.required_count} good fragments, and it has {intact_count}"
            )
        else:
            reason = "every replica is corrupt or was on a node that died"
        return InputError(
            f"Block {self.index} of dfs://{self.path} cannot be read: {reason}.",
            hint="Put the file again. More replicas, or a repair between failures, would prevent this.",
        )


def format_block_id(path: str, index: int) -> str:
    """Return the id of block `index` of `path`. A counter would make traces depend on earlier writes."""
    return f"{path}#{index}"


def write_replicas(scheme: RedundancyScheme, stripes: Iterable[bytes], replicas: Sequence[Replica]) -> None:
    """Encode `stripes` with `scheme`, and write each of `replicas` its cells and their checksums."""
    with ExitStack() as stack:
        streams = [stack.enter_context(replica.store.create_file(replica.name)) for replica in replicas]
        for stripe in stripes:
            cells = [cell + _compute_checksum(cell) for cell in scheme.encode_stripe(stripe)]
            for replica, stream in zip(replicas, streams, strict=True):
                stream.write(cells[replica.fragment])


def _compute_checksum(cell: bytes) -> bytes:
    return zlib.crc32(cell).to_bytes(CHECKSUM_SIZE)


class BlockReader(ExitStack):
    """Reads stripes from the block's first replicas, and fails over to the next on a checksum error."""

    def __init__(self, block: Block) -> None:
        super().__init__()
        self.block = block
        self._candidate_replicas = list(block.replicas)
        self._streams: dict[Replica, BinaryIO] = {}

    def read_stripe(self, stripe: int) -> bytes:
        """Return the stripe with the index `stripe`. Raises InputError if too few replicas are intact."""
        cells: dict[int, bytes] = {}
        for replica in list(self._candidate_replicas):
            if (cell := self.read_cell(replica, stripe)) is None:
                self._candidate_replicas.remove(replica)
                continue
            cells[replica.fragment] = cell
            if len(cells) == self.block.scheme.required_count:
                return self.block.scheme.decode_stripe(cells)[: self.block.get_stripe_size(stripe)]
        raise self.block.make_missing_block_error(intact_count=len(cells))

    def read_cell(self, replica: Replica, stripe: int) -> bytes | None:
        """Return the cell of `stripe` in `replica`, or None if it is missing or fails its checksum."""
        size = self.block.scheme.get_cell_size(self.block.get_stripe_size(stripe))
        try:
            if replica not in self._streams:
                self._streams[replica] = self.enter_context(replica.store.open_file(replica.name))
            stream = self._streams[replica]
            stream.seek(stripe * (CELL_SIZE + CHECKSUM_SIZE))
            cell, checksum = stream.read(size), stream.read(CHECKSUM_SIZE)
        except FileNotFoundError:
            return None
        except OSError as error:  # such as too many open files: not a sign of corruption
            raise InputError(f"The storage behind dfs://{self.block.path} cannot be read: {error}") from None
        return cell if checksum == _compute_checksum(cell) else None


def is_intact(block: Block, replica: Replica) -> bool:
    """Return whether every cell of `replica` of `block` matches its checksum."""
    with BlockReader(block) as reader:
        return all(reader.read_cell(replica, stripe) is not None for stripe in block.stripes)
