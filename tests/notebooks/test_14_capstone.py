import runpy
from pathlib import Path

import pytest

from mrlab import course
from mrlab.course.lessons import town


@pytest.fixture(scope="module")
def lesson(open_lesson):
    return open_lesson("14")


def count_correct_results(lesson, store, expected):
    return lesson.site(store, [], expected).correct_count


def test_reference_results_for_sample_match_lesson(lesson):
    assert town.friendships(lesson.sample) == [("ann", "bo"), ("ann", "flo"), ("bo", "cy"), ("cy", "flo")]
    assert town.suggestions(lesson.sample)["ann"] == [("cy", 2)]


def test_prototype_is_mostly_wrong_and_one_job_dominates_duration(lesson):
    assert count_correct_results(lesson, lesson.first_store, lesson.right) < len(lesson.right) / 10
    assert lesson.first_bill.longest.duration > lesson.first_bill.seconds * 0.75
    (lost,) = [
        event for run in lesson.first_bill.runs for event in run.trace if event.kind in ("fail", "kill")
    ]
    assert (lost.kind, lost.attempt) == ("kill", 1)


def test_celebrity_connects_most_members_at_quadratic_cost(lesson):
    assert len(lesson.near["with zia"]) > 150 * 0.75 and len(lesson.near["without"]) < 15
    small, large, spread = lesson.growth.itertuples()
    assert round(large.bytes / small.bytes) == 4 and spread.seconds > large.seconds * 0.7


def test_faults_increase_duration_and_preserve_output(lesson):
    assert dict(lesson.storm_store.snapshot()) == dict(lesson.calm_store.snapshot())
    assert all(run.trace.select("kill") for run in lesson.storm_bill.runs)
    assert lesson.storm_bill.seconds > lesson.calm_bill.seconds


def test_tuesday_release_is_built_but_not_served(lesson):
    assert lesson.report.ran == ["friendships", "suggestions"]
    assert (lesson.live.version, lesson.live.versions) == (1, [1, 2])


def test_budget_in_prose_matches_exercise(lesson):
    shuffled, seconds = course.exercise("capstone").budgets
    assert lesson.has_text(f"{shuffled.limit:,} shuffled bytes and {seconds.limit} virtual seconds")
    assert lesson.has_text(f"a town of {shuffled.size} under faults")


def test_solutions_produce_expected_tables_at_lower_cost(lesson, monkeypatch):
    """Must run last, because it mutates the lesson's variables."""
    prototype = lesson.first_bill
    monkeypatch.setattr(course, "check", lambda name, **parts: None)
    solution = runpy.run_path(
        str(Path(__file__).parents[2] / "solutions/14_capstone.py"), run_name="__main__"
    )
    lesson.variables |= {
        name: solution[name] for name in ("read_event", "still_friends", "mutual_friends", "launch")
    }
    lesson.run_cells("first-night", "growth", "week", "opening")
    assert dict(lesson.first_store.snapshot()) == lesson.right
    assert dict(lesson.opened.snapshot()) == town.suggestions_at_launch(lesson.logs) != lesson.right
    assert lesson.first_bill.seconds < prototype.seconds / 3
    assert round(lesson.growth.bytes[1] / lesson.growth.bytes[0]) == 2 and lesson.live.version == 1
