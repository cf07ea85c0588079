import random
import tracemalloc
from collections import Counter, defaultdict
from operator import add, itemgetter

import pytest

from mrlab import Cluster
from mrlab.dataflow import Context


def generate_pairs(seed, size):
    rng = random.Random(seed)
    return [(0 if rng.random() < 0.3 else rng.randrange(-200, 200), number) for number in range(size)]


def get_spill_events(sc):
    return sc.last_run.trace.select("spill")  # only a shuffle's consumer writes these


@pytest.fixture(params=[{}, {"pipelined": True, "batch_size": 50}], ids=["blocking", "pipelined"])
def sc(request):
    return Context("local[2]", buffer_size=6000, cluster=Cluster(executor="inline"), **request.param)


def test_group_by_key_spills(sc):
    records, expected = generate_pairs(1, 1500), defaultdict(list)
    for key, value in records:
        expected[key].append(value)
    groups = sc.parallelize(records).groupByKey().mapValues(lambda vs: (len(vs), sorted(vs), sum(vs)))
    assert groups.collectAsMap() == {key: (len(vs), vs, sum(vs)) for key, vs in expected.items()}
    assert len(get_spill_events(sc)) > 4 and sc.last_run.trace.select("spool")


def test_join_spills(sc):
    left, right = generate_pairs(2, 600), [(key, str(key)) for key in [*range(-100, 300), 0, 0]]
    expected = Counter((k, (a, b)) for k, a in left for other, b in right if k == other)
    expected.update((k, (a, None)) for k, a in left if k < -100)
    assert Counter(sc.parallelize(left).leftOuterJoin(sc.parallelize(right), 2).collect()) == expected
    assert len(get_spill_events(sc)) > 4


@pytest.mark.parametrize("ascending", [True, False])
def test_spilling_sort_is_stable(ascending):
    sc, records = Context("local[3]", buffer_size=4000), generate_pairs(3, 2000)
    result = sc.parallelize(records).sortByKey(ascending, keyfunc=abs).glom().collect()
    assert [pair for part in result for pair in part] == sorted(
        records, key=lambda pair: abs(pair[0]), reverse=not ascending
    )
    assert max(map(len, result)) < 900
    assert len(get_spill_events(sc)) > 20 and any(
        not e.detail["final"] for e in sc.last_run.trace.select("merge")
    )


def test_spilled_combiners_merge_in_order():
    sc, records = Context("local[2]", buffer_size=5000), generate_pairs(4, 1500)
    totals = sc.parallelize(records).mapValues(lambda n: [n]).reduceByKey(add).collect()
    assert [(key, n) for key, ns in sorted(totals) for n in ns] == sorted(records, key=itemgetter(0))
    assert get_spill_events(sc)


@pytest.mark.parametrize("buffer_size", [200, 10**8])
def test_equal_keys_are_grouped_and_mixed_types_are_sortable(buffer_size):
    sc = Context("local[3]", buffer_size=buffer_size)
    keys = sc.parallelize([1, "a", 1.0, None, True, (1, "x"), (1.0, "x"), frozenset("ab"), frozenset("ba")])
    counts = keys.groupBy(lambda key: key).mapValues(len).collectAsMap()
    assert counts == {1: 3, "a": 1, None: 1, (1, "x"): 2, frozenset("ab"): 2}
    mixed = sc.parallelize(["b", 2, None, "a", 1.5] * 3).sortBy(lambda key: key, ascending=False).collect()
    assert mixed[::3] == ["b", "a", 2, 1.5, None]


@pytest.mark.parametrize(
    "program",
    [
        lambda rdd: rdd.map(lambda pair: (0, pair[1])).groupByKey().mapValues(len).values().sum(),
        lambda rdd: rdd.sortByKey(numPartitions=1).count(),
        lambda rdd: rdd.join(rdd.context.range(100).keyBy(int)).count(),
    ],
    ids=["one hot key", "sort", "join"],
)
def test_peak_memory_is_bounded_by_buffer_size(program):
    sc = Context("local", buffer_size=500_000, cluster=Cluster(executor="inline"))
    forty_megabytes = sc.range(5000).map(lambda n: (n % 100, str(n).rjust(8000)))
    tracemalloc.start()
    try:
        assert program(forty_megabytes) == 5000
        assert tracemalloc.get_traced_memory()[1] < 10_000_000
    finally:
        tracemalloc.stop()
