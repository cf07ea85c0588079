"""`Exercise` and `Budget`: an exercise's inputs, reference implementation and cost limits."""

import json
import random
from collections.abc import Callable, Mapping, Sequence
from copy import deepcopy
from dataclasses import dataclass, field
from typing import Any

from mrlab.course import mistakes as builtin_mistakes
from mrlab.course.billing import count_shuffled_records_by_task
from mrlab.course.comparing import same_records
from mrlab.course.kinds.base import Kind
from mrlab.course.model import Mistake
from mrlab.errors import InputError, UsageError
from mrlab.trace import archive
from mrlab.trace.run import Run

type Limit = float | Callable[[Any], float]


@dataclass(frozen=True)
class Budget:
    """`measure(run)` may not exceed `limit`, which is a number or a function of the input."""

    what: str
    measure: Callable[[Run], float]
    limit: Limit
    mistake: Mistake = builtin_mistakes.OVER_BUDGET
    settings: Mapping[str, Any] = field(default_factory=dict)  # of the measured run
    size: int = 200  # of its input

    @classmethod
    def shuffled(cls, limit: Limit, size: int = 200, **settings: Any) -> Budget:
        """Return a `limit` on shuffled records, for a run with `settings` on an input of `size`."""
        what = "records shuffled"
        return cls(
            what,
            lambda run: count_shuffled_records_by_task(run).total(),
            limit,
            builtin_mistakes.SHUFFLES_EVERYTHING,
            settings,
            size,
        )

    @classmethod
    def largest_reducer(cls, limit: Limit, size: int = 200, **settings: Any) -> Budget:
        """Return a `limit` on records per reducer, for a run with `settings` on an input of `size`."""
        what = "records at the largest reducer"
        return cls(
            what,
            lambda run: max([0, *count_shuffled_records_by_task(run).values()]),
            limit,
            builtin_mistakes.HOT_KEY,
            settings,
            size,
        )

    @classmethod
    def duration(cls, limit: Limit, size: int = 200, **settings: Any) -> Budget:
        """Return a `limit` on virtual seconds, for a run with `settings` on an input of `size`."""
        return cls(
            "virtual seconds", lambda run: run.duration, limit, builtin_mistakes.TOO_SLOW, settings, size
        )


class Recorded:
    """Replaces a reference implementation in a handout: `answers` is JSON of its inputs and results."""

    VERSION = 1

    def __init__(self, answers: str, version: int = 1) -> None:
        if version > self.VERSION:
            raise InputError(f"This handout has format version {version}. Upgrade mrlab to use it.")
        self.answers = {json.dumps(data): answer for data, answer in json.loads(answers)}

    def __call__(self, data: Any) -> Any:
        return archive.decode_value(self.answers[json.dumps(archive.encode_value(data))])

    def has_input(self, data: Any) -> bool:
        return json.dumps(archive.encode_value(data)) in self.answers


@dataclass(frozen=True, kw_only=True)
class Exercise:
    """An exercise's definition. `docs/exercises.md` describes each field."""

    name: str
    title: str
    kind: Kind
    generate: Callable[[random.Random, int], Any]  # (rng, size) -> an input
    reference: Callable[[Any], Any]  # input -> the expected result, in plain Python
    lesson: int | None = None
    examples: Sequence[Any] = ()  # inputs that are always tried, and first
    sizes: Sequence[int] = (1, 2, 3, 5, 8, 13, 30)
    same: Callable[[Any, Any], bool] = same_records  # (expected, actual)
    valid: Callable[[Any], bool] | None = None  # whether a shrunk input is still valid
    budgets: Sequence[Budget] = ()
    mistakes: Sequence[Mistake] = ()
    hints: Sequence[str] = ()
    forbids: Sequence[str] = ()  # such as "sorted", "statistics" or "RDD.join"
    starters: Mapping[str, Any] = field(default_factory=dict)  # starter code that is not a stub
    repeatable: bool = False  # if several results are correct, every run must still give the same one
    graded_on: Sequence[str] = ("result", "robustness", "budget")  # omit what the starters already earn
    seconds: float = 1.5  # CPU time limit of one run

    def __post_init__(self) -> None:
        if not isinstance(self.kind, Kind):
            raise UsageError(
                f'The kind of {self.name!r} must be a Kind, such as MapReduce("mapper", "reducer").'
            )
        if isinstance(self.forbids, str) or isinstance(self.hints, str) or not self.sizes:
            raise UsageError(
                f"The hints and forbids of {self.name!r} must be lists, and it needs some sizes."
            )

    @property
    def expected_label(self) -> str:
        return "One right result" if self.repeatable else "Expected"

    def input(self, size: int, seed: int | str = 0) -> Any:
        """Return the generated input for `size` and `seed`."""
        return self.generate(random.Random(f"{self.name} {seed} {size}"), size)

    def generate_inputs(self, seed: int = 0) -> list[Any]:
        """Return the examples, then an input for each of `sizes`, generated from `seed`."""
        return [*self.examples, *(self.input(size, f"{seed}.{i}") for i, size in enumerate(self.sizes))]

    def compute_expected(self, data: Any) -> Any:
        """Return the reference's result for `data`, encoded and decoded as the learner's result is."""
        return archive.decode_value(archive.encode_value(self.reference(deepcopy(data))))

    def is_valid_input(self, data: Any) -> bool:
        if isinstance(self.reference, Recorded) and not self.reference.has_input(data):
            return False
        return self.valid is None or self.valid(data)

    def is_correct_result(self, expected: Any, actual: Any) -> bool:
        try:
            return bool(self.same(expected, actual))
        except TypeError, ValueError, LookupError, AttributeError:
            return False  # An incorrect result can have any type or structure.

    def run(self, data: Any, **options: Any) -> Any:
        """Run the answer in `options` on `data`, in this process.

        Returns the `Run`, or the result if no engine is involved.
        """
        result, run = self.kind.run(data, options)
        return result if run is None else run
