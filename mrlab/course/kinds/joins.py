"""Exercises whose answer is a job with two inputs, or two jobs in a row."""

from collections.abc import Collection
from typing import Any

from mrlab import mapreduce
from mrlab.cluster.config import Cluster
from mrlab.course.kinds.mapreduce import MapReduce
from mrlab.course.model import Outcome
from mrlab.trace.run import Run


class Tables(MapReduce):
    """An input is a dict of tables. The answer is a reducer, and `orders_mapper` for the table `orders`."""

    def __init__(self, *tables: str) -> None:
        mappers = [f"{table}_mapper" for table in tables]
        super().__init__(*mappers, "reducer", optional=("group_key", "partitioner", "sort_key"))

    def run(self, data: Any, options: dict[str, Any]) -> tuple[Any, Run | None]:
        options = dict(options)
        options["mapper"] = {table: options.pop(f"{table}_mapper") for table in data}
        return super().run(data, options)

    def bypassed(self, outcome: Outcome, parts: Collection[str]) -> str | None:
        return super().bypassed(outcome, ["mapper", *parts])


class TwoJobs(MapReduce):
    """The first job is varied and measured. The second reads its output, and uses default settings."""

    def __init__(self) -> None:
        super().__init__("mapper", "reducer", "second_mapper", "second_reducer", optional=("partitioner",))

    def run(self, data: Any, options: dict[str, Any]) -> tuple[Any, Run | None]:
        options = dict(options)
        second = options.pop("second_mapper"), options.pop("second_reducer")
        partials, run = super().run(data, options)
        return mapreduce.run(partials, *second, cluster=Cluster(executor="inline")).output, run
