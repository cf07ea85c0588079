"""Feedback as HTML, for a notebook and for a graded submission's page."""

from typing import Any

from markupsafe import escape

from mrlab.course.comparing import find_unmatched_indexes
from mrlab.course.display.markup import (
    apply_stylesheet,
    display_with_fallback,
    escape_html,
    render_code,
    render_details,
    render_prose,
    render_tag,
)
from mrlab.course.feedback import (
    FAILED,
    MAX_DISPLAYED_CHARACTERS,
    PASSED,
    Feedback,
    LabeledResult,
    format_value,
)
from mrlab.trace.run import Run

STATUS_STYLES = {PASSED: ("✓", "mc-good"), FAILED: ("✗", "mc-bad")}
ASPECTS = {
    "result": "right in a plain run",
    "robustness": "right however it is run",
    "budget": "right on a budget",
}
MAX_DISPLAYED_RECORDS = 10


def show_feedback(feedback: Feedback) -> None:
    """Display `feedback` in a notebook, with a player button for each of its runs."""
    runs = [side.run for side in feedback.sides if side.run] or [run for run in [feedback.run] if run]
    classes = get_box_classes(feedback) + " mc-followed" * bool(runs)
    display_with_fallback(
        apply_stylesheet(render_feedback(feedback), classes),
        str(feedback),
        create_player_buttons(runs) if runs else None,
    )


def create_player_buttons(runs: list[Run]) -> Any:
    """Return a widget with a button for each of `runs`, which opens the player on that run."""
    import ipywidgets as widgets
    from IPython.display import display

    player_area = widgets.Output()

    def create_button(label: str, run: Run) -> Any:
        def show_player(_: object) -> None:
            player_area.clear_output()
            with player_area:
                display(run)  # type: ignore[no-untyped-call]

        button = widgets.Button(description=label, icon="play")
        button.on_click(show_player)
        return button

    labels = ["Watch this run"] if len(runs) == 1 else ["Watch the left run", "Watch the right run"]
    return widgets.VBox(
        [widgets.HBox(list(map(create_button, labels, runs, strict=True))), player_area],
        layout={"max_width": "none"},
    )


def get_box_classes(feedback: Feedback) -> str:
    return f"mc-box {STATUS_STYLES.get(feedback.status, ('', ''))[1]}"


def render_feedback(feedback: Feedback) -> str:
    """Return `feedback` as an HTML fragment."""
    sign = STATUS_STYLES.get(feedback.status, ("○", ""))[0]
    name = f" {render_tag('code', escape_html(feedback.mistake))}" if feedback.mistake else ""
    html = render_tag("div", f"{sign} {escape_html(feedback.heading)}{name}", "mc-title")
    if feedback.earned.get("result"):
        html += render_tag(
            "div",
            "".join(render_check_mark(is_earned, ASPECTS[a]) for a, is_earned in feedback.earned.items()),
            "mc-aspects",
        )
    html += "".join(render_tag("p", render_prose(label)) for label in (feedback.summary, *feedback.notes))
    if feedback.input is not None:
        html += render_tag("div", "The smallest input found that shows it", "mc-quiet") + render_code(
            format_value(feedback.input)
        )
    sides = [
        render_tag("div", escape_html(side.label), "mc-quiet") + _render_result(side, other)
        for side, other in zip(feedback.sides, reversed(feedback.sides), strict=True)
    ]
    html += render_tag("div", "".join(sides), "mc-sides" * (not any(side.error for side in feedback.sides)))
    if feedback.printed:
        html += render_details(
            "What your code printed", render_code(feedback.printed[:MAX_DISPLAYED_CHARACTERS])
        )
    if feedback.code and not feedback.passed:
        html += render_details("Code that makes this run", render_code(feedback.code))
    hints = ""
    for number, hint in reversed(list(enumerate(feedback.hints, 1))):  # nested, to open in order
        hints = render_details(
            f"Hint {number} of {len(feedback.hints)}", render_tag("p", render_prose(hint)) + hints
        )
    return html + hints


def render_check_mark(is_correct: bool, label: str) -> str:
    return render_tag(
        "span",
        f"{'✓' if is_correct else '✗'}&nbsp;{escape_html(label)}",
        "mc-right" if is_correct else "mc-wrong",
    )


def _render_result(side: LabeledResult, other: LabeledResult) -> str:
    """Render one record per line. Records that `other` lacks are highlighted, and truncated last."""
    records, others = (list(r.items()) if isinstance(r, dict) else r for r in (side.result, other.result))
    if side.error or not isinstance(records, list):
        return render_code(side.error or format_value(records))
    texts = [f"{r[0]!r}: {r[1]!r}" if isinstance(side.result, dict) else repr(r) for r in records]
    unmatched_indexes = find_unmatched_indexes(records, others) if isinstance(others, list) else set()
    shown_indexes = sorted(
        sorted(range(len(records)), key=lambda index: index not in unmatched_indexes)[:MAX_DISPLAYED_RECORDS]
    )
    lines = [(index in unmatched_indexes, escape(texts[index][:200])) for index in shown_indexes]
    marked = [
        render_tag("mark", f"≠ {line}") if is_unmatched else f"  {line}" for is_unmatched, line in lines
    ]
    omitted_count = len(records) - len(shown_indexes)
    return render_tag(
        "pre", "\n".join([*marked, *[f"  and {omitted_count:,} more"] * bool(omitted_count)]) or "nothing"
    )
