"""The client panel of a job that streams its results: the messages received and the items copied."""

import math

from mrlab.formatting import format_count
from mrlab.trace.details import DeliverDetail
from mrlab.viz.scene import Scene, Shape
from mrlab.viz.steps import StepSequence

GAP, PANEL_WIDTH, MARGIN = 44, 520, 14
MIN_HEIGHT, CHART_TOP = 230, 112
MAX_COLUMNS = 40


def draw_client(scene: Scene, sequence: StepSequence) -> None:
    """Add the client panel to the right of `scene`, if `sequence` has `deliver` events."""
    deliveries = [(step, event.detail) for step, event in sequence if event.kind == "deliver"]
    if not deliveries:
        return
    left, counts_copies = scene.width + GAP, all(detail.get("copies") is not None for _, detail in deliveries)
    scene.width, scene.height = left + PANEL_WIDTH, max(scene.height, MIN_HEIGHT * counts_copies)
    height = scene.height - 2 if counts_copies else 66
    scene.add_shape(Shape(left - GAP, 20, GAP - 6, 26, "→", font_size=24, centered=True, text_color="accent"))
    scene.add_shape(Shape(left, 0, PANEL_WIDTH, height, fill="card", stroke="accent", layer=0))
    scene.add_shape(
        Shape(left + 8, 4, PANEL_WIDTH - 16, 22, "client", text_color="accent", bold=True, font_size=16)
    )

    results = messages = copies = 0
    for step, detail in [(0, DeliverDetail(phase=0, messages=0, results=0)), *deliveries]:
        results, messages = results + detail["results"], messages + detail["messages"]
        copies += detail.get("copies", 0)
        summary = f"{format_count(results, 'result')} in {format_count(messages, 'message')}"
        lines = [Shape(left + 8, 30, PANEL_WIDTH - 16, 24, summary, font_size=18)]
        if counts_copies:
            lines.append(
                Shape(
                    left + 8,
                    56,
                    PANEL_WIDTH - 16,
                    30,
                    f"{format_count(copies, 'item')} copied",
                    font_size=24,
                    bold=True,
                )
            )
        scene.replace_shapes("client", step, *lines)
    if counts_copies:
        _draw_columns(scene, left, [(step, n) for step, detail in deliveries for n in detail["sample"]])


def _draw_columns(scene: Scene, left: float, sample: list[tuple[int, int]]) -> None:
    """Draw one column per sampled message, with a height proportional to the items that the client copied."""
    plotted = sample[:: math.ceil(len(sample) / MAX_COLUMNS)]
    max_copies, pitch = max(1, *(copies for _, copies in plotted)), (PANEL_WIDTH - 2 * MARGIN) / MAX_COLUMNS
    baseline = scene.height - 30
    legend = "Each column is one sampled message: the items copied on receiving it."
    scene.add_shape(
        Shape(left + 8, baseline + 4, PANEL_WIDTH - 16, 18, legend, text_color="muted", font_size=13)
    )
    for index, (step, copies) in enumerate(plotted):
        height = max(1, (baseline - CHART_TOP + 16) * copies / max_copies)
        column = Shape(left + MARGIN + index * pitch, baseline - height, pitch - 2, height, fill="hue1")
        column.start_step, column.tooltip = step, f"{format_count(copies, 'item')} copied"
        scene.add_shape(column)
