import threading
from operator import add

import pandas
import pytest

import mrlab
from mrlab.dataflow import Context, SparkSession, StorageLevel

SC = Context("local[2]")


def count_with_global_context(record):
    return SC.range(record).count()


def get_error_message(program, sc):
    with pytest.raises(mrlab.Error) as caught:
        program(sc)
    return str(caught.value)


def test_rdd_or_context_inside_task_raises_error():
    sc = Context()
    other = sc.range(3)
    message = get_error_message(lambda sc: sc.range(3).map(lambda n: other.count()).collect(), sc)
    assert "uses an RDD inside a task" in message and "map(lambda n: other.count())" in message
    message = get_error_message(lambda sc: sc.range(3).map(lambda n: sc.range(n)).cache(), sc)
    assert "uses the context inside a task" in message and "sc.range(n)).cache()" in message
    message = get_error_message(lambda sc: sc.range(3).map(count_with_global_context).collect(), sc)
    assert "uses the context inside a task" in message and "count_with_global_context" in message
    message = get_error_message(lambda sc: sc.range(3).map(lambda n: Context.getOrCreate()).collect(), sc)
    assert "inside a task" in message and "getOrCreate" in message
    assert "RDD" in get_error_message(lambda sc: sc.parallelize([other]), sc)
    assert other.sum() == 3


KEYED_OPERATORS = {
    "reduceByKey": lambda rdd: rdd.reduceByKey(add).collect(),
    "groupByKey": lambda rdd: rdd.groupByKey().collect(),
    "join": lambda rdd: rdd.join(rdd).collect(),
    "broadcastJoin": lambda rdd: rdd.broadcastJoin(rdd).collect(),
    "sortByKey": lambda rdd: rdd.sortByKey().collect(),
    "partitionBy": lambda rdd: rdd.partitionBy(2).collect(),
    "mapValues": lambda rdd: rdd.mapValues(str).collect(),
    "keys": lambda rdd: rdd.keys().collect(),
    "countByKey": lambda rdd: rdd.countByKey(),
    "collectAsMap": lambda rdd: rdd.collectAsMap(),
    "lookup": lambda rdd: rdd.lookup(1),
}


UNPACKING_OPERATORS = ["reduceByKey", "groupByKey", "partitionBy", "collectAsMap"]


@pytest.mark.parametrize(
    ("name", "record"),
    [
        *((name, record) for name in KEYED_OPERATORS for record in (7, "ox", ())),
        *((name, (1, 2, 3)) for name in UNPACKING_OPERATORS),
    ],
    ids=repr,
)
def test_keyed_operator_on_non_pair_raises_error(name, record):
    message = get_error_message(
        lambda sc: KEYED_OPERATORS[name](sc.parallelize([(1, 2), [1, 2], record])), Context("local[2]")
    )
    assert message.startswith(f"{name} needs (key, value) pairs, but it was given {record!r}.")
    assert f"rdd.{name}(" in message.partition("Your code:")[2]


@pytest.mark.parametrize(
    ("program", "expected_text"),
    [
        (lambda sc: sc.range(5).filter(lambda n: n > 9).reduce(add), "reduce needs at least one record"),
        (lambda sc: sc.emptyRDD().first(), "first needs at least one record"),
        (lambda sc: sc.emptyRDD().max(), "max needs at least one record"),
        (lambda sc: sc.range(1).saveAsTextFile("."), "exists already"),
        (lambda sc: sc.textFile("no such file"), "No file matches"),
        (lambda sc: sc.range(3).keyBy(str).map(lambda k, v: v), "with one argument, not (k, v)"),
        (lambda sc: sc.range(3).keyBy(str).reduceByKey(lambda values: 0), "with two arguments"),
        (lambda sc: sc.range(3).map(5), "takes a function, not 5"),
        (lambda sc: sc.range(3).keyBy(lambda n: [n]).groupByKey().count(), "Try tuple(key)"),
        (lambda sc: sc.range(3).map(lambda n: [n]).distinct().count(), "Try tuple(key)"),
        (lambda sc: sc.range(3).map(lambda n: next(iter(()))).collect(), "StopIteration"),
        (lambda sc: sc.range(3).mapPartitions(sum).collect(), "not an iterable"),
        (lambda sc: sc.parallelize(["1", "x"]).map(int).collect(), "Its input:  'x'"),
        (lambda sc: sc.range(3).flatMap(lambda n: None).collect(), "not iterable"),
        (lambda sc: sc.parallelize([(1, 1), (1, "x")], 1).reduceByKey(add).collect(), "unsupported operand"),
        (lambda sc: sc.range(4).zip(sc.range(5)).collect(), "same number of records"),
        (lambda sc: sc.range(3).union([1]), "needs another RDD"),
        (lambda sc: sc.range(3).union(Context().range(3)), "another context"),
        (lambda sc: list(sc.range(3)), "An RDD is evaluated lazily"),
        (lambda sc: sc.range(3).checkpoint(), "setCheckpointDir"),
        (lambda sc: sc.range(3).cache().persist(StorageLevel.DISK_ONLY), "unpersist"),
        (lambda sc: sc.range(3).toDF(), "does not support RDD.toDF"),
        (lambda sc: SparkSession(sc).read, "does not support SparkSession.read"),
        (lambda sc: sc.range(1, numSlices=4000).repartition(4000).count(), "too many fetches"),
        (lambda sc: Context("yarn"), "does not support the master"),
        (lambda sc: sc.range(3).map(lambda n, lock=threading.Lock(): n).count(), "mapPartitions"),  # noqa: B008
        (lambda sc: sc.range(3).map(lambda n, total=sc.accumulator(0): total.value).count(), "cannot read"),  # noqa: B008
        (lambda sc: sc.stop() or sc.range(3), "has been stopped"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_usage_error_reports_call_site(program, expected_text):
    message = get_error_message(program, Context("local[2]"))
    assert expected_text in message
    assert f"test_errors.py, line {program.__code__.co_firstlineno}:" in message


def test_reduce_of_empty_rdd_raises_value_error():
    with pytest.raises(ValueError, match="empty"):
        Context().parallelize([]).reduce(add)


def test_existing_output_is_preserved_and_failed_job_commits_nothing(tmp_path):
    sc = Context("local[2]")
    sc.range(2).saveAsTextFile(tmp_path / "out")
    assert "exists already" in get_error_message(lambda sc: sc.range(9).saveAsTextFile(tmp_path / "out"), sc)
    assert (tmp_path / "out" / "part-00001").read_text() == "1\n"
    get_error_message(lambda sc: sc.range(4).map(lambda n: 1 / (n - 3)).saveAsTextFile(tmp_path / "new"), sc)
    assert [path.name for path in tmp_path.iterdir()] == ["out"] and sc.last_run.failure


def test_changed_or_corrupt_input_file_raises_error(tmp_path):
    sc, path = Context(), tmp_path / "lines"
    path.write_text("a\nb\n")
    lines = sc.textFile(path)
    path.write_text("longer\n" * 3)
    assert "has changed" in get_error_message(lambda _: lines.count(), sc)
    assert "was not written by" in get_error_message(lambda sc: sc.pickleFile(path).count(), sc)
    sc.range(99, numSlices=1).saveAsPickleFile(tmp_path / "saved")
    part = tmp_path / "saved" / "part-00000"
    part.write_bytes(part.read_bytes()[:-3])
    assert "is damaged" in get_error_message(lambda sc: sc.pickleFile(part).count(), sc)


def test_exponentially_growing_plan_is_rejected():
    rdd = Context("local").range(1).keyBy(int).partitionBy(1)
    for _ in range(40):
        rdd = rdd + rdd
    assert "try cache()" in get_error_message(lambda _: rdd.count(), None)


def create_lines(sc):
    return sc.parallelize(["to be or", "not to be"])


def create_pairs(sc):
    return create_lines(sc).flatMap(str.split).map(lambda word: (word, 1))


@pytest.mark.parametrize(
    ("program", "expected_hint"),
    [
        (
            lambda sc: create_lines(sc).map(str.split).keyBy(list).reduceByKey(add).count(),
            "flatMap instead of map",
        ),
        (lambda sc: create_lines(sc).map(str.split).countByValue(), "flatMap instead of map"),
        (
            lambda sc: create_lines(sc).map(str.split).map(lambda w: w.lower()).count(),
            "flatMap instead of map",
        ),
        (lambda sc: create_lines(sc).map(lambda line: (w for w in line)).collect(), "flatMap instead of map"),
        (lambda sc: create_lines(sc).map(enumerate).groupByKey().count(), "flatMap instead of map"),
        (lambda sc: create_lines(sc).flatMap(len).count(), "try map"),
        (
            lambda sc: create_lines(sc).map(lambda line: None).reduceByKey(add).count(),
            "has a return statement",
        ),
        (lambda sc: create_pairs(sc).map(add), "with one argument, not as add expects"),
        (lambda sc: create_pairs(sc).mapValues(lambda k, v: v), "only the value"),
        (lambda sc: create_pairs(sc).top(1, key=lambda k, v: v), "A pair is one record"),
        (lambda sc: create_pairs(sc).reduceByKey(sum), "groupByKey().mapValues"),
        (lambda sc: create_pairs(sc).reduceByKey(lambda a, b: a[1] + b[1]).count(), "with no key"),
        (lambda sc: create_pairs(sc).groupByKey(sum), "groupByKey().mapValues"),
        (lambda sc: create_pairs(sc).groupByKey().mapValues(lambda vs: vs[0]).count(), "mapValues(list)"),
        (lambda sc: create_pairs(sc).sortByKey(len), "sortBy(f)"),
        (lambda sc: create_pairs(sc).sum(), "values()"),
        (lambda sc: sc.range(1).map(lambda n, b=sc.broadcast([1]): b[n]).count(), ".value"),  # noqa: B008
        (lambda sc: sc.parallelize(pandas.DataFrame({"a": [1]})), "to_dict"),
        (lambda sc: sc.parallelize(create_lines(sc)), "Use that RDD directly"),
        (lambda sc: len(create_lines(sc)), "count()"),
        (lambda sc: create_lines(sc)[0], "first()"),
        (lambda sc: "be" in create_lines(sc), "collect()"),
        (lambda sc: dict(create_pairs(sc)), "collect()"),
        (lambda sc: create_lines(sc).show(), "take(5)"),
        (lambda sc: create_pairs(sc).reducebykey(add), "Did you mean reduceByKey?"),
        (lambda sc: sc.textfile("a"), "Did you mean textFile?"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_common_mistake_raises_error_with_hint(program, expected_hint):
    message = get_error_message(program, Context("local[2]"))
    assert f"test_errors.py, line {program.__code__.co_firstlineno}:" in message
    assert expected_hint in "".join(line for line in message.splitlines() if "test_errors.py" not in line)


def test_rdd_python_protocols_match_pyspark():
    rdd = Context().emptyRDD()
    assert rdd and not hasattr(rdd, "show") and "collect()" in repr(rdd)
    with pytest.raises(TypeError):
        len(rdd)
