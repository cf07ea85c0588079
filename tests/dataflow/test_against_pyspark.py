"""Real PySpark is the reference. MRLAB_SPARK_ROUNDS=10 tries ten times as many programs."""

import gzip
import inspect
import os
import sys
from operator import add
from pathlib import Path

import pytest

from mrlab import Cluster, dataflow, faults
from mrlab.dataflow.call_site import UnsupportedError
from tests.dataflow.programs import PROGRAMS_PER_ROUND, run_program

SEEDS = range(PROGRAMS_PER_ROUND * int(os.environ.get("MRLAB_SPARK_ROUNDS", "1")))


@pytest.fixture(scope="module")
def spark(java, tmp_path_factory):
    from pyspark import SparkConf, SparkContext

    directory = tmp_path_factory.mktemp("spark")
    settings = {
        "spark.ui.enabled": "false",
        "spark.executorEnv.MRLAB_REGION": "north",
        "spark.local.dir": str(directory),
        "spark.driver.extraJavaOptions": "-XX:TieredStopAtLevel=1 -XX:+UseSerialGC",  # starts sooner
    }
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("PYSPARK_PYTHON", sys.executable)
        patch.setenv("PYTHONHASHSEED", "0")  # PySpark's `lookup` requires it
        patch.setenv("SPARK_LOCAL_IP", "127.0.0.1")
        with SparkContext("local[2]", conf=SparkConf().setAll(settings.items())) as context:
            context.setLogLevel("ERROR")
            context.setCheckpointDir(str(directory))
            yield context


def create_context(directory, **options):
    sc = dataflow.Context("local[2]", **options)
    sc.setCheckpointDir(directory)
    return sc


@pytest.mark.parametrize("seed", SEEDS)
def test_random_program_matches_pyspark_with_and_without_chaos(spark, tmp_path, seed):
    expected = run_program(spark, seed)
    assert run_program(create_context(tmp_path), seed) == expected
    assert (
        run_program(create_context(tmp_path, cluster=Cluster(seed=seed, faults=[faults.Chaos()])), seed)
        == expected
    )


def test_source_and_sort_partitions_match_pyspark(spark, tmp_path):
    (tmp_path / "in").mkdir()
    (tmp_path / "in" / "a.txt").write_bytes("\ufeffaaa\nbbb\r\nccé\n\nlast".encode())
    (tmp_path / "in" / "b.txt").write_text("".join(f"line {n}\n" for n in range(9)))
    (tmp_path / "fixed").write_bytes(bytes(range(12)))

    def collect_partitions(sc):
        rdds = [
            sc.parallelize(list(range(10)), 4),
            sc.parallelize("ab", 3),
            sc.range(3, 30, 4, 3),
            sc.range(7, step=2),
            sc.textFile(str(tmp_path / "in" / "a.txt"), 4),
            sc.textFile(str(tmp_path / "in" / "b.txt"), 3, use_unicode=False),
            sc.textFile(f"{tmp_path}/in/a.txt,{tmp_path}/in/b.txt"),
            sc.binaryRecords(str(tmp_path / "fixed"), 4),
            sc.wholeTextFiles(str(tmp_path / "in" / "b.txt")),
            sc.range(10, numSlices=5).coalesce(2),
            sc.parallelize([5, 3, 9, 1, 1, 7, 2, 8]).sortBy(lambda n: n, False, 3),
        ]
        return sc.union([rdd.glom() for rdd in rdds]).collect()

    assert collect_partitions(create_context(tmp_path)) == collect_partitions(spark)


def test_saved_text_files_match_pyspark(spark, tmp_path):
    for name, sc in {"ours": create_context(tmp_path), "theirs": spark}.items():
        sc.parallelize([("a", 1), "é", b"raw", None, 2.5], 2).saveAsTextFile(str(tmp_path / name))
    actual, expected = (
        {p.name: p.read_bytes() for p in (tmp_path / n).glob("[!.]*")} for n in ("ours", "theirs")
    )
    assert actual == expected


def test_closure_variables_are_captured_when_pyspark_captures_them(spark, tmp_path):
    def count_records(sc):
        limit = 2
        lazy = sc.range(8).filter(lambda n: n < limit)
        cached = sc.range(8).filter(lambda n: n < limit).cache()
        shuffled = lazy.keyBy(bool).partitionBy(1)
        limit = 5
        counts = [lazy.count(), cached.count(), shuffled.count()]
        limit = 7
        return [*counts, lazy.count()]

    assert count_records(create_context(tmp_path)) == count_records(spark) == [5, 2, 2, 7]


def get_outcome(action):
    try:
        return action()
    except ValueError:
        return "ValueError"
    except Exception as error:
        assert type(error).__name__ in ("Py4JJavaError", "PythonException", "JobFailed")
        return "job failed"


def collect_groups(rdd):
    return sorted(rdd.mapValues(lambda sides: [list(side) for side in sides]).collect())


ROW_OPERATIONS = {
    "keys": lambda rows: rows.keys().collect(),
    "values": lambda rows: rows.values().collect(),
    "keys of one field": lambda rows: rows.map(lambda row: row[:1]).keys().collect(),
    "mapValues": lambda rows: rows.mapValues(len).collect(),
    "flatMapValues": lambda rows: rows.flatMapValues(list).collect(),
    "countByKey": lambda rows: dict(rows.countByKey()),
    "lookup": lambda rows: rows.lookup("1"),
    "sortByKey": lambda rows: rows.sortByKey(False).collect(),
    "join": lambda rows: sorted(rows.join(rows).collect()),
    "fullOuterJoin": lambda rows: sorted(rows.fullOuterJoin(rows.filter(lambda r: r[0] == "2")).collect()),
    "cogroup": lambda rows: collect_groups(rows.cogroup(rows)),
    "subtractByKey": lambda rows: rows.subtractByKey(rows.filter(lambda row: row[0] == "1")).collect(),
    "reduceByKey": lambda rows: rows.reduceByKey(add).collect(),
    "groupByKey": lambda rows: rows.groupByKey().count(),
    "partitionBy": lambda rows: rows.partitionBy(2).collect(),
    "sampleByKey": lambda rows: rows.sampleByKey(False, {"1": 1, "2": 1}).collect(),
}


@pytest.mark.parametrize("name", ROW_OPERATIONS)
def test_long_rows_are_accepted_or_rejected_as_in_pyspark(spark, tmp_path, name):
    rows = [["1", "Ann", "Leeds"], ("2", "Bob", "York", 4), ("1", "Cy")]
    actual, expected = (
        get_outcome(lambda sc=sc: ROW_OPERATIONS[name](sc.parallelize(rows, 1)))
        for sc in (create_context(tmp_path), spark)
    )
    assert actual == expected


@pytest.mark.parametrize(
    "name", ["mean", "stats", "variance", "stdev", "sampleVariance", "sampleStdev", "sum"]
)
def test_statistics_of_an_rdd_without_partitions_match_pyspark(spark, tmp_path, name):
    actual, expected = (get_outcome(getattr(sc.emptyRDD(), name)) for sc in (create_context(tmp_path), spark))
    assert actual == expected == (0 if name == "sum" else "ValueError")


def test_source_and_pipe_edge_cases_match_pyspark(spark, tmp_path):
    (tmp_path / "text.gz").write_bytes(gzip.compress(b"caf\xc3\xa9\r\nend"))

    def run_cases(sc):
        checkpointed = sc.range(2)
        checkpoint_flags = [checkpointed.is_checkpointed]
        checkpointed.checkpoint()
        return [
            sc.parallelize([], 1).mean(),
            sc.range(5, step=-1).collect(),
            sc.range(-3, step=-1).collect(),
            sc.parallelize([], 1).pipe("env", {"ONLY": "this"}).collect(),
            sc.parallelize([], 1).pipe("env").collect(),
            sc.wholeTextFiles(str(tmp_path / "text.gz"), use_unicode=False).collect(),
            [*checkpoint_flags, checkpointed.is_checkpointed, checkpointed.isCheckpointed()],
        ]

    assert run_cases(create_context(tmp_path)) == run_cases(spark)


def test_task_environment_matches_pyspark(spark, tmp_path):
    import pyspark

    (tmp_path / "tables" / "nested").mkdir(parents=True)
    (tmp_path / "tables" / "nested" / "codes.txt").write_text("codes")
    (tmp_path / "words.txt").write_text("words")

    def read_environment(sc, package):
        files, task_context = package.SparkFiles, package.TaskContext
        sc.addFile(str(tmp_path / "words.txt"))
        sc.addFile(str(tmp_path / "tables"), recursive=True)
        sc.setLocalProperty("team", "blue")

        def read_in_task(_):
            return (
                [Path(files.get(name)).read_text() for name in ("words.txt", "tables/nested/codes.txt")],
                [task_context.get().getLocalProperty(key) for key in ("team", "unset")],
                os.environ["MRLAB_REGION"],
            )

        in_driver = Path(files.get("words.txt")).read_text(), sorted(Path(url).name for url in sc.listFiles)
        return in_driver, sc.parallelize([0], 1).map(read_in_task).collect()

    sc = create_context(tmp_path, conf=dataflow.SparkConf().setExecutorEnv("MRLAB_REGION", "north"))
    assert read_environment(sc, dataflow) == read_environment(spark, pyspark)


def test_builder_options_match_pyspark():
    from pyspark.sql import SparkSession

    options = {"spark.app.name": "mapped", "flag": True, "size": 3}
    expected = SparkSession.Builder().config(map=options)._options
    assert dict(dataflow.SparkSession.builder.config(map=options)._conf.getAll()) == expected


@pytest.mark.parametrize("name", ["RDD", "SparkContext", "SparkConf", "Accumulator"])
def test_public_attribute_matches_pyspark_signature_or_raises_unsupported_error(name):
    import pyspark

    sc = dataflow.Context()
    instances = {
        "RDD": sc.range(1),
        "SparkContext": sc,
        "SparkConf": sc.getConf(),
        "Accumulator": sc.accumulator(0),
    }
    for attribute, pyspark_member in inspect.getmembers(getattr(pyspark, name)):
        if attribute.startswith("_"):
            continue
        try:
            member = getattr(instances[name], attribute)
        except UnsupportedError as error:
            assert f"does not support {name}.{attribute}" in str(error)
            continue
        if inspect.isfunction(pyspark_member):
            expected = list(inspect.signature(pyspark_member).parameters.values())[1:]
            actual = list(inspect.signature(member).parameters.values())[: len(expected)]
            assert [p.name for p in actual] == [p.name for p in expected], attribute
            numeric_defaults = [
                (a, b) for a, b in zip(actual, expected, strict=True) if isinstance(b.default, (int, float))
            ]
            assert all(a.default == b.default for a, b in numeric_defaults), attribute
