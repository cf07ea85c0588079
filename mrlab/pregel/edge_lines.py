"""Split the lines of an edge file into fields: separator detection, quoting and comments."""

import csv
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import chain, islice

from mrlab.errors import InputError
from mrlab.pregel.edge_columns import SAMPLE_ROWS
from mrlab.pregel.edge_endpoints import find_named_endpoints
from mrlab.storage.files import File
from mrlab.storage.formats.delimiters import WHITESPACE, detect_delimiter, parse_delimiter_hint
from mrlab.storage.formats.text import TextFile
from mrlab.storage.formats.value_patterns import is_numeric

COMMENT_MARKERS = ("#", "%", "//")
MAX_RECORD_LINES = 100
COMMENT_LINE = re.compile(r"[#%/]+(\s|$)")
TRAILING_COMMENT = re.compile(r'\s#(\s[^"]*)?$')
NUMBER_SIGN = re.compile(r"\s# \d\w*\s*([\t;,|]|$)")  # As in "Room # 3".
ENDS_WITH_VALUE = re.compile(r'([\t;,|]\s*[-+.\d][-+.\deE]*|["}]|^[-.\d\s]+)\s*$')
ATTRIBUTES = re.compile(r"(?<=[\s,;|])\{('.*)?\}\s*$")  # As NetworkX writes them after an edge.
ONLY_WEIGHT = re.compile(r"'weight': (?:np\.\w+\()?([^,)]+)\)?")
QUOTED = re.compile(r'"[^"]*"')
OPEN_QUOTE = re.compile(r'(^|[\t;,|])\s*"')
TUPLE = re.compile(r"\([^()]*\)")
TUPLE_OR_WORD = re.compile(r"\([^()]*\)(?!\S)|\S+")
# Whitespace-separated lines that contain a tab or a decimal comma.
SPACED_NUMBERS = re.compile(r"(?=.*\d +\d)[-+.\deE\s]+|[^\s,;|]+ +[^\s,;|]+ +-?\d+,\d+")

type Line = tuple[int, str]  # The 1-based line number and the text.


@dataclass(slots=True)
class Row:
    number: int
    fields: list[str]
    line: str


def make_line_error(path: str, row: Row, problem: str, hint: str = "") -> InputError:
    hint = hint or "Each line must be `source target` or `source target weight`. skip= ignores title lines."
    return InputError(f"{path}, line {row.number:,} {problem}: {row.line.strip()[:80]!r}.", hint=hint)


def read_lines(file: File, encoding: str) -> Iterator[Line]:
    (split,) = TextFile(file, encoding).get_splits(1)
    return enumerate(chain.from_iterable(batch.records for batch in split.read_batches()), 1)


def _mask_line(line: str) -> str:
    """Remove the parts of `line` in which a delimiter is data: quotes, attributes, tuples and comments.

    >>> _mask_line('(0, 0) "a;b" # c,d')
    'x x'
    """
    text = TUPLE.sub("x", ATTRIBUTES.sub("1", QUOTED.sub("x", line)))
    text = (text if NUMBER_SIGN.search(text) else TRAILING_COMMENT.sub("", text)).strip()
    return "" if SPACED_NUMBERS.fullmatch(text) else text


class RowReader:
    """The data rows of one file. The separator and the comment rules are inferred from a sample."""

    def __init__(
        self, path: str, lines: Iterator[Line], separator: str | None, comments: bool | None
    ) -> None:
        self.path, self.comments = path, comments
        self.records = self._read_records(lines)
        self.sample = list(islice(self.records, SAMPLE_ROWS))
        if self.sample and (hint := parse_delimiter_hint(self.sample[0][1])):
            separator, self.sample = separator or hint, self.sample[1:]
        unmarked = [record for record in self.sample if not record[1].lstrip().startswith(COMMENT_MARKERS)]
        self.separator = separator or detect_delimiter(
            [_mask_line(line) for _, line in (unmarked or self.sample)[:200]]
        )
        rows = [fields for record in unmarked[:200] if len(fields := self._split_record(*record)) > 1]
        self.field_counts = set(map(len, rows))
        body = rows[1:] or rows
        self.has_numeric_ids = bool(body) and all(is_numeric(cell) for row in body for cell in row[:2])
        self.has_marked_targets = any(row[1].startswith(COMMENT_MARKERS) for row in rows)

    def __iter__(self) -> Iterator[Row]:
        for number, line in chain(self.sample, self.records):
            is_marked = self.comments is None and line.lstrip().startswith(COMMENT_MARKERS)
            if is_marked and self._is_comment(number, line):
                continue
            if fields := self._split_record(number, line):
                yield Row(number, fields, line)

    def _read_records(self, lines: Iterator[Line]) -> Iterator[Line]:
        """Drop blank lines and unambiguous comments, and join the lines of a multiline quoted field."""
        for number, line in lines:
            if "\0" in line:
                raise InputError(
                    f'{self.path}, line {number:,} is not text. If it is UTF-16, pass encoding="utf-16".'
                )
            if not (text := line.lstrip()):
                continue
            is_marked = self.comments is not False and text.startswith(COMMENT_MARKERS)
            if is_marked and (self.comments or COMMENT_LINE.match(text)):
                continue
            if '"' in line and not is_marked and OPEN_QUOTE.search(QUOTED.sub("x", line)):
                for _, continuation in islice(lines, MAX_RECORD_LINES):
                    line += "\n" + continuation
                    if not line.count('"') % 2:
                        break
            yield number, line

    def _is_comment(self, number: int, line: str) -> bool:
        """Classify a line such as `#python,#data`, whose comment marker could be part of an id."""
        try:
            fields = _split_fields(line, self.separator)
        except csv.Error:
            return True
        if len(fields) < 2 or (self.field_counts and len(fields) not in self.field_counts):
            return True
        if fields[0] == "#":  # The header of a column of row numbers.
            return False
        if self.has_numeric_ids or find_named_endpoints([field.lstrip("#%/") for field in fields]):
            return True
        if self.has_marked_targets or fields[1].startswith(COMMENT_MARKERS):
            return False
        raise self._make_comment_error(number, line)

    def _strip_trailing_comment(self, number: int, line: str) -> str:
        if self.comments is False or not (comment := TRAILING_COMMENT.search(line)):
            return line
        text = line[: comment.start()]
        if self.comments or self.separator == WHITESPACE or ENDS_WITH_VALUE.search(text):
            return text
        if NUMBER_SIGN.match(comment[0]):
            return line
        raise self._make_comment_error(number, line)

    def _make_comment_error(self, number: int, line: str) -> InputError:
        hint = "Pass comments=False if it is data, or comments=True if it is a comment."
        problem = "has a comment marker that could be part of a field"
        return make_line_error(self.path, Row(number, [], line), problem, hint)

    def _split_record(self, number: int, line: str) -> list[str]:
        text = self._strip_trailing_comment(number, line) if "#" in line else line
        if "}" in text and (attributes := ATTRIBUTES.search(text)):
            if not (weight := ONLY_WEIGHT.fullmatch(attributes[1] or "'weight': 1")):
                problem = "has attributes other than a weight (use NetworkX's write_weighted_edgelist)"
                raise make_line_error(self.path, Row(number, [], line), problem)
            text = text[: attributes.start()] + weight[1]
        try:
            fields = _split_fields(text, self.separator)
        except csv.Error:
            raise make_line_error(self.path, Row(number, [], line), "has a stray quotation mark") from None
        if len(fields) == 1:  # Numeric ids contain no separator, so such a line may use a different one.
            numbers = re.split(r"[\s;,]+", fields[0])
            return numbers if all(map(is_numeric, numbers)) else fields
        return fields


def _split_fields(text: str, separator: str) -> list[str]:
    """Return the stripped fields, without trailing empty ones. A tuple such as (0, 1) is one field."""
    cells: Iterable[str]
    if '"' in text:
        text = text.strip().replace("\t", " ") if separator == WHITESPACE else text.strip(" ")
        cells = next(csv.reader([text], delimiter=separator, skipinitialspace=True, strict=True))
    elif separator == WHITESPACE:
        return TUPLE_OR_WORD.findall(text) if "(" in text else text.split()
    elif separator == "," and text.startswith("("):
        cells = re.split(r",(?![^()]*\))", text)
    else:
        cells = text.split(separator)
    fields = list(map(str.strip, cells))
    while fields and not fields[-1]:
        fields.pop()
    return fields
