"""`mrlab grade` while another program has its output open. Windows' sharing violations are mocked."""

import errno
from pathlib import Path

import pytest

from mrlab.cli import grade
from mrlab.course.grading.reports import Grade
from mrlab.errors import OutputError
from tests.course.sample_submissions import CORRECT_NOTEBOOK, read_rows


@pytest.fixture
def locked_names(monkeypatch):
    for name in ("submissions", "grades-feedback"):
        Path(name).mkdir()
    Path("submissions/ann.ipynb").write_text(CORRECT_NOTEBOOK)
    Path("grades.csv").write_text("earlier")
    names, rename = set(), Path.rename

    def rename_unless_locked(path, target):
        if path.name in names:
            raise PermissionError(errno.EACCES, "The file is being used by another process")
        return rename(path, target)

    monkeypatch.setattr(Path, "rename", rename_unless_locked)
    return names


@pytest.mark.parametrize("name", ["grades.csv", "grades-feedback"])
def test_output_locked_before_run_raises_error_before_grading(locked_names, monkeypatch, name):
    locked_names.add(name)
    monkeypatch.setattr(grade, "grade_submissions", lambda *_: pytest.fail("Grading started."))
    with pytest.raises(OutputError, match=f"{name} cannot be replaced.*\n.*Excel.*--out"):
        grade.main(["submissions"])


@pytest.mark.parametrize("name", ["grades.csv", "grades-feedback"])
def test_output_locked_during_run_keeps_old_and_new_grades(locked_names, monkeypatch, capsys, name):
    def lock_and_grade(paths, *_):
        locked_names.add(name)
        return {path: Grade({"mean": 7}) for path in paths}

    monkeypatch.setattr(grade, "grade_submissions", lock_and_grade)
    assert grade.main(["submissions"]) == 0
    row = read_rows("grades-new-1.csv")["ann"]
    assert (row["total"], Path("grades.csv").read_text()) == ("7", "earlier")
    assert Path(row["feedback"]).is_file()
    assert "grades-new-1.csv" in capsys.readouterr().out
