"""Progress files, work zips, assignments, handouts and lesson copies that mrlab 0.1.0 wrote or accepted."""

import ast
import csv
import inspect
import json
import shutil
import subprocess
import sys

import nbformat
import pytest
from IPython.core.inputtransformer2 import TransformerManager

from mrlab import course
from mrlab.cli import lab
from mrlab.course.grading.assignment import read_assignment
from mrlab.course.progress_file import ProgressFile
from mrlab.course.updating.internal_names import replace_internal_names
from mrlab.errors import InputError


def test_progress_entries_survive_an_update(released):
    expected = json.loads((released / "learner/mrlab-progress.json").read_bytes())
    assert ProgressFile(released / "learner").record_check("anagrams", True, None) == []
    progress = ProgressFile(released / "learner").read_progress()
    assert progress["exercises"].pop("anagrams")["passed"]
    assert progress == {section: expected[section] for section in ("exercises", "questions")}
    assert progress["exercises"]["mean"]["mistake"] == "average-of-averages"


def test_quiz_shows_stored_answers(released, monkeypatch):
    monkeypatch.chdir(released / "learner")
    choice, _, prediction = course.quiz("shuffle").questions[:3]
    assert choice.field.answer() == "Sorting takes fewer steps than looking up a key"
    assert prediction.field.answer() == "3"


def test_work_zip_restores_every_file(released, tmp_path, monkeypatch):
    (directory := tmp_path / "restored").mkdir()
    monkeypatch.chdir(directory)
    course.restore(released / "mrlab-work.zip")
    for name, parse in {
        "answers.ipynb": json.loads,
        "mrlab-progress.json": json.loads,
        "mrlab-exercises/week1.py": bytes,
    }.items():
        assert parse((directory / name).read_bytes()) == parse((released / "learner" / name).read_bytes())


def test_handout_accepts_correct_answer_and_rejects_incorrect_answer(released, monkeypatch):
    monkeypatch.chdir(released / "learner")
    assert course.check("lengths", mapper=lambda word: [(word, len(word))]).passed
    assert not course.check("lengths", mapper=lambda word: [(word, 1)]).passed


def test_assignment_without_version_is_read(released):
    assignment = read_assignment(released / "assignment/unversioned.toml")
    assert assignment.title == "Lesson 2"
    assert [assignment.points[name] for name in ("temperature-range", "words", "anagrams")] == [10, 10, 10]


def test_work_zip_is_graded_against_assignment(released):
    (released / "submissions").mkdir()
    shutil.copy(released / "mrlab-work.zip", released / "submissions/s1.zip")
    arguments = ["grade", "submissions", "--assignment", "assignment/homework.toml", "--seed", "1"]
    subprocess.run([sys.executable, "-m", "mrlab", *arguments], cwd=released, check=True, timeout=300)
    (row,) = csv.DictReader((released / "grades.csv").read_text(encoding="utf-8-sig").splitlines())
    assert [float(row[column]) for column in ("words", "lengths", "out of")] == [10, 5, 20]
    assert float(row["quiz shuffle"]) > 0


def test_lesson_copies_are_not_overwritten(lessons):
    expected = {path: path.read_bytes() for path in lessons.iterdir()}
    assert len(expected) == 19
    assert lab.main([str(lessons), "--copy-only"]) == 0
    assert {path: path.read_bytes() for path in expected} == expected


def test_mrlab_imports_and_module_attributes_in_lesson_copies_resolve_when_graded(lessons):
    for path in lessons.iterdir():
        notebook = nbformat.read(path, as_version=4)
        sources, unavailable_names = replace_internal_names(
            [cell.source for cell in notebook.cells if cell.cell_type == "code"]
        )
        assert unavailable_names == []
        nodes = list(ast.walk(ast.parse("\n".join(map(TransformerManager().transform_cell, sources)))))
        namespace = {}
        for node in nodes:
            if isinstance(node, (ast.Import, ast.ImportFrom)) and "mrlab" in ast.unparse(node):
                exec(ast.unparse(node), namespace)
        assert namespace, path.name
        for node in nodes:
            match node:
                case ast.Attribute(ast.Name(name), attribute) if inspect.ismodule(namespace.get(name)):
                    assert hasattr(namespace[name], attribute), f"{path.name}: {name}.{attribute}"


def test_new_handout_records_its_version_and_a_newer_version_is_rejected(released, monkeypatch):
    monkeypatch.chdir(released)
    handout = course.handout("assignment/week1.py", ".")
    assert course.exercise("lengths").title == "Word lengths"
    handout.write_text(handout.read_text().replace(", version=1)", ", version=2)"))
    with pytest.raises(InputError, match="format version 2"):
        course.exercise("lengths")


def test_new_lesson_copies_record_their_version(tmp_path):
    lab.main([str(tmp_path), "--copy-only"])
    versions = {
        json.loads(path.read_bytes())["metadata"]["mrlab"]["version"] for path in tmp_path.glob("*.ipynb")
    }
    assert versions == {1}
