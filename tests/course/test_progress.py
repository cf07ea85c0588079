"""Quiz answers, the progress file, and the zip archive of a learner's work."""

import json
import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

from mrlab import Error, course
from mrlab.course import Card, Choice, Number, Predict, Quiz
from mrlab.course.display.cards import Deck
from mrlab.course.progress_file import FILE_NAME, ProgressFile
from tests.course.sample_submissions import CORRECT_NOTEBOOK, create_notebook

QUIZ = Quiz(
    name="small",
    title="<b>Small</b>",
    questions=[
        Number("sum", "Is `1 < 2`? What is 1 + 2?", answer=3, why="So it is."),
        Choice("both", "Which?", right=["this", "that"], wrong={"<i>": "Not that."}, why="Both."),
    ],
)


def submit_first_answer(text):
    view = course.quiz(QUIZ)
    view.questions[0].field.value = text
    view.questions[0].submit_answer()
    return view


def test_valid_answers_are_stored_and_invalid_answers_are_not():
    assert (
        "Type a number" in submit_first_answer("three").questions[0].result_label.value
        and not Path(FILE_NAME).exists()
    )
    assert "too high" in submit_first_answer("4").questions[0].result_label.value
    submit_first_answer("3")
    reopened = course.quiz(QUIZ)
    assert reopened.questions[0].field.value == "3" and "1 of 2 right" in reopened.heading.value
    entry = ProgressFile().read_progress()["questions"]["small/sum"]
    assert (entry["first"]["answer"], entry["tries"]) == ("4", 2)


def test_multiple_choice_requires_every_correct_option():
    assert [
        QUIZ.questions[1].grade_answer(a).is_correct
        for a in (["this"], ["that", "this"], ["this", "that", "<i>"])
    ] == [False, True, False]


def test_quiz_has_text_form_and_escapes_html():
    view = course.quiz(QUIZ)
    assert "1. Is `1 < 2`? What is 1 + 2?" in repr(view) and "- <i>" in repr(view)
    assert "<code>1 &lt; 2</code>" in view.questions[0].prompt.value and "<b>Small" not in view.heading.value
    for as_glossary in (False, True):
        assert "<img" not in Deck((Card(1, "<img>", "<img>", "<img>"),), as_glossary)._repr_html_()


def test_concurrent_writers_lose_no_updates():
    script = (
        "import sys; from mrlab.course.progress_file import ProgressFile\n"
        "for n in range(40): assert not ProgressFile().record_check(f'{sys.argv[1]}{n}', True, None)"
    )
    writers = [subprocess.Popen([sys.executable, "-c", script, name]) for name in "abc"]
    assert [writer.wait() for writer in writers] == [0, 0, 0]
    assert len(ProgressFile().read_progress()["exercises"]) == 120


INVALID_ENTRY_JSON = json.dumps(
    {"format": "mrlab progress", "version": 1, "exercises": {"mean": {}}, "questions": {}}
)


@pytest.mark.parametrize(
    "content", [b"", b'{"format": "mrlab pro', b"[]", b"\xff\xfe\xfd", INVALID_ENTRY_JSON.encode()]
)
def test_damaged_file_is_backed_up_and_reported(content):
    for number in (1, 2):
        Path(FILE_NAME).write_bytes(content)
        assert f"damaged-{number}.json" in course.quiz(QUIZ).heading.value
        assert Path(f"mrlab-progress.damaged-{number}.json").read_bytes() == content
    submit_first_answer("3")
    assert "damaged-1.json" in repr(course.progress())


def test_file_from_newer_version_is_not_modified():
    Path(FILE_NAME).write_text(newer := '{"format": "mrlab progress", "version": 2}')
    assert "newer mrlab" in submit_first_answer("3").heading.value
    assert Path(FILE_NAME).read_text() == newer


def test_progress_view_counts_answers_and_exercises():
    ProgressFile().record_answer("shuffle/fetches", "6000", 0, True)
    ProgressFile().record_answer("shuffle/spills", "0", 0, False)
    ProgressFile().record_check("mean", True, None)
    assert re.search(r"Lesson 3: 1 of \d+ questions right, 1 of 3 exercises passed", repr(course.progress()))


def test_restore_merges_progress_and_backs_up_replaced_files(tmp_path, monkeypatch):
    Path("lesson.ipynb").write_text(CORRECT_NOTEBOOK)
    submit_first_answer("3")
    work = course.download().resolve()
    (tmp_path / "fresh").mkdir()
    monkeypatch.chdir(tmp_path / "fresh")
    Path("lesson.ipynb").write_text(newer := create_notebook("'begun again'"))
    ProgressFile().record_check("mean", True, None)
    assert "before-restore-1" in course.restore(work)
    assert json.loads(Path("lesson.ipynb").read_text()) == json.loads(CORRECT_NOTEBOOK)
    assert Path("before-restore-1/lesson.ipynb").read_text() == newer
    assert [list(section) for section in ProgressFile().read_progress().values()] == [["mean"], ["small/sum"]]
    assert "Restored 0 files" in course.restore(work)
    with pytest.raises(Error, match="cannot be opened as a zip"):
        course.restore(work.read_bytes()[:100])


@pytest.mark.parametrize("text", ["nan", "inf", "-Infinity", "1e999"])
def test_non_finite_number_is_rejected(text):
    assert (
        "Type a number" in submit_first_answer(text).questions[0].result_label.value
        and not Path(FILE_NAME).exists()
    )


def test_graded_prediction_is_disabled_until_new_data():
    program = "run = mapreduce.run([1], lambda n: [n])"
    question = Predict(
        "n", "How many?", program=lambda _: program, answer=lambda r: len(r.output), why="One."
    )
    (view,) = course.quiz(Quiz(name="guess", title="Guess", questions=[question])).questions
    view.field.value = "2"
    view.submit_answer()
    assert view.field.disabled
    view.generate_new_data()
    assert not view.field.disabled


def test_download_warns_if_check_is_newer_than_saved_notebook():
    (lesson := Path("03-inside-the-shuffle.ipynb")).write_text(CORRECT_NOTEBOOK)
    ProgressFile().record_check("mean", True, None)
    view = course.progress()
    assert f'<a href="{lesson}">' in view._render_table() and '<a href="02' not in view._render_table()
    for saved, warned in ((0, True), (2**32, False)):
        os.utime(lesson, (saved, saved))
        view._send_zip()
        assert ("Lesson 3 was not saved" in view.message.value) == warned
