"""Showing, saving and forking, with no browser."""

import gc
import json
import subprocess
import sys
import weakref
from xml.etree import ElementTree

import pytest
from PIL import Image

from mrlab import dataflow, faults, mapreduce, pregel, viz
from mrlab.errors import OutputError, UsageError
from mrlab.viz import widget
from mrlab.viz.theme import HUES, THEMES
from tests.viz.jobs import MARKUP_INJECTION, RUN_FACTORIES, run_word_count, sum_counts


def read_svg_texts(path):
    return [element.text for element in ElementTree.parse(path).iter("{http://www.w3.org/2000/svg}text")]


@pytest.mark.parametrize("kind", RUN_FACTORIES)
def test_every_view_of_every_kind_of_run_has_a_still(kind, tmp_path):
    run = RUN_FACTORIES[kind]()
    for view in (None, "timeline", "cluster", "counters"):
        assert any(
            f"{run.trace.setup.clock} clock" in text
            for text in read_svg_texts(run.save(tmp_path / "a.svg", view=view))
        )


def test_a_still_with_forks_compares_their_timelines(tmp_path):
    run = run_word_count()
    forks = [run.what_if(faults.Crash(node=1, after="map-1")), run.what_if(reducers=3)]
    labels = read_svg_texts(run.save(tmp_path / "a.svg", forks=forks))
    assert {"original", "reducers=3", "∅ map-1", "map-1 rerun"} <= set(labels)
    assert sum("same output" in text for text in labels) == 2


def test_still_omits_hidden_steps(tmp_path):
    run = RUN_FACTORIES["crash"]()
    labels = read_svg_texts(
        run.save(tmp_path / "a.svg", at=run.trace.select("crash")[0].time, view="timeline", reveal=False)
    )
    assert "map-1" in labels
    assert not {"∅ map-1", "map-1 rerun", "output lost", "✕ node lost"} & set(labels)


@pytest.mark.filterwarnings("error")
def test_records_and_names_are_escaped_in_saved_files(tmp_path):
    run = mapreduce.run(
        ["$\\frac{$", "<b>\0\ud800 日本語"], lambda line: [(line, 1)], sum_counts, name=MARKUP_INJECTION
    )
    assert {"$\\frac{$", MARKUP_INJECTION[:20]} <= {
        text[:20] for text in read_svg_texts(run.save(tmp_path / "a.svg"))
    }
    with Image.open(run.save(tmp_path / "a.png", theme="dark")) as picture:  # as mathtext, this would raise
        assert "#{:02x}{:02x}{:02x}".format(*picture.getpixel((0, 0))) == THEMES["dark"]["page"]
    page = run.save(tmp_path / "a.html").read_text(encoding="utf-8")
    assert page.count("</script>") == page.count("<img") == 1


def test_gif_has_frame_per_step_and_transition_frames(tmp_path):
    player = viz.show(run_word_count(), at="map")
    with Image.open(player.save(tmp_path / "a.gif")) as animation:
        durations_ms, backgrounds = [], set()
        for frame in range(animation.n_frames):
            animation.seek(frame)
            durations_ms.append(animation.info["duration"])
            backgrounds.add(animation.convert("RGB").getpixel((0, 0)))
    assert (
        sum(duration_ms > 1000 for duration_ms in durations_ms) == player.model.step + 1 < len(durations_ms)
    )
    assert backgrounds == {(255, 255, 255)}


def test_failed_save_raises_error_and_preserves_existing_file(tmp_path):
    run, path = run_word_count(), tmp_path / "a.svg"
    path.write_text("earlier")
    for options in (
        {"theme": "blue"},
        {"at": "never"},
        {"forks": [faults.Chaos()]},
        {"forks": [run], "view": "data"},
    ):
        with pytest.raises(UsageError):
            run.save(path, **options)
    with pytest.raises(UsageError, match=r"\.html, \.png"):
        viz.save(run, tmp_path / "a.pdf")
    with pytest.raises(OutputError):
        run.save(path / "b.svg")
    assert [(file.name, file.read_text()) for file in tmp_path.iterdir()] == [("a.svg", "earlier")]


def request_fork(player, action, node, time):
    replies = []
    channel = player.widget.channel
    channel.send = replies.append
    channel._handle_request(
        channel, {"request_id": "r", "run_index": 0, "action": action, "node": node, "time": time}, []
    )
    return replies[0]


def test_fork_injects_fault_just_after_displayed_time():
    player = viz.show(run_word_count())
    finished = player.runs[0].trace.select("finish", task="map-1")[0]
    reply = request_fork(player, "kill", finished.node, round(finished.time, 6))
    assert [event.task for event in player.runs[-1].trace.select("lose")] == ["map-1"]
    assert json.loads(reply["run"])["steps"][reply["step"]][1].startswith(f"Node {finished.node} crashed")
    assert json.loads(request_fork(player, "preempt", 3, 1.0)["run"])["notes"]  # node 3 is idle then


def test_unforkable_run_reports_error(tmp_path):
    (tmp_path / "in.txt").write_text("a b")
    player = viz.show(run_word_count(lines=tmp_path / "in.txt"))
    (tmp_path / "in.txt").write_text("changed")
    assert "in.txt" in request_fork(player, "kill", 0, 1.0)["error"]
    with pytest.raises(UsageError, match="loaded"):
        viz.panel(RUN_FACTORIES["loaded"]())


def test_panel_controls_rerun_job():
    panel = viz.panel(run_word_count())
    panel.controls["buffer_records"].value = 2
    panel.controls["combine"].value = False
    assert len(panel.run.trace.select("spill")) == 5
    assert panel.run.counters["REDUCE_INPUT_RECORDS"] == 9
    panel.controls["buffer_records"].value = 0
    assert len(panel.run.trace.select("spill")) == 2
    assert list(viz.panel(RUN_FACTORIES["map-only"]()).controls) == ["splits"]


def test_the_panel_has_controls_for_every_engine():
    crash = faults.Crash(after="superstep3-1")
    panel = viz.panel(pregel.bfs([(v, v + 1) for v in range(5)], 0).what_if(crash))
    redone = panel.run.counters["REDONE_COMPUTATIONS"]
    panel.controls["checkpoint_every"].value = 2
    assert 0 < panel.run.counters["REDONE_COMPUTATIONS"] < redone
    panel.controls["recovery"].value = "confined"
    panel.controls["workers"].value = 2
    panel.controls["partitioner"].value = "range"
    assert panel.run.trace.select("replay") and "1 message between workers" in panel.message.value

    sc = dataflow.Context()
    sc.parallelize("abab").map(lambda letter: (letter, 1)).groupByKey().count()
    panel = viz.panel(sc.last_run)
    panel.controls["pipelined"].value = True
    panel.controls["nodes"].value = 2
    assert panel.run.trace.select("turn") and panel.run.trace.setup.nodes == 2


@pytest.mark.parametrize("display", [viz.show, viz.panel])
def test_oldest_player_releases_run_above_limit(monkeypatch, display):
    monkeypatch.setattr(widget, "MAX_LIVE_PLAYERS", 2)
    runs = []
    for _ in range(3):
        displayed = display(run_word_count())
        assert displayed.widget.model_id
        runs.append(weakref.ref(displayed.model.primary.run))
    gc.collect()
    assert [run() is not None for run in runs] == [False, True, True]


def test_showing_a_run_loads_no_plotting_library():
    program = """
import sys, mrlab
mrlab.mapreduce.run(["a"], str.split).show()._ipython_display_()
sys.exit(bool({"matplotlib", "pandas"} & set(sys.modules)))
"""
    subprocess.run([sys.executable, "-c", program], check=True, capture_output=True)


@pytest.mark.parametrize("colors", THEMES.values(), ids=THEMES)
def test_text_contrast_meets_wcag_minimum(colors):
    def compute_luminance(name):
        channels = [byte / 255 for byte in bytes.fromhex(colors[name][1:])]
        linear = [c / 12.92 if c <= 0.04045 else ((c + 0.055) / 1.055) ** 2.4 for c in channels]
        return 0.05 + sum(c * weight for c, weight in zip(linear, (0.2126, 0.7152, 0.0722), strict=True))

    pairs = [("text", f"hue{number}-soft") for number in range(len(HUES))]
    pairs += [(text_color, "card") for text_color in ("text", "muted", "accent", "good", "bad")]
    for pair in [*pairs, ("bad", "bad-soft"), ("warn", "warn-soft")]:
        darker, lighter = sorted(map(compute_luminance, pair))
        assert lighter / darker >= 4.5, pair
