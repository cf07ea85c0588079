"""Draw directories as boxes from left to right, with an arrow from each to the steps that read it."""

from collections import defaultdict
from dataclasses import replace
from statistics import fmean

from mrlab.trace.reports.workflow import WorkflowNode, WorkflowReport
from mrlab.viz.formatting import escape_unprintable, truncate_text
from mrlab.viz.picture import Picture
from mrlab.viz.scene import Scene, Shape

BOX_WIDTH, BOX_HEIGHT, GAP, ROW_HEIGHT, EDGE_CHANNEL_HEIGHT = 176, 66, 48, 82, 22
STYLES = {
    "input": ("", "muted", "well"),
    "up to date": ("✓ ", "good", "card"),
    "ran": ("▸ ", "accent", "hue0-soft"),
    "to run": ("○ ", "warn", "warn-soft"),
    "waiting": ("… ", "muted", "plain"),
    "rolled back": ("↩ ", "hue3", "hue3-soft"),
    "failed": ("✕ ", "bad", "bad-soft"),
}


class WorkflowGraphView(Picture):
    def __init__(self, report: WorkflowReport) -> None:
        self.boxes = report.nodes

    def __repr__(self) -> str:
        return "\n".join(f"{box.name}: {box.state} ({box.note})" for box in self.boxes)

    def build_scene(self) -> Scene:
        columns = self._assign_columns()
        scene = Scene((max(columns, default=0) + 1) * (BOX_WIDTH + GAP) - GAP + 4, ROW_HEIGHT)
        bottoms: dict[int, float] = defaultdict(lambda: 4.0)  # the lowest occupied y, by column
        edge_y: dict[int, float] = {}  # the y of each node's outgoing edges in the current column
        for column in sorted(set(columns)):
            x = 2 + column * (BOX_WIDTH + GAP)
            # An arrow that skips this column gets its own channel, so that no box covers it.
            later_inputs = {r for i, box in enumerate(self.boxes) if columns[i] > column for r in box.reads}
            channels = {i: (i,) for i in sorted(later_inputs) if columns[i] < column}
            boxes = {i: box.reads for i, box in enumerate(self.boxes) if columns[i] == column}
            previous_edge_y, members = dict(edge_y), channels | boxes
            preferred_y = {
                i: fmean(previous_edge_y[r] for r in reads) if reads else 1e9 for i, reads in members.items()
            }
            for i in sorted(members, key=preferred_y.__getitem__):
                height = EDGE_CHANNEL_HEIGHT if i in channels else ROW_HEIGHT
                top = max(bottoms[column], preferred_y[i] - height / 2 if members[i] else 0)
                edge_y[i], bottoms[column] = top + height / 2, top + height
                for read in members[i]:
                    scene.add_shape(
                        Shape(
                            x - GAP,
                            previous_edge_y[read],
                            GAP - 6 * (i in boxes),
                            y2=edge_y[i],
                            stroke="muted",
                        )
                    )
                if i in channels:
                    scene.add_shape(Shape(x, edge_y[i], BOX_WIDTH, y2=edge_y[i], stroke="muted"))
                else:
                    _draw_box(scene, self.boxes[i], x, edge_y[i])
        scene.height = max([ROW_HEIGHT, *bottoms.values()])
        return scene

    def _assign_columns(self) -> list[int]:
        """Return each node's column: a step is right of all its inputs, an input left of its first reader."""
        columns: list[int] = []
        for box in self.boxes:
            columns.append(max((columns[read] + 1 for read in box.reads), default=0))
        for i, box in enumerate(self.boxes):
            if not box.reads:
                readers = [columns[j] for j, other in enumerate(self.boxes) if i in other.reads]
                columns[i] = min(readers, default=1) - 1
        return columns


def _draw_box(scene: Scene, box: WorkflowNode, x: float, center_y: float) -> None:
    symbol, color, fill = STYLES[box.state]
    top = center_y - BOX_HEIGHT / 2
    scene.add_shape(
        Shape(x, top, BOX_WIDTH, BOX_HEIGHT, fill=fill, stroke=color, dashed=not box.reads, layer=3)
    )
    line = Shape(x + 2, top + 5, BOX_WIDTH, 19, layer=4)
    name = escape_unprintable(box.name)
    scene.add_shape(
        replace(line, text=name if len(name) <= 19 else f"…{name[-18:]}", bold=True, monospace=True)
    )
    scene.add_shape(replace(line, y=top + 24, text=symbol + box.state, text_color=color))
    scene.add_shape(
        replace(
            line,
            y=top + 42,
            text=truncate_text(escape_unprintable(box.note), 29),
            text_color="muted",
            font_size=11,
        )
    )
    if box.reads:
        scene.add_shape(
            Shape(x - 12, center_y - 10.5, 14, 20, "▶", text_color="muted", font_size=11, centered=True)
        )
