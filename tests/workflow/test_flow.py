import json
import shutil
from collections import Counter
from pathlib import Path
from xml.etree import ElementTree

import pytest

import mrlab
from mrlab import Cluster, faults, mapreduce
from mrlab.workflow import Workflow, WorkflowFailed
from mrlab.workflow.versions import VersionStore
from tests.jobs import emit_words, sum_values

ALL_OUTPUTS = ["out/lower", "out/counts", "out/sizes"]


def lowercase_line(line):
    yield line.lower()


def double_sum(key, values):
    yield key, 2 * sum(values)


def key_by_count(line):
    yield int(line.split("\t")[1]), 1


def create_workflow(reducer=sum_values, **options):
    flow = Workflow(**options)
    flow.job(
        "out/counts", key_by_count, sum_values, output="out/sizes"
    )  # the order of adding does not matter
    flow.job("text", lowercase_line, output="out/lower")
    flow.job("out/lower", emit_words, reducer, output="out/counts")
    return flow


def read_counts(directory):
    return dict(
        line.split("\t") for part in Path(directory).glob("part-*") for line in part.read_text().splitlines()
    )


@pytest.fixture(autouse=True)
def project(tmp_path, monkeypatch):
    (tmp_path / "project").mkdir()
    monkeypatch.chdir(tmp_path / "project")
    Path("text").write_text("To be\nor not to BE\n")


def test_steps_run_once_in_dependency_order():
    assert create_workflow().status().states == dict.fromkeys(ALL_OUTPUTS, "to run")
    assert not Path("out").exists()
    report = create_workflow().run(cluster=Cluster(faults=[faults.Chaos()]))
    assert report.ran == ALL_OUTPUTS and report.runs["out/counts"].trace.select("kill")
    assert read_counts("out/sizes") == {"1": "2", "2": "2"}
    assert create_workflow().run().ran == []


def test_edited_step_reruns_only_itself_and_downstream_steps():
    create_workflow().run()
    first = {path: path.stat().st_mtime_ns for path in Path("out/lower").iterdir()}
    assert create_workflow(double_sum).run().ran == ALL_OUTPUTS[1:]
    assert read_counts("out/sizes") == {"2": "2", "4": "2"}
    assert first == {path: path.stat().st_mtime_ns for path in Path("out/lower").iterdir()}


def test_staleness_depends_on_content_not_timestamps_or_location(monkeypatch):
    create_workflow().run()
    monkeypatch.chdir(shutil.copytree(".", "../copy", copy_function=shutil.copy))
    assert create_workflow().run().ran == []
    Path("out/counts/part-r-00000").write_text("meddled\t9\n")
    assert create_workflow().run().ran == ALL_OUTPUTS[1:]
    shutil.rmtree("out/sizes")
    assert create_workflow().run().ran == ALL_OUTPUTS[2:]
    assert create_workflow().run(force="out/counts").ran == ALL_OUTPUTS[1:]
    Path("text").write_text("To be\nor not to GO\n")
    assert create_workflow().run().ran == ALL_OUTPUTS


def test_failure_blocks_only_downstream_steps_and_preserves_output():
    create_workflow().run()
    before, flow = read_counts("out/counts"), create_workflow(lambda key, values: [(key, 1 // 0)])
    flow.job("out/lower", emit_words, output="out/words")
    with pytest.raises(WorkflowFailed, match=r"out/counts failed. ZeroDivisionError(.|\n)*1 // 0") as error:
        flow.run()
    states = ["up to date", "failed", "waiting", "ran"]
    assert error.value.report.states == dict(zip([*ALL_OUTPUTS, "out/words"], states, strict=True))
    assert error.value.report.runs["out/counts"].failure
    assert read_counts("out/counts") == before
    flow.job("out/lower", emit_words, double_sum, output="out/counts")
    assert flow.run().ran == ALL_OUTPUTS[1:]


def test_step_waits_until_input_is_complete():
    flow = Workflow()
    flow.job("upload", emit_words, sum_values, output="counts")
    with pytest.raises(WorkflowFailed, match="upload does not exist"):
        flow.run()
    Path("upload").mkdir()
    Path("upload/part-0").write_text("a b\n")
    with pytest.raises(WorkflowFailed, match="no _SUCCESS"):
        flow.run()
    assert not Path("counts").exists()
    Path("upload/_SUCCESS").touch()
    assert flow.run().ran == ["counts"]


@pytest.mark.parametrize("name", [None, "out/counts"])
def test_rolled_back_release_is_not_rebuilt_until_code_changes(name):
    create_workflow().run()
    good = [read_counts(directory) for directory in ALL_OUTPUTS[1:]]
    bad = create_workflow(double_sum)
    bad.run()
    assert list(bad.rollback(name).states.values()) == ["up to date", "rolled back", "up to date"]
    assert bad.run().ran == create_workflow().run().ran == []
    assert [read_counts(directory) for directory in ALL_OUTPUTS[1:]] == good
    with pytest.raises(mrlab.Error, match="no earlier output"):
        bad.rollback(name)
    assert create_workflow(lambda key, values: [(key, 7)]).run().ran == ALL_OUTPUTS[1:]
    bad.rollback(name)  # skips the rejected version
    assert [read_counts(directory) for directory in ALL_OUTPUTS[1:]] == good


def test_archived_versions_are_limited_to_keep():
    for number in range(4):
        create_workflow(lambda key, values, n=number: [(key, n)], keep=2).run()
    flow = create_workflow()
    for expected in ("2", "1"):
        flow.rollback("out/counts")
        assert read_counts("out/sizes") == {expected: "4"}
    with pytest.raises(mrlab.Error, match="no earlier output"):
        flow.rollback("out/counts")


def test_interrupted_function_step_commits_no_output():
    def copy_or_interrupt(source, directory):
        directory.mkdir()
        (directory / "part").write_text(source.read_text())
        if Path("interrupt").exists():
            raise KeyboardInterrupt

    flow = Workflow()
    flow.step("text", copy_or_interrupt, output="copy")
    flow.step(
        ["copy"],
        lambda source, directory: mapreduce.run(source, emit_words, sum_values, output=directory),
        output="counts",
    )
    Path("interrupt").touch()
    with pytest.raises(KeyboardInterrupt):
        flow.run()
    assert not Path("copy").exists()
    Path("interrupt").unlink()
    assert flow.run().ran == ["copy", "counts"]
    assert read_counts("counts") == {
        word: str(n) for word, n in Counter(Path("text").read_text().split()).items()
    }


def test_readers_globs_and_named_inputs_create_dependencies():
    Path("t.csv").write_text("word,n\nbe,5\n")

    def create_joined_workflow(column_type):
        flow = create_workflow()
        inputs = {"csv": mrlab.read_csv("t.csv", types={"n": column_type}), "text": "out/lower/part-*"}
        flow.job(
            inputs,
            {"csv": lambda row: [(row["word"], row["n"])], "text": emit_words},
            sum_values,
            output="out/both",
        )
        return flow

    create_joined_workflow(int).run()
    assert (read_counts("out/both")["be"], create_joined_workflow(int).run().ran) == ("7", [])
    assert (create_joined_workflow(float).run().ran, read_counts("out/both")["be"]) == (["out/both"], "7.0")
    assert "out/both" in create_joined_workflow(float).run(force="out/lower").ran


@pytest.mark.parametrize(
    ("input", "output", "message"),
    [
        ("out/sizes", "text", "dependency cycle"),
        ("out/new", "out/new", "dependency cycle"),
        ("text", "out/lower/inner", "inside another"),
        ("text", "out", "inside another"),
        ("out/*", "all", "includes a step's output"),
        ("out", "all", "includes a step's output"),
        (["a line"], "new", "local path"),
        ("text", "dfs://new", "local path"),
    ],
)
def test_invalid_graph_is_rejected(input, output, message):
    flow = create_workflow()
    with pytest.raises(mrlab.Error, match=message):
        flow.job(input, emit_words, output=output)
    assert list(flow.status().states) == ALL_OUTPUTS


def test_output_matching_existing_input_glob_is_rejected():
    flow = Workflow()
    flow.job("logs/*", emit_words, output="counts")
    with pytest.raises(mrlab.Error, match=r"logs/\* includes"):
        flow.job("text", emit_words, output="logs/today")


def test_step_limit_rejects_new_step_but_allows_replacement(monkeypatch):
    monkeypatch.setattr("mrlab.workflow.flow.MAX_STEPS", 3)
    flow = create_workflow()
    flow.job("text", emit_words, output="out/lower")
    with pytest.raises(mrlab.Error, match="at most 3 steps"):
        flow.job("text", emit_words, output="more")


def test_unmanaged_output_directory_is_not_modified():
    Path("out/sizes").mkdir(parents=True)
    Path("out/sizes/thesis").write_text("years of work")
    with pytest.raises(mrlab.Error, match="no workflow created it"):
        create_workflow().run()
    assert [path.name for path in Path("out").rglob("*")] == ["sizes", "thesis"]


@pytest.mark.parametrize(
    ("version_text", "message"), [("{", "damaged"), (json.dumps({"format": 2}), "another version")]
)
def test_invalid_version_file_raises_error(version_text, message):
    create_workflow().run()
    Path("out/counts/_VERSION").write_text(version_text)
    with pytest.raises(mrlab.Error, match=message):
        create_workflow().run()


def test_locked_output_rejects_concurrent_run():
    with (
        VersionStore(Path("out/counts").resolve()).hold_lock(),
        pytest.raises(mrlab.Error, match="Another run"),
    ):
        create_workflow().run()


def test_graph_shows_every_directory_name_as_escaped_text():
    flow = create_workflow()
    flow.job("out/lower", emit_words, output="a&b;")
    svg = ElementTree.parse(flow.run().save("graph.svg"))
    texts = [element.text for element in svg.iter("{http://www.w3.org/2000/svg}text")]
    assert {"text", *ALL_OUTPUTS, "a&b;"} < set(texts) and texts.count("▸ ran") == 4
    assert "a&b" not in flow._repr_html_()


@pytest.mark.parametrize(
    ("force", "first"), [(True, ALL_OUTPUTS[:1]), (False, []), (Path(ALL_OUTPUTS[1]), ALL_OUTPUTS[1:2])]
)
def test_force_accepts_output_or_boolean(force, first):
    create_workflow().run()
    ran = create_workflow().run(force=force).ran
    assert ran[:1] == first and (force is not True or ran == ALL_OUTPUTS)
