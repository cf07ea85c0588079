"""Infer the layout of an edge file from its first rows: title rows, header and column roles."""

import re
from collections import Counter
from typing import NamedTuple

from mrlab.errors import UsageError
from mrlab.pregel.edge_columns import ColumnOptions, EdgeColumns, assign_edge_columns, is_weight_name
from mrlab.pregel.edge_endpoints import find_named_endpoints
from mrlab.pregel.edge_lines import Row, make_line_error
from mrlab.storage.formats.delimiters import DELIMITERS
from mrlab.storage.formats.value_patterns import NUMERIC_DATE, is_numeric

MAX_TITLE_ROWS = 10
COLUMN_NAME = re.compile(
    r"(source|src|from|start|target|dst|dest|destination|to|end|node|vertex|id)"
    r"[ _]?(node|vertex|id|\d)*(_id)?",
    re.IGNORECASE,
)
INVALID_WEIGHT = re.compile(r"#?n/?a|nan|null|none|-?inf|[-?]+|\W*\d.*", re.IGNORECASE)  # Not a column name.
HEADER_HINT = "Pass header=True if it names the columns, or header=False if it is an edge."


class EdgeLayout(NamedTuple):
    columns: EdgeColumns
    field_count: int
    first_edge_index: int
    has_header: bool | None  # None if the first row is an edge only provided that one of its ids recurs.
    repeated_header: list[str] | None = None  # A row to skip, as in concatenated files.


def infer_layout(path: str, sample: list[Row], header: bool | None, options: ColumnOptions) -> EdgeLayout:
    """Return the layout of the file `path` from its `sample` rows. Raise `InputError` if it is ambiguous."""
    title_count = _count_title_rows(path, sample, header)
    first, *body = sample[title_count:]
    names, rows = first.fields, [row.fields for row in body]
    if header is None:
        header = options.requires_header or _detect_header(path, first, rows)
    if not header:
        columns = _get_positional_columns(path, first, options)
        return EdgeLayout(columns, len(names), title_count, header)

    def sample_column(column: int) -> list[str]:
        return [row[column] for row in rows if column < len(row) and row[column] and row != names]

    columns = assign_edge_columns(names, sample_column, options)
    could_be_edge = len(names) == 2 and _has_recurring_id(names, rows)
    return EdgeLayout(columns, len(names), title_count + 1, True, None if could_be_edge else names)


def _get_positional_columns(path: str, first: Row, options: ColumnOptions) -> EdgeColumns:
    """Assign roles to the columns of a file without a header, whose first edge is `first`."""
    fields, weight = first.fields, options.weight
    for option, column in options._asdict().items():
        if isinstance(column, str):
            raise UsageError(
                f"{option}={column!r} names a column, which needs a header. Pass a 0-based index."
            )
    source, target = 0, 1
    if isinstance(options.source, int) and isinstance(options.target, int):
        source, target = options.source, options.target
        if max(source, target) >= len(fields):
            problem = f"has {len(fields)} fields, too few for the 0-based source={source} and target={target}"
            raise make_line_error(path, first, problem)
    elif not fields[0]:
        hint = 'Fill or remove the first column. If the line is only indented, pass separator=" ".'
        raise make_line_error(path, first, "starts with an empty field", hint)
    extra_columns = [index for index in range(len(fields)) if index not in (source, target)]
    if weight is False:
        return EdgeColumns(source, target, None)
    if isinstance(weight, int):
        if weight not in extra_columns:
            problem = (
                f"has no field for weight={weight}, a 0-based index other than the source and the target"
            )
            raise make_line_error(path, first, problem)
        return EdgeColumns(source, target, weight)
    if extra_columns not in ([], [2]):
        problem = f"has {len(fields)} fields, and no header names them"
        hint = (
            f"Pass the weight's 0-based index, such as weight={extra_columns[0]}, or weight=False. Fields "
            f"{source} and {target} are the endpoints; source= and target= select others. "
            "To skip title lines, pass skip=."
        )
        raise make_line_error(path, first, problem, hint)
    is_weighted = extra_columns and not NUMERIC_DATE.fullmatch(fields[-1])
    return EdgeColumns(source, target, 2 if is_weighted else None)


def _count_title_rows(path: str, sample: list[Row], header: bool | None) -> int:
    """Count the rows that cannot be edges and precede a header or an edge with numeric ids."""
    first_rows = sample[: MAX_TITLE_ROWS + 1]
    header_index = next(
        (index for index, row in enumerate(first_rows) if find_named_endpoints(row.fields)), None
    )
    if header_index is not None and header is not False:
        header_row = first_rows[header_index]
        is_detached = header_index > 0 and header_row.number > first_rows[header_index - 1].number + 1
        for row in first_rows[:header_index]:
            has_edge_shape = sum(map(bool, row.fields)) == len(header_row.fields)
            if _starts_with_numbers(row.fields) or (has_edge_shape and not is_detached):
                hint = f"Pass skip={header_row.number - 1} if it is the header, or header=False if not."
                raise make_line_error(path, header_row, "looks like a header below other rows", hint)
        return header_index
    field_count = Counter(len(row.fields) for row in reversed(sample)).most_common(1)[0][0]
    for index, row in enumerate(first_rows):
        if header is False or _starts_with_numbers(row.fields):
            break
        is_detached = index > 0 and row.number > first_rows[index - 1].number + 1
        rows = [later.fields for later in sample[index + 1 :]]
        if is_detached and rows and _starts_with_numbers(rows[0]) and _is_text_above_numbers(row, rows):
            return index
    for index, row in enumerate(first_rows):
        if len(row.fields) == field_count and sum(map(bool, row.fields)) > 1:
            rows = [later.fields for later in sample[index + 1 :]]
            is_table_start = header or _starts_with_numbers(row.fields) or _is_text_above_numbers(row, rows)
            is_detached = index > 0 and row.number > first_rows[index - 1].number + 1
            return index if is_table_start or (is_detached and _is_value(row.fields[-1])) else 0
        could_be_edge = is_numeric(row.fields[0]) or (len(row.fields) == 2 and is_numeric(row.fields[1]))
        if could_be_edge or (len(row.fields) > field_count and _is_header_shaped(row, first_rows)):
            break
    return 0


def _is_header_shaped(row: Row, first_rows: list[Row]) -> bool:
    """Whether `row` has as many separators as the last row, whose trailing fields may be empty."""
    return any(
        0 < row.line.count(separator) == first_rows[-1].line.count(separator) for separator in DELIMITERS
    )


def _starts_with_numbers(fields: list[str]) -> bool:
    return len(fields) > 1 and all(map(is_numeric, fields[:2]))


def _is_value(text: str) -> bool:
    return is_numeric(text) or bool(NUMERIC_DATE.fullmatch(text))


def _is_text_above_numbers(first: Row, rows: list[list[str]]) -> bool:
    if not rows or any(map(_is_value, first.fields)):
        return False
    if _starts_with_numbers(rows[0]) or any(map(_is_value, rows[0][2:])):
        return True
    return len(rows) > 1 and any(all(map(_is_value, column)) for column in zip(*rows, strict=False))


def _has_recurring_id(first: list[str], rows: list[list[str]]) -> bool:
    ids = set(first[:2]) - {""}
    return any(row != first and not ids.isdisjoint(row[:2]) for row in rows)


def _detect_header(path: str, first: Row, rows: list[list[str]]) -> bool | None:
    """Return whether `first` is a header, or None if the sample does not decide."""
    names = first.fields
    if not rows or len(names) < 2:
        return bool(find_named_endpoints(names))
    has_values = any(map(_is_value, names))
    if len(names) > 2 and not names[0] and rows[0][0] and (rows[0][0] == "0" or not has_values):
        return True  # pandas leaves its index unnamed, and may number its columns.
    if len(names) == 3 and not find_named_endpoints(names) and INVALID_WEIGHT.fullmatch(names[2]):
        return False
    is_recurring = _has_recurring_id(names, rows)
    if _is_text_above_numbers(first, rows):
        return not is_recurring or bool(find_named_endpoints(names)) or any(map(is_weight_name, names[2:]))
    if find_named_endpoints(names):
        if is_recurring or (has_values and names[:2] == ["from", "to"]):
            raise make_line_error(path, first, "could be a header or an edge", HEADER_HINT)
        return True
    if has_values or is_recurring:
        return False
    has_column_names = sum(bool(COLUMN_NAME.fullmatch(name)) for name in names) >= 2
    return True if has_column_names and not any(map(COLUMN_NAME.fullmatch, rows[0][:2])) else None
