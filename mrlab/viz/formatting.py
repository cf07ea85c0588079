"""Format records as short labels."""

from bisect import bisect_left
from collections.abc import Sequence
from itertools import accumulate
from typing import Any

from mrlab.formatting import get_text_width

MAX_LABEL_WIDTH = 240  # monospace cells per record


def escape_unprintable(text: str) -> str:
    r"""Return `text` with invisible and line-breaking characters replaced by escape sequences.

    >>> escape_unprintable("a\tb")
    'a\\tb'
    """
    return text if text.isprintable() else "".join(c if c.isprintable() else repr(c)[1:-1] for c in text)


def truncate_text(text: str, max_width: int) -> str:
    """Return `text`, cut with an ellipsis if it is wider than `max_width` monospace cells.

    >>> truncate_text("shuffle", 5), truncate_text("map", 5), truncate_text("東京大阪", 6)
    ('shuf…', 'map', '東京…')
    """
    if len(text) <= max_width and get_text_width(text) <= max_width:
        return text
    if text.isascii():
        return text[: max(max_width - 1, 0)] + "…"
    # A zero-width character counts as one cell here, which bounds the length of the result.
    widths = (max(1, get_text_width(character)) for character in text[:max_width])
    fitting_length = bisect_left(list(accumulate(widths)), max_width)
    return text[:fitting_length] + "…"


def format_repr(value: Any, max_width: int = MAX_LABEL_WIDTH) -> str:
    """Return the `repr` of `value`, truncated to `max_width` cells."""
    return truncate_text(escape_unprintable(repr(value)[: max_width + 1]), max_width)


def format_label(value: Any) -> str:
    """Return `value` as a label: a non-blank string has no quotes, and a float has 6 significant digits.

    >>> format_label("fox"), format_label(""), format_label(2 / 3), format_label(("a", 1))
    ('fox', "''", '0.666667', "('a', 1)")
    """
    if isinstance(value, str) and value.strip():
        return truncate_text(escape_unprintable(value[: MAX_LABEL_WIDTH + 1]), MAX_LABEL_WIDTH)
    return repr(float(f"{value:.6g}")) if isinstance(value, float) else format_repr(value)


def format_values(values: Sequence[Any], max_count: int = 6) -> str:
    """Return the first `max_count` of `values` as an English list, with a count of the rest.

    >>> format_values("ab"), format_values(range(9), max_count=2)
    ("'a' and 'b'", '0, 1 and 7 more')
    """
    remainder = [f"{len(values) - max_count:,} more"] if len(values) > max_count else []
    return join_names([format_repr(value, 36) for value in values[:max_count]] + remainder)


def join_names(names: Sequence[str]) -> str:
    """Return `names` in the form "a, b and c"."""
    return " and ".join(filter(None, [", ".join(names[:-1]), *names[-1:]]))
