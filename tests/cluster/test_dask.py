"""The same jobs on Dask: on a LocalCluster, and on separate commands with an S3 API on loopback."""

import json
import os
import signal
import socket
import subprocess
import sys
import time
from collections import Counter
from contextlib import ExitStack

import fsspec
import pytest
from distributed import Client

import mrlab
from mrlab import Cluster, datasets, mapreduce
from mrlab.faults import Chaos
from tests.jobs import COUNTS, TWO_LINES, emit_words, sum_values

LINES = datasets.zipf_lines(3000)
EXPECTED = Counter(" ".join(LINES).split())


@pytest.fixture(scope="module")
def client():
    with Client(
        n_workers=2,
        threads_per_worker=2,
        host="127.0.0.1",
        dashboard_address="127.0.0.1:0",
        set_as_default=False,
    ) as client:
        yield client


def test_dask_gives_the_same_result_and_trace(client, tmp_path):
    inline, remote = (
        mapreduce.run(
            LINES,
            emit_words,
            sum_values,
            splits=5,
            buffer_records=2000,
            cluster=Cluster(faults=[Chaos()], **where),
        )
        for where in ({"executor": "inline"}, {"executor": client, "storage": f"file://{tmp_path}"})
    )
    assert dict(remote.output) == EXPECTED
    assert remote.trace.lines() == inline.trace.lines()
    assert {event.pid for event in remote.trace.select("finish")} <= set(client.run(os.getpid).values())
    del remote
    assert not list(tmp_path.iterdir())


def test_error_on_dask_has_the_same_report(client):
    with pytest.raises(mrlab.JobFailed, match=r"ValueError(.|\n)*'work play good work'"):
        mapreduce.run(TWO_LINES[:1], lambda line: [int(line)], cluster=Cluster(executor=client))


@pytest.mark.skipif(sys.platform == "win32", reason="sends POSIX signals")
@pytest.mark.parametrize("clock", ["virtual", "wall"])
def test_a_killed_dask_worker_changes_nothing(client, tmp_path, clock):
    def mapper(line):
        if mrlab.task().name == "map-1" and not (tmp_path / "died").exists():
            (tmp_path / "died").touch()
            os.kill(os.getpid(), signal.SIGKILL)
        return emit_words(line)

    run = mapreduce.run(TWO_LINES, mapper, sum_values, cluster=Cluster(executor=client, clock=clock))
    assert (tmp_path / "died").exists()
    assert dict(run.output) == COUNTS


@pytest.mark.parametrize("allowed_failures", [0, 3])
def test_a_mapper_that_kills_the_only_worker_fails_after_four_attempts(tmp_path, allowed_failures):
    log_path = tmp_path / "executions"

    def kill_worker(line):
        if mrlab.task().name == "map-0":
            with log_path.open("a") as log:
                log.write(f"{mrlab.task().attempt}\n")
            os._exit(1)
        return emit_words(line)

    addresses = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}
    with Client(n_workers=1, threads_per_worker=2, set_as_default=False, **addresses) as client:
        client.cluster.scheduler.allowed_failures = allowed_failures
        with pytest.raises(mrlab.JobFailed, match="worker process died") as caught:
            mapreduce.run(TWO_LINES, kill_worker, sum_values, cluster=Cluster(executor=client))
        client.wait_for_workers(1, timeout=90)
    failures = [(event.task, event.attempt) for event in caught.value.run.trace.select("fail")]
    assert failures == [("map-0", attempt) for attempt in range(4)]
    assert log_path.read_text().split() == ["0", "1", "2", "3"]


def test_a_cluster_without_workers_fails_after_the_timeout(monkeypatch):
    monkeypatch.setattr("mrlab.cluster.executors.dask.WORKER_WAIT_SECONDS", 0.5)
    addresses = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}
    with (
        Client(n_workers=0, set_as_default=False, **addresses) as client,
        pytest.raises(mrlab.Error, match="no workers"),
    ):
        mapreduce.run(TWO_LINES, emit_words, sum_values, cluster=Cluster(executor=client))


def find_free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


@pytest.fixture
def separate_cluster(tmp_path, monkeypatch):
    s3_port, scheduler_port = find_free_port(), find_free_port()
    s3 = {"endpoint_url": f"http://127.0.0.1:{s3_port}", "key": "test", "secret": "test"}
    for name, value in {
        "AWS_EC2_METADATA_DISABLED": "true",
        "AWS_DEFAULT_REGION": "us-east-1",
        "FSSPEC_S3": json.dumps(s3),
    }.items():
        monkeypatch.setenv(name, value)
    monkeypatch.setitem(fsspec.config.conf, "s3", s3)
    address, local = (
        f"tcp://127.0.0.1:{scheduler_port}",
        ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"],
    )
    commands = [
        ["moto.server", "-H", "127.0.0.1", "-p", str(s3_port)],
        ["dask", "scheduler", "--port", str(scheduler_port), *local],
        *[["dask", "worker", address, "--nthreads", "1", "--no-nanny", *local]] * 2,
    ]
    with ExitStack() as stack:
        for index, command in enumerate(commands):
            (home := tmp_path / str(index)).mkdir()  # so that the machines share no folder
            quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
            process = subprocess.Popen(
                [sys.executable, "-m", *command], cwd=home, env=os.environ | {"TMPDIR": str(home)}, **quiet
            )
            stack.callback(process.wait)
            stack.callback(process.kill)
        client = stack.enter_context(Client(address, timeout=90, set_as_default=False))
        client.wait_for_workers(2, timeout=90)
        for _ in range(900):
            with socket.socket() as probe:
                time.sleep(0.1 * bool(probe.connect_ex(("127.0.0.1", s3_port))))
        yield client


def test_separate_commands_with_everything_on_s3(separate_cluster, tmp_path):
    s3 = fsspec.filesystem("s3", use_listings_cache=False)
    s3.mkdir("bucket")
    s3.pipe("bucket/in/text", "\n".join(LINES).encode())
    cluster = Cluster(executor=separate_cluster, storage="s3://bucket/scratch")
    run = mapreduce.run(
        "s3://bucket/in",
        emit_words,
        sum_values,
        buffer_records=5000,
        output="s3://bucket/out",
        cluster=cluster,
    )
    assert dict(run.output) == EXPECTED
    text = b"".join(s3.cat("bucket/out/part-*").values()).decode()
    assert text.splitlines() == [f"{word}\t{count}" for word, count in run.output]
    del run
    assert s3.find("bucket") == [
        f"bucket/{name}" for name in ("in/text", "out/_SUCCESS", "out/part-r-00000", "out/part-r-00001")
    ]
    assert not list(tmp_path.glob("*/mrlab-*"))
