"""PageRank on a million edges, in both forms; and shortest paths on a long, thin graph."""

import math
import operator
import time
from collections import defaultdict

import networkx as nx
import numpy as np

from mrlab import datasets, pregel

from . import peers

VERTICES, LINKS, ROUNDS = 100_000, 10, 10
WIDTH, LENGTH = 4, 1000


def generate_edges(vertices):
    """Give every vertex an in-edge and an out-edge, so that there is no dangling rank."""
    sources = np.repeat(np.arange(vertices), LINKS)
    targets = np.random.default_rng(0).integers(0, vertices, len(sources))
    targets[::LINKS] = np.roll(np.arange(vertices), -1)
    return list(dict.fromkeys(zip(sources.tolist(), targets.tolist(), strict=True)))


def compute_rank(vertex, messages):
    if vertex.superstep:
        vertex.value = 0.15 + 0.85 * sum(messages)
    if vertex.superstep < ROUNDS:
        vertex.send_to_neighbors(vertex.value / len(vertex.neighbors))
    else:
        vertex.vote_to_halt()


def run_spark(context, edges):
    parts = 2 * peers.CORES
    links = context.parallelize(edges, parts).groupByKey(parts).mapValues(list).cache()
    ranks = links.mapValues(lambda _: 1.0)
    for _ in range(ROUNDS):
        contributions = links.join(ranks, parts).flatMap(
            lambda r: [(t, r[1][1] / len(r[1][0])) for t in r[1][0]]
        )
        ranks = contributions.reduceByKey(operator.add, parts).mapValues(lambda total: 0.15 + 0.85 * total)
    result = ranks.collectAsMap()
    links.unpersist()
    return result


def run_plain_loop(edges):
    links = defaultdict(list)
    for source, target in edges:
        links[source].append(target)
    ranks = dict.fromkeys(links, 1.0)
    for _ in range(ROUNDS):
        received = dict.fromkeys(links, 0.0)
        for source, targets in links.items():
            contribution = ranks[source] / len(targets)
            for target in targets:
                received[target] += contribution
        ranks = {vertex: 0.15 + 0.85 * total for vertex, total in received.items()}
    return ranks


class ApproximateRanks:
    def __init__(self, ranks, tolerance):
        self.ranks, self.tolerance = np.array([ranks[vertex] for vertex in sorted(ranks)]), tolerance

    def __eq__(self, other):
        return np.allclose(self.ranks, other.ranks, rtol=self.tolerance, atol=0)


def generate_narrow_grid(length):
    return datasets.with_weights(datasets.grid_graph(length, WIDTH))


def measure_shortest_paths(length):
    """Few vertices are active in a superstep, so its cost should not depend on the inactive ones."""
    edges = generate_narrow_grid(length)
    graph, networkx_graph = pregel.Graph(edges), nx.DiGraph()
    networkx_graph.add_weighted_edges_from(edges)
    implementations = {
        "mrlab": lambda: pregel.shortest_paths(graph, 0).output,
        "NetworkX": lambda: nx.single_source_dijkstra_path_length(networkx_graph, 0),
    }
    results = {
        "shortest paths, long and thin": peers.format_speedup(
            peers.compare_timings(implementations, rounds=1), "NetworkX"
        )
    }
    for vertices in (WIDTH * length, 100 * WIDTH * length):
        graph, seconds = pregel.Graph(generate_narrow_grid(vertices // WIDTH)), []
        for limit in (2, 2, 2 + length // 2):  # The first run is a warm-up.
            start_time = time.perf_counter()
            run = pregel.shortest_paths(graph, 0, max_supersteps=limit)
            seconds.append(time.perf_counter() - start_time)
        assert run.output[vertices - 1] == math.inf
        results[f"ms for a superstep, {vertices:,} vertices"] = (
            1000 * (seconds[2] - seconds[1]) / (length // 2)
        )
    return results


def run_benchmark(vertices=VERTICES, length=LENGTH):
    edges = generate_edges(vertices)
    with peers.start_spark() as context:
        functions = {
            "mrlab": lambda: pregel.run(edges, compute_rank, 1.0, combiner=operator.add).output,
            "PySpark": lambda: run_spark(context, edges),
            "plain loop": lambda: run_plain_loop(edges),
        }
        per_vertex = peers.compare_timings(
            functions, rounds=2, normalize=lambda ranks: ApproximateRanks(ranks, 1e-9)
        )
    graph, networkx_graph = pregel.Graph(edges), nx.DiGraph(edges)
    built_in = {
        "mrlab": lambda: pregel.pagerank(graph, iterations=ROUNDS).output,
        # NetworkX stops at a tolerance. This value gives about ROUNDS iterations and similar ranks.
        "NetworkX": lambda: nx.pagerank(networkx_graph, tol=1e-5 / vertices),
        "one NumPy thread": lambda: pregel.pagerank_on_one_thread(graph, iterations=ROUNDS),
    }
    loaded = peers.compare_timings(built_in, normalize=lambda ranks: ApproximateRanks(ranks, 1e-3))
    return {
        "PageRank, a function for each vertex": peers.format_speedup(per_vertex, "PySpark", 3),
        "pregel.pagerank, graph loaded": peers.format_speedup(loaded, "NetworkX", 10),
        **measure_shortest_paths(length),
    }
