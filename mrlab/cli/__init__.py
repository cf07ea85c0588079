"""The `mrlab` command. Each subcommand is a module here with a `main(arguments) -> exit status`."""

import argparse
import sys
from collections.abc import Sequence
from importlib import import_module
from importlib.metadata import version

from mrlab.errors import Error

COMMANDS = {
    "demos": "export the classroom demos, or your own, as slides that work offline",
    "grade": "grade a directory of notebooks, and write a table of grades and a feedback page for each",
    "lab": "copy the lessons to a directory, and open JupyterLab on the first",
    "stream": "run a Hadoop Streaming job, whose mapper and reducer are programs",
}


def main(arguments: Sequence[str] | None = None) -> int:
    arguments = sys.argv[1:] if arguments is None else list(arguments)
    parser = argparse.ArgumentParser(prog="mrlab", epilog="For a command's options: mrlab COMMAND --help")
    parser.add_argument("--version", action="version", version=f"mrlab {version('mrlab')}")
    commands = parser.add_subparsers(dest="command", metavar="COMMAND", required=True)
    for name, summary in COMMANDS.items():
        commands.add_parser(name, help=summary)
    # A command reads its own options, so only the one that was asked for is imported.
    command = parser.parse_args(arguments[:1] or ["--help"]).command
    try:
        return int(import_module(f"mrlab.cli.{command}").main(arguments[1:]))
    except Error as error:
        print(f"mrlab {command}: {error}", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        return 130
