"""Render the time and memory of sort-based and hash-based counting, by number of distinct keys."""

from itertools import groupby

from mrlab.formatting import format_count, format_duration
from mrlab.trace.reports.unix import CountingReport, CountingTrial
from mrlab.viz.html import (
    BLUE,
    ORANGE,
    RED,
    Content,
    render_bar,
    render_highlight,
    render_panel,
    render_table,
    render_tag,
)

COLORS = {"hash table": ORANGE, "sort": BLUE}


def render_counting_report(report: CountingReport) -> str:
    """Return an HTML table with one row per key count in `report`."""
    max_seconds = max((trial.seconds for trial in report.trials), default=1)
    rows = []
    for keys, group in groupby(report.trials, lambda trial: trial.keys):
        trials = list(group)
        rows.append(
            [
                render_tag("b", f"{keys:,}"),
                [render_tag("div", trial.method) for trial in trials],
                [_render_time(trial, max_seconds) for trial in trials],
                [_render_memory(trial, report.limit_mb) for trial in trials],
            ]
        )
    sort = "this machine's sort | uniq -c" if report.real_tools else "a Python emulation of sort | uniq -c"
    return render_panel(
        f"Counting {format_count(report.lines, 'line')} in {report.limit_mb} MB",
        f"a Python dictionary against {sort} · separate processes · wall clock",
        render_table(
            ["distinct keys", "method", "time", f"peak memory, of {report.limit_mb} MB"],
            ["110px", "90px", "1fr", "1fr"],
            rows,
        ),
    )


def _render_time(trial: CountingTrial, max_seconds: float) -> Content:
    if not trial.finished:
        return render_tag(
            "div", render_highlight(f"✕ out of memory after {format_duration(round(trial.seconds, 2))}")
        )
    return _render_labeled_bar(
        trial.seconds / max_seconds, format_duration(round(trial.seconds, 2)), COLORS[trial.method]
    )


def _render_memory(trial: CountingTrial, limit_mb: int) -> Content:
    if not trial.finished and trial.peak_mb < limit_mb:
        return render_tag("div", render_highlight(f"✕ at {trial.peak_mb:.0f} MB, it needed more"))
    color = COLORS[trial.method] if trial.finished else RED
    return _render_labeled_bar(min(1, trial.peak_mb / limit_mb), f"{trial.peak_mb:.0f} MB", color)


def _render_labeled_bar(fraction: float, label: str, color: str) -> Content:
    style = "display: grid; grid-template-columns: 1fr 56px; gap: 8px; align-items: center"
    return render_tag("div", [render_bar(0, fraction, color), render_tag("div", label)], style)
