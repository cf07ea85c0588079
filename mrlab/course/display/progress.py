"""The contents page's table of progress, and its buttons to download and restore."""

from importlib.resources import files
from typing import Any

import anywidget
import ipywidgets as widgets

from mrlab.course import bundle
from mrlab.course.display.markup import apply_stylesheet, display_with_fallback, escape_html, render_tag
from mrlab.course.progress_file import ProgressFile, get_notebook_directory
from mrlab.course.progress_summary import LessonProgress, get_notebook_titles, summarize_progress
from mrlab.errors import Error

STATUS_STYLES = {True: ("✓", "mc-right"), False: ("✗", "mc-wrong"), None: ("○", "mc-quiet")}


class DownloadButton(anywidget.AnyWidget):
    _esm = files(__package__).joinpath("download.js").read_text(encoding="utf-8")


class ProgressView:
    def __init__(self) -> None:
        self.message, self.outputs = widgets.HTML(), list[Any]()
        self.download = DownloadButton()
        self.download.on_msg(self._send_zip)
        self.upload = widgets.FileUpload(accept=".zip", description="Restore from a zip")
        self.upload.observe(self._restore_uploads, "value")
        refresh_button = widgets.Button(description="Refresh", icon="refresh")
        refresh_button.on_click(lambda _: self.refresh_table())
        buttons = widgets.HBox([self.download, self.upload, refresh_button], layout={"flex_flow": "wrap"})
        self.widget = widgets.VBox([buttons, self.message])
        self.refresh_table()

    def refresh_table(self) -> None:
        file = ProgressFile()
        self.rows = summarize_progress(file.read_progress())
        backup_notices = [
            f"A damaged progress file is kept as {path.name}." for path in file.find_damaged_files()
        ]
        self.errors = file.errors or backup_notices
        for output in self.outputs:
            output.update({"text/html": self._render_table(), "text/plain": repr(self)}, raw=True)

    def __repr__(self) -> str:
        return "\n".join([*self.errors, *map(str, self.rows)])

    def _ipython_display_(self) -> None:
        tip = "The zip has your answers, and your notebooks as last saved: use File > Save All first."
        display_with_fallback(
            apply_stylesheet(render_tag("p", escape_html(tip), "mc-quiet"), "mc-followed"), "", self.widget
        )
        # The table is not a widget: JupyterLab opens links as notebooks only from ordinary outputs.
        self.outputs.append(display_with_fallback(self._render_table(), repr(self)))

    def _render_table(self) -> str:
        passed, right = (
            sum(row.passed_count for row in self.rows),
            sum(row.correct_count for row in self.rows),
        )
        exercises, questions = (
            sum(len(r.exercises) for r in self.rows),
            sum(r.question_count for r in self.rows),
        )
        title = f"Your progress: {passed} of {exercises} exercises, {right} of {questions} questions"
        notes = "".join(render_tag("p", escape_html(text), "mc-error") for text in self.errors)
        head = render_tag(
            "tr", "".join(render_tag("th", text) for text in ("Lesson", "Done", "Questions", "Exercises"))
        )
        table = render_tag("table", render_tag("thead", head) + "".join(map(_render_row, self.rows)))
        return apply_stylesheet(render_tag("div", title, "mc-title") + notes + table, "mc-box")

    def _send_zip(self, *_: object) -> None:
        try:
            self.download.send({"name": bundle.ZIP_NAME}, [bundle.pack_directory(get_notebook_directory())])
        except OSError as error:
            return self._show_message(f"The zip could not be made: {error}", "mc-error")
        self.refresh_table()
        if unsaved := ", ".join(str(row.lesson) for row in self.rows if row.has_unsaved_check):
            warning = (
                f"Lesson {unsaved} was not saved after your last check, so this zip may lack your answer."
            )
            return self._show_message(f"{warning} Use File > Save All, and download again.", "mc-error")
        return self._show_message(f"Your work is in {bundle.ZIP_NAME}, among your browser's downloads.")

    def _restore_uploads(self, _: object) -> None:
        for upload in self.upload.value:
            try:
                self._show_message(bundle.restore(bytes(upload["content"])))
            except Error as error:
                self._show_message(str(error), "mc-error")
            self.upload.value = ()
            self.refresh_table()

    def _show_message(self, text: str, classes: str = "") -> None:
        self.message.value = render_tag("p", escape_html(text), classes)


def _render_row(row: LessonProgress) -> str:
    names = [
        f'<a href="{name}">{escape_html(title)}</a>'
        if (get_notebook_directory() / name).exists()
        else escape_html(title)
        for name, title in get_notebook_titles(row.lesson).items()
    ]
    style = "width:48px;accent-color:var(--mc-good)"
    bar = f'<progress value="{row.completed_fraction:.3f}" style="{style}"></progress>'
    quiz = render_tag(
        "span",
        f"{row.correct_count}&nbsp;of&nbsp;{row.question_count}",
        "mc-right" * (0 < row.correct_count == row.question_count),
    )
    exercise_labels = [
        render_tag("span", f"{STATUS_STYLES[passed][0]} {escape_html(name)}", STATUS_STYLES[passed][1])
        for name, passed in row.exercises.items()
    ]
    lesson = "<br>".join(names) or ("Other" if row.lesson is None else escape_html(row.lesson))
    return render_tag(
        "tr", "".join(render_tag("td", cell) for cell in (lesson, bar, quiz, " ".join(exercise_labels)))
    )
