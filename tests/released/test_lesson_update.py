"""`mrlab lab --update` and `mrlab grade` on the lesson copies of mrlab 0.1.0."""

import ast
import csv
import json
import shutil
import subprocess
import sys
from pathlib import Path

import nbformat
import pytest
from IPython.core.inputtransformer2 import TransformerManager

import mrlab
from mrlab.cli import main
from mrlab.course.grading.kernel import Limits, run_cells
from mrlab.course.updating.baselines import compute_baseline, load_released_baselines
from mrlab.course.updating.internal_names import replace_internal_names

INSTALLED = Path(__file__).parents[2] / "notebooks"
SOLVED_LESSONS = json.loads((Path(__file__).with_name("data") / "solved-lessons.json").read_bytes())
PUBLIC_MODULES = {"mrlab.course.capstone", "mrlab.dataflow", "mrlab.demos", "mrlab.workflow"}


def read_cells(path):
    return nbformat.read(path, as_version=4).cells


def write_answers(path):
    notebook = nbformat.read(path, as_version=4)
    for cell in notebook.cells:
        cell.source = SOLVED_LESSONS[path.name]["answers"].get(cell.id, cell.source)
    nbformat.write(notebook, path)


def test_shipped_baselines_match_released_lessons(lessons):
    expected = {path.name: compute_baseline(read_cells(path)) for path in lessons.iterdir()}
    assert load_released_baselines() == expected


@pytest.mark.parametrize("has_cell_ids", [True, False])
def test_unedited_copies_become_the_installed_lessons(lessons, capsys, has_cell_ids):
    paths = sorted(lessons.iterdir())
    if not has_cell_ids:
        for path in paths:
            notebook = json.loads(path.read_bytes()) | {"nbformat_minor": 4}
            for cell in notebook["cells"]:
                del cell["id"]
            path.write_text(json.dumps(notebook))
    main(["lab", str(lessons), "--copy-only"])
    assert "--update" in capsys.readouterr().out

    assert main(["lab", str(lessons), "--update"]) == 0
    assert "\n  " not in capsys.readouterr().out  # no warning
    for path in paths:
        expected = [cell.source for cell in read_cells(INSTALLED / path.name)]
        assert [cell.source for cell in read_cells(path)] == expected


def test_import_added_to_setup_cell_is_kept_and_internal_imports_are_removed(lessons):
    path = lessons / "05-stragglers-crashes-preemption.ipynb"
    notebook = nbformat.read(path, as_version=4)
    notebook.cells[1].source += "\nimport bisect"
    nbformat.write(notebook, path)
    main(["lab", str(lessons), "--update"])
    code = "\n".join(cell.source for cell in read_cells(path) if cell.cell_type == "code")
    assert "import bisect" in code
    assert "mrlab.cluster" not in code


def test_graded_code_imports_no_internal_module_and_shows_source_by_topic(lessons):
    for path in lessons.iterdir():
        sources, _ = replace_internal_names(
            [cell.source for cell in read_cells(path) if cell.cell_type == "code"]
        )
        for line in "\n".join(sources).splitlines():
            if line.startswith("from mrlab."):
                assert line.split()[1] in PUBLIC_MODULES
            elif line.startswith("mrlab.source("):
                assert mrlab.source(ast.literal_eval(line.removeprefix("mrlab.source"))).text


def test_installed_lessons_check_the_same_answer_names_in_the_same_cells(lessons):
    """An update keeps a learner's definitions, so a check of a renamed function would grade the stub."""

    def find_answer_cells(path):
        trees = {
            cell.id: ast.parse(TransformerManager().transform_cell(cell.source))
            for cell in read_cells(path)
            if cell.cell_type == "code"
        }
        checks = {
            (cell_id, node)
            for cell_id, tree in trees.items()
            for node in ast.walk(tree)
            if isinstance(node, ast.Call) and ast.unparse(node.func) == "course.check"
        }
        answer_names = {ast.unparse(keyword.value) for _, call in checks for keyword in call.keywords}
        definitions = {
            (cell_id, node.name)
            for cell_id, tree in trees.items()
            for node in tree.body
            if getattr(node, "name", None) in answer_names
        }
        return definitions | {(cell_id, ast.unparse(call)) for cell_id, call in checks}

    for name in SOLVED_LESSONS:
        assert find_answer_cells(lessons / name) - find_answer_cells(INSTALLED / name) == set()


@pytest.mark.parametrize("name", SOLVED_LESSONS)
def test_solved_lesson_runs_after_update_and_keeps_its_marks(lessons, tmp_path, name):
    write_answers(lessons / name)
    (submissions := tmp_path / "submissions").mkdir()
    shutil.copy(lessons / name, submissions / "original.ipynb")
    assert main(["lab", str(lessons), "--update"]) == 0
    shutil.copy(lessons / name, submissions / "updated.ipynb")

    sources = [cell.source for cell in read_cells(lessons / name) if cell.cell_type == "code"]
    assert run_cells(sources, lessons, Limits(cell_seconds=300), 3000).cell_errors == {}

    options = ["--seed=1", "--cell-timeout=300", "--timeout=3000"]
    subprocess.run(
        [sys.executable, "-m", "mrlab", "grade", "submissions", *options], cwd=tmp_path, check=True
    )
    rows = csv.DictReader((tmp_path / "grades.csv").read_text(encoding="utf-8-sig").splitlines())
    expected = SOLVED_LESSONS[name]["marks"]
    assert [{exercise: float(row[exercise]) for exercise in expected} for row in rows] == [expected, expected]
