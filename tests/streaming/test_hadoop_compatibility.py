"""Expected values follow Hadoop's PipeMapRed, StreamJob and PipeCombiner."""

import random
from collections import Counter
from pathlib import Path

import pytest

from mrlab import JobFailed, streaming
from mrlab.cli import main
from mrlab.errors import InputError, UsageError
from mrlab.streaming.commands import split_command

IDENTITY_MAPPER = "org.apache.hadoop.mapred.lib.IdentityMapper"
TWO_KEY_FIELDS = {"stream.num.map.output.key.fields": 2}
SORT_VALUES = TWO_KEY_FIELDS | {"mapreduce.partition.keypartitioner.options": "-k1,1"}


@pytest.mark.parametrize(
    ("line", "mapper", "expected"), [("to be", r'tr " " \n', ["to", "be"]), ("a.b", r"sed s/\./-/", ["a-b"])]
)
def test_command_keeps_backslashes(line, mapper, expected):
    assert [key for key, _ in streaming.run([line], mapper, reducers=0).output] == expected


def test_quote_ends_word_and_tab_does_not():
    assert split_command("""a'b c'd  "" "it's\\" -d\t x""") == ["a", "b c", "d", "it's\\", "-d\t", "x"]
    for command in ("grep 'a", "''"):
        with pytest.raises(UsageError, match="The command"):
            split_command(command)


@pytest.mark.parametrize("reducers", [0, 1])
@pytest.mark.parametrize("mapper", [IDENTITY_MAPPER, "IdentityMapper"])
def test_identity_mapper_keys_are_byte_offsets_in_numeric_order(mapper, reducers):
    Path("input").write_text("b\na\né\tlong\nc\n", encoding="utf-8")
    run = streaming.run("input", mapper, reducers=reducers)
    assert run.output == [("0", "b"), ("2", "a"), ("4", "é\tlong"), ("12", "c")]


def test_identity_mapper_partitions_by_offset():
    Path("input").write_text("ab\n" * 5)
    parts = streaming.run("input", IDENTITY_MAPPER, reducers=2).parts
    assert [[key for key, _ in part] for part in parts] == [["0", "6", "12"], ["3", "9"]]


@pytest.mark.parametrize(
    ("reducer", "expected"), [(None, "a\tb,v\n"), ("IdentityReducer", "a\tb,v\n"), ("cat", "a,b\tv\n")]
)
def test_only_reducer_program_output_is_split_again(reducer, expected):
    properties = TWO_KEY_FIELDS | {"mapreduce.output.textoutputformat.separator": ","}
    streaming.run(
        ["a\tb\tv"], "cat", reducer, combiner="IdentityReducer", properties=properties, output="out"
    )
    assert Path("out/part-00000").read_text() == expected


@pytest.mark.parametrize("settings", [{}, {"buffer_records": 70}, {"combine": "repeatedly"}])
def test_combiner_may_change_key_fields_outside_partition_fields(settings):
    generator = random.Random(0)
    words = [f"w{generator.randrange(30)}" for _ in range(400)]
    options = {"partitioner": "KeyFieldBasedPartitioner", "reducers": 3, "properties": SORT_VALUES}
    run = streaming.run(words, "words", "add", combiner="add", **options).what_if(**settings)
    assert sorted((word, int(count)) for word, count in run.output) == sorted(Counter(words).items())
    assert run.counters["REDUCE_INPUT_RECORDS"] < len(words)


@pytest.mark.parametrize("combiner", ["tr a b", "sort -r"])
def test_combiner_must_keep_partition_fields_and_order(combiner):
    properties = SORT_VALUES | {"stream.num.reduce.output.key.fields": 2}
    options = {"partitioner": "KeyFieldBasedPartitioner", "splits": 1, "properties": properties}
    with pytest.raises(JobFailed, match="must keep both"):
        streaming.run(["a\t1", "a\t2"], combiner=combiner, **options)


def test_combiner_output_for_one_key_may_span_batches():
    lines = [f"{key}\t1" for key in "ab" for _ in range(2500)]
    assert streaming.run(lines, reducer="add", combiner="cat").output == [("a", "2500"), ("b", "2500")]


@pytest.mark.parametrize(
    ("role", "name", "limit", "expected"),
    [
        ("mapper", "mapreduce.map.maxattempts", 1, 1),
        ("mapper", "mapred.map.max.attempts", 6, 6),
        ("reducer", "mapreduce.reduce.maxattempts", 2, 2),
        ("reducer", "mapreduce.map.maxattempts", 1, 4),
    ],
)
def test_maxattempts_limits_failures_of_its_stage(role, name, limit, expected):
    with pytest.raises(JobFailed, match=f"failed {expected} attempt") as failure:
        streaming.run(["a"], splits=1, properties={name: limit}, **{role: "false"})
    assert len(failure.value.run.trace.select("fail")) == expected


@pytest.mark.parametrize("option", [[], ["-D", "a=b"], ["-Da=b"], ["-jobconf", "a=b"]])
def test_command_line_passes_properties(option):
    Path("input").write_text("x\n")
    mapper = "sh -c 'cat >/dev/null; echo ${a:-unset}'"
    arguments = ["-input", "input", "-output", "out", "-mapper", mapper, "-D", "mapreduce.job.maps=1"]
    assert main(["stream", *option, *arguments]) == 0
    assert Path("out/part-00000").read_text() == ("b\t\n" if option else "unset\t\n")


def test_input_subdirectory_with_data_is_skipped_only_like_madoop():
    Path("input/empty").mkdir(parents=True)
    Path("input/hidden_only").mkdir()
    Path("input/hidden_only/.gitkeep").write_text("hidden\n")
    Path("input/top.txt").write_text("a\t1\n")
    assert streaming.run("input").output == [("a", "1")]
    Path("input/empty/nested.txt").write_text("b\t2\n")
    with pytest.raises(InputError, match="empty"):
        streaming.run("input")
    assert streaming.run("input", properties={"mrlab.like.madoop": True}).output == ["a\t1"]
