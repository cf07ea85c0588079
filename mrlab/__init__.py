"""mrlab: run a real parallel job in a notebook, and then watch, rewind and break it."""

from importlib import import_module
from typing import Any

from mrlab import display, faults, mapreduce
from mrlab.cluster.config import Cluster
from mrlab.cluster.costs import Costs
from mrlab.cluster.services import Service
from mrlab.errors import Error, JobFailed
from mrlab.runtime.task_context import task
from mrlab.shuffle.keys import stable_hash
from mrlab.trace.run import Run
lazy from mrlab.cluster.sharing import Batch, share
lazy from mrlab.trace.comparison import compare
lazy from mrlab.viz.renderers import get_renderers

__version__ = "0.1.0"

# The lambda defers the import of `mrlab.viz` until something is displayed.
display.register_renderers(lambda: get_renderers())

# These load on first use, so that a job and its workers start quickly.
_LAZY = {
    "course": "mrlab.course",
    "dataflow": "mrlab.dataflow",
    "datasets": "mrlab.datasets",
    "sql": "mrlab.sql",
    "joins": "mrlab.joins",
    "workflow": "mrlab.workflow",
    "pregel": "mrlab.pregel",
    "policies": "mrlab.scheduler.policies",
    "streaming": "mrlab.streaming",
    "serving": "mrlab.serving",
    "unix": "mrlab.unix",
    "source": "mrlab.topics:source",
    "load": "mrlab.saved:load",
    "FileSystem": "mrlab.storage.dfs:FileSystem",
    "default_filesystem": "mrlab.storage.dfs:default_filesystem",
    "read_csv": "mrlab.storage.formats.csv_files:read_csv",
    "read_jsonl": "mrlab.storage.formats.json_lines:read_jsonl",
    "read_parquet": "mrlab.storage.formats.parquet:read_parquet",
}

__all__ = ["Batch", "Cluster", "Costs", "Error", "JobFailed", "Run", "Service"]
__all__ += ["compare", "faults", "mapreduce", "share", "stable_hash", "task"]


def __getattr__(name: str) -> Any:
    if name not in _LAZY:
        raise AttributeError(f"module 'mrlab' has no attribute {name!r}")
    module, _, attribute = _LAZY[name].partition(":")
    return getattr(import_module(module), attribute) if attribute else import_module(module)


def __dir__() -> list[str]:
    return sorted([*__all__, *_LAZY])
