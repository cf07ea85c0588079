import gzip
import random
import sys
from collections import Counter
from pathlib import Path

import pytest

import mrlab
from mrlab import Cluster, datasets, faults, mapreduce, streaming
from mrlab.streaming.keys import KeyValueSplitter
from tests.jobs import COUNTS, TWO_LINES, check_trace, emit_words, sum_values

COMPARATOR = {
    "mapreduce.job.output.key.comparator.class": "org.apache.hadoop.mapred.lib.KeyFieldBasedComparator"
}
BY_FIELDS = "org.apache.hadoop.mapred.lib.KeyFieldBasedPartitioner"
ADDRESSES = ["11.12.1.2", "11.14.2.3", "11.11.4.1", "11.12.1.1", "11.14.2.2"]
DOTTED = {
    "stream.map.output.field.separator": ".",
    "stream.num.map.output.key.fields": 4,
    "mapreduce.map.output.key.field.separator": ".",
}


def counts(run):
    assert len(dict(run.output)) == len(run.output)
    return {word: int(count) for word, count in run.output}


def keys(records):
    return [key for key, _ in records]


def test_word_count_is_partitioned_by_hadoops_hash():
    run = streaming.run(TWO_LINES, "words", "./add", reducers=2, output="out")
    assert sorted(path.name for path in Path("out").iterdir()) == ["_SUCCESS", "part-00000", "part-00001"]
    assert Path("out/part-00000").read_text() == "bad\t1\ngood\t2\nwork\t3\n"
    assert Path("out/part-00001").read_text() == "play\t3\n"
    assert run.trace.setup.engine == "streaming"
    assert [run.counters[name] for name in ("MAP_INPUT_RECORDS", "MAP_OUTPUT_RECORDS")] == [2, 9]
    assert run.records("spill", task="map-0") == [("good", "1"), ("work", "1"), ("work", "1"), ("play", "1")]
    check_trace(run)


@pytest.mark.parametrize("seed", range(4))
def test_spills_combiners_and_faults_change_nothing(seed):
    text = datasets.zipf_lines(30, vocabulary=40, seed=seed)
    run = streaming.run(text, "words", "add", combiner="add", reducers=1 + seed % 3)
    assert run.counters["COMBINE_INPUT_RECORDS"] == 360 > run.counters["REDUCE_INPUT_RECORDS"]
    combine = ["auto", "repeatedly"][seed % 2]
    shaken = run.what_if(faults.Chaos(), seed=seed, buffer_records=70, merge_factor=2, combine=combine)
    assert counts(run) == counts(shaken) == Counter(" ".join(text).split())
    check_trace(shaken)


def test_the_trace_is_the_same_on_every_executor():
    preempted = [faults.Preempt("map-0", 0.5), faults.Preempt("reduce-0", 0.5)]
    runs = [
        streaming.run(TWO_LINES, "words", "add", cluster=Cluster(executor=executor, faults=preempted))
        for executor in ("inline", "processes")
    ]
    assert runs[0].trace.lines() == runs[1].trace.lines()
    assert len(runs[0].trace.select("kill")) == 2 and counts(runs[1]) == COUNTS


@pytest.mark.parametrize("reducers", [0, 1])
def test_any_bytes_pass_through_and_sort_as_bytes(reducers):
    rng = random.Random(1)
    alphabet = [bytes([byte]) for byte in range(256) if byte not in b"\t\r\n"] + ["é€😀\u2028".encode()] * 50
    lines = [b"".join(rng.choices(alphabet, k=3)) + b"%d\t\xff\x00\t\x85" % n for n in range(300)]
    Path("in").write_bytes(b"\n".join(lines))
    run = streaming.run("in", "cat", "cat", reducers=reducers, output="out")
    written = b"".join(path.read_bytes() for path in sorted(Path("out").iterdir()))
    expected = sorted(lines, key=lambda line: line.partition(b"\t")[0]) if reducers else lines
    assert written == b"\n".join(expected) + b"\n"
    assert mrlab.load(run.save("run.json")).output == run.output
    assert run.save("run.html").stat().st_size


def test_files_as_people_save_them_give_the_same_lines():
    text = "\r\n".join(TWO_LINES)
    Path("windows").write_text(text, "utf-8-sig")
    Path("packed.gz").write_bytes(gzip.compress(text.encode()))
    for name in ("windows", "packed.gz"):
        assert counts(streaming.run(name, "words", "add")) == COUNTS


def test_the_reducer_always_sees_a_tab_and_its_lines_gain_one():
    assert streaming.run(["9", "a", "10\tx\ty", "Z"], "cat", "tr '\\t' :", output="out").output == [
        ("10:x:y", ""),
        ("9:", ""),
        ("Z:", ""),
        ("a:", ""),
    ]
    assert Path("out/part-00000").read_text().startswith("10:x:y\t\n9:\t\n")


def test_a_reducer_without_input_runs_but_is_not_heard():
    run = streaming.run(["work"], reducer="sh -c 'wc -l; echo reporter:counter:a,b,1 >&2'", reducers=2)
    assert [len(part) for part in run.parts] == [1, 0] and run.counters["a,b"] == 2


def test_none_is_map_only():
    run = streaming.run(["b", "a"], "cat", "NONE")
    assert keys(run.output) == ["b", "a"] and not run.trace.select("shuffle")


def test_key_fields_keep_a_prefix_together():
    options = DOTTED | {"mapreduce.partition.keypartitioner.options": "-k1,2"}
    run = streaming.run(ADDRESSES, partitioner=BY_FIELDS, reducers=12, properties=options)
    assert sorted(keys(part) for part in run.parts if part) == [
        ["11.11.4.1"],
        ["11.12.1.1", "11.12.1.2"],
        ["11.14.2.2", "11.14.2.3"],
    ]


@pytest.mark.parametrize(
    ("spec", "ordered"),
    [
        ("-k2,2n", ["z", "a.-3", "b.x", "c.1e9", "d.9", "e.10"]),
        ("-k2,2nr", ["e.10", "d.9", "c.1e9", "b.x", "a.-3", "z"]),
        ("-k2,2", ["z", "a.-3", "e.10", "c.1e9", "d.9", "b.x"]),
        ("-r", ["b", "ab", "a", ""]),
        ("-n", ["-1.5", ".25", "2", "11"]),
        ("-k1.2,1.3 -k2,2nr", ["zab.10", "aab.9", "aac.50"]),
    ],
)
def test_the_key_field_comparator(spec, ordered):
    options = DOTTED | COMPARATOR | {"mapreduce.partition.keycomparator.options": spec}
    assert keys(streaming.run(random.Random(0).sample(ordered, len(ordered)), properties=options)) == ordered


def test_keys_that_tie_are_not_sorted_by_the_rest():
    lines = [f"{n:02}.1" for n in range(20)]
    options = DOTTED | COMPARATOR | {"mapred.text.key.comparator.options": "-k2,2"}
    ordered = keys(streaming.run(lines, properties=options))
    assert ordered != lines == sorted(ordered)


def test_options_without_their_class_do_nothing_and_say_so():
    with pytest.warns(UserWarning, match="no effect"):
        run = streaming.run(["9", "10"], properties={"mapreduce.partition.keycomparator.options": "-n"})
    assert keys(run) == ["10", "9"]


def test_separators_on_the_reduce_side():
    options = {"stream.reduce.input.field.separator": "=", "stream.reduce.output.field.separator": "="}
    options["mapreduce.output.textoutputformat.separator"] = ","
    assert streaming.run(["a\tb=c"], reducer="cat", properties=options).output == ["a,b=c"]


def test_madoop_jobs_with_sorted_lines_a_partitioner_and_a_file_beside_them(script):
    Path("stop.txt").write_text("x\n")
    script(
        "part.py",
        f"#!{sys.executable} -S\nimport sys\nfor x in sys.stdin: print(int(x[0]) % int(sys.argv[1]))",
    )
    lines = ["1\ta", "0\tb", "x", "1\tc", "0\ta", "1\tb"]
    whole = {"mrlab.like.madoop": True}
    run = streaming.run(
        lines, "grep -v -f stop.txt", "cat", partitioner="part.py", reducers=2, properties=whole
    )
    assert run.parts == [["0\ta", "0\tb"], ["1\ta", "1\tb", "1\tc"]]
    hashed = streaming.run(lines, reducers=3, properties=whole)
    assert all(sum(any(line[0] == key for line in part) for part in hashed.parts) == 1 for key in "01")
    assert "x" in hashed.output  # with no tab


def test_files_and_variables_reach_the_task_directory(script):
    Path("lib").mkdir()
    Path("lib/greeting").write_text("hello")
    Path("in").write_text("x\n")
    script("lib/run.sh", "cat >/dev/null; touch litter\necho $(cat hi) $WHO $my_own $map_input_file\n")
    run = streaming.run(
        "in",
        "sh run.sh",
        reducers=0,
        splits=1,
        files=["lib/greeting#hi", "lib/run.sh"],
        env={"WHO": "you"},
        properties={"my.own": 7, "mapreduce.map.memory.mb": 512},
    )
    assert keys(run) == [f"hello you 7 {Path('in').absolute()}"] and not Path("litter").exists()


def test_a_failed_attempt_is_retried_and_only_the_good_one_counts(script, capsys):
    script(
        "flaky",
        """#!/bin/sh
        cat; echo reporter:counter:Mine,Lines,5 > /dev/stderr; echo reporter:counter:bad >&2
        echo reporter:status:nearly done >&2
        case $mapreduce_task_attempt_id in *_0) exit 9;; esac""",
    )
    run = streaming.run(["a"], "flaky", splits=1)
    assert keys(run) == ["a"] and run.counters["Mine,Lines"] == 5 and run.counters["NUM_FAILED_MAPS"] == 1
    assert run.trace.select("status")[-1].detail["message"] == "nearly done"
    assert "Ignored" in capsys.readouterr().out


def test_an_earlier_run_and_the_distributed_filesystem_are_inputs():
    assert counts(streaming.run(mapreduce.run(TWO_LINES, emit_words, sum_values), reducer="add")) == COUNTS
    cluster = Cluster(dfs=mrlab.FileSystem())
    streaming.run(TWO_LINES, "words", output="dfs://words", cluster=cluster)
    assert counts(streaming.run("dfs://words", reducer="add", cluster=cluster)) == COUNTS


def test_a_changed_script_is_not_replayed(script):
    run = streaming.run(TWO_LINES, "words", "add")
    script("add", "#!/bin/sh\ncat\n")
    with pytest.raises(mrlab.Error, match="add has changed"):
        run.what_if()


def test_the_player_speaks_of_lines_and_not_of_calls():
    run = streaming.run(TWO_LINES, "words", "add")
    told = " ".join(step.caption for step in run.show().model.primary.sequence.steps)
    assert "wrote 3 lines with the key 'work'" in told and "printed 5 lines" in told and "yielded" not in told


def test_a_line_is_cut_at_its_first_tab_whatever_its_neighbours_hold():
    rng = random.Random(0)
    for _ in range(300):
        lines = rng.choices(["a\t1", "a\t1", "\t", "", "b", "c\t2\t3"], k=rng.randint(1, 4))
        assert list(KeyValueSplitter().split_pairs(["\n".join(lines)])) == [
            line.partition("\t")[::2] for line in lines
        ]


@pytest.mark.parametrize("lines", [2, 500])
def test_the_picture_speaks_of_no_calls(lines):
    Path("in.txt").write_text("a b\n" * lines)
    streaming.run("in.txt", "words", "add", splits=1, reducers=1).save("run.svg")
    picture = Path("run.svg").read_text()
    assert "2 keys" in picture and "call" not in picture
