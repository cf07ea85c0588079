import gc
import os
import subprocess
import sys
from collections import Counter
from dataclasses import dataclass
from operator import add
from pathlib import Path

import pytest

import mrlab
from mrlab import Cluster, faults
from mrlab.dataflow import AccumulatorParam, Context, SparkConf, SparkSession, StorageLevel, TaskContext
from tests.dataflow.programs import run_program
from tests.jobs import COUNTS, TWO_LINES, check_trace


def count_words(sc):
    return sc.parallelize(TWO_LINES).flatMap(str.split).map(lambda word: (word, 1)).reduceByKey(add)


def get_started_stages(sc):
    return sorted({event.stage for event in sc.last_run.trace.select("start")})


def test_transformations_are_lazy_and_stages_end_at_shuffles():
    sc = Context("local[2]")
    counts = count_words(sc).filter(bool)
    with pytest.raises(mrlab.Error, match="no action has run yet"):
        sc.last_run  # noqa: B018
    assert counts.collectAsMap() == COUNTS
    assert sc.last_run.stages() == [
        "stage0 (2 tasks): parallelize → flatMap → map → [repartition]",
        "stage1 (2 tasks): reduceByKey → filter → collectAsMap → [result]",
    ]
    assert sc.last_run.records("flatMap") == " ".join(TWO_LINES).split()
    assert sc.last_run.counters["SHUFFLE_RECORDS"] == 3 + 4


def test_fused_operators_process_one_record_at_a_time(capsys):
    Context("local").range(2).map(lambda n: print("a", n) or n).foreach(lambda n: print("b", n))
    assert capsys.readouterr().out.replace("[stage0-0] ", "").splitlines() == ["a 0", "b 0", "a 1", "b 1"]


def test_shuffle_output_is_reused_until_it_is_cleaned():
    sc = Context("local[2]")
    counts = count_words(sc)
    counts.count()
    assert (counts.collectAsMap(), get_started_stages(sc)) == (COUNTS, ["stage1"])
    counts.cleanShuffleDependencies()
    assert (counts.collectAsMap(), get_started_stages(sc)) == (COUNTS, ["stage0", "stage1"])


@pytest.mark.parametrize(("step", "shuffle_count"), [("mapValues", 2), ("filter", 2), ("map", 3)])
def test_known_partitioner_avoids_shuffle(step, shuffle_count):
    sc = Context("local[2]")
    changed = getattr(count_words(sc), step)(lambda same: same)
    assert changed.join(count_words(sc), 2).collectAsMap() == {word: (n, n) for word, n in COUNTS.items()}
    assert len(get_started_stages(sc)) == shuffle_count + 1


def test_stages_report_repartition_broadcast_and_sort_edges():
    sc = Context("local[2]")
    big, small = sc.range(6).keyBy(lambda n: n % 3), sc.parallelize([(0, "x"), (0, "y"), (1, "z")])
    joined = big.broadcastJoin(small, "left")
    assert Counter(joined.collect()) == Counter(big.leftOuterJoin(small).collect())
    assert [stage["edge"] for stage in sc.last_run.trace.setup.settings["stages"]] == [
        *["repartition"] * 2,
        None,
    ]
    assert not sc.last_run.trace.select("sort")
    joined.sortByKey(numPartitions=1).collect()
    assert [stage["edge"] for stage in sc.last_run.trace.setup.settings["stages"]] == [
        "broadcast",
        "sort",
        None,
    ]
    assert sc.last_run.trace.select("sort")


def test_take_and_lookup_compute_only_required_partitions():
    sc = Context("local[8]")
    assert sc.range(10**9).take(2) == [0, 1]
    assert [event.records for event in sc.last_run.trace.select("operator")] == [2, 2]
    assert sc.range(80).filter(lambda n: n >= 25).take(2) == [25, 26]
    assert sc.last_run.trace.setup.stages == {"stage0": 1, "stage1": 4}
    assert count_words(sc).lookup("work") == [3]
    assert sc.last_run.trace.setup.stages["stage1"] == 1


def test_task_is_scheduled_on_node_with_cached_partition():
    sc = Context("local[4]")
    numbers = sc.range(8).cache()
    numbers.count()
    assert (numbers.sum(), get_started_stages(sc)) == (28, ["stage1"])
    assert [event.node for event in sc.last_run.trace.select("start")] == [
        *numbers.cached_partitions().values()
    ]
    assert (numbers.unpersist().sum(), sc.last_run.counters["INPUT_RECORDS"]) == (28, 8)


def test_lru_partition_is_evicted_or_moved_to_disk():
    sc = Context("local", cluster=Cluster(nodes=1), cache_size=6000)
    first, second, third = (sc.range(1000).cache() for _ in range(3))
    for rdd in (first, second, first, third):
        rdd.count()
    assert [len(rdd.cached_partitions()) for rdd in (first, second, third)] == [1, 0, 1]
    assert [event.detail["rdd"] for event in sc.last_run.trace.select("evict")] == [second.id()]
    assert (second.sum(), sc.last_run.counters["INPUT_RECORDS"]) == (499_500, 1000)

    large = sc.range(5000).persist(StorageLevel.MEMORY_AND_DISK)
    large.count()
    assert sc.last_run.trace.select("evict")
    assert (large.count(), sc.last_run.counters["INPUT_RECORDS"]) == (5000, 0)


def test_what_if_does_not_modify_context(tmp_path):
    sc = Context("local[2]")
    record_count = sc.accumulator(0)
    counts = count_words(sc).map(lambda pair: record_count.add(1) or pair).cache()
    counts.saveAsTextFile(tmp_path / "out")
    run, cached = sc.last_run, counts.cached_partitions()
    fork = run.what_if(faults.Crash(after="stage1-0"), buffer_size=100)
    assert sorted(fork.output) == sorted(run.output)
    assert (record_count.value, counts.cached_partitions(), sc.last_run) == (4, cached, run)
    assert run.what_if().trace.lines() == run.trace.lines()


@pytest.mark.parametrize("step", ["map", "flatMapValues", "union", "reduceByKey", "cache"])
def test_lineage_of_1000_steps_is_evaluated(step):
    sc = Context("local")
    rdd = sc.parallelize([(0, 0)])
    for _ in range(1000):
        rdd = {
            "map": lambda r: r.map(lambda pair: (0, pair[1] + 1)),
            "flatMapValues": lambda r: r.flatMapValues(lambda n: [n + 1]),
            "union": lambda r: r.union(sc.emptyRDD()).mapValues(lambda n: n + 1),
            "reduceByKey": lambda r: r.map(lambda pair: (0, pair[1] + 1)).reduceByKey(add),
            "cache": lambda r: r.mapValues(lambda n: n + 1).cache(),
        }[step](rdd)
    assert rdd.collect() == [(0, 1000)]
    assert len(rdd.toDebugString().splitlines()) > 1000


@dataclass(frozen=True)
class Point:
    x: int


def test_user_classes_survive_shuffles_caches_and_files(tmp_path):
    sc = Context("local[2]")
    sc.setCheckpointDir(tmp_path)
    origin = sc.broadcast(Point(0))
    points = (sc.parallelize([Point(0), Point(1)]) + sc.range(3).map(Point)).distinct().cache()
    points.checkpoint()
    for _ in range(2):
        assert sorted(
            points.filter(lambda p: isinstance(p, Point) and p != origin.value).collect(), key=repr
        ) == [
            Point(1),
            Point(2),
        ]
    points.map(lambda p: (p.x, {"n": [p.x]})).saveAsPickleFile(tmp_path / "saved")
    assert Context().pickleFile(tmp_path / "saved").collectAsMap() == {x: {"n": [x]} for x in range(3)}


def test_text_round_trips_through_dfs_and_compressed_files(tmp_path):
    sc = Context("local[2]", cluster=Cluster(dfs=mrlab.FileSystem()))
    lines = sc.parallelize(TWO_LINES)
    lines.saveAsTextFile("dfs://lines")
    assert sc.textFile("dfs://lines").collect() == TWO_LINES
    assert {event.detail["locality"] for event in sc.last_run.trace.select("start")} == {"node"}
    lines.saveAsTextFile(f"file://{tmp_path}/packed", "org.apache.hadoop.io.compress.GzipCodec")
    assert sorted(os.listdir(tmp_path / "packed")) == ["_SUCCESS", "part-00000.gz", "part-00001.gz"]
    assert sc.textFile(tmp_path / "packed").collect() == TWO_LINES
    assert (
        sc.binaryFiles(tmp_path / "packed").values().map(lambda data: data[:2]).collect() == [b"\x1f\x8b"] * 2
    )


def test_accumulator_task_context_and_approximate_actions_return_expected_values():
    class SetAccumulatorParam(AccumulatorParam):
        def addInPlace(self, one, other):
            return one | other

    sc = Context(conf=SparkConf().setMaster("local[3]").set("spark.python.worker.memory", "1m"))
    partition_ids = sc.accumulator(set(), SetAccumulatorParam())
    sc.range(9).foreach(lambda _: partition_ids.add({TaskContext.get().partitionId()}))
    assert (partition_ids.value, TaskContext.get()) == ({0, 1, 2}, None)
    assert sc.last_run.trace.setup.settings["buffer_size"] == 2**20
    assert sc.range(30_000).map(lambda n: n // 3).countApproxDistinct() == pytest.approx(10_000, rel=0.15)
    assert (sc.range(5).sumApprox(10), sc.range(5).meanApprox(10).high) == (10, 2)


def test_spark_session_builder_provides_context():
    Context().stop()
    with SparkSession.builder.master("local[3]").appName("lab").getOrCreate() as spark:
        assert (spark.sparkContext.appName, spark.sparkContext.range(6).getNumPartitions()) == ("lab", 3)
        assert Context.getOrCreate() is spark.sparkContext


def test_scratch_files_are_deleted_with_their_rdds_and_runs(tmp_path):
    sc = Context("local[2]", cluster=Cluster(storage=tmp_path))
    sc.parallelize(["x" * 1000] * 100).zipWithUniqueId().partitionBy(2).cache().count()
    assert list(tmp_path.iterdir())
    sc.range(1).count()
    gc.collect()
    assert not list(tmp_path.iterdir())


def test_loaded_run_has_same_records_and_explanation(tmp_path):
    sc = Context("local[2]")
    count_words(sc).collect()
    loaded = mrlab.load(sc.last_run.save(tmp_path / "run.json"))
    assert loaded.explain() == sc.last_run.explain() and "Its stages" in loaded.explain()
    assert loaded.records("reduceByKey") == loaded.output == sc.last_run.output


def collect_results_and_traces(cluster):
    sc, runs = Context("local[2]", cluster=cluster, buffer_size=2000), []
    sc.on_run(runs.append)
    words = sc.parallelize([f"w{n % 17} w{n % 5}" for n in range(60)]).flatMap(str.split).cache()
    totals = words.map(lambda word: (word, 1)).reduceByKey(add).join(words.groupBy(str).mapValues(len))
    return totals.sortByKey().collect(), words.map(hash).distinct().collect(), [r.trace.lines() for r in runs]


def test_results_and_trace_are_independent_of_executor_and_hash_seed(tmp_path):
    from distributed import Client

    def run_with_chaos(**options):
        return collect_results_and_traces(Cluster(faults=[faults.Chaos()], **options))

    expected = run_with_chaos(executor="inline")
    assert run_with_chaos(executor="processes") == expected
    options = {"n_workers": 1, "threads_per_worker": 1, "dashboard_address": None, "host": "127.0.0.1"}
    with Client(**options) as client:
        assert run_with_chaos(executor=client, storage=f"file://{tmp_path}") == expected
    code = "from tests.dataflow.test_planning import *\n"
    code += "print(collect_results_and_traces(Cluster(faults=[faults.Chaos()])))"
    environment = os.environ | {"PYTHONHASHSEED": "77"}
    root = Path(__file__).parents[2]
    printed = subprocess.check_output([sys.executable, "-c", code], env=environment, cwd=root, text=True)
    assert printed.strip() == str(expected)


def test_wall_clock_crash_recomputes_lost_partitions():
    sc = Context("local[2]", cluster=Cluster(nodes=2, clock="wall", faults=[faults.Crash(after="stage0-0")]))
    sc.cluster = Cluster(**vars(sc.cluster) | {"costs": mrlab.Costs(crash_detection=0.1)})
    assert count_words(sc).collectAsMap() == COUNTS
    assert sc.last_run.computed(again=True)


@pytest.mark.parametrize("seed", range(30, 45))
def test_chaos_spills_and_pipelining_preserve_random_program_results(tmp_path, seed):
    def get_result(**options):
        sc = Context("local[2]", **options)
        sc.setCheckpointDir(tmp_path)
        sc.on_run(check_trace)
        return run_program(sc, seed)

    expected, chaos = get_result(), Cluster(seed=seed, faults=[faults.Chaos()])
    assert get_result(cluster=chaos) == expected
    # Spilling and pipelining change how often a zero value is used, and the order of values.
    if not {"foldByKey", "aggregateByKey", "combineByKey", "groupByKey"} & set(expected[0]):
        assert get_result(cluster=chaos, buffer_size=400) == expected
        assert get_result(cluster=chaos, pipelined=True, batch_size=100) == expected


def test_sort_by_key_preserves_long_rows_across_partitions():
    rows = [(number * 7 % 50, "name", number) for number in range(50)]
    assert Context("local[3]").parallelize(rows).sortByKey().collect() == sorted(rows)
