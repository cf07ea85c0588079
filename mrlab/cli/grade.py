"""`mrlab grade`: grade a directory of submissions."""

import argparse
import secrets
import sys
import tempfile
from concurrent.futures import as_completed
from contextlib import closing
from pathlib import Path

from loky import cpu_count

from mrlab.cluster.executors.pool import Pool, WorkerDied
from mrlab.course.grading.assignment import Assignment, infer_assignment, read_assignment
from mrlab.course.grading.grader import grade_submission
from mrlab.course.grading.kernel import Limits
from mrlab.course.grading.reports import (
    Grade,
    back_up_reports,
    check_writable,
    find_unused_path,
    get_feedback_directory,
    write_reports,
)
from mrlab.course.grading.roster import match_submissions, read_roster
from mrlab.course.grading.submissions import find_submissions
from mrlab.validation import validate_integer, validate_number


def parse_arguments(arguments: list[str]) -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        prog="mrlab grade",
        description="Run each notebook, zip or directory in DIRECTORY, and grade its answers.",
        epilog="Submissions run as you, with your files and your network. For work that you cannot trust, "
        "use a container or a spare account.",
    )
    add, defaults = parser.add_argument, Limits()
    add("directory", type=Path, metavar="DIRECTORY")
    add("--out", type=Path, default=Path("grades.csv"), metavar="CSV", help="the grades (%(default)s)")
    add("--assignment", type=Path, metavar="TOML", help="what counts (all that anybody attempted)")
    add("--roster", type=Path, metavar="CSV", help="the class: a column id, and perhaps name and file")
    add("--seed", type=int, help="of the inputs, to reproduce earlier grades (a new one)")
    add("--jobs", type=int, default=cpu_count(), metavar="N", help="submissions at once (%(default)s)")
    add(
        "--cell-timeout", type=float, default=defaults.cell_seconds, metavar="S", help="(%(default)g seconds)"
    )
    add("--timeout", type=float, default=defaults.seconds, metavar="S", help="of a submission (%(default)g)")
    add(
        "--memory", type=float, default=defaults.megabytes, metavar="MB", help="of a submission (%(default)g)"
    )
    return parser.parse_args(arguments)


def main(arguments: list[str]) -> int:
    options = parse_arguments(arguments)
    limits = Limits(
        validate_number("--cell-timeout", options.cell_timeout, 0.1),
        validate_number("--timeout", options.timeout, 0.1),
        validate_number("--memory", options.memory, 200),
    )
    jobs, output_path = validate_integer("--jobs", options.jobs, 1), options.out.expanduser().absolute()
    submissions, others = find_submissions(options.directory.expanduser().absolute())
    entries = match_submissions(submissions, options.roster and read_roster(options.roster.expanduser()))
    assignment_path = options.assignment
    assignment = (
        read_assignment(assignment_path.expanduser()) if assignment_path else infer_assignment(submissions)
    )
    seed = secrets.randbelow(10**9) if options.seed is None else options.seed
    assignment.validate_references(seed)
    check_writable(output_path)

    print_line(f"Grading {len(submissions)} on {', '.join(assignment.points)}, with --seed {seed}.")
    grades = grade_submissions(submissions, assignment, limits, seed, jobs)
    try:
        if backup_path := back_up_reports(output_path):
            print_line(f"The earlier grades are kept as {backup_path.name}.")
    except OSError as error:
        locked_path, output_path = output_path, find_unused_path(output_path, "-new")
        print_line(
            f"{locked_path.name} cannot be replaced ({error.strerror}), so it still has the earlier grades."
        )
    write_reports(
        output_path,
        [(entry, grades[entry.path] if entry.path else Grade()) for entry in entries],
        assignment,
        seed,
    )
    for entry in entries:
        if entry.remark:
            identity = filter(None, [entry.student.id, entry.path and entry.path.name])
            print_line(f"{' '.join(map(str, identity))}: {entry.remark}")
    if incomplete_names := [path.name for path, grade in grades.items() if grade.needs_review]:
        print_line(
            f"These could not be graded in full, so read their notes: {', '.join(sorted(incomplete_names))}"
        )
    if ignored := [path.name for path in others if not path.name.startswith(options.out.stem)]:
        print_line(f"Not submissions, and left out: {', '.join(ignored)}")
    print_line(f"The grades are in {output_path}, and the pages in {get_feedback_directory(output_path)}.")
    return 0


def grade_submissions(
    paths: list[Path], assignment: Assignment, limits: Limits, seed: int, jobs: int
) -> dict[Path, Grade]:
    """Grade `paths` in `jobs` worker processes, printing progress, and return each grade by path."""
    grades: dict[Path, Grade] = {}
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as scratch, closing(Pool(jobs)) as pool:
        futures = {
            pool.submit(grade_submission, path, assignment, limits, seed, scratch): path for path in paths
        }
        for future in as_completed(futures):
            path = futures[future]
            try:
                grades[path] = future.result()
            except WorkerDied as error:
                grades[path] = Grade(errors=[f"It could not be graded: {error}."])
            total = sum(grades[path].points.values())
            print_line(f"[{len(grades)}/{len(paths)}] {path.name!r}: {total:.4g}")
    return grades


def print_line(line: str) -> None:
    """Print `line`, replacing characters that the terminal cannot encode instead of raising an error."""
    encoding = sys.stdout.encoding or "utf-8"
    print(line.encode(encoding, "replace").decode(encoding), flush=True)
