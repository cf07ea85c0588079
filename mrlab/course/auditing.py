"""`course.audit`: without a reference implementation, find two runs of a job whose results differ."""

import inspect
import os
from collections.abc import Mapping
from dataclasses import replace
from itertools import islice
from typing import Any

from mrlab import mapreduce
from mrlab.cluster.config import resolve_cluster
from mrlab.course import mistakes
from mrlab.course.comparing import same_records
from mrlab.course.failure_analysis import diagnose_case, shrink_case
from mrlab.course.feedback import (
    FAILED,
    NOT_STARTED,
    PASSED,
    Feedback,
    LabeledResult,
    compare_with_baseline,
    format_reproduction_code,
)
from mrlab.course.inspection import is_stub
from mrlab.course.kinds.base import count_records
from mrlab.course.kinds.diagnosis import PROBE_MISTAKES
from mrlab.course.kinds.mapreduce import MapReduce
from mrlab.course.model import Case, Comparator, Variation
from mrlab.course.running.sandbox import Sandbox
from mrlab.course.running.submission import Submission
from mrlab.errors import UsageError
from mrlab.serialization.record_serializer import RecordSerializer
from mrlab.validation import validate_number

MAX_RECORDS = 2000  # per input
EXTRA_HASH_SEEDS = (
    2,
    3,
    4,
)  # Besides 0 and 1: a two-element set often keeps its order.
TITLE = "Audit"
# Options are not fixed if they have these values, and ignored ones would write output.
DEFAULT_OPTIONS = {"value_order": "scrambled", "combine": "auto"}
IGNORED_OPTIONS = ("output", "overwrite")


def audit(
    input: Any,
    mapper: Any,
    reducer: Any = None,
    same: Comparator | None = None,
    *,
    seconds: float = 10,
    **options: Any,
) -> Feedback:
    """Run a job under other splits, value orders, combiner counts, hash seeds and retries, and compare.

    `input`, `mapper`, `reducer` and `options` are those of `mapreduce.run`. Options that you pass are not
    varied, and no output is written. `same(one, other)` returns whether two outputs agree; by default they
    may differ in order and rounding. `seconds` is the CPU time limit of one run.
    Returns a `Feedback`. Raises `UsageError` for an invalid argument.

    >>> def first(key, values):
    ...     yield key, next(values)
    >>> audit([("a", 1), ("b", 2), ("a", 3)], lambda pair: [pair], first).mistake
    'value-order'
    """
    if unknown := options.keys() - inspect.signature(mapreduce.run).parameters.keys():
        raise UsageError(f"{min(unknown)}= is not an option of mapreduce.run, so audit cannot take it.")
    if same is not None and not callable(same):
        raise UsageError(
            f"same must be a function of two outputs, not {same!r}. Pass a combiner as combiner=."
        )
    if is_stub(mapper) or is_stub(reducer):
        return Feedback(TITLE, NOT_STARTED, "Write the mapper and the reducer first.")
    records = _read_records(input, options)
    serializer = RecordSerializer(learning=True)
    serializer.dumps(records)  # Registers the records' classes, so that they are serialized with the code.
    submission = Submission.from_parts(
        {"mapper": mapper, "reducer": reducer} | _filter_options(options), serializer
    )
    with Sandbox(
        MapReduce(), submission, validate_number("seconds", seconds, 0.01), 4096, serializer
    ) as sandbox:
        auditor = JobAuditor(sandbox, same or same_records)
        if max(map(len, records.values() if isinstance(records, dict) else [records])) <= MAX_RECORDS:
            return auditor.audit_input(input if _is_local_path(input) else records, records)
        feedback = auditor.audit_input(*[_truncate_records(records)] * 2)
        note = f"Only the first {MAX_RECORDS:,} records were used."
        return replace(feedback, notes=(*feedback.notes, note))


class JobAuditor:
    def __init__(self, sandbox: Sandbox, same: Comparator) -> None:
        self.sandbox, self.same = sandbox, same

    def audit_input(self, input: Any, records: Any) -> Feedback:
        """Audit the job on `input`. `records` holds the same data in lists, which can be shrunk."""
        variations = self.get_variations(input)
        self.sandbox.start_workers(variations)
        baseline = self.run_baseline(input)
        if baseline.outcome.cause == "UsageError" and not baseline.outcome.run:
            raise UsageError(baseline.outcome.error, code=baseline.outcome.error_code)
        case = (
            baseline
            if baseline.failed
            else baseline.find_first_failure(variations) or self.run_probes(baseline)
        )
        if case is None:
            description = ", ".join(_describe_variations(variations))
            summary = (
                f"Every run gave the same result. Varied: {description}. That does not show that it is right."
            )
            return Feedback(TITLE, PASSED, summary, run=baseline.outcome.run)
        mistake = (
            case.variation.mistake
            if "probe" in case.variation.settings
            else diagnose_case(case, self.sandbox.kind)
        )

        def rerun_case(data: Any) -> Case | None:
            return case.repeat_on_input(self.run_baseline(data), self.get_variations(data))

        # Only a list can be shrunk, and code that reads its input file's name may not fail on a list.
        minimal_case = case
        if input is records or (
            (list_case := rerun_case(records)) and list_case.failed and (minimal_case := list_case)
        ):
            minimal_case = shrink_case(minimal_case, self.sandbox.kind, rerun_case)
        return self.create_feedback(minimal_case, mistake)

    def get_variations(self, data: Any) -> list[Variation]:
        baseline, other_random_seed, other_hash_seed, *others = self.sandbox.get_variations(data)
        extra_hash_seeds = [
            replace(other_hash_seed, name=f"in process {seed}", hash_seed=seed) for seed in EXTRA_HASH_SEEDS
        ]
        other_random_seeds = [
            replace(other_random_seed, name=f"{seed} times more", seed=seed) for seed in (2, 3, 4)
        ]
        return [baseline, other_random_seed, *other_random_seeds, other_hash_seed, *extra_hash_seeds, *others]

    def run_baseline(self, data: Any) -> Case:
        variation = self.sandbox.get_variations(data)[0]
        outcome = self.sandbox.run(data, variation)
        return Case(self.sandbox, data, variation, outcome, outcome.result, self.same)

    def run_probes(self, baseline: Case) -> Case | None:
        """Return the first probe that changes the result. It finds a job that is wrong in every variation."""
        settings = baseline.outcome.run.trace.setup.settings if baseline.outcome.run else {}
        for probe, mistake in PROBE_MISTAKES.items():
            if mistake is not mistakes.SHARED_STATE or settings["splits"] == 1 == settings["reducers"]:
                case = baseline.run_variation(baseline.variation.but(f"with {probe}", mistake, probe=probe))
                if case.failed and not case.outcome.error:
                    return case
        return None

    def create_feedback(self, case: Case, mistake: mistakes.Mistake) -> Feedback:
        baseline = self.sandbox.get_variations(case.data)[0]
        sides = (
            (LabeledResult.from_outcome("Your job", baseline, case.outcome),)
            if case.is_baseline
            else compare_with_baseline(case, baseline, "Output")
        )
        data = repr(os.fspath(case.data) if isinstance(case.data, os.PathLike) else case.data)
        code = format_reproduction_code(
            case,
            self.sandbox.submission.names,
            "mapreduce.run",
            data if count_records(case.data) < 100 else "...",
            True,
        )
        outcome = case.outcome
        return Feedback(
            TITLE,
            FAILED,
            mistake.explanation,
            mistake.name,
            case.data,
            sides,
            code,
            outcome.printed,
            run=outcome.run,
        )


def _filter_options(options: dict[str, Any]) -> dict[str, Any]:
    """Return the `options` that stay fixed during the audit, with the cluster set to run inline."""
    filtered = {
        n: v
        for n, v in options.items()
        if n not in IGNORED_OPTIONS and (n not in DEFAULT_OPTIONS or v != DEFAULT_OPTIONS[n])
    }
    if (boundaries := getattr(filtered.get("partitioner"), "boundaries", None)) is not None:
        filtered["reducers"] = filtered.get("reducers") or len(boundaries) + 1
    if filtered.get("cluster") is not None:
        filtered["cluster"] = replace(
            resolve_cluster(filtered["cluster"]), executor="inline", dfs=None, tracing=True
        )
    return filtered


def _read_records(input: Any, options: Mapping[str, Any]) -> Any:
    """Return up to `MAX_RECORDS + 1` records of `input`, as the mapper would receive them."""
    if isinstance(input, Mapping):
        return {name: _read_records(source, options) for name, source in input.items()}
    if not isinstance(input, list):
        cluster = replace(resolve_cluster(options.get("cluster")), faults=(), clock="virtual")
        input = mapreduce.run(input, _HeadMapper, encoding=options.get("encoding", "utf-8"), cluster=cluster)
    return list(islice(input, MAX_RECORDS + 1))


class _HeadMapper:
    record_count = 0

    def map(self, record: Any) -> list[Any]:
        self.record_count += 1
        return [record] if self.record_count <= MAX_RECORDS + 1 else []


def _truncate_records(records: Any) -> Any:
    return (
        {n: _truncate_records(r) for n, r in records.items()}
        if isinstance(records, dict)
        else records[:MAX_RECORDS]
    )


def _is_local_path(input: Any) -> bool:
    return isinstance(input, (str, os.PathLike)) and not os.fspath(input).startswith("dfs:")


def _describe_variations(variations: list[Variation]) -> list[str]:
    names = {"splits": "splits", "reducers": "reducers", "value_order": "the order of values"}
    names |= {"combine": "how often the combiner runs", "faults": "retries"}
    used = {name for variation in variations for name in variation.settings}
    return [*(description for name, description in names.items() if name in used), "random and hash seeds"]
