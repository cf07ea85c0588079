"""`sql.run` and `sql.plan`: validate the arguments, stage the tables and functions, and submit the job."""

import os
from collections.abc import Iterable, Mapping
from typing import Any

from mrlab.cluster.config import Cluster, resolve_cluster, with_option_hints
from mrlab.cluster.job_builder import JobBuilder
from mrlab.display import render_report
from mrlab.errors import UsageError
from mrlab.runtime.process_state import draw_job_seed
from mrlab.sql.binder.queries import build_logical_plan
from mrlab.sql.engines.job import QueryPlan
from mrlab.sql.errors import QueryError
from mrlab.sql.results import QueryRun
from mrlab.sql.settings import Settings
from mrlab.sql.sources.catalog import Catalog
from mrlab.trace.reports.runs import QueryPlanReport


@with_option_hints
def run(
    query: str,
    tables: Mapping[str, Any] | None = None,
    engine: str = "dataflow",
    *,
    functions: Mapping[str, Any] | None = None,
    without: Iterable[str] = (),
    join: str | Mapping[str, str] | None = None,
    broadcast_limit: int = Settings.broadcast_limit,
    splits: int | None = None,
    partitions: int | None = None,
    partition_by: Mapping[str, str] | None = None,
    memory: int | None = None,
    output: str | os.PathLike[str] | None = None,
    overwrite: bool = False,
    name: str | None = None,
    cluster: Cluster | None = None,
) -> QueryRun:
    """Run `query`, and return its Run. `run.output` is a list of tuples, and `run.plan` shows the plan.

    >>> sales = {"shop": ["north", "south", "north"], "amount": [3, 4, 5]}
    >>> run("SELECT shop, sum(amount) FROM sales GROUP BY shop ORDER BY shop", {"sales": sales}).output
    [('north', 8), ('south', 4)]

    tables           by name: a DataFrame, an Arrow table, dicts and lists, a path, a reader or a Run
    engine           "dataflow", "mapreduce" or "mpp"
    functions        by name: a Python function with a return annotation, or (function, type)
    without          the optimiser's rules to turn off, from `sql.RULES`
    join             "broadcast" or "repartition" for every join, or a dict of them by table
    broadcast_limit  the maximum estimated size in bytes of a broadcast input
    splits           the number of tasks that scan each table
    partitions       the number of partitions of each shuffle
    partition_by     for "mpp", the column by which each table is partitioned; by default its first
    memory           the bytes that an operator may buffer before it spills to disk, or fails under "mpp"
    output           a new directory for part files; overwrite=True replaces an old one
    name             the player's title
    cluster          the cluster to run on; by default `Cluster()`

    Raises QueryError for an invalid query, UsageError for an invalid option, and JobFailed if tasks fail.
    """
    cluster = resolve_cluster(cluster)
    settings = Settings(
        engine, without, join, broadcast_limit, splits, partitions, partition_by or {}, memory
    )
    with JobBuilder(cluster, output, overwrite) as builder:
        query_run = builder.run_plan(_build_plan(query, tables, functions, settings, name, builder))
    assert isinstance(query_run, QueryRun)
    return query_run


def plan(
    query: str,
    tables: Mapping[str, Any] | None = None,
    engine: str = "dataflow",
    *,
    functions: Mapping[str, Any] | None = None,
    cluster: Cluster | None = None,
    **settings: Any,
) -> Any:
    """Return the plan that `run` would choose for `query`, without running a task.

    `tables`, `engine`, `functions`, `cluster` and `settings` are as for `run`. Raises QueryError for an
    invalid query and UsageError for an invalid option.
    """
    query_settings = Settings(engine).apply_changes(settings, "plan() has no option")
    with JobBuilder(resolve_cluster(cluster)) as builder:
        job = _build_plan(query, tables, functions, query_settings, None, builder)
        builder.stager.finish_staging()
        return render_report(QueryPlanReport(job.describe_settings()))


def _build_plan(
    query: str, tables: Any, functions: Any, settings: Settings, name: str | None, builder: JobBuilder
) -> QueryPlan:
    if not isinstance(query, str):
        raise UsageError(
            f"query must be a str, not a {type(query).__name__}.",
            hint="To run a sql.table(...), call its .run() method.",
        )
    catalog = Catalog(
        {} if tables is None else tables, {} if functions is None else functions, builder.stager
    )
    try:
        bound_query = build_logical_plan(query, catalog)
        code = builder.stage_code(catalog.code)
        title = f"Query of {', '.join(catalog.sources) or 'no table'}" if name is None else str(name)
        seed = draw_job_seed()
        return QueryPlan(
            title,
            seed,
            code,
            builder.serializer,
            query,
            bound_query,
            catalog.sources,
            settings,
            builder.cluster.nodes,
            builder,
        )
    except RecursionError:
        raise QueryError("This query is nested too deeply.", "Split it into several.") from None
