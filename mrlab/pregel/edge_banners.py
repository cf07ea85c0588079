"""Parse the first line of a Matrix Market or KONECT file, which declares how to interpret its edges."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from mrlab.errors import InputError
from mrlab.pregel.edge_lines import Line, Row, make_line_error
from mrlab.pregel.graph import check_size

MATRIX_MARKET = re.compile(r"%+\s*MatrixMarket\s", re.IGNORECASE)
SUPPORTED_MATRIX = re.compile(
    r"matrix coordinate (?:real|double|integer|pattern) (general|symmetric|skew-symmetric)"
)
KONECT = re.compile(r"%\s*(sym|bip)\s+\w*(weighted|positive|signed|dynamic)\s*")
BIPARTITE_HINT = (
    "Sources and targets are numbered separately, so give them distinct ids in a plain edge list."
)


class Banner(NamedTuple):
    reverse_sign: int = 0  # If not 0, each edge implies its reverse, with the weight times this factor.
    vertex_count: int | None = None
    entry_count: int | None = None


def read_banner(path: str, first_line: Line, lines: Iterator[Line]) -> Banner:
    """For Matrix Market, also consume `lines` up to and including the size line."""
    number, text = first_line
    row = Row(number, [], text)
    if konect := KONECT.fullmatch(text):
        if konect[1] == "bip":
            raise make_line_error(path, row, "declares a bipartite graph", BIPARTITE_HINT)
        return Banner(reverse_sign=1)
    if not (prefix := MATRIX_MARKET.match(text)):
        return Banner()
    if not (matrix := SUPPORTED_MATRIX.fullmatch(" ".join(text[prefix.end() :].lower().split()))):
        hint = "Save it in coordinate format, with real, integer or pattern entries."
        raise make_line_error(path, row, "declares an unsupported Matrix Market type", hint)
    for number, text in lines:
        if text.strip() and not text.lstrip().startswith("%"):
            row = Row(number, text.split(), text)
            break
    if len(row.fields) != 3 or not all(map(str.isdecimal, row.fields)):
        hint = "Matrix Market requires `rows columns entries` before the first entry."
        raise make_line_error(path, row, "is not a size line", hint)
    row_count, column_count, entry_count = map(int, row.fields)
    if row_count != column_count:
        raise make_line_error(path, row, "declares a matrix that is not square", BIPARTITE_HINT)
    check_size(entry_count, row_count)
    return Banner({"general": 0, "symmetric": 1, "skew-symmetric": -1}[matrix[1]], row_count, entry_count)


def check_entry_count(path: str, banner: Banner, entry_count: int) -> None:
    if banner.entry_count not in (None, entry_count):
        raise InputError(
            f"{path} declares {banner.entry_count:,} entries but has {entry_count:,}.",
            hint="Download it again if it is truncated, or correct its size line.",
        )
