"""A column with one value per vertex, stored in pages so that a superstep accesses only what it uses.

Pages are copy-on-write: a new version of a column shares its unmodified pages with the previous one.
"""

import pickle
import zlib
from dataclasses import dataclass
from itertools import groupby, pairwise
from typing import Any

import numpy as np

from mrlab.pregel.arrays import Array, find_run_starts, make_object_array, pack_array, unpack_array
from mrlab.runtime.task_context import TaskContext
from mrlab.storage.records import Extent

PAGE_SIZE = 512  # vertices
INLINE_BYTES = 8192  # a single-page column up to this size is stored without a file
CHECKPOINT_SUFFIX = "-saved"  # of a checkpoint's file, which outlives the supersteps that read it

type PageLocation = tuple[str, int, int]  # a file name, an offset and a size


@dataclass(frozen=True, slots=True)
class Column:
    """A stored column: its only page, or a page table with the location of each page."""

    size: int = 0
    only_page: bytes = b""
    table: Extent | None = None


class PagedColumn:
    """A column that is open in one task attempt. An unwritten slot has the value None."""

    def __init__(self, column: Column, context: TaskContext, is_numeric: bool = False) -> None:
        self.column, self.context = column, context
        self.page_size = 16 * PAGE_SIZE if is_numeric else PAGE_SIZE  # numeric pages are faster to copy
        self.locations: dict[int, PageLocation] = (
            pickle.loads(column.table.read_bytes()) if column.table else {}
        )
        self.encoded = {0: column.only_page} if column.only_page else {}
        self.decoded: dict[int, Array] = {}
        self.dirty: set[int] = set()
        self.checksum = 0
        self.expiring_files: list[str] = []  # deleted when this attempt's block is dropped

    def read_values(self, slots: Array) -> Array:
        """Return the values at the sorted `slots`. The caller must write back any that it mutates."""
        values = [
            self._get_page(page, offsets[-1] + 1)[offsets] for page, _, offsets in self._split_by_page(slots)
        ]
        return np.concatenate(values) if values else make_object_array([])

    def get_value(self, slot: int) -> Any:
        page, offset = divmod(slot, self.page_size)
        self._fetch_pages([page])
        return self._get_page(page, offset + 1)[offset]

    def write_values(self, slots: Array, values: Array) -> None:
        """Store `values` at the sorted `slots`, and mark their pages dirty."""
        for page, span, offsets in self._split_by_page(slots):
            length = offsets[-1] + 1
            is_new = page not in self.dirty and page not in self.encoded and values.dtype != object
            old = (
                np.zeros((length, *values.shape[1:]), values.dtype)
                if is_new
                else self._get_page(page, length)
            )
            self.decoded[page] = old.astype(np.promote_types(old.dtype, values.dtype))
            self.decoded[page][offsets] = values[span]
            self.dirty.add(page)

    def save_pages(self, purpose: str, is_checkpoint: bool = False) -> Column:
        """Write the dirty pages and return the new column. With `is_checkpoint`, write every page."""
        if not self.dirty and not is_checkpoint:
            return self.column
        self._fetch_pages(list(self.locations) if is_checkpoint else [])
        new_pages = dict(self.encoded) if is_checkpoint or not self.locations else {}
        new_pages |= {
            page: self.context.serializer.dumps(pack_array(self.decoded[page])) for page in self.dirty
        }
        for page in sorted(new_pages):
            self.checksum = zlib.crc32(new_pages[page], self.checksum)
        only_page = new_pages.get(0, b"")
        if not self.locations and new_pages.keys() <= {0} and len(only_page) <= INLINE_BYTES:
            return Column(len(only_page), only_page)
        previous_files = {name for name, _, _ in self.locations.values()}
        name, scratch = (
            self.context.make_file_name(purpose + CHECKPOINT_SUFFIX * is_checkpoint),
            self.context.task_description.scratch,
        )
        with scratch.create_file(name) as file:
            for page, data in sorted(new_pages.items()):
                self.locations[page] = name, file.tell(), len(data)
                file.write(data)
            table = pickle.dumps(self.locations)
            extent = Extent(len(table), b"", scratch, name, file.tell())
            file.write(table)
        unused = previous_files - {name for name, _, _ in self.locations.values()}
        self.expiring_files = [name] * is_checkpoint + sorted(
            file_name for file_name in unused if not file_name.endswith(CHECKPOINT_SUFFIX)
        )
        return Column(sum(size for _, _, size in self.locations.values()), table=extent)

    def _split_by_page(self, slots: Array) -> list[tuple[int, slice, Array]]:
        """Fetch the pages of `slots`. Return each page's number, its slice of `slots`, and their offsets."""
        pages, offsets = np.divmod(slots, self.page_size)
        spans = pairwise([*find_run_starts(pages).tolist(), len(slots)])
        page_slices = [(int(pages[start]), slice(start, end), offsets[start:end]) for start, end in spans]
        self._fetch_pages([page for page, _, _ in page_slices])
        return page_slices

    def _fetch_pages(self, pages: list[int]) -> None:
        missing_pages = sorted(
            (*self.locations[page], page)
            for page in pages
            if page in self.locations and page not in self.encoded
        )
        for name, file_pages in groupby(missing_pages, key=lambda location: location[0]):
            with self.context.task_description.scratch.open_file(name) as file:
                for _, offset, size, page in file_pages:
                    file.seek(offset)
                    self.encoded[page] = file.read(size)

    def _get_page(self, page: int, length: int) -> Array:
        """Return the decoded `page`, padded with None to at least `length` values."""
        if (values := self.decoded.get(page)) is None:
            values = unpack_array(
                self.context.serializer.loads(self.encoded[page]) if page in self.encoded else []
            )
        if len(values) < length:
            values = np.concatenate([values, np.full(length - len(values), None)])
        self.decoded[page] = values
        return values
