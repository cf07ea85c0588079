"""Runs one workflow as chained MapReduce jobs and as one dataflow graph, to measure materialization."""

import ast
import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import pairwise
from typing import Any

lazy import pandas as pd

from mrlab import mapreduce
from mrlab.cluster.config import Cluster, resolve_cluster
from mrlab.dataflow.conf import validate_partition_count
from mrlab.dataflow.context import Context
from mrlab.errors import ShapeError, UsageError
from mrlab.runtime.user_functions import check_arguments
from mrlab.storage.inputs import DFS_SCHEME, resolve_filesystem
from mrlab.trace import event_kinds
from mrlab.trace.run import Run
lazy from mrlab.storage.dfs import FileSystem

type Mapper = Callable[[Any], Iterable[Any] | None]
type Reducer = Callable[[Any, Iterator[Any]], Iterable[Any] | None]


@dataclass(frozen=True)
class MaterializationComparison:
    """The runs of both variants."""

    jobs: list[Run]  # one for each step
    graph: Run

    def costs(self) -> pd.DataFrame:
        """Return a table of the three costs of materialization, and the totals, computed from the traces.

        The wait between steps lasts from a step's first reduced partition until the next step first maps
        records.
        """
        commit_events = [job.trace.select("commit") for job in self.jobs[:-1]]
        redundant_map_spans = [
            span for job in self.jobs[1:] for span in job.trace.spans() if span.start.stage == "map"
        ]
        temporary_bytes = sum(
            block["bytes"] * len(block["nodes"]) for job in self.jobs[1:] for block in job.trace.setup.blocks
        )
        # In a graph, a reducer's records are pipelined into the next step's mapper.
        map_only_spans = [
            span
            for span in self.graph.trace.spans()
            if span.start.stage != "stage0" and span.start.stage not in _get_reduce_stages(self.graph)
        ]
        rows = {
            "waiting between steps: seconds": (
                sum(
                    before.duration - commits[0].time + after.trace.select("map")[0].time
                    for before, commits, after in zip(self.jobs, commit_events, self.jobs[1:], strict=False)
                ),
                _compute_wait_seconds(self.graph),
            ),
            "redundant mappers: tasks": (len(redundant_map_spans), len(map_only_spans)),
            "redundant mappers: task seconds": (
                sum(span.duration for span in redundant_map_spans),
                sum(span.duration for span in map_only_spans),
            ),
            "replicated temporary data: bytes": (
                temporary_bytes,
                sum(event.bytes for event in self.graph.trace.select("checkpoint")),
            ),
            "all tasks": (sum(len(job.trace.spans()) for job in self.jobs), len(self.graph.trace.spans())),
            "all seconds": (sum(job.duration for job in self.jobs), self.graph.duration),
        }
        return pd.DataFrame.from_dict(rows, orient="index", columns=["chained jobs", "one graph"]).round(2)


def two_ways(
    input: Any,
    steps: Sequence[tuple[Mapper, Reducer]],
    *,
    partitions: int = 2,
    cluster: Cluster | None = None,
) -> MaterializationComparison:
    """Run the `(mapper, reducer)` pairs `steps` on `input`, a list or a text file, in both variants.

    Each step has `partitions` partitions and runs on `cluster`. Returns both variants' runs. Raises
    `UsageError` if `steps` is not a list of pairs.
    """
    cluster, partitions = resolve_cluster(cluster), validate_partition_count("partitions", partitions)
    if not steps or not all(isinstance(step, (tuple, list)) and len(step) == 2 for step in steps):
        raise UsageError("steps must be a list of (mapper, reducer) pairs.")
    for mapper, reducer in steps:
        check_arguments("mapper", mapper)
        check_arguments("reducer", reducer)
    if cluster.dfs is None and not (isinstance(input, str) and input.startswith(DFS_SCHEME)):
        cluster = replace(cluster, dfs=FileSystem(nodes=cluster.nodes, racks=cluster.racks))
    input = input if isinstance(input, (str, os.PathLike)) else list(input)
    return MaterializationComparison(
        run_chained_jobs(input, steps, partitions, cluster),
        run_dataflow_graph(input, steps, partitions, cluster),
    )


def run_chained_jobs(
    source: Any, steps: Sequence[tuple[Mapper, Reducer]], partitions: int, cluster: Cluster
) -> list[Run]:
    """Run `steps` on `source` as one job each, connected by DFS directories, and return their runs."""
    jobs, temporary_directory = [], f"dfs://temporary-{os.urandom(4).hex()}"
    for index, (mapper, reducer) in enumerate(steps):
        output_directory = f"{temporary_directory}/{index}" if index < len(steps) - 1 else None
        job = mapreduce.run(
            source,
            partial(_map_from_text, mapper) if index else mapper,
            partial(_reduce_to_text, reducer) if output_directory else reducer,
            splits=partitions,
            reducers=partitions,
            output=output_directory,
            name=f"job {index + 1} of {len(steps)}",
            cluster=cluster,
        )
        jobs.append(job)
        source = output_directory
    if len(steps) > 1:
        resolve_filesystem(cluster.dfs).remove(temporary_directory, recursive=True)
    return jobs


def run_dataflow_graph(
    source: Any, steps: Sequence[tuple[Mapper, Reducer]], partitions: int, cluster: Cluster
) -> Run:
    """Run `steps` on `source` as one job, which fuses each reducer with the next mapper. Return its Run."""
    sc = Context(f"local[{partitions}]", cluster=cluster)
    rdd = sc.parallelize(source) if isinstance(source, list) else sc.textFile(source, partitions)
    for mapper, reducer in steps:
        rdd = rdd.flatMap(partial(_apply_mapper, mapper)).setName("mapper").groupByKey(partitions)
        rdd = rdd.flatMap(partial(_apply_reducer, reducer)).setName("reducer")
    sc.setJobDescription("one graph")
    rdd.collect()
    return sc.last_run


def _apply_mapper(mapper: Mapper, record: Any) -> Iterable[Any]:
    return mapper(record) or ()


def _apply_reducer(reducer: Reducer, group: tuple[Any, Iterable[Any]]) -> Iterable[Any]:
    return reducer(group[0], iter(group[1])) or ()


def _reduce_to_text(reducer: Reducer, key: Any, values: Iterator[Any]) -> Iterable[str]:
    return map(repr, reducer(key, values) or ())


def _map_from_text(mapper: Mapper, line: str) -> Iterable[Any] | None:
    try:
        record = ast.literal_eval(line)
    except ValueError, SyntaxError:
        raise ShapeError(
            f"Records between jobs are stored as text, and {line[:80]} is not a Python literal.",
            hint="Try yielding only numbers, strings, tuples, lists and dicts.",
        ) from None
    return mapper(record)


def _get_reduce_stages(graph: Run) -> set[str | None]:
    return {event.stage for event in graph.trace.select("shuffle")}


def _compute_wait_seconds(graph: Run) -> float:
    """Return the total time from each step's first reduced partition to the next step's first mapped one."""
    operators = graph.trace.setup.settings["operators"]
    end_times: dict[int, float] = {}
    for event in graph.trace.select(event_kinds.OPERATOR):
        end_times.setdefault(event.detail["rdd"], event.time)
    return sum(
        end_times[after["rdd"]] - end_times[before["rdd"]]
        for before, after in pairwise(operators)
        if (before["name"], after["name"]) == ("reducer", "mapper")
    )
