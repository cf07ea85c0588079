"""Quiz questions and their grading. An answer is a JSON value, so that it can be stored."""

import ast
import math
import random
import textwrap
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field
from fractions import Fraction
from typing import Any, NamedTuple

from mrlab.course.comparing import close
from mrlab.errors import UsageError
from mrlab.trace.run import Run


class AnswerResult(NamedTuple):
    is_correct: bool
    explanation: str
    run: Run | None = None  # of a `Predict` question's program


class InvalidAnswerError(UsageError):
    """The answer is empty or cannot be parsed, so it is neither graded nor stored."""


@dataclass(frozen=True)
class Question(ABC):
    name: str  # answers are stored under it, so it stays when the wording changes
    prompt: str
    _: KW_ONLY
    why: str  # shown with the right answer

    @abstractmethod
    def grade_answer(self, answer: Any, seed: int = 0) -> AnswerResult:
        """Grade `answer` for the data of `seed`. Raises `InvalidAnswerError` if it cannot be parsed."""

    def get_options(self) -> list[str]:
        """Return the options, in a deterministic order that does not reveal the answer."""
        return []

    def generate_code(self, seed: int = 0) -> str:
        """Return the code to display with the prompt, generated from `seed`."""
        return ""

    def _shuffle_options(self, items: Sequence[str]) -> list[str]:
        if len(set(items)) != len(items) or len(items) < 2:
            raise UsageError(f"The question {self.name!r} needs at least two options, all different.")
        return random.Random(self.name).sample(sorted(items), len(items))


@dataclass(frozen=True, kw_only=True)
class Choice(Question):
    """`right` is the correct option, or a list that must all be selected. `wrong` explains the others."""

    right: str | Sequence[str]
    wrong: Mapping[str, str]

    def __post_init__(self) -> None:
        if not isinstance(self.wrong, Mapping) or not all(self.wrong.values()):
            raise UsageError(
                f"In {self.name!r}, wrong must be a dict of each wrong choice and its explanation."
            )
        self.get_options()

    @property
    def correct_choices(self) -> list[str]:
        return [self.right] if isinstance(self.right, str) else list(self.right)

    def get_options(self) -> list[str]:
        return self._shuffle_options([*self.correct_choices, *self.wrong])

    def grade_answer(self, answer: Any, seed: int = 0) -> AnswerResult:
        selected = answer if isinstance(answer, list) else [answer]
        if not selected or any(choice not in self.get_options() for choice in selected):
            raise InvalidAnswerError("Pick an answer first.")
        if reasons := [self.wrong[choice] for choice in selected if choice in self.wrong]:
            return AnswerResult(False, " ".join(reasons))
        if set(selected) != set(self.correct_choices):
            return AnswerResult(False, "All that you ticked is true, but there is more to tick.")
        return AnswerResult(True, self.why)


@dataclass(frozen=True, kw_only=True)
class Number(Question):
    """A numeric question. `wrong` explains likely incorrect numbers, and `hint` is shown for any other."""

    answer: float
    tolerance: float = 0.0
    wrong: Mapping[float, str] = field(default_factory=dict)
    hint: str = ""

    def grade_answer(self, answer: Any, seed: int = 0) -> AnswerResult:
        value = parse_number(answer)

        def is_close_to(target: float) -> bool:
            return math.isclose(value, target, abs_tol=self.tolerance + 1e-9)

        if is_close_to(self.answer):
            return AnswerResult(True, self.why)
        default_explanation = f"That is too {'low' if value < self.answer else 'high'}. {self.hint}".strip()
        return AnswerResult(
            False,
            next((why for number, why in self.wrong.items() if is_close_to(number)), default_explanation),
        )


@dataclass(frozen=True, kw_only=True)
class Order(Question):
    """A question whose answer is `steps` in the correct order."""

    steps: Sequence[str]  # in the right order

    def __post_init__(self) -> None:
        self.get_options()

    def get_options(self) -> list[str]:
        shuffled = self._shuffle_options(self.steps)
        return shuffled[::-1] if shuffled == list(self.steps) else shuffled

    def grade_answer(self, answer: Any, seed: int = 0) -> AnswerResult:
        if not isinstance(answer, list) or sorted(map(str, answer)) != sorted(self.steps):
            raise InvalidAnswerError("Put every step in its place.")
        for early, late in zip(answer, answer[1:], strict=False):  # noqa: RUF007
            if self.steps.index(early) > self.steps.index(late):
                return AnswerResult(False, f"“{early}” cannot come before “{late}”.")
        return AnswerResult(True, self.why)


@dataclass(frozen=True, kw_only=True)
class Predict(Question):
    """`program(rng)` returns code that assigns a `Run` to `run`. It is displayed, and executed for grading.

    `answer(run)` is the number, or other Python value, to predict. `wrong` maps explanations to functions
    like it. The code may use `mrlab`, `mapreduce`, `Cluster`, `Costs` and `faults` without importing them.
    """

    program: Callable[[random.Random], str]
    answer: Callable[[Run], Any]
    wrong: Mapping[str, Callable[[Run], Any]] = field(default_factory=dict)

    def generate_code(self, seed: int = 0) -> str:
        return textwrap.dedent(self.program(random.Random(f"{self.name} {seed}"))).strip()

    def run_program(self, seed: int = 0) -> Run:
        variables: dict[str, Any] = {"__name__": "__main__"}
        exec("import mrlab; from mrlab import Cluster, Costs, faults, mapreduce", variables)
        exec(self.generate_code(seed), variables)
        run: Run = variables["run"]
        return run

    def grade_answer(self, answer: Any, seed: int = 0) -> AnswerResult:
        run = self.run_program(seed)
        expected = self.answer(run)
        value = parse_number(answer) if isinstance(expected, (int, float)) else _parse_value(answer)
        if close(expected, value):
            return AnswerResult(True, self.why, run)
        reasons = (why for why, wrong_answer in self.wrong.items() if close(wrong_answer(run), value))
        return AnswerResult(False, f"The run gave {expected!r}. {next(reasons, self.why)}", run)


def parse_number(text: Any) -> float:
    """Parse `text` as a finite number, fraction or percentage. Raises `InvalidAnswerError` otherwise.

    >>> parse_number(" 57% "), parse_number("3/2"), parse_number("1e3")
    (57.0, 1.5, 1000.0)
    """
    try:
        cleaned = str(text).strip().removesuffix("%")
        number = float(Fraction(cleaned) if "/" in cleaned else cleaned)
    except ValueError, ArithmeticError:
        number = math.nan
    if not math.isfinite(number):
        raise InvalidAnswerError("Type a number, such as 1200 or 2.5, with no commas or units.")
    return number


def _parse_value(text: Any) -> Any:
    if not str(text).strip():
        raise InvalidAnswerError("Type an answer first.")
    try:
        return ast.literal_eval(str(text).strip())
    except ValueError, SyntaxError, TypeError, RecursionError, MemoryError:
        return str(text).strip()


@dataclass(frozen=True, kw_only=True)
class Quiz:
    name: str
    title: str
    questions: Sequence[Question]
    lesson: int | None = None

    def __post_init__(self) -> None:
        if not self.questions or len({question.name for question in self.questions}) != len(self.questions):
            raise UsageError(f"The quiz {self.name!r} needs questions, each with a unique name.")

    def format_text(self, seeds: Mapping[str, int]) -> str:
        """Return the quiz as plain text. `seeds` maps question names to the seeds of their code."""
        lines = [f"Quiz: {self.title}"]
        for number, question in enumerate(self.questions, 1):
            lines += [
                "",
                f"{number}. {question.prompt}",
                *(f"   - {option}" for option in question.get_options()),
            ]
            lines += textwrap.indent(
                question.generate_code(seeds.get(question.name, 0)), "      "
            ).splitlines()
        return "\n".join(lines)
