"""Render each stage of a pipeline: its output lines, their size and their timing."""

from mrlab.formatting import format_count, format_size
from mrlab.trace.reports.unix import LogCheckReport, PipelineReport, StageReport
from mrlab.viz.formatting import escape_unprintable
from mrlab.viz.html import (
    BLUE,
    MONOSPACE_STYLE,
    ORANGE,
    Content,
    render_bar,
    render_highlight,
    render_lines,
    render_muted,
    render_panel,
    render_table,
    render_tag,
)

PREVIEW_LINES, MAX_LINES = 5, 200  # lines


def render_pipeline(pipeline: PipelineReport) -> str:
    """Return an HTML table with one row per stage of `pipeline`."""
    tools = "this machine's own tools" if pipeline.real_tools else "Python emulations of the Unix tools"
    duration = (
        max((stage.output_interval[1] for stage in pipeline.stages if stage.output_interval), default=0) or 1
    )
    rows = [
        [_render_command(number, stage), _render_output(stage), _render_timing(stage, duration)]
        for number, stage in enumerate(pipeline.stages)
    ]
    return render_panel(
        "The pipeline's output after each stage",
        f"{format_count(len(rows) - 1, 'program')} · {tools} · wall clock",
        render_table(
            ["stage", "what it printed", "when it was printing"],
            ["minmax(0, 3fr)", "minmax(0, 7fr)", "minmax(0, 2fr)"],
            rows,
        ),
        _render_malformed_lines(pipeline.log_check) if pipeline.log_check else "",
    )


def render_log_check(check: LogCheckReport) -> str:
    """Return HTML with the count and examples of the malformed lines in `check`."""
    return render_panel(
        "The log's lines",
        "checked against the common and the combined log format",
        _render_malformed_lines(check),
    )


def _render_command(number: int, stage: StageReport) -> Content:
    name = escape_unprintable(" ".join(stage.command.splitlines()))
    style = f"{MONOSPACE_STYLE}; white-space: pre-wrap; overflow-wrap: anywhere; font-weight: 600"
    amount = f"{format_count(stage.line_count, 'line')} · {format_size(stage.byte_count)}"
    return [
        render_tag("div", [render_highlight("| ", BLUE), name] if number else name, style),
        render_muted(f"{amount}, and then its pipe was closed" if stage.cut_off else amount),
    ]


def _render_output(stage: StageReport) -> Content:
    preview_count = PREVIEW_LINES if stage.line_count > 2 * PREVIEW_LINES else stage.line_count
    lines, hidden_count = stage.read_lines(MAX_LINES), stage.line_count - preview_count
    content: list[Content] = [
        render_lines(line or "(empty line)" for line in lines[:preview_count])
        if lines
        else render_muted("nothing")
    ]
    if hidden_count > 0:
        rest = [*lines[PREVIEW_LINES:], *["…"] * (stage.line_count > len(lines))]
        summary = render_tag(
            "summary", f"{hidden_count:,} more", f"cursor: pointer; color: {BLUE}; font-size: 12.5px"
        )
        content.append(
            render_tag(
                "details",
                [summary, render_tag("div", render_lines(rest), "max-height: 240px; overflow: auto")],
            )
        )
    if stage.stderr:
        content += [
            render_highlight("stderr", ORANGE),
            render_lines(stage.stderr.splitlines()[:PREVIEW_LINES]),
        ]
    return content


def _render_timing(stage: StageReport, duration: float) -> Content:
    if stage.output_interval is None:
        return render_muted("never")
    start, end = stage.output_interval
    first, last = (f"{time * 1000:,.0f}" for time in (start, end))
    label = f"at {first} ms" if first == last else f"{first} to {last} ms"
    return [render_bar(start / duration, end / duration), render_muted(label)]


def _render_malformed_lines(check: LogCheckReport) -> Content:
    if not check.malformed:
        return render_muted(f"No line of the {check.lines:,} is malformed.")
    examples = [f"line {number:,}: {line}" for number, line in check.examples]
    return [
        render_highlight(
            f"⚠ Malformed: {check.malformed:,} of {format_count(check.lines, 'line')}. ", ORANGE
        ),
        "awk still prints their seventh field, or an empty line if they have none.",
        render_lines([*examples, *["…"] * (check.malformed > len(examples))]),
    ]
