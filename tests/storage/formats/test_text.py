import gzip
import random

import pytest

import mrlab
from mrlab import mapreduce
from mrlab.storage.files import LocalFile
from mrlab.storage.formats.text import TextFile
from tests.jobs import emit_record


def read_lines_by_split(path, count, encoding="utf-8"):
    splits = TextFile(LocalFile.from_path(str(path)), encoding).get_splits(count)
    return [[line for batch in split.read_batches() for line in batch.records] for split in splits]


def test_line_that_begins_on_a_boundary_belongs_to_the_earlier_split(tmp_path):
    (tmp_path / "text").write_bytes(b"aaa\nbbb\nccc\n")
    assert read_lines_by_split(tmp_path / "text", 3) == [["aaa", "bbb"], ["ccc"], []]


@pytest.mark.parametrize("seed", range(40))
def test_random_splits_match_python_lines(tmp_path, monkeypatch, seed):
    rng, path = random.Random(seed), tmp_path / "text"
    monkeypatch.setattr("mrlab.storage.formats.text.CHUNK_BYTES", rng.randint(1, 9))
    text = "".join(
        rng.choices(["a", "é", "語", " ", "\n", "\r\n", "\r", "\f", "\u2028", "x" * 20], k=rng.randint(0, 40))
    )
    path.write_bytes(text.encode(rng.choice(["utf-8", "utf-8-sig"])))
    with open(path, encoding="utf-8-sig") as file:
        expected = [line.removesuffix("\n") for line in file]
    for count in (1, 2, rng.randint(3, 200)):
        splits = read_lines_by_split(path, count)
        assert len(splits) == count
        assert [line for split in splits for line in split] == expected
    (tmp_path / "wide.GZ").write_bytes(gzip.compress(text.encode("utf-16")))
    assert read_lines_by_split(tmp_path / "wide.GZ", 1, "utf-16") == [expected]


def test_offsets_count_bytes_from_before_the_byte_order_mark(tmp_path):
    (tmp_path / "text").write_bytes("é\r\n\nlast".encode("utf-8-sig"))
    run = mapreduce.run(tmp_path / "text", lambda line: [(mrlab.task().offset, line)])
    assert run.output == [(0, "é"), (7, ""), (8, "last")]


def test_splits_are_allocated_to_files_by_size(tmp_path):
    for name, lines in {"big": 90, "empty": 0, "small": 10}.items():
        (tmp_path / name).write_text("line\n" * lines)
    files = [
        event.detail["file"] for event in mapreduce.run(tmp_path, emit_record, splits=5).trace.select("split")
    ]
    assert sorted(files) == ["big"] * 3 + ["empty", "small"]
    assert len(mapreduce.run(tmp_path, emit_record, splits=1).parts) == 3


def test_nested_directory_raises_error(tmp_path):
    (tmp_path / "inner").mkdir()
    (tmp_path / "inner" / "text").write_text("deep")
    with pytest.raises(mrlab.Error, match="one level deep"):
        mapreduce.run(tmp_path, emit_record)
    assert mapreduce.run(tmp_path / "**", emit_record).output == ["deep"]
