"""A classroom demonstration, rendered as a question card, a player and an answer card."""

import math
import reprlib
from collections.abc import Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field
from functools import cache
from importlib.resources import files
from itertools import islice
from numbers import Real
from string import ascii_uppercase
from typing import Any

from mrlab.course.display.markup import escape_html, render_prose, render_tag
from mrlab.errors import UsageError
from mrlab.trace.run import Run
from mrlab.viz.player import Player
from mrlab.viz.player_model import PlayerModel
from mrlab.viz.theme import THEMES

MAX_CHOICES = 6
MAX_BARS = 8


@dataclass(repr=False)
class Demo:
    """A demonstration, displayed when it is the last expression of a cell.

    `title`, `question`, `surprise` and the other text fields are plain text, in which `backticks` mark code.
    Raises UsageError if a required text is empty, if `runs` or `bars` is malformed, or if `choices` is not
    empty and does not have exactly one true value.
    """

    title: str
    _: KW_ONLY
    question: str
    surprise: str
    # A run; a mapping from display names to a run and its forks; or a list of such mappings.
    runs: Run | Mapping[str, Run] | Sequence[Mapping[str, Run]]
    topic: str = ""
    given: str = ""  # Data or code to show with the question.
    choices: Mapping[str, bool] = field(default_factory=dict)  # Whether each answer is correct.
    moral: str = ""
    bars: Mapping[str, float] = field(default_factory=dict)
    unit: str = ""  # The unit of the values in `bars`.
    view: str | None = None  # `view` and `at` set the player's initial state, as in `run.show`.
    at: str | float | None = None

    def __post_init__(self) -> None:
        for name in ("title", "question", "surprise"):
            if not isinstance(value := getattr(self, name), str) or not value.strip():
                raise UsageError(f"{name} must be a non-empty string, not {value!r}.")
        self._check_choices()
        self._check_bars()
        named_runs = {"original": self.runs} if isinstance(self.runs, Run) else self.runs
        groups: Sequence[Any] = named_runs if isinstance(named_runs, list | tuple) else [named_runs]
        if not all(isinstance(group, Mapping) for group in groups):
            raise UsageError(
                f"runs must be a Run, a dict of runs or a list of dicts, not {reprlib.repr(self.runs)}.",
                hint='Try runs={"healthy": run, "crashed": fork}.',
            )
        runs = [run for group in groups for run in group.values()]
        self.model = PlayerModel(runs, [name for group in groups for name in group], self.at, self.view)
        view_models = iter(self.model.view_models)
        for group in filter(None, groups):  # Durations are compared with the first run of each group.
            first, *forks = islice(view_models, len(group))
            first.original = None
            for fork in forks:
                fork.original = first
        # Timelines open side by side at their last step. Other views start at the first run.
        self.model.is_comparison = len(runs) > 1 and self.model.view == "timeline" and self.at is None

    def _check_choices(self) -> None:
        if not isinstance(self.choices, Mapping) or len(self.choices) > MAX_CHOICES:
            raise UsageError(
                f"choices must map up to {MAX_CHOICES} answers to bools, not {reprlib.repr(self.choices)}.",
                hint='Try choices={"Yes": fork.output == run.output, "No": fork.output != run.output}.',
            )
        true_choices = [choice for choice, is_true in self.choices.items() if is_true]
        if self.choices and len(true_choices) != 1:
            raise UsageError(
                f"choices of {self.title!r} must have exactly one true value, but "
                f"{' and '.join(map(repr, true_choices)) or 'none'} evaluated to true.",
                hint="Change the choices or the run.",
            )

    def _check_bars(self) -> None:
        if not isinstance(self.bars, Mapping) or len(self.bars) > MAX_BARS:
            raise UsageError(
                f"bars must map up to {MAX_BARS} labels to numbers, not {reprlib.repr(self.bars)}.",
                hint='Try bars={"healthy": run.duration}.',
            )
        for name, size in self.bars.items():
            if not isinstance(size, Real) or not 0 <= float(size) < math.inf:
                raise UsageError(f"bars[{name!r}] must be a finite number of at least 0, not {size!r}.")

    @property
    def answer(self) -> str | None:
        """The key of `choices` whose value is true, or None if there are no choices."""
        return next((choice for choice, is_true in self.choices.items() if is_true), None)

    def render_question(self) -> str:
        """Return the question card's HTML, which does not depend on the answer."""
        given = render_tag("pre", escape_html(self.given)) if self.given else ""
        choices = render_tag("div", "".join(map(self._render_choice, self.choices)), "md-choices")
        return render_tag("p", render_prose(self.question), "md-question") + given + choices

    def render_answer(self) -> str:
        """Return the answer card's HTML: the true choice, `surprise`, the bar chart and `moral`."""
        answer = (
            "" if self.answer is None else render_tag("div", self._render_choice(self.answer), "md-answer")
        )
        moral = render_tag("p", render_prose(self.moral), "md-moral") if self.moral else ""
        return (
            answer
            + render_tag("p", render_prose(self.surprise), "md-surprise")
            + self._render_chart()
            + moral
        )

    def _render_choice(self, choice: str) -> str:
        letter = ascii_uppercase[list(self.choices).index(choice)]
        return render_tag(
            "div", render_tag("b", letter) + render_tag("span", render_prose(choice)), "md-choice"
        )

    def _render_chart(self) -> str:
        if not self.bars:
            return ""
        max_size, rows = max(self.bars.values()) or 1, [render_tag("div", escape_html(self.unit), "md-unit")]
        for name, size in self.bars.items():
            bar = f'<i style="--fraction: {size / max_size:.4f}"></i>'
            rows += [
                render_tag("span", render_prose(name)),
                render_tag("div", bar + render_tag("b", format_bar_value(size))),
            ]
        return render_tag("div", "".join(rows), "md-bars")

    def __repr__(self) -> str:
        return f"<Demo {self.title!r}: {self.question}>"

    def _ipython_display_(self) -> None:
        from IPython.display import display

        def display_card(content: str, classes: str, plain_text: str) -> None:
            bundle = {
                "text/html": render_notebook_style() + render_tag("div", content, f"md {classes}"),
                "text/plain": plain_text,
            }
            display(bundle, raw=True)  # type: ignore[no-untyped-call]

        heading = render_tag(
            "div", render_tag("b", render_prose(self.title)) + escape_html(self.topic), "md-heading"
        )
        # notebook.css hides the player while this element is closed.
        player_toggle = render_tag("details", render_tag("summary", "Watch the run"))
        display_card(heading + self.render_question() + player_toggle, "md-question-card", repr(self))
        display(Player(self.model))  # type: ignore[no-untyped-call]
        display_card(
            render_tag("details", render_tag("summary", "Reveal the surprise") + self.render_answer()),
            "md-answer-card",
            "",
        )


def format_bar_value(size: float) -> str:
    """Return `size` as an integer if it is at least 100, and otherwise to three significant digits.

    >>> tuple(map(format_bar_value, [12726, 11.638, 0.004321, 1234.5]))
    ('12,726', '11.6', '0.00432', '1,234')
    """
    return f"{size:,.0f}" if size >= 100 else f"{size:.3g}"


@cache
def read_asset(name: str) -> str:
    """Return the text of the file `name` in this package's static directory."""
    return (files(__package__) / "static" / name).read_text("utf-8")


def format_theme_css(light: str, dark: str) -> str:
    """Return CSS that defines the player's theme variables under the selectors `light` and `dark`."""
    return "".join(
        f"{selector}{{{''.join(f'--{name}:{colour};' for name, colour in THEMES[theme].items())}}}"
        for selector, theme in ((light, "light"), (dark, "dark"))
    )


def render_notebook_style() -> str:
    """Return the style element for the cards in a notebook."""
    themes = format_theme_css(".md", '[data-jp-theme-light="false"] .md,.vscode-dark .md')
    return render_tag("style", themes + read_asset("cards.css") + read_asset("notebook.css"))
