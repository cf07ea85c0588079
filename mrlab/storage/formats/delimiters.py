"""Detect the field delimiter of a text file.

Each reader has different evidence. A CSV file has quoted records, which `score_table` rates. An edge list
may be separated by whitespace, so `detect_delimiter` counts characters. A roster has a known column name,
which `find_header` searches for.
"""

import re
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple

from mrlab.storage.formats.csv_records import Dialect, split_lines

# The same characters, in the order in which each format breaks a tie.
DELIMITERS = ",;\t|"
EDGE_LIST_DELIMITERS = "\t;,|"
WHITESPACE = " "  # As a delimiter: any run of spaces and tabs.
EXCEL_HINT = re.compile(r'"?sep=([^\w"\r\n])"?[,;\s]*', re.IGNORECASE)


class ModalWidth(NamedTuple):
    field_count: int
    row_count: int


def parse_delimiter_hint(line: str) -> str | None:
    """Return the delimiter that a first line in Excel's `sep=` syntax declares, or None.

    >>> parse_delimiter_hint("sep=;"), parse_delimiter_hint("a;b")
    (';', None)
    """
    return hint[1] if (hint := EXCEL_HINT.fullmatch(line)) else None


def list_csv_candidates(text: str) -> list[str]:
    """Return the delimiters that occur in `text`, and one that does not, which gives a single column.

    >>> list_csv_candidates("a|b")
    [',', '|']
    """
    absent = [delimiter for delimiter in DELIMITERS if delimiter not in text]
    return [delimiter for delimiter in DELIMITERS if delimiter not in absent[1:]]


def find_modal_width(field_counts: Iterable[int]) -> ModalWidth:
    """Return the most frequent of `field_counts` (the largest, on a tie) and its frequency.

    >>> find_modal_width([1, 3, 3, 2, 2])
    ModalWidth(field_count=3, row_count=2)
    """
    frequencies = Counter(field_counts).items()
    return ModalWidth(*max(frequencies, key=lambda item: (item[1], item[0]), default=(0, 0)))


def score_table(field_counts: Sequence[int], header_field_count: int) -> tuple[float, int]:
    """Rate a delimiter by the rows that it produces: first their consistency, then their modal width.

    >>> score_table([3, 3, 3], 3) > score_table([2, 2, 2], 2) > score_table([1, 4, 4], 1)
    True
    """
    width, row_count = find_modal_width(field_counts)
    return (width > 1) * row_count / len(field_counts) + (header_field_count > 1) / 2, width


def detect_delimiter(lines: Sequence[str]) -> str:
    """Return the delimiter that gives the most `lines` the same field count, or else WHITESPACE.

    The caller must first mask quoted text, and anything else in which a delimiter is data.

    >>> detect_delimiter(["from,to", "a;b,c"]), detect_delimiter(["a b", "b,c d", "d e"])
    (',', ' ')
    """

    def count_consistent_lines(delimiter: str) -> int:
        return find_modal_width(line.count(delimiter) + 1 for line in lines if delimiter in line).row_count

    delimiter = max(EDGE_LIST_DELIMITERS, key=count_consistent_lines)
    matches = [delimiter in line for line in lines]
    # Title rows at the top need not contain the delimiter.
    if sum(matches) < 2 and not any(matches[:1]):
        return WHITESPACE
    return delimiter if 2 * sum(matches) >= len(matches) - matches.index(True) else WHITESPACE


def find_header(
    text: str, delimiters: str, is_header: Callable[[list[str]], bool]
) -> tuple[list[list[str]], int] | None:
    """Parse `text` as CSV with the first of `delimiters` for which a row satisfies `is_header`.

    Return all rows and the index of that row, or None. Raise csv.Error if `text` cannot be parsed.

    >>> find_header("Class 1\\nid;name", ",;", lambda fields: "id" in fields)
    ([['Class 1'], ['id', 'name']], 1)
    """
    lines = split_lines(text)
    for delimiter in delimiters:
        rows = list(Dialect(delimiter, '"').parse_lines(lines))
        for index, fields in enumerate(rows):
            if is_header(fields):
                return rows, index
    return None
