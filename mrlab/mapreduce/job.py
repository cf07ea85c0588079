"""`mapreduce.run`: validate a job, serialize its code and input, and submit it to the cluster."""

import os
from collections.abc import Callable, Mapping
from typing import Any

from mrlab.cluster.config import Cluster, resolve_cluster, with_option_hints
from mrlab.cluster.job_builder import JobBuilder
from mrlab.errors import UsageError
from mrlab.mapreduce.job_code import MapReduceCode
from mrlab.mapreduce.map_runner import get_mapper_label
from mrlab.mapreduce.plan import MapReducePlan
from mrlab.mapreduce.settings import Settings
from mrlab.runtime.guards import NO_GUARDS
from mrlab.runtime.process_state import draw_job_seed
from mrlab.runtime.user_functions import check_arguments, get_function_name, get_guards
from mrlab.shuffle.ordering import KeyFunction, Ordering
from mrlab.shuffle.partitioners import Partitioner, RangePartitioner
from mrlab.trace.run import Run
from mrlab.validation import validate_choice


@with_option_hints
def run(
    input: Any,
    mapper: Any,
    reducer: Any = None,
    *,
    combiner: Any = None,
    splits: int | None = None,
    reducers: int | None = None,
    buffer_size: int | None = None,
    buffer_records: int | None = None,
    merge_factor: int = 10,
    partitioner: Partitioner | str | None = None,
    sort_key: KeyFunction | None = None,
    group_key: KeyFunction | None = None,
    value_order: str = "scrambled",
    combine: str = "auto",
    side_data: Any = None,
    encoding: str = "utf-8",
    output: str | os.PathLike[str] | None = None,
    overwrite: bool = False,
    skip_bad_records: int = 0,
    name: str | None = None,
    cluster: Cluster | None = None,
) -> Run:
    """Run a MapReduce job, and return its Run: the output, the counters, and a trace that can be played.

    >>> def mapper(line):
    ...     for word in line.split():
    ...         yield word, 1
    >>> def reducer(word, counts):
    ...     yield word, sum(counts)
    >>> sorted(run(["to be or", "not to be"], mapper, reducer).output)
    [('be', 2), ('not', 1), ('or', 1), ('to', 2)]

    input             a list, a DataFrame, a path, glob or dfs:// path, a reader, a Run, or a dict of them
    mapper            mapper(record) yields (key, value) pairs; a dict of mappers for a dict of inputs
    reducer           reducer(key, values) yields results; without one the job is map-only
    combiner          like a reducer, but run on part of a key's values, any number of times
    splits, reducers  how many map and reduce tasks
    buffer_size       spill when the map's buffer holds about this many bytes (100 MB)
    buffer_records    or after exactly this many pairs
    merge_factor      the most runs that one merge pass reads
    partitioner       partitioner(key, reducers) -> int, "hash", "range" or a RangePartitioner
    sort_key          sort keys by sort_key(key)
    group_key         call the reducer once for neighbouring keys with equal group_key(key)
    value_order       "scrambled", as on a cluster, or "map" for the order of the input
    combine           "auto", "never" or "repeatedly"
    side_data         anything; each task reads its own copy as mrlab.task().side_data
    encoding          of input files
    output            a new directory for part files; overwrite=True replaces an earlier job's output
    skip_bad_records  how many records, or keys, on which the code raises each task may leave out
    name              the player's title
    cluster           the Cluster to run on

    Raises UsageError for an invalid argument, and JobFailed if a task fails on every attempt.
    """
    cluster = resolve_cluster(cluster)
    settings = Settings(
        splits, reducers, buffer_size, buffer_records, merge_factor, value_order, combine, skip_bad_records
    )
    sources, mappers = _resolve_named_inputs(input, mapper)
    custom, ranges = _resolve_partitioner(partitioner)
    code = MapReduceCode(
        reducer=reducer, combiner=combiner, partitioner=custom, sort_key=sort_key, group_key=group_key
    )
    functions: dict[str, Any] = dict(code)
    for role, function in [
        *(("mapper", user_function) for user_function in mappers.values()),
        *functions.items(),
    ]:
        if function is not None or role == "mapper":
            check_arguments(role, function)
    # A map-only job may run only for its side effects and counters.
    has_shuffle = reducer is not None or bool(settings.reducers)
    guards = {
        get_mapper_label(label): get_guards("mapper", function, has_shuffle)
        for label, function in mappers.items()
    }
    guards |= {role: get_guards(role, functions[role]) for role in ("combiner", "reducer") if functions[role]}
    names: dict[str, str | None] = {
        "mapper": ", ".join(dict.fromkeys(map(get_function_name, mappers.values())))
    }
    names |= {role: function and get_function_name(function) for role, function in functions.items()}
    if ranges:
        names["partitioner"] = "range"
    explicit_ranges = None
    if ranges and ranges.boundaries is not None:
        explicit_ranges = ranges.normalize_boundaries(
            Ordering(sort_key, group_key), reducers or len(ranges.boundaries) + 1
        )

    with JobBuilder(cluster, output, overwrite, encoding) as builder:
        input_sources = [
            (input_source, label)
            for label, source in sources.items()
            for input_source in builder.stager.stage_input(source, settings.splits)
        ]
        code["side_data"], code["guards"] = (
            side_data,
            {label: guard for label, guard in guards.items() if guard != NO_GUARDS},
        )
        labeled_mappers = {get_mapper_label(label): function for label, function in mappers.items()}
        plan = MapReducePlan(
            name=_make_title(names) if name is None else str(name),
            seed=draw_job_seed(),
            code=builder.stage_code({**labeled_mappers, **code}),
            serializer=builder.serializer,
            input_sources=input_sources,
            settings=settings,
            function_names=names,
            ranges=explicit_ranges,
            samples_ranges=ranges is not None and explicit_ranges is None,
            scratch_owner=builder,
        )
        return builder.run_plan(plan)


def _resolve_named_inputs(input: Any, mapper: Any) -> tuple[dict[str | None, Any], dict[str | None, Any]]:
    if not isinstance(input, Mapping):
        if isinstance(mapper, Mapping):
            raise UsageError("A dict of mappers needs a dict of inputs with the same names.")
        return {None: input}, {None: mapper}
    if not isinstance(mapper, Mapping):
        raise UsageError(
            "A dict names several inputs, and needs a mapper for each: mapper={name: function}.",
            hint="To map a dict's entries, pass list(the_dict.items()).",
        )
    if not input or set(input) != set(mapper):
        raise UsageError(f"The inputs are named {list(input)}, but the mappers are named {list(mapper)}.")
    return {str(name): input[name] for name in input}, {str(name): mapper[name] for name in input}


def _resolve_partitioner(partitioner: Any) -> tuple[Callable[..., int] | None, RangePartitioner | None]:
    """Return the user's partitioner function and the range partitioner. At least one is None."""
    if isinstance(partitioner, str):
        validate_choice("partitioner (unless it is a function)", partitioner, ("hash", "range"))
        return None, RangePartitioner() if partitioner == "range" else None
    return (None, partitioner) if isinstance(partitioner, RangePartitioner) else (partitioner, None)


def _make_title(names: Mapping[str, str | None]) -> str:
    descriptive_names = [
        name
        for name in (names["mapper"], names["reducer"])
        if name not in (None, "mapper", "reducer", "<lambda>")
    ]
    return " → ".join(map(str, descriptive_names)) or "MapReduce job"
