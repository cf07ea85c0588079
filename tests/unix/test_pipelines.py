import gzip
import random
import shlex
import subprocess
from collections import Counter

import pytest

import mrlab
from mrlab import datasets, mapreduce, streaming, unix
from mrlab.errors import InputError, UsageError
from mrlab.unix import pipelines
from tests.jobs import sum_values

needs_tools = pytest.mark.skipif(not unix.has_tools(), reason="this machine has no Unix tools")


def run_in_shell(command, data=b""):
    done = subprocess.run(f"export LC_ALL=C; {command}", shell=True, input=data, stdout=subprocess.PIPE)
    return done.stdout.decode(errors="surrogateescape").split("\n")[:-1]


def counted(lines):
    return [(line.split()[1], int(line.split()[0])) for line in lines]


def get_seventh_field(line):
    yield "".join(line.split()[6:7]), 1


@needs_tools
@pytest.mark.parametrize("name", ["apache-combined-2015.log", "nasa-jul95-sample.log"])
def test_the_top_five_agree_four_ways(shared_data, name):
    log = shared_data / "logs" / name
    expected = counted(run_in_shell(f"cat {shlex.quote(str(log))} | {unix.TOP_PAGES}"))
    assert len(expected) == 5
    for tools in ("real", "python"):
        assert counted(unix.top_pages(log, tools=tools).output) == expected

    pages = streaming.run(log, "awk '{print $7}'", "uniq -c", reducers=3)
    ranked = streaming.run(pages, "awk '{print $1 \"\\t\" $2}'", properties=BY_NUMBER)
    assert [(page, int(count)) for count, page in ranked.output[:5]] == expected
    assert (
        Counter(dict(mapreduce.run(log, get_seventh_field, sum_values, encoding="latin-1"))).most_common(5)
        == expected
    )


BY_NUMBER = {
    "mapreduce.job.output.key.comparator.class": "KeyFieldBasedComparator",
    "mapreduce.partition.keycomparator.options": "-k1,1nr",
}


@needs_tools
def test_each_stage_holds_what_the_shell_gives_when_the_pipe_is_cut_there():
    log = datasets.web_log(3000, pages=2000)
    stages, data = unix.top_pages(log).stages, "\n".join([*log, ""]).encode()
    assert stages[0].lines == log
    for cut in range(1, 6):
        expected = run_in_shell(" | ".join(unix.TOP_PAGES.split(" | ")[:cut]), data)
        assert (stages[cut].lines, stages[cut].count) == (expected, len(expected))
    assert stages[2].first_output > stages[1].last_output  # sort cannot begin before its input ends


@needs_tools
@pytest.mark.parametrize(
    "command",
    [
        "cat | sort -S 1 | uniq -c | sort -rn | head -7",
        "sort -n | uniq | head",
        "sort -ru",
        "awk '$2 == 10 {print $3, $1}'",
        "awk '$1 != \"é\" { print }' | wc -l",
        "grep -v '^a|' | grep -E '(9|Z) '",
    ],
)
def test_the_stand_ins_print_what_the_real_tools_do(command):
    rng = random.Random(command)
    words = ["9", "10", "-2.5", "a|", "Z", "é", "\udcff", "\t", ""]
    lines = [" ".join(rng.choices(words, k=rng.randint(0, 3))) for _ in range(300)]
    real, actual = (unix.pipeline(command, lines, tools=tools).output for tools in ("real", "python"))
    assert real and [line.strip(" ") for line in actual] == [line.strip(" ") for line in real]


def test_without_the_tools_it_still_runs_and_says_so(monkeypatch, tmp_path):
    monkeypatch.setenv("PATH", str(tmp_path))
    log = datasets.web_log(200)
    result = unix.top_pages(log, 1)
    assert counted(result.output) == Counter(line.split()[6] for line in log).most_common(1)
    assert "Python emulations" in result._repr_html_()
    with pytest.raises(unix.PipelineError, match=r"stand-in for sort.*-k"):
        unix.pipeline("sort -k2", log)


def test_malformed_lines_are_counted_and_shown_as_text(tmp_path):
    log = datasets.web_log(30)
    log[3], log[10], log[20] = "", log[10][:50], "<script>alert(1)</script> \udcff"
    (tmp_path / "log.gz").write_bytes(gzip.compress("\r\n".join(log).encode(errors="surrogateescape")))
    result = unix.top_pages(tmp_path / "log.gz")
    check = result.log_check
    assert (check.lines, check.malformed, [number for number, _ in check.examples]) == (30, 3, [4, 11, 21])
    for view in (result._repr_html_(), check._repr_html_()):
        assert "3 of 30 lines" in view and "&lt;script&gt;" in view and b"<script" not in view.encode()


@needs_tools
def test_an_endless_stage_is_cut_off_when_the_next_stops_reading(monkeypatch):
    monkeypatch.setattr(pipelines, "MAX_RETAINED_BYTES", 200_000)
    result = unix.pipeline("yes | cat | head -n 2")
    assert result.output == ["y", "y"] and result.stages[1].cut_off
    with pytest.raises(mrlab.Error, match="only the first"):
        _ = result.stages[1].lines


@needs_tools
@pytest.mark.parametrize(
    ("command", "error", "said"),
    [
        ("sort | nosuchtool", InputError, "nosuchtool"),
        ("sort --nonsense | uniq", unix.PipelineError, "(?s)status 2.*nonsense"),
        ("sort > out", UsageError, "unquoted >"),
        ("sort |", UsageError, "empty stage"),
        ("sleep 30", unix.PipelineError, "had not ended"),
    ],
)
def test_bad_pipelines(command, error, said):
    with pytest.raises(error, match=said):
        unix.pipeline(command, ["a"], timeout=0.1 if "sleep" in command else 60)


def test_a_log_with_old_mac_line_endings_is_flagged():
    assert unix.check_log(["\r".join(datasets.web_log(3))]).malformed == 1


def test_finding_nothing_is_no_error():
    assert unix.pipeline("grep x | sort", ["a"]).output == []
