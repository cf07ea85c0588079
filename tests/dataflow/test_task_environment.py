"""Added files, local properties and executor variables reach tasks on every executor and storage."""

import os
from pathlib import Path

import pytest

import mrlab
from mrlab import Cluster
from mrlab.dataflow import Context, SparkConf, SparkFiles, TaskContext


@pytest.mark.parametrize(
    ("executor", "storage", "pipelined"),
    [("inline", None, False), ("inline", "memory://added-files", True), ("processes", None, False)],
)
def test_tasks_see_environment_and_driver_environment_is_restored(tmp_path, executor, storage, pipelined):
    def read_environment(_):
        team = TaskContext.get().getLocalProperty("team")
        return Path(SparkFiles.get("words.txt")).read_text(), team, os.environ["MRLAB_REGION"]

    conf = SparkConf().setExecutorEnv("MRLAB_REGION", "north")
    with Context(conf=conf, cluster=Cluster(executor=executor, storage=storage), pipelined=pipelined) as sc:
        (tmp_path / "words.txt").write_text("original")
        sc.addFile(tmp_path / "words.txt")
        (tmp_path / "words.txt").unlink()
        sc.setLocalProperty("team", "blue")
        assert sc.range(2).map(read_environment).distinct().collect() == [("original", "blue", "north")]
        copy_path = Path(SparkFiles.get("words.txt"))
        assert copy_path.read_text() == "original"
    assert not copy_path.exists() and "MRLAB_REGION" not in os.environ


def test_add_file_rejects_ambiguous_paths(tmp_path):
    for name in ("a", "b"):
        (tmp_path / name).mkdir()
        (tmp_path / name / "words.txt").write_text(name)
    sc = Context()
    sc.addFile(tmp_path / "a" / "words.txt")
    sc.addFile(tmp_path / "a" / "words.txt")
    for path, message in [("b/words.txt", "already"), ("a", "recursive=True"), ("*/words.txt", "2 files")]:
        with pytest.raises(mrlab.Error, match=message):
            sc.addFile(tmp_path / path)
