"""Script-free HTML components (panels, tables and bars) that use JupyterLab's theme colors.

Every string is escaped unless it is `Markup`. Styles are inline, so they also apply in an untrusted notebook.
"""

from collections.abc import Iterable, Sequence

from markupsafe import Markup, escape

from mrlab.viz.formatting import escape_unprintable, truncate_text

TEXT_COLOR = "var(--jp-content-font-color1, #1a2230)"
MUTED_COLOR = "var(--jp-content-font-color2, #566173)"
CARD_COLOR = "var(--jp-layout-color2, #eef1f5)"
BORDER_COLOR = "var(--jp-border-color2, #cdd4de)"
# These are legible in both the light and the dark theme.
BLUE, ORANGE, GREEN, RED = "#3b7ddd", "#d9730d", "#1d9a6c", "#e0484f"
MONOSPACE_STYLE = "font-family: var(--jp-code-font-family, monospace); font-size: 12.5px; white-space: pre"
NO_MATH_CLASSES = "tex2jax_ignore mathjax_ignore"  # stops MathJax from typesetting text between dollar signs


type Content = str | Iterable["Content"]


def escape_text(text: object) -> Markup:
    """Escape `text`, and put each dollar sign in its own element so that Jupyter does not typeset math.

    >>> escape_text("<$1")
    Markup('&lt;<span>$</span>1')
    """
    return escape(str(text)).replace("$", Markup("<span>$</span>"))


def join_content(content: Content) -> Markup:
    """Return the nested strings of `content`, escaped and concatenated."""
    if isinstance(content, str):
        return escape(content)
    return Markup().join(map(join_content, content))


def render_tag(name: str, content: Content = "", style: str = "") -> Markup:
    """Return the element `name` with `content` and the inline `style`.

    >>> render_tag("b", "<i>")
    Markup('<b>&lt;i&gt;</b>')
    """
    attributes = f' style="{escape(style)}"' if style else ""
    return Markup(f"<{name}{attributes}>{join_content(content)}</{name}>")


def render_muted(content: Content) -> Markup:
    """Return `content` as a block of secondary text."""
    return render_tag("div", content, f"color: {MUTED_COLOR}; font-size: 12.5px")


def render_highlight(content: Content, color: str = RED) -> Markup:
    """Return `content` in bold `color`, mixed with the text color for contrast in both themes."""
    return render_tag("b", content, f"color: {color}; color: color-mix(in srgb, {color} 78%, {TEXT_COLOR})")


def render_lines(lines: Iterable[str]) -> Markup:
    """Return `lines` as a monospace block, each one truncated."""
    text = "\n".join(truncate_text(escape_unprintable(line[:400].replace("\t", "⇥")), 300) for line in lines)
    return render_tag(
        "div", text, f"{MONOSPACE_STYLE}; overflow: hidden; text-overflow: ellipsis; line-height: 1.4"
    )


def render_bar(start: float, end: float, color: str = BLUE) -> Markup:
    """Return a bar in `color` from `start` to `end`, which are fractions of the track's length."""
    position_style = (
        f"margin-left: {min(start, 0.985):.1%}; width: {max(end - start, 0.015) if end else 0:.1%}"
    )
    filled = render_tag("div", "", f"{position_style}; height: 9px; border-radius: 3px; background: {color}")
    return render_tag(
        "div", filled, f"background: {CARD_COLOR}; border-radius: 3px; margin: 3px 0; overflow: hidden"
    )


def render_table(headings: Sequence[str], widths: Sequence[str], rows: Iterable[Sequence[Content]]) -> Markup:
    """Return a CSS grid of `rows` under `headings`. `widths` has one track size per column."""

    def render_row(cells: Iterable[Content], border_style: str) -> Markup:
        columns = " ".join(widths)
        style = f"display: grid; grid-template-columns: {columns}; gap: 16px; padding: 7px 0; {border_style}"
        return render_tag("div", (render_tag("div", cell, "min-width: 0") for cell in cells), style)

    return join_content(
        [
            render_row(map(render_muted, headings), ""),
            *(render_row(cells, f"border-top: 1px solid {BORDER_COLOR}") for cells in rows),
        ]
    )


def render_panel(title: Content, subtitle: str, *body: Content) -> Markup:
    """Return `body` in a bordered box under `title` and `subtitle`."""
    style = f"color: {TEXT_COLOR}; border: 1px solid {BORDER_COLOR}; border-radius: 8px; "
    style += "padding: 12px 16px; max-width: 980px"
    heading = render_tag("div", title, "font-weight: 600; font-size: 15px")
    box = render_tag(
        "div", [heading, render_muted(subtitle), *body], f"{style}; font-size: 13.5px; line-height: 1.45"
    )
    return Markup(f'<div class="{NO_MATH_CLASSES}" style="overflow-wrap: anywhere">{box}</div>')
