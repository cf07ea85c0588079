"""The course: exercises with diagnostic feedback, job audits, quizzes, flashcards and progress.

Read it in this order:

    definitions        `Exercise` and `Budget`
    kinds              how each kind of answer is run, and under which variations
    running            the worker processes that run a learner's code under resource limits
    model              `Case`: one input under one variation
    failure_analysis   diagnosing a failed case, and shrinking its input
    exercise_checker   `check`: compare with a reference implementation
    auditing           `audit`: compare with the job's own baseline run
    questions          quiz questions
    lessons            every lesson's exercises, quizzes and cards
    billing            the total cost of several jobs
    progress_summary   a learner's progress in each lesson
    grading            `mrlab grade`
"""

from mrlab.course.auditing import audit
from mrlab.course.billing import bill
from mrlab.course.bundle import download, restore
from mrlab.course.catalog import exercise
from mrlab.course.checking import check
from mrlab.course.comparing import close, same_records
from mrlab.course.concepts import Card
from mrlab.course.definitions import Budget, Exercise, Recorded
from mrlab.course.feedback import Feedback
from mrlab.course.handouts import handout
from mrlab.course.kinds.base import Function, Kind, take_cluster
from mrlab.course.kinds.mapreduce import MapReduce
from mrlab.course.model import Case, Mistake, Variation
from mrlab.course.questions import Choice, Number, Order, Predict, Quiz
from mrlab.course.views import cards, glossary, progress, quiz
from mrlab.display import register_renderers
lazy from mrlab.course.display.feedback import show_feedback

register_renderers(lambda: {Feedback: show_feedback})

__all__ = [
    "audit",
    "bill",
    "cards",
    "check",
    "download",
    "exercise",
    "glossary",
    "progress",
    "quiz",
    "restore",
]
# For authors of exercises and quizzes:
__all__ += ["Budget", "Card", "Case", "Exercise", "Feedback", "Function", "Kind", "MapReduce", "Mistake"]
__all__ += ["Choice", "Number", "Order", "Predict", "Quiz", "Recorded", "Variation"]
__all__ += ["close", "handout", "same_records", "take_cluster"]
