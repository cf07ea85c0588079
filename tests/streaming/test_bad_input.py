from pathlib import Path

import psutil
import pytest

from mrlab import Cluster, JobFailed, streaming
from mrlab.errors import InputError, UsageError
from mrlab.streaming import pipe_process


@pytest.fixture(autouse=True)
def text(script):
    Path("in.txt").write_text("b\t1\na\t2\n")
    yield
    assert not Path("out").exists()


@pytest.mark.parametrize(
    ("source", "mode", "said"),
    [
        (None, 0, "there is no job.sh"),
        ("#!/bin/sh\ncat\n", 0o644, r"chmod \+x"),
        ("#!/bin/sh\r\ncat\r\n", 0o755, "CRLF"),
        ("\ufeff#!/bin/sh\ncat\n", 0o755, "byte-order mark"),
        ("#!/no/such/python\n", 0o755, "/no/such/python"),
    ],
)
def test_a_script_that_cannot_start_is_refused_at_once(script, source, mode, said):
    if source:
        script("job.sh", source, mode)
    with pytest.raises(InputError, match=said) as refusal:
        streaming.run("in.txt", reducer="job.sh", output="out")
    assert "reducer" in str(refusal.value) and "in.txt" in str(refusal.value)


@pytest.mark.parametrize(
    ("source", "command", "said"),
    [
        ("cat; echo no luck >&2; exit 3", "sh job.sh", ["status 3", "no luck", "in.txt"]),
        ("echo no luck >&2", "sh job.sh", ["stopped reading", "no luck", "in.txt"]),
        ("kill -9 $$", "sh job.sh", ["signal 9", "in.txt"]),
        ("cat\r\n", "sh job.sh", ["CRLF", "in.txt"]),
        ("cat\n", "job.sh", ["#!/usr/bin/env"]),
    ],
)
def test_a_script_that_fails_is_named_with_its_input_and_stderr(script, source, command, said):
    script("job.sh", source)
    with pytest.raises(JobFailed) as failure:
        streaming.run("in.txt", command, splits=1, output="out")
    assert [words for words in ["job.sh", *said] if words not in str(failure.value)] == []


def test_a_reducer_that_stops_in_the_middle_of_a_large_input():
    with pytest.raises(JobFailed, match="reducer `head -n 1` stopped reading"):
        streaming.run(["x" * 1000] * 300, reducer="head -n 1", output="out")


def test_an_exit_status_can_be_allowed():
    lenient = {"stream.non.zero.exit.is.failure": False}
    assert streaming.run("in.txt", "grep nothing", properties=lenient).output == []


def test_a_hung_script_is_stopped_with_what_it_started():
    with pytest.raises(JobFailed, match="neither read nor printed"):
        command = "sh -c 'sleep 987.6; true'"
        streaming.run("in.txt", command, splits=1, properties={"mapreduce.task.timeout": 50})
    assert not [p for p in psutil.process_iter(["cmdline"]) if p.info["cmdline"] == ["sleep", "987.6"]]


def test_a_script_that_prints_for_ever_does_not_fill_the_disk(monkeypatch):
    monkeypatch.setattr(pipe_process, "MAX_OUTPUT_BYTES", 100_000)
    with pytest.raises(JobFailed, match="mapper `yes` printed over"):
        streaming.run("in.txt", "yes", output="out", cluster=Cluster(executor="inline"))


def test_a_flood_on_stderr_blocks_nothing():
    assert len(streaming.run("in.txt", "sh -c 'seq 30000 >&2; cat'", splits=1).output) == 2


@pytest.mark.parametrize(
    ("options", "said"),
    [
        ({"combiner": "tr a-z A-Z"}, "must keep both the keys"),
        ({"combiner": "sort -r"}, "must keep both the keys"),
        ({"partitioner": ["sh", "-c", "sed s/.*/2/"]}, "one number from 0 to 1"),
        ({"partitioner": ["sh", "-c", "cat >/dev/null; echo 0"]}, "for each line"),
    ],
)
def test_a_combiner_or_partitioner_that_would_corrupt_the_shuffle(options, said):
    with pytest.raises(JobFailed, match=said):
        streaming.run(["a\t1", "c\t1"], splits=1, reducers=2, output="out", **options)


@pytest.mark.parametrize(
    ("options", "said"),
    [
        (
            {"properties": {"stream.num.map.output.key.field": 2}},
            "Did you mean stream.num.map.output.key.fields",
        ),
        ({"properties": {"mapreduce.output.fileoutputformat.compress": True}}, "could change the result"),
        ({"properties": {"textinputformat.record.delimiter": ";"}}, "could change the result"),
        ({"properties": {"mapreduce.job.reduces": "two"}}, "must be an integer"),
        ({"properties": {"stream.map.output.field.separator": ""}}, "one or more characters"),
        ({"properties": {"mapreduce.partition.keycomparator.options": "-k2,2g"}}, "not a key option"),
        ({"properties": {"mapreduce.job.output.key.comparator.class": "my.Own"}}, "not available"),
        ({"partitioner": "org.apache.hadoop.mapred.lib.TotalOrderPartitioner"}, "Java class"),
        ({"mapper": "cat | sort"}, "sh -c"),
        ({"mapper": "awk '{"}, "cannot be split"),
        ({"mapper": str.split}, "mapreduce.run"),
        ({"files": ["words#x", "add#x"]}, "name of its own"),
    ],
)
def test_unsupported_options_are_rejected(options, said):
    with pytest.raises(UsageError, match=said):
        streaming.run("in.txt", output="out", **options)


def test_grep_without_matches_error_names_the_property():
    with pytest.raises(JobFailed, match=r"stream\.non\.zero\.exit\.is\.failure=false"):
        streaming.run("in.txt", "grep zzzz", splits=1, output="out")
