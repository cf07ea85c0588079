"""An immutable view of a file for tasks: its block list at one time, and a stream over the blocks."""

import io
import pickle
import zlib
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, BinaryIO, cast

from mrlab.storage.dfs.blocks import CELL_SIZE, Block, BlockReader
from mrlab.storage.files import File


@dataclass(frozen=True, eq=False)
class DfsFile(File):
    """A snapshot, which later changes to the filesystem do not affect, so that a run can be replayed."""

    path: str
    size: int
    block_size: int
    blocks: Sequence[Block] = field(repr=False)

    def open(self) -> BinaryIO:
        return cast(BinaryIO, io.BufferedReader(_Stream(self), CELL_SIZE))

    @property
    def block_starts(self) -> range:
        return range(0, self.size, self.block_size)

    def has_changed(self) -> bool:
        return False

    def __reduce__(self) -> tuple[Any, ...]:
        return DfsFile, (self.path, self.size, self.block_size, self._packed)

    @cached_property
    def _packed(self) -> _PackedBlocks:
        return _PackedBlocks(tuple(self.blocks))


class _PackedBlocks(Sequence[Block]):
    """A block list in compressed pages. Every task receives all of it, but reads only a block or two."""

    BLOCKS_PER_PAGE = 64

    def __init__(self, blocks: Sequence[Block]) -> None:
        self._length = len(blocks)
        starts = range(0, len(blocks), self.BLOCKS_PER_PAGE)
        self._pages = [
            zlib.compress(pickle.dumps(blocks[start : start + self.BLOCKS_PER_PAGE])) for start in starts
        ]
        self._unpacked: dict[int, Sequence[Block]] = {}

    def __len__(self) -> int:
        return self._length

    def __getitem__(self, index: Any) -> Any:
        if isinstance(selection := range(self._length)[index], range):
            return [self[position] for position in selection]
        page, page_offset = divmod(selection, self.BLOCKS_PER_PAGE)
        if page not in self._unpacked:
            self._unpacked[page] = pickle.loads(zlib.decompress(self._pages[page]))
        return self._unpacked[page][page_offset]


class _Stream(io.RawIOBase):
    """Holds one stripe in memory, and one block's replicas open."""

    def __init__(self, file: DfsFile) -> None:
        self._file = file
        self._position = 0
        self._reader: BlockReader | None = None
        self._stripe = memoryview(b"")
        self._stripe_start = 0

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        origin = {io.SEEK_SET: 0, io.SEEK_CUR: self._position, io.SEEK_END: self._file.size}[whence]
        if origin + offset < 0:
            raise OSError(f"Cannot seek to the negative position {origin + offset}.")
        self._position = origin + offset
        return self._position

    def readinto(self, buffer: Any) -> int:
        if self._position >= self._file.size:
            return 0
        if not 0 <= self._position - self._stripe_start < len(self._stripe):
            self._load_stripe()
        data = self._stripe[self._position - self._stripe_start :][: len(buffer)]
        buffer[: len(data)] = data
        self._position += len(data)
        return len(data)

    def close(self) -> None:
        self._close_block()
        super().close()

    def _load_stripe(self) -> None:
        index, within_block = divmod(self._position, self._file.block_size)
        if self._reader is None or self._reader.block.index != index:
            self._close_block()
            self._reader = BlockReader(self._file.blocks[index])
        stripe, within_stripe = divmod(within_block, self._reader.block.scheme.stripe_size)
        self._stripe = memoryview(self._reader.read_stripe(stripe))
        self._stripe_start = self._position - within_stripe

    def _close_block(self) -> None:
        if self._reader is not None:
            self._reader.close()
