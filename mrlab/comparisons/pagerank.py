"""PageRank as iterated MapReduce jobs, as RDDs and on one thread, for comparison with Pregel."""

import operator
import time
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
lazy import pandas as pd

from mrlab import dataflow, mapreduce
from mrlab.cluster.config import Cluster, resolve_cluster
from mrlab.errors import Error, UsageError
from mrlab.formatting import pluralize_noun
from mrlab.pregel.algorithms import pagerank
from mrlab.pregel.conversion import as_graph
from mrlab.pregel.graph import Graph
from mrlab.pregel.settings import Settings
from mrlab.runtime.task_context import task
from mrlab.trace.events import get_remote_bytes
from mrlab.trace.run import Run
from mrlab.validation import validate_integer, validate_number

DANGLING_KEY = -1  # collects the rank of vertices without out-edges; vertex indexes start at 0


@dataclass(frozen=True)
class PageRankResult:
    """The rank of each vertex, and the runs that computed them."""

    output: dict[Any, float]
    runs: list[Run]


def pagerank_as_jobs(
    graph: Any, damping: float = 0.85, iterations: int = 5, cluster: Cluster | None = None
) -> PageRankResult:
    """Return the PageRank of `graph` with `damping`, from one MapReduce job per iteration on `cluster`.

    No state survives a job except its output, so the output includes the edges. Raises `UsageError` if
    `graph` is empty, or if `damping` or `iterations` is out of range.
    """
    graph, damping, iterations = _validate_arguments(graph, damping, iterations)
    vertex_count, worker_count = len(graph), Settings().get_worker_count(resolve_cluster(cluster))
    pages: Any = [(page, (1 / vertex_count, links)) for page, links in _get_adjacency_lists(graph)]
    runs: list[Run] = []
    scale, base_rank = 1.0, 0.0
    for _ in range(iterations):
        options: dict[str, Any] = {
            "splits": worker_count,
            "reducers": worker_count,
            "side_data": (scale, base_rank),
        }
        pages = mapreduce.run(
            pages, distribute_rank, sum_contributions, combiner=sum_contributions, cluster=cluster, **options
        )
        runs.append(pages)
        received = {page: total for page, (total, _) in pages}
        scale, base_rank = damping, (1 - damping + damping * received.pop(DANGLING_KEY, 0)) / vertex_count
    return PageRankResult(
        {vertex_id: scale * received[page] + base_rank for page, vertex_id in enumerate(graph.ids)}, runs
    )


def distribute_rank(
    record: tuple[int, tuple[float, list[int]]],
) -> Iterator[tuple[int, tuple[float, list[int]]]]:
    """The mapper: yield the page's links, and an equal fraction of its rank for each target."""
    page, (received, links) = record
    if page != DANGLING_KEY:
        scale, base_rank = task().side_data
        rank = scale * received + base_rank
        yield page, (0.0, links)  # the graph is shuffled in every iteration
        for target in links or [DANGLING_KEY]:
            yield target, (rank / max(1, len(links)), [])


def sum_contributions(
    page: int, values: Iterable[tuple[float, list[int]]]
) -> Iterator[tuple[int, tuple[float, list[int]]]]:
    """The combiner and reducer: yield the sum of the contributions to `page`, with its links."""
    contributions, link_lists = zip(*values, strict=True)
    yield page, (sum(contributions), max(link_lists, key=len))


def pagerank_as_rdds(
    graph: Any, damping: float = 0.85, iterations: int = 5, cluster: Cluster | None = None
) -> PageRankResult:
    """Like `pagerank_as_jobs`, with RDDs. The edges stay cached, and only the contributions are shuffled."""
    graph, damping, iterations = _validate_arguments(graph, damping, iterations)
    vertex_count, worker_count = len(graph), Settings().get_worker_count(resolve_cluster(cluster))
    context, runs = dataflow.Context(cluster=cluster), []
    links = context.parallelize(_get_adjacency_lists(graph), worker_count).partitionBy(worker_count).cache()
    ranks = links.mapValues(lambda _: 1 / vertex_count)
    for _ in range(iterations):
        received = (
            links.join(ranks, worker_count)
            .flatMap(_compute_contributions)
            .reduceByKey(operator.add, worker_count)
            .cache()
        )
        dangling_rank = sum(received.lookup(DANGLING_KEY))
        runs.append(context.last_run)
        base_rank = (1 - damping + damping * dangling_rank) / vertex_count
        ranks = received.mapValues(lambda total, base_rank=base_rank: damping * total + base_rank)
    ranks_by_index = ranks.collectAsMap()
    runs.append(context.last_run)
    return PageRankResult(
        {vertex_id: ranks_by_index[page] for page, vertex_id in enumerate(graph.ids)},
        [run for run in runs if run],
    )


def _compute_contributions(record: tuple[int, tuple[list[int], float]]) -> list[tuple[int, float]]:
    page, (links, rank) = record
    return [(page, 0.0), *((target, rank / max(1, len(links))) for target in links or [DANGLING_KEY])]


def pagerank_on_one_thread(graph: Any, damping: float = 0.85, iterations: int = 20) -> dict[Any, float]:
    """Return {vertex: rank} for `graph` with `damping`, from `iterations` passes over the edges."""
    graph, damping, iterations = _validate_arguments(graph, damping, iterations)
    vertex_count, sources, targets = len(graph), graph.sources.astype(np.intp), graph.targets.astype(np.intp)
    degree, rank = np.bincount(sources, minlength=vertex_count), np.full(vertex_count, 1 / vertex_count)
    for _ in range(iterations):
        received = np.bincount(targets, (rank / np.maximum(degree, 1))[sources], vertex_count)
        rank = (1 - damping) / vertex_count + damping * (received + rank[degree == 0].sum() / vertex_count)
    return dict(zip(graph.ids, rank.tolist(), strict=True))


def compare_engines(graph: Any, iterations: int = 5, cluster: Cluster | None = None) -> pd.DataFrame:
    """Return a table of the bytes that PageRank reads, shuffles and writes on each of three engines.

    Each runs `iterations` iterations on `graph` and `cluster`. Raises `Error` if their ranks differ.
    """
    graph, rows = as_graph(graph), {}
    options: dict[str, Any] = {"iterations": iterations, "cluster": cluster}
    pregel_run = pagerank(graph, **options)
    for engine, result in {
        "MapReduce": pagerank_as_jobs(graph, **options),
        "RDDs": pagerank_as_rdds(graph, **options),
        "Pregel": PageRankResult(pregel_run.output, [pregel_run]),
    }.items():
        _check_ranks_match(engine, result.output, pregel_run.output)
        byte_counts = Counter[str]()
        for event in (event for run in result.runs for event in run.trace):
            byte_counts["cached" if event.kind == "load" and event.detail.get("store") else event.kind] += (
                event.bytes
            )
            byte_counts["network"] += get_remote_bytes(event)
        rows[engine] = {
            "jobs": len(result.runs),
            "input bytes read": byte_counts["split"] + byte_counts["load"],
            "bytes shuffled": byte_counts["shuffle"] + byte_counts["receive"],
            "bytes over the network": byte_counts["network"],
            "output bytes written": byte_counts["commit"],
        }
    return pd.DataFrame.from_dict(rows, orient="index")


def against_one_thread(graph: Any, nodes: Iterable[int] = (1, 2, 4), iterations: int = 10) -> pd.DataFrame:
    """Return a table of PageRank's wall-clock seconds on one thread, and on clusters of local processes.

    `nodes` lists the cluster sizes. Each runs `iterations` iterations, and the time excludes loading `graph`.
    Nodes beyond this machine's core count share cores.
    """
    graph = as_graph(graph)
    start_time = time.perf_counter()
    ranks = pagerank_on_one_thread(graph, iterations=iterations)
    seconds = time.perf_counter() - start_time
    rows = {"one thread": {"seconds": seconds, "times slower": 1.0, "bytes between workers": 0}}
    for cluster in [Cluster(nodes=node_count, clock="wall", speculation=False) for node_count in nodes]:
        run = pagerank(graph, iterations=iterations, cluster=cluster)
        _check_ranks_match("One thread", ranks, run.output)
        cluster_seconds = run.duration - max(
            event.time for event in run.trace.select("finish") if event.stage == "load"
        )
        rows[f"{cluster.nodes} {pluralize_noun('node', cluster.nodes)}"] = {
            "seconds": cluster_seconds,
            "times slower": cluster_seconds / seconds,
            "bytes between workers": run.counters["BYTES_BETWEEN_WORKERS"],
        }
    return pd.DataFrame.from_dict(rows, orient="index").round({"seconds": 4, "times slower": 1})


def _validate_arguments(graph: Any, damping: float, iterations: int) -> tuple[Graph, float, int]:
    if not len(graph := as_graph(graph)):
        raise UsageError("graph has no vertices, so there is nothing to rank.")
    return graph, validate_number("damping", damping, 0, 1), validate_integer("iterations", iterations, 1)


def _get_adjacency_lists(graph: Graph) -> list[tuple[int, list[int]]]:
    return list(
        enumerate(targets.tolist() for targets in np.split(graph.targets, graph.get_edge_offsets()[1:-1]))
    )


def _check_ranks_match(name: str, ranks: dict[Any, float], expected: dict[Any, float]) -> None:
    if not np.allclose([ranks[vertex_id] for vertex_id in expected], list(expected.values()), atol=0):
        raise Error(f"{name} and Pregel gave different ranks, so their costs cannot be compared.")
