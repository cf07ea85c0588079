"""Quizzes, feedback and progress in JupyterLab."""

import json
import zipfile

from playwright.sync_api import expect

from tests.browser.driver import SESSION

START = "from mrlab import course"
CORRECT_ANSWER = "Sorted runs can be merged from disk, in very little memory"


def test_answer_survives_kernel_restart_and_restores_from_zip(lab, tmp_path):
    lab.run_cells(START, 'course.quiz("shuffle")', "course.progress()")
    page, live = lab.page, lab.page.locator(".mc-live")
    quiz, buttons, progress = live.first, live.last, page.locator(".mc-box", has_text="Your progress")
    choice, order, prediction = (quiz.locator(".mc-question").nth(n) for n in range(3))

    choice.get_by_label("Sorting takes fewer steps").check()
    choice.get_by_role("button", name="Check").click()
    expect(choice).to_contain_text("the dictionary is the quicker")
    choice.get_by_label(CORRECT_ANSWER).check()
    choice.get_by_role("button", name="Check").click()
    expect(quiz).to_contain_text(f"1 of {quiz.locator('.mc-question').count()} right")
    second = order.locator(".widget-hbox").nth(1).inner_text()
    order.get_by_title("Move up").nth(1).click()
    expect(order.locator(".widget-hbox").first).to_have_text(second, use_inner_text=True)
    prediction.get_by_role("textbox").fill("99")
    prediction.get_by_role("textbox").press("Enter")
    expect(prediction).to_contain_text("The run gave")

    expect(prediction.get_by_role("button", name="Check")).to_be_disabled()

    old_kernel = lab.execute_code("import os; print(os.getpid())")
    page.evaluate(f"async () => {{ await {SESSION}.restartKernel() }}")
    page.wait_for_function(f"() => {SESSION}?.session?.kernel?.status === 'idle'")
    lab.execute_command("notebook:clear-all-cell-outputs")
    expect(live).to_have_count(0)
    lab.execute_command("notebook:run-all-cells")
    assert lab.execute_code("import os; print(os.getpid())") != old_kernel
    expect(choice.get_by_label(CORRECT_ANSWER)).to_be_checked()
    expect(prediction.get_by_role("textbox")).to_have_value("99")
    expect(progress).to_contain_text("exercises, 1 of")
    expect(page.locator(".mc-replaced:visible")).to_have_count(0)

    with page.expect_download() as download:
        buttons.get_by_role("button", name="Download my work").click()
    download.value.save_as(work := tmp_path / "work.zip")
    with zipfile.ZipFile(work) as archive:
        assert (
            json.loads(archive.read("mrlab-progress.json"))["questions"]["shuffle/why-sort"]["answer"]
            == CORRECT_ANSWER
        )
    (lab.server.directory / "mrlab-progress.json").unlink()
    buttons.get_by_role("button", name="Refresh").click()
    expect(progress).to_contain_text("exercises, 0 of")
    with page.expect_file_chooser() as chooser:
        buttons.get_by_role("button", name="Restore").click()
    chooser.value.set_files(work)
    expect(progress).to_contain_text("exercises, 1 of")


def test_feedback_shows_error_line_sequential_hints_and_player(lab):
    answer = "def mapper(record):\n    yield record\n\ndef reducer(key, values):\n    yield key, 1 / 0"
    lab.run_cells(START, answer, 'course.check("mean", mapper=mapper, reducer=reducer)')
    feedback = lab.page.locator(".mc-box")
    expect(feedback).to_contain_text("cell [2], line 5:  yield key, 1 / 0")
    expect(feedback.get_by_text("Hint 2 of 3")).to_be_hidden()
    feedback.get_by_text("Hint 1 of 3").click()
    expect(feedback.get_by_text("Hint 2 of 3")).to_be_visible()
    lab.page.get_by_role("button", name="Watch this run").click()
    expect(lab.players).to_have_count(1)
    stored = json.loads((lab.server.directory / "mrlab-progress.json").read_text())
    assert stored["exercises"]["mean"]["mistake"] == "error"
