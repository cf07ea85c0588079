import gc
import gzip
import io
import itertools
import os
import random
import subprocess
import sys
from pathlib import Path

import pytest

from mrlab.errors import InputError, OutputError, UsageError
from mrlab.storage.dfs import FileSystem, default_filesystem
from mrlab.storage.globbing import find_files

DATA = random.Random(0).randbytes(1000)


def list_replica_files(directory):
    gc.collect()
    return sorted(path for path in directory.rglob("*") if path.is_file())


def make_part_files(*names):
    return [(name, lambda name=name: io.BytesIO(name.encode()), None) for name in names]


@pytest.mark.parametrize("size", [0, 1, 65_535, 65_536, 65_537, 393_217, 1_000_000])
@pytest.mark.parametrize(
    "redundancy_options", [{}, {"replication": 1}, {"coding": "RS(6,3)"}, {"coding": (2, 1)}]
)
def test_put_and_read_round_trip(size, redundancy_options):
    data = random.Random(size).randbytes(size)
    fs = FileSystem(nodes=9, block_size=500_000)
    fs.put("a", data, **redundancy_options)
    assert fs.read("dfs://a") == fs.read("/a") == fs.read("dfs:///a") == data


def test_put_takes_text_lines_streams_and_local_files(tmp_path):
    (tmp_path / "local").write_bytes("é\nb\n".encode())
    fs = FileSystem()
    with (tmp_path / "local").open(encoding="utf-8") as text, (tmp_path / "local").open("rb") as binary:
        for content in ["é\nb\n", ["é", "b"], iter(["é\n", "b"]), tmp_path / "local", text, binary]:
            fs.put("a", content, overwrite=True)
            assert fs.read_text("a") == "é\nb\n"


def test_put_rejects_file_name_string_and_missing_path(tmp_path):
    (tmp_path / "book.txt").write_text("words")
    with pytest.raises(UsageError, match="Pass Path"):
        FileSystem().put("a", str(tmp_path / "book.txt"))
    with pytest.raises(InputError, match="no file"):
        FileSystem().put("a", tmp_path / "absent.txt")


@pytest.mark.parametrize(
    ("arguments", "error", "message"),
    [
        ({"content": [1]}, UsageError, "one of the lines is 1"),
        ({"content": {"a": "b"}}, UsageError, "not a dict"),
        ({"block_size": 0}, UsageError, "block_size must be"),
        ({"replication": 1.5}, UsageError, "replication must be"),
        ({"coding": "zip"}, UsageError, "coding must look like"),
        ({"coding": (2, 1), "replication": 2}, UsageError, "not both"),
        ({"coding": "RS(6,3)"}, OutputError, r"nodes=9"),
        ({"writer": 4}, UsageError, "from 0 to 3"),
        ({"content": bytes(50_000), "block_size": 1}, OutputError, "at least 3 bytes"),
        ({"overwrite": False}, OutputError, "exists already"),
        ({"path": "d"}, OutputError, "is a directory"),
        ({"path": "d/a/b"}, OutputError, "dfs://d/a is a file"),
        ({"path": "/"}, OutputError, "root"),
        ({"path": "../a"}, UsageError, "not a path"),
        ({"path": "s3://a"}, UsageError, "not a path"),
    ],
)
def test_rejected_put_keeps_existing_file(arguments, error, message):
    fs = FileSystem()
    fs.put("d/a", b"old")
    with pytest.raises(error, match=message):
        fs.put(**{"path": "d/a", "content": b"new", "overwrite": True, **arguments})
    assert fs.read("d/a") == b"old"
    assert fs.usage().files == 1


def test_read_uses_nearest_replica():
    fs = FileSystem(nodes=8, racks=2)
    fs.put("a", DATA, writer=0)
    first, second, third = fs.blocks().nodes[0]
    non_holder = min({1, 3, 5, 7} - {second, third})
    for reader, source in [(first, first), (third, third), (2, first), (non_holder, second)]:
        fs.read("a", reader=reader)
        assert fs.log[-1] == f"Node {reader} read a#0 from node {source}."


def test_corrupt_replica_fails_over_and_is_repaired():
    fs = FileSystem(block_size=400)
    fs.put("a", DATA, writer=2)
    fs.corrupt("a", block=1, node=2)
    assert 2 in fs.blocks().nodes[1]  # not detected yet
    assert fs.read("a", reader=2) == DATA
    assert "The replica of a#1 on node 2 failed its checksum." in fs.log
    assert fs.blocks().state.tolist() == ["healthy", "under-replicated", "healthy"]
    assert fs.fsck().corrupt == [("a#1", 2)]
    [copy] = fs.repair()
    assert (copy.block, copy.bytes, copy.rebuilt) == ("a#1", 400, False)
    assert fs.fsck().healthy
    for node in set(range(4)) - {copy.target}:
        fs.kill_node(node)
    with fs.find("a")[0].open() as stream:
        stream.seek(400)
        assert stream.read(400) == DATA[400:800]


@pytest.mark.parametrize(
    "damage_file",
    [lambda path: path.write_bytes(path.read_bytes()[:-1]), lambda path: path.write_bytes(b""), os.remove],
)
def test_truncated_or_deleted_replica_file_is_detected(tmp_path, damage_file):
    fs = FileSystem(storage=tmp_path)
    fs.put("a", DATA * 100, writer=1)
    assert fs.fsck().healthy
    damage_file(next(tmp_path.rglob("node-1-*")))
    assert fs.read("a", reader=1) == DATA * 100
    assert fs.fsck().corrupt == [("a#0", 1)]


def test_lost_block_error_names_file_and_block():
    fs = FileSystem(block_size=400)
    fs.put("books/a", DATA)
    for _ in range(3):
        fs.corrupt("books/a", block=2)
    with pytest.raises(InputError, match="Block 2 of dfs://books/a"):
        fs.read("books/a")
    assert fs.repair() == []
    assert fs.fsck().lost == ["books/a#2"]


def test_blocks_with_fewest_replicas_are_repaired_first():
    fs = FileSystem(nodes=6, block_size=25)
    fs.put("a", DATA)
    fs.kill_node(1)
    fs.kill_node(3)
    replica_counts = {block.id: len(block.nodes) for block in fs.find("a")[0].blocks}
    order = [replica_counts[copy.block] for copy in fs.repair()]
    assert order == sorted(order)
    assert set(order) == {1, 2}
    assert len(order) == sum(3 - count for count in replica_counts.values())
    assert all(set(racks) == {0, 1} for racks in fs.blocks().racks)


def test_rs_6_3_survives_any_three_losses_and_not_four():
    for losses in [*itertools.combinations(range(9), 3), *itertools.combinations(range(9), 4)]:
        fs = FileSystem(nodes=9, racks=3)
        fs.put("a", DATA, coding="RS(6,3)")
        for node in losses:
            fs.kill_node(node)
        if len(losses) == 3:
            assert fs.read("a") == DATA
        else:
            with pytest.raises(InputError, match="needs 6 good fragments, and it has 5"):
                fs.read("a")


def test_reconstructed_fragments_replace_lost_ones():
    fs = FileSystem(nodes=12, racks=3)
    fs.put("a", DATA * 900, coding="RS(6,3)")
    nodes = fs.blocks().nodes[0]
    for node in nodes[0], nodes[5], nodes[7]:
        fs.kill_node(node)
    assert [(len(copy.sources), copy.bytes, copy.rebuilt) for copy in fs.repair()] == [(6, 150_000, True)] * 3
    for node in nodes[1:4]:
        fs.kill_node(node)
    assert fs.read("a") == DATA * 900


@pytest.mark.parametrize("seed", range(15))
def test_repair_after_each_fault_prevents_data_loss(seed):
    rng = random.Random(seed)
    fs, model = FileSystem(nodes=9, racks=rng.randint(1, 4), seed=seed), {}
    for step in range(6):
        name = rng.choice("abc")
        model[name] = rng.randbytes(rng.randint(1, 300))
        coding = rng.choice([None, (3, 2)])
        fs.put(name, model[name], block_size=rng.randint(30, 200), coding=coding, overwrite=True)
        fs.corrupt(rng.choice(sorted(model)))
        if step % 2:
            fs.kill_node(rng.randrange(9))
        if rng.random() < 0.5:
            fs.rename(name, f"moved-{step}")
            model[f"moved-{step}"] = model.pop(name)
        if rng.random() < 0.5:
            assert {name: fs.read(name) for name in model} == model
        fs.repair()
        assert fs.fsck().healthy
        assert all(len(set(nodes) - fs.dead) == len(nodes) for nodes in fs.blocks().nodes)
    assert {name: fs.read(name) for name in model} == model


def test_usage_reports_storage_overhead_and_namenode_memory():
    fs = FileSystem(nodes=9)
    fs.put("copied", bytes(600))
    fs.put("coded", bytes(600), coding="RS(6,3)")
    for i in range(100):
        fs.put(f"small/{i}", bytes(6))
    assert (fs.usage("copied").overhead, fs.usage("coded").overhead) == (2, 0.5)
    assert (fs.usage("copied").namenode_bytes, fs.usage("small").namenode_bytes) == (2 * 150, 201 * 150)
    assert fs.ls("coded").values.tolist() == [["dfs://coded", 600, 1, 1 << 20, "RS(6,3)"]]


def test_directory_rename_changes_only_metadata(tmp_path):
    fs = FileSystem(storage=tmp_path)
    fs.put_directory("tmp", make_part_files("a", "b"))
    fs.put("tmp2", b"a neighbour")
    before = list_replica_files(tmp_path), fs.blocks("tmp").nodes.tolist()
    with pytest.raises(OutputError, match="exists already"):
        fs.rename("tmp", "tmp2")
    with pytest.raises(UsageError, match="one contains the other"):
        fs.rename("tmp", "tmp/inner")
    fs.rename("tmp", "out/final")
    assert fs.ls().path.tolist() == ["dfs://out/final/a", "dfs://out/final/b", "dfs://tmp2"]
    assert not fs.exists("tmp")
    assert (list_replica_files(tmp_path), fs.blocks("out").nodes.tolist()) == before


def test_put_directory_is_atomic(tmp_path):
    def raise_disk_full():
        raise OSError("No space left on device")

    fs = FileSystem(storage=tmp_path)
    fs.put_directory("out", make_part_files("old"))
    with pytest.raises(OutputError, match="exists already"):
        fs.put_directory("out", make_part_files("new"))
    with pytest.raises(OutputError, match="No space"):
        fs.put_directory(
            "out", [*make_part_files("new"), ("b", raise_disk_full, 0)], overwrite=True, nodes=[0, 9]
        )
    assert (fs.ls().path.tolist(), fs.nodes, len(list_replica_files(tmp_path))) == (["dfs://out/old"], 4, 3)
    fs.put_directory("out", make_part_files("new"), overwrite=True)
    assert fs.ls().path.tolist() == ["dfs://out/new"]


def test_put_directory_uses_live_nodes_of_job():
    fs = FileSystem()
    fs.kill_node(1)
    fs.put_directory("out", [("a", lambda: io.BytesIO(b"x"), 6)], nodes=[1, 2, 6], racks=3)
    assert (fs.blocks().nodes[0], fs.nodes) == ((6, 2), 7)


@pytest.mark.parametrize(
    "pattern", ["d", "d/a.txt", "d/*.txt", "?", "d/_SUCCESS", "**/*.txt", "deep/**", "d/[ab]*"]
)
def test_dfs_globs_match_like_local_globs(tmp_path, pattern):
    fs = FileSystem()
    for name in [
        "d/a.txt",
        "d/b.csv",
        "d/_SUCCESS",
        "d/.crc",
        "e/c.txt",
        "deep/x/y/z.txt",
        "deep/w",
        "top.txt",
    ]:
        fs.put(name, name.encode())
    local = fs.get("/", tmp_path / "copy")
    expected = [Path(file.path).relative_to(local).as_posix() for file in find_files(f"{local}/{pattern}")]
    assert [file.path for file in fs.find(f"dfs://{pattern}")] == [f"dfs://{name}" for name in expected]


def test_find_errors_name_cause_or_hint():
    fs = FileSystem()
    fs.put("books/old/moby.txt", b"")
    fs.put("out/_SUCCESS", b"")
    for pattern, message in [
        ("books/old/mobi.txt", "Did you mean 'dfs://books/old/moby.txt'"),
        ("books", r"dfs://books/\*\*"),
        ("out", "holds no files"),
    ]:
        with pytest.raises(InputError, match=message):
            fs.find(pattern)


def test_get_replaces_local_file_only_with_overwrite(tmp_path):
    fs = FileSystem()
    fs.put("a.gz", gzip.compress(b"new"))
    (tmp_path / "a").write_bytes(b"mine")
    with pytest.raises(OutputError, match="exists already"):
        fs.get("a.gz", tmp_path / "a")
    assert (tmp_path / "a").read_bytes() == b"mine"
    assert gzip.decompress(fs.get("a.gz", tmp_path / "a", overwrite=True).read_bytes()) == b"new"


def test_unreferenced_replica_files_are_deleted(tmp_path):
    fs = FileSystem(storage=tmp_path, block_size=500)
    assert list(tmp_path.iterdir()) == []
    fs.put("d/a", DATA)
    fs.put("b", b"b")
    assert len(list_replica_files(tmp_path)) == 9
    with pytest.raises(UsageError, match="recursive=True"):
        fs.remove("d")
    fs.remove("d", recursive=True)
    assert len(list_replica_files(tmp_path)) == 3
    del fs
    gc.collect()
    assert list(tmp_path.iterdir()) == []


def test_filesystem_imports_no_heavy_library_and_cleans_up_at_exit(tmp_path):
    program = (
        "import sys; from mrlab.storage.dfs import FileSystem\n"
        "fs = FileSystem(storage=sys.argv[1]); fs.put('a', b'x'); kept = fs.find('a'); fs.read('a')\n"
        "print(sorted({'pandas', 'numpy', 'reedsolo', 'fsspec'} & set(sys.modules)))"
    )
    result = subprocess.run([sys.executable, "-c", program, tmp_path], capture_output=True, text=True)
    assert (result.stdout, result.stderr, list(tmp_path.iterdir())) == ("[]\n", "", [])


def test_replicas_can_be_stored_at_url():
    fs = FileSystem(storage="memory://dfs-test", block_size=300)
    fs.put("a", DATA)
    fs.corrupt("a")
    assert len(fs.repair()) == 1
    assert fs.read("a") == DATA


def test_default_filesystem_is_singleton():
    assert default_filesystem() is default_filesystem()
