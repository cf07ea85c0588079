"""Create the executor that a cluster's settings specify."""

import sys

from mrlab.cluster.config import Cluster
from mrlab.cluster.executors.base import Executor
from mrlab.cluster.executors.local import AutoExecutor, InlineExecutor, ProcessExecutor, SlotProcessExecutor
lazy from mrlab.cluster.executors.dask import DaskExecutor

LARGE_INPUT_BYTES = 100_000
HAS_PROCESSES = sys.platform not in ("emscripten", "wasi")


def create_executor(cluster: Cluster, input_bytes: int) -> Executor:
    """Return the executor for `cluster`. With "auto", a job with large input starts on processes."""
    if not isinstance(cluster.executor, str):
        return DaskExecutor(cluster.executor)
    if cluster.executor == "inline" or not HAS_PROCESSES:
        return InlineExecutor(lazy=cluster.clock == "virtual")
    if cluster.clock == "wall":
        return SlotProcessExecutor(cluster.list_slots())
    return (
        ProcessExecutor()
        if cluster.executor == "processes"
        else AutoExecutor(input_bytes >= LARGE_INPUT_BYTES)
    )
