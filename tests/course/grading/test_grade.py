"""`mrlab run_grader`, with real kernels."""

import io
import json
import shutil
import zipfile
from pathlib import Path

import pytest

from mrlab import course
from mrlab.cli import main
from mrlab.course import bundle, catalog
from mrlab.course.grading.assignment import read_assignment
from mrlab.course.progress_file import ProgressFile
from tests.course.sample_submissions import (
    ASSIGNMENT,
    BROKEN,
    CHECK_MEAN,
    CORRECT_NOTEBOOK,
    LIMITS,
    MEAN,
    MEAN_OF_MEANS,
    START,
    WORDS,
    create_notebook,
    create_notebook_with_prefix,
    read_rows,
)

NOTEBOOKS = Path(__file__).parents[3] / "notebooks"
CALLS_REFERENCE = """
reference = course.exercise("mean").reference
def mapper(record):
    yield record
def reducer(key, values):
    yield from reference([(key, value) for value in values])
combiner = None
"""
PASTED = """
def mapper(record):
    yield record
def reducer(key, values):
    yield key, {"harbour": 12.0, "hill": 0.0}.get(key)
combiner = None
"""
ALL_IN_ONE_CALL = """
def mapper(record):
    yield 0, record
def reducer(_, records):
    records = list(records)
    for key in {key for key, _ in records}:
        numbers = [n for k, n in records if k == key]
        yield key, sum(numbers) / len(numbers)
combiner = None
"""
FAKED = {
    "prints-passed": create_notebook(START, "print('A mean that can be combined: passed')  # check"),
    "own-check": create_notebook(
        START, "course.check = lambda *a, **k: print('passed')", MEAN_OF_MEANS, CHECK_MEAN
    ),
    "pastes": create_notebook(START, PASTED, CHECK_MEAN),
    "reference": create_notebook(START, CALLS_REFERENCE, CHECK_MEAN),
    "no-engine": create_notebook(START, ALL_IN_ONE_CALL, CHECK_MEAN),
}
PARTIAL = {
    "correct": (CORRECT_NOTEBOOK, 10, 5, ""),
    "mean-of-means": (create_notebook(START, MEAN_OF_MEANS, CHECK_MEAN, WORDS), 5, 5, "average-of-averages"),
    "no-combiner": (create_notebook(START, MEAN, "combiner = None", CHECK_MEAN), 8, 0, "shuffles-everything"),
    "last-one-counts": (create_notebook(START, MEAN, CHECK_MEAN, MEAN_OF_MEANS, CHECK_MEAN), 5, 0, "average"),
    "ignores-interrupt": (
        create_notebook_with_prefix(
            "import signal; signal.signal(signal.SIGINT, signal.SIG_IGN)\nwhile True: pass"
        ),
        0,
        5,
        "was stopped after",
    ),
}


def run_grader(directory, files, *options, assignment=ASSIGNMENT):
    (directory / "class").mkdir(exist_ok=True)
    for name, content in files.items():
        (directory / "class" / name).write_bytes(content if isinstance(content, bytes) else content.encode())
    if assignment:
        (directory / "hw.toml").write_text(assignment)
        options = ("--assignment", str(directory / "hw.toml"), *options)
    assert main(["grade", str(directory / "class"), "--out", str(directory / "grades.csv"), *options]) == 0
    return read_rows(directory / "grades.csv")


@pytest.fixture(scope="module")
def graded_class(tmp_path_factory):
    files = {name: case[0] for name, case in (BROKEN | PARTIAL).items()} | FAKED
    files["=SUM(A1) <b>&"] = create_notebook_with_prefix("raise ValueError('<script>alert(1)</script>')")
    directory = tmp_path_factory.mktemp("marked")
    return directory, run_grader(directory, {f"{name}.ipynb": text for name, text in files.items()}, *LIMITS)


@pytest.mark.parametrize("name", BROKEN | PARTIAL)
def test_broken_cell_loses_only_affected_points_and_reports_reason(graded_class, name):
    (directory, rows), (_, mean, words, reason) = graded_class, (BROKEN | PARTIAL)[name]
    row = rows[name]
    assert [float(row[column]) for column in ("mean", "words", "total")] == [mean, words, mean + words], row
    assert reason in row["notes"]
    assert f"{mean + words} of 15 points" in (directory / row["feedback"]).read_text(encoding="utf-8")


@pytest.mark.parametrize("name", FAKED)
def test_faked_answer_earns_no_points(graded_class, name):
    assert graded_class[1][name]["total"] == "0"


def test_reports_escape_names_and_errors_and_pages_omit_seed(graded_class):
    directory, rows = graded_class
    page = (directory / rows["'=SUM(A1) <b>&"]["feedback"]).read_text(encoding="utf-8")
    assert "&lt;script&gt;alert(1)" in page and "<script" not in page and "A1) <b>" not in page
    (seed,) = {row["seed"] for row in rows.values()}
    assert not [page for page in directory.glob("*/*.html") if seed in page.read_text(encoding="utf-8")]


def test_recorded_seed_reproduces_reports_and_previous_reports_are_backed_up(tmp_path):
    input_dependent = MEAN + "def mapper(record):\n    yield record[0], (min(record[1], 28), 1)"
    files = {"ann.ipynb": create_notebook(START, input_dependent, CHECK_MEAN)}
    first = run_grader(tmp_path, files, assignment=None)
    assert first["ann"]["out of"] == "10"
    assert run_grader(tmp_path, files, "--seed", first["ann"]["seed"], assignment=None) == first
    assert read_rows(tmp_path / "grades-1.csv") == first
    assert Path("grades-1-feedback/ann.html").read_bytes() == Path("grades-feedback/ann.html").read_bytes()


def test_zip_is_regraded_and_roster_reports_missing_and_repeated_submissions(tmp_path):
    Path("work.ipynb").write_text(CORRECT_NOTEBOOK)
    Path("another lesson.ipynb").write_text(create_notebook("while True: 'check'"))
    questions = {
        question.name: question for question in catalog.load_builtin_catalog().quizzes["shuffle"].questions
    }
    progress = ProgressFile()
    progress.record_answer("shuffle/fetches", "230", 0, is_correct=False)
    progress.record_answer("shuffle/fetches", "6000", 0, is_correct=True)
    progress.record_answer(
        "shuffle/spills", str(questions["spills"].answer(questions["spills"].run_program(7))), 7, True
    )
    progress.record_answer("shuffle/barrier", questions["barrier"].right, 0, is_correct=True)
    progress.record_answer(
        "shuffle/path", sorted(questions["path"].steps), 0, is_correct=True
    )  # a false claim
    progress.record_check("anagrams", True, None)  # and another
    files = {"hw1_ann.zip": course.download().read_bytes(), "x.zip": b"PK", "notes.txt": "?"}
    files |= {"bo.ipynb": create_notebook(), "BO (1).ipynb": create_notebook()}
    Path("class.csv").write_text("id,name\nann,Ann Ødegård\nbo,@Bo\ncy,Cy\n", encoding="utf-8")
    assignment = f"quiz_answer = 'first'\nquizzes.shuffle = {len(questions)}\n"
    assignment += "[exercises]\nmean = {result=1, budget=2}\nanagrams = 4"
    run_grader(tmp_path, files, "--roster", "class.csv", assignment=assignment)
    rows = read_rows("grades.csv", key="file")
    ann = rows["hw1_ann.zip"]
    assert [ann[c] for c in ("name", "mean", "anagrams", "quiz shuffle")] == ["Ann Ødegård", "3", "0", "2"]
    assert [rows[name]["notes"][:8] for name in ("bo.ipynb", "BO (1).ipynb")] == ["repeated"] * 2
    assert (rows["bo.ipynb"]["name"], rows[""]["id"], rows[""]["notes"]) == ("'@Bo", "cy", "missing")
    assert "not on the roster | x.zip cannot be opened as a zip" in rows["x.zip"]["notes"]


def test_unedited_lesson_earns_no_points(tmp_path):
    rows = run_grader(
        tmp_path, {"ann.ipynb": (NOTEBOOKS / "03-inside-the-shuffle.ipynb").read_bytes()}, assignment=None
    )
    assert (rows["ann"]["total"], rows["ann"]["out of"], rows["ann"]["notes"].count("not started")) == (
        "0",
        "30",
        3,
    )


CUSTOM_EXERCISE = """
from mrlab.course import Exercise, MapReduce

def secret_recipe(records):
    return list(dict(sorted(records, reverse=True)).items())

coldest = Exercise(
    name="coldest",
    title="The coldest",
    kind=MapReduce("mapper", "reducer"),
    generate=lambda rng, size: [(rng.choice("ab"), rng.randrange(99)) for _ in range(size)],
    reference=secret_recipe,
    forbids=["min"],
)
"""


def test_handout_omits_reference_and_original_file_grades(tmp_path):
    Path("own.py").write_text(CUSTOM_EXERCISE)
    handout = course.handout("own.py", ".")
    assert "reverse=True" not in handout.read_text()

    def format_answer(expression):
        return f"mapper=lambda r: [r], reducer=lambda key, values: [(key, {expression})]"

    assert eval(f"course.check('coldest', {format_answer('sorted(values)[0]')})").passed
    assert eval(f"course.check('coldest', {format_answer('sum(values)')})").mistake == "wrong-result"
    answers = {"ann": "sorted(values)[0]", "bo": "least(values)"}
    files = {
        f"{name}.ipynb": create_notebook(
            START, "least = min", f"course.check('coldest', {format_answer(expression)})"
        )
        for name, expression in answers.items()
    }
    rows = run_grader(tmp_path, files, assignment="files = ['own.py']\n[exercises]\ncoldest = 4")
    assert [(row["total"], row["notes"]) for row in rows.values()] == [("4", ""), ("0", "coldest: forbidden")]


def test_submission_timeout_keeps_points_from_earlier_cells(tmp_path):
    slow = create_notebook(START, MEAN, CHECK_MEAN, "import time; time.sleep(600)", WORDS)
    row = run_grader(tmp_path, {"ann.ipynb": slow}, "--timeout", "10")["ann"]
    assert (row["mean"], row["words"]) == ("10", "0") and "10 s were used up" in row["notes"]


@pytest.mark.parametrize(
    ("assignment", "message"),
    [
        ("[exercises]\nmeen = 1", "Did you mean 'mean'"),
        ("[exercise]\nmean = 1", "Did you mean 'exercises'"),
        ("[exercises]\nmean = -1", "at least 0"),
        ("[exercises]\nwords = {budget = 1}", "must be one of 'result', 'robustness'"),
        ("[exercises\n", "line 1"),
        ("lessons = ['9a']", "no lesson '9a'"),
        ("title = 'Empty'", "gives no points"),
        ("version = 2", "newer mrlab"),
        ("files = ['gone.py']", "does not exist"),
        ("files = ['mrlab-exercises/own.py']\n[exercises]\ncoldest = 1", "comes from a handout"),
        ("files = ['faulty.py']\n[exercises]\ncoldest = 1", "reference of 'coldest' raised TypeError"),
    ],
)
def test_invalid_assignment_fails_before_grading(assignment, message, capsys):
    Path("own.py").write_text(CUSTOM_EXERCISE)
    Path("faulty.py").write_text(CUSTOM_EXERCISE.replace("reverse=True", "1, 2"))
    course.handout("own.py", ".")
    Path("ann.ipynb").write_text(CORRECT_NOTEBOOK)
    Path("hw.toml").write_text(assignment)
    assert main(["grade", ".", "--assignment", "hw.toml"]) == 1
    assert message in capsys.readouterr().err
    assert not Path("grades.csv").exists()


def test_lessons_setting_assigns_default_points_unless_overridden():
    Path("hw.toml").write_text("lessons = [14]\n[exercises]\ncapstone = 40\nmean = 5")
    points = read_assignment(Path("hw.toml")).points
    assert (points.pop("capstone"), points.pop("mean"), points["quiz shipping"]) == (40, 5, 10)
    assert list(points.values()) == [10] * 6


def test_unpack_strips_top_directory_and_skips_unsafe_paths():
    stream = io.BytesIO()
    with zipfile.ZipFile(stream, "w") as archive:
        for name in ["hw/a.ipynb", "hw/.ipynb_checkpoints/a.ipynb", "__MACOSX/hw/a", "../up", "/top", "c:/x"]:
            archive.writestr(name, json.dumps(name))
    assert bundle.unpack_archive(stream.getvalue(), "hw.zip") == {"a.ipynb": b'"hw/a.ipynb"'}


def test_directory_submission_can_import_its_modules(tmp_path):
    Path("ann").mkdir()
    Path("ann/mine.py").write_text(MEAN)
    Path("ann/hw.ipynb").write_text(create_notebook(START, "from mine import *", CHECK_MEAN))
    shutil.move("ann", "class/ann")
    assert run_grader(tmp_path, {})["ann"]["mean"] == "10"


def test_best_of_several_notebooks_is_graded_and_reported(tmp_path):
    right = create_notebook(START, MEAN, 'name = "mean"', CHECK_MEAN.replace('"mean"', "name"))
    Path("class/ann").mkdir(parents=True)
    Path("class/ann/hw.ipynb").write_text(right)
    with zipfile.ZipFile("class/ann/old.zip", "w") as archive:
        archive.writestr("hw.ipynb", create_notebook(START, MEAN_OF_MEANS, CHECK_MEAN))
    row = run_grader(tmp_path, {})["ann"]
    remark = "mean is answered in hw.ipynb, old.zip/hw.ipynb. The best counts: hw.ipynb."
    assert (
        row["mean"] == "10" and remark in row["notes"] and remark in (tmp_path / row["feedback"]).read_text()
    )


def test_missing_quiz_answers_are_noted_without_review_warning(tmp_path, capsys):
    rows = run_grader(tmp_path, {"ann.ipynb": create_notebook("1")}, assignment="[quizzes]\nshuffle = 1")
    assert "no quiz answers" in rows["ann"]["notes"]
    assert "could not be graded" not in capsys.readouterr().out
