import copy
import datetime as dt
import random
from collections import Counter, deque, namedtuple
from decimal import Decimal
from fractions import Fraction

import pytest

from mrlab import dataflow, mapreduce
from mrlab.serialization.record_serializer import RecordSerializer

ATOMS = [1, 2.5, "a", b"b", None, True, Decimal("1.5"), dt.date(2020, 1, 2), ()]


def generate_value(rng, depth, hashable=False):
    if not depth:
        return rng.choice(ATOMS)
    kind = rng.choice([tuple, frozenset] if hashable else [tuple, frozenset, list, deque, set, Counter])
    needs_hashable_items = hashable or kind in (frozenset, set, Counter)
    return kind(
        generate_value(rng, rng.randrange(depth), needs_hashable_items) for _ in range(rng.randrange(4))
    )


@pytest.mark.parametrize("seed", range(10))
def test_nested_containers_round_trip(seed):
    rng = random.Random(seed)
    records = [generate_value(rng, 4) for _ in range(300)]
    assert RecordSerializer().loads(RecordSerializer().dumps(records)) == records


def test_many_frozensets_can_be_records_keys_and_values():
    pairs = [(frozenset([i % 200, "x"]), frozenset([i])) for i in range(400)]
    expected = {frozenset([i, "x"]): frozenset([i, i + 200]) for i in range(200)}
    run = mapreduce.run(pairs, lambda pair: [pair], lambda key, sets: [(key, frozenset().union(*sets))])
    assert dict(run.output) == expected
    assert dataflow.Context().parallelize(pairs).reduceByKey(lambda a, b: a | b).collectAsMap() == expected


def test_class_name_is_serialized_once_per_batch():
    visit, serializer = namedtuple("Visit", "day price"), RecordSerializer(learning=True)
    visits = [visit(dt.date(2020, 1, 1 + i % 28), Decimal(i)) for i in range(1000)]
    data = serializer.dumps([*visits, *(Fraction(1, i) for i in range(1, 1000))])
    assert [data.count(name) for name in (b"Visit", b"Decimal", b"Fraction")] == [1, 1, 1]
    assert serializer.loads(data)[:1000] == visits
    assert type(serializer.loads(data)[999]) is visit
    assert len(serializer.dumps([visits[28]] * 100)) == len(
        serializer.dumps([copy.deepcopy(visits[28]) for _ in range(100)])
    )
