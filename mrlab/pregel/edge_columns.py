"""Assign roles to the columns of an edge file or DataFrame: source, target, weight and direction."""

import re
from collections.abc import Sequence
from typing import Any, NamedTuple

from mrlab.errors import InputError
from mrlab.pregel.edge_endpoints import ColumnSampler, infer_endpoints
from mrlab.storage.formats.value_patterns import is_numeric

ROW_LABELS = re.compile(r"|#|index|unnamed: \d+")  # pandas' names for its index column
WEIGHT_WORDS = frozenset(
    {"weight", "weights", "wt", "w", "cost", "distance", "dist", "length", "duration"}
    | {"km", "miles", "metres", "meters", "minutes"}
)
SAMPLE_ROWS = 1000  # rows from which column types are inferred


class EdgeColumns(NamedTuple):
    source: int
    target: int
    weight: int | None
    possible_weights: tuple[str, ...] = ()  # numeric columns, if none is identified as the weight
    direction: int | None = None  # Gephi's Type column.


class ColumnOptions(NamedTuple):
    """The user's choice of columns, each a name, a 0-based index, or None to infer it."""

    source: str | int | None = None
    target: str | int | None = None
    weight: str | int | None = None  # False for no weights.

    @property
    def requires_header(self) -> bool:
        return any(isinstance(column, str) for column in self)


def is_weight_name(name: Any) -> bool:
    """Return whether a column name denotes a weight, as `cost` and `Distance (km)` do."""
    return not WEIGHT_WORDS.isdisjoint(re.findall(r"[a-z]+", str(name).lower()))


def is_undirected(edge_type: Any) -> bool:
    """Interpret a value of Gephi's Type column."""
    return str(edge_type).strip().lower() == "undirected"


def assign_edge_columns(
    names: Sequence[Any], sample_column: ColumnSampler, options: ColumnOptions
) -> EdgeColumns:
    """Return the roles of the columns `names`. Raise `InputError` if the endpoints are missing or ambiguous.

    >>> assign_edge_columns(["", "a", "b", "km"], lambda column: ["1"], ColumnOptions())
    EdgeColumns(source=1, target=2, weight=3, possible_weights=(), direction=None)
    """
    lowered, weight = [str(name).strip().lower() for name in names], options.weight
    if weight is None:
        weight_index = lowered.index("weight") if "weight" in lowered else None
    else:
        weight_index = None if weight is False else _find_column(names, "weight", weight)
    candidates = [i for i, name in enumerate(lowered) if i != weight_index and not ROW_LABELS.fullmatch(name)]
    if options.source is not None and options.target is not None:
        endpoints = [
            _find_column(names, "source", options.source),
            _find_column(names, "target", options.target),
        ]
        if endpoints[0] == endpoints[1]:
            raise InputError(
                f"source={options.source!r} and target={options.target!r} select the same column."
            )
        if weight is None and weight_index in endpoints:
            weight_index = None
    elif not (endpoints := infer_endpoints(names, candidates, sample_column)):
        if len(candidates) < 2:
            raise InputError(
                f"A table of edges needs a source and a target column, not {list(names)}.",
                hint="Name two of them source and target.",
            )
        raise InputError(
            f"Cannot infer which of the columns {list(names)} are the source and the target.",
            hint="Pass source= and target= to read_edges, each a column name or a 0-based index. "
            "In a DataFrame, rename the two columns to source and target.",
        )
    if weight_index in endpoints:
        raise InputError(f"weight={weight!r} selects the source or target column of {list(names)}.")
    others = [i for i in candidates if i not in endpoints]
    direction = next((i for i in others if lowered[i] == "type"), None)
    numeric = (
        [i for i in others if any(map(is_numeric, sample_column(i)))]
        if weight is None and weight_index is None
        else []
    )
    if numeric and len(others) == 1:
        # Vertex programs get this column as edge values. `shortest_paths` also requires a weight's name.
        weight_index = numeric[0]
        if is_weight_name(names[weight_index]) or lowered[endpoints[0]] == "0":  # pandas' default labels.
            numeric = []
    return EdgeColumns(
        endpoints[0], endpoints[1], weight_index, tuple(str(names[i]) for i in numeric), direction
    )


def _find_column(names: Sequence[Any], option: str, column: str | int) -> int:
    """Return the index of `column`, the value of `option`. An exact name takes precedence over case."""
    stripped = [str(name).strip() for name in names]
    if isinstance(column, str):
        if column in stripped:
            return stripped.index(column)
        if column.lower() in (lowered := [name.lower() for name in stripped]):
            return lowered.index(column.lower())
    elif 0 <= column < len(names):
        return column
    raise InputError(f"The edges have no column for {option}={column!r}, only {list(names)}.")
