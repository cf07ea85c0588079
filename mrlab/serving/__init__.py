"""Serve the output of batch jobs from immutable files.

table    sorted files that reducers write and a server searches
catalog  the manifest that lists the tables in use
store    a key-value store with bulk load, atomic swap and rollback
monitor  compares a release with the previous one
index    a search index, rebuilt in full or updated incrementally with segments
live     the anti-pattern, measured: reducers that write to a live database
"""

from mrlab.serving.index import SearchIndex, tokenize_text
from mrlab.serving.live import side_by_side, write_bulk, write_live
from mrlab.serving.monitor import Monitor, ReleaseHeld
from mrlab.serving.store import KeyValueStore
from mrlab.serving.table import Table, build_table

__all__ = [
    "KeyValueStore",
    "Monitor",
    "ReleaseHeld",
    "SearchIndex",
    "Table",
    "build_table",
    "side_by_side",
    "tokenize_text",
    "write_bulk",
    "write_live",
]
