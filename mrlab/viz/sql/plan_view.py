"""The plan before and after optimising, as text and as a table that needs no script."""

from collections.abc import Mapping
from typing import Any

from markupsafe import escape

from mrlab.formatting import format_count, format_size
from mrlab.trace import event_kinds
from mrlab.trace.reports.runs import QueryPlanReport
from mrlab.viz.formatting import truncate_text
from mrlab.viz.html import escape_text
from mrlab.viz.sql.plan_tree import LOCATION_PHRASES, PlanNode, count_actual_rows, is_misestimated, parse_plan
from mrlab.viz.theme import THEMES, get_series_color

ENGINE_SUMMARIES = {
    "mapreduce": "MapReduce ran this as a chain of jobs, each writing its output to the DFS for the next.",
    "dataflow": "The dataflow engine ran this as one graph, with rows stored on local disks between stages.",
    "mpp": "The MPP engine loaded the tables first, and then passed rows between stages in memory.",
}
PALETTES = ["".join(f"--{name}:{color};" for name, color in THEMES[theme].items()) for theme in THEMES]
STYLE = f"""<style>
.mr-plan{{{PALETTES[0]}}} [data-jp-theme-light=false] .mr-plan{{{PALETTES[1]}}}
.mr-plan{{display:flex;flex-wrap:wrap;gap:12px;align-items:flex-start;color:var(--ink);font-size:13px}}
.mr-plan details{{flex:1 1 250px;border:1px solid var(--line);border-radius:8px;padding:8px 12px;
 background:var(--page);min-width:0}}
.mr-plan details+details{{flex:2.4 1 520px}} .mr-plan summary{{cursor:pointer;font-weight:600}}
.mr-plan summary span,.mr-plan .quiet{{color:var(--quiet);font-weight:400}}
.mr-plan .row{{display:flex;gap:8px}} .mr-plan .row:hover{{background:var(--card)}}
.mr-plan .tree{{display:flex;flex:1;min-width:0}} .mr-plan .words{{padding:3px 0;overflow-wrap:anywhere}}
.mr-plan .stem{{flex:none;width:16px;position:relative}}
.mr-plan .stem::before,.mr-plan .stem::after{{position:absolute;left:4px;top:0;border:0 solid var(--quiet)}}
.mr-plan .on::before{{content:"";bottom:0;border-left-width:1px}}
.mr-plan .fork::after{{content:"";width:8px;height:12px;border-width:0 0 1px 1px}}
.mr-plan .stage{{flex:none;width:84px;padding:3px 6px;font-size:12px;border-left:4px solid}}
.mr-plan .rows{{flex:none;width:66px;padding:3px 0;text-align:right;font-variant-numeric:tabular-nums}}
.mr-plan .why{{color:var(--accent)}} .mr-plan .off{{color:var(--bad);font-weight:600}}
.mr-plan .sends{{border-top:1px dashed var(--quiet)}} .mr-plan .head{{margin-top:4px;color:var(--quiet)}}
</style>"""
CONNECTOR_CLASSES = {"├": "on fork", "└": "fork", "│": "on", " ": ""}


class PlanView:
    """Read a plan from the bottom up: each operator takes its rows from those below it."""

    def __init__(self, report: QueryPlanReport) -> None:
        settings, trace = report.settings, report.trace
        self.settings, self.trace = settings, trace
        self.written = parse_plan(settings["written"])
        self.optimised = parse_plan(settings["optimised"], settings["stages"])
        self.actual: Mapping[int, int] = count_actual_rows(trace, self.optimised) if trace else {}

    def to_pandas(self) -> Any:
        """Return a table with one row per operator of the optimised plan."""
        import pandas as pd

        rows = [
            (o.stage, o.title, o.detail, o.estimate, self.actual.get(o.number), o.rationale)
            for o in self.optimised
        ]
        return pd.DataFrame(rows, columns=["stage", "operator", "detail", "estimated", "actual", "why"])

    def describe_execution(self) -> list[str]:
        """Return the query-specific paragraphs that precede the general ones in `explain()`."""
        assert self.trace
        paragraphs = [ENGINE_SUMMARIES[self.settings["engine"]]]
        successful_attempts = self.trace.get_successful_attempts()
        writes = [
            e
            for e in self.trace.select(event_kinds.WRITE)
            if successful_attempts.get(e.task or "") == e.attempt
        ]
        if stored := sum(event.bytes for event in writes if event.detail["to"] == "dfs"):
            paragraphs[0] += f" That totalled {format_size(stored)}."
        if restarts := len(self.trace.select("restart")):
            paragraphs[0] += (
                f" It has no task-level recovery, so it restarted {format_count(restarts, 'time')}."
            )
        if misestimated := [
            node for node in self.optimised if is_misestimated(node.estimate, self.actual.get(node.number))
        ]:
            paragraphs.append(
                f"The optimiser expected {misestimated[-1].estimate:,} rows from “{misestimated[-1].title} "
                f"{truncate_text(misestimated[-1].detail, 60)}”, "
                f"and got {self.actual[misestimated[-1].number]:,}. "
                "The choices above it in `run.plan` depend on that estimate; join= overrides them."
            )
        return paragraphs

    @property
    def subtitle(self) -> str:
        without = ", ".join(self.settings["without"])
        stages = self.settings["stages"].values()
        loads = ", ".join(
            f"{stage_settings['table']} by {stage_settings['key']}"
            for stage_settings in stages
            if "table" in stage_settings
        )
        parts = [str(self.settings["engine"]), without and f"without {without}"]
        return ", ".join(filter(None, [*parts, loads and f"after loading {loads}"]))

    def __repr__(self) -> str:
        lines = ["As written"]
        lines += [
            f"  {node.tree_prefix}{node.title} {truncate_text(node.detail, 90)}".rstrip()
            for node in self.written
        ]
        lines += ["", f"Optimised ({self.subtitle})", f"  {'stage':13}{'estimated':>11}{'actual':>11}"]
        for node in self.optimised:
            stage = node.stage if node.is_exchange or not node.number else ""
            actual = f"{self.actual[node.number]:,}" if node.number in self.actual else ""
            label = f"{node.tree_prefix}{node.title} {truncate_text(node.detail, 70)}".rstrip()
            lines.append(
                f"  {stage:13}{node.estimate:11,}{actual:>11}  {label}"
                + f"  -- {node.rationale}" * bool(node.rationale)
            )
        return "\n".join(lines)

    def _repr_html_(self) -> str:
        before = "".join(f'<div class="row">{_render_tree_node(node)}</div>' for node in self.written)
        head = '<div class="row head"><div class="tree">Rows flow upwards.</div>'
        head += '<div class="rows">estimated</div>'
        head += '<div class="rows">actual</div>' * bool(self.trace) + "</div>"
        return (
            f'{STYLE}<div class="mr-plan tex2jax_ignore mathjax_ignore">'
            f"<details open><summary>As written</summary>{before}</details>"
            f"<details open><summary>Optimised <span>for {escape(self.subtitle)}</span></summary>"
            f"{head}{''.join(map(self._render_row, self.optimised))}</details></div>"
        )

    def _render_row(self, operator: PlanNode) -> str:
        stages, actual = self.settings["stages"], self.actual.get(operator.number)
        color = get_series_color(list(stages).index(operator.stage))
        above = self.optimised[operator.number - 1]
        name = operator.stage if not operator.number or above.stage != operator.stage else ""
        style = f"border-color:var(--{color});background:var(--{color}-soft)"
        cells = [f'<div class="stage" style="{style}">{escape(name)}</div>']
        location = LOCATION_PHRASES.get(stages[operator.stage]["medium"], "")
        cells += [_render_tree_node(operator, f", {location}" * operator.is_exchange)]
        cells += [f'<div class="rows quiet">{operator.estimate:,}</div>']
        if self.trace:
            is_outlier = is_misestimated(operator.estimate, actual)
            text = "" if actual is None else f"{'≠ ' * is_outlier}{actual:,}"
            cells += [f'<div class="rows{" off" * is_outlier}">{text}</div>']
        return f'<div class="row{" sends" * operator.is_exchange}">{"".join(cells)}</div>'


def _render_tree_node(operator: PlanNode, suffix: str = "") -> str:
    connectors = "".join(
        f'<div class="stem {CONNECTOR_CLASSES[mark]}"></div>' for mark in operator.tree_prefix[::3]
    )
    rationale = f'<div class="why">{escape_text(operator.rationale)}</div>' * bool(operator.rationale)
    detail = f'<span class="muted">{escape_text(truncate_text(operator.detail, 160))}{suffix}</span>'
    label = f"<b>{escape_text(operator.title)}</b> {detail}{rationale}"
    return f'<div class="tree">{connectors}<div class="words">{label}</div></div>'
