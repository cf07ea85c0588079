"""Check a submission's three aspects: its result, its robustness under variations, and its budgets."""

from dataclasses import replace
from typing import Any

from mrlab.course import mistakes
from mrlab.course.definitions import Budget, Exercise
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
from mrlab.course.inspection import compute_fingerprints
from mrlab.course.kinds.base import count_records
from mrlab.course.model import Case, Mistake, Variation
from mrlab.course.running.call_tracing import find_forbidden_call, get_qualified_name
from mrlab.course.running.sandbox import Sandbox
from mrlab.course.running.submission import Submission
from mrlab.errors import UsageError

BASELINE_PASSED_NOTE = (
    "The plainest run gets this input right, but a cluster may also run your code as below."
)
VARIED_INPUT_COUNT = 2  # The examples and this many of the largest inputs run under every variation.


def check_submission(
    exercise: Exercise,
    submission: Submission,
    seed: int = 0,
    timeout_multiplier: float = 1,
    megabytes: float = 1024,
) -> Feedback:
    """Return feedback on `submission` for `exercise`, with inputs generated from `seed`.

    Each run may use `exercise.seconds * timeout_multiplier` of CPU time and `megabytes` of memory.
    Raises `UsageError` if `submission` has a part that the exercise does not take.
    """
    kind = exercise.kind
    if unknown_roles := [role for role in submission.names if role not in (*kind.parts, *kind.optional)]:
        expected_arguments = ", ".join(f"{role}=..." for role in (*kind.parts, *kind.optional))
        raise UsageError(
            f"This exercise takes no {unknown_roles[0]}=. "
            f"Try:  course.check({exercise.name!r}, {expected_arguments})"
        )
    if reason := get_not_started_reason(exercise, submission):
        return Feedback(exercise.title, NOT_STARTED, reason, hints=tuple(exercise.hints))
    with Sandbox(kind, submission, exercise.seconds * timeout_multiplier, megabytes) as sandbox:
        return ExerciseChecker(exercise, sandbox, seed).run_checks()


def get_not_started_reason(exercise: Exercise, submission: Submission) -> str | None:
    """Return a message if `submission` has a stub or is the starter code of `exercise`, else None."""
    if missing := [
        submission.stubs.get(role, role) for role in exercise.kind.parts if role not in submission.names
    ]:
        return f"Still to write: `{'`, `'.join(dict.fromkeys(missing))}`."
    if exercise.starters and all(
        set(compute_fingerprints(role, starter)).intersection(submission.fingerprints.get(role, ()))
        for role, starter in exercise.starters.items()
    ):
        return "This is still the code that you were given."
    return None


def _format_amount(number: float) -> str:
    return f"{number:,.0f}" if number >= 1000 else f"{number:.4g}"


class ExerciseChecker:
    def __init__(self, exercise: Exercise, sandbox: Sandbox, seed: int) -> None:
        self.exercise, self.sandbox, self.seed = exercise, sandbox, seed
        self.budget_cases: dict[str, Case] = {}  # budgets with the same size and settings share a run

    def run_checks(self) -> Feedback:
        exercise, inputs = self.exercise, self.exercise.generate_inputs(self.seed)
        earned = {"result": False, "robustness": False} | ({"budget": False} if exercise.budgets else {})
        self.sandbox.start_workers(self.sandbox.get_variations(inputs[-1]))
        cases = []
        for data in inputs:
            cases.append(self.run_baseline(data))
            if cases[-1].failed:
                return replace(self.explain_failure(cases[-1]), earned=earned)
        if (violation := self.find_rule_violation(cases[-1])) is not None:
            return replace(violation, earned=earned)

        varied_cases = [
            *cases[: len(exercise.examples)],
            *cases[len(exercise.examples) :][-VARIED_INPUT_COUNT:],
        ]
        failures = (case.find_first_failure(self.sandbox.get_variations(case.data)) for case in varied_cases)
        failed_case = next(filter(None, failures), None)
        if failed_case and failed_case.outcome.was_stopped:  # A budget's larger run would also be stopped.
            return replace(self.explain_failure(failed_case), earned=earned | {"result": True})
        budget_results = [self.check_budget(budget) for budget in exercise.budgets]
        earned |= {"result": True, "robustness": not failed_case} | (
            {"budget": all(result.passed for result in budget_results)} if budget_results else {}
        )
        if failed_case:
            return replace(self.explain_failure(failed_case), earned=earned)
        notes = tuple(note for result in budget_results for note in result.notes)
        summary = "Right on every input that was tried, however it was run."
        run = budget_results[-1].run if budget_results else cases[-1].outcome.run
        feedback = next(
            (result for result in budget_results if not result.passed),
            Feedback(exercise.title, PASSED, summary, run=run),
        )
        return replace(feedback, earned=earned, notes=notes)

    def run_baseline(self, data: Any, variation: Variation | None = None) -> Case:
        variation = variation or self.sandbox.get_variations(data)[0]
        outcome = self.sandbox.run(data, variation)
        exercise = self.exercise
        return Case(
            self.sandbox,
            data,
            variation,
            outcome,
            exercise.compute_expected(data),
            exercise.is_correct_result,
            exercise.repeatable,
        )

    def find_rule_violation(self, case: Case) -> Feedback | None:
        """Return feedback if the passing `case` made a forbidden call or bypassed the engine."""
        exercise = self.exercise
        # The last variation is the one in which every part, even a combiner, gets to run.
        traced = self.sandbox.run(case.data, self.sandbox.get_variations(case.data)[-1], traces_calls=True)
        calls = traced.calls
        if traced.error:  # It may have failed before the forbidden call.
            calls += self.sandbox.run(case.data, case.variation, traces_calls=True).calls
        reference = get_qualified_name(exercise.reference)
        if call := find_forbidden_call(calls, [*exercise.forbids, "mrlab.course.lessons", reference]):
            return self.create_failure_feedback(mistakes.FORBIDDEN, f"Your code calls `{call}`. ")
        if reason := exercise.kind.bypassed(case.outcome, self.sandbox.submission.names):
            return replace(
                self.create_failure_feedback(mistakes.ENGINE_BYPASSED), notes=(reason,), run=case.outcome.run
            )
        return None

    def check_budget(self, budget: Budget) -> Feedback:
        data = self.exercise.input(budget.size, self.seed)
        if (cache_key := repr((budget.size, budget.settings))) not in self.budget_cases:
            self.budget_cases[cache_key] = self.run_baseline(
                data, Variation("for the budget", settings=budget.settings)
            )
        case = self.budget_cases[cache_key]
        if case.failed or not case.outcome.run:
            return self.create_case_feedback(case, diagnose_case(case, self.sandbox.kind))
        measured = budget.measure(case.outcome.run)
        limit = budget.limit(data) if callable(budget.limit) else budget.limit
        metric_name = budget.what[0].upper() + budget.what[1:]
        note = f"{metric_name}: {_format_amount(measured)}, where the budget is {_format_amount(limit)}."
        feedback = (
            Feedback(self.exercise.title, PASSED, "")
            if measured <= limit
            else self.create_failure_feedback(budget.mistake)
        )
        call = f"course.exercise({self.exercise.name!r})"
        code = format_reproduction_code(
            case,
            self.sandbox.submission.names,
            f"{call}.run",
            f"{call}.input({budget.size}, seed={self.seed})",
        )
        return replace(feedback, notes=(note,), run=case.outcome.run, code=code)

    def explain_failure(self, case: Case) -> Feedback:
        """Diagnose the mistake on the largest failing input, and display it on the smallest."""
        diagnostic_case = case
        if case.is_baseline and not case.outcome.was_stopped:
            largest = self.run_baseline(self.exercise.generate_inputs(self.seed)[-1])
            if largest.failed and largest.outcome.cause == case.outcome.cause:
                diagnostic_case = max(case, largest, key=lambda candidate: count_records(candidate.data))
        exercise_mistake = next(
            (mistake for mistake in self.exercise.mistakes if mistake.matches_case(diagnostic_case)), None
        )
        # An answer may have several bugs, and the displayed input must trigger the one that is named.
        required_mistake = (
            exercise_mistake if exercise_mistake and exercise_mistake.matches_case(case) else None
        )

        def rerun_case(data: Any) -> Case | None:
            if not self.exercise.is_valid_input(data):
                return None
            candidate_case = case.repeat_on_input(self.run_baseline(data), self.sandbox.get_variations(data))
            return (
                None
                if candidate_case
                and required_mistake
                and not (candidate_case.outcome.was_stopped or required_mistake.matches_case(candidate_case))
                else candidate_case
            )

        return self.create_case_feedback(
            shrink_case(case, self.sandbox.kind, rerun_case),
            exercise_mistake or diagnose_case(diagnostic_case, self.sandbox.kind),
        )

    def create_case_feedback(self, case: Case, mistake: Mistake) -> Feedback:
        baseline = self.sandbox.get_variations(case.data)[0]
        actual = LabeledResult.from_outcome("Yours", case.variation, case.outcome)
        if case.is_baseline and not actual.error and len(case.variation.settings) == 0:
            actual = replace(actual, label="Yours")
        disagrees = not case.is_baseline and case.is_correct(
            case.outcome
        )  # correct, but not equal to the baseline
        sides = (
            compare_with_baseline(case, baseline, "Yours")
            if disagrees
            else (LabeledResult(self.exercise.expected_label, case.expected), actual)
        )
        return replace(
            self.create_failure_feedback(mistake),
            input=case.data,
            sides=sides,
            code=format_reproduction_code(
                case,
                self.sandbox.submission.names,
                f"course.exercise({self.exercise.name!r}).run",
                repr(case.data),
            ),
            printed=case.outcome.printed,
            run=case.outcome.run,
            notes=() if case.is_baseline or disagrees else (BASELINE_PASSED_NOTE,),
        )

    def create_failure_feedback(self, mistake: Mistake, prefix: str = "") -> Feedback:
        exercise = self.exercise
        summary = prefix + mistake.explanation
        return Feedback(exercise.title, FAILED, summary, mistake.name, hints=tuple(exercise.hints))
