"""`pregel.run`: validate a job, serialize its code, and submit it to the cluster."""

import inspect
import reprlib
from collections.abc import Callable, Mapping
from typing import Any, cast

from mrlab.cluster.config import Cluster, resolve_cluster, with_option_hints
from mrlab.cluster.job_builder import JobBuilder
from mrlab.errors import ShapeError, UsageError
from mrlab.pregel.aggregators import Sticky
from mrlab.pregel.conversion import as_graph
from mrlab.pregel.job_code import LoadCode, PregelCode
from mrlab.pregel.layout import layout_cache
from mrlab.pregel.partitioning import Partitioner
from mrlab.pregel.plan import PregelPlan
from mrlab.pregel.results import PregelRun
from mrlab.pregel.routing import Combiner
from mrlab.pregel.settings import CUSTOM_PARTITIONER, DEFAULT_BUFFER_SIZE, Settings
from mrlab.runtime.process_state import draw_job_seed
from mrlab.runtime.user_functions import accepts_arguments, get_function_name

COMBINER_PARAMETERS = ("one", "other")


@with_option_hints
def run(
    graph: Any,
    compute: Callable[..., None],
    initial: Any = None,
    *,
    combiner: Combiner | None = None,
    aggregators: Mapping[str, Combiner] | None = None,
    master: Callable[..., None] | None = None,
    checkpoint_every: int | None = None,
    recovery: str = "rollback",
    max_supersteps: int | None = None,
    partitioner: Partitioner | str = "hash",
    workers: int | None = None,
    missing: str = "error",
    buffer_size: int = DEFAULT_BUFFER_SIZE,
    arrays: bool = False,
    name: str | None = None,
    cluster: Cluster | None = None,
) -> PregelRun:
    """Run `compute(vertex, messages)` in supersteps, until all vertices halt and no message is pending.

    >>> def count_in_edges(vertex, messages):
    ...     vertex.value = len(messages)
    ...     if vertex.superstep == 0:
    ...         vertex.send_to_neighbors("hello")
    ...     vertex.vote_to_halt()
    >>> run([("a", "c"), ("b", "c")], count_in_edges).output
    {'a': 0, 'b': 0, 'c': 2}

    graph             a list of edges, a DataFrame, a NetworkX graph, {vertex: neighbours} or a Graph
    initial           every vertex's initial value, or initial(vertex_id)
    combiner          combiner(one, other) merges two messages for the same vertex
    aggregators       {name: combine(one, other)}; Sticky(combine) is not reset between supersteps
    master            master(step) runs before each superstep, and may set aggregators or halt the job
    checkpoint_every  the checkpoint interval, in supersteps
    recovery          after a node loss, "rollback" recomputes all partitions, "confined" only the lost ones
    max_supersteps    stop after this many supersteps, with `ending == "limit"`
    partitioner       "hash", "range", "locality" or partitioner(vertex_id, workers) -> int
    workers           the number of graph partitions; by default, one for each slot
    missing           the policy for a message to a nonexistent vertex: "error", "ignore" or "create"
    buffer_size       the approximate bytes of messages that a worker buffers before it spills to disk
    arrays            call compute(vertices, messages) once for each worker, with NumPy arrays
    name              the job's name; by default, that of `compute`
    cluster           the `Cluster` to run on

    Returns a `PregelRun`. Raises `UsageError` for an invalid option, `ShapeError` for a function with the
    wrong signature, `InputError` for a malformed graph, and `JobFailed` if the job fails.
    """
    cluster, aggregators = resolve_cluster(cluster), {} if aggregators is None else aggregators
    custom_partitioner = partitioner if callable(partitioner) else None
    method = (
        CUSTOM_PARTITIONER
        if custom_partitioner
        else repr(partitioner)
        if partitioner == CUSTOM_PARTITIONER
        else str(partitioner)
    )
    settings = Settings(
        workers, method, checkpoint_every, recovery, max_supersteps, missing, buffer_size=buffer_size
    )
    if not isinstance(aggregators, Mapping):
        raise UsageError(
            f'aggregators must be a dict such as {{"total": operator.add}}, not {aggregators!r}.'
        )
    if arrays and missing == "create":
        raise UsageError(
            'missing="create" cannot be used with arrays=True, which does not support mutations.'
        )
    _check_function("vertex program", compute, ("vertex", "messages"))
    for role, function, arguments in [
        ("combiner", combiner, COMBINER_PARAMETERS),
        ("master", master, ("step",)),
        ("partitioner", custom_partitioner, ("vertex_id", "workers")),
        ("initial", initial if callable(initial) else None, ("vertex_id",)),
    ]:
        if function is not None:
            _check_function(role, function, arguments)
    for aggregator_name, combine in aggregators.items():
        _check_function(
            f"aggregator {aggregator_name!r}",
            combine.combine if isinstance(combine, Sticky) else combine,
            COMBINER_PARAMETERS,
        )

    graph = as_graph(graph)
    if isinstance(initial, Mapping) and len(graph) and all(vertex_id in initial for vertex_id in graph.ids):
        raise UsageError(
            "initial= is a dict with an entry for each vertex, but every vertex would get the whole dict.",
            hint="Pass initial=values.get for one entry per vertex, or lambda _: values for the whole dict.",
        )
    code = PregelCode(
        compute=compute,
        combiner=combiner,
        master=master,
        partitioner=custom_partitioner,
        aggregators=dict(aggregators),
    )
    with JobBuilder(cluster) as builder:
        builder.serializer.merge_classes(graph.serializer)
        initial_code = builder.stage_code(LoadCode(initial=initial))
        plan = PregelPlan(
            name=get_function_name(compute) if name is None else str(name),
            seed=draw_job_seed(),
            code=builder.stage_code(code),
            initial=initial_code,
            serializer=builder.serializer,
            graph=graph,
            settings=settings,
            uses_arrays=bool(arrays),
            function_names={
                "compute": get_function_name(compute),
                "combiner": combiner and get_function_name(combiner),
            },
            scratch_owner=builder,
        )
        try:
            return cast(PregelRun, builder.run_plan(plan))
        except BaseException:
            layout_cache.pop(graph, None)  # delete the failed job's graph files
            raise


def _check_function(role: str, function: Any, arguments: tuple[str, ...]) -> None:
    if not callable(function):
        raise UsageError(f"The {role} must be a function, not {reprlib.repr(function)}.")
    if role != "vertex program" and inspect.isgeneratorfunction(function):
        raise ShapeError(
            f"The {role} {get_function_name(function)} is a generator function, so a call runs nothing.",
            hint="Remove its yield statements.",
        )
    if function is sum or not accepts_arguments(function, len(arguments)):
        hint = "To add two values, use operator.add." if function is sum else ""
        raise ShapeError(
            f"The {role} is called as {get_function_name(function)}({', '.join(arguments)}), "
            f"and {get_function_name(function)} does not take those arguments.",
            hint=hint,
        )
