"""The checks under nbgrader and otter-grader, each run as an instructor would run it."""

import json
import os
import subprocess
import sys
from importlib.util import find_spec
from pathlib import Path

import nbformat
import pytest
from nbformat.v4 import new_code_cell, new_notebook

from tests.conftest import skip_or_fail
from tests.course.sample_submissions import CHECK_MEAN, MEAN, MEAN_OF_MEANS, read_rows

ASSERTION = f"from mrlab import course\nfeedback = {CHECK_MEAN}\nassert feedback.passed, str(feedback)"
ANSWERS = {"right": MEAN, "wrong": MEAN_OF_MEANS}


@pytest.fixture
def tool(tmp_path):
    def run_tool(module, *arguments):
        if not find_spec(module):
            skip_or_fail(f"install mrlab[test], which brings {module}")
        directories = {
            name: str(tmp_path / name) for name in ("JUPYTER_DATA_DIR", "JUPYTER_CONFIG_DIR", "IPYTHONDIR")
        }
        path = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
        command, environment = (
            [sys.executable, "-m", module, *arguments],
            os.environ | directories | {"PATH": path},
        )
        result = subprocess.run(command, env=environment, capture_output=True, text=True, timeout=300)
        assert result.returncode == 0, result.stderr

    return run_tool


def save_notebook(path, *create_cells):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    kernel = {"kernelspec": {"name": "python3", "display_name": "Python 3", "language": "python"}}
    nbformat.write(new_notebook(cells=list(create_cells), metadata=kernel), path)


def test_nbgrader_scores_correct_and_incorrect_answers(tool):
    def create_cells(answer):
        common = {"schema_version": 3, "task": False}
        solution = {"grade_id": "mean", "solution": True, "grade": False, "locked": False}
        test = {"grade_id": "mean_check", "solution": False, "grade": True, "locked": True, "points": 2}
        return [
            new_code_cell(source, metadata={"nbgrader": common | metadata})
            for source, metadata in ((answer, solution), (ASSERTION, test))
        ]

    save_notebook("source/ps1/hw.ipynb", *create_cells(MEAN))
    for student, answer in ANSWERS.items():
        save_notebook(f"submitted/{student}/ps1/hw.ipynb", *create_cells(answer))
    tool("nbgrader", "generate_assignment", "ps1")
    tool("nbgrader", "autograde", "ps1")
    tool("nbgrader", "export")
    scores = {student: float(row["score"]) for student, row in read_rows("grades.csv", "student_id").items()}
    assert scores == {"right": 2, "wrong": 0}
    assert "average-of-averages" in Path("autograded/wrong/ps1/hw.ipynb").read_text(encoding="utf-8")


def test_otter_grader_scores_correct_and_incorrect_answers(tool):
    Path("tests").mkdir()
    Path("tests/mean.py").write_text(
        'from otter.test_files import test_case\nOK_FORMAT = False\nname = "mean"\n@test_case(points=2)\n'
        "def test_mean(mapper, combiner, reducer):\n    " + ASSERTION.replace("\n", "\n    ")
    )
    tool("otter", "generate")
    results = {}
    for student, answer in ANSWERS.items():
        save_notebook(f"{student}/hw.ipynb", new_code_cell(answer))
        tool("otter", "run", "-a", "autograder.zip", "-o", student, f"{student}/hw.ipynb")
        tests = json.loads(Path(student, "results.json").read_text())["tests"]
        (results[student],) = [test for test in tests if test["name"] == "mean"]
    assert (results["right"]["score"], results["wrong"]["score"]) == (2, 0)
    assert "average-of-averages" in results["wrong"]["output"]
