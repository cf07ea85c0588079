"""Diagnose a MapReduce mistake from the job's behavior, never from its source code."""

from collections import defaultdict
from collections.abc import Callable, Iterable
from numbers import Real
from typing import Any

from mrlab.course import mistakes
from mrlab.course.comparing import close, same_records
from mrlab.course.kinds import probes
from mrlab.course.model import Case, Mistake
from mrlab.trace import event_kinds
from mrlab.trace.run import Run

REPEATED_COMBINER, ALL_VARIED = "with the combiner run again and again", "with everything varied"

PROBE_MISTAKES = {
    probes.REREADABLE_VALUES: mistakes.VALUES_READ_TWICE,
    probes.SHARED_VARIABLES: mistakes.SHARED_STATE,
}

type Fold = tuple[list[Any], Any]  # the values that went into one call, and the one value that came out


def diagnose_mapreduce_case(case: Case) -> Mistake | None:
    """Return the mistake that explains the failed `case`, or None to use its variation's."""
    outcome, default_mistake = case.outcome, case.variation.mistake
    if coded_mistake := mistakes.MISTAKES_BY_ERROR_CODE.get(outcome.error_code):
        return coded_mistake
    if _yields_lists_of_two(outcome.run):
        return mistakes.MAP_FOR_FLATMAP
    for probe, mistake in PROBE_MISTAKES.items():
        # Sharing variables hides any difference between tasks, so it applies only to the baseline.
        is_applicable = case.is_baseline or probe == probes.REREADABLE_VALUES
        if is_applicable and case.is_correct(case.rerun(case.variation.but(probe, mistake, probe=probe))):
            return mistake
    if not outcome.error and case.expected is not None and same_records(case.expected, outcome.result):
        return _diagnose_order(case) if case.is_baseline or "reducers" in case.variation.name else None
    if outcome.run and outcome.run.trace.setup.settings.get("combiner"):
        return (
            _diagnose_combiner(case)
            if case.is_baseline or default_mistake is mistakes.DEPENDS_ON_GROUPING
            else None
        )
    if case.is_baseline and _is_counting(_get_reducer_folds(outcome.run)):
        return mistakes.COUNTED_NOT_ADDED
    return None


def _yields_lists_of_two(run: Run | None) -> bool:
    """Detect a list of two pairs that was unpacked as one pair, whose key and value are both pairs."""
    if not run or not run.failure or not run.trace.setup.settings["reducers"]:
        return False
    elements = [
        element for e in run.trace.select("map") for pair in e.data.get("records", []) for element in pair
    ]
    signatures = {
        tuple(map(_get_type_name, element)) if isinstance(element, tuple) else () for element in elements
    }
    return signatures == {("str", "number")}


def _diagnose_order(case: Case) -> Mistake | None:
    """Diagnose a result that has the expected records in the wrong order."""
    parts = case.outcome.run.parts if case.outcome.run else []
    keys = [record[0] if isinstance(record, tuple) else record for record in case.outcome.result]
    if all(isinstance(key, str) and key.lstrip("-").isdigit() for key in keys) and keys == sorted(keys):
        return mistakes.NUMBERS_AS_TEXT
    return mistakes.PARTS_NOT_SORTED if sum(map(bool, parts)) > 1 else None


def _diagnose_combiner(case: Case) -> Mistake | None:
    repeated, all_varied = case.rerun(REPEATED_COMBINER), case.rerun(ALL_VARIED)
    once = case.rerun("with the combiner run once")
    folds = [fold for outcome in (case.outcome, once, repeated) for fold in _get_combiner_folds(outcome.run)]
    if any(_get_type_name(values[0]) != _get_type_name(value) for values, value in folds):
        return mistakes.COMBINER_CHANGES_TYPE
    if case.is_baseline:
        return mistakes.COMBINER_MUST_RUN if case.is_correct(once) else None
    if _is_counting(folds) or _is_counting(_get_reducer_folds(case.outcome.run)):
        return mistakes.COUNTED_NOT_ADDED
    if _matches_rule(folds, lambda values: sum(values) / len(values)) and any(
        len(set(v)) > 1 for v, _ in folds
    ):
        return mistakes.AVERAGE_OF_AVERAGES
    if not (repeated.error or all_varied.error or once.error) and all(
        same_records(repeated.result, other.result) for other in (all_varied, once)
    ):
        return mistakes.COMBINER_MUST_RUN
    return mistakes.ZERO_NOT_NEUTRAL if _has_non_neutral_zero(folds) else None


def _is_counting(folds: list[Fold]) -> bool:
    return _matches_rule(folds, len) and not _matches_rule(folds, sum)


def _has_non_neutral_zero(folds: list[Fold]) -> bool:
    """Return whether every fold of a single value adds the same offset, or multiplies by the same factor."""
    single_value_folds = [([value], output) for (value, *rest), output in folds if not rest]
    if (
        not single_value_folds
        or not _matches_rule(single_value_folds, None)
        or _matches_rule(single_value_folds, sum)
    ):
        return False
    (first,), output = max(single_value_folds, key=lambda fold: abs(fold[0][0]))
    shifted = _matches_rule(single_value_folds, lambda values: values[0] + output - first)
    return shifted or (
        first != 0 and _matches_rule(single_value_folds, lambda values: values[0] * output / first)
    )


def _matches_rule(folds: list[Fold], rule: Callable[[list[Any]], Any] | None) -> bool:
    """Return whether `folds` is non-empty and numeric, and each output equals `rule(values)`, if given."""
    numeric = all(isinstance(number, Real) for values, value in folds for number in [*values, value])
    return (
        bool(folds) and numeric and (not rule or all(close(rule(values), output) for values, output in folds))
    )


def _get_combiner_folds(run: Run | None) -> list[Fold]:
    folds = []
    for event in run.trace.select(event_kinds.COMBINE) if run else []:
        if (
            len(event.data.get("before", [])) == event.detail["input"]
        ):  # Otherwise the event has only a sample.
            after = _group_by_key(event.data["records"])
            for key, values in _group_by_key(event.data["before"]).items():
                folds += [(values, after[key][0])] if len(after[key]) == 1 else []
    return folds


def _get_reducer_folds(run: Run | None) -> list[Fold]:
    folds = []
    for event in run.trace.select(event_kinds.REDUCE) if run else []:
        groups = event.data.get("groups", [])
        if sum(len(values) for _, values in groups) == event.detail["input"]:
            for record, source in zip(event.data["records"], event.data["sources"], strict=False):
                if isinstance(record, tuple) and len(record) == 2 and source is not None:
                    folds.append((groups[source][1], record[1]))
    return folds


def _group_by_key(pairs: Iterable[tuple[Any, Any]]) -> dict[str, list[Any]]:
    groups = defaultdict(list)
    for key, value in pairs:
        groups[repr(key)].append(value)
    return groups


def _get_type_name(value: Any) -> Any:
    if isinstance(value, tuple):
        return "tuple"
    return "number" if isinstance(value, Real) else type(value).__name__
