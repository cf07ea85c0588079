import gc
import io
import pickle
import random
import subprocess
import sys
import tracemalloc

import pytest

from mrlab.errors import InputError
from mrlab.storage.dfs import FileSystem
from mrlab.storage.formats.text import TextFile

DATA = random.Random(0).randbytes(700_000)


@pytest.mark.parametrize("coding", [None, "RS(3,2)"])
def test_stream_seeks_correctly_with_corrupt_replicas(coding):
    fs = FileSystem(nodes=5, block_size=250_001)
    fs.put("a", DATA, coding=coding)
    fs.kill_node(0)
    for block in range(3):
        fs.corrupt("a", block)
    rng, reference = random.Random(1), io.BytesIO(DATA)
    with pickle.loads(pickle.dumps(fs.find("a")[0])).open() as stream:
        for _ in range(100):
            position, size = rng.randrange(710_000), rng.choice([1, 100, 70_000, 300_000])
            assert stream.seek(position) == reference.seek(position)
            assert (stream.read(size), stream.tell()) == (reference.read(size), reference.tell())
        assert stream.seek(-5, io.SEEK_END) == len(DATA) - 5


def test_lines_that_straddle_blocks_are_read_once():
    lines = [f"line {i}" for i in range(100)]
    fs = FileSystem(block_size=37)
    fs.put("a", lines)
    splits = TextFile(fs.find("a")[0], "utf-8").get_splits(7)
    assert [line for split in splits for batch in split.read_batches() for line in batch.records] == lines


def test_snapshot_retains_replicas_and_pickled_copy_does_not(tmp_path):
    fs = FileSystem(storage=tmp_path, replication=1)
    fs.put("a", DATA)
    [file] = fs.find("a")
    fs.corrupt("a")
    fs.put("a", b"other", overwrite=True)
    del fs
    program = "import pickle, sys; sys.stdout.buffer.write(pickle.load(sys.stdin.buffer).open().read())"
    result = subprocess.run([sys.executable, "-c", program], input=pickle.dumps(file), capture_output=True)
    assert result.stdout == DATA
    copy = pickle.loads(pickle.dumps(file))
    gc.collect()
    assert (file.open().read(), file.has_changed()) == (DATA, False)
    del file
    gc.collect()
    assert list(tmp_path.iterdir()) == []
    with pytest.raises(InputError, match="Block 0 of dfs://a"):
        copy.open().read()


@pytest.mark.parametrize("coding", [None, "RS(3,1)"])
def test_memory_does_not_grow_with_the_block(tmp_path, coding):
    (tmp_path / "big").write_bytes(DATA * 20)
    fs = FileSystem(nodes=5, block_size=128 << 20)
    tracemalloc.start()
    try:
        fs.put("a", tmp_path / "big", coding=coding, writer=0)
        fs.kill_node(0)
        assert len(fs.repair()) == 1
        fs.get("a", tmp_path / "back")
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert peak < 4_000_000
    assert (tmp_path / "back").read_bytes() == DATA * 20


def test_pickled_block_list_is_compressed():
    fs = FileSystem(block_size=1)
    fs.put("a", DATA[:300])
    [file] = fs.find("a")
    copy = pickle.loads(payload := pickle.dumps(file))
    assert len(payload) < 60 * 300
    assert (tuple(copy.blocks), copy.open().read()) == (file.blocks, DATA[:300])
    assert tuple(copy.blocks[60:70]) == file.blocks[60:70]
