"""The SQL engine's errors, and their source positions in the query."""

import re
from collections.abc import Iterable
from dataclasses import dataclass

from mrlab.errors import Error, UsageError
from mrlab.validation import suggest_name

type Span = tuple[int, int]  # start (inclusive) and end (exclusive) character offsets in the query
MAX_EXCERPT_WIDTH = 100  # characters


class QueryError(UsageError):
    """The query is invalid or unsupported. `position` is the error's 1-based line and column."""

    def __init__(self, message: str, hint: str = "", span: Span | None = None, *, code: str = "") -> None:
        super().__init__(message, hint=hint, code=code)
        self.span = span
        self.position: tuple[int, int] | None = None
        self.mistyped_columns: list[str] = []  # in a type mismatch, the ids of the operands' columns

    def attach_query(self, query: str) -> QueryError:
        """Set `position`, add the line of `query` with carets under `span`, and return this error."""
        start, end = self.span or (0, len(query))
        unquoted = re.sub("'[^']*'", "", query[start:end])
        # Sqlglot records no position for a parenthesis.
        for _ in range(unquoted.count("(") - unquoted.count(")")):
            end += query.startswith(")", end)
        line_number, column = query.count("\n", 0, start) + 1, start - query.rfind("\n", 0, start) - 1
        line = query.split("\n")[line_number - 1].rstrip().replace("\t", " ")
        excerpt_start = max(column - MAX_EXCERPT_WIDTH // 2, min(column, len(line) - len(line.lstrip())))
        line = line[excerpt_start : excerpt_start + MAX_EXCERPT_WIDTH]
        carets = " " * (column - excerpt_start) + "^" * max(
            1, min(end - start, len(line) - column + excerpt_start)
        )
        self.details = (f"  Line {line_number}, column {column + 1}:", f"    {line}", f"    {carets}")
        self.position = line_number, column + 1
        return self


@dataclass(frozen=True)
class UnusableColumn:
    """The reason why a column cannot be read. It is reported only if a query references the column."""

    reason: str
    hint: str = "Remove the column from the query."


class ValueProblem(Error):
    """Evaluation failed at run time, for example on an overflow or an invalid cast."""


class OutOfMemory(Error):
    """The query needs to buffer more bytes than `memory=` allows."""

    @staticmethod
    def make_mpp_error(consumer: str, limit_bytes: int) -> OutOfMemory:
        """Return the error for a `consumer` that exceeds `limit_bytes` in the MPP engine."""
        return OutOfMemory(
            f'{consumer} needs over {limit_bytes:,} bytes of memory, and "mpp" does not spill to disk.',
            hint='Use engine="dataflow", which spills to disk, or raise memory=.',
        )


def format_suggestion(name: str, names: Iterable[str], plural_noun: str) -> str:
    """Return a hint with the closest match for `name` in `names`, or else a list of the `plural_noun`.

    >>> format_suggestion("Amonut", ["shop", "amount"], "columns")
    "Did you mean 'amount'?"
    """
    candidates = {candidate.lower(): candidate for candidate in names}
    if suggestion := suggest_name(name, candidates.values()):
        if not suggestion.isidentifier():  # single quotes would make it a string literal
            return 'Did you mean "{}", with the double quotes?'.format(suggestion.replace('"', '""'))
        return f"Did you mean {suggestion!r}?"
    return (
        f"The {plural_noun} are: {', '.join(list(candidates.values())[:40])}."
        if candidates
        else f"There are no {plural_noun}."
    )
