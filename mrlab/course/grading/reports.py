"""Write the grades CSV and each learner's feedback page, escaping all learner-supplied text."""

import csv
import io
import re
import tempfile
from contextlib import ExitStack
from dataclasses import dataclass, field
from itertools import count
from pathlib import Path

from mrlab.course.display.markup import escape_html, render_stylesheet, render_tag
from mrlab.course.grading.assignment import Assignment
from mrlab.course.grading.roster import RosterEntry
from mrlab.errors import OutputError
from mrlab.writing import write_atomically

NOT_JUDGED = "not-judged"
PAGE = """<!doctype html>
<html lang="en"><meta charset="utf-8"><meta name="viewport" content="width=device-width">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">
<title>Feedback</title>{style}
<body class="mc mc-page">{content}</body></html>
"""


@dataclass
class Grade:
    points: dict[str, float] = field(default_factory=dict)  # by column
    sections: dict[str, str] = field(default_factory=dict)  # of the feedback page, by column
    reasons: list[str] = field(default_factory=list)  # why points were lost, a line each
    errors: list[str] = field(default_factory=list)  # with the submission as a whole
    remarks: list[str] = field(default_factory=list)  # informational; they need no review
    has_unjudged_exercise: bool = False

    @property
    def needs_review(self) -> bool:
        return bool(self.errors) or self.has_unjudged_exercise


def get_feedback_directory(output_path: Path) -> Path:
    return output_path.with_name(f"{output_path.stem}-feedback")


def check_writable(output_path: Path) -> None:
    """Raise `OutputError` before grading starts if `output_path` is not a writable .csv path."""
    if output_path.is_dir() or output_path.suffix.lower() != ".csv":
        raise OutputError(f"--out must name a .csv file, and {output_path} is not one.")
    try:
        output_path.parent.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=output_path.parent).close()
    except OSError as error:
        raise OutputError(f"{output_path} cannot be written: {error.strerror}.") from None
    for path in filter(Path.exists, (output_path, get_feedback_directory(output_path))):
        try:
            path.rename(path)  # Fails on Windows while it is open, as the backup would.
        except OSError as error:
            raise OutputError(
                f"{path} cannot be replaced: {error.strerror}.",
                hint="Close it in Excel or any other program that has it open, or pass another --out.",
            ) from None


def find_unused_path(output_path: Path, suffix: str = "") -> Path:
    """Return the first `<stem><suffix>-<number>.csv` that has neither a file nor a feedback directory."""
    paths = (output_path.with_stem(f"{output_path.stem}{suffix}-{number}") for number in count(1))
    return next(path for path in paths if not path.exists() and not get_feedback_directory(path).exists())


def back_up_reports(output_path: Path) -> Path | None:
    """Rename the reports at `output_path`, and return the new path, or None if there are none.

    They may contain manual edits, and they record their seed.
    """
    if not output_path.exists() and not get_feedback_directory(output_path).exists():
        return None
    backup_path = find_unused_path(output_path)
    with ExitStack() as rollback:
        for old, new in (
            (output_path, backup_path),
            (get_feedback_directory(output_path), get_feedback_directory(backup_path)),
        ):
            if old.exists():
                old.rename(new)
                rollback.callback(new.rename, old)
        rollback.pop_all()
    return backup_path


def write_reports(
    output_path: Path, rows: list[tuple[RosterEntry, Grade]], assignment: Assignment, seed: int
) -> None:
    """Write `rows` to the CSV at `output_path`, with `seed`, and a feedback page for each submission."""
    max_points, names = assignment.points, set[str]()
    table = [["id", "name", "file", "total", "out of", *max_points, "notes", "feedback", "seed"]]
    for entry, grade in rows:
        link = ""
        if entry.path:
            page = get_feedback_directory(output_path) / _reserve_file_name(entry.path.stem, names)
            write_atomically(page, render_feedback_page(entry, grade, assignment).encode(errors="replace"))
            link = page.relative_to(output_path.parent).as_posix()
        identity = [entry.student.id, entry.student.name, entry.path.name if entry.path else ""]
        points = [
            sum(grade.points.values()),
            sum(max_points.values()),
            *(grade.points.get(c, 0) for c in max_points),
        ]
        notes = " | ".join(filter(None, [entry.remark, *grade.errors, *grade.remarks, *grade.reasons]))
        table.append(
            [
                *map(escape_csv_cell, identity),
                *map(_format_points, points),
                escape_csv_cell(notes),
                escape_csv_cell(link),
                str(seed),
            ]
        )
    table[0] = list(map(escape_csv_cell, table[0]))
    stream = io.StringIO()
    csv.writer(stream).writerows(table)
    write_atomically(
        output_path, stream.getvalue().encode("utf-8-sig", errors="replace")
    )  # Excel needs the BOM.


def escape_csv_cell(cell: str) -> str:
    """Return `cell` on one line, escaped so that a spreadsheet does not evaluate it as a formula.

    >>> escape_csv_cell("=1+1"), escape_csv_cell("Ann")
    ("'=1+1", 'Ann')
    """
    cell = " ".join(cell.replace("\0", "").split())
    return f"'{cell}" if cell.startswith(("=", "+", "-", "@")) else cell


def render_feedback_page(entry: RosterEntry, grade: Grade, assignment: Assignment) -> str:
    """Return a standalone HTML page with the `grade` of `entry` for `assignment`."""
    assert entry.path is not None
    max_points = assignment.points
    identity = " · ".join(
        filter(None, dict.fromkeys([entry.student.name, entry.student.id, entry.path.name]))
    )
    total = (
        f"{_format_points(sum(grade.points.values()))} of {_format_points(sum(max_points.values()))} points"
    )
    content = render_tag("h1", f"{escape_html(assignment.title)}: {total}") + render_tag(
        "p", escape_html(identity), "mc-quiet"
    )
    content += "".join(render_tag("p", escape_html(error), "mc-error") for error in grade.errors)
    content += "".join(render_tag("p", escape_html(remark)) for remark in grade.remarks)
    for column, maximum in max_points.items():
        content += render_tag(
            "h2",
            f"{escape_html(column)}: "
            f"{_format_points(grade.points.get(column, 0))} of {_format_points(maximum)}",
        )
        content += grade.sections.get(column, "")
    return PAGE.format(style=render_stylesheet(), content=content)


def _format_points(points: float) -> str:
    return f"{round(points, 2):g}"


def _reserve_file_name(stem: str, used_names: set[str]) -> str:
    name = re.sub(r"[^\w-]+", "_", stem)[:60].lstrip("-") or "submission"
    while name.casefold() in used_names:
        name += "_"
    used_names.add(name.casefold())
    return f"{name}.html"
