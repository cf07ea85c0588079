"""The same input and output cases on a local path, file://, file:, dfs:// and S3."""

import os
import signal
import subprocess
import sys
from compression import zstd
from functools import partial
from pathlib import Path

import pytest

import mrlab
from mrlab import Cluster, dataflow, mapreduce, sql, streaming, workflow
from mrlab.errors import InputError, OutputError
from mrlab.storage.dfs import FileSystem
from mrlab.storage.globbing import find_files
from mrlab.storage.volumes import RemoteVolume
from tests.jobs import emit_record

TREE = [
    *["logs/top.txt", "logs/day1/a.txt", "logs/_temporary/x.txt", "logs/day1/.hidden"],
    *["abc/a.txt", "abc/b.txt", "abc/c.txt", "abc/markers/_SUCCESS", "run[1]/a.txt", "run1/a.txt"],
]
MATCHES = {
    "logs/*": ["logs/day1/a.txt", "logs/top.txt"],
    "logs/**": ["logs/day1/a.txt", "logs/top.txt"],
    "logs/**/*.txt": ["logs/day1/a.txt", "logs/top.txt"],
    "logs/*/": ["logs/day1/a.txt"],
    "logs/day1/": ["logs/day1/a.txt"],
    "logs/_temporary/*": ["logs/_temporary/x.txt"],
    "abc": ["abc/a.txt", "abc/b.txt", "abc/c.txt"],
    "abc/[^a].txt": ["abc/b.txt", "abc/c.txt"],
    "abc/[!a].txt": ["abc/b.txt", "abc/c.txt"],
    "abc/[a-b].tx?": ["abc/a.txt", "abc/b.txt"],
    "abc/{a,b}.txt": ["abc/a.txt", "abc/b.txt"],
    "{abc/{c,z},logs/top}.txt": ["abc/c.txt", "logs/top.txt"],
    "run[1]": ["run[1]/a.txt"],
    "run[1]/*.txt": ["run[1]/a.txt"],
    "run[12]/*.txt": ["run1/a.txt"],
}
OLD_OUTPUT = {"out/_SUCCESS": "", "out/part-m-00000": "old\n", "out/part-m-00001": "older\n"}
NEW_OUTPUT = {"out/_SUCCESS": "", "out/part-m-00000": "new\n"}


def read_lines(url, cluster=None):
    return list(mapreduce.run(url, emit_record, cluster=cluster).output)


def write_output(url, cluster=None, source=("new",), overwrite=True):
    mapreduce.run(source, emit_record, splits=1, output=url, overwrite=overwrite, cluster=cluster)


def test_patterns_select_the_same_files(storage):
    storage.write_files({name: name for name in TREE})
    assert {pattern: read_lines(storage.get_url(pattern), storage.cluster) for pattern in MATCHES} == MATCHES
    for pattern, message in {"logs/": r"logs/\*\*", "abc/markers": "holds no files", "z*": "matches"}.items():
        with pytest.raises(InputError, match=message):
            read_lines(storage.get_url(pattern), storage.cluster)


def test_rdds_read_hadoop_globs_and_save(storage):
    storage.write_files({f"{name}.txt": name for name in "abc"})
    sc = dataflow.Context(cluster=storage.cluster)
    assert sc.textFile(storage.get_url("[^a].txt")).collect() == ["b", "c"]
    assert sc.textFile(f"{storage.get_url('c.txt')},{storage.get_url('{a,b}.txt')}").collect() == [
        "c",
        "a",
        "b",
    ]
    sc.parallelize([("a\tb", None), "x\ny"], 1).saveAsTextFile(storage.get_url("out"))
    assert storage.read_files()["out/part-00000"] == "('a\\tb', None)\nx\ny\n"


def test_zstandard_is_read_by_every_reader(storage):
    files = {"a.txt": b"x\ny\n", "a.csv": b"n\n1\n2\n", "a.jsonl": b'{"n": 1}\n{"n": 2}\n'}
    storage.write_files({f"{name}.zst": zstd.compress(data) for name, data in files.items()})
    assert read_lines(storage.get_url("a.txt.zst"), storage.cluster) == ["x", "y"]
    assert read_lines(mrlab.read_jsonl(storage.get_url("a.jsonl.zst")), storage.cluster) == [
        {"n": 1},
        {"n": 2},
    ]
    tables = {"t": storage.get_url("a.csv.zst")}
    assert list(sql.run("SELECT sum(n) FROM t", tables, cluster=storage.cluster).output) == [(3,)]
    storage.write_files({"truncated.zst": zstd.compress(b"x\n" * 99)[:-3], "text.zst": "plain"})
    for name in ("truncated.zst", "text.zst"):
        with pytest.raises(mrlab.Error, match="cannot be read"):
            read_lines(storage.get_url(name), storage.cluster)


def test_earlier_output_is_replaced_only_with_overwrite(storage):
    storage.write_files(OLD_OUTPUT)
    with pytest.raises(OutputError, match="exists already"):
        write_output(storage.get_url("out"), storage.cluster, overwrite=False)
    assert storage.read_files() == OLD_OUTPUT
    write_output(storage.get_url("out/"), storage.cluster)
    assert storage.read_files() == NEW_OUTPUT


@pytest.mark.parametrize(
    ("files", "message"),
    [
        ({"out/thesis.txt": "mine"}, "holds 'thesis.txt'"),
        ({"out": "mine"}, "is a file"),
        ({"out/part-00000": "mine"}, "no _SUCCESS"),
        (OLD_OUTPUT | {"out/notes.txt": "mine"}, "holds 'notes.txt'"),
        (OLD_OUTPUT | {"out/.env": "mine"}, "holds '.env'"),
        (OLD_OUTPUT | {"out/part-00002/a": "mine"}, "holds 'part-00002'"),
    ],
)
def test_overwrite_rejects_files_that_no_job_wrote(storage, files, message):
    storage.write_files(files)
    with pytest.raises(OutputError, match=message):
        write_output(storage.get_url("out"), storage.cluster)
    assert storage.read_files() == files


def test_file_added_while_the_job_runs_is_not_deleted(tmp_path):
    write_output(tmp_path / "out")
    notes = tmp_path / "out/notes.txt"
    with pytest.raises(OutputError, match=r"notes\.txt"):
        mapreduce.run([1], lambda _: notes.touch(), output=tmp_path / "out", overwrite=True)
    assert notes.exists() and os.listdir(tmp_path) == ["out"]


def test_overwrite_rejects_input_under_any_url_alias(storage):
    storage.write_files(OLD_OUTPUT)
    alias = {"s3": storage.root.replace("s3:", "s3a:"), "dfs": "dfs:///root/"}.get(
        storage.kind, f"file://{storage.directory}"
    )
    for input_root, output_root in [(storage.root, alias), (alias, storage.root)]:
        with pytest.raises(OutputError, match="own input"):
            write_output(f"{output_root}/out", storage.cluster, f"{input_root}/out/part-m-00000")
    assert storage.read_files() == OLD_OUTPUT


def test_glob_characters_in_an_output_are_literal(storage):
    storage.write_files({"run1/keep": "mine", "run1/part-m-00000": "mine"})
    for line in ("old", "new"):
        write_output(storage.get_url("run[1]"), storage.cluster, [line])
    assert storage.read_files() == {
        "run1/keep": "mine",
        "run1/part-m-00000": "mine",
        "run[1]/_SUCCESS": "",
        "run[1]/part-m-00000": "new\n",
    }


@pytest.mark.parametrize("scheme", ["", "file://", "file:"])
def test_overwrite_rejects_current_directory_and_symbolic_links(scheme, tmp_path, monkeypatch):
    (tmp_path / "empty").mkdir()
    write_output(f"{scheme}{tmp_path}/empty", source=["old"])
    (tmp_path / "link").symlink_to(tmp_path / "empty")
    with pytest.raises(OutputError, match="symbolic link"):
        write_output(f"{scheme}{tmp_path}/link/")
    monkeypatch.chdir(tmp_path / "empty")
    with pytest.raises(OutputError, match="current directory"):
        write_output(f"{scheme}{tmp_path}/empty")
    assert Path("part-m-00000").read_text() == "old\n"


def test_files_derived_from_an_output_do_not_block_overwrite(tmp_path):
    write_output(tmp_path / "out")
    (tmp_path / "out/.ipynb_checkpoints").mkdir()
    for name in (".DS_Store", ".part-m-00000.crc", ".ipynb_checkpoints/part-m-00000-checkpoint"):
        (tmp_path / "out" / name).touch()
    write_output(tmp_path / "out")
    assert sorted(os.listdir(tmp_path / "out")) == ["_SUCCESS", "part-m-00000"]


def test_missing_bucket_is_not_created(s3):
    with pytest.raises(OutputError, match="'mistyped' does not exist"):
        write_output("s3://mistyped/out")
    with pytest.raises(OutputError, match="'mistyped' does not exist"):
        read_lines(["a"], Cluster(storage="s3://mistyped/scratch"))
    assert not s3.exists("mistyped")


def test_dfs_rename_does_not_replace_a_directory_of_user_files():
    dfs = FileSystem()
    dfs.put("docs/thesis.txt", "mine")
    dfs.put("a", "a")
    with pytest.raises(OutputError, match=r"thesis\.txt"):
        dfs.rename("a", "docs", overwrite=True)
    assert dfs.read_text("docs/thesis.txt") == "mine"


KILL_BEFORE_LAST_RENAME = """
import os, signal, sys
from mrlab import mapreduce, workflow

def rename_or_die(source, target, rename=os.rename):
    if os.fspath(target) == os.path.abspath("out") and os.path.exists("armed"):
        os.kill(os.getpid(), signal.SIGKILL)
    rename(source, target)

os.rename = rename_or_die
for line in ("old", "new"):
    with open("in.txt", "w") as file:
        file.write(line)
    if sys.argv[1] == "job":
        mapreduce.run("in.txt", str.split, output="out", overwrite=True)
    else:
        flow = workflow.Workflow()
        flow.job("in.txt", str.split, output="out")
        flow.run()
    open("armed", "w").close()
"""


@pytest.mark.skipif(not hasattr(signal, "SIGKILL"), reason="needs SIGKILL")
@pytest.mark.parametrize(
    ("writer", "pattern"),
    [("job", "out"), ("job", "out/part-m-00000"), ("job", "o*/part-*"), ("job", None), ("workflow", "out")],
)
def test_commit_killed_between_renames_is_completed_by_next_access(writer, pattern, tmp_path):
    process = subprocess.run(
        [sys.executable, "-c", KILL_BEFORE_LAST_RENAME, writer], cwd=tmp_path, check=False
    )
    assert process.returncode == -signal.SIGKILL and not (tmp_path / "out").exists()
    if pattern:
        assert read_lines(tmp_path / pattern) == ["new"]
    else:
        with pytest.raises(OutputError, match="exists already"):
            write_output(tmp_path / "out", overwrite=False)
    assert (tmp_path / "out/part-m-00000").read_text() == "new\n"
    assert not list(tmp_path.glob("_temporary*"))


@pytest.mark.parametrize("storage", ["s3"], indirect=True)
def test_interrupted_object_store_commit_is_completed_by_next_read(storage, monkeypatch):
    def lose_connection(*arguments):
        raise ConnectionError

    storage.write_files(OLD_OUTPUT)
    with monkeypatch.context() as patch:
        patch.setattr(RemoteVolume, "_copy_file", lose_connection)
        with pytest.raises(OutputError):
            write_output(storage.get_url("out"))
    assert "out/_SUCCESS" not in storage.read_files()
    assert read_lines(storage.get_url("out")) == ["new"]
    assert storage.read_files() == NEW_OUTPUT


def test_streaming_skips_subdirectories_only_like_madoop(storage):
    storage.write_files({"in/a": "a", "in/nested/b": "b"})
    run_job = partial(streaming.run, storage.get_url("in"), "cat", "cat", cluster=storage.cluster)
    assert list(run_job(properties={"mrlab.like.madoop": "true"}).output) == ["a"]
    with pytest.raises(InputError, match="one level deep"):
        run_job()


def test_empty_subdirectory_is_ignored(tmp_path):
    (tmp_path / "empty").mkdir()
    (tmp_path / "a").write_text("a")
    assert read_lines(tmp_path) == ["a"]


def test_workflow_does_not_prune_a_version_with_user_files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for release in range(1, 5):
        Path("in.txt").write_text(str(release))
        flow = workflow.Workflow(keep=1)
        flow.job("in.txt", emit_record, output="out")
        flow.run()
        if release == 1:
            Path("out/notes.txt").write_text("mine")
    assert sorted(path.name for path in Path("_out.versions").glob("[0-9]")) == ["1", "3"]
    assert Path("_out.versions/1/notes.txt").read_text() == "mine"


def test_concurrent_recovery_does_not_disturb_a_live_commit(tmp_path, monkeypatch):
    def rename_then_read(source, target, rename=os.rename):
        rename(source, target)
        if os.path.basename(target) == "old":
            observed.extend(Path(file.path).read_text() for file in find_files(str(tmp_path / "out")))

    observed = []
    write_output(tmp_path / "out", source=["old"])
    monkeypatch.setattr(os, "rename", rename_then_read)
    write_output(tmp_path / "out")
    assert observed == ["new\n"] and os.listdir(tmp_path) == ["out"]
    assert read_lines(tmp_path / "out") == ["new"]


def test_workflow_rejects_a_file_url():
    with pytest.raises(mrlab.Error, match="local path"):
        workflow.Workflow().job("in.txt", emit_record, output="file:/out")
