"""`streaming.run`: validate the commands and options, and submit the job to the cluster."""

import os
import warnings
from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import Any

from mrlab.cluster.config import Cluster, resolve_cluster, with_option_hints
from mrlab.cluster.job_builder import JobBuilder
from mrlab.errors import InputError, UsageError
from mrlab.mapreduce.settings import Settings
from mrlab.runtime.parallelism import MB
from mrlab.runtime.process_state import draw_job_seed
from mrlab.scheduler.messages import MAX_FAILURES
from mrlab.storage.files import LocalFile
from mrlab.streaming.combining import ScriptCombiner
from mrlab.streaming.commands import Command, find_command, find_script_files, resolve_shipped_files
from mrlab.streaming.keys import KeyFieldSpec, KeyRules
from mrlab.streaming.properties import LIKE_MADOOP, REDUCES, Properties, parse_java_class
from mrlab.streaming.scripts import (
    IdentityMapper,
    IdentityReducer,
    ScriptMapper,
    ScriptPartitioner,
    ScriptReducer,
    StreamingEnvironment,
)
from mrlab.streaming.tasks import ANY_BYTES, StreamingPlan
from mrlab.trace.run import Run

ROLES: dict[str, Any] = {
    "mapper": ScriptMapper,
    "combiner": ScriptCombiner,
    "partitioner": ScriptPartitioner,
    "reducer": ScriptReducer,
}


@with_option_hints
def run(
    input: Any,
    mapper: Any = None,
    reducer: Any = None,
    *,
    combiner: Any = None,
    partitioner: Any = None,
    splits: int | None = None,
    reducers: int | None = None,
    files: Iterable[Any] | str = (),
    env: Mapping[str, Any] | None = None,
    properties: Mapping[str, Any] | None = None,
    output: str | os.PathLike[str] | None = None,
    overwrite: bool = False,
    name: str | None = None,
    cluster: Cluster | None = None,
) -> Run:
    """Run a Hadoop Streaming job. Its output is a list of `(key, value)` pairs of strings.

    >>> run(["work\\t2", "play\\t1"]).output
    [('play', '1'), ('work', '2')]

    input             a path, glob or dfs:// path, a list of lines, or a Run; or a dict of several, by name
    mapper, reducer   commands, each a string or a list of words; without one, lines pass through unchanged
    combiner          a command like a reducer's, which must keep its keys' partition fields and order
    partitioner       "KeyFieldBasedPartitioner", or a command that prints a reducer's number for each line
    splits, reducers  how many map and reduce tasks; one reducer unless told, and 0 for a map-only job
    files             paths, or "path#name", to link into a private directory for each task
    env               more environment variables
    properties        Hadoop's -D options, as a dict
    output            a new directory for part files; overwrite=True replaces an earlier job's output
    name, cluster     the player's title, and the Cluster to run on

    Raises UsageError or InputError if a command cannot start, and JobFailed if it fails on every attempt.
    """
    cluster = resolve_cluster(cluster)
    options = Properties(
        _validate_dict("properties", properties) | ({} if reducers is None else {REDUCES: reducers})
    )
    megabytes = options.get_integer("mapreduce.task.io.sort.mb", 1)
    settings = Settings(
        splits=options.get_integer("mapreduce.job.maps", 1) if splits is None else splits,
        reducers=0 if reducer == "NONE" else options.get_integer(REDUCES, 0),
        buffer_size=megabytes and megabytes * MB,
        merge_factor=options.get_integer("mapreduce.task.io.sort.factor", 2) or 10,
    )
    partitioner_class = parse_java_class(partitioner) if isinstance(partitioner, str) else None
    by_fields = partitioner_class == "KeyFieldBasedPartitioner"
    shipped = resolve_shipped_files([files] if isinstance(files, (str, os.PathLike)) else files)
    runtime = _build_environment(options, shipped, _validate_dict("env", env), by_fields)
    supplied = {"mapper": mapper}
    if settings.reducers:  # as in Hadoop, a map-only job ignores the rest
        script = None if by_fields or partitioner_class == "HashPartitioner" else partitioner
        optional = {"combiner": combiner, "partitioner": script}
        supplied |= {"reducer": reducer} | {
            role: script_command for role, script_command in optional.items() if script_command is not None
        }
    commands = _find_commands(supplied, shipped, input)
    if "combiner" in commands and not commands["combiner"].words:
        del commands["combiner"]  # IdentityReducer
    if runtime.sorts_full_lines and "combiner" in commands:
        raise UsageError(f"With {LIKE_MADOOP}, a line is all key, so a combiner has no values to combine.")
    for note in options.find_ineffective_options(by_fields):
        warnings.warn(note, stacklevel=2)

    code: dict[str, Any] = dict.fromkeys([*ROLES, "sort_key", "group_key"])
    code |= {role: ROLES[role](command, runtime) for role, command in commands.items()} | {"runtime": runtime}
    if commands["mapper"].text == "IdentityMapper":
        code["mapper"] = IdentityMapper(commands["mapper"], runtime)
        runtime.key_rules = replace(runtime.key_rules, offset_keys=not runtime.sorts_full_lines)
    if "reducer" in commands and not commands["reducer"].words:
        code["reducer"] = IdentityReducer(runtime)
    max_failures = {
        stage: options.get_integer(f"mapreduce.{stage}.maxattempts", 1) or MAX_FAILURES
        for stage in ("map", "reduce")
    }
    names = dict.fromkeys(ROLES) | {role: command.text for role, command in commands.items()}
    if by_fields and settings.reducers:
        names["partitioner"] = partitioner_class
    scripts = [path for command in commands.values() for path in find_script_files(command, shipped)]
    title = " → ".join(command.text for command in list(commands.values())[:2])

    with JobBuilder(
        cluster, output, overwrite, ANY_BYTES, skip_subdirectories=runtime.sorts_full_lines
    ) as builder:
        sources = input.values() if isinstance(input, Mapping) else [input]
        plan = StreamingPlan(
            name=str(name or options.get_text("mapreduce.job.name") or title),
            seed=draw_job_seed(),
            code=builder.stage_code(code),
            serializer=builder.serializer,
            input_sources=[
                (input_source, None)
                for source in sources
                for input_source in builder.stager.stage_input(source, settings.splits)
            ],
            settings=settings,
            function_names=names,
            ranges=None,
            samples_ranges=False,
            scratch_owner=builder,
            max_failures=max_failures,
            scripts=[
                LocalFile.from_path(path) for path in [*scripts, *shipped.values()] if os.path.isfile(path)
            ],
        )
        return builder.run_plan(plan)


def _find_commands(supplied: Mapping[str, Any], shipped: Mapping[str, str], input: Any) -> dict[str, Command]:
    try:
        return {role: find_command(role, command, shipped) for role, command in supplied.items()}
    except InputError as error:
        paths = input.values() if isinstance(input, Mapping) else [input]
        named = ", ".join(os.fspath(path) for path in paths if isinstance(path, (str, os.PathLike)))
        error.hint = f"{error.hint}\nNothing of {named or 'the input'} was read.".lstrip()
        raise


def _build_environment(
    options: Properties, shipped: dict[str, str], env: dict[str, Any], by_fields: bool
) -> StreamingEnvironment:
    environment = options.to_environment() | {str(name): str(value) for name, value in env.items()}
    environment.pop("mapreduce_job_reduces", None)  # each task says how many there really are
    environment.pop("mapred_reduce_tasks", None)
    for name, value in environment.items():
        if not name or "=" in name or "\0" in name + value:
            raise UsageError(f"{name!r} cannot be an environment variable with the value {value!r}.")
    rules, sorts_full_lines = options.make_key_rules(by_fields), options.get_boolean(LIKE_MADOOP)
    splitter = options.make_splitter("map")
    if sorts_full_lines and not by_fields:  # the reducer is still chosen by the key alone
        rules = KeyRules(splitter.separator, rules.sort_by, (KeyFieldSpec(last=splitter.fields),))
    return StreamingEnvironment(
        caller_directory=os.getcwd(),
        shipped=shipped,
        environment=environment,
        timeout=(options.get_integer("mapreduce.task.timeout", 0) or 0) / 1000,
        strict=options.get_boolean("stream.non.zero.exit.is.failure"),
        map_splitter=splitter,
        reduce_splitter=options.make_splitter("reduce"),
        separator=options.get_separator("stream.reduce.input.field.separator"),
        output_separator=options.get_separator("mapreduce.output.textoutputformat.separator"),
        key_rules=rules,
        sorts_full_lines=sorts_full_lines,
    )


def _validate_dict(name: str, supplied: Any) -> dict[str, Any]:
    if supplied is not None and not isinstance(supplied, Mapping):
        raise UsageError(f'{name} must be a dict, such as {{"name": "value"}}, not {supplied!r}.')
    return dict(supplied or {})
