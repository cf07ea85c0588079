"""Shapes that several Data views use: column headings, status labels and node badges."""

from dataclasses import replace

from mrlab.trace.events import AnyEvent, get_reason, is_speculative_start
from mrlab.trace.reasons import LossReason
from mrlab.viz.scene import Scene, Shape
from mrlab.viz.steps import StepSequence
from mrlab.viz.timeline import get_node_state

HEADER_HEIGHT = 42  # the height of the row of headings


def draw_heading(scene: Scene, x: float, width: float, title: str, note: str) -> None:
    """Add `title`, with `note` below it, over the column of `scene` that spans `width` from `x`."""
    scene.add_shape(Shape(x, 2, width, 18, title.upper(), bold=True, centered=True, font_size=13))
    scene.add_shape(Shape(x, 20, width, 16, note, text_color="muted", centered=True, font_size=11))


def get_status_label(event: AnyEvent) -> tuple[str, str] | None:
    """Return the (text, colour) of a task's status after `event`, or None if it does not change."""
    reason = get_reason(event)
    match event.kind:
        case "start":
            return (
                "▸ running again" if event.attempt and not is_speculative_start(event) else "▸ running"
            ), "accent"
        case "finish":
            return "✓ done", "good"
        case "fail":
            return "! failed", "bad"
        case "kill" if reason == LossReason.DUPLICATE_FINISHED:
            return "✕ duplicate", "bad"
        case "kill":
            return f"✕ {reason}", "bad"
        case "lose":
            return "∅ output lost", "bad"
    return None


class NodeBadges:
    """Labels that show a task's node. A click on one opens the fault menu for that node."""

    def __init__(self, sequence: StepSequence) -> None:
        self.fault_events = [
            (step, event) for step, event in sequence if event.kind in ("crash", "straggler")
        ]

    def make_badges(self, node: int, template: Shape) -> list[Shape]:
        """Return successive badges for the steps of `template`, with a new one at each fault of `node`."""
        badges = [
            replace(
                template, text=f"node {node}", fill="well", stroke="muted", centered=True, node=node, layer=5
            )
        ]
        for step, event in self.fault_events:
            if event.node == node and step < template.end_step and (state := get_node_state(event)):
                (label, color), start_step = state, max(step, template.start_step)
                text = f"{label[0]} node {node}"
                badges.append(
                    replace(badges[-1], text=text, fill=f"{color}-soft", stroke=color, start_step=start_step)
                )
                badges[-2].end_step = start_step
                if event.kind == "crash":
                    break
        return badges
