"""However the buffer holds its pairs, the job gives what a dictionary of lists gives."""

import random
from collections import defaultdict

import pytest

from mrlab import Cluster, Error, mapreduce
from mrlab.serialization.record_serializer import RecordSerializer
from mrlab.shuffle.buffer import DUPLICATE_SAMPLE_PAIRS, MapOutputBuffer
from mrlab.shuffle.buffer_storage import CollectionRules, CountingBuffer, GroupingBuffer, PairBuffer

INLINE = Cluster(executor="inline")
DISTINCT = [(f"key {i * 7919 % 10_007}", i) for i in range(10_000)]


def return_unchanged(pair):
    yield pair


def make_unique_pairs(key, values):
    yield key, list(values)


@pytest.mark.parametrize(
    ("pairs", "must_group", "storage_type"),
    [
        ([(i % 50, 1) for i in range(10_000)], False, CountingBuffer),
        ([(i % 50, i) for i in range(10_000)], False, GroupingBuffer),
        (DISTINCT, False, PairBuffer),
        (DISTINCT, True, GroupingBuffer),
    ],
)
def test_each_pattern_selects_its_storage(pairs, must_group, storage_type):
    buffer, last_used = (
        MapOutputBuffer(1e9, 1e9, CollectionRules(RecordSerializer()), 0, print, must_group),
        [],
    )

    def fill_buffer():
        yield from pairs
        last_used.append(type(buffer.storage))

    buffer.collect_pairs(fill_buffer())
    assert last_used == [storage_type]
    assert sorted(buffer.drain_groups().iter_pairs()) == sorted(pairs)


@pytest.mark.parametrize("seed", range(6))
def test_a_pattern_that_breaks_late_loses_nothing(seed):
    generator = random.Random(seed)
    start = [DISTINCT, [(key, None) for key, _ in DISTINCT], [(i % 9, 1) for i in range(10_000)]][seed % 3]
    keys = [1, 1.0, True, None, ("a", 1), "key 5", "key 6", 2.5]
    pairs = (
        start + [(generator.choice(keys), generator.choice([1, [seed], "x", i])) for i in range(3000)] + start
    )
    expected = defaultdict(list)
    for key, value in pairs:
        expected[key].append(value)
    options = {"buffer_records": generator.choice([9000, 12_000]), "merge_factor": 2} if seed > 2 else {}
    run = mapreduce.run(
        pairs, return_unchanged, make_unique_pairs, splits=1, value_order="map", cluster=INLINE, **options
    )
    assert dict(run.output) == expected
    assert run.counters["REDUCE_INPUT_GROUPS"] == len(run.output) == len(expected)
    assert run.counters["MAP_OUTPUT_RECORDS"] == run.counters["REDUCE_INPUT_RECORDS"] == len(pairs)


def test_values_of_distinct_keys_are_captured():
    def yield_reused_list(count):
        box = [0]
        for box[0] in range(count):
            yield box[0], box

    run = mapreduce.run([10_000], yield_reused_list, reducers=1, cluster=INLINE)
    assert list(run.output) == [(i, [i]) for i in range(10_000)]


@pytest.mark.parametrize("repeats", [True, False])
@pytest.mark.parametrize(
    ("odd", "complaint"),
    [("ab", "must yield"), ((1, 2, 3), "must yield"), ({"a", "b"}, "must yield"), (([1], "b"), "be a key")],
)
def test_invalid_pair_after_the_sample_is_reported_with_its_record(repeats, odd, complaint):
    def mapper(number):
        yield odd if number == DUPLICATE_SAMPLE_PAIRS + 1500 else (number % 5 if repeats else number, "b")

    with pytest.raises(Error, match=complaint) as refusal:
        mapreduce.run(list(range(10_000)), mapper, make_unique_pairs, splits=1, cluster=INLINE)
    assert str(DUPLICATE_SAMPLE_PAIRS + 1500) in str(refusal.value)
