"""Read a graph from text files with one edge per line."""

import math
import os
import re
import unicodedata
import warnings
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from decimal import Decimal
from itertools import chain, islice
from typing import Any

from mrlab.errors import InputError, UsageError
from mrlab.pregel.edge_banners import check_entry_count, read_banner
from mrlab.pregel.edge_columns import SAMPLE_ROWS, ColumnOptions, is_undirected
from mrlab.pregel.edge_layout import HEADER_HINT, EdgeLayout, infer_layout
from mrlab.pregel.edge_lines import Line, Row, RowReader, make_line_error, read_lines
from mrlab.pregel.graph import Graph, check_size
from mrlab.storage.files import File
from mrlab.storage.globbing import find_files
from mrlab.storage.inputs import DFS_SCHEME, resolve_filesystem
from mrlab.validation import validate_integer

MISSING_ENDPOINT = "does not have both a source and a target"
INTEGER = re.compile(r"0|-?[1-9][0-9]{0,30}")  # "007" stays text, to be distinct from vertex 7
FLOAT = re.compile(r"-?(0|[1-9][0-9]*)(\.[0-9]+|(\.[0-9]+)?[eE]\+[0-9]{1,2})")


def read_edges(
    path: str | os.PathLike[str],
    directed: bool = True,
    *,
    header: bool | None = None,
    source: str | int | None = None,
    target: str | int | None = None,
    weight: str | int | None = None,
    separator: str | None = None,
    comments: bool | None = None,
    skip: int = 0,
    decimal: str = ".",
    encoding: str = "utf-8",
) -> Graph:
    """Read a graph from lines of `source target` or `source target weight`, or from a Matrix Market file.

    Ids become integers if all are integers. Returns a `Graph`. Raises `UsageError` for an invalid option,
    and `InputError` for malformed input, or for ambiguous input with the option that resolves it.

    directed   False makes every edge undirected; edges that the file declares undirected always are
    header     whether the first row names the columns
    source     the name or 0-based index of the source column; requires `target`
    target     the name or 0-based index of the target column; requires `source`
    weight     the name or 0-based index of the weight column, or False for no weights
    separator  the field separator; " " means any run of whitespace
    comments   whether #, % and // start comments (True) or are data (False)
    skip       the number of lines to ignore at the top of each file
    decimal    "," reads a weight such as 2,5
    """
    if not isinstance(path, (str, os.PathLike)):
        raise UsageError(f"read_edges takes the path of a file, not a {type(path).__name__}.")
    if decimal not in (".", ","):
        raise UsageError(f'decimal must be "." or ",", not {decimal!r}.')
    if separator is not None and (not isinstance(separator, str) or len(separator) != 1):
        raise UsageError(f"separator must be one character, not {separator!r}.")
    if weight is True or not isinstance(weight, str | int | None):
        raise UsageError(f"weight must be a column name, a 0-based index or False, not {weight!r}.")
    for name, column in (("source", source), ("target", target)):
        if (
            isinstance(column, bool)
            or not isinstance(column, str | int | None)
            or (isinstance(column, int) and column < 0)
        ):
            raise UsageError(f"{name} must be a column name or a 0-based index, not {column!r}.")
    if (source is None) != (target is None) or (source is not None and source == target):
        raise UsageError(
            f"source and target must select two different columns, not {source!r} and {target!r}."
        )
    for name, value in (("header", header), ("comments", comments)):
        if not isinstance(value, bool | None):
            raise UsageError(f"{name} must be True, False or None, not {value!r}.")
    path = os.fsdecode(path)
    edges = EdgeCollector(
        header,
        ColumnOptions(source, target, weight),
        separator,
        comments,
        validate_integer("skip", skip, 0),
        decimal,
        encoding,
    )
    for file in resolve_filesystem(None).find(path) if path.startswith(DFS_SCHEME) else find_files(path):
        edges.read_file(file)
    if not edges.sources and not edges.vertex_count:
        raise InputError(f"{path} contains no edges.")
    edges.check_first_rows()
    sources, targets = edges.sources, edges.targets
    if numbers := _parse_integer_ids(ids := {*sources, *targets}, path):
        sources, targets = list(map(numbers.__getitem__, sources)), list(map(numbers.__getitem__, targets))
    else:
        _warn_about_equivalent_ids(ids, path)
    vertices = range(1, edges.vertex_count + 1)
    if (
        vertices
        and (invalid_id := next((v for v in {*sources, *targets} if v not in vertices), None)) is not None
    ):
        raise InputError(
            f"{path} has the index {invalid_id!r}, but its size line allows 1 to {len(vertices)}."
        )
    weights = edges.weights if edges.is_weighted else None
    graph = Graph.from_columns(
        sources, targets, weights, directed, vertices=vertices, undirected_indexes=edges.undirected_indexes
    )
    graph.possible_weights = tuple(dict.fromkeys(edges.possible_weights))
    return graph


@dataclass
class EdgeCollector:
    """The options of `read_edges`, and the edges of the files read so far."""

    header: bool | None
    column_options: ColumnOptions
    separator: str | None
    comments: bool | None
    skip: int
    decimal: str
    encoding: str
    sources: list[Any] = field(default_factory=list)
    targets: list[Any] = field(default_factory=list)
    weights: list[float] = field(default_factory=list)
    is_weighted: bool = False
    vertex_count: int = 0  # As declared by a Matrix Market size line.
    undirected_indexes: list[int] = field(default_factory=list)
    possible_weights: list[str] = field(default_factory=list)
    possible_headers: list[tuple[str, Row, int]] = field(default_factory=list)  # Path, row and edge index.

    def read_file(self, file: File) -> None:
        lines: Iterator[Line] = islice(read_lines(file, self.encoding), self.skip, None)
        if not (first_line := next(lines, None)):
            return
        banner, start = read_banner(file.path, first_line, lines), len(self.sources)
        if banner.vertex_count is None:
            lines, header = chain([first_line], lines), self.header
        else:
            self.vertex_count, header = max(self.vertex_count, banner.vertex_count), False
        rows = iter(RowReader(file.path, lines, self.separator, self.comments))
        if sample := list(islice(rows, SAMPLE_ROWS)):
            layout = infer_layout(file.path, sample, header, self.column_options)
            if layout.has_header is None:
                self.possible_headers.append((file.path, sample[layout.first_edge_index], start))
            self._add_rows(file.path, chain(sample[layout.first_edge_index :], rows), layout)
        check_entry_count(file.path, banner, len(self.sources) - start)
        if banner.reverse_sign == 1:
            self.undirected_indexes += range(start, len(self.sources))
        elif banner.reverse_sign:
            sources, targets = self.sources[start:], self.targets[start:]
            self.sources += targets
            self.targets += sources
            self.weights += [-weight for weight in self.weights[start:]]

    def check_first_rows(self) -> None:
        """Raise if a first row of text shares no id with another edge, since it could then be a header."""
        for path, row, index in self.possible_headers:
            edge = self.sources[index], self.targets[index]
            ids = set(edge)
            if all(
                other == edge or ids.isdisjoint(other)
                for other in zip(self.sources, self.targets, strict=True)
            ):
                problem = "could be a header, since its fields occur in no other edge"
                raise make_line_error(path, row, problem, HEADER_HINT)

    def _add_rows(self, path: str, rows: Iterable[Row], layout: EdgeLayout) -> None:
        columns, field_count = layout.columns, layout.field_count
        self.possible_weights += columns.possible_weights
        self.is_weighted |= columns.weight is not None
        for row in rows:
            if (fields := row.fields) == layout.repeated_header:
                continue
            if len(fields) != field_count or field_count < 2:
                fields = _pad_fields(path, row, layout)
            source, target = fields[columns.source], fields[columns.target]
            if not (source and target):
                raise make_line_error(path, row, MISSING_ENDPOINT)
            if not len(self.sources) % SAMPLE_ROWS:
                check_size(len(self.sources))
            if columns.direction is not None and is_undirected(fields[columns.direction]):
                self.undirected_indexes.append(len(self.sources))
            self.sources.append(source)
            self.targets.append(target)
            self.weights.append(
                1
                if columns.weight is None
                else _parse_weight(path, row, fields[columns.weight], self.decimal)
            )


def _pad_fields(path: str, row: Row, layout: EdgeLayout) -> list[str]:
    """Restore a row's trailing empty fields. Raise if its field count is wrong."""
    missing_count = layout.field_count - len(row.fields)
    if len(row.fields) < 2:
        raise make_line_error(path, row, MISSING_ENDPOINT)
    if missing_count < 0 or not layout.has_header:
        problem = f"has {len(row.fields)} fields, where the first line has {layout.field_count}"
        hint = (
            "Quote any id that contains the separator, or pass separator=. To skip title lines, pass skip=."
        )
        raise make_line_error(path, row, problem, hint)
    return row.fields + [""] * missing_count


def _parse_weight(path: str, row: Row, text: str, decimal: str) -> float:
    if INTEGER.fullmatch(text):
        return int(text)
    try:
        weight = float(text.replace(decimal, "."))
    except ValueError:
        weight = math.nan
    if math.isnan(weight) or (decimal == "," and "." in text):
        problem = f"has the weight {text[:40]!r}, which is not a number such as 2 or 0{decimal}5"
        problem += ' (for a decimal comma, pass decimal=",")' * (decimal == "." and "," in text)
        hint = "To ignore the column, pass weight=False. If the line names the columns, pass header=True."
        raise make_line_error(path, row, problem, hint)
    return weight


def _parse_integer_ids(names: set[str], path: str) -> dict[str, int] | None:
    """Return the integer for each of `names`, or None unless all are distinct integers."""
    numbers = {name: int(name) for name in names if INTEGER.fullmatch(name)}
    for name in filter(FLOAT.fullmatch, names - numbers.keys()):  # as NumPy and pandas may write them
        if (number := Decimal(name)) == int(number):
            numbers[name] = int(number)
    if len(set(numbers.values())) == len(names):
        return numbers
    if 2 * len(numbers) > len(names):
        non_integer_id = min(names - numbers.keys() or filter(FLOAT.fullmatch, names))
        warnings.warn(
            f"Most ids in {path} are integers, but because of {non_integer_id!r} all are read as text.",
            stacklevel=3,
        )
    return None


def _warn_about_equivalent_ids(ids: set[str], path: str) -> None:
    """Warn if two distinct ids differ only in their Unicode form, such as composed and decomposed accents."""
    for vertex_id in sorted(
        vertex_id for vertex_id in ids if not unicodedata.is_normalized("NFKC", vertex_id)
    ):
        if (normalized := unicodedata.normalize("NFKC", vertex_id)) in ids:
            warnings.warn(
                f"{path} has the ids {vertex_id!a} and {normalized!a}, which are read as two vertices. "
                'To merge them, apply unicodedata.normalize("NFKC", text) to the file.',
                stacklevel=3,
            )
            return
