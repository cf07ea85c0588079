from collections import Counter

import pytest


@pytest.fixture(scope="module")
def lesson(open_lesson):
    return open_lesson("06")


def test_streaming_reducer_requires_secondary_sort(lesson):
    expected = [("/games", 19), ("/music", 19), ("/news", 47), ("/news", 61)]
    assert sorted(lesson.tagged.output) == sorted(lesson.ordered.output) == expected
    assert lesson.has_text("It lost every click") and lesson.hopeful.output == []
    assert set(lesson.parted.output) < set(expected)


def test_duplicate_keys_produce_cross_product(lesson):
    assert lesson.sizes == {"inner": 6, "left": 7, "right": 7, "full": 8}


def test_age_distribution_is_similar_across_pages(lesson):
    views = lesson.by_age.sum(axis=1)
    distance = (lesson.by_age["under 40"] / views - lesson.by_age["under 40"].sum() / views.sum()).abs()
    assert views.sum() == 5000 and distance.max() < 0.05


def test_sessions_and_top_k_match_lesson(lesson):
    assert sorted((user, len(visit)) for user, visit in lesson.visits) == [("ann", 2), ("ann", 2), ("bo", 2)]
    assert (len(lesson.counts.output), lesson.top.counters["REDUCE_INPUT_RECORDS"]) == (300, 12)
    assert lesson.top.output == lesson.ranking.output[:3]


def test_funnel_counts_decrease_and_differ_between_variants(lesson):
    a, b = lesson.funnels.to_numpy().tolist()
    assert a != b and a[0] > a[1] > a[2] > 0 and b[0] > b[1] > b[2] > 0


def test_two_jobs_find_top_five_pages(lesson):
    expected = Counter(line.split()[6] for line in lesson.access_log).most_common(5)
    assert [(page, -count) for count, page in lesson.ranked.output[:5]] == expected


def test_workflow_runs_steps_described_in_lesson(lesson):
    assert lesson.after_edit.ran == ["views", "sections"]
    states = lesson.outcome.states
    assert (len(lesson.outcome.ran), states["statuses"], states["errors"]) == (3, "failed", "waiting")
    assert lesson.after_mending.ran == ["statuses", "errors"]
    first, bad, rolled_back = lesson.totals.values()
    assert first == rolled_back == 500 > bad > 0
