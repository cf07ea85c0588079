"""`mrlab lab`: copy or update the learner's lessons, and open JupyterLab on the first."""

import argparse
import sys
from collections.abc import Collection
from pathlib import Path

lazy from jupyterlab.labapp import LabApp

from mrlab.course.updating.copies import LessonDirectory

FIRST_LESSON = "00-start-here.ipynb"


def main(arguments: list[str]) -> int:
    parser = argparse.ArgumentParser(
        prog="mrlab lab",
        description="Copy the lessons to DIRECTORY and open JupyterLab there. "
        "Only --update changes an existing file.",
        epilog="Any other option goes to JupyterLab, such as --no-browser or --port 8890.",
        allow_abbrev=False,
    )
    parser.add_argument(
        "directory", nargs="?", default="mrlab-lessons", metavar="DIRECTORY", help="(%(default)s)"
    )
    parser.add_argument("--copy-only", action="store_true", help="do not open JupyterLab")
    parser.add_argument(
        "--update",
        action="store_true",
        help="back up your lessons, update them to the installed version with your answers kept, and exit",
    )
    flags = {"copy-only", "update", *LabApp.flags}
    options, jupyter_arguments = parser.parse_known_args(join_option_values(arguments, flags))
    if positionals := [argument for argument in jupyter_arguments if not argument.startswith("-")]:
        parser.error(f"{positionals[0]!r} would be a second directory. Put a name that has spaces in quotes.")

    directory = LessonDirectory(Path(options.directory).expanduser().resolve())
    copied_count = len(directory.copy_missing_lessons())
    existing_count = len(directory.lessons) - copied_count
    print(f"Your lessons are in {directory.path} ({copied_count} copied, {existing_count} there already).")
    if options.update:
        return update_lessons(directory)
    if outdated_copies := directory.find_outdated_copies()[0]:
        print(
            f"An update exists for {len(outdated_copies)} of them, and older copies may not run. "
            "Run this command with --update: it keeps your answers and makes a backup."
        )
    elif existing_count:
        print("For a fresh copy of a lesson, rename yours and run this again.")
    sys.stdout.flush()
    if not options.copy_only:
        launch_jupyterlab(directory.path, jupyter_arguments)
    return 0


def update_lessons(directory: LessonDirectory) -> int:
    """Update the outdated copies in `directory` and print a report. Returns 1 if a notebook was skipped."""
    copies, errors = directory.find_outdated_copies()
    if copies:
        print(f"The previous versions are in {directory.back_up_copies(copies)}.")
        for copy in copies:
            warnings = directory.update_copy(copy)
            print(f"Updated {copy.path.name}", *warnings, sep="\n  ")
        print("If one of them is open in JupyterLab, choose File > Reload Notebook from Disk.")
    elif not errors:
        print("Every lesson is up to date.")
    for error in errors:
        print(f"Not updated: {error}", file=sys.stderr)
    return 1 if errors else 0


def launch_jupyterlab(directory: Path, arguments: list[str]) -> None:
    defaults = {"--notebook-dir": directory, "--LabApp.default_url": f"/lab/tree/{FIRST_LESSON}"}
    option_names = {argument.partition("=")[0] for argument in arguments}
    default_arguments = [f"{name}={value}" for name, value in defaults.items() if name not in option_names]
    LabApp.launch_instance(default_arguments + arguments)  # type: ignore[no-untyped-call]


def join_option_values(arguments: list[str], flags: Collection[str]) -> list[str]:
    """Join each option to its value, so that the value is not parsed as the directory.

    >>> join_option_values(["--port", "8890", "--no-browser", "week-1"], flags={"no-browser"})
    ['--port=8890', '--no-browser', 'week-1']
    """
    joined: list[str] = []
    for argument in arguments:
        last = joined[-1] if joined else ""
        expects_value = last.startswith("--") and "=" not in last and last[2:] not in {"", "help", *flags}
        if expects_value and not argument.startswith("-"):
            joined[-1] = f"{last}={argument}"
        else:
            joined.append(argument)
    return joined
