"""Grade a submission's stored quiz answers. The stored `right` flags are not trusted."""

from contextlib import suppress
from typing import Any

from mrlab.course import progress_file
from mrlab.course.display.feedback import render_check_mark
from mrlab.course.display.markup import escape_html, render_prose, render_tag
from mrlab.course.grading.assignment import Assignment, format_quiz_column
from mrlab.course.grading.reports import Grade
from mrlab.course.questions import AnswerResult, InvalidAnswerError, Question, Quiz
from mrlab.errors import Error


def grade_quizzes(files: dict[str, bytes], assignment: Assignment, grade: Grade) -> None:
    """Add points and feedback to `grade` for each quiz of `assignment`, from the progress in `files`."""
    stored: dict[str, Any] = {}
    if assignment.quizzes and progress_file.FILE_NAME not in files:
        grade.remarks.append(
            f"There are no quiz answers: they are in {progress_file.FILE_NAME}, which comes in the zip "
            "from the contents page, or in a copy of the lessons' directory."
        )
    elif assignment.quizzes:
        if others := [name for name in files if name.endswith(f"/{progress_file.FILE_NAME}")]:
            grade.errors.append(f"There are further quiz answers, not graded, in {', '.join(others)}.")
        try:
            stored = progress_file.parse_progress(files[progress_file.FILE_NAME])["questions"]
        except Error as error:
            grade.errors.append(str(error))
    for name, points in assignment.quizzes.items():
        quiz, column = assignment.catalog.quizzes[name], format_quiz_column(name)
        results = [
            _grade_stored_answer(quiz, question, stored, assignment.quiz_answer)
            for question in quiz.questions
        ]
        grade.points[column] = points * sum(result.is_correct for _, result in results) / len(results)
        lines = [
            render_tag(
                "p", f"{render_check_mark(result.is_correct, f'{number}.')} {render_prose(question.prompt)}"
            )
            + render_tag("p", f"{escape_html(answer)} {render_prose(result.explanation)}", "mc-quiet")
            for number, (question, (answer, result)) in enumerate(
                zip(quiz.questions, results, strict=True), 1
            )
        ]
        heading = render_tag("div", f"Quiz: {escape_html(quiz.title)}", "mc-title")
        grade.sections[column] = render_tag("div", heading + "".join(lines), "mc mc-box")


def _grade_stored_answer(
    quiz: Quiz, question: Question, stored: dict[str, Any], attempt_choice: str
) -> tuple[str, AnswerResult]:
    with suppress(KeyError, InvalidAnswerError):
        entry = stored[f"{quiz.name}/{question.name}"]
        attempt = entry["first"] if attempt_choice == "first" else entry
        answer = attempt["answer"]
        answer_text = "; ".join(map(str, answer)) if isinstance(answer, list) else str(answer)
        return f"You answered “{answer_text[:300]}”.", question.grade_answer(answer, attempt["seed"])
    return "Not answered.", AnswerResult(False, "")
