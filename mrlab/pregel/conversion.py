"""Convert an edge list, an adjacency dict, a DataFrame or a NetworkX graph to a `Graph`."""

import os
from collections.abc import Iterable, Mapping
from itertools import chain
from numbers import Number
from typing import Any

import numpy as np

from mrlab.errors import InputError, UsageError
from mrlab.pregel.edge_columns import SAMPLE_ROWS, ColumnOptions, assign_edge_columns, is_undirected
from mrlab.pregel.graph import Graph, check_size
from mrlab.storage.formats.value_patterns import is_numeric


def as_graph(graph: Any) -> Graph:
    """Return `graph` as a `Graph`.

    Raises `UsageError` for an unsupported type, and `InputError` for malformed or ambiguous edges.
    """
    if isinstance(graph, Graph):
        return graph
    if hasattr(graph, "is_directed") and hasattr(graph, "nodes"):  # NetworkX
        return _convert_networkx(graph)
    if hasattr(graph, "iloc") and hasattr(graph, "columns"):
        return _convert_dataframe(graph)
    if isinstance(graph, (str, bytes, os.PathLike)):
        raise UsageError(f"{graph!r} is not a graph. To read a file, pass pregel.read_edges({graph!r}).")
    if isinstance(graph, Mapping):
        return Graph(chain.from_iterable(_list_out_edges(source, graph) for source in graph), graph)
    if not isinstance(graph, Iterable):
        raise UsageError(
            f"A graph cannot be a {type(graph).__name__}. Pass a list of (source, target) edges, a "
            "DataFrame, a NetworkX graph, {vertex: its neighbours} or pregel.read_edges(path)."
        )
    if isinstance(graph, np.ndarray) and graph.ndim == 2 and graph.shape[1] in (2, 3):
        return Graph.from_columns(*graph.T)
    return Graph(graph.tolist() if isinstance(graph, np.ndarray) else graph)


def _convert_networkx(original: Any) -> Graph:
    graph = Graph(original.edges(data="weight", default=1), original.nodes, original.is_directed())
    attributes = [edge_data for _, _, edge_data in original.edges(data=True)]
    if not any("weight" in edge_data for edge_data in attributes):
        numeric = {
            str(name) for edge_data in attributes for name in edge_data if isinstance(edge_data[name], Number)
        }
        graph.possible_weights = tuple(sorted(numeric))
    return graph


def _list_out_edges(source: Any, neighbours: Mapping[Any, Any]) -> list[tuple[Any, ...]]:
    targets = neighbours[source]
    if isinstance(targets, (str, bytes)) or not isinstance(targets, Iterable):
        raise InputError(f"The neighbours of {source!r} must be a list or a dict, not {targets!r}.")
    if isinstance(targets, Mapping):
        return [(source, *weighted_target) for weighted_target in targets.items()]
    edges = [(source, target) for target in targets]
    for _, target in edges:
        if _may_contain_weight(target, source) and (isinstance(target, list) or target not in neighbours):
            raise InputError(
                f"{source!r} has the neighbour {target!r}, which could be a vertex, "
                "or a vertex and a weight.",
                hint="Give weights as {vertex: {neighbour: weight}}: {v: dict(pairs) for v, pairs in "
                "graph.items()}. If it is a vertex, make it a key too.",
            )
    return edges


def _may_contain_weight(target: Any, source: Any) -> bool:
    """Return whether `target` is a pair with a number, unless `source` has that shape too, as in a grid."""
    if not isinstance(target, (tuple, list)) or len(target) != 2:
        return False
    shapes = [
        [isinstance(element, tuple) for element in vertex_id] if isinstance(vertex_id, tuple) else None
        for vertex_id in (source, target)
    ]
    return any(isinstance(part, Number) for part in target) and (not shapes[0] or shapes[0] != shapes[1])


def _convert_dataframe(table: Any) -> Graph:
    def sample_column(column: int) -> list[str]:
        return list(map(str, table.iloc[:, column].dropna().head(SAMPLE_ROWS)))

    columns = assign_edge_columns(list(table.columns), sample_column, ColumnOptions())
    column_indexes = [i for i in (columns.source, columns.target, columns.weight) if i is not None]
    check_size(len(table))
    labels = [table.columns[index] for index in column_indexes[:2]]
    if all(isinstance(label, str) and is_numeric(label) for label in labels) and labels != ["0", "1"]:
        raise InputError(
            f"The column names {labels} look like an edge that was read as a header.",
            hint="Pass header=None to pandas.read_csv, or name the columns source and target.",
        )
    edge_types = [] if columns.direction is None else table.iloc[:, columns.direction].tolist()
    undirected_indexes = [index for index, edge_type in enumerate(edge_types) if is_undirected(edge_type)]
    table = table.iloc[:, column_indexes]
    if (has_missing_value := table.isna().any(axis=1)).any():
        raise InputError(
            f"Row {has_missing_value.idxmax()!r} of the edges has a missing value. Try table.dropna()."
        )
    arrays = (
        column.to_numpy() if column.dtype.kind in "iuf" else column.tolist() for _, column in table.items()
    )
    graph = Graph.from_columns(*arrays, undirected_indexes=undirected_indexes)
    graph.possible_weights = columns.possible_weights
    return graph
