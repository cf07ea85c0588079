"""Build escaped HTML, and display it in a notebook."""

import re
from functools import cache
from importlib.resources import files
from typing import Any

from markupsafe import escape

from mrlab.viz.html import escape_text
from mrlab.viz.theme import THEMES

COLORS = ("card", "well", "line", "text", "muted", "accent", "good", "warn", "warn-soft", "bad", "bad-soft")


def render_tag(name: str, content: str = "", classes: str = "") -> str:
    """Return the element `name` with CSS `classes`. `content` must be escaped already."""
    return f'<{name} class="{classes}">{content}</{name}>' if classes else f"<{name}>{content}</{name}>"


def escape_html(text: object) -> str:
    """Return a plain `str`, because `Markup` would escape the HTML that callers concatenate with it."""
    return str(escape_text(text))


def render_prose(text: str) -> str:
    """Escape `text`, and render its backticked spans as code.

    >>> render_prose("Is `a < b`?")
    'Is <code>a &lt; b</code>?'
    """
    return re.sub(r"`([^`]+)`", r"<code>\1</code>", escape_html(text))


def render_code(source: str) -> str:
    return render_tag("pre", escape(source))


def render_details(summary: str, content: str) -> str:
    return render_tag("details", render_tag("summary", escape_html(summary)) + content)


@cache
def render_stylesheet() -> str:
    light, dark = ("".join(f"--mc-{name}:{THEMES[theme][name]};" for name in COLORS) for theme in THEMES)
    dark_selector = '[data-jp-theme-light="false"] .mc,.vscode-dark .mc'
    rules = " ".join(files(__package__).joinpath("course.css").read_text(encoding="utf-8").split())
    dark_page = f"@media (prefers-color-scheme:dark){{.mc-page.mc,.mc-page .mc{{{dark}}}}}"
    return f"<style>.mc{{{light}}}{dark_selector}{{{dark}}}{dark_page}{rules}</style>"


def apply_stylesheet(content: str, classes: str = "") -> str:
    return render_stylesheet() + render_tag("div", content, f"mc {classes}".strip())


def display_with_fallback(static_html: str, plain_text: str, widget: Any = None) -> Any:
    """Display `static_html` (or `plain_text`), then `widget`. Returns a handle that updates the former.

    A widget needs a running kernel, so the stylesheet shows the static version when there is none.
    """
    from IPython.display import display

    handle = display({"text/html": static_html, "text/plain": plain_text}, raw=True, display_id=True)  # type: ignore[no-untyped-call]
    if widget is not None:
        widget.add_class("mc").add_class("mc-live")
        display({**widget._repr_mimebundle_(), "text/plain": ""}, raw=True)  # type: ignore[no-untyped-call]
    return handle
