"""Exercises whose answer is a query, or the parser of one of its tables."""

import tempfile
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from mrlab.cluster.faults import Chaos
from mrlab.course import mistakes
from mrlab.course.kinds.base import Kind, take_cluster
from mrlab.course.model import Case, Mistake, Variation
from mrlab.trace.run import Run
lazy from mrlab import sql

UNORDERED = Mistake(
    "relies-on-row-order",
    "The result depends on how the rows are spread over tasks. Without ORDER BY, rows have no order, "
    "and a LIMIT keeps whichever come first.",
)
BAD_QUERY = Mistake("bad-query", "The query cannot be planned. The error points at the place.")


@dataclass(frozen=True)
class Query(Kind):
    """The learner passes `query`, and an input is a dict of tables, each a list of dicts."""

    functions: Mapping[str, Callable[..., Any]] = field(default_factory=dict)
    parts = ("query",)

    def run(self, data: Any, options: dict[str, Any]) -> tuple[Any, Run | None]:
        cluster = take_cluster(options)
        run = sql.run(tables=data, functions=self.functions, cluster=cluster, **options)
        return run.output, run

    def variations(self, parts: Collection[str], data: Any) -> list[Variation]:
        baseline = Variation("plainly", settings={"splits": 1, "partitions": 1})
        return [
            baseline,
            baseline.but("on more tasks", UNORDERED, splits=2, partitions=3),
            baseline.but("on an MPP database", UNORDERED, engine="mpp", partitions=3),
        ]

    def diagnose(self, case: Case) -> Mistake | None:
        return BAD_QUERY if case.outcome.cause == "QueryError" else None


@dataclass(frozen=True)
class Parser(Kind):
    """The learner passes `parse`, an input is a list of lines, and the result is the table that they make."""

    columns: Mapping[str, type]
    parts = ("parse",)

    def run(self, data: Any, options: dict[str, Any]) -> tuple[Any, Run | None]:
        cluster = take_cluster(options)
        with tempfile.TemporaryDirectory() as directory:
            path = Path(directory, "lines.log")
            path.write_text("".join(f"{line}\n" for line in data), encoding="utf-8")
            tables = {"lines": sql.read_text(path, options.pop("parse"), self.columns)}
            run = sql.run("SELECT * FROM lines", tables, cluster=cluster, **options)
        return run.output, run

    def variations(self, parts: Collection[str], data: Any) -> list[Variation]:
        baseline = Variation("plainly", settings={"splits": 1})
        return [
            baseline,
            baseline.but("on more tasks", mistakes.SHARED_STATE, splits=4),
            baseline.but("under faults", mistakes.UNSEEDED_RANDOMNESS, faults=[Chaos()]),
        ]
