import pickle

from mrlab.runtime.spillable_list import SpillableList


def test_list_spills_above_capacity_and_preserves_order_on_every_pass(context):
    spill_counts = []
    records = SpillableList(context, capacity=3, on_spill=lambda count, size: spill_counts.append(count))
    for number in range(10):
        records.extend([number], size=1)
    assert spill_counts == [4, 4]
    assert len(records) == 10
    assert list(records) == list(records) == pickle.loads(pickle.dumps(records)) == list(range(10))


def test_lists_of_one_attempt_spill_to_separate_files(context):
    values = [letter * 100_000 for letter in "ab"]
    lists = [SpillableList(context, capacity=0) for _ in values]
    for records, value in zip(lists, values, strict=True):
        records.extend([value], size=1)
    assert [list(records) for records in lists] == [[value] for value in values]
