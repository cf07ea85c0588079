"""Diagnose a failed case, and shrink its input to a minimal counterexample."""

from collections.abc import Callable, Iterator
from typing import Any

from mrlab.course import mistakes
from mrlab.course.comparing import same_records
from mrlab.course.kinds.base import Kind
from mrlab.course.model import Case, Mistake

MISTAKES_BY_STOP_CAUSE = {"OutOfTime": mistakes.ENDLESS_LOOP, "OutOfMemory": mistakes.OUT_OF_MEMORY}


def diagnose_case(case: Case, kind: Kind) -> Mistake:
    """Return the mistake that best explains the failed `case`."""
    if case.outcome.was_stopped:
        return MISTAKES_BY_STOP_CAUSE.get(case.outcome.cause, mistakes.ERROR)
    if case.is_correct(case.outcome):  # A correct result has nothing to diagnose.
        return case.variation.mistake
    if case.is_baseline and not case.outcome.error:
        if case.outcome.result is None:
            return mistakes.RETURNS_NOTHING
        for repeat in case.variation.repeats()[1:]:
            if not same_records(case.outcome.result, case.rerun(repeat).result):
                return repeat.mistake
    default_mistake = mistakes.ERROR if case.outcome.error and case.is_baseline else case.variation.mistake
    return kind.diagnose(case) or default_mistake


def shrink_case(case: Case, kind: Kind, rerun_case: Callable[[Any], Case | None]) -> Case:
    """Remove records while `case` fails with the same cause. `rerun_case(data)` tries another input."""
    remaining_attempts = 0 if case.outcome.was_stopped else kind.max_shrink_attempts
    candidates = generate_smaller_inputs(case.data)
    while remaining_attempts and (data := next(candidates, None)) is not None:
        remaining_attempts -= 1
        candidate_case = rerun_case(data)
        if candidate_case and candidate_case.outcome.was_stopped:
            break  # Each further attempt might also run until the limit.
        if candidate_case and candidate_case.failed and candidate_case.outcome.cause == case.outcome.cause:
            case, candidates = candidate_case, generate_smaller_inputs(data)
    return case


def generate_smaller_inputs(data: Any) -> Iterator[Any]:
    """Yield copies of `data` with a chunk of records removed, largest chunk first. No list becomes empty.

    >>> list(generate_smaller_inputs([1, 2, 3]))
    [[2, 3], [1, 3], [1, 2]]
    """
    if isinstance(data, dict):
        for name, part in data.items():
            yield from ({**data, name: smaller_part} for smaller_part in generate_smaller_inputs(part))
    elif isinstance(data, list):
        chunk_size = len(data) // 2
        while chunk_size:
            yield from (
                data[:start] + data[start + chunk_size :] for start in range(0, len(data), chunk_size)
            )
            chunk_size //= 2
