import pytest


@pytest.fixture(scope="module")
def lesson(open_lesson):
    return open_lesson("10")


def test_only_lost_partition_lineage_is_recomputed(lesson):
    assert [(name, partition) for name, _, partition in lesson.recovered.computed(again=True)] == [
        ("range", 2),
        ("map", 2),
        ("map", 2),
    ]
    assert {partition for _, _, partition in lesson.crashed.computed(again=True)} == {1}


def test_later_checkpoint_shortens_recovery_and_every_checkpoint_adds_time(lesson):
    table = lesson.checkpoints
    assert table["partitions recomputed"].is_monotonic_decreasing and table["partitions recomputed"].is_unique
    assert (table["seconds, with no fault"].iloc[1:] > table["seconds, with no fault"]["never"]).all()


def test_crash_corrupts_nondeterministic_groups_unless_recomputation_cascades(lesson):
    no_errors = {"missing": [], "twice": []}
    assert lesson.audit(lesson.fair) == lesson.audit(lesson.repaired) == no_errors
    assert all(lesson.audit(lesson.corrupt).values())
    assert lesson.has_text("Group 0 came from the first rolls, and group 2 from the second")
    assert (
        lesson.corrupt.parts[0] == lesson.fair.parts[0]
        and lesson.corrupt.parts[2] == lesson.repaired.parts[2]
    )
    assert lesson.has_text("Consistent, but different, and slower")
    assert lesson.repaired.output != lesson.fair.output and lesson.repaired.duration > lesson.fair.duration


def test_recomputed_partition_increments_accumulator_again(lesson):
    assert lesson.has_text("Ten.") and lesson.calls.value == 10


def test_each_nondeterminism_source_varies_and_each_fix_is_deterministic(lesson):
    assert lesson.has_text("Every second one") and list(lesson.second_runs["same"]) == [False, True] * 3
    unsorted, in_order = zip(*(line.split("sorted:") for line in lesson.orders), strict=True)
    assert len({order.split(",")[0] for order in unsorted}) > 1 and len(set(in_order)) == 1
