"""The answers, against plain Python."""

import bz2
import gzip
import random
from collections import Counter, defaultdict

import pandas as pd
import pyarrow as pa
import pytest

import mrlab
from mrlab import Cluster, mapreduce
from tests.jobs import COUNTS, TWO_LINES, collect_values, emit_record, emit_words, sum_values

BOOKS = [
    "alice-in-wonderland",
    "faust-de-latin1",
    "frankenstein",
    "moby-dick",
    "pride-and-prejudice",
    "sherlock-holmes",
]


@pytest.mark.parametrize("book", BOOKS)
def test_a_book_counts_as_counter_counts_it_with_one_trace_on_every_executor(shared_data, book):
    path, rng = shared_data / "text" / f"{book}.txt", random.Random(book)
    encoding = "latin-1" if "latin1" in book else "utf-8-sig"
    expected = Counter(path.read_text(encoding).split())
    for _ in range(2):
        options = {
            "splits": rng.randint(1, 13),
            "reducers": rng.randint(1, 5),
            "combiner": rng.choice([None, sum_values]),
            "merge_factor": rng.choice([2, 3, 10]),
            **rng.choice(
                [
                    {},
                    {"buffer_size": rng.randint(50_000, 900_000)},
                    {"buffer_records": rng.randint(900, 9000)},
                ]
            ),
        }
        inline, parallel = (
            mapreduce.run(
                path, emit_words, sum_values, encoding=encoding, cluster=Cluster(executor=executor), **options
            )
            for executor in ("inline", "processes")
        )
        assert dict(inline.output) == expected
        assert len(inline.output) == len(expected)
        assert inline.parts == parallel.parts
        assert inline.counters == parallel.counters
        assert inline.trace.lines() == parallel.trace.lines()


@pytest.mark.parametrize("seed", range(40))
def test_grouping_keeps_every_value_in_input_order_whatever_the_settings(seed, monkeypatch):
    monkeypatch.setattr("mrlab.storage.records.FRAME_BYTES", 40)  # so that keys' values span frames
    rng = random.Random(seed)
    keys = rng.choice(
        [list("abcdefg"), [0], [None, 1, "1", (1,), (1, None), (1, "a"), b"1", 2.5], list(range(90))]
    )
    pairs = [(rng.choice(keys), index) for index in range(rng.randint(0, 700))]
    expected = defaultdict(list)
    for key, value in pairs:
        expected[key].append(value)
    options = {
        "splits": rng.randint(1, 7),
        "reducers": rng.randint(1, 4),
        "buffer_records": rng.choice([None, 7, 60]),
        "merge_factor": rng.randint(2, 5),
        "partitioner": rng.choice([None, "range"]),
        "value_order": "map",
        "cluster": Cluster(executor="inline"),
    }
    run = mapreduce.run(pairs, emit_record, collect_values, **options)
    assert (dict(run.output), len(run.output)) == (expected, len(expected))
    passed_on = mapreduce.run(pairs, emit_record, **options)
    assert passed_on.output == [(key, value) for key, values in run.output for value in values]
    for item in (run, passed_on):
        assert item.counters["REDUCE_INPUT_GROUPS"] == len(expected)
        assert item.counters["REDUCE_INPUT_RECORDS"] == len(pairs)
    firsts = mapreduce.run(pairs, emit_record, lambda key, values: [(key, next(values))], **options)
    assert dict(firsts.output) == {key: values[0] for key, values in expected.items()}
    assert firsts.counters["REDUCE_INPUT_RECORDS"] == len(pairs)
    heavy = [pair for event in run.trace.select("reduce") for pair in event.data["heavy"]]
    assert all(len(expected[key]) == count for key, count in heavy)
    assert max((count for _, count in heavy), default=0) == max(map(len, expected.values()), default=0)


def test_the_five_steps_of_word_count():
    run = mapreduce.run(
        TWO_LINES,
        emit_words,
        sum_values,
        combiner=sum_values,
        value_order="map",
        partitioner=lambda word, _: int(word < "m"),
    )
    assert run.records("split", task="map-1") == [TWO_LINES[1]]
    assert run.records("map", task="map-0") == [("work", 1), ("play", 1), ("good", 1), ("work", 1)]
    assert run.records("combine", task="map-1") == [("play", 2), ("work", 1), ("bad", 1), ("good", 1)]
    assert run.records("spill", task="map-0") == [("play", 1), ("work", 2), ("good", 1)]
    assert run.records("fetch", task="reduce-1") == [("good", 1), ("bad", 1), ("good", 1)]
    assert run.records("merge", task="reduce-0") == [("play", 1), ("play", 2), ("work", 2), ("work", 1)]
    assert run.parts == [[("play", 3), ("work", 3)], [("bad", 1), ("good", 2)]]
    assert run.records("reduce") == run.output


@pytest.mark.parametrize("splits", [2, 3, 9])
def test_values_arrive_scrambled_and_no_seed_changes_how(splits):
    pairs = [("key", index) for index in range(splits)]
    orders = [
        mapreduce.run(pairs, emit_record, collect_values, splits=splits, cluster=Cluster(seed=s)).output
        for s in (0, 1)
    ]
    ((_, values),) = orders[0]
    assert orders[0] == orders[1]
    assert sorted(values) == list(range(splits))
    assert values[0] != 0
    assert values[-1] != splits - 1


@pytest.mark.parametrize("seed", range(5))
@pytest.mark.parametrize("sort_key", [None, lambda key: (key[0], -key[1])])
def test_secondary_sort(seed, sort_key, monkeypatch):
    monkeypatch.setattr("mrlab.storage.records.FRAME_BYTES", 60)
    rng = random.Random(seed)
    clicks = [((rng.choice("abcd"), time), time) for time in rng.sample(range(5000), 900)]
    options = {
        "partitioner": rng.choice([None, "range"]),
        "reducers": 3,
        "cluster": Cluster(executor="inline"),
    }
    run = mapreduce.run(
        clicks, emit_record, collect_values, sort_key=sort_key, group_key=lambda key: key[0], **options
    )
    times = {
        user: sorted((t for (u, _), t in clicks if u == user), reverse=bool(sort_key)) for user in "abcd"
    }
    assert sorted(run.output) == [((user, times[user][0]), times[user]) for user in "abcd"]


def test_keys_that_tie_under_sort_key_stay_apart():
    run = mapreduce.run(
        ["b a B a b"] * 2, emit_words, sum_values, sort_key=str.lower, reducers=1, buffer_records=2
    )
    assert run.output == [("a", 4), ("B", 2), ("b", 4)]


@pytest.mark.parametrize("arrange", [sorted, list])
def test_range_partitioning_gives_a_total_order_and_balanced_partitions(arrange):
    numbers = arrange(random.Random(0).sample(range(10**6), 8000))
    run = mapreduce.run(numbers, lambda n: [(n, None)], reducers=4, partitioner="range")
    assert [key for key, _ in run.output] == sorted(numbers)
    assert all(1500 < len(part) < 2500 for part in run.parts)
    assert run.counters["MAP_INPUT_RECORDS"] == 8000


def test_a_key_equal_to_a_boundary_goes_higher():
    run = mapreduce.run(
        TWO_LINES, emit_words, sum_values, partitioner=mapreduce.RangePartitioner(["good", "work"])
    )
    assert run.parts == [[("bad", 1)], [("good", 2), ("play", 3)], [("work", 3)]]


def test_a_map_only_job_keeps_any_records_in_input_order(tmp_path):
    run = mapreduce.run(
        range(7), lambda n: None if n % 3 == 0 else [n, {"n": n}], splits=3, output=tmp_path / "out"
    )
    assert run.output == [record for n in (1, 2, 4, 5) for record in (n, {"n": n})]
    assert sorted(p.name for p in (tmp_path / "out").iterdir()) == [
        "_SUCCESS",
        *(f"part-m-0000{i}" for i in range(3)),
    ]
    assert not run.trace.select("spill", "shuffle")


def test_several_inputs_side_data_and_counters(tmp_path):
    (tmp_path / "clicks").write_bytes(b"ada home\r\nbo cart\r\nada cart")

    def click(line):
        mrlab.task().count("clicks")
        user, page = line.split()
        yield user, (mrlab.task().side_data[page], mrlab.task().offset, mrlab.task().file)

    run = mapreduce.run(
        {"users": pd.DataFrame({"name": ["ada"], "age": [36]}), "clicks": tmp_path / "clicks"},
        {"users": lambda row: [(row["name"], row)], "clicks": click},
        collect_values,
        side_data={"home": "H", "cart": "C"},
        value_order="map",
    )
    file = str(tmp_path / "clicks")
    assert dict(run.output) == {
        "ada": [{"name": "ada", "age": 36}, ("H", 0, file), ("C", 19, file)],
        "bo": [("C", 10, file)],
    }
    assert (run.counters["clicks"], run.counters["never raised"]) == (3, 0)


@pytest.mark.parametrize(
    "table", [pd.DataFrame({"k": ["a"], "v": [1]}).set_index("k"), pa.table({"k": ["a"], "v": [1]})]
)
def test_a_row_is_a_dict(table):
    assert mapreduce.run(table, emit_record).output == [{"k": "a", "v": 1}]


def test_classes_with_setup_and_cleanup():
    class InMapperCombining:
        def setup(self):
            self.counts = Counter()

        def map(self, line):
            self.counts.update(line.split())

        def cleanup(self):
            yield from self.counts.items()

    class Top:
        def __init__(self, n):
            self.n, self.totals = n, []

        def reduce(self, word, counts):
            self.totals.append((sum(counts), word))

        def cleanup(self):
            return [(word, total) for total, word in sorted(self.totals, reverse=True)[: self.n]]

    top = Top(2)
    run = mapreduce.run(TWO_LINES, InMapperCombining, top, reducers=1)
    assert run.output == [("work", 3), ("play", 3)]
    assert run.counters["MAP_OUTPUT_RECORDS"] == 7
    assert top.totals == []


def test_input_from_directories_globs_compressed_files_and_runs(tmp_path):
    directory = tmp_path / "in [1]"
    directory.mkdir()
    (directory / "a.gz").write_bytes(gzip.compress(TWO_LINES[0].encode()))
    (directory / "b.bz2").write_bytes(bz2.compress(TWO_LINES[1].encode()))
    (directory / "empty").touch()
    (directory / "_ignored").write_text("no")
    first = mapreduce.run(directory, emit_words, sum_values, output=tmp_path / "out")
    assert dict(first.output) == COUNTS
    assert dict(mapreduce.run(str(tmp_path / "in*" / "*.*"), emit_words, sum_values).output) == COUNTS
    assert sorted(mapreduce.run(tmp_path / "out", emit_record).output) == sorted(
        f"{w}\t{n}" for w, n in COUNTS.items()
    )
    by_count = mapreduce.run(first, lambda pair: [pair[::-1]], lambda n, ws: [(n, sorted(ws))], splits=3)
    assert dict(by_count.output) == {1: ["bad"], 2: ["good"], 3: ["play", "work"]}


def test_a_run_outlives_the_large_run_that_it_read():
    second = mapreduce.run(
        mapreduce.run(range(50_000), emit_record), lambda n: [(n % 2, n)], sum_values, splits=7
    )
    assert dict(second.what_if(reducers=1).output) == {
        0: sum(range(0, 50_000, 2)),
        1: sum(range(1, 50_000, 2)),
    }


def test_no_input_gives_empty_parts(tmp_path):
    run = mapreduce.run([], emit_words, sum_values, combiner=sum_values, output=tmp_path / "out")
    assert run.parts == [[], []]
    assert (tmp_path / "out" / "part-r-00001").read_bytes() == b""
    assert list(run.to_pandas().columns) == ["key", "value"]
