"""Summarize the stored progress by lesson, against the catalog's exercises and quizzes."""

import json
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import cache

from mrlab.course import catalog
from mrlab.course.progress_file import Progress, get_notebook_directory
from mrlab.datasets.bundled import get_bundled_directory


@dataclass(frozen=True)
class LessonProgress:
    lesson: int | None  # None for an instructor's own exercises and quizzes
    correct_count: int
    question_count: int
    exercises: dict[str, bool | None]  # None if never checked
    has_unsaved_check: bool  # whether an answer was checked after its notebook was last saved

    @property
    def passed_count(self) -> int:
        return sum(map(bool, self.exercises.values()))

    @property
    def completed_fraction(self) -> float:
        return (self.correct_count + self.passed_count) / (self.question_count + len(self.exercises))

    def __str__(self) -> str:
        name = "Other" if self.lesson is None else f"Lesson {self.lesson}"
        return (
            f"{name}: {self.correct_count} of {self.question_count} "
            f"questions right, {self.passed_count} of {len(self.exercises)} exercises passed"
        )


def summarize_progress(progress: Progress) -> list[LessonProgress]:
    """Return a summary of `progress` for each lesson, in lesson order."""
    definitions, rows = catalog.load_catalog(), []
    lessons = {
        definition.lesson
        for table in (definitions.exercises, definitions.quizzes)
        for definition in table.values()
    }
    for lesson in sorted(lessons, key=lambda lesson: (lesson is None, lesson)):
        quizzes = [quiz for quiz in definitions.quizzes.values() if quiz.lesson == lesson]
        keys = [f"{quiz.name}/{question.name}" for quiz in quizzes for question in quiz.questions]
        correct_count = sum(progress["questions"].get(key, {}).get("right", False) for key in keys)
        checks = {
            n: progress["exercises"].get(n, {})
            for n, e in definitions.exercises.items()
            if e.lesson == lesson
        }
        modification_times = [
            path.stat().st_mtime
            for name in get_notebook_titles(lesson)
            if (path := get_notebook_directory() / name).exists()
        ]
        last_save_time = (
            datetime.fromtimestamp(max(modification_times), UTC).isoformat() if modification_times else None
        )
        has_unsaved_check = last_save_time is not None and any(
            check.get("time", "") > last_save_time for check in checks.values()
        )
        rows.append(
            LessonProgress(
                lesson,
                correct_count,
                len(keys),
                {n: c.get("passed") for n, c in checks.items()},
                has_unsaved_check,
            )
        )
    return rows


@cache
def get_notebook_titles(lesson: int | None) -> dict[str, str]:
    """Return the heading of each notebook of `lesson`, by file name.

    >>> get_notebook_titles(2)
    {'02-mapreduce.ipynb': '2 · MapReduce'}
    """
    paths = [] if lesson is None else sorted(get_bundled_directory("notebooks").glob(f"{lesson:02}*.ipynb"))
    return {path.name: json.loads(path.read_bytes())["cells"][0]["source"][0].strip("# \n") for path in paths}
