"""The intermediate output of chained MapReduce jobs, observed through the DFS."""

import threading
from concurrent.futures import ThreadPoolExecutor

import pyarrow as pa
import pytest

import mrlab
from mrlab import Cluster, faults, sql
from mrlab.storage.dfs import FileSystem, TemporaryDfsDirectory, default_filesystem
from tests.jobs import check_trace
from tests.sql.test_engines import EXPECTED_ROWS, QUERY, TABLES

FIRST_JOB_PATH = "dfs://_temporary/job1"


class ObservedFileSystem(FileSystem):
    """Calls `callback(self)` as soon as the first job's output is committed."""

    def __init__(self, callback=lambda filesystem: None, **options):
        super().__init__(**options)
        self.callback = callback

    def put_directory(self, path, *arguments, **options):
        super().put_directory(path, *arguments, **options)
        if path == FIRST_JOB_PATH:
            self.callback_result = self.callback(self)


def run_query(filesystem, engine="mapreduce", join="repartition", **options):
    cluster = Cluster(**{"executor": "inline", "dfs": filesystem, **options})
    return sql.run(QUERY, TABLES, engine, join=join, cluster=cluster)


def find_replica_files(directory):
    return list(directory.rglob("*replica*"))


def test_job_output_is_replicated_and_deleted_after_query(tmp_path):
    def inspect_output(fs):
        rows = [pa.ipc.open_stream(fs.read(file.path)).read_all() for file in fs.find(FIRST_JOB_PATH)]
        return pa.concat_tables(rows), fs.find(FIRST_JOB_PATH), len(find_replica_files(tmp_path))

    fs = ObservedFileSystem(inspect_output, storage=tmp_path, block_size=16)
    query_run = run_query(fs)
    subtotals, files, replica_count = fs.callback_result
    assert sum(subtotals.column(1).to_pylist()) == sum(total for _, total in EXPECTED_ROWS)
    writers = [
        e.node
        for e in sorted(query_run.trace.select("finish"), key=lambda e: e.task)
        if e.stage == "job1.reduce"
    ]
    assert [file.blocks[0].nodes[0] for file in files] == writers and replica_count == 3 * len(files)
    assert query_run.counters["DFS_BYTES_WRITTEN"] == sum(b["bytes"] for b in query_run.trace.setup.blocks)
    readers = [e for e in query_run.trace.select("start") if e.stage == "job2.map"]
    assert [e.detail["locality"] for e in readers] == ["node", "node"]
    assert query_run.output == EXPECTED_ROWS and fs.ls().empty and not find_replica_files(tmp_path)


@pytest.mark.parametrize("engine", ["dataflow", "mpp"])
def test_dataflow_and_mpp_write_nothing_to_dfs(engine, tmp_path):
    fs = FileSystem(storage=tmp_path)
    assert run_query(fs, engine).output == EXPECTED_ROWS
    assert not fs.log and not list(tmp_path.iterdir())


@pytest.mark.parametrize("join", ["repartition", "broadcast"])
def test_next_job_fails_only_if_all_replicas_are_corrupt(join, tmp_path):
    def make_corrupter(replicas):
        return lambda fs: [fs.corrupt(f"{FIRST_JOB_PATH}/part-00000.arrow") for _ in range(replicas)]

    assert run_query(ObservedFileSystem(make_corrupter(2)), join=join).output == EXPECTED_ROWS
    fs = ObservedFileSystem(make_corrupter(3), storage=tmp_path)
    with pytest.raises(mrlab.JobFailed, match=r"job1/part-00000\.arrow cannot be read"):
        run_query(fs, join=join)
    assert fs.ls().empty and not find_replica_files(tmp_path)


@pytest.mark.parametrize("join", ["repartition", "broadcast"])
def test_crash_between_jobs_recovers_only_from_another_replica(join):
    baseline = run_query(FileSystem(), join=join)
    stored = baseline.trace.select("store")[0]
    crash = faults.Crash(stored.detail["nodes"][0][0], at=stored.time + 0.5)
    faulty_run = baseline.what_if(crash)
    check_trace(faulty_run)
    assert faulty_run.output == EXPECTED_ROWS and faulty_run.trace.select("replicate")
    assert not any(e.attempt for e in faulty_run.trace.select("start") if e.stage.startswith("job1"))
    with pytest.raises(mrlab.JobFailed, match="cannot read its input"):
        baseline.what_if(crash, faults.Preempt("job2.map-0"), dfs=FileSystem(replication=1))


def test_crashed_node_receives_no_replica():
    faulty_run = run_query(FileSystem(), faults=[faults.Crash(1, at=1)])
    assert {node for block in faulty_run.trace.setup.blocks for node in block["nodes"]} == {0, 2, 3}


def test_query_preserves_user_files_and_node_count():
    fs = FileSystem()
    fs.put("_temporary/job1/notes", "mine")
    assert run_query(fs, nodes=9).output == EXPECTED_ROWS
    assert (fs.read_text("_temporary/job1/notes"), len(fs.ls()), fs.nodes) == ("mine", 1, 4)


def test_cluster_without_dfs_uses_default_or_storage_filesystem(tmp_path):
    log = default_filesystem().log
    log.clear()
    assert run_query(None, storage=str(tmp_path)).output == EXPECTED_ROWS and not log
    assert run_query(None).output == EXPECTED_ROWS and "_temporary/job1" in log[0]


def test_keyboard_interrupt_removes_temporary_files():
    def raise_interrupt(path, *arguments, **options):
        if path != FIRST_JOB_PATH:
            raise KeyboardInterrupt
        FileSystem.put_directory(fs, path, *arguments, **options)

    fs = FileSystem()
    fs.put_directory = raise_interrupt
    with pytest.raises(KeyboardInterrupt):
        run_query(fs)
    assert fs.log and fs.ls().empty


def test_crash_between_jobs_recovers_on_wall_clock():
    crash = faults.Crash(after="job2.map-0")
    assert (
        run_query(FileSystem(), nodes=2, clock="wall", executor="auto", faults=[crash]).output
        == EXPECTED_ROWS
    )


def test_concurrent_queries_use_separate_temporary_directories(monkeypatch):
    filesystem, barrier, paths = FileSystem(), threading.Barrier(4), set()
    put_directory = TemporaryDfsDirectory.put_directory

    def put_directory_after_barrier(workspace, *arguments):
        paths.add(workspace.path)
        barrier.wait(timeout=60)
        return put_directory(workspace, *arguments)

    monkeypatch.setattr(TemporaryDfsDirectory, "put_directory", put_directory_after_barrier)
    with ThreadPoolExecutor(4) as pool:
        assert [result.output for result in pool.map(run_query, [filesystem] * 4)] == [EXPECTED_ROWS] * 4
    assert len(paths) == 4
    assert not any(map(filesystem.exists, paths))
    with TemporaryDfsDirectory(filesystem) as workspace:
        assert workspace.path == "dfs://_temporary"
