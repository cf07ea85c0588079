"""A read-only index on disk: a B-tree from each key to its rows, kept by SQLite."""

import sqlite3
import zlib
from collections.abc import Iterable, Iterator
from contextlib import closing
from dataclasses import dataclass
from itertools import chain
from typing import Any

from mrlab.joins.sides import Pair
from mrlab.runtime.task_context import TaskContext
from mrlab.shuffle.keys import normalize_key


@dataclass(frozen=True)
class IndexFile:
    name: str
    records: int
    size: int  # of its keys and rows. The file's own size would depend on SQLite's version.
    checksum: int


def write_index(pairs: Iterable[Pair], context: TaskContext) -> IndexFile:
    name, records, size, checksum = context.make_file_name("index"), 0, 0, 0
    with closing(sqlite3.connect(context.local_disk.get_path(name))) as database:
        # A failed attempt's file is thrown away, so there is nothing for a journal to protect.
        database.executescript(
            "PRAGMA journal_mode=OFF; PRAGMA synchronous=OFF; CREATE TABLE rows(key, pair)"
        )
        for pair in pairs:
            key, data = ascii(normalize_key(pair[0])), context.serializer.dumps(pair)
            database.execute("INSERT INTO rows VALUES (?, ?)", (key, data))
            records, size, checksum = records + 1, size + len(key) + len(data), zlib.crc32(data, checksum)
        database.execute("CREATE INDEX by_key ON rows(key)")
        database.commit()
    context.task_description.scratch.copy_file_from(context.local_disk, name)
    return IndexFile(name, records, size, checksum)


class Index:
    """One attempt's view of the index. Only the pages that it touches come into memory."""

    def __init__(self, file: IndexFile, context: TaskContext) -> None:
        context.local_disk.copy_file_from(context.task_description.scratch, file.name)
        self.database = sqlite3.connect(context.local_disk.get_path(file.name))
        context.resources.callback(self.database.close)
        self.database.execute("PRAGMA query_only=ON")
        self.database.execute("BEGIN")  # one lock for the whole task, and not one for each look-up
        self.serializer, self.lookups = context.serializer, 0

    def find_rows(self, normalized_key: Any) -> Iterator[Pair] | None:
        self.lookups += 1
        pairs = self._query_pairs("SELECT pair FROM rows WHERE key = ? ORDER BY rowid", ascii(normalized_key))
        first = next(pairs, None)
        return chain([first], pairs) if first else None

    def __iter__(self) -> Iterator[Pair]:
        return self._query_pairs("SELECT pair FROM rows ORDER BY rowid")

    def _query_pairs(self, query: str, *arguments: str) -> Iterator[Pair]:
        return (self.serializer.loads(data) for (data,) in self.database.execute(query, arguments))
