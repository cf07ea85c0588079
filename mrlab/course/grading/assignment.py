"""An assignment: which exercises and quizzes count, and for how many points."""

import tomllib
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from typing import Any

from mrlab.course import catalog
from mrlab.course.definitions import Exercise, Recorded
from mrlab.course.grading.submissions import has_check_call, read_notebooks, read_submission
from mrlab.course.progress_file import FILE_NAME as PROGRESS
from mrlab.course.questions import Quiz
from mrlab.errors import Error, InputError, UsageError
from mrlab.validation import validate_choice, validate_number

VERSION = 1
ASPECT_WEIGHTS = {"result": 5, "robustness": 3, "budget": 2}
DEFAULT_POINTS = 10


@dataclass(frozen=True)
class Assignment:
    """Holds only plain values, because it is pickled for the grading processes."""

    title: str = "Feedback"
    exercises: dict[str, dict[str, float]] = field(default_factory=dict)  # the points for each aspect
    quizzes: dict[str, float] = field(default_factory=dict)
    quiz_answer: str = "last"  # or "first": which answer to a question counts
    files: tuple[Path, ...] = ()  # that define exercises and quizzes
    data: tuple[Path, ...] = ()  # copied beside each notebook

    @property
    def catalog(self) -> catalog.Catalog:
        return _load_catalog(self.files)

    @property
    def points(self) -> dict[str, float]:
        """The maximum points, by report column."""
        exercises = {name: sum(aspects.values()) for name, aspects in self.exercises.items()}
        return exercises | {format_quiz_column(name): points for name, points in self.quizzes.items()}

    def validate_references(self, seed: int) -> None:
        """Run each generator and reference with `seed`, so that an instructor's bug is reported first.

        Raises `InputError` if one fails, and `UsageError` if a reference comes from a handout.
        """
        for name in self.exercises:
            exercise = self.catalog.exercises[name]
            if isinstance(exercise.reference, Recorded):
                raise UsageError(f"{name!r} comes from a handout. Grading needs the file with the reference.")
            try:
                for data in exercise.generate_inputs(seed):
                    exercise.compute_expected(data)
            except Exception as error:
                raise InputError(f"The generator or the reference of {name!r} raised {error!r}.") from None


def format_quiz_column(name: str) -> str:
    return f"quiz {name}"


@cache
def _load_catalog(files: tuple[Path, ...]) -> catalog.Catalog:
    return catalog.load_builtin_catalog().merge_files(files)


def read_assignment(path: Path) -> Assignment:
    """Parse the TOML file at `path`. Raises `InputError` if it is unreadable or invalid."""
    try:
        return _parse_assignment(tomllib.loads(path.read_text(encoding="utf-8-sig")), path.resolve().parent)
    except OSError as error:
        raise InputError(f"{path} cannot be read: {error.strerror}.") from None
    except UnicodeDecodeError:
        raise InputError(f"{path} is not UTF-8. Save it again in that encoding.") from None
    except UsageError as error:
        raise InputError(f"{path}: {error.message}", hint=error.hint) from None
    except tomllib.TOMLDecodeError as error:
        raise InputError(f"{path}: {error}") from None


def _parse_assignment(document: dict[str, Any], directory: Path) -> Assignment:
    setting_types = {"version": int, "title": str, "quiz_answer": str, "files": list, "data": list}
    setting_types |= {"lessons": list, "exercises": dict, "quizzes": dict}
    for key, value in document.items():
        if not isinstance(value, catalog.get_by_name(setting_types, key, "setting")):
            raise UsageError(
                f"{key} must be a {setting_types[key].__name__.replace('dict', 'table')}, not {value!r}."
            )
    if document.get("version", VERSION) > VERSION:
        raise UsageError("It is for a newer mrlab. Upgrade to use it.")
    files, data = (
        tuple(directory / str(name) for name in document.get(key, [])) for key in ("files", "data")
    )
    if missing_paths := [path for path in (*files, *data) if not path.exists()]:
        raise UsageError(f"It names {missing_paths[0]}, which does not exist.")
    validate_choice("quiz_answer", quiz_answer := document.get("quiz_answer", "last"), ("first", "last"))
    definitions, exercises, quizzes = _load_catalog(files), {}, {}
    lessons = document.get("lessons", [])
    for lesson in lessons:
        if type(lesson) is not int or not any(
            definition.lesson == lesson for definition in definitions.exercises.values()
        ):
            raise UsageError(
                f"There is no lesson {lesson!r} with exercises. Write numbers:  lessons = [2, 9]"
            )
    for name, points in (
        _get_default_points(definitions.exercises, lessons) | document.get("exercises", {})
    ).items():
        exercises[name] = _allocate_points(
            catalog.get_by_name(definitions.exercises, name, "exercise"), points
        )
    for name, points in (
        _get_default_points(definitions.quizzes, lessons) | document.get("quizzes", {})
    ).items():
        quizzes[catalog.get_by_name(definitions.quizzes, name, "quiz").name] = validate_number(
            f"The points of {name}", points, 0
        )
    if not exercises and not quizzes:
        raise UsageError("It gives no points. Add  lessons = [2], or a table [exercises] with  mean = 10")
    return Assignment(document.get("title", "Feedback"), exercises, quizzes, quiz_answer, files, data)


def _get_default_points(definitions: Mapping[str, Exercise | Quiz], lessons: list[int]) -> dict[str, Any]:
    return {
        name: DEFAULT_POINTS
        for lesson in lessons
        for name, definition in definitions.items()
        if definition.lesson == lesson
    }


def _allocate_points(exercise: Exercise, points: Any) -> dict[str, float]:
    aspects: Collection[str] = [a for a in ASPECT_WEIGHTS if a != "budget" or exercise.budgets]
    if isinstance(points, dict):
        for aspect in points:
            validate_choice(f"Each aspect of {exercise.name}", aspect, aspects)
        return {a: validate_number(f"The points for {exercise.name}'s {a}", points[a], 0) for a in points}
    total = validate_number(f"The points of {exercise.name}", points, 0)
    weights = {aspect: ASPECT_WEIGHTS[aspect] for aspect in aspects if aspect in exercise.graded_on}
    return {aspect: total * weight / sum(weights.values()) for aspect, weight in weights.items()}


def infer_assignment(submissions: Iterable[Path]) -> Assignment:
    """Return an assignment of the exercises and quizzes that any of `submissions` attempts.

    Raises `InputError` if there are none.
    """
    definitions, exercises, quizzes = catalog.load_builtin_catalog(), set(), set()
    for path in submissions:
        try:
            files = read_submission(path)
        except Error:
            continue  # The submission's row in the report will have the error.
        source = "\n".join(cell for notebook in read_notebooks(files) for cell in notebook.cells)
        exercises |= {name for name in definitions.exercises if has_check_call(source, name)}
        quizzes |= {name for name in definitions.quizzes if f'"{name}/'.encode() in files.get(PROGRESS, b"")}
    if not exercises and not quizzes:
        raise InputError("No submission checks any of the course's exercises. Name yours with --assignment.")
    return Assignment(
        exercises={
            n: _allocate_points(definition, DEFAULT_POINTS)
            for n, definition in definitions.exercises.items()
            if n in exercises
        },
        quizzes={name: DEFAULT_POINTS for name in definitions.quizzes if name in quizzes},
    )
