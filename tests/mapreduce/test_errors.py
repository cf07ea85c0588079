"""Bad input gives one clear error and leaves nothing behind, and the next run works."""

import errno
import gzip
import os
import subprocess
import sys
import tempfile
import textwrap
import threading
import time

import psutil
import pytest

import mrlab
from mrlab import Cluster, faults, mapreduce
from tests.jobs import COUNTS, TWO_LINES, count_words, emit_record, emit_words, sum_values


@pytest.fixture
def refused(tmp_path, monkeypatch):
    scratch = tmp_path / "scratch"
    scratch.mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(scratch))

    def check(*arguments, saying, **options):
        before = set(tmp_path.rglob("*"))
        with pytest.raises(mrlab.Error) as caught:
            mapreduce.run(*arguments, **{"output": tmp_path / "out", **options})
        for phrase in saying:
            assert phrase in str(caught.value)
        assert set(tmp_path.rglob("*")) == before
        assert dict(count_words().output) == COUNTS
        return caught.value

    return check


def yield_bare_word(line):
    yield line[:2]


def return_one_pair(line):
    return line[:2], "ab"


def yield_triple(line):
    yield line, 1, 2


def divide_by_record(line):
    yield line, 1 // (line != TWO_LINES[1])


@pytest.mark.parametrize("executor", ["inline", "processes"])
@pytest.mark.parametrize(
    ("mapper", "saying"),
    [
        (yield_bare_word, ["yielded 'wo'", "yield line[:2]", "'work play good work'", "map-0, record 1"]),
        (return_one_pair, ["returned ('wo', 'ab')", "def return_one_pair", "yield"]),
        (yield_triple, ["yield line, 1, 2", "packing"]),
        (divide_by_record, ["ZeroDivisionError", "1 // (line", "'good bad play play work'", "4 attempts"]),
        (lambda line: 3, ["returned 3"]),
        (lambda line: [(line.split(), 1)], ["cannot be a key", "tuple(key)", "map-0, record 1"]),
        (lambda line: [((1, float("nan")), 1)], ["not equal to itself"]),
        (lambda line: [(object(), 1)], ["compared by identity"]),
        (lambda line: [(line, threading.Lock())], ["cannot be turned into bytes"]),
        (lambda line: [(next(iter(())), 1)], ["StopIteration", "next(iter(()))"]),
        (lambda line: sys.exit(3), ["SystemExit"]),
    ],
)
def test_a_bad_mapper(refused, mapper, saying, executor):
    error = refused(TWO_LINES, mapper, sum_values, saying=saying, cluster=Cluster(executor=executor))
    assert isinstance(error, mrlab.JobFailed)
    assert error.run.trace.events[-1].kind == "abort"
    assert "mapreduce/" not in str(error)


@pytest.mark.parametrize(
    ("bad", "saying"), [("to", "yielded 'to'"), (([], 1), "cannot be a key"), ((float("nan"), 1), "equal")]
)
def test_a_bad_pair_far_beyond_the_sampled_ones(refused, bad, saying):
    refused([("a", "o")] * 30_001 + [bad, ("a", "o")], emit_record, reducers=1, splits=1, saying=[saying])


@pytest.mark.parametrize(
    ("options", "saying"),
    [
        ({"mapper": lambda key, line: []}, ["one argument", "offset"]),
        ({"mapper": emit_words("a")}, ["without calling it"]),
        ({"reducer": lambda word, counts: (word, sum(counts))}, ["returned ('", "the key '"]),
        ({"reducer": lambda word, counts: [(word, len(counts))]}, ["one-pass iterator"]),
        ({"reducer": lambda word, counts: [(word, counts)]}, ["list(values)"]),
        ({"combiner": lambda word, counts: [(word.upper(), 1)]}, ["must keep the key"]),
        ({"reducer": lambda word, counts: [word, sum(counts)]}, ["returned ('"]),
        ({"reducer": lambda word, counts: [(word, next(counts), next(counts))]}, ["StopIteration", "'bad'"]),
        ({"combiner": lambda word, counts: [(word, next(counts) + next(counts))]}, ["Your code"]),
        ({"sort_key": lambda word: next(iter(()))}, ["StopIteration"]),
        ({"combiner": sum_values, "reducer": None}, ["map-only", "combiner"]),
        ({"partitioner": lambda word, reducers: reducers}, ["returned 2", "0 to 1"]),
        ({"partitioner": lambda word, reducers: hash(word) % reducers}, ["stable_hash"]),
        ({"partitioner": mapreduce.RangePartitioner(["m", "a"])}, ["sorted order"]),
        ({"splits": 0}, ["splits must be"]),
        ({"splits": 10**9}, ["100,000"]),
        ({"splits": 2000, "reducers": 10_000}, ["too many"]),
        ({"combine": "always"}, ["'repeatedly'"]),
        ({"input": "no such file.txt"}, ["no such file.txt", "pass a list"]),
        ({"input": {"a", "b"}}, ["sorted"]),
        ({"input": 7}, ["cannot be a int"]),
        (
            {"input": list(range(50_000)), "cluster": Cluster(faults=[faults.Preempt("map-9")])},
            ["map-0 to map-1"],
        ),
    ],
)
def test_other_mistakes(refused, options, saying):
    refused(**{"input": TWO_LINES, "mapper": emit_words, "reducer": sum_values, **options}, saying=saying)


def test_a_function_that_cannot_be_pickled(refused):
    lock = threading.Lock()
    refused(
        TWO_LINES, lambda line: [(line, lock.locked())], saying=["cannot be pickled", "`lock`", "setup()"]
    )


@pytest.mark.parametrize("name", ["text", "text.gz"])
def test_an_undecodable_byte(refused, tmp_path, name):
    data = b"fine\r\n" * 60_000 + b"caf\xe9\n"
    (tmp_path / name).write_bytes(gzip.compress(data) if name.endswith(".gz") else data)
    refused(
        tmp_path / name, emit_words, sum_values, splits=3, saying=[name, "line 60,001", "0xe9", "encoding="]
    )


def test_a_truncated_archive(refused, tmp_path):
    (tmp_path / "cut.gz").write_bytes(gzip.compress(os.urandom(9000).hex().encode())[:-50])
    refused(tmp_path / "cut.gz", emit_words, sum_values, saying=["cut.gz cannot be read"])


@pytest.mark.parametrize("purpose", ["input", "spill", "text", "result"])
def test_a_full_disk(refused, monkeypatch, purpose):
    write = mrlab.storage.store.ScratchStore.create_file

    full = []

    def write_until_full(store, name):
        if purpose in name and not full:
            full.append(name)
            write(store, name).close()
            raise OSError(errno.ENOSPC, "No space left on device")
        return write(store, name)

    monkeypatch.setattr(mrlab.storage.store.ScratchStore, "create_file", write_until_full)
    lines = [f"word{n}" for n in range(20_000)]
    refused(
        lines,
        emit_words,
        sum_values,
        cluster=Cluster(executor="inline"),
        saying=["No space left", "storage="],
    )


def test_earlier_output_is_replaced_only_on_request_and_only_by_a_success(refused, tmp_path):
    out = tmp_path / "out"
    mapreduce.run(["old"], emit_words, sum_values, reducers=3, output=out)
    refused(TWO_LINES, emit_words, sum_values, saying=["exists already", "overwrite=True"])
    refused(TWO_LINES, divide_by_record, sum_values, overwrite=True, saying=["ZeroDivisionError"])
    refused(out, emit_words, sum_values, overwrite=True, saying=["own input"])
    assert "".join(path.read_text() for path in out.iterdir()) == "old\t1\n"
    mapreduce.run(["né"], emit_words, sum_values, reducers=1, output=out, overwrite=True)
    assert {path.name: path.read_bytes() for path in out.iterdir()} == {
        "_SUCCESS": b"",
        "part-r-00000": "né\t1\n".encode(),
    }


def test_bad_records_are_skipped_only_when_asked(refused):
    def mapper(text):
        yield "lines", 1
        yield "sum", int(text)

    lines = ["1", "x", "2", "3", "y", "4"]
    run = mapreduce.run(lines, mapper, sum_values, splits=1, skip_bad_records=2)
    assert dict(run.output) == {"lines": 4, "sum": 10}
    assert run.records("skip") == ["x", "y"]
    assert (run.counters["MAP_SKIPPED_RECORDS"], run.counters["NUM_FAILED_MAPS"]) == (2, 2)
    refused(lines, mapper, sum_values, splits=1, skip_bad_records=1, saying=["ValueError", "'y'"])


SLEEPER = """
    import os, pathlib, time
    from mrlab import Cluster, mapreduce

    def sleep(record):
        pathlib.Path(f"pid-{os.getpid()}").touch()
        time.sleep(60)

    try:
        mapreduce.run(range(99_999), sleep, output="out", cluster=Cluster(%s))
    except KeyboardInterrupt:
        left = os.listdir("scratch")
        print(left, mapreduce.run([1], lambda n: [n], cluster=Cluster(executor="processes")).output)
"""


@pytest.mark.skipif(sys.platform == "win32", reason="sends POSIX signals")
@pytest.mark.parametrize(
    ("cluster", "signal"),
    [("executor='inline'", 2), ("executor='processes'", 2), ("clock='wall'", 2), ("", 9)],
)
def test_an_interrupt_or_the_drivers_death_leaves_no_process_or_file(tmp_path, cluster, signal):
    (tmp_path / "scratch").mkdir()
    options = {"cwd": tmp_path, "env": os.environ | {"TMPDIR": str(tmp_path / "scratch")}, "text": True}
    # A shell's background job ignores interrupts, and its children would inherit that.
    program = (
        "import signal; signal.signal(2, signal.default_int_handler)\n" + textwrap.dedent(SLEEPER) % cluster
    )
    driver = subprocess.Popen([sys.executable, "-c", program], stdout=subprocess.PIPE, **options)
    while not list(tmp_path.glob("pid-*")):
        assert driver.poll() is None
        time.sleep(0.02)
    workers = psutil.Process(driver.pid).children(recursive=True)
    driver.send_signal(signal)
    assert driver.communicate(timeout=30)[0] == ("[] [1]\n" if signal == 2 else "")
    alive = psutil.wait_procs(workers, timeout=5)[1]
    assert all(worker.status() == psutil.STATUS_ZOMBIE for worker in alive)
    if signal == 9:  # the next job tidies up for the dead
        subprocess.run(
            [sys.executable, "-c", "import mrlab; mrlab.mapreduce.run([], print)"], check=True, **options
        )
    assert not list((tmp_path / "scratch").iterdir())
    assert not (tmp_path / "out").exists()


def test_results_go_when_their_run_does(tmp_path):
    run = mapreduce.run(range(99_999), emit_record, cluster=Cluster(storage=tmp_path))
    assert all("result" in path.name or path.name == "input" for path in tmp_path.glob("*/*"))
    assert run.output == list(range(99_999))
    del run
    assert not list(tmp_path.iterdir())


def test_a_pair_returned_by_a_generator_is_not_lost_in_silence(refused):
    def yield_mixed_keys(word, counts):
        if word == "bad":
            return word, 0
        yield word, sum(counts)

    def raise_stop_iteration(word, counts):
        if word == "bad":
            return []
        yield word, sum(counts)

    refused(
        TWO_LINES,
        emit_words,
        yield_mixed_keys,
        saying=["thrown away", f"line {yield_mixed_keys.__code__.co_firstlineno + 2} "],
    )
    assert len(mapreduce.run(TWO_LINES, emit_words, raise_stop_iteration).output) == len(COUNTS) - 1


def test_unknown_option_error_names_the_right_parameter(refused):
    refused(TWO_LINES, emit_words, sum_values, nodes=2, saying=["cluster=Cluster(nodes="])
    refused(TWO_LINES, emit_words, sum_values, num_reducers=2, saying=["Did you mean reducers=?"])
