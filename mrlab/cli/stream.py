"""`mrlab stream`: Hadoop Streaming's command line."""

import argparse
import sys
import warnings
from collections import defaultdict
from collections.abc import Mapping
from contextlib import redirect_stdout
from pathlib import Path
from typing import NoReturn

from mrlab import streaming
from mrlab.cluster.config import Cluster
from mrlab.errors import Error, InputError, JobFailed, OutputError, UsageError
from mrlab.streaming.properties import parse_java_class
from mrlab.trace.run import EXPORT_SUFFIXES, Run

# Hadoop Streaming's own exit statuses.
EXIT_STATUSES = {JobFailed: 1, InputError: 2, UsageError: 3, OutputError: 4}
JOB_COUNTERS = ("TOTAL_LAUNCHED_", "NUM_", "DATA_LOCAL_", "RACK_LOCAL_", "OTHER_LOCAL_", "DISCARDED_")


class StreamingArgumentParser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise UsageError(message, hint="For the options: mrlab stream --help")

    def _get_option_tuples(self, option_string: str) -> list:  # type: ignore[type-arg]
        return []  # Disable prefix matching, so that a misspelled option is an error.


def create_parser() -> StreamingArgumentParser:
    parser = StreamingArgumentParser(
        prog="mrlab stream", description="Run a Hadoop Streaming job on this machine's cores."
    )
    add = parser.add_argument
    add("-input", action="extend", nargs="+", required=True, metavar="PATH", help="a file, directory or glob")
    add("-output", required=True, metavar="DIRECTORY", help="a directory that does not exist yet")
    add("-mapper", metavar="COMMAND", help="without one, lines pass through unchanged")
    add("-reducer", metavar="COMMAND", help="likewise; NONE makes the job map-only")
    add("-combiner", metavar="COMMAND")
    add("-partitioner", metavar="CLASS", help="KeyFieldBasedPartitioner, or a program as in madoop")
    add("-numReduceTasks", type=int, metavar="N", help="default 1; 0 makes the job map-only")
    add("-files", "-file", action="extend", nargs="+", default=[], metavar="A,B#NAME", help="for each task")
    add("-cmdenv", action="append", default=[], metavar="NAME=VALUE", help="an environment variable")
    add(
        "-D",
        "-jobconf",
        dest="properties",
        action="append",
        default=[],
        metavar="NAME=VALUE",
        help="a job property",
    )
    add("-inputformat", "-outputformat", dest="formats", action="append", default=[], help="text only")
    add("-verbose", "--verbose", "-v", action="store_true", help="also print a breakdown of the run time")
    add("--report", metavar="FILE", help="save the player (.html), a picture or the trace (.json)")
    add("--overwrite", action="store_true", help="replace the output directory once the job has succeeded")
    add("--nodes", type=int, default=4, metavar="N", help="in the cluster that the report shows")
    return parser


def main(arguments: list[str]) -> int:
    try:
        # Hadoop also takes -Dname=value as one word.
        tokens = [
            part for token in arguments for part in (("-D", token[2:]) if token[:2] == "-D" else [token])
        ]
        run_job(create_parser().parse_args([token for token in tokens if token]))
    except Error as error:
        print(f"mrlab stream: {error}", file=sys.stderr)
        return EXIT_STATUSES.get(type(error), 5)
    return 0


def run_job(options: argparse.Namespace) -> None:
    for name in options.formats:
        if parse_java_class(name) not in ("TextInputFormat", "TextOutputFormat"):
            raise UsageError(f"The format {name} is not available here: input and output are lines of text.")
    if options.report:
        report = Path(options.report).expanduser()
        if report.suffix.lower() not in (*EXPORT_SUFFIXES, ".json"):
            raise UsageError(f"--report {report} must end in {', '.join(EXPORT_SUFFIXES)} or .json.")
        if not report.parent.is_dir() and report.parent != Path(options.output):
            raise UsageError(f"--report {report} is in a directory that does not exist.")
    try:
        with redirect_stdout(sys.stderr), warnings.catch_warnings():  # The scripts' logs go to stderr too.
            warnings.showwarning = lambda message, *_, **__: print(f"Note: {message}")
            run = streaming.run(
                dict(enumerate(split_path_list(options.input))),
                options.mapper,
                options.reducer,
                combiner=options.combiner,
                partitioner=options.partitioner,
                reducers=options.numReduceTasks,
                files=split_path_list(options.files),
                env=parse_assignments("-cmdenv", options.cmdenv),
                properties=parse_assignments("-D", options.properties),
                output=options.output,
                overwrite=options.overwrite,
                cluster=Cluster(nodes=options.nodes),
            )
    except JobFailed as failure:
        if failure.run and options.report and report.parent.is_dir():
            save_report(failure.run, options.report)
        raise
    except OutputError as error:
        if error.code == "output-exists":
            error.hint = "Name a new directory, or pass --overwrite to replace this one if the job succeeds."
        raise
    print(format_counters(run.counters), file=sys.stderr)
    if options.verbose:
        print(run.explain(), file=sys.stderr)
    print(f"Output directory: {options.output}", file=sys.stderr)
    if options.report:
        save_report(run, options.report)


def save_report(run: Run, path: str) -> None:
    print(f"Report: {run.save(path)}", file=sys.stderr)


def split_path_list(paths: list[str]) -> list[str]:
    """Split each of `paths` at commas, unless it names an existing file."""
    return [part for path in paths for part in ([path] if Path(path).exists() else path.split(",")) if part]


def parse_assignments(option: str, assignments: list[str]) -> dict[str, str]:
    """Parse the NAME=VALUE `assignments` of `option`. Raises `UsageError` if one is malformed."""
    for text in assignments:
        if "=" not in text.lstrip("="):
            raise UsageError(f"{option} {text} must have the form NAME=VALUE, with no spaces around the =.")
    return dict(text.split("=", 1) for text in assignments)


def format_counters(counters: Mapping[str, int]) -> str:
    """Format `counters` by group, as Hadoop prints them. A script's counter is named "group,name"."""
    groups: dict[str, list[str]] = defaultdict(list, {"Job Counters": [], "Map-Reduce Framework": []})
    for counter, value in sorted(counters.items()):
        group, comma, name = counter.partition(",")
        if not comma:
            group = "Job Counters" if counter.startswith(JOB_COUNTERS) else "Map-Reduce Framework"
            name = counter.replace("_", " ").capitalize()
        groups[group].append(f"\t\t{name}={value}")
    lines = [
        line
        for group, counter_lines in groups.items()
        if counter_lines
        for line in (f"\t{group}", *counter_lines)
    ]
    return "\n".join([f"Counters: {len(counters)}", *lines])
