"""Past each limit on docs/limits.md, every engine refuses. The large ones are scaled down here."""

import itertools
import json
import re
from pathlib import Path
from pkgutil import resolve_name

import pytest

import mrlab
from mrlab import Cluster, dataflow, joins, mapreduce, pregel, sql, streaming, unix
from tests.jobs import count_words, emit_record, emit_words, sum_values

HUGE = 10**9
PAIRS = [(1, 2)]
INLINE = Cluster(executor="inline")
# The start of a row on the page, and the constants that its figures come from.
STATED = {
    "A line": ["storage.formats.text:MAX_LINE_BYTES"],
    "A quoted CSV field": ["storage.formats.csv_records:MAX_FIELD_CHARACTERS"],
    "A generator": ["storage.iterables:MAX_ITEMS", "storage.iterables:MAX_BYTES"],
    "Blocks": ["storage.dfs.namenode:MAX_BLOCKS_PER_FILE"],
    "Nodes": ["cluster.config:MAX_NODES"],
    "Slots": ["cluster.config:MAX_SLOTS", "cluster.config:MAX_WALL_SLOTS"],
    "Attempts": ["scheduler.messages:MAX_FAILURES", "scheduler.state_machine:MAX_KILLED_ATTEMPTS"],
    "Map tasks": ["runtime.parallelism:MAX_SPLITS"],
    "Reducers": ["mapreduce.settings:MAX_REDUCERS"],
    "Fetches": ["runtime.parallelism:MAX_FETCHES"],
    "Spills": ["mapreduce.settings:MAX_SPILLS"],
    "Results": ["runtime.task_context:MAX_YIELDS", "runtime.task_context:MAX_YIELDED_BYTES"],
    "Counters": ["runtime.task_context:MAX_COUNTERS"],
    "A Streaming": ["streaming.pipe_process:MAX_OUTPUT_BYTES", "streaming.pipe_process:MAX_OUTPUT_RATIO"],
    "Partitions of": ["dataflow.conf:MAX_PARTITIONS"],
    "Partitions computed": ["dataflow.stages:MAX_TASK_INSTRUCTIONS", "dataflow.stages:MAX_JOB_INSTRUCTIONS"],
    "Subtasks": ["dataflow.stages:MAX_SUBTASKS"],
    "Supersteps": ["pregel.settings:MAX_SUPERSTEPS"],
    "A program": ["pregel.master:MAX_STALLED_SUPERSTEPS"],
    "A graph": ["pregel.graph:MAX_EDGES", "pregel.graph:MAX_VERTICES"],
    "Workers": ["pregel.settings:MAX_WORKERS"],
    "Sends": ["pregel.vertex:MAX_SENDS"],
    "Tasks in a stage": ["sql.settings:MAX_STAGE_TASKS"],
    "A run saved": ["trace.archive:MAX_BYTES"],
    "Runs in": ["trace.sweep:MAX_SWEEP_RUNS"],
}


@pytest.mark.parametrize("row", STATED)
def test_the_page_states_the_limits_that_the_code_has(row):
    page = (Path(__file__).parents[1] / "docs" / "limits.md").read_text().partition("## Near")[0]
    (cell,) = re.findall(rf"^\| {row}[^|]*\|([^|]*)\|", page, re.MULTILINE)
    units = {"": 1, " MB": 10**6, " GB": 10**9}
    figures = [int(n.replace(",", "")) * units[unit] for n, unit in re.findall(r"(\d[\d,]*)( [MG]B)?", cell)]
    assert figures == [resolve_name(f"mrlab.{name}") for name in STATED[row]]


@pytest.mark.parametrize(
    "ask",
    [
        lambda: count_words(splits=HUGE),
        lambda: count_words(reducers=HUGE),
        lambda: count_words(nodes=HUGE),
        lambda: count_words(slots=HUGE),
        lambda: count_words().what_if(splits=HUGE),
        lambda: count_words().sweep(seeds=HUGE),
        lambda: streaming.run(["a"], reducers=HUGE),
        lambda: joins.run(PAIRS, PAIRS, reducers=HUGE),
        lambda: dataflow.Context().parallelize([1], HUGE),
        lambda: dataflow.Context().parallelize([1]).repartition(HUGE),
        lambda: dataflow.Context().parallelize([1]).takeSample(True, HUGE),
        lambda: dataflow.Context().range(HUGE**3),
        lambda: pregel.run(PAIRS, lambda vertex, messages: None, max_supersteps=HUGE),
        lambda: pregel.pagerank(PAIRS, iterations=HUGE),
        lambda: sql.run("SELECT 1", partitions=HUGE),
        lambda: mrlab.FileSystem(nodes=HUGE),
    ],
)
def test_a_huge_number_is_refused_before_anything_is_built_for_it(ask):
    with pytest.raises(mrlab.errors.UsageError, match=r"from \d to \d|limit"):
        ask()


@pytest.mark.parametrize(
    "read",
    [
        lambda path: count_words(path, splits=1, executor="inline"),
        lambda path: count_words(path, splits=2, executor="inline"),
        lambda path: mapreduce.run(mrlab.read_csv(path), emit_record),
        lambda path: dataflow.Context().textFile(path).count(),
        pregel.read_edges,
        unix.check_log,
    ],
)
def test_oversized_line_is_rejected_before_it_is_fully_read(read, tmp_path, monkeypatch):
    monkeypatch.setattr("mrlab.storage.formats.text.MAX_LINE_BYTES", 10**6)
    with open(tmp_path / "line", "wb") as file:
        file.truncate(50 * 10**6)
    with pytest.raises(mrlab.Error, match="a line of over 1 MB"):
        read(tmp_path / "line")


@pytest.mark.parametrize(
    ("take", "item"),
    [
        (count_words, "a"),
        (count_words, "a" * 10**6),
        (streaming.run, "a"),
        (lambda items: joins.run(items, PAIRS), (1, 2)),
        (lambda items: dataflow.Context().parallelize(items), 1),
        (pregel.pagerank, (1, 2)),
        (lambda items: mrlab.FileSystem().put("file", items), "a"),
        (unix.top_pages, "a"),
    ],
    ids=range(8),
)
def test_an_endless_input_is_refused(take, item, monkeypatch):
    monkeypatch.setattr("mrlab.storage.iterables.MAX_ITEMS", 1000)
    monkeypatch.setattr("mrlab.storage.iterables.MAX_BYTES", 10**7)
    with pytest.raises(mrlab.Error, match="may never end"):
        take(itertools.repeat(item))


def test_a_generator_at_the_limit_and_a_list_past_it_are_taken(monkeypatch):
    monkeypatch.setattr("mrlab.storage.iterables.MAX_ITEMS", 1000)
    assert count_words(itertools.repeat("a", 1000)).output == [("a", 1000)]
    assert count_words(["a"] * 1001).output == [("a", 1001)]


def yield_forever(record, values=None):
    while True:
        yield record, 1


@pytest.fixture
def few_yields(monkeypatch):
    for module in ("runtime.task_context", "runtime.combiner"):
        monkeypatch.setattr(f"mrlab.{module}.MAX_YIELDS", 10_000)


@pytest.mark.parametrize(
    "job",
    [
        lambda: mapreduce.run(["a"], yield_forever, sum_values, buffer_size=10**5, cluster=INLINE),
        lambda: mapreduce.run(["a"], yield_forever, cluster=INLINE),
        lambda: mapreduce.run(["a"], emit_words, yield_forever, cluster=INLINE),
        lambda: mapreduce.run(["a"], emit_words, sum_values, combiner=yield_forever, cluster=INLINE),
        lambda: dataflow.Context(cluster=INLINE).parallelize(["a"]).flatMap(yield_forever).collect(),
    ],
)
def test_unbounded_generator_is_stopped_at_its_record(job, few_yields):
    with pytest.raises(mrlab.JobFailed, match=r"(?s)may never end.*'a'"):
        job()


def test_many_results_are_fine_while_the_input_moves_or_one_key_has_as_many_values(few_yields):
    run = mapreduce.run(
        [5000] * 10,
        lambda count: ((0, n) for n in range(count)),
        lambda key, values: values,
        buffer_records=1000,
        cluster=INLINE,
    )
    assert sorted(run.output) == sorted([*range(5000)] * 10)


@pytest.mark.parametrize(
    "send", [lambda vertex: vertex.send(1, 0), lambda vertex: vertex.send_to_neighbors(0)]
)
def test_a_vertex_that_sends_for_ever_is_stopped(send, monkeypatch):
    def compute(vertex, messages):
        while True:
            send(vertex)

    monkeypatch.setattr("mrlab.pregel.vertex.MAX_SENDS", 1000)
    with pytest.raises(mrlab.JobFailed, match="sent 1,000 times"):
        pregel.run(PAIRS, compute, cluster=INLINE)


def test_whatever_is_saved_can_be_loaded_and_no_more(tmp_path, monkeypatch):
    run, path = mapreduce.run([[n] for n in range(1000)], emit_record, splits=3), tmp_path / "run.json"
    size = run.save(path).stat().st_size
    monkeypatch.setattr("mrlab.trace.archive.MAX_BYTES", size)
    assert mrlab.load(run.save(path)).parts == json.loads(path.read_text())["parts"] == run.parts
    monkeypatch.setattr("mrlab.trace.archive.MAX_BYTES", size - 1)
    for step in (run.save, mrlab.load):
        with pytest.raises(mrlab.Error, match="which is the limit"):
            step(path)
    assert path.stat().st_size == size
