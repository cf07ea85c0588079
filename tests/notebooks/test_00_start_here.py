from collections import Counter

import pytest

from mrlab import faults


@pytest.fixture(scope="module")
def lesson(open_lesson, book_file_name):
    return open_lesson("00")


def test_book_word_counts_match_counter(lesson, book_file_name):
    assert lesson.book.name == book_file_name
    assert dict(lesson.big_run.output) == Counter(lesson.book.read_text(encoding="utf-8-sig").split())


def test_crash_increases_duration_and_preserves_output(lesson):
    first, again = lesson.crashed.trace.select("start", task="map-1")
    assert first.node == 1 != again.node
    assert lesson.crashed.output == lesson.run.output
    assert lesson.crashed.duration > lesson.run.duration


def test_crash_after_last_fetch_can_leave_duration_unchanged(lesson):
    fetched = lesson.run.trace.select("shuffle")[-1].time
    assert lesson.run.what_if(faults.Crash(node=0, at=fetched + 0.01)).duration == lesson.run.duration


def test_reducers_get_balanced_keys_and_unbalanced_pairs(lesson):
    keys = [len(part) for part in lesson.big_run.parts]
    pairs = [sum(count for _, count in part) for part in lesson.big_run.parts]
    assert max(keys) / min(keys) < 1.1 < max(pairs) / min(pairs)
