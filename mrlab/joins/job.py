"""`joins.run`, and `joins.compare`, which runs it once for each strategy."""

import os
from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import cache
from typing import Any

from mrlab.cluster.config import Cluster, resolve_cluster, with_option_hints
from mrlab.cluster.job_builder import JobBuilder
from mrlab.display import render_report
from mrlab.errors import JobFailed, UsageError
from mrlab.joins.buckets import Buckets, bucket
from mrlab.joins.plan import JoinPlan
from mrlab.joins.settings import BUCKETED, MEMORY, STRATEGIES, JoinRefused, JoinSettings
from mrlab.joins.sides import Side
from mrlab.mapreduce.settings import Settings
from mrlab.runtime.process_state import draw_job_seed
from mrlab.storage.iterables import limit_iterable
from mrlab.trace.reports.runs import JoinComparisonReport
from mrlab.trace.run import Run
from mrlab.validation import validate_choice

UNUSED_ROLES: dict[str, Any] = dict.fromkeys(("reducer", "combiner", "partitioner", "sort_key", "group_key"))


@with_option_hints
def run(
    left: Any,
    right: Any,
    strategy: str = "sort_merge",
    how: str = "inner",
    *,
    hot_keys: Iterable[Any] | None = None,
    shards: int | None = None,
    memory: int = MEMORY,
    splits: int | None = None,
    reducers: int | None = None,
    buffer_size: int | None = None,
    buffer_records: int | None = None,
    encoding: str = "utf-8",
    output: str | os.PathLike[str] | None = None,
    overwrite: bool = False,
    name: str | None = None,
    cluster: Cluster | None = None,
) -> Run:
    """Join (key, value) records into (key, (left value, right value)) records.

    >>> sorted(run([(1, "/map"), (2, "/")], [(1, "Ann")], how="left").output)
    [(1, ('/map', 'Ann')), (2, ('/', None))]

    left, right  pairs in a list, a dict or an earlier run; joins.keyed(...); or joins.bucket(...)
    strategy     one of joins.STRATEGIES. Where rows are copied, they are the right side's.
    how          "inner", "left", "right" or "full". A missing side is None.
    hot_keys     for skewed, sharded and hot_split. Unless they are named, sharded takes every key
                 to be hot, and the other two sample the left side.
    shards       the most reducers over which one hot key is spread (all of them)
    memory       the bytes that a task's hash table may take
    splits       how many maps read the left side

    The other options are `mapreduce.run`'s. Those that a strategy has no use for are ignored.
    """
    cluster = resolve_cluster(cluster)
    join = JoinSettings(strategy, how, hot_keys, shards, memory)
    settings = Settings(splits, reducers, buffer_size, buffer_records)
    inputs = {"left": left, "right": right}
    sides = {label: Side.from_input(side) for label, side in inputs.items()}

    with JobBuilder(cluster, output, overwrite, encoding) as builder:
        input_sources = [
            (input_source, label)
            for label, side in sides.items()
            for source in (
                side.source.split_into_runs() if isinstance(side.source, Buckets) else [side.source]
            )
            for input_source in builder.stager.stage_input(source, settings.splits)
        ]
        code = {label: side.to_pair for label, side in sides.items()} | UNUSED_ROLES
        plan = JoinPlan(
            name="",
            seed=draw_job_seed(),
            code=builder.stage_code(code),
            serializer=builder.serializer,
            input_sources=list(input_sources),
            settings=settings,
            function_names=UNUSED_ROLES,
            ranges=None,
            samples_ranges=False,
            scratch_owner=builder,
            join=join,
            layouts={label: s.layout if isinstance(s, Buckets) else None for label, s in inputs.items()},
            title=None if name is None else str(name),
        )
        try:
            return builder.run_plan(plan)
        except JobFailed as failure:
            if failure.cause == JoinRefused.__name__:  # only reading a side can show that it is too big
                raise JoinRefused(
                    failure.message,
                    hint=failure.hint,
                    code=failure.code,
                    location=failure.location,
                    details=failure.details,
                ) from None
            raise


def compare(
    left: Any, right: Any, strategies: Iterable[str] = STRATEGIES, how: str = "inner", **options: Any
) -> Any:
    """Join the same data by several strategies, and draw what each moved and copied, and who did the work.

    The result has `runs` and `refused`, both by strategy, `to_pandas()` and `save(path)`.
    """
    strategies = [strategies] if isinstance(strategies, str) else list(strategies)
    for strategy in strategies:
        validate_choice("Each strategy", strategy, STRATEGIES)
    if not strategies or "output" in options:
        raise UsageError("compare() needs at least one strategy, and writes no output directory.")
    options["cluster"] = replace(resolve_cluster(options.get("cluster")), tracing=True)  # to draw from
    sides = [list(limit_iterable(side)) if isinstance(side, Iterator) else side for side in (left, right)]
    ready = [side.layout.buckets for side in sides if isinstance(side, Buckets)]
    buckets = ready[0] if ready else options.get("reducers") or 4

    @cache
    def get_bucketed_sides() -> list[Buckets]:
        shared = {name: options[name] for name in ("cluster", "encoding") if name in options}
        return [side if isinstance(side, Buckets) else bucket(side, buckets, **shared) for side in sides]

    # As many tasks for each strategy, so that their loads can be compared.
    options = {"splits": buckets, "reducers": buckets, **options}
    outcomes: dict[str, Run | str] = {}
    for strategy in strategies:
        try:
            first, second = get_bucketed_sides() if strategy in BUCKETED else sides
            outcomes[strategy] = run(first, second, strategy, how, **options)
        except JoinRefused as refusal:
            outcomes[strategy] = str(refusal)
    return render_report(JoinComparisonReport(outcomes))
