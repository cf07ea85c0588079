"""Render a store's versions, and a monitor's verdict on a new version."""

from collections.abc import Sequence
from typing import Any

from mrlab.formatting import format_count
from mrlab.trace.reports.serving import StoreReport, VerdictReport
from mrlab.viz.formatting import format_repr
from mrlab.viz.html import (
    BLUE,
    BORDER_COLOR,
    GREEN,
    RED,
    Content,
    render_bar,
    render_highlight,
    render_lines,
    render_muted,
    render_panel,
    render_table,
    render_tag,
)

MAX_EVENTS = 6


def render_store(store: StoreReport) -> str:
    """Return HTML with a card per version of `store`, and its latest events."""
    key_counts, served, history = store.key_counts, store.served_versions, store.history
    cards = [_render_version(version, key_counts[version], served) for version in sorted(key_counts)]
    return render_panel(
        f"The store “{store.name}”",
        f"serving version {served[-1]}" if served else "serving nothing yet",
        render_tag("div", cards, "display: flex; flex-wrap: wrap; gap: 10px; margin: 10px 0"),
        [render_muted("latest events"), [render_tag("div", event) for event in history[-MAX_EVENTS:]]]
        if history
        else "",
    )


def _render_version(version: int, key_count: int, served: Sequence[int]) -> Content:
    border, role = f"2px dashed {BORDER_COLOR}", render_muted("on disk, not served")
    if served and version == served[-1]:
        border, role = f"2px solid {GREEN}", render_highlight("▶ served to readers", GREEN)
    elif version in served:
        border, role = f"2px solid {BORDER_COLOR}", render_muted("retained for rollback")
    lines = [render_tag("b", f"version-{version}"), render_tag("div", format_count(key_count, "key")), role]
    return render_tag(
        "div", lines, f"border: {border}; border-radius: 8px; padding: 8px 14px; min-width: 130px"
    )


def render_verdict(verdict: VerdictReport) -> str:
    """Return HTML with a row per check of `verdict`, and example differences."""
    rows: list[list[Content]] = []
    for check in verdict.checks:
        rule = "no limit" if check.limit is None else f"limit {check.limit:.0%}"
        gauge = render_bar(0, min(1, check.fraction), BLUE if check.passed else RED)
        rows.append(
            [
                check.name,
                gauge,
                check.description,
                f"✓ {rule}" if check.passed else render_highlight(f"✕ {rule}"),
            ]
        )
    examples = [
        f"{kind:8} {format_repr(key, 30)}: {_format_values(old)} → {_format_values(new)}"
        for kind, key, old, new in verdict.examples
    ]
    (old, new), (before, after) = verdict.key_counts, verdict.totals
    return render_panel(
        render_highlight("✓ This release may go out", GREEN)
        if verdict.passed
        else render_highlight("✕ Hold this release back"),
        f"keys: {old:,} → {new:,} · total of the values: {before:,.10g} → {after:,.10g}",
        render_table(["check", "", "", ""], ["64px", "1fr", "3fr", "90px"], rows),
        [render_muted("for example"), render_lines(examples)] if examples else "",
    )


def _format_values(values: Sequence[Any]) -> str:
    return ", ".join(format_repr(value, 40) for value in values) or "nothing"
