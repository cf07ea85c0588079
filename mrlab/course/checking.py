"""`course.check`: check an answer, and record the result in the progress file."""

import os
from dataclasses import replace
from typing import Any

from mrlab.course import catalog
from mrlab.course.definitions import Exercise
from mrlab.course.exercise_checker import check_submission
from mrlab.course.feedback import FAILED, NOT_STARTED, Feedback, LabeledResult
from mrlab.course.grading.recording import SUBMISSION_DIRECTORY_VARIABLE, record_submission
from mrlab.course.mistakes import CANNOT_BE_SENT
from mrlab.course.progress_file import ProgressFile, is_in_notebook
from mrlab.course.running.submission import Submission
from mrlab.errors import ShippingError


def check(exercise: str | Exercise, /, **parts: Any) -> Feedback:
    """Compare your functions with a reference implementation, on many inputs and cluster configurations.

    `exercise` is a name or an `Exercise`, and `parts` are the functions and settings that it asks for.
    Returns a `Feedback`. Raises `UsageError` for an unknown exercise or part.

    >>> def mapper(record): ...
    >>> check("mean", mapper=mapper).status
    'not started'
    """
    if SUBMISSION_DIRECTORY_VARIABLE in os.environ:
        return record_submission(exercise if isinstance(exercise, str) else exercise.name, parts)
    exercise = catalog.exercise(exercise)
    try:
        submission = Submission.from_parts(parts)
    except ShippingError as error:
        mistake, error_result = CANNOT_BE_SENT, LabeledResult("Why", error=str(error))
        feedback = Feedback(exercise.title, FAILED, mistake.explanation, mistake.name, sides=(error_result,))
    else:
        feedback = check_submission(exercise, submission)
    if feedback.status == NOT_STARTED or not is_in_notebook():
        return feedback
    errors = ProgressFile().record_check(exercise.name, feedback.passed, feedback.mistake)
    return replace(feedback, notes=(*feedback.notes, *errors))
