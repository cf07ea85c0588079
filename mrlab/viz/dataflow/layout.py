"""The static shapes of the operator graph: stages, operators, empty partition boxes and edges."""

from collections import defaultdict
from dataclasses import replace
from itertools import accumulate
from typing import Any

from mrlab.formatting import format_count
from mrlab.viz.dataflow.graph import Operator, OperatorGraph
from mrlab.viz.formatting import escape_unprintable, truncate_text
from mrlab.viz.scene import Scene, Shape, make_link
from mrlab.viz.theme import get_series_color

BOX_WIDTH = 132
NARROW_GAP, STAGE_GAP, WIDE_GAP = 20, 40, 92
BAND_HEADER_HEIGHT = 62  # for the stage name and the operator name
MAX_DETAILED_BOXES = 100  # a larger graph shows only counts, with no records or clickable lineage
MAX_ROWS, TARGET_HEIGHT = 6, 500  # boxes list fewer records if needed to fit TARGET_HEIGHT
BOX_HEADER_HEIGHT, ROW_HEIGHT, SPACING = 22, 19, 6
EDGE_LABELS = {"repartition": "repartition", "sort": "repartition\nand sort", "broadcast": "broadcast"}

type CellId = tuple[int, int]  # (RDD id, cell index)


class GraphLayout:
    def __init__(
        self, graph: OperatorGraph, scene: Scene, skipped_stages: set[str], max_record_count: int
    ) -> None:
        """Draw `graph` into `scene`. `max_record_count` is the record count of the largest partition."""
        self.graph, self.scene, self.skipped_stages = graph, scene, skipped_stages
        self.operators = operators = list(graph.visible_operators.values())
        shows_records = any(o.cell_count == o.partitions for o in operators)
        min_rows = int(shows_records and sum(o.cell_count for o in operators) <= MAX_DETAILED_BOXES)
        # Reduce the record rows per box until the graph fits.
        for self.row_count in range(min_rows * max(1, min(max_record_count, MAX_ROWS)), min_rows - 1, -1):
            self.height = BOX_HEADER_HEIGHT + self.row_count * ROW_HEIGHT + 18
            self.band_tops, bottom = self._stack_bands()
            if bottom <= TARGET_HEIGHT:
                break
        columns = range(1, 1 + max(o.column for o in operators))
        self.column_lefts = list(
            accumulate((BOX_WIDTH + self._get_gap_before(column) for column in columns), initial=8)
        )
        scene.width, scene.height = self.column_lefts[-1] + BOX_WIDTH + 8, bottom - 12
        self.boxes = {
            (o.rdd, cell): self._make_box(o, cell) for o in operators for cell in range(o.cell_count)
        }
        self.key_indexes = {cell: index for index, cell in enumerate(self.boxes)}
        self.is_detailed = len(self.boxes) <= MAX_DETAILED_BOXES
        self.links: dict[tuple[CellId, CellId], Shape] = {}
        self.straight_segments: dict[tuple[CellId, CellId], Shape] = {}  # of edges that skip columns
        self.sources: dict[CellId, list[CellId]] = {cell: [] for cell in self.boxes}
        self.lineages: dict[CellId, tuple[int, ...]] = {}  # the boxes whose lineage each box is part of
        for operator in operators:
            self._draw_operator_header(operator)
            self._draw_input_edges(operator)
        self._compute_lineages()
        if hidden_count := len(graph.operators) - len(operators):
            note = f"{format_count(hidden_count, 'earlier operator')} not shown"
            scene.add_shape(Shape(0, scene.height, 300, 18, note, text_color="muted", font_size=12))
            scene.height += 18

    def get_color(self, rdd: int) -> str:
        """Return the colour of the first stage that computes `rdd`."""
        stages = self.graph.visible_operators[rdd].stages
        return get_series_color(list(self.graph.stages).index(stages[0])) if stages else get_series_color(0)

    def _stack_bands(self) -> tuple[list[int], int]:
        """Return each band's top and the total height. A band starts below earlier bands in its columns."""
        tops, bottoms = [], defaultdict[int, int](int)
        for band in range(1 + max(o.band for o in self.operators)):
            members = [o for o in self.operators if o.band == band]
            tops.append(
                max(
                    (bottoms[c] for o in members for c in range(o.column, o.farthest_child_column)), default=0
                )
            )
            for operator in members:
                cells = max(o.cell_count for o in members if o.stages == operator.stages)
                bottom = tops[-1] + BAND_HEADER_HEIGHT + cells * (self.height + SPACING) + 18
                bottoms.update(dict.fromkeys(range(operator.column, operator.farthest_child_column), bottom))
        return tops, max(bottoms.values())

    def _get_gap_before(self, column: int) -> float:
        gaps = [NARROW_GAP]
        for operator in (candidate for candidate in self.operators if candidate.column == column):
            for rdd, edge in operator.inputs:
                parent = self.graph.visible_operators.get(rdd, operator)
                needs_stage_gap = (
                    parent.stages != operator.stages or parent.band != operator.band or operator.picks
                )
                gaps.append(WIDE_GAP if edge != "narrow" else STAGE_GAP if needs_stage_gap else NARROW_GAP)
        return max(gaps)

    def _make_box(self, operator: Operator, cell: int) -> Shape:
        y = self.band_tops[operator.band] + BAND_HEADER_HEIGHT + cell * (self.height + SPACING)
        return Shape(
            self.column_lefts[operator.column], y, BOX_WIDTH, self.height, fill="well", stroke="line", layer=4
        )

    def _draw_operator_header(self, operator: Operator) -> None:
        x, y = self.column_lefts[operator.column], self.band_tops[operator.band]
        title, note = escape_unprintable(operator.title), format_count(operator.partitions, "partition")
        note = operator.operator if operator.name else note
        tooltip = f"{title}: RDD {operator.rdd}, {format_count(operator.partitions, 'partition')}"
        tooltip, font_size = (
            tooltip if operator.rdd >= 0 else "It only forwards stored records.",
            14 if len(title) <= 14 else 11,
        )
        self.scene.add_shape(
            Shape(
                x,
                y + 24,
                BOX_WIDTH,
                18,
                truncate_text(title, 18),
                bold=True,
                centered=True,
                font_size=font_size,
                tooltip=tooltip,
            )
        )
        self.scene.add_shape(
            Shape(
                x,
                y + 42,
                BOX_WIDTH,
                15,
                truncate_text(note, 22),
                text_color="muted",
                centered=True,
                font_size=11,
            )
        )
        row = {o.column: o for o in self.operators if (o.band, o.stages) == (operator.band, operator.stages)}
        if operator.column - 1 in row:
            return  # The stage's frame began further left.
        last = operator.column
        while last + 1 in row:
            last += 1
        width = self.column_lefts[last] + BOX_WIDTH - x + 14
        cells = max(row[column].cell_count for column in range(operator.column, last + 1))
        skipped = self.skipped_stages.issuperset(operator.stages)
        color = "muted" if skipped else self.get_color(operator.rdd)
        height = BAND_HEADER_HEIGHT + cells * (self.height + SPACING) + 2
        self.scene.add_shape(
            Shape(x - 7, y, width, height, fill="card", stroke=color, dashed=skipped, layer=0)
        )
        name = ", ".join(operator.stages) + " · skipped" * skipped
        name += " · pipelined" * any(stage.startswith("region") for stage in operator.stages)
        self.scene.add_shape(
            Shape(
                x - 5,
                y + 3,
                width - 4,
                18,
                truncate_text(name, int(width / 8.2)),
                text_color=color,
                bold=True,
                font_size=12,
            )
        )

    def _draw_input_edges(self, operator: Operator) -> None:
        for cell in range(operator.cell_count):
            for parent, parent_cell, edge in self.graph.iter_input_cells(operator, cell):
                ends = (parent.rdd, parent_cell), (operator.rdd, cell)
                # A long edge stays in its parent's band until the last gap, so that it crosses no box.
                origin, target = (self.boxes[end] for end in ends)
                bend = replace(origin, x=self.column_lefts[operator.column - 1])
                style: dict[str, Any] = {"h": 3, "fill": "muted", "opacity": 0.7 if edge == "narrow" else 0.4}
                if bend.x > origin.x:
                    self.straight_segments[ends] = self.scene.add_shape(
                        make_link(origin, replace(bend, x=bend.x + BOX_WIDTH), **style)
                    )
                curve = make_link(bend, target, **style)
                # Without a stroke, a steep curve is too thin to see.
                curve.stroke = "muted" * (parent.band != operator.band)
                self.links[ends] = self.scene.add_shape(curve)
                self.sources[ends[1]].append(ends[0])
        for rdd, edge in operator.inputs:
            if edge != "narrow" and rdd in self.graph.visible_operators:
                x, y = self.column_lefts[operator.column] - WIDE_GAP, self.band_tops[operator.band] + 24
                y = (
                    y
                    if operator.band == self.graph.visible_operators[rdd].band
                    else self._get_lower_label_y(self.graph.visible_operators[rdd])
                )
                self.scene.add_shape(
                    Shape(
                        x,
                        y,
                        WIDE_GAP,
                        32,
                        EDGE_LABELS[edge],
                        text_color="accent",
                        centered=True,
                        font_size=12,
                    )
                )

    def _get_lower_label_y(self, operator: Operator) -> int:
        """Return the y of an edge label below the edges that rise from the lower band of `operator`."""
        return (
            self.band_tops[operator.band]
            + BAND_HEADER_HEIGHT
            + operator.cell_count * (self.height + SPACING)
            - 38
        )

    def _compute_lineages(self) -> None:
        """Tag each box and edge with its descendants' keys, so that a click highlights the lineage."""
        descendants = {cell: {index} for cell, index in self.key_indexes.items()}
        for (source, target), curve in reversed(self.links.items() if self.is_detailed else ()):
            descendants[source] |= descendants[target]
            curve.keys = self.straight_segments.get((source, target), curve).keys = tuple(
                sorted(descendants[target])
            )
        self.lineages = {cell: tuple(sorted(indexes)) for cell, indexes in descendants.items()}
        for rdd, cell in self.key_indexes:
            operator = self.graph.visible_operators[rdd]
            description = "It is read from outside the job, so it has no lineage."
            if operator.inputs:
                description = "Its lineage is highlighted: every partition that it is computed from."
            name = f"{escape_unprintable(operator.title)}, {format_partition_range(operator, cell)}"
            self.scene.keys.append({"name": name, "description": description})


def format_partition_range(operator: Operator, cell: int) -> str:
    """Return the label of `cell` of `operator`, such as "p3" or "p0-12"."""
    partitions = operator.get_cell_partitions(cell)
    return f"p{partitions[0]}" + f"-{partitions[-1]}" * (len(partitions) > 1)
