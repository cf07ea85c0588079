"""Compare join strategies on the same data: rows shuffled, rows copied and rows per task."""

import textwrap
from typing import TYPE_CHECKING

from mrlab.formatting import format_duration, format_size, pluralize_noun
from mrlab.trace.reports.runs import JoinComparisonReport
from mrlab.viz.formatting import escape_unprintable
from mrlab.viz.joins.captions import STRATEGY_SUMMARIES
from mrlab.viz.joins.traffic import LEGEND, ROW_STYLES, JoinTraffic, count_input_rows, is_transferred
from mrlab.viz.picture import Picture
from mrlab.viz.scene import Scene, Shape

if TYPE_CHECKING:
    import pandas as pd

    from mrlab.trace.run import Run

PANEL_WIDTH, PANEL_HEIGHT, MARGIN, MAX_PANEL_COLUMNS = 250, 318, 8, 4  # of a panel
CHART_HEIGHT, LEGEND_HEIGHT = 104, 54
BUCKETED_STRATEGIES = ("partitioned_hash", "map_merge")


class StrategyComparison(Picture):
    """`runs` maps each strategy to its `Run`, and `refused` maps each rejected strategy to the reason."""

    def __init__(self, report: JoinComparisonReport[Run]) -> None:
        outcomes = report.outcomes
        self.order = list(outcomes)
        self.refused = {name: reason for name, reason in outcomes.items() if isinstance(reason, str)}
        self.runs = {name: run for name, run in outcomes.items() if not isinstance(run, str)}
        self.traffic = {name: JoinTraffic.from_trace(run.trace) for name, run in self.runs.items()}

    def to_pandas(self) -> pd.DataFrame:
        """Return a table with one row per strategy that ran."""
        import pandas as pd

        rows = [
            (
                traffic.shuffled,
                traffic.copied,
                traffic.sent_bytes,
                traffic.max_task_rows,
                len(traffic.joins),
                self.runs[name].duration,
            )
            for name, traffic in self.traffic.items()
        ]
        columns = ["shuffled", "copied", "bytes sent", "busiest", "tasks", "seconds"]
        return pd.DataFrame(rows, pd.Index(list(self.runs), name="strategy"), columns)

    def __repr__(self) -> str:
        lines = {
            name: f"{traffic.shuffled:,} rows shuffled, {traffic.copied:,} copied, "
            f"{traffic.max_task_rows:,} at the busiest task"
            for name, traffic in self.traffic.items()
        }
        return "\n".join(f"{name}: {lines.get(name, 'refused')}" for name in self.order)

    def build_scene(self) -> Scene:
        column_count, row_count = (
            min(MAX_PANEL_COLUMNS, len(self.order)),
            -(-len(self.order) // MAX_PANEL_COLUMNS),
        )
        scene = Scene(
            max(column_count, 3) * (PANEL_WIDTH + MARGIN) + MARGIN,
            LEGEND_HEIGHT + row_count * (PANEL_HEIGHT + MARGIN),
        )
        self._draw_legend(scene)
        for index, name in enumerate(self.order):
            x, y = (
                MARGIN + index % column_count * (PANEL_WIDTH + MARGIN),
                LEGEND_HEIGHT + index // column_count * (PANEL_HEIGHT + MARGIN),
            )
            scene.add_shape(Shape(x, y, PANEL_WIDTH, PANEL_HEIGHT, fill="card", stroke="line", layer=1))
            scene.add_shape(Shape(x + 4, y + 6, PANEL_WIDTH - 8, 20, name, bold=True, font_size=15))
            scene.add_shape(
                Shape(
                    x + 4,
                    y + 28,
                    PANEL_WIDTH,
                    32,
                    textwrap.fill(STRATEGY_SUMMARIES[name], 38),
                    text_color="muted",
                    font_size=12,
                )
            )
            if name in self.refused:
                reason = textwrap.fill(
                    escape_unprintable(" ".join(self.refused[name].split())), 33, max_lines=13
                )
                box = Shape(
                    x + 10,
                    y + 68,
                    PANEL_WIDTH - 20,
                    PANEL_HEIGHT - 78,
                    f"✕ Refused\n\n{reason}",
                    font_size=12,
                )
                box.fill, box.stroke = "bad-soft", "bad"
                scene.add_shape(box)
            else:
                self._draw_loads(scene, self.traffic[name], x + 10, y + 86)
                self._draw_totals(scene, name, x + 4, y + 112 + CHART_HEIGHT)
        return scene

    def _draw_legend(self, scene: Scene) -> None:
        clock = next((f" Times are on the {run.trace.setup.clock} clock." for run in self.runs.values()), "")
        text = "A column is one task's rows: solid if sent to it, outlined if read locally."
        scene.add_shape(Shape(MARGIN - 6, 4, 0, 20, text + clock))
        x = float(MARGIN)
        for row_kind, (color, _) in ROW_STYLES.items():
            scene.add_shape(Shape(x, 31, 14, 14, fill=color))
            scene.add_shape(Shape(x + 14, 28, 0, 20, LEGEND[row_kind], font_size=12))
            x += 44 + 6.4 * len(LEGEND[row_kind])
        scene.add_shape(
            Shape(
                x,
                28,
                0,
                20,
                "(stacked in that order, upwards, on one scale)",
                text_color="muted",
                font_size=12,
            )
        )

    def _draw_loads(self, scene: Scene, traffic: JoinTraffic, left: float, top: float) -> None:
        scale = CHART_HEIGHT / max(1, *(other.max_task_rows for other in self.traffic.values()))
        pitch, baseline = (PANEL_WIDTH - 20) / len(traffic.joins), top + CHART_HEIGHT
        busiest_task = max(traffic.joins, key=lambda task: count_input_rows(traffic.joins[task]))
        stages: dict[str, list[float]] = {}
        for index, (task, join) in enumerate(traffic.joins.items()):
            x, y = left + index * pitch, baseline
            stages.setdefault(str(join.stage), []).append(x)
            for row_kind, (color, _) in ROW_STYLES.items():
                if height := join.detail[row_kind] and max(1.5, join.detail[row_kind] * scale):
                    y -= height
                    bar = scene.add_shape(Shape(x + pitch * 0.1, y, pitch * 0.8, height, fill=color))
                    if not is_transferred(task, row_kind):
                        bar.fill, bar.stroke = f"{color}-soft", color
            if task == busiest_task or pitch > 44:
                label = Shape(
                    x,
                    y - 17,
                    pitch,
                    16,
                    f"{count_input_rows(join):,}",
                    font_size=12,
                    bold=task == busiest_task,
                )
                label.centered, label.x = (
                    True,
                    min(max(x, left + 16 - pitch / 2), left + PANEL_WIDTH - 36 - pitch / 2),
                )
                scene.add_shape(label)
        for stage, x_positions in stages.items():
            span = len(x_positions) * pitch
            scene.add_shape(Shape(x_positions[0] + 1, baseline + 2, span - 2, 1, fill="muted"))
            stage_label = f"{len(x_positions):,} {stage} {pluralize_noun('task', len(x_positions))}"
            scene.add_shape(
                Shape(
                    x_positions[0],
                    baseline + 4,
                    span,
                    16,
                    stage_label,
                    text_color="muted",
                    font_size=11,
                    centered=True,
                )
            )

    def _draw_totals(self, scene: Scene, name: str, x: float, y: float) -> None:
        traffic = self.traffic[name]
        totals = {
            "rows shuffled": f"{traffic.shuffled:,}",
            "rows copied": f"{traffic.copied:,}",
            "bytes sent": format_size(traffic.sent_bytes),
            "busiest task's rows": f"{traffic.max_task_rows:,}",
            "time, once bucketed" if name in BUCKETED_STRATEGIES else "time": format_duration(
                self.runs[name].duration
            ),
        }
        for line, (label, amount) in enumerate(totals.items()):
            scene.add_shape(Shape(x, y + 19 * line, PANEL_WIDTH - 8, 19, label, amount))
