from statistics import median

import pytest

import mrlab


@pytest.fixture(scope="module")
def lesson(open_lesson):
    return open_lesson("05")


def test_speculation_mitigates_straggler(lesson):
    assert lesson.has_text("Nearly four times as long")
    assert 3.5 < lesson.slowed.duration / lesson.healthy.duration < 4
    assert [e.task for e in lesson.slowed.trace.select("start") if e.node == 2 and e.stage == "map"] == [
        "map-2"
    ]
    assert lesson.rescued.duration < lesson.slowed.duration / 2
    assert "slow node" in lesson.rescued.explain() and "hot key" not in lesson.rescued.explain()


def test_speculation_does_not_mitigate_hot_key(lesson):
    run = lesson.hot_with_backups
    assert len(run.trace.select("speculation")) == 1
    assert run.duration == lesson.hot.duration
    assert "hot key" in run.explain() and "slow node" not in run.explain()
    assert lesson.combined.output == run.output and lesson.combined.duration < 0.7 * run.duration


def test_crash_loses_both_completed_maps_on_node(lesson):
    assert [(e.task, e.node) for e in lesson.crashed.trace.select("lose")] == [("map-1", 1), ("map-6", 1)]
    assert lesson.crashed.output == lesson.healthy.output


def test_bad_record_fails_four_attempts_unless_skipped(lesson, capsys):
    lesson.run_cells("bug")
    assert "failed 4 attempts" in capsys.readouterr().out
    assert lesson.tolerant.output == [("total", 9 + 10 + 14)]


def test_billing_shows_at_least_once_at_most_once_and_exactly_once(lesson):
    bills = ["".join(bill_list) for bill_list in (lesson.eager_bills, lesson.cautious_bills, lesson.billed)]
    assert bills == ["abcdeeffgh", "abcdef", "abcdefgh"]


def test_output_directory_is_committed_atomically(lesson, capsys):
    lesson.run_cells("commit")
    committed_files = "['_SUCCESS', 'part-r-00000', 'part-r-00001']"
    printed = [line.split(maxsplit=1) for line in capsys.readouterr().out.splitlines()]
    assert printed == [["JobFailed", "[]"], ["succeeded", committed_files], ["OutputError", committed_files]]


def test_only_retried_task_draws_different_random_values(lesson):
    pairs = zip(lesson.calm.parts, lesson.retried.parts, strict=True)
    assert [before == after for before, after in pairs] == [True, False]


def test_killed_process_leaves_output_correct(lesson):
    assert lesson.wall_output == lesson.orders
    assert any(bill.startswith("h") and bill.endswith("attempt 1") for bill in lesson.signed_bills)


def test_hundred_task_jobs_are_usually_preempted_with_little_waste(lesson):
    assert 0.5 < (lesson.trials.preemptions > 0).mean() < 0.65
    assert not lesson.trials.failed.any()
    assert lesson.has_text("under 1% of the work") and lesson.trials.wasted.mean() < 0.01 * 100 * 600


def test_overcommitment_raises_utilisation_and_preemptions_and_reduces_duration(lesson):
    assert (
        len(lesson.fenced.trace.select("preemption")) == 0 < len(lesson.borrowing.trace.select("preemption"))
    )
    assert lesson.borrowing.duration < lesson.fenced.duration
    assert lesson.averages.utilisation.is_monotonic_increasing
    assert lesson.averages.preemptions.is_monotonic_increasing


def test_median_threshold_solution_meets_speculation_budget(lesson):
    def my_speculation(running, finished):
        return next((attempt for attempt in running if attempt.elapsed > 1.5 * median(finished)), None)

    assert lesson.scores["healthy", "yours"]["wasted"] > 0
    lesson.submit_answer("build", my_speculation)
    assert lesson.scores["healthy", "yours"]["wasted"] == 0
    assert lesson.scores["slow node", "yours"]["seconds"] < 35


def test_idempotent_solution_bills_once_under_chaos(lesson):
    def send_bill_once(order):
        (mrlab.task().side_data / order).write_text(order)
        yield order

    assert any(ledger != lesson.orders for ledger in lesson.ledgers)
    lesson.submit_answer("new-problem", send_bill_once)
    assert lesson.ledgers == [lesson.orders] * 10
