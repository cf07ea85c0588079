"""Pregel: write one function for a vertex, and run it on a whole graph. See `docs/pregel.md`."""

from mrlab.pregel.aggregators import Sticky
from mrlab.pregel.algorithms import (
    bfs,
    clustering,
    connected_components,
    label_propagation,
    maximum_value,
    pagerank,
    shortest_paths,
    transitive_closure,
)
from mrlab.pregel.edge_files import read_edges
from mrlab.pregel.graph import Graph
from mrlab.pregel.job import run
from mrlab.pregel.vertex import Vertex

# Lazy, because it imports the other engines, which a Pregel worker does not need.
lazy from mrlab.comparisons.pagerank import (
    against_one_thread,
    compare_engines,
    pagerank_as_jobs,
    pagerank_as_rdds,
    pagerank_on_one_thread,
)

__all__ = ["Graph", "Sticky", "Vertex", "read_edges", "run"]
__all__ += ["bfs", "clustering", "connected_components", "label_propagation", "maximum_value", "pagerank"]
__all__ += ["shortest_paths", "transitive_closure"]
__all__ += [
    "against_one_thread",
    "compare_engines",
    "pagerank_as_jobs",
    "pagerank_as_rdds",
    "pagerank_on_one_thread",
]
