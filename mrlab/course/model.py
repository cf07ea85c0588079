"""The dataclasses that kinds, the sandbox and the checkers exchange: Mistake, Variation, Outcome and Case."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any, Protocol

from mrlab.course.comparing import same_records
from mrlab.trace import archive
from mrlab.trace.run import Run

STOP_CAUSES = ("OutOfTime", "OutOfMemory", "WorkerDied")

type Comparator = Callable[[Any, Any], bool]


@dataclass(frozen=True)
class Mistake:
    """A named diagnosis. It matches if the result equals `gives(data)`, or if `when(case)` is true."""

    name: str
    explanation: str
    gives: Callable[[Any], Any] | None = None
    when: Callable[[Case], bool] | None = None

    def with_wrong_reference(self, gives: Callable[[Any], Any]) -> Mistake:
        """Return a copy that matches a result equal to `gives(data)`."""
        return replace(self, gives=gives)

    def matches_case(self, case: Case) -> bool:
        try:
            if self.gives:
                return not case.outcome.error and case.same(self.gives(case.data), case.outcome.result)
            return bool(self.when and self.when(case))
        except TypeError, ValueError, LookupError, AttributeError, ArithmeticError:
            return False  # An incorrect result can have any type or structure.


# The mistakes that the classes below depend on. `mistakes` has the full catalog.
WRONG_RESULT = Mistake("wrong-result", "The result differs from the expected one.")
HASH_ORDER = Mistake(
    "hash-order",
    "The code depends on the order of a set, or on `hash()` of text, and both differ from one process to "
    "the next. Use `sorted(...)`, or `mrlab.stable_hash`.",
)
UNSEEDED_RANDOMNESS = Mistake(
    "unseeded-randomness",
    "The same input gives another result each time, so a task that is run again contradicts its first "
    "attempt. Leave out the clock, and derive any choice from the record, as `mrlab.stable_hash` can.",
)
SIDE_EFFECT = Mistake(
    "side-effect",
    "The job assumes that each task runs once. The engine discards a lost attempt's output, but cannot undo "
    "anything else that it did. Yield the records instead.",
)


@dataclass(frozen=True)
class Variation:
    """One configuration under which a cluster might run a program. The first of a kind is its baseline."""

    name: str  # completes "Run ...", and is the same for inputs of every size
    mistake: Mistake = WRONG_RESULT  # the diagnosis if this variation is the first to fail
    settings: Mapping[str, Any] = field(default_factory=dict)  # passed to Kind.run with the learner's parts
    hash_seed: int = 0  # PYTHONHASHSEED
    seed: int = 0  # of `random`

    def but(self, name: str, mistake: Mistake, **settings: Any) -> Variation:
        """Return a copy called `name`, with `settings` overridden, whose failure indicates `mistake`."""
        return replace(self, name=name, mistake=mistake, settings={**self.settings, **settings})

    def repeats(self) -> list[Variation]:
        """Return this variation, a copy with another random seed, and a copy with another hash seed."""
        return [
            self,
            replace(self, name="once more", mistake=UNSEEDED_RANDOMNESS, seed=1),
            replace(self, name="in another process", mistake=HASH_ORDER, hash_seed=1),
        ]


@dataclass(frozen=True)
class Outcome:
    """The result or the error of one run."""

    result: Any = None
    run_path: Path | None = None  # the saved Run, in the sandbox's scratch directory
    cause: str = ""  # the error's class, or one of STOPPED
    error: str = ""
    printed: str = ""
    calls: list[str] = field(default_factory=list)
    written_files: dict[str, list[str]] = field(default_factory=dict)  # by tasks, outside the job's output
    error_code: str = ""  # the `code` of an mrlab error

    @cached_property
    def run(self) -> Run | None:
        """The `Run`, loaded lazily. The first access must come before the sandbox closes."""
        return Run(**vars(archive.read_run(self.run_path))) if self.run_path else None

    @property
    def was_stopped(self) -> bool:
        return self.cause in STOP_CAUSES


class CaseRunner(Protocol):
    """Executes one submission. `Sandbox` is the implementation."""

    def get_variations(self, data: Any) -> list[Variation]: ...

    def run(self, data: Any, variation: Variation) -> Outcome: ...


@dataclass(frozen=True)
class Case:
    """One input under one variation, with its actual and expected results."""

    runner: CaseRunner
    data: Any
    variation: Variation
    outcome: Outcome
    expected: Any  # None in an audit of a job whose baseline run fails
    same: Comparator
    repeatable: bool = False
    baseline: Outcome | None = None  # the baseline's outcome on this input; None in the baseline case

    @property
    def is_baseline(self) -> bool:
        return self.baseline is None

    @property
    def failed(self) -> bool:
        if not self.is_correct(self.outcome) or self.has_duplicate_writes:
            return True
        return bool(
            self.repeatable and self.baseline and not same_records(self.baseline.result, self.outcome.result)
        )

    @property
    def has_duplicate_writes(self) -> bool:
        """Whether a retry changed the files that tasks wrote outside the job's output."""
        if self.baseline is None or self.variation.mistake is not SIDE_EFFECT:
            return False
        return self.baseline.written_files != self.outcome.written_files

    def is_correct(self, outcome: Outcome) -> bool:
        return not outcome.error and (self.expected is None or self.same(self.expected, outcome.result))

    def rerun(self, variation: Variation | str) -> Outcome:
        """Return the outcome of the same input under `variation`, which may be a variation's name."""
        if isinstance(variation, str):
            variation = next(v for v in self.runner.get_variations(self.data) if v.name == variation)
        return self.runner.run(self.data, variation)

    def run_variation(self, variation: Variation) -> Case:
        """Return the case for this input under `variation`, with this case as its baseline."""
        return replace(self, variation=variation, outcome=self.rerun(variation), baseline=self.outcome)

    def repeat_on_input(self, baseline: Case, variations: list[Variation]) -> Case | None:
        """Repeat this case's variation on the input of `baseline`. Returns None if `baseline` fails."""
        if self.is_baseline or baseline.failed:
            return baseline if self.is_baseline else None
        return baseline.run_variation(
            next((v for v in variations if v.name == self.variation.name), self.variation)
        )

    def find_first_failure(self, variations: list[Variation]) -> Case | None:
        """Return the first failing case among `variations`, skipping those equivalent to one already run."""
        tried = [self.variation]
        for variation in variations:
            if not any(replace(variation, name=v.name, mistake=v.mistake) == v for v in tried):
                tried.append(variation)
                if (case := self.run_variation(variation)).failed:
                    return case
        return None
