"""Render each demonstration as four slides in a self-contained HTML file, and render the index page."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

from markupsafe import escape
from pygments import highlight
from pygments.formatters import HtmlFormatter
from pygments.lexers import PythonLexer

from mrlab.course.display.markup import escape_html, render_prose, render_tag
from mrlab.demos.demo import Demo, format_theme_css, read_asset
from mrlab.viz.page import render_embedded_player

INDEX_FILE_NAME = "index.html"
# Identifies an exported page, which a later export may overwrite.
PAGE_HEADER = (
    '<!doctype html>\n<html lang="en">\n<meta charset="utf-8">\n<meta name="generator" content="mrlab demos">'
)

PAGE_TEMPLATE = """{header}
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>{title}</title>
<style>{style}</style>
<body class="md">
{body}
<script type="module">{script}</script>
"""


@dataclass(frozen=True)
class Deck:
    """The rendered parts of a demonstration. All are strings, so the kernel can send them as JSON."""

    title: str
    topic: str
    question_html: str
    player: str
    answer_html: str
    code: str

    @classmethod
    def from_demo(cls, demo: Demo, cell: str) -> Deck:
        """Return the deck of `demo`, with the source in `cell` that precedes the `Demo(` call."""
        # Omit the call, whose arguments the other slides show.
        code = re.split(r"(?m)^.*\bDemo\(", cell)[0].strip().replace("\n\n\n", "\n\n")
        return cls(
            demo.title,
            str(demo.topic),
            demo.render_question(),
            render_embedded_player(demo.model),
            demo.render_answer(),
            code,
        )

    def get_file_name(self, number: int) -> str:
        """Return the page's file name: `number` followed by a slug of the title."""
        words = re.findall("[a-z0-9]+", self.title.lower())
        return "-".join([f"{number:02}", *words])[:60].rstrip("-") + ".html"


def render_pages(decks: list[Deck], notebook: str) -> Iterator[tuple[str, str]]:
    """Yield the file name and HTML of each of `decks`, and then of the index, labelled `notebook`.

    The index comes last, so that it never links to a page that has not been written.
    """
    names = [deck.get_file_name(number) for number, deck in enumerate(decks, 1)]
    for number, deck in enumerate(decks):
        previous, following = names[number - 1 : number], names[number + 1 : number + 2]
        position = f"{number + 1} of {len(decks)}"
        yield names[number], _render_page(deck.title, _render_slides(deck, position, previous, following))
    yield INDEX_FILE_NAME, _render_page("Classroom demos", _render_index(decks, names, notebook))


def _render_page(title: str, body: str) -> str:
    style = (
        format_theme_css("body", 'body[data-jp-theme-light="false"]')
        + read_asset("cards.css")
        + read_asset("slides.css")
    )
    return PAGE_TEMPLATE.format(
        header=PAGE_HEADER, title=escape(title), style=style, body=body, script=read_asset("slides.js")
    )


def _render_link(url: str, label: str, key: str) -> str:
    return f'<a href="{url}" data-key="{key}" title="Key {key.upper()}">{label}</a>'


def _render_adjacent_link(names: list[str], label: str, key: str) -> str:
    return _render_link(names[0], label, key) if names else render_tag("span", label)


def _render_slides(deck: Deck, position: str, previous: list[str], following: list[str]) -> str:
    subtitle = " · ".join(filter(None, [deck.topic, position]))
    heading = render_tag(
        "h1", render_tag("b", render_prose(deck.title)) + escape_html(subtitle), "md-heading"
    )
    slides = {
        "question": heading + deck.question_html,
        "run": deck.player,
        "surprise": heading + deck.answer_html,
    }
    if deck.code:
        slides["code"] = render_tag("pre", highlight(deck.code, PythonLexer(), HtmlFormatter(nowrap=True)))
    tabs = "".join(_render_link(f"#{name}", name.title(), name[0]) for name in slides)
    page_links = _render_adjacent_link(previous, "← Previous", "p") + _render_adjacent_link(
        following, "Next →", "n"
    )
    sections = "".join(f'<section id="{name}">{content}</section>' for name, content in slides.items())
    return render_tag("main", sections) + render_tag(
        "nav",
        render_tag("div", _render_link(INDEX_FILE_NAME, "Index", "i"))
        + render_tag("div", tabs, "md-tabs")
        + render_tag("div", page_links),
    )


def _render_index(decks: list[Deck], names: list[str], notebook: str) -> str:
    entries = "".join(
        f'<li><a href="{name}"><b>{render_prose(deck.title)}</b>'
        f"<span>{escape_html(deck.topic)}</span></a></li>"
        for deck, name in zip(decks, names, strict=True)
    )
    heading = render_tag("h1", render_tag("b", "Classroom demos") + escape_html(notebook), "md-heading")
    key_help = (
        "PageDown and PageUp turn the slides, → and ← step through a run, and T switches light and dark."
    )
    return render_tag("main", heading + render_tag("ol", entries) + render_tag("p", key_help), "md-index")
