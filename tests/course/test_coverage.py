"""Each concept in coverage.csv has a demonstration and a quiz question, and docs/coverage.md summarises them.

In `cells`, a bare id belongs to the row's lesson, and `lesson/id` to another.
"""

import csv
import re
from pathlib import Path

import nbformat

from mrlab.course import catalog

ROOT = Path(__file__).parents[2]
CONCEPTS = list(csv.DictReader(Path(__file__).with_name("coverage.csv").read_text("utf-8").splitlines()))
LESSONS = {path.stem: nbformat.read(path, 4).cells for path in ROOT.glob("notebooks/[0-9]*.ipynb")}


def map_cell_ids_to_headings(cells):
    """Return the heading above each code cell, except stubs and quiz, flashcard and check cells."""
    heading, headings = None, {}
    for cell in cells:
        if cell.cell_type == "markdown":
            heading = [heading, *re.findall(r"^#{1,2} (.+)", cell.source, re.MULTILINE)][-1]
        elif not re.fullmatch(r"course\.(quiz|cards|check)\(.*\)|def .*: \.\.\.", cell.source):
            headings[cell.id] = heading
    return headings


def test_each_concept_has_code_cell_under_its_section_heading():
    headings = {lesson: map_cell_ids_to_headings(cells) for lesson, cells in LESSONS.items()}
    for row in CONCEPTS:
        references = [reference.rpartition("/") for reference in row["cells"].split()]
        assert references, row["concept"]
        sections = [
            headings[lesson or row["lesson"]].get(cell_id, f"no such demonstration: {cell_id}")
            for lesson, _, cell_id in references
        ]
        assert row["sections"] == "; ".join(dict.fromkeys(sections)), row["concept"]
    assert {row["lesson"] for row in CONCEPTS} >= set(LESSONS) - {"00-start-here"}


def test_each_concept_has_question_in_quiz_that_lesson_shows():
    code = "\n".join(cell.source for cells in LESSONS.values() for cell in cells if cell.cell_type == "code")
    quizzes = [
        catalog.load_builtin_catalog().quizzes[name] for name in re.findall(r'course\.quiz\("([^"]+)"', code)
    ]
    question_ids = {f"{quiz.name}/{question.name}" for quiz in quizzes for question in quiz.questions}
    for row in CONCEPTS:
        assert row["questions"], row["concept"]
        assert set(row["questions"].split()) <= question_ids, row["concept"]


def test_summary_table_matches_concepts():
    page = (ROOT / "docs" / "coverage.md").read_text(encoding="utf-8")
    summary = re.findall(r"^\| .*?/notebooks/(.+)\.ipynb\) \|.*\| (\d+) \| (.+) \|$", page, re.MULTILINE)
    assert {lesson for lesson, _, _ in summary} == {row["lesson"] for row in CONCEPTS}
    for lesson, concept_count, quizzes in summary:
        questions = [row["questions"] for row in CONCEPTS if row["lesson"] == lesson]
        assert int(concept_count) == len(questions), lesson
        assert set(re.findall(r"[\w-]+", quizzes)) == set(re.findall(r"([\w-]+)/", " ".join(questions))), (
            lesson
        )
