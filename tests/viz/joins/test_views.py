from collections import Counter

import pytest

import mrlab
from mrlab import Cluster, datasets, faults, joins
from mrlab.viz.run_view_model import RunViewModel

LEFT = [(1, "/map"), (2, "<b>"), (1, "/fares"), (4, "/"), (3, "/tides"), (1, "/")]
RIGHT = [(1, "Ann"), (2, "Bo"), (3, "Cy"), (5, "Di")]
LARGE = datasets.clicks(600, users=40, hot_share=0.5), datasets.users(40)


@pytest.fixture(scope="module", params=["small", "large", "empty", "chaos"])
def strategies(request):
    sides = {"large": LARGE, "empty": ([], [])}.get(request.param, (LEFT, RIGHT))
    cluster = Cluster(faults=[faults.Chaos()] * (request.param == "chaos"))
    return joins.compare(*sides, reducers=3, cluster=cluster)


def get_last_frame(run):
    view_model = RunViewModel(run, "")
    scene = view_model.scenes["data"]
    return scene, scene.get_visible_shapes(len(view_model.sequence.steps) - 1)


def test_comparison_table_matches_counters(strategies):
    table = strategies.to_pandas()
    assert list(table.index) == list(joins.STRATEGIES)
    for name, run in strategies.runs.items():
        assert table.shuffled[name] == run.counters["REDUCE_INPUT_RECORDS"]
        assert table.copied[name] == run.counters["JOIN_COPIED_RECORDS"]
        assert table.busiest[name] == max(joins.loads(run).values())
    assert {f"{n:,}" for n in table.busiest} <= {
        shape.right_text for shape in strategies.build_scene().shapes
    }


def test_last_frame_shows_joined_rows_of_every_task(strategies):
    for run in strategies.runs.values():
        scene, frame = get_last_frame(run)
        assert all(s.x >= 0 and s.x + s.w <= scene.width and s.y + s.h <= scene.height for s in frame)
        if len(run.output) > 100:
            assert {f"{load:,}" for load in joins.loads(run).values()} <= {shape.text for shape in frame}
        else:
            assert Counter(s.tooltip for s in frame if s.stroke == "hue2") == Counter(map(repr, run.output))


def test_every_event_has_specific_caption_and_loaded_run_is_equal(strategies, tmp_path):
    for run in strategies.runs.values():
        original_json, loaded = (
            RunViewModel(run, "").to_json(),
            RunViewModel(mrlab.load(run.save(tmp_path / "r.json")), "").to_json(),
        )
        assert (original_json["steps"], original_json["scenes"]) == (loaded["steps"], loaded["scenes"])
        assert not [step for step in original_json["steps"] if step[1].split()[0].endswith(":")]


def test_rejected_strategy_panel_shows_reason(tmp_path):
    strategies = joins.compare(
        iter(LEFT), dict(RIGHT), ["sort_merge", "broadcast_hash", "map_merge"], how="full"
    )
    assert list(strategies.refused) == ["broadcast_hash"]
    assert [len(run.output) for run in strategies.runs.values()] == [7, 7]
    assert "matched" in strategies.save(tmp_path / "side.svg").read_text(encoding="utf-8")


def test_failed_join_shows_error_in_last_caption():
    with pytest.raises(mrlab.JobFailed) as error:
        joins.run([*LEFT, "bad"], RIGHT, "skewed")
    assert "not a (key, value) pair" in RunViewModel(error.value.run, "").to_json()["steps"][-1][1]


def test_killed_speculative_attempt_keeps_hot_reducer_bar():
    sides = datasets.clicks(6000, users=40, hot_share=0.8), datasets.users(40)
    run = joins.run(*sides, reducers=4)
    assert "twin won" in [event.detail["reason"] for event in run.trace.select("kill")]
    assert f"{max(joins.loads(run).values()):,}" in [shape.text for shape in get_last_frame(run)[1]]


def test_comparison_and_sliders_work_with_tracing_disabled():
    (run,) = joins.compare(LEFT, RIGHT, "skewed", cluster=Cluster(tracing=False)).runs.values()
    assert len(joins.loads(run)) == 4
    panel = run.panel()
    panel.controls["reducers"].value = 3
    assert len(joins.loads(panel.run)) == 3


def test_fetch_step_adds_only_fetched_rows():
    view_model = RunViewModel(joins.run(LEFT, RIGHT, reducers=3), "")
    chips = [shape for shape in view_model.scenes["data"].shapes if shape.origins]
    fetches = {step: e.records for step, e in view_model.sequence if e.kind == "shuffle" and e.records}
    assert Counter(chip.start_step for chip in chips) == fetches
