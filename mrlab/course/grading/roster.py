"""Read the class roster, and match submissions to students."""

import csv
import re
import unicodedata
from dataclasses import dataclass
from fnmatch import fnmatchcase
from pathlib import Path

from mrlab.errors import InputError
from mrlab.storage.formats.delimiters import find_header

NO_BREAK_SPACE = "\N{NO-BREAK SPACE}"
ROSTER_DELIMITERS = ",;\t"  # Not "|", with which the rule in a Markdown table would be a student.


@dataclass(frozen=True)
class Student:
    id: str
    name: str = ""
    file: str = ""  # a name or a pattern; without one, the id must be a word of the submission's name

    def matches_path(self, path: Path) -> bool:
        if self.file:
            pattern = _normalize_text(self.file)
            return any(
                n == pattern or fnmatchcase(n, pattern) for n in map(_normalize_text, (path.name, path.stem))
            )
        return (
            re.search(
                rf"(?<![^\W_]){re.escape(_normalize_text(self.id))}(?![^\W_])", _normalize_text(path.name)
            )
            is not None
        )


@dataclass(frozen=True)
class RosterEntry:
    """A row of the grades CSV."""

    student: Student
    path: Path | None
    remark: str = ""


def read_roster(path: Path) -> list[Student]:
    """Return the students in the CSV file at `path`. Raises `InputError` if it is unreadable or invalid."""
    try:
        text = path.read_text(encoding="utf-8-sig").replace(NO_BREAK_SPACE, " ")
        table = find_header(text, ROSTER_DELIMITERS, lambda fields: "id" in _normalize_header(fields))
    except OSError as error:
        raise InputError(f"{path} cannot be read: {error.strerror}.") from None
    except UnicodeDecodeError, csv.Error:
        raise InputError(f'{path} is not text in UTF-8. In a spreadsheet, save it as "CSV UTF-8".') from None
    if table:
        rows, index = table
        return _parse_students(_normalize_header(rows[index]), rows[index + 1 :], index + 1, path)
    raise InputError(f"{path} needs a column headed id, and may have name and file. Separate them by commas.")


def _normalize_header(fields: list[str]) -> list[str]:
    return [_normalize_text(field.strip()) for field in fields]


def _parse_students(header: list[str], rows: list[list[str]], header_line: int, path: Path) -> list[Student]:
    students: dict[str, Student] = {}
    for line, row in enumerate(rows, header_line + 1):
        cells = dict(zip(header, map(str.strip, row), strict=False))
        if not any(cells.values()):
            continue
        if row[0].startswith("```"):
            raise InputError(
                f"{path}, line {line}: {row[0]!r} is a Markdown code fence. Delete the fence lines."
            )
        if any(cell.strip() for cell in row[len(header) :]):
            raise InputError(
                f"{path}, line {line}: more fields than headings. Put a name with a comma in quotes."
            )
        if any("\n" in cells.get(column, "") for column in ("id", "name", "file")):
            raise InputError(f"{path}, line {line}: a value runs on to the next line. Is a quote left open?")
        if not cells.get("id") or _normalize_text(cells["id"]) in students:
            raise InputError(
                f"{path}, line {line}: the id {cells.get('id', '')!r} is empty or was used before."
            )
        students[_normalize_text(cells["id"])] = Student(
            cells["id"], cells.get("name", ""), cells.get("file", "")
        )
    return list(students.values())


def match_submissions(submissions: list[Path], roster: list[Student] | None) -> list[RosterEntry]:
    """Return an entry for each of `submissions`, and for each student in `roster` who has none.

    A submission that matches several students is reported as ambiguous, and assigned to none.
    """
    if roster is None:
        return [RosterEntry(Student(path.name if path.is_dir() else path.stem), path) for path in submissions]
    paths_by_student: dict[Student, list[Path]] = {student: [] for student in roster}
    unmatched_entries = []
    for path in submissions:
        candidates = [student for student in roster if student.matches_path(path)]
        # "ann-lee.ipynb" also contains the word "ann", but only as part of a longer id.
        owners = [
            s
            for s in candidates
            if not any(s != t and s.matches_path(Path(t.id)) for t in candidates if not s.file)
        ]
        if len(owners) == 1:
            paths_by_student[owners[0]].append(path)
        else:
            remark = (
                f"ambiguous: fits {' and '.join(s.id for s in owners)}" if owners else "not on the roster"
            )
            unmatched_entries.append(RosterEntry(Student(""), path, remark))
    entries = []
    for student, paths in paths_by_student.items():
        remark = f"repeated: {len(paths)} submissions" if len(paths) > 1 else ""
        entries += [RosterEntry(student, path, remark) for path in paths] or [
            RosterEntry(student, None, "missing")
        ]
    return entries + unmatched_entries


def _normalize_text(text: str) -> str:
    return unicodedata.normalize("NFC", text).casefold().replace(NO_BREAK_SPACE, " ")
