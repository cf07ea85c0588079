"""A saved page has no kernel and no network."""

import pytest
from playwright.sync_api import expect

from mrlab import faults, mapreduce, task
from tests.viz.jobs import MARKUP_INJECTION, RUN_FACTORIES, run_word_count, sum_counts


@pytest.fixture
def open_saved_run(open_page, tmp_path):
    return lambda run, **options: open_page(run.save(tmp_path / "run.html", **options))


def test_saved_page_plays_and_lists_forks(open_saved_run):
    run = run_word_count()
    page = open_saved_run(run, forks=[run.what_if(faults.Crash(node=1, after="map-1"))])
    expect(page.get_by_label("Break node")).to_have_count(0)
    page.get_by_label("Play", exact=True).click()
    expect(page.locator(".position")).to_contain_text("step 2 of")
    page.get_by_label("Pause").click()

    page.get_by_role("button", name="Crash(node=1").click()
    page.keyboard.press("End")
    expect(page.locator(".scene")).to_contain_text("✓ done")
    page.get_by_role("tab", name="Timeline").click()
    expect(page.locator(".chart")).to_have_count(2)
    expect(page.locator(".legend")).to_contain_text("output lost")
    expect(page.get_by_label("Break node")).to_have_count(0)
    page.get_by_role("tab", name="Counters").click()
    expect(page.locator("tr", has_text="MAP_OUTPUT_RECORDS").locator(".number")).to_have_text(["9", "9"])


def test_counters_follow_step_and_expand_by_task(open_saved_run):
    page = open_saved_run(run_word_count(), at="spill", view="counters")
    pairs = page.locator("tr", has_text="MAP_OUTPUT_RECORDS").locator("td")
    expect(pairs.first).to_have_text("4")  # map-1 has not finished
    page.keyboard.press("End")
    page.get_by_role("button", name="by task").click()
    expect(pairs).to_have_text(["9", "4", "5", "", ""])
    page.keyboard.press("Home")
    expect(pairs).to_have_text(["0", "", "", "", ""])


def test_records_are_animated_unless_motion_is_reduced(open_saved_run):
    page = open_saved_run(run_word_count(), at="map")
    # One call steps and counts, so that the animation cannot end in between.
    count_animated_script = """(button) => {
        button.click();
        return button.getRootNode().querySelectorAll(".transitions .shape").length;
    }"""
    assert page.get_by_label("Step back").evaluate(count_animated_script) == 5
    assert page.get_by_label("Step forward").evaluate(count_animated_script) == 5
    expect(page.locator(".transitions .shape")).to_have_count(0)
    page.emulate_media(reduced_motion="reduce")
    assert page.get_by_label("Step back").evaluate(count_animated_script) == 0


def test_later_steps_are_hidden_until_revealed(open_saved_run):
    page = open_saved_run(run_word_count(), at="map", reveal=False)
    for key in ("End", "ArrowRight", "k"):
        page.keyboard.press(key)
    expect(page.get_by_role("button", name="Follow")).to_have_count(9)
    expect(page.locator(".phases button:visible")).to_have_text(["split", "map"])
    page.get_by_role("tab", name="Counters").click()
    assert set(page.locator("td.number").all_inner_texts()) == {"?"}
    page.get_by_role("button", name="Reveal").click()
    page.keyboard.press("End")
    expect(page.locator(".caption")).to_contain_text("succeeded")
    expect(page.get_by_role("button", name="output")).to_be_visible()


def test_the_timeline_zooms_and_scrubs(open_saved_run):
    page = open_saved_run(run_word_count(), view="timeline")
    initial_ticks = page.locator(".axis span").all_inner_texts()
    plot = page.locator(".plot")
    plot.click(position={"x": plot.bounding_box()["width"] / 4, "y": 20})
    expect(page.locator(".caption")).to_contain_text("map-1")
    expect(page.locator(".position b")).to_contain_text("1.7")
    page.get_by_label("Zoom in").click()
    assert page.locator(".axis span").all_inner_texts() != initial_ticks
    page.keyboard.press("0")
    assert page.locator(".axis span").all_inner_texts() == initial_ticks


def test_player_fits_narrow_window_and_enters_full_screen(open_saved_run):
    page = open_saved_run(run_word_count(), at="output")
    page.set_viewport_size({"width": 380, "height": 700})
    assert page.evaluate("document.documentElement.scrollWidth") == 380
    expect(page.get_by_label("Step forward")).to_be_in_viewport(ratio=1)
    page.get_by_label("Full screen").click()
    expect(page.locator(".player:fullscreen")).to_have_count(1)


def test_markup_is_escaped(open_saved_run):
    def mapper(line):
        task().count(line)
        yield line, 1

    run = mapreduce.run([MARKUP_INJECTION, "b"], mapper, sum_counts, name=MARKUP_INJECTION)
    page = open_saved_run(run, at="output")
    assert page.title() == MARKUP_INJECTION
    expect(page.locator(".title b")).to_have_text(MARKUP_INJECTION)
    page.get_by_label("Follow <").first.click()
    expect(page.locator(".aside")).to_contain_text(MARKUP_INJECTION[:30])
    for tab in "1234":
        page.keyboard.press(tab)
        expect(page.locator("img")).to_have_count(0)
    expect(page.get_by_role("rowheader", name=MARKUP_INJECTION)).to_have_count(1)
    assert page.evaluate("window.hacked") is None


@pytest.mark.parametrize("kind", RUN_FACTORIES)
def test_every_kind_of_run_plays_through_every_view(open_saved_run, kind):
    page = open_saved_run(RUN_FACTORIES[kind]())
    captions = """(shell) => {
        const seen = [];
        const press = (key) => shell.dispatchEvent(new KeyboardEvent("keydown", { key }));
        for (const tab of shell.querySelectorAll("[role=tab]")) {
            tab.click();
            press("Home");
            for (let left = Number(shell.querySelector(".track input").max); left > 0; left--) {
                press("ArrowRight");
                seen.push(shell.querySelector(".caption").textContent);
            }
        }
        return seen;
    }"""
    page.emulate_media(reduced_motion="reduce")
    seen = page.locator(".shell").evaluate(captions)
    assert all(seen)
    assert ("failed after" if kind == "failed" else "succeeded") in seen[-1]
