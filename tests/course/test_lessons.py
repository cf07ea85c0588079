"""Invariants of every exercise, quiz and card in the built-in catalog."""

import ast
import re
import runpy
from collections import Counter
from pathlib import Path

import nbformat
import pytest

from mrlab import course
from mrlab.course import Choice, Number, Order, Predict, catalog, exercise_checker
from mrlab.course.running.submission import Submission

ROOT = Path(__file__).parents[2]
SOLUTIONS = sorted(ROOT.glob("solutions/*.py"))
CATALOG = catalog.load_builtin_catalog()
QUESTIONS = {f"{quiz.name}/{q.name}": q for quiz in CATALOG.quizzes.values() for q in quiz.questions}
LESSONS = sorted({int(path.name[:2]) for path in ROOT.glob("notebooks/[0-9]*.ipynb")} - {0})


def read_lesson_code(lesson):
    notebooks = [nbformat.read(path, 4) for path in sorted(ROOT.glob(f"notebooks/{lesson:02}*.ipynb"))]
    return "\n".join(cell.source for item in notebooks for cell in item.cells if cell.cell_type == "code")


def find_name_arguments(source, function):
    return set(re.findall(rf'course\.{function}\(\s*"([^"]+)"', source))


@pytest.mark.parametrize("script", SOLUTIONS, ids=lambda path: path.stem)
def test_solution_passes_every_aspect_with_default_and_other_seed(script, monkeypatch):
    feedback = []

    def check(name, **parts):
        feedback.extend(
            exercise_checker.check_submission(course.exercise(name), Submission.from_parts(parts), seed)
            for seed in (0, 20_04)
        )
        return feedback[-1]

    monkeypatch.setattr(course, "check", check)
    runpy.run_path(str(script), run_name="__main__")
    assert feedback
    assert [str(item) for item in feedback if not (item.passed and all(item.earned.values()))] == []


def test_every_exercise_has_solution():
    solved = find_name_arguments("".join(path.read_text(encoding="utf-8") for path in SOLUTIONS), "check")
    assert solved == set(CATALOG.exercises)


@pytest.mark.parametrize("lesson", LESSONS)
def test_lesson_shows_its_exercises_quizzes_and_cards(lesson):
    source = read_lesson_code(lesson)
    exercises = {name for name, exercise in CATALOG.exercises.items() if exercise.lesson == lesson}
    quizzes = [quiz for quiz in CATALOG.quizzes.values() if quiz.lesson == lesson]
    kinds = Counter(type(question) for quiz in quizzes for question in quiz.questions)
    assert find_name_arguments(source, "check") == exercises and len(exercises) >= 3
    assert find_name_arguments(source, "quiz") == {quiz.name for quiz in quizzes}
    assert kinds.total() >= 8 and kinds[Predict] >= 2
    assert f"course.cards({lesson})" in source and course.cards(lesson).cards


@pytest.mark.parametrize("path", sorted(ROOT.glob("notebooks/[0-9]*.ipynb")), ids=lambda path: path.stem)
def test_unedited_lesson_has_no_exercise_started(path):
    """Only imports, definitions and checks are run. Lessons are run whole elsewhere."""
    variables, statuses = {"__name__": "__main__"}, []
    for cell in nbformat.read(path, 4).cells:
        for node in ast.parse(cell.source).body if cell.cell_type == "code" else []:
            if isinstance(node, (ast.Import, ast.ImportFrom, ast.FunctionDef, ast.ClassDef)):
                exec(ast.unparse(node), variables)
            elif ast.unparse(node).startswith("course.check("):
                statuses.append(eval(ast.unparse(node), variables).status)
            elif isinstance(node, ast.Assign) and isinstance(node.value, (ast.Constant, ast.Lambda)):
                exec(ast.unparse(node), variables)
    assert statuses == ["not started"] * len(statuses)


@pytest.mark.parametrize("question", QUESTIONS.values(), ids=QUESTIONS)
def test_question_accepts_correct_answer_and_explains_incorrect_answers(question):
    if isinstance(question, Predict):
        assert len({question.generate_code(seed) for seed in range(10)}) > 1
        for seed in range(3):
            assert question.grade_answer(repr(question.answer(question.run_program(seed))), seed).is_correct
            assert not question.grade_answer("-7", seed).is_correct
    elif isinstance(question, Order):
        assert (
            question.grade_answer(list(question.steps)).is_correct
            and not question.grade_answer(question.get_options()).is_correct
        )
    else:
        assert isinstance(question, (Choice, Number))
        assert question.grade_answer(
            question.right if isinstance(question, Choice) else question.answer
        ).is_correct
        assert [question.grade_answer(wrong)[:2] for wrong in question.wrong] == [
            (False, why) for why in question.wrong.values()
        ]
        assert len(set(question.wrong.values())) == len(question.wrong)


def test_prediction_explanations_match_engine_behavior():
    def assert_rule_holds(name, rule):
        question = QUESTIONS[name]
        runs = [question.run_program(seed) for seed in range(8)]
        assert [question.answer(run) for run in runs] == [rule(run) for run in runs], name

    def get_split_words(run):
        return [line.split() for line in run.records("split")]

    def count_maps(run):
        return run.trace.setup.stages["map"]

    def count_spills(run):
        return -(-sum(map(len, get_split_words(run))) // run.trace.setup.settings["buffer_records"])

    assert_rule_holds(
        "five-steps/pairs-shuffled", lambda run: sum(len(set(line)) for line in get_split_words(run))
    )
    assert_rule_holds(
        "five-steps/reducer-calls", lambda run: len({word for line in get_split_words(run) for word in line})
    )
    assert_rule_holds("shuffle/spills", count_spills)
    assert_rule_holds(
        "combiners/small-buffer", lambda run: sum(len(set(line)) for line in get_split_words(run))
    )
    assert_rule_holds("locality/maps", lambda run: -(-len(run.output) // 10))
    assert_rule_holds("locality/local-maps", count_maps)
    assert_rule_holds("stragglers/maps-again", lambda run: count_maps(run) // run.trace.setup.nodes)
    assert_rule_holds("retries/counted-once", lambda run: sum(map(len, get_split_words(run))))
