import datetime as dt
import json
import time
from decimal import Decimal
from pathlib import Path

import numpy as np
import pytest

import mrlab
from mrlab import Cluster, mapreduce
from mrlab.faults import Chaos, Crash, Preempt
from tests.jobs import COUNTS, TWO_LINES, count_words, emit_record, emit_words, sum_values


def test_to_pandas_tabulates_output_and_events():
    run = count_words()
    assert run.to_pandas().set_index("key").value.to_dict() == COUNTS
    assert list(mapreduce.run([{"a": 1, "b": 2}], emit_record).to_pandas().columns) == ["a", "b"]
    events = run.trace.to_pandas()
    assert events.query("kind == 'map'").records.sum() == 9
    assert events.query("kind == 'start'").pid.notna().all()


def test_records_of_large_run_require_sample_flag():
    run = count_words(TWO_LINES * 9000)
    with pytest.raises(mrlab.Error, match="sample=True"):
        run.records("map")
    assert run.records("map", task="map-0", sample=True)[:2] == [("work", 1), ("play", 1)]
    assert len(count_words(TWO_LINES * 200).records("spill")) == 1800


def test_records_come_from_one_attempt_of_each_task():
    assert count_words(faults=[Crash(node=1, after="map-1")]).records("map") == count_words().records("map")


def test_json_round_trip_preserves_run(tmp_path):
    records = [
        ("a", {1: (2, [3])}),
        {b"\xff"},
        frozenset([1]),
        float("inf"),
        Decimal("0.10"),
        dt.date(2020, 1, 2),
        2**80,
    ]
    records += [
        dt.datetime(2020, 1, 2, tzinfo=dt.UTC),
        dt.timedelta(1),
        None,
        {"tuple": 1},
        "\ud800",
        np.float32(0.5),
    ]
    run = mapreduce.run(records, emit_record, cluster=Cluster(faults=[Chaos()]))
    loaded = mrlab.load(run.save(tmp_path / "run.json"))
    assert loaded.output == records == loaded.records("split")
    assert loaded.trace.to_pandas().equals(run.trace.to_pandas())
    assert (loaded.counters, loaded.parts, loaded.explain()) == (run.counters, run.parts, run.explain())
    assert mapreduce.run(loaded, emit_record).output == records
    with pytest.raises(mrlab.Error, match="loaded run"):
        loaded.what_if()


def test_format_version_1_file_loads(tmp_path):
    run = mrlab.load(Path(__file__).with_name("run-version-1.json"))
    assert dict(run.output) == COUNTS
    assert run.records("map", task="map-0") == list(emit_words(TWO_LINES[0]))
    assert "Node 1 crashed" in run.explain()
    assert "Node 1 crashed" in run.save(tmp_path / "run.html").read_text(encoding="utf-8")


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "damaged"),
        ("[]", "damaged"),
        ('{"cells": []}', "damaged"),
        (json.dumps({"format": "mrlab run", "version": 3}), "newer"),
    ],
)
def test_invalid_file_raises_on_load(tmp_path, text, cause):
    (tmp_path / "run.json").write_text(text)
    with pytest.raises(mrlab.Error, match=cause):
        mrlab.load(tmp_path / "run.json")


def test_what_if_replays_serialized_job_without_writing_output(tmp_path):
    lines, weights = list(TWO_LINES), {"per_word": 1}
    run = mapreduce.run(
        lines,
        lambda line: [(w, weights["per_word"]) for w in line.split()],
        sum_values,
        output=tmp_path / "out",
    )
    lines.clear()
    weights["per_word"] = 5
    (tmp_path / "out" / "_SUCCESS").unlink()
    assert run.what_if().trace.lines() == run.trace.lines()
    fork = run.what_if(Preempt("map-2"), splits=3, reducers=1, nodes=2)
    assert fork.parts == [sorted(COUNTS.items())]
    assert not (tmp_path / "out" / "_SUCCESS").exists()
    with pytest.raises(mrlab.Error, match="Did you mean reducers="):
        run.what_if(num_reducers=3)


def test_what_if_rejects_changed_input_file(tmp_path):
    (tmp_path / "text").write_text("a")
    run = count_words(tmp_path / "text")
    (tmp_path / "text").write_text("a b")
    with pytest.raises(mrlab.Error, match="has changed"):
        run.what_if(Chaos())


def test_what_if_warns_when_traces_diverge_before_fault(tmp_path):
    def emit_once_per_file(line):
        return [(line, 1)] * len(list(tmp_path.iterdir()))

    run = mapreduce.run(TWO_LINES, emit_once_per_file, sum_values)
    (tmp_path / "new-file").touch()
    with pytest.warns(UserWarning, match="traces differ"):
        fork = run.what_if(Crash(node=2, at=5))
    assert "traces differ" in fork.explain()


def test_compare_labels_runs_by_differing_settings():
    run = count_words()
    comparison = mrlab.compare(run, run.what_if(Crash(node=1, at=2), speculation=False))
    assert comparison.labels == ["no faults, speculation=True", "Crash(node=1, at=2.0), speculation=False"]
    assert comparison.same_output
    assert list(comparison.to_pandas().loc["kills"]) == [0, 1]
    assert not mrlab.compare(run, count_words(["other"])).same_output


def test_sweep_has_row_per_run_including_failures():
    table = count_words(faults=[Crash(node=0, at=1)]).sweep(
        nodes=[1, 2], seeds=2, measure=lambda run: len(run.output)
    )
    assert table[["nodes", "seed", "failed", "measure"]].values.tolist() == [
        [1, 0, True, 0], [1, 1, True, 0], [2, 0, False, 4], [2, 1, False, 4],
    ]  # fmt: skip


def test_long_run_shows_progress_bar(monkeypatch, capsys):
    monkeypatch.setattr("mrlab.cluster.progress_bar.INITIAL_DELAY_SECONDS", 0)
    monkeypatch.setattr("sys.stderr.isatty", lambda: True, raising=False)
    mapreduce.run([0.25, 0.25], time.sleep, cluster=Cluster(executor="inline"))
    assert "1/2 tasks" in capsys.readouterr().err
