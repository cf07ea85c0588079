"""Grade one submission. Its printed and stored results are not trusted: every answer is checked again."""

import re
import shutil
import tempfile
from collections.abc import Mapping
from contextlib import chdir
from dataclasses import replace
from itertools import product
from pathlib import Path

from mrlab.course.definitions import Exercise
from mrlab.course.display.feedback import get_box_classes, render_feedback
from mrlab.course.display.markup import render_tag
from mrlab.course.exercise_checker import check_submission, get_not_started_reason
from mrlab.course.feedback import FAILED, Feedback
from mrlab.course.grading.assignment import Assignment
from mrlab.course.grading.kernel import Limits, NotebookResult, run_cells
from mrlab.course.grading.quizzes import grade_quizzes
from mrlab.course.grading.reports import NOT_JUDGED, Grade
from mrlab.course.grading.submissions import Notebook, has_check_call, read_notebooks, read_submission
from mrlab.course.running.sandbox import close_workers
from mrlab.course.updating.internal_names import replace_internal_names
from mrlab.errors import Error
from mrlab.writing import write_atomically

UNNAMED_CHECK = re.compile(r"""\bcheck\(\s*[^\s"']""")  # The exercise's name is not a literal.
TIMEOUT_MULTIPLIER = 3  # Learners' machines may be faster than the grader's.


def grade_submission(
    path: Path, assignment: Assignment, limits: Limits, seed: int, scratch_directory: str
) -> Grade:
    """Return the grade of the notebook, zip or directory at `path` for `assignment`.

    Its notebooks run under `limits` in a subdirectory of `scratch_directory`. `seed` generates the inputs.
    """
    grade = Grade()
    try:
        files = read_submission(path)
        grade_quizzes(files, assignment, grade)
        with (
            tempfile.TemporaryDirectory(dir=scratch_directory, ignore_cleanup_errors=True) as directory,
            chdir(directory),
        ):
            _write_files(files, assignment.data, Path(directory))
            results = _run_notebooks(read_notebooks(files), assignment, limits, Path(directory), grade)
            for name, aspect_points in assignment.exercises.items():
                exercise = assignment.catalog.exercises[name]
                feedback, cell_errors = _check_best_answer(
                    exercise, aspect_points, results, limits, seed, grade
                )
                grade.points[name] = _sum_points(feedback, aspect_points)
                # Code that regenerates an input would reveal the seed.
                code = feedback.code if feedback.input is not None else ""
                displayed_feedback = replace(feedback, notes=(*cell_errors, *feedback.notes), code=code)
                grade.sections[name] = render_tag(
                    "div", render_feedback(displayed_feedback), f"mc {get_box_classes(feedback)}"
                )
                grade.has_unjudged_exercise |= feedback.mistake == NOT_JUDGED
                if not feedback.passed:
                    grade.reasons.append(
                        f"{name}: {'; '.join([feedback.mistake or feedback.status, *cell_errors])}"
                    )
    except (Error, OSError) as error:
        grade.errors.append(str(error))
    finally:
        close_workers()  # Isolates the next submission from this one's changes to the workers.
    return grade


def _write_files(files: dict[str, bytes], data: tuple[Path, ...], directory: Path) -> None:
    for name, content in files.items():
        write_atomically(directory / name, content)
    notebook_directories = {
        directory,
        *((directory / name).parent for name in files if name.lower().endswith(".ipynb")),
    }
    for notebook_directory, path in product(notebook_directories, data):
        if path.is_dir():
            shutil.copytree(path, notebook_directory / path.name, dirs_exist_ok=True)
        else:
            shutil.copyfile(path, notebook_directory / path.name)


def _run_notebooks(
    notebooks: list[Notebook], assignment: Assignment, limits: Limits, directory: Path, grade: Grade
) -> list[tuple[Notebook, NotebookResult]]:
    remaining_seconds, results = limits.seconds, []
    grade.errors += [notebook.parse_error for notebook in notebooks if notebook.parse_error]
    for notebook in notebooks:
        is_relevant = any(
            has_check_call(cell, name) for cell in notebook.cells for name in assignment.exercises
        )
        is_relevant = is_relevant or any(map(UNNAMED_CHECK.search, notebook.cells))
        checks = [number for number, cell in enumerate(notebook.cells, 1) if "check" in cell]
        if checks and assignment.exercises and (is_relevant or len(notebooks) == 1):
            working_directory = (directory / notebook.name).parent
            sources, _ = replace_internal_names(notebook.cells[: checks[-1]])
            result = run_cells(sources, working_directory, limits, remaining_seconds)
            results.append((notebook, result))
            remaining_seconds -= result.seconds
    return results


def _sum_points(feedback: Feedback, aspect_points: Mapping[str, float]) -> float:
    return sum(points for aspect, points in aspect_points.items() if feedback.earned.get(aspect))


def _check_best_answer(
    exercise: Exercise,
    aspect_points: Mapping[str, float],
    results: list[tuple[Notebook, NotebookResult]],
    limits: Limits,
    seed: int,
    grade: Grade,
) -> tuple[Feedback, list[str]]:
    """Check each notebook's answer and return the best, because file names do not identify the final one."""
    candidates = [
        (notebook, result)
        for notebook, result in results
        if any(
            name == exercise.name and not get_not_started_reason(exercise, submission)
            for _, name, submission in result.submissions
        )
    ]
    if len(candidates) < 2:
        return _check_last_answer(exercise, results, limits, seed)
    feedback_by_notebook = {
        candidate[0].name: _check_last_answer(exercise, [candidate], limits, seed) for candidate in candidates
    }
    best = max(
        feedback_by_notebook,
        key=lambda name: (
            _sum_points(feedback_by_notebook[name][0], aspect_points),
            feedback_by_notebook[name][0].passed,
        ),
    )
    grade.remarks.append(
        f"{exercise.name} is answered in {', '.join(feedback_by_notebook)}. The best counts: {best}."
    )
    return feedback_by_notebook[best]


def _check_last_answer(
    exercise: Exercise, results: list[tuple[Notebook, NotebookResult]], limits: Limits, seed: int
) -> tuple[Feedback, list[str]]:
    """Return feedback on the last answer that is not a stub, and the cell errors that may explain it."""
    answers = [
        (
            not get_not_started_reason(exercise, submission),
            submission,
            _get_cell_errors(notebook, result, cell),
        )
        for notebook, result in results
        for cell, name, submission in result.submissions
        if name == exercise.name
    ]
    if not answers:
        cell_errors = [
            cell_error
            for notebook, result in results
            for cell, source in enumerate(notebook.cells, 1)
            if has_check_call(source, exercise.name)
            for cell_error in _get_cell_errors(notebook, result, cell)
        ]
        summary = f'No call of `course.check("{exercise.name}", ...)` was reached.'
        return Feedback(exercise.title, FAILED, summary, "not-checked"), cell_errors
    _, submission, cell_errors = max(reversed(answers), key=lambda answer: answer[0])
    try:
        feedback = check_submission(exercise, submission, seed, TIMEOUT_MULTIPLIER, limits.megabytes)
    except Exception as error:  # An unexpected result can break an instructor's `same` or budget.
        return Feedback(exercise.title, FAILED, f"{type(error).__name__}: {error}", NOT_JUDGED), []
    return feedback, [] if feedback.passed else cell_errors


def _get_cell_errors(notebook: Notebook, result: NotebookResult, cell: int) -> list[str]:
    """Return up to three errors from the cells after the previous check, through `cell`."""
    earlier = max([0, *(n for n, source in enumerate(notebook.cells[: cell - 1], 1) if "check(" in source)])
    failed = sorted(number for number in result.cell_errors if earlier < number <= cell)
    return [f"Code cell {n} of {notebook.name} {result.cell_errors[n].rstrip('.')}." for n in failed[:3]]
