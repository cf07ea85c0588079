"""The contents of feedback, and how `check` and `audit` handle unusual answers and inputs."""

import os
import random
import time
from dataclasses import replace
from pathlib import Path

import pandas as pd
import pytest

import mrlab
from mrlab import course, dataflow, mapreduce
from mrlab.course import Budget, Exercise, Function, MapReduce, close, same_records
from mrlab.course.display.feedback import render_feedback
from mrlab.course.exercise_checker import check_submission
from mrlab.course.running.submission import Submission

READINGS = [("a", 3), ("b", 10), ("a", 4), ("a", 20), ("b", 7), ("c", 2), ("a", 9), ("b", 5)]


def map_identity(record):
    yield record


def reduce_mean(key, values):
    values = list(values)
    yield key, sum(values) / len(values)


def reduce_first(key, values):
    yield key, next(values)


def create_doubling_exercise(**fields):
    return Exercise(
        name="double",
        title="Double",
        kind=Function(),
        generate=lambda rng, size: (rng.randrange(1, 99),),
        reference=lambda arguments: 2 * arguments[0],
        **fields,
    )


def test_audit_shrinks_to_minimal_input_and_its_code_reproduces_failure():
    feedback = course.audit(READINGS, map_identity, reduce_mean, combiner=reduce_mean)
    plain, combined = feedback.sides
    assert len(feedback.input) == 3
    assert plain.result == plain.run.output != combined.result == feedback.run.output
    *lines, call = feedback.code.splitlines()
    variables = {"map_identity": map_identity, "reduce_mean": reduce_mean}
    exec("\n".join(lines), variables)
    assert eval(call, variables).output == combined.result


def test_check_feedback_code_reproduces_failure():
    feedback = course.check("mean", mapper=map_identity, combiner=reduce_mean, reducer=reduce_mean)
    expected, actual = feedback.sides
    numbers = [number for _, number in feedback.input]
    assert expected.result[0][1] == sum(numbers) / len(numbers) != actual.result[0][1]
    *lines, call = feedback.code.splitlines()
    variables = {"map_identity": map_identity, "reduce_mean": reduce_mean}
    exec("\n".join(lines), variables)
    assert eval(call, variables).output == actual.result
    assert feedback.earned == {"result": True, "robustness": False, "budget": False}


def test_audit_accepts_every_input_type_and_writes_no_output():
    Path("words.txt").write_text("a 1\nb 2\na 3\n")
    fs = mrlab.FileSystem()
    fs.put("words", ["a 1", "b 2", "a 3"])
    pairs = mapreduce.run(READINGS, map_identity)
    jobs = [
        ("words.txt", lambda line: [line.split()], {"output": "out"}),
        ("dfs://words", lambda line: [line.split()], {"cluster": mrlab.Cluster(dfs=fs)}),
        (pd.DataFrame(READINGS, columns=["k", "v"]), lambda row: [(row["k"], row["v"])], {}),
        (pairs, map_identity, {}),
        ([(n % 2, n) for n in range(5000)], map_identity, {}),
    ]
    for source, mapper, options in jobs:
        feedback = course.audit(source, mapper, reduce_first, **options)
        assert (feedback.mistake, len(feedback.input)) == ("value-order", 2), feedback
    assert "first 2,000 records" in str(feedback)
    assert course.audit("words.txt", lambda line: [(Path(mrlab.task().file).name, 1)], reduce_mean).passed
    assert os.listdir() == ["words.txt"]


def test_audit_preserves_caller_files_and_random_state():
    Path("log.txt").write_text("precious\n")

    def overwrite_file(record):
        Path("log.txt").write_text("gone")

    state = random.getstate()
    assert course.audit(READINGS, overwrite_file).passed
    assert Path("log.txt").read_text() == "precious\n" and random.getstate() == state


def ellipsis_stub(record): ...
def docstring_stub(record):
    """Write this."""


def raising_stub(record):
    raise NotImplementedError("your code here")


def yielding_stub(record):
    yield ...


@pytest.mark.parametrize("stub", [ellipsis_stub, docstring_stub, raising_stub, yielding_stub, ..., None])
def test_stub_is_not_started(stub):
    feedback = course.check("mean", mapper=stub, reducer=reduce_mean)
    assert (feedback.passed, feedback.mistake, feedback.status) == (False, None, "not started")


def loop_forever(number):
    while True:
        try:  # noqa: SIM105
            number += 1
        except Exception:
            pass


@pytest.mark.parametrize(
    ("function", "mistake", "expected_message"),
    [
        (loop_forever, "endless-loop", "test_checking.py, line"),
        (lambda number: time.sleep(60), "endless-loop", "was killed"),
        (lambda number: os._exit(3), "error", "status 3"),
        (lambda number: input(), "error", "EOFError"),
        (lambda number: exit(), "error", "SystemExit"),
        (lambda number: print("hello") or number, "wrong-result", "hello"),
    ],
)
def test_timeout_or_crash_is_reported_and_next_check_passes(function, mistake, expected_message):
    feedback = course.check(create_doubling_exercise(seconds=0.3), function=function)
    assert feedback.mistake == mistake and expected_message in str(feedback), feedback
    assert course.check(create_doubling_exercise(), function=lambda number: number + number).passed


def test_answer_over_memory_limit_is_stopped():
    submission = Submission.from_parts({"function": lambda number: (b"x" * 300_000_000, time.sleep(60))})
    assert (
        check_submission(create_doubling_exercise(seconds=10), submission, megabytes=200).mistake
        == "out-of-memory"
    )


def test_forbidden_call_is_detected_through_alias_but_not_by_variable_name():
    exercise, sum_alias = create_doubling_exercise(forbids=["sum", "statistics"]), sum
    assert course.check(exercise, function=lambda n: sum_alias([n, n])).mistake == "forbidden"
    assert (
        course.check(exercise, function=lambda n: 2 * __import__("statistics").mean([n])).mistake
        == "forbidden"
    )
    assert course.check(exercise, function=lambda n: exercise.reference((n,))).mistake == "forbidden"
    assert course.check(exercise, function=lambda sum: sum * 2).passed


def test_shrunk_input_satisfies_valid_predicate():
    exercise = Exercise(
        name="pairs",
        title="Pairs",
        kind=MapReduce("mapper"),
        generate=lambda rng, size: rng.sample(range(1, 99), 4 + size),
        reference=list,
        valid=lambda numbers: len(numbers) >= 4,
        budgets=[Budget.duration(1)],
    )
    assert len(course.check(exercise, mapper=lambda number: [-number]).input) == 4


def create_billing_parts(write):
    def mapper(order):
        write(mrlab.task().side_data, order)
        yield order

    return {"mapper": mapper}


def append_bill(directory, order):
    with open(directory / "bills", "a") as file:
        print(order, file=file)


def overwrite_file(directory, order):
    with open(directory / order, "w") as file:
        print(order, file=file)


@pytest.mark.parametrize(
    ("exercise", "parts", "mistake"),
    [
        ("bill-once", create_billing_parts(append_bill), "side-effect"),
        (
            "bill-once",
            create_billing_parts(lambda *arguments: mrlab.task().attempt or append_bill(*arguments)),
            "at-most-once",
        ),
        ("bill-once", create_billing_parts(overwrite_file), None),
        ("two-groups", {"mapper": lambda user: [(user, random.choice("AB"))]}, "unseeded-randomness"),
        ("two-groups", {"mapper": lambda user: [(user, "AB"[hash(user) % 2])]}, "hash-order"),
        ("two-groups", {"mapper": lambda user: [(user, "A")]}, "lopsided"),
        ("two-groups", {"mapper": lambda user: [(user, random.Random(user).choice("AB"))]}, None),
        ("backup-rule", {"speculation": lambda running, finished: running[-1]}, "needless-backup"),
        ("backup-rule", {"speculation": lambda running, finished: None if running else running}, "too-slow"),
        ("wait-or-go", {"placement": mrlab.policies.nearest_first}, "too-slow"),
        ("outlive-a-rack", {"placement": lambda nodes, *_: nodes[-1]}, "one-rack"),
        ("outlive-a-rack", {"placement": lambda nodes, *_: min(nodes)}, "uneven-nodes"),
        ("block-lines", {"reader": lambda text, start, end: text[start:end].splitlines()}, "lines-cut"),
        ("words", {"mapper": lambda line: [(word, 1) for word in line.lower().split()]}, "punctuation-kept"),
    ],
)
def test_exercise_specific_mistake_is_diagnosed(exercise, parts, mistake):
    feedback = course.check(exercise, **parts)
    assert (feedback.passed, feedback.mistake) == (mistake is None, mistake), feedback


def test_feedback_html_escapes_records():
    html = render_feedback(course.audit([("<img>", "<i>"), ("<img>", "<u>")], map_identity, reduce_first))
    assert "&lt;img&gt;" in html and not any(f"<{name}>" in html for name in ("img", "i", "u"))


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: course.check("meen", mapper=map_identity), "Did you mean 'mean'"),
        (lambda: course.check("mean", maper=map_identity), "takes no maper="),
        (lambda: course.audit(READINGS, map_identity, reduce_mean, split=2), "split= is not an option"),
        (lambda: course.audit(READINGS, map_identity, reduce_mean, splits=0), "splits must be"),
        (lambda: course.audit("gone.txt", map_identity), "gone.txt"),
        (lambda: course.quiz("shufle"), "Did you mean 'shuffle'"),
        (lambda: course.cards(99), "has no cards"),
    ],
)
def test_invalid_argument_raises_error(call, message):
    with pytest.raises(mrlab.Error, match=message):
        call()


@pytest.mark.parametrize("seed", range(20))
def test_same_records_ignores_order_and_rounding_but_detects_changes(seed):
    rng = random.Random(seed)
    records = [(rng.choice(["a", 1, None]), rng.randrange(4) / 10) for _ in range(rng.randint(1, 30))]
    jittered = [[key, value * (1 + 1e-13)] for key, value in rng.sample(records, len(records))]
    assert same_records(records, jittered)
    jittered[0][1] += 0.01
    assert not same_records(records, jittered) and not close(records, records + records)


def test_feedback_uses_stub_name_and_diagnoses_missing_return():
    def merge(segments): ...

    assert course.check("merge-segments", function=merge).summary == "Still to write: `merge`."
    assert (
        course.check("merge-segments", function=lambda segments: segments.clear()).mistake
        == "returns-nothing"
    )


def test_answer_capturing_rdd_gets_serialization_feedback():
    expected_message = dataflow.Context().parallelize(["tea"])
    feedback = course.check("rdd-word-count", program=lambda sc, lines: expected_message.map(len))
    assert feedback.mistake == "cannot-be-sent" and "`expected_message`" in str(feedback)


def test_heading_strips_title_punctuation():
    feedback = course.check(
        replace(create_doubling_exercise(), title="What is twice?"), function=lambda n: 2 * n
    )
    assert "What is twice: passed" in str(feedback) and "What is twice: passed" in render_feedback(feedback)


def test_bill_labels_job_with_app_name():
    with course.bill() as bill:
        dataflow.Context(appName="Count").range(2).collect()
        dataflow.Context().range(2).collect()
    assert list(bill.to_pandas().index) == ["0. Count: collect (dataflow)", "1. collect (dataflow)", "In all"]


def test_enter_key_submits_text_answer():
    view = next(view for view in course.quiz("shuffle").questions if hasattr(view.field, "placeholder"))
    view.field.value = "99"
    view.field._handle_custom_msg({"event": "submit"}, [])
    assert "The run gave" in view.result_label.value
