import shlex
from pathlib import Path

import pytest

from mrlab.cli import main
from tests.jobs import TWO_LINES


def stream(line):
    return main(["stream", *shlex.split(line)])


@pytest.fixture(autouse=True)
def inputs(script):
    for name, line in zip("ab", TWO_LINES, strict=True):
        Path(name).write_text(line)


def test_a_hadoop_command_line(script, capsys):
    script(
        "count", "#!/bin/sh\necho reporter:counter:Mine,$WHAT,2 >&2; echo reporter:status:fine >&2\n./words"
    )
    status = stream(
        "-D mapreduce.job.reduces=3 -Dmapreduce.job.name=<b>&x -files count,words -file add -input a "
        "-input b -output out -mapper count -combiner add -reducer add -numReduceTasks 2 "
        "-cmdenv WHAT=Files --report run.html"
    )
    printed = capsys.readouterr()
    assert (status, printed.out) == (0, "")
    assert Path("out/part-00001").read_text() == "play\t3\n" and not Path("out/part-00002").exists()
    assert "\tMine\n\t\tFiles=4\n" in printed.err and "\t\tMap output records=9\n" in printed.err
    assert "status: fine" in printed.err
    assert "<title>&lt;b&gt;&amp;x</title>" in Path("run.html").read_text()


@pytest.mark.parametrize(
    ("line", "status", "said"),
    [
        ("-input a -output out -mapper false --report failed.html", 1, "failed.html"),
        ("-input nowhere -output out", 2, "nowhere"),
        ("-input a -output out -io typedbytes", 3, "-io"),
        ("-input a -output out -map cat", 3, "-map"),
        ("-input a -output out -inputformat SequenceFileAsTextInputFormat", 3, "lines of text"),
        ("-input a -output out -D nonsense", 3, "NAME=VALUE"),
        ("-input a -output out --report run.pdf", 3, ".html"),
        ("-input a -output b", 4, "--overwrite"),
    ],
)
def test_failures_have_hadoops_exit_statuses(capsys, line, status, said):
    assert stream(line) == status
    assert said in capsys.readouterr().err and not Path("out").exists()
