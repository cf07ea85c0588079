"""The player in JupyterLab, with a running kernel."""

import json
import tarfile
from pathlib import Path

from playwright.sync_api import expect

import mrlab
from mrlab.cli import main

FIRST_LESSON = Path(__file__).parents[2] / "notebooks" / "00-start-here.ipynb"
JOB = """
from mrlab import mapreduce

def mapper(line):
    return [(word, 1) for word in line.split()]

def add(word, counts):
    yield word, sum(counts)

lines = ["work play good work", "good bad play play work"]
run = mapreduce.run(lines, mapper, add, combiner=add)
"""


def test_the_first_lesson_steps_both_ways_and_follows_a_key(lab):
    lab.run_notebook(FIRST_LESSON)
    expect(lab.players).to_have_count(4)
    expect(lab.page.locator(".mr-still:visible")).to_have_count(0)
    player = lab.players.first
    caption, pairs = player.locator(".caption"), player.get_by_role("button", name="Follow")
    expect(caption).to_contain_text("Nothing has run yet")
    expect(pairs).to_have_count(0)

    captions = [caption.inner_text()]
    while not pairs.count():
        player.get_by_label("Step forward").click()
        captions.append(caption.inner_text())
    assert "got 'work play good work' and yielded ('work', 1), ('play', 1)" in captions[-1]
    expect(pairs).to_have_count(4)
    for earlier in reversed(captions[:-1]):
        lab.page.keyboard.press("ArrowLeft")
        assert caption.inner_text() == earlier
    expect(pairs).to_have_count(0)

    lab.page.keyboard.press("End")
    player.get_by_label("Follow play").first.click()
    highlighted = player.locator(".highlighted title").all_text_contents()
    # Both lines; three pairs in each of buffer, spill, fetch and sort; the reducer's call; its result.
    lines = ["'work play good work'", "'good bad play play work'"]
    assert sorted(highlighted) == sorted(
        [*lines, *["('play', 1)"] * 12, "('play', [1, 1, 1])", "('play', 3)"]
    )
    expect(player.locator(".aside")).to_contain_text("once by map-0 and twice by map-1")

    book = lab.players.nth(1)
    words = lab.execute_code(
        "print(f\"{sum(e.records for e in big_run.trace.select('map', task='map-0')):,}\")"
    )
    expect(book.locator(".scene")).to_contain_text(f"{words} pairs")


def test_updated_lesson_shows_source_and_keeps_its_baseline_when_saved(lab, tmp_path):
    name = "11a-think-like-a-vertex.ipynb"
    with tarfile.open(Path(__file__).parents[1] / "released/data/lessons.tar.xz") as archive:
        archive.extract(name, tmp_path)
    assert main(["lab", str(tmp_path), "--update"]) == 0
    lab.run_notebook(tmp_path / name)
    source = lab.page.locator(".mr-source")
    expect(source).to_contain_text(mrlab.source("transitive-closure").text)
    lab.execute_command("docmanager:save")
    original, open_saved_run = (
        json.loads((path / name).read_bytes()) for path in (tmp_path, lab.server.directory)
    )
    assert any(cell.get("outputs") for cell in open_saved_run["cells"])
    assert open_saved_run["metadata"]["mrlab"] == original["metadata"]["mrlab"]


def test_killing_node_forks_run_and_shows_both_timelines(lab):
    # Make anywidget's 2 s load timeout expire, as it does on a busy machine.
    lab.page.add_init_script("""
        const timeout = AbortSignal.timeout.bind(AbortSignal);
        AbortSignal.timeout = (ms) => timeout(ms === 2000 ? 0 : ms);
    """)
    lab.run_cells(JOB, "player = run.show(at='spill', view='cluster')\nplayer")
    player = lab.players.first
    player.get_by_label("Break node 1").click()
    player.get_by_role("button", name="Kill it").click()
    run_headings = player.locator(".chart h3")
    expect(run_headings).to_have_count(2)
    expect(run_headings.first).to_contain_text("original")
    expect(run_headings.last).to_contain_text("kill node 1 at")
    expect(run_headings.last).to_contain_text("s slower · same output")
    expect(player.locator(".caption")).to_contain_text("Node 1 crashed")
    assert lab.execute_code("print([e.node for e in player.runs[-1].trace.select('crash')])") == "[1]"

    # A fork accepts further faults, until the job fails.
    for index, (node, action) in enumerate(
        [(0, "Slow"), (0, "Preempt"), (0, "Kill"), (2, "Kill"), (3, "Kill")]
    ):
        player.locator(".chart.selected").get_by_label(f"Break node {node}").click()
        player.get_by_role("dialog").get_by_role("button", name=f"{action} it").click()
        expect(player.locator(".runs button")).to_have_count(3 + index)
    expect(run_headings.last).to_contain_text("failed after")
    expect(player.locator(".failure")).to_be_visible()


def test_player_captures_key_events_and_follows_jupyterlab_theme(lab):
    lab.run_cells(JOB, "run", "'the next cell'")
    player, cells = lab.players.first, lab.page.locator(".jp-Cell")
    player.get_by_role("tab", name="Cluster").click()
    count = cells.count()
    for key in ("x", "d", "d", "b", "m", "2", "Shift+ArrowRight", "Shift+ArrowRight"):
        lab.page.keyboard.press(key)
    expect(player.get_by_role("tab", name="Timeline")).to_have_attribute("aria-selected", "true")
    expect(player.locator(".phases [aria-current=true]")).to_have_text("map")
    assert cells.count() == count == lab.page.locator(".jp-CodeCell").count()

    expect(player.locator(".player")).to_have_attribute("data-theme", "light")
    lab.execute_command("apputils:change-theme", theme="JupyterLab Dark")
    expect(player.locator(".player")).to_have_attribute("data-theme", "dark")
    lab.execute_command("apputils:change-theme", theme="JupyterLab Light")


def test_panel_reruns_job_and_shows_errors(lab):
    failing_cell = """
def partitioner(key, reducers):
    if reducers > 3:
        raise ValueError("<b>$too$ many</b>")
    return len(key) % reducers

mapreduce.run(lines, mapper, add, combiner=add, partitioner=partitioner).panel()
"""
    lab.run_cells(JOB, failing_cell)
    player, message = lab.players.first, lab.page.locator(".mr-message")
    expect(message).to_contain_text("7 pairs shuffled")
    lab.page.get_by_label("combiner").uncheck()
    expect(message).to_contain_text("9 pairs shuffled")
    reducers = lab.page.locator(".widget-slider", has_text="reducers").locator(".widget-readout")
    reducers.fill("3")
    reducers.press("Enter")
    expect(player.locator(".title")).to_contain_text("3 reducers")
    reducers.fill("4")
    reducers.press("Enter")
    expect(message).to_contain_text("<b>$too$ many</b>")
    expect(player.locator(".failure")).to_be_visible()


def test_a_long_run_is_explained_on_request_and_a_reopened_notebook_shows_the_still(lab):
    lab.run_cells(JOB, "run = mapreduce.run(lines * 200, mapper, add, splits=400)\nrun.show(view='timeline')")
    lab.players.get_by_text("Where did the time go?").click()
    expect(lab.players.locator("details p")).to_contain_text(lab.execute_code("print(run.explain())")[:40])

    lab.execute_command("docmanager:save")
    lab.shut_down_kernel()
    lab.page.reload()
    expect(lab.page.locator(".mr-still")).to_be_visible()
    expect(lab.players).to_have_count(0)


def test_controls_fit_small_screen_and_dollar_signs_are_not_typeset(lab):
    index = """
from mrlab import serving
index = serving.SearchIndex("index")
index.rebuild({"$a^2$ <i>": "ferry"})
index.search("ferry")
"""
    tall = "mapreduce.run(lines * 4, mapper, add, splits=8)"
    forks = "import mrlab\nmrlab.compare(run, run.what_if(nodes=12))"
    lab.run_cells(JOB, tall, f"{tall}.panel()", forks, index, "from IPython.display import Math\nMath('x')")
    expect(lab.players).to_have_count(3)
    expect(lab.page.locator("mjx-container")).to_have_count(1)
    expect(lab.page.locator(".jp-OutputArea-output", has_text="$a^2$ <i>")).to_have_count(1)
    for width in (1280, 900):
        lab.page.set_viewport_size({"width": width, "height": 720})
        available_height = lab.page.locator(".jp-WindowedPanel-outer").bounding_box()["height"]
        for player in lab.players.all():
            player_box, controls = player.bounding_box(), player.locator(".controls").bounding_box()
            assert (
                controls["y"] + controls["height"]
                <= player_box["y"] + player_box["height"]
                <= player_box["y"] + available_height
            )
