"""A quiz in ipywidgets. Each answer is graded in Python, and stored immediately."""

from collections.abc import Callable
from contextlib import suppress
from typing import Any

import ipywidgets as widgets

from mrlab.course.display.feedback import create_player_buttons, render_check_mark
from mrlab.course.display.markup import (
    apply_stylesheet,
    display_with_fallback,
    escape_html,
    render_code,
    render_prose,
    render_tag,
)
from mrlab.course.progress_file import ProgressFile
from mrlab.course.questions import AnswerResult, Choice, InvalidAnswerError, Order, Predict, Question, Quiz


class QuizView:
    def __init__(self, quiz: Quiz, seed: int) -> None:
        self.quiz, file = quiz, ProgressFile()
        stored = file.read_progress()["questions"]
        self.heading, self.errors = widgets.HTML(), file.errors
        self.questions = [
            QuestionView(self, number, question, stored.get(f"{quiz.name}/{question.name}", {"seed": seed}))
            for number, question in enumerate(quiz.questions, 1)
        ]
        self.widget = widgets.VBox([self.heading, *(view.widget for view in self.questions)])
        self.widget.add_class("mc-box")
        self.refresh_heading()

    def refresh_heading(self) -> None:
        right = sum(view.is_correct for view in self.questions)
        score = render_tag("span", f"{right} of {len(self.questions)} right", "mc-quiet")
        errors = "".join(render_tag("p", escape_html(text), "mc-error") for text in self.errors)
        self.heading.value = (
            render_tag("div", f"Quiz: {escape_html(self.quiz.title)} &nbsp; {score}", "mc-title") + errors
        )

    def __repr__(self) -> str:
        return self.quiz.format_text({view.question.name: view.seed for view in self.questions})

    def _ipython_display_(self) -> None:
        static_html = render_tag("div", f"Quiz: {escape_html(self.quiz.title)}", "mc-title")
        static_html += render_tag("div", "Run this cell to answer it.", "mc-quiet")
        for view in self.questions:
            options = "".join(
                render_tag("li", render_prose(option)) for option in view.question.get_options()
            )
            static_html += view.prompt.value + (options and render_tag("ul", options))
        display_with_fallback(
            apply_stylesheet(static_html, "mc-box mc-replaced mc-followed"), repr(self), self.widget
        )


class QuestionView:
    def __init__(self, quiz_view: QuizView, number: int, question: Question, stored: dict[str, Any]) -> None:
        self.quiz_view, self.number, self.question = quiz_view, number, question
        self.seed, self.is_correct = stored["seed"], False
        self.prompt, self.result_label, self.player_area = widgets.HTML(), widgets.HTML(), widgets.VBox()
        self.field = _create_answer_field(question, stored.get("answer"))
        self.check_button = _create_button("Check", self.submit_answer, button_style="primary")
        buttons = [self.check_button]
        if isinstance(question, Predict):
            buttons.append(_create_button("Try other data", self.generate_new_data))
        rows = [self.prompt, self.field, widgets.HBox(buttons)]
        if isinstance(self.field, widgets.Text):
            rows = [self.prompt, widgets.HBox([self.field, *buttons])]
            self.field.on_msg(self.handle_enter)
        self.widget = widgets.VBox([*rows, self.result_label, self.player_area]).add_class("mc-question")
        self.show_prompt()
        if "answer" in stored:
            with suppress(InvalidAnswerError):  # The question has changed since it was answered.
                self.show_result(question.grade_answer(stored["answer"], self.seed))

    def show_prompt(self) -> None:
        question = self.question
        is_multiple_choice = isinstance(question, Choice) and not isinstance(question.right, str)
        instructions = (
            " " + render_tag("span", "Tick all that are true.", "mc-quiet") if is_multiple_choice else ""
        )
        source = question.generate_code(self.seed)
        self.prompt.value = render_tag(
            "p", f"<b>{self.number}.</b> {render_prose(question.prompt)}{instructions}"
        )
        self.prompt.value += source and render_code(source)

    def handle_enter(self, field: Any, message: dict[str, Any], buffers: object) -> None:
        if message.get("event") == "submit" and not field.disabled:
            self.submit_answer()

    def submit_answer(self) -> None:
        try:
            result = self.question.grade_answer(self.field.answer(), self.seed)
        except InvalidAnswerError as error:
            self.result_label.value = render_tag("p", escape_html(error), "mc-quiet")
            return
        key = f"{self.quiz_view.quiz.name}/{self.question.name}"
        self.quiz_view.errors = ProgressFile().record_answer(
            key, self.field.answer(), self.seed, result.is_correct
        )
        self.show_result(result)
        self.quiz_view.refresh_heading()

    def show_result(self, result: AnswerResult) -> None:
        self.is_correct = result.is_correct
        # The run reveals the answer, so another attempt needs new data.
        self.check_button.disabled = self.field.disabled = result.run is not None
        prefix = render_check_mark(result.is_correct, "Right." if result.is_correct else "Not quite.")
        self.result_label.value = render_tag("p", f"{prefix} {render_prose(result.explanation)}")
        self.player_area.children = [create_player_buttons([result.run])] if result.run else []

    def generate_new_data(self) -> None:
        self.seed += 1
        self.check_button.disabled = self.field.disabled = False
        self.field.value, self.result_label.value, self.player_area.children = "", "", []
        self.show_prompt()


def _create_button(label: str, action: Callable[[], None], **options: Any) -> Any:
    button = widgets.Button(description=label, **options)
    button.on_click(lambda _: action())
    return button


def _create_answer_field(question: Question, stored_answer: Any) -> Any:
    """Return an input widget, initialized to `stored_answer`, whose `answer()` returns the value to store."""
    options = question.get_options()
    if isinstance(question, Order):
        return _create_order_field(
            stored_answer
            if isinstance(stored_answer, list) and sorted(map(str, stored_answer)) == sorted(options)
            else options
        )
    labels = [option.replace("`", "") for option in options]
    if not isinstance(question, Choice):
        field = widgets.Text(
            stored_answer if isinstance(stored_answer, str) else "", placeholder="Your answer"
        )
        field.answer = lambda: field.value
    elif isinstance(question.right, str):
        pairs = list(zip(labels, options, strict=True))
        field = widgets.RadioButtons(options=pairs, value=stored_answer if stored_answer in options else None)
        field.answer = lambda: field.value
    else:
        checked = [isinstance(stored_answer, list) and option in stored_answer for option in options]
        boxes = [
            widgets.Checkbox(t, description=s, indent=False) for t, s in zip(checked, labels, strict=True)
        ]
        field = widgets.VBox(boxes)
        field.answer = lambda: [option for option, box in zip(options, boxes, strict=True) if box.value]
    return field


def _create_order_field(initial_order: list[str]) -> Any:
    steps, labels = list(initial_order), [widgets.HTML(render_prose(step)) for step in initial_order]

    def make_swap_handler(upper: int) -> Callable[[], None]:
        def swap_steps() -> None:
            steps[upper], steps[upper + 1] = steps[upper + 1], steps[upper]
            for label, step in zip(labels, steps, strict=True):
                label.value = render_prose(step)

        return swap_steps

    rows = []
    for index, label in enumerate(labels):
        up = _create_button("↑", make_swap_handler(index - 1), tooltip="Move up", disabled=index == 0)
        down = _create_button(
            "↓", make_swap_handler(index), tooltip="Move down", disabled=index == len(steps) - 1
        )
        rows.append(widgets.HBox([up, down, label], layout={"align_items": "center"}))
    field = widgets.VBox(rows)
    field.answer = lambda: list(steps)
    return field
