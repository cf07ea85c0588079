from dataclasses import replace

import pytest
from playwright.sync_api import expect

from mrlab.demos.slides import Deck, render_pages
from tests.demos.examples import CELLS, MARKUP, make_markup_demo, make_small_demo, run_cell

OVERFLOW_SCRIPT = """() => [...document.querySelectorAll("html, section")]
    .some((box) => box.scrollHeight > box.clientHeight + 1 || box.scrollWidth > box.clientWidth + 1)"""


def write_slides(directory, *demos, cell="answer = 42", **changes):
    written = dict(
        render_pages([replace(Deck.from_demo(demo, cell), **changes) for demo in demos], "mine.ipynb")
    )
    for name, text in written.items():
        (directory / name).write_text(text, encoding="utf-8")
    return [directory / name for name in written]


@pytest.fixture
def open_slides(offline_page):
    def open_file(path):
        offline_page.goto(path.as_uri())
        return offline_page

    return open_file


def test_page_down_advances_through_slides(open_slides, tmp_path):
    *_, index = write_slides(
        tmp_path, make_small_demo("First", surprise="Twice as slow."), make_small_demo("Second")
    )
    page = open_slides(index)
    surprise = page.get_by_text("Twice as slow.")
    page.keyboard.press("PageDown")
    expect(page.get_by_text("Slower?")).to_be_visible()
    page.wait_for_load_state()
    assert surprise.is_hidden() and page.locator(".shell").is_hidden()

    page.keyboard.press("PageDown")
    expect(page.locator(".shell")).to_be_focused()
    caption = page.locator(".caption").inner_text()
    page.keyboard.press("ArrowRight")
    expect(page.locator(".caption")).not_to_have_text(caption)
    page.get_by_role("button", name="crashed").click()
    page.keyboard.press("t")
    expect(page.locator(".player")).to_have_attribute("data-theme", "dark")
    assert surprise.is_hidden() and not page.evaluate(OVERFLOW_SCRIPT)

    page.keyboard.press("PageDown")
    expect(surprise).to_be_visible()
    page.keyboard.press("PageDown")
    expect(page).to_have_title("Second")
    expect(page.locator("body")).to_have_attribute("data-jp-theme-light", "false")
    for link, title in [("← Previous", "First"), ("Next →", "Second"), ("Index", "Classroom demos")]:
        page.get_by_role("link", name=link).click()
        expect(page).to_have_title(title)


def test_question_and_surprise_slides_do_not_overflow(open_slides, tmp_path):
    *demos, index = write_slides(tmp_path, *(run_cell(id).demo for id in CELLS), player="")
    assert not open_slides(index).evaluate(OVERFLOW_SCRIPT)
    for path in demos:
        page = open_slides(path)
        for slide in ("question", "surprise"):
            page.evaluate(f"location.hash = '{slide}'")
            assert page.locator(f"#{slide}").is_visible() and not page.evaluate(OVERFLOW_SCRIPT), (
                path,
                slide,
            )


def test_markup_is_escaped(open_slides, tmp_path):
    slides, index = write_slides(tmp_path, make_markup_demo(), cell=f"# {MARKUP}")
    for path, expected_count in [(index, 2), (slides, 13)]:
        page = open_slides(path)
        text = "".join(page.locator("main.md-index, section:not(#run)").all_text_contents())
        assert text.count(MARKUP) == expected_count
        assert page.locator("img[src=x]").count() == 0 and page.evaluate("window.hacked") is None
    assert page.title() == MARKUP


def test_jupyterlab_hides_run_and_surprise_until_clicked(lab):
    lab.run_cells(CELLS["finished"].source)
    cell = lab.page.locator(".jp-OutputArea")
    surprise = cell.get_by_text("dies with it")
    expect(lab.players).to_be_attached()
    expect(cell.get_by_text("Which kind of task")).to_be_visible()
    assert lab.players.is_hidden() and cell.locator(".mr-still").is_hidden() and surprise.is_hidden()
    cell.get_by_text("Watch the run").click()
    expect(lab.players).to_be_visible()
    assert surprise.is_hidden()
    cell.get_by_text("Reveal the surprise").click()
    expect(surprise).to_be_visible()
