"""The Data view of a large graph: a matrix of messages between workers, and convergence plots."""

import math
from collections import defaultdict
from collections.abc import Callable
from itertools import groupby
from typing import Literal

from mrlab.formatting import format_size
from mrlab.trace.details import SuperstepDetail
from mrlab.trace.events import Event
from mrlab.viz.pregel.labels import format_compact
from mrlab.viz.pregel.panels import (
    PANEL_WIDTH,
    STRIP_HEIGHT,
    draw_barrier_panel,
    draw_superstep_strip,
    make_heading,
    select_redrawn_barriers,
)
from mrlab.viz.scene import Scene, Shape
from mrlab.viz.steps import StepSequence, sample_evenly
from mrlab.viz.theme import get_series_color

WIDTH, HEIGHT, GAP = 1000, 340, 10
MATRIX_WIDTH, MAX_GROUPS = 310, 8
PLOT_X = MATRIX_WIDTH + GAP
PLOT_WIDTH = WIDTH - PANEL_WIDTH - GAP - PLOT_X
SERIES_LABELS: dict[Literal["sent", "active", "changed"], str] = {
    "sent": "messages sent",
    "active": "vertices run",
    "changed": "values changed",
}
MAX_AGGREGATORS, MAX_POINTS = 3, 200

type Series = dict[int, float]  # by superstep


class TrafficView:
    def __init__(
        self, sequence: StepSequence, workers: int, finished: set[tuple[str | None, int | None]]
    ) -> None:
        self.scene, self.workers = Scene(WIDTH, HEIGHT + GAP + STRIP_HEIGHT), workers
        self.groups = min(workers, MAX_GROUPS)
        draw_barrier_panel(self.scene, sequence, workers, WIDTH - PANEL_WIDTH, HEIGHT)
        draw_superstep_strip(self.scene, sequence, workers, HEIGHT + GAP)
        self.scene.add_shape(Shape(0, 0, MATRIX_WIDTH, HEIGHT, fill="card", layer=0))
        self.scene.replace_shapes("traffic", 0, make_heading(0, 2, MATRIX_WIDTH, "Messages between workers"))
        sent: dict[str | None, dict[int, list[int]]] = defaultdict(dict)
        redrawn_ids, self.steps = select_redrawn_barriers(sequence), dict[int, int]()
        barriers: list[Event[SuperstepDetail]] = []
        for step, event in sequence:
            if event.kind == "compute" and (event.task, event.attempt) in finished:
                sent[event.stage][event.detail["worker"]] = event.detail["to"]
            elif event.kind == "superstep":
                barriers.append(event)
                self.steps.setdefault(event.detail["superstep"], step)
                if id(event) in redrawn_ids and sent[event.stage] and event.detail["combined"]:
                    self.scene.replace_shapes(
                        "traffic", step, *self._make_traffic_matrix(event, sent[event.stage])
                    )
        self._draw_plots(barriers)

    def _make_traffic_matrix(
        self, barrier: Event[SuperstepDetail], sent: dict[int, list[int]]
    ) -> list[Shape]:
        groups, detail = self.groups, barrier.detail
        matrix = [[0] * groups for _ in range(groups)]
        for worker, bands in sent.items():
            for band, messages in enumerate(bands):
                matrix[worker * groups // self.workers][band * groups // len(bands)] += messages
        cell_size, maximum = min(64, (HEIGHT - 106) / groups), max(map(max, matrix)) or 1
        left, top = (MATRIX_WIDTH - cell_size * groups + 50) / 2, 52
        shapes = [make_heading(0, 2, MATRIX_WIDTH, f"Messages of superstep {detail['superstep']}")]
        shapes.append(Shape(left - 56, top - 24, 56, 22, "from\\to", font_size=11, text_color="muted"))
        for row, counts in enumerate(matrix):
            name = f"w{math.ceil(row * self.workers / groups)}" + "+" * (groups < self.workers)
            shapes.append(
                Shape(
                    left - 50,
                    top + row * cell_size,
                    50,
                    cell_size,
                    right_text=name,
                    font_size=11,
                    text_color="muted",
                )
            )
            shapes.append(
                Shape(
                    left + row * cell_size,
                    top - 24,
                    cell_size,
                    22,
                    name.lstrip("w" * (cell_size < 40)),
                    font_size=11,
                    text_color="muted",
                    centered=True,
                )
            )
            for column, messages in enumerate(counts):
                box = left + column * cell_size, top + row * cell_size, cell_size - 2, cell_size - 2
                color = "hue2" if row == column else "hue1"
                shapes.append(Shape(*box, fill=color, opacity=0.06 + 0.4 * messages / maximum, layer=1))
                shapes.append(
                    Shape(
                        *box, _format_abbreviated(messages), font_size=min(13, cell_size / 3), centered=True
                    )
                )
        summary = f"{detail['crossing']:,} of {detail['combined']:,} left their worker.\n"
        summary += f"That is {format_size(detail['crossing_bytes'])}. "
        summary += "The diagonal is local." if groups == self.workers else "Workers are in groups."
        return [*shapes, Shape(0, HEIGHT - 48, MATRIX_WIDTH, 44, summary, font_size=12, text_color="muted")]

    def _draw_plots(self, barriers: list[Event[SuperstepDetail]]) -> None:
        counts: dict[str, Series] = {
            name: {e.detail["superstep"]: e.detail[field_name] for e in barriers}
            for field_name, name in SERIES_LABELS.items()
        }
        totals: dict[str, Series] = defaultdict(dict)
        for event in barriers:
            for name, value in event.data.get("aggregated", []):
                if isinstance(value, (int, float)) and abs(value) < 1e300:
                    totals[format_compact(name, 12)][event.detail["superstep"]] = value
        totals = {
            name: series
            for name, series in list(totals.items())[:MAX_AGGREGATORS]
            if min(series.values()) >= 0 < max(series.values())  # the scale is logarithmic
        }
        height = (HEIGHT - GAP) / 2 if totals else HEIGHT
        self._draw_plot("Work", counts, 0, height, 0)
        if totals:
            self._draw_plot("Aggregators", totals, height + GAP, height, len(counts))

    def _draw_plot(
        self, title: str, lines: dict[str, Series], y: float, height: float, first_color_index: int
    ) -> None:
        """Plot `lines` on a logarithmic scale, with a separate grid line at the bottom for 0."""
        scene, last = self.scene, max([1, *self.steps])
        powers = [math.log10(value) for series in lines.values() for value in series.values() if value] or [0]
        low = math.floor(min(powers))
        high = max(low + 1, math.ceil(max(powers)))
        left, right, top, bottom = PLOT_X + 48, PLOT_X + PLOT_WIDTH - 104, y + 36, y + height - 26

        def to_point(superstep: int, value: float) -> tuple[float, float]:
            rise = 14 + (math.log10(value) - low) / (high - low) * (bottom - top - 14) if value else 0
            return round(left + (right - left) * superstep / last, 1), round(bottom - rise, 1)

        scene.add_shape(Shape(PLOT_X, y, PLOT_WIDTH, height, fill="card", layer=0))
        scene.add_shape(make_heading(PLOT_X, y + 2, PLOT_WIDTH, f"{title} in each superstep"))
        for value in [0, *(10.0**power for power in range(high, low - 1, -math.ceil((high - low) / 4)))]:
            level = to_point(0, value)[1]
            scene.add_shape(Shape(left, level, right - left, 1, fill="line", layer=1))
            scene.add_shape(
                Shape(
                    PLOT_X,
                    level - 8,
                    48,
                    16,
                    right_text=_format_abbreviated(value),
                    font_size=11,
                    text_color="muted",
                )
            )
        for superstep in sample_evenly(range(last + 1), 6):
            x = to_point(superstep, 0)[0]
            scene.add_shape(
                Shape(
                    x - 20,
                    bottom + 4,
                    40,
                    16,
                    str(superstep),
                    font_size=11,
                    text_color="muted",
                    centered=True,
                )
            )
        for index, (name, series) in enumerate(lines.items()):
            color, dashed = get_series_color(first_color_index + index), index == 2
            self._draw_series(series, to_point, color, dashed)
            legend_y = top + 22 * index
            scene.add_shape(
                Shape(right + 8, legend_y + 16, points=((0, 0), (88, 0)), stroke=color, dashed=dashed)
            )
            scene.add_shape(Shape(right + 2, legend_y, 100, 16, name, font_size=11, text_color=color))

    def _draw_series(
        self, series: Series, to_point: Callable[..., tuple[float, float]], color: str, dashed: bool
    ) -> None:
        """Draw `series` as segments, each visible from the step of its barrier."""
        points: list[tuple[float, float]] = []
        for step, supersteps in groupby(
            sample_evenly(sorted(series), MAX_POINTS), key=self.steps.__getitem__
        ):
            points = [*points[-1:], *(to_point(superstep, series[superstep]) for superstep in supersteps)]
            if len(points) > 1:
                self.scene.add_shape(
                    Shape(points=tuple(points), stroke=color, dashed=dashed, start_step=step)
                )
            if len(series) <= 40:
                self.scene.add_shape(
                    Shape(points[-1][0] - 2, points[-1][1] - 2, 4, 4, fill=color, start_step=step)
                )


def _format_abbreviated(number: float) -> str:
    """
    >>> [_format_abbreviated(number) for number in (0, 950, 12_345, 2e6, 1e-5)]
    ['0', '950', '12k', '2M', '1e-05']
    """
    for unit, scale in (("G", 1e9), ("M", 1e6), ("k", 1e3)):
        if scale <= number < 1e12:
            return f"{number / scale:.{1 if number < 10 * scale else 0}f}".removesuffix(".0") + unit
    return f"{number:g}"
