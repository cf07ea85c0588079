"""Exercises whose answer is a shell pipeline, or a function that streams over sorted lines."""

from collections.abc import Collection, Iterator
from typing import Any

from mrlab.course.kinds.base import Function, Kind
from mrlab.course.model import Case, Mistake, Variation
from mrlab.errors import Error

MAX_LOOKAHEAD_LINES = 3  # lines
HOLDS_EVERYTHING = Mistake(
    "holds-everything",
    "The function reads far ahead of what it yields, so its memory grows with its input. The lines are "
    "sorted: yield each result as soon as a later key shows that it is complete.",
)


class ReadAheadError(Error):
    """A function that should stream its input has buffered it."""


class Pipe(Kind):
    """The answer is a pipeline. An input is its lines, and the result is the fields of each printed line."""

    parts = ("pipeline",)

    def run(self, data: Any, options: dict[str, Any]) -> tuple[Any, None]:
        from mrlab.unix import pipeline

        return [tuple(line.split()) for line in pipeline(options["pipeline"], data, timeout=3).output], None

    def variations(self, parts: Collection[str], data: Any) -> list[Variation]:
        return [Variation("plainly")]


class SortedLines(Function):
    """The answer takes one iterator of sorted lines for each entry of the input, and yields lines."""

    def run(self, data: Any, options: dict[str, Any]) -> tuple[Any, None]:
        consumed: list[list[str]] = [[] for _ in data]
        results = []
        for line in options[self.part](*map(_track_reads, data.values(), consumed, strict=False)) or ():
            lookahead_count = max(
                sum(_get_key(read_line) > _get_key(line) for read_line in lines) for lines in consumed
            )
            if lookahead_count > MAX_LOOKAHEAD_LINES and any(
                _get_key(line) == _get_key(read_line) for lines in consumed for read_line in lines
            ):
                raise ReadAheadError(
                    f"By the time it gave {line!r}, the function had read {lookahead_count} later lines."
                )
            results.append(line)
        return results, None

    def diagnose(self, case: Case) -> Mistake | None:
        return HOLDS_EVERYTHING if case.outcome.cause == ReadAheadError.__name__ else None


def _track_reads(lines: list[str], consumed: list[str]) -> Iterator[str]:
    for line in lines:
        consumed.append(line)
        yield line


def _get_key(line: Any) -> str:
    return str(line).partition("\t")[0]
