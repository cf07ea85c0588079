"""Panels of both Pregel views: each worker's wait at the barrier, and a strip of the supersteps so far."""

from itertools import groupby

from mrlab.formatting import format_count, format_duration
from mrlab.trace.details import SuperstepDetail
from mrlab.trace.events import Event
from mrlab.trace.identifiers import TaskId
from mrlab.viz.scene import TEXT_PADDING, Scene, Shape
from mrlab.viz.steps import StepSequence, sample_evenly
from mrlab.viz.theme import get_series_color

PANEL_WIDTH, STRIP_HEIGHT = 236, 24
MAX_REDRAWS = 60
MAX_ROWS = 16
STYLES = {  # label template, fill, stroke, width
    "superstep": ("{}", "plain", "muted", 32),
    "again": ("{}", "warn-soft", "warn", 32),
    "checkpoint": ("■ checkpoint", "hue2-soft", "good", 92),
    "crash": ("✕ node {}", "bad-soft", "bad", 72),
    "rollback": ("↺ all back to {}", "bad-soft", "bad", 108),
    "replay": ("↺ replay from {}", "bad-soft", "bad", 112),
}


def make_heading(x: float, y: float, w: float, text: str, value: str = "") -> Shape:
    """Return a panel heading at (`x`, `y`) of width `w`, with `value` aligned right."""
    return Shape(x, y, w, 24, text, value, font_size=13, bold=True)


def draw_barrier_panel(scene: Scene, sequence: StepSequence, workers: int, x: float, height: float) -> None:
    """Add a panel at `x` to `scene`, with each worker's busy and waiting time in the last superstep."""
    scene.add_shape(Shape(x, 0, PANEL_WIDTH, height, fill="card", layer=0))
    hint = "No worker starts a superstep until\nall have finished the one before."
    scene.replace_shapes(
        "barrier",
        0,
        make_heading(x, 2, PANEL_WIDTH, "The barrier"),
        Shape(x, 28, PANEL_WIDTH, 40, hint, text_color="muted", font_size=12),
    )
    starts: dict[tuple[str | None, int | None], float] = {}
    spans: dict[str | None, dict[int, tuple[float, float]]] = {}
    redrawn_ids = select_redrawn_barriers(sequence)
    for step, event in sequence:
        if event.kind == "start":
            starts[event.task, event.attempt] = event.time
        elif event.kind == "finish":
            start_time = starts[event.task, event.attempt]
            spans.setdefault(event.stage, {})[TaskId.parse(event.task).index] = start_time, event.time
        elif event.kind == "superstep":
            # In a replay, only the workers that ran again are at this barrier.
            busy_intervals = spans.pop(event.stage)
            if id(event) in redrawn_ids:
                scene.replace_shapes(
                    "barrier", step, *_make_wait_bars(event, busy_intervals, workers, x, height)
                )


def select_redrawn_barriers(sequence: StepSequence) -> set[int]:
    """Return the `id` of up to `MAX_REDRAWS` superstep events of `sequence`, at which panels are redrawn."""
    last_of_step = {step: id(event) for step, event in sequence if event.kind == "superstep"}
    return set(sample_evenly(list(last_of_step.values()), MAX_REDRAWS))


def _make_wait_bars(
    barrier: Event[SuperstepDetail],
    busy_intervals: dict[int, tuple[float, float]],
    workers: int,
    x: float,
    height: float,
) -> list[Shape]:
    start_time = min(start for start, _ in busy_intervals.values())
    left, scale = x + 26, (PANEL_WIDTH - 122) / (barrier.time - start_time or 1)
    visible_workers = sample_evenly(range(workers), MAX_ROWS)
    row = min(22, (height - 34) / len(visible_workers))
    shapes = [make_heading(x, 2, PANEL_WIDTH, f"Barrier after superstep {barrier.detail['superstep']}")]
    for index, worker in enumerate(visible_workers):
        y, color = 28 + index * row, get_series_color(worker)
        if worker in busy_intervals:
            start, end = busy_intervals[worker]
            wait = barrier.time - end
            wait_label = (
                "last"
                if not wait
                else f"waits {format_duration(wait)}"
                if wait >= 1
                else f"waits {wait * 1000:.3g} ms"
            )
            box = left + (start - start_time) * scale, y + row / 6, max(1, (end - start) * scale), row * 2 / 3
            shapes.append(Shape(*box, fill=f"{color}-soft", stroke=color))
            if wait * scale > 2:
                shapes.append(
                    Shape(box[0] + box[2], box[1], wait * scale, box[3], stroke="muted", dashed=True)
                )
        else:
            wait_label = "not rerun"
        if row >= 11:
            shapes.append(
                Shape(
                    x,
                    y,
                    PANEL_WIDTH,
                    row,
                    f"w{worker}",
                    wait_label,
                    font_size=min(11, row - 2),
                    text_color="muted",
                )
            )
    return [
        *shapes,
        Shape(left + PANEL_WIDTH - 122, 27, 2, row * len(visible_workers) + 2, fill="text", layer=3),
    ]


def draw_superstep_strip(scene: Scene, sequence: StepSequence, workers: int, y: float) -> None:
    """Add a strip at `y` to `scene`, with supersteps, checkpoints, crashes and recoveries in time order."""
    chips: list[tuple[int, str, str]] = []
    checkpointed_tasks: dict[int, set[str | None]] = {}
    for step, event in sequence:
        if event.kind == "superstep":
            chips.append(
                (step, "again" if event.detail["again"] else "superstep", str(event.detail["superstep"]))
            )
        elif event.kind == "checkpoint":
            number = event.detail["superstep"]
            checkpointed_tasks.setdefault(number, set()).add(event.task)
            if len(checkpointed_tasks[number]) == workers:
                chips.append((step, "checkpoint", str(number)))
        elif event.kind in ("crash", "rollback", "replay"):
            chips.append(
                (step, event.kind, str(event.node if event.kind == "crash" else event.detail["superstep"]))
            )
    left = 94
    scene.add_shape(Shape(-TEXT_PADDING, y, left, STRIP_HEIGHT, "Supersteps", font_size=13, bold=True))
    required_width = sum(STYLES[kind][3] for _, kind, _ in chips)
    zoom, x = min(1.0, (scene.width - left) / max(1, required_width)), float(left)
    for (step, kind), adjacent_chips in groupby(chips, key=lambda chip: chip[:2]):
        numbers = [number for _, _, number in adjacent_chips]
        template, fill, stroke, base_width = STYLES[kind]
        text, width = template.format(numbers[-1]), base_width * zoom * len(numbers)
        label = text if zoom > 0.85 else text[0] if kind not in ("superstep", "again") and width > 9 else ""
        label = label or (numbers[-1] if width > 8 * len(numbers[-1]) + 3 else "")
        gap = min(3, width / 5)
        tooltip = (
            f"{text} ({format_count(len(numbers), kind)})" if len(numbers) > 1 else f"{kind} {numbers[0]}"
        )
        shape = Shape(
            x, y, width - gap, STRIP_HEIGHT, label, fill=fill, stroke=stroke, font_size=12, centered=True
        )
        shape.start_step, shape.dashed, shape.tooltip = step, kind == "again", tooltip
        scene.add_shape(shape)
        x += width
