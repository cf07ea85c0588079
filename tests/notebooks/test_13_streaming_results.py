import pytest


@pytest.fixture(scope="module")
def lesson(open_lesson):
    return open_lesson("13")


def test_first_message_is_delivered_before_aggregation(lesson):
    kinds = [(event.kind, event.detail.get("operator")) for event in lesson.job.trace]
    assert kinds.index(("deliver", None)) < kinds.index(("operator", "reduceByKey"))


def test_copy_counts_and_growth_exponents_match_lesson(lesson):
    assert lesson.bins[1] == lesson.bins[100] == lesson.bins[None]
    assert lesson.has_text("1,000, then 5,500, then 500,500")
    assert list(lesson.copies.loc[1000]) == [1000, 5500, 500_500, 1000]
    assert list(lesson.exponents["copies"]) == pytest.approx([2, 2, 1], abs=0.05)


def test_stream_sends_five_messages_and_only_sum_can_reduce_own_output(lesson):
    assert lesson.has_text("Five.") and len(lesson.messages_of([lesson.words, lesson.counts], 3)) == 5
    assert [lesson.reduce_phase(function, [1] * 7) for function in (sum, len)] == [[7], [2]]
