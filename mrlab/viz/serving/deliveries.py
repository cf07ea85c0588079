"""Chart the row counts that a concurrent reader observed while jobs wrote their results."""

from base64 import b64encode
from itertools import pairwise

from markupsafe import Markup

from mrlab.formatting import format_count, format_duration
from mrlab.trace.reports.serving import DeliveryComparisonReport, DeliveryReport
from mrlab.viz.html import (
    BLUE,
    ORANGE,
    Content,
    render_highlight,
    render_muted,
    render_panel,
    render_table,
    render_tag,
)
from mrlab.viz.steps import sample_evenly

WIDTH, HEIGHT, LEFT, BOTTOM, TOP = 400, 104, 48, 18, 8
GRAY = "#8791a0"  # an <img> cannot use the page's CSS variables; this is visible in both themes
MAX_POINTS = 300


def render_deliveries(report: DeliveryComparisonReport) -> str:
    """Return an HTML table with one row per delivery in `report`, charted on shared axes."""
    deliveries = report.deliveries
    duration = max(delivery.polls[-1].time + delivery.polls[-1].wait for delivery in deliveries)
    max_rows = max(1, *(delivery.row_count for delivery in deliveries))
    rows = [
        [
            _render_outcome(delivery),
            _render_chart(delivery, duration, max_rows),
            _render_reader_summary(delivery),
        ]
        for delivery in deliveries
    ]
    return render_panel(
        "One job, as its reader saw it",
        "a separate process polled the row count every few milliseconds · wall clock",
        render_table(["the job", "rows visible to the reader", "the reader"], ["1fr", "1.8fr", "1fr"], rows),
    )


def _render_outcome(delivery: DeliveryReport) -> Content:
    elapsed, rows = format_duration(round(delivery.seconds, 2)), format_count(delivery.row_count, "row")
    if delivery.failed:
        result = render_highlight(f"✕ left {rows} behind") if delivery.row_count else "✓ left nothing behind"
    else:
        duplicates = format_count(delivery.duplicate_count, "duplicate")
        result = (
            render_highlight(f"✕ {rows}, with {duplicates}")
            if delivery.duplicate_count
            else f"✓ {rows}, no duplicates"
        )
    outcome = f"{'failed after' if delivery.failed else 'took'} {elapsed}"
    return [render_tag("b", delivery.name), render_tag("div", outcome), render_tag("div", result)]


def _render_reader_summary(delivery: DeliveryReport) -> Content:
    partial = f"✕ {delivery.partial_poll_count:,} showed part of a result"
    return [
        render_tag("div", f"got {format_count(len(delivery.polls), 'response')}"),
        render_tag(
            "div",
            render_highlight(partial) if delivery.partial_poll_count else "✓ none showed part of a result",
        ),
        render_tag("div", f"longest wait: {delivery.longest_wait * 1000:,.1f} ms"),
        render_muted([render_highlight("▬ ", ORANGE), "blocked for over 10 ms"])
        if delivery.longest_wait > 0.01
        else "",
    ]


def _render_chart(delivery: DeliveryReport, duration: float, max_rows: int) -> Markup:
    baseline = HEIGHT - BOTTOM

    def format_x(time: float) -> str:
        return f"{LEFT + (WIDTH - LEFT - 4) * time / duration:.1f}"

    def format_y(rows: int) -> str:
        return f"{baseline - (baseline - TOP) * rows / max_rows:.1f}"

    def render_label(label_x: float, label_y: float, text: str, anchor: str = "end") -> str:
        return f'<text x="{label_x}" y="{label_y}" text-anchor="{anchor}" fill="{GRAY}">{text}</text>'

    polls = delivery.polls
    changes = [
        *(current for previous, current in pairwise(polls) if current.rows != previous.rows),
        polls[-1],
    ]
    steps = "".join(
        f"H{format_x(poll.time + poll.wait)}V{format_y(poll.rows)}"
        for poll in sample_evenly(changes, MAX_POINTS)
    )
    waits = "".join(
        f"M{format_x(a.time)} {baseline + 4}H{format_x(a.time + a.wait)}" for a in polls if a.wait > 0.01
    )
    svg = (
        f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {WIDTH} {HEIGHT}" font-family="sans-serif" '
        f'font-size="11"><path d="M{LEFT} {TOP}V{baseline}H{WIDTH}" fill="none" stroke="{GRAY}"/>'
        f'<path d="{waits}" stroke="{ORANGE}" stroke-width="4"/>'
        f'<path d="M{LEFT} {baseline}{steps}" fill="none" stroke="{BLUE}" stroke-width="2"/>'
        f"{render_label(LEFT - 5, TOP + 4, f'{max_rows:,}')}{render_label(LEFT - 5, baseline + 3, '0')}"
        f"{render_label(WIDTH, HEIGHT - 1, format_duration(round(duration, 2)))}"
        f"{render_label(LEFT, HEIGHT - 1, '0 s', 'start')}</svg>"
    )
    source = f"data:image/svg+xml;base64,{b64encode(svg.encode()).decode()}"
    alt_text = f"The reader observed {len({poll.rows for poll in polls})} distinct row counts."
    return Markup(f'<img style="width: 100%" alt="{alt_text}" src="{source}">')
