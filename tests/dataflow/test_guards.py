"""Programs that would never end, or would silently lose records, raise an error."""

from itertools import batched, count, islice, repeat
from operator import add

import pytest

import mrlab
from mrlab import Cluster
from mrlab.dataflow import Context, SparkConf


def create_context(**options):
    return Context("local[2]", cluster=Cluster(executor="inline"), **options)


@pytest.fixture
def low_limits(monkeypatch):
    monkeypatch.setattr("mrlab.runtime.task_context.MAX_YIELDS", 10_000)
    monkeypatch.setattr("mrlab.dataflow.sources.MAX_ITEMS", 10_000)


ENDLESS_RDDS = {
    "flatMap": lambda sc: sc.range(2).flatMap(lambda _: count()),
    "flatMapValues": lambda sc: sc.range(2).keyBy(int).flatMapValues(lambda _: count()).values(),
    "mapPartitions": lambda sc: sc.range(2).mapPartitions(lambda _: count()),
    "after a shuffle": lambda sc: sc.range(2).repartition(2).flatMap(repeat),
    "huge range": lambda sc: sc.range(10**12),
}
ACTIONS = {
    "count": lambda rdd, _: rdd.count(),
    "reduce": lambda rdd, _: rdd.reduce(add),
    "collect": lambda rdd, _: rdd.collect(),
    "save": lambda rdd, path: rdd.saveAsTextFile(path),
    "reduceByKey": lambda rdd, _: rdd.keyBy(bool).reduceByKey(max).take(1),
    "filter": lambda rdd, _: rdd.filter(lambda number: number < 0).first(),
    "glom": lambda rdd, _: rdd.glom().count(),
    "cache": lambda rdd, _: rdd.cache().first(),
}


@pytest.mark.parametrize("action", ACTIONS)
@pytest.mark.parametrize("source", ENDLESS_RDDS)
def test_unbounded_job_is_stopped(source, action, low_limits, tmp_path):
    with pytest.raises(mrlab.JobFailed, match=r"may never end|range has 1,000,000,000,000 numbers"):
        ACTIONS[action](ENDLESS_RDDS[source](create_context()), tmp_path / "output")
    assert not list(tmp_path.iterdir())


def test_endless_foreach_partition_is_stopped(low_limits):
    with pytest.raises(mrlab.JobFailed, match="may never end"):
        create_context().range(2).foreachPartition(lambda _: count())


def test_take_reads_a_prefix_of_an_unbounded_rdd():
    assert ENDLESS_RDDS["flatMap"](create_context()).take(3) == [0, 1, 2]
    assert ENDLESS_RDDS["huge range"](create_context()).take(3) == [0, 1, 2]


def test_expansion_limit_applies_to_each_input_record(low_limits):
    sc = create_context()
    assert sc.range(20).repartition(1).flatMap(lambda _: range(9000)).count() == 180_000
    assert sc.range(100_000).mapPartitions(sorted).count() == 100_000


@pytest.mark.parametrize("partition_count", [1, 50])
def test_max_result_size_limits_only_what_the_driver_holds(partition_count):
    sc = create_context(conf=SparkConf().set("spark.driver.maxResultSize", "10k"))
    numbers = sc.range(20_000, numSlices=partition_count)
    with pytest.raises(mrlab.Error, match="maxResultSize"):
        numbers.collect()
    assert sum(numbers.toLocalIterator()) == numbers.sum() == sum(range(20_000))


def compute_mean_in_two_passes(records):
    record_count = sum(1 for _ in records)
    yield sum(records) / record_count


@pytest.mark.parametrize(
    "action",
    [
        lambda rdd, function: rdd.mapPartitions(function).collect(),
        lambda rdd, function: rdd.mapPartitionsWithIndex(lambda _, records: function(records)).collect(),
        lambda rdd, function: rdd.foreachPartition(function),
        lambda rdd, function: rdd.context.runJob(rdd, function),
    ],
)
def test_second_pass_over_a_partition_is_an_error(action):
    with pytest.raises(mrlab.JobFailed, match="second pass over the partition"):
        action(create_context().parallelize([4, 6], 1), compute_mean_in_two_passes)


def skip_header(records):
    next(records, None)
    yield from records


def sum_slices(records):
    while batch := list(islice(records, 2)):
        yield sum(batch)


@pytest.mark.parametrize("record_count", [0, 1, 4, 5])
@pytest.mark.parametrize("function", [skip_header, sum_slices, lambda records: batched(records, 2), iter])  # noqa: B911
def test_single_pass_matches_plain_python(function, record_count):
    actual = create_context().range(record_count, numSlices=1).mapPartitions(function).collect()
    assert actual == list(function(iter(range(record_count))))


def yield_or_return(value):
    if value == "never":
        yield value
    return [value]


@pytest.mark.parametrize("operator", ["flatMap", "flatMapValues", "mapPartitions"])
@pytest.mark.parametrize("function", [yield_or_return, lambda value: yield_or_return(value)])
def test_return_value_of_a_generator_is_an_error(operator, function):
    with pytest.raises(mrlab.JobFailed, match=f"yield_or_return in {operator} is a generator"):
        getattr(create_context().parallelize([(1, 2)]), operator)(function).collect()


def test_generator_may_return_early_without_records():
    def keep_odd(number):
        if number % 2 == 0:
            return []
        yield number

    assert create_context().range(4).flatMap(keep_odd).collect() == [1, 3]
