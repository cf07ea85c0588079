import datetime as dt
import json
import random
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from mrlab import Cluster, JobFailed, faults, mapreduce
from mrlab.errors import InputError, OutputError, UsageError
from mrlab.serving import KeyValueStore, Table, build_table
from tests.jobs import TWO_LINES, emit_record, emit_words, sum_values

READER = """
import json, sys, threading
from mrlab.serving import KeyValueStore
store, seen = KeyValueStore("store"), []
(running := threading.Thread(target=sys.stdin.read)).start()
while running.is_alive():
    table = store.snapshot()
    look = sorted({table.get(key, "missing") for key in range(0, 50, 3)}), len(table)
    if seen[-1:] != [look]:
        seen.append(look)
        print(json.dumps(look), flush=True)
"""
KILLED_LOAD = """
import os, shutil, signal
from mrlab.serving import KeyValueStore
copy = shutil.copyfile
shutil.copyfile = lambda *paths: (copy(*paths), os.kill(os.getpid(), signal.SIGTERM))
KeyValueStore("store").publish("never")
"""


@pytest.fixture(autouse=True)
def use_temporary_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def take_first_value(key, values):
    yield key, next(values)


def build_release(name):
    build_table([(key, name) for key in range(50)], emit_record, take_first_value, output=name, reducers=3)
    return name


@pytest.mark.parametrize("seed", range(3))
def test_table_lookups_match_dict(seed):
    rng = random.Random(seed)
    keys = [
        *range(-20, 120),
        2.5,
        10**30,
        None,
        "",
        "~",
        "a",
        "a b",
        'a"',
        "é\t\n",
        "\udcff",
        (),
        (1, ("a", 2)),
    ]
    values = [None, "x\ty\n", (1, [2.5]), {1: {2}}, dt.date(2024, 3, 1), b"\xff", {"shown": 1}, "long" * 500]
    data = {key: rng.choice(values) for key in rng.sample(keys, [1, 60, len(keys)][seed])}
    cluster = Cluster(faults=[faults.Chaos()], seed=seed)
    build_table(list(data.items()), emit_record, take_first_value, output="out", reducers=3, cluster=cluster)
    table = Table("out")
    assert dict(table.pairs()) == data and len(table) == len(data)
    assert [table.get(key, "missing") for key in keys] == [data.get(key, "missing") for key in keys]


def test_equal_keys_find_the_same_value():
    table = Table(build_release("one"))
    assert table[1.0] == table[True] == table[np.int64(1)] == "one" and "1" not in table


def test_reader_sees_consistent_version_during_swap_rollback_and_killed_load():
    store = KeyValueStore("store")
    store.publish(build_release("first"))
    for name in ("second", "third", "never"):
        build_release(name)
    with subprocess.Popen([sys.executable, "-c", READER], stdin=-1, stdout=-1, text=True) as reader:

        def has_observed(name):
            return json.loads(reader.stdout.readline()) == [[name], 50]

        assert has_observed("first")
        assert store.publish("second") == 2 and has_observed("second")
        assert store.rollback() == 1 and has_observed("first")
        assert subprocess.run([sys.executable, "-c", KILLED_LOAD]).returncode != 0
        assert [path.name for path in Path("store/version-3").iterdir()] == ["part-r-00000"]
        assert (store.version, store.versions) == (1, [1, 2])
        assert store.publish("third") == 3 and has_observed("third")
        unversioned_store = KeyValueStore("store", keep=0)  # deletes versions that the reader has open
        for name in ["first", "second"] * 30:
            unversioned_store.publish(name)
        rest, _ = reader.communicate()
    assert reader.returncode == 0
    assert all(json.loads(line) in ([["first"], 50], [["second"], 50]) for line in rest.splitlines())


def test_load_does_not_serve_and_old_versions_are_deleted():
    store = KeyValueStore("store")
    version = store.load(build_release("a"))
    with pytest.raises(UsageError, match="serves nothing"):
        store.get(1)
    store.swap(version)
    before = store.snapshot()
    store.publish(build_release("b"))
    store.publish(build_release("<c>"))
    assert (before[1], store.get(1), store.get("other", 0)) == ("a", "<c>", 0)
    assert sorted(path.name for path in Path("store").glob("version-*")) == ["version-2", "version-3"]
    assert store.rollback() == 2 and "&lt;c&gt;" in store._repr_html_()
    for invalid in (store.rollback, lambda: store.swap(1)):
        with pytest.raises(UsageError, match=r"no (earlier )?version"):
            invalid()
    assert KeyValueStore("store").get(1) == "b"


@pytest.mark.parametrize(
    ("corrupt_part", "message"),
    [
        (lambda part: part.write_bytes(part.read_bytes().replace(b"new", b"now", 1)), "checksum"),
        (lambda part: part.write_bytes(part.read_bytes()[:40]), "damaged"),
        (lambda part: part.write_bytes(b""), "damaged"),
        (lambda part: part.write_bytes(part.read_bytes().replace(b'"version":1', b'"version":9')), "newer"),
        (Path.unlink, "damaged"),
        (lambda part: (part.parent / "_SUCCESS").unlink(), "_SUCCESS"),
        (
            lambda part: mapreduce.run(TWO_LINES, emit_words, sum_values, output="new", overwrite=True),
            "build_table",
        ),
    ],
)
def test_corrupt_table_is_not_served(corrupt_part, message):
    store = KeyValueStore("store")
    store.publish(build_release("old"))
    corrupt_part(Path(build_release("new"), "part-r-00002"))
    with pytest.raises(InputError, match=message):
        store.publish("new")
    assert store.get(1) == "old" and not Path("store/version-2").exists()


@pytest.mark.parametrize(
    ("reducer", "message"),
    [
        (lambda key, values: [(key, 1), (key, 2)], "at most one pair"),
        (lambda key, values: [(key.upper(), 1)], "under the key"),
        (lambda key, values: [(key, [object()])], "cannot store"),
    ],
)
def test_invalid_reducer_output_fails_build_table(reducer, message):
    with pytest.raises(JobFailed, match=message):
        build_table(TWO_LINES, emit_words, reducer, output="out")


def test_store_rejects_nonempty_directory():
    Path("mine/version-1").mkdir(parents=True)
    with pytest.raises(OutputError, match="other files"):
        KeyValueStore("mine")
