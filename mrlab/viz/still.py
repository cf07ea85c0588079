"""Lay out one step of a player as a static page of shapes, with a title and a caption."""

import math
import textwrap
from dataclasses import replace

from mrlab.formatting import format_duration
from mrlab.trace.counters import COUNTER_DESCRIPTIONS
from mrlab.viz.formatting import escape_unprintable, truncate_text
from mrlab.viz.player_model import PlayerModel
from mrlab.viz.run_view_model import RunViewModel
from mrlab.viz.scene import CHARACTER_WIDTH_EM, TEXT_PADDING, Scene, Shape
from mrlab.viz.timeline import Bar, BarStyle, Timeline

MARGIN, TITLE_HEIGHT, CAPTION_HEIGHT, WIDTH, GUTTER_WIDTH = 16, 50, 74, 1000, 72
MAX_BARS = 1500  # above this, adjacent bars of the same style are merged


def build_still(model: PlayerModel, step: int | None = None) -> Scene:
    """Return the page of `model` at `step`, by default `model.still_step`.

    Only the shapes that start at that step keep their `origins`.
    """
    view_model = model.primary
    time = model.still_time if step is None else view_model.sequence.steps[step].time
    step = model.still_step if step is None else step
    if model.view == "timeline":
        view = _build_timeline_scene(
            model, math.inf if step == len(view_model.sequence.steps) - 1 else round(time, 6)
        )
    elif model.view == "counters":
        view = _build_counter_scene(model, step)
    else:
        view = _build_frame(view_model, view_model.scenes[model.view], step, time, model.hidden_steps)
    width = max(view.width, 720)
    page = Scene(width + 2 * MARGIN, TITLE_HEIGHT + view.height + CAPTION_HEIGHT)
    left = MARGIN + (width - view.width) / 2
    for shape in view.shapes:
        origins = tuple(
            _translate_shape(origin, left, TITLE_HEIGHT)
            for origin in shape.origins
            if shape.start_step == step
        )
        page.add_shape(_translate_shape(shape, left, TITLE_HEIGHT)).origins = origins
    page.add_shape(
        Shape(
            MARGIN - TEXT_PADDING,
            8,
            width,
            32,
            truncate_text(view_model.title, int(width / 26)),
            font_size=18,
            bold=True,
        )
    )
    page.add_shape(
        Shape(
            MARGIN + TEXT_PADDING,
            8,
            width,
            32,
            right_text=f"{view_model.subtitle} · {format_duration(time)}",
            text_color="muted",
        )
    )
    caption = get_caption(model, step)
    lines = textwrap.wrap(caption, int(width / (16 * 0.56)), max_lines=3, placeholder="…")
    page.add_shape(
        Shape(
            MARGIN - TEXT_PADDING,
            TITLE_HEIGHT + view.height + 4,
            width,
            CAPTION_HEIGHT - 8,
            "\n".join(lines),
            font_size=16,
        )
    )
    return page


def get_caption(model: PlayerModel, step: int) -> str:
    """Return the caption of `model` at `step`, or "" if the step is hidden."""
    if model.view == "timeline" and len(model.view_models) > 1:
        return "The runs share one time axis."
    return "" if step in model.hidden_steps else model.primary.sequence.steps[step].caption


def _translate_shape(shape: Shape, x: float, y: float) -> Shape:
    return replace(shape, x=shape.x + x, y=shape.y + y, y2=None if shape.y2 is None else shape.y2 + y)


def _build_frame(
    view_model: RunViewModel, scene: Scene, step: int, time: float, hidden_steps: list[int]
) -> Scene:
    frame, running = (
        Scene(scene.width, scene.height),
        view_model.timeline.get_running_bars(round(time, 6), step),
    )
    for shape in scene.get_visible_shapes(step, hidden_steps):
        if shape.lane is not None and (bar := running.get(shape.lane)):
            style = view_model.timeline.styles[bar.running_style]
            label = truncate_text(bar.label or style.name, int(shape.w / 8)) if shape.font_size else ""
            shape = replace(
                shape,
                text=label,
                fill=style.fill,
                stroke=style.stroke,
                text_color="text",
                dashed=style.dashed,
            )
        frame.add_shape(shape if shape.font_size else replace(shape, text=""))
    return frame


def compute_tick_interval(span: float) -> float:
    """Return a round tick interval that divides `span` into at most 10 parts.

    >>> compute_tick_interval(7.3), compute_tick_interval(600)
    (1.0, 100.0)
    """
    power = 10.0 ** math.floor(math.log10(span / 10))
    return next(power * factor for factor in (1, 2, 5, 10) if span / (power * factor) <= 10)


def _build_timeline_scene(model: PlayerModel, time: float) -> Scene:
    view_models = model.view_models if model.reveal else model.view_models[:1]
    span = (
        max(view_model.timeline.duration for view_model in view_models)
        if model.reveal
        else model.still_time * 1.25
    ) or 1
    scene, scale = (
        Scene(WIDTH),
        (
            WIDTH
            - GUTTER_WIDTH
            - (110 if any(view_model.timeline.faults for view_model in view_models) else 20)
        )
        / span,
    )
    legend: dict[str, BarStyle] = {}
    for view_model in view_models:
        if len(view_models) > 1:
            heading = Shape(
                -TEXT_PADDING,
                scene.height,
                WIDTH,
                28,
                truncate_text(view_model.label, 64),
                view_model.outcome,
                font_size=14,
                bold=True,
            )
            scene.add_shape(heading)
            scene.height += 30
        legend |= _draw_lanes(scene, view_model.timeline, scale, time, 320 / min(len(view_models), 2))
        scene.height += 8
    tick_interval = compute_tick_interval(span)
    for tick in (index * tick_interval for index in range(int(span / tick_interval) + 1)):
        x = GUTTER_WIDTH + tick * scale
        scene.add_shape(Shape(x, scene.height - 8, 1, 6, fill="muted"))
        scene.add_shape(
            Shape(
                x - 40,
                scene.height,
                80,
                16,
                f"{tick:,.6g} s",
                text_color="muted",
                font_size=12,
                centered=True,
            )
        )
    x, y = float(GUTTER_WIDTH), scene.height + 24
    for name, style in legend.items():
        if x > WIDTH - 160:
            x, y = GUTTER_WIDTH, y + 22
        scene.add_shape(
            Shape(
                x,
                y,
                24,
                16,
                style.symbol,
                fill=style.fill,
                stroke=style.stroke,
                dashed=style.dashed,
                font_size=11,
                centered=True,
            )
        )
        scene.add_shape(Shape(x + 24, y, 120, 16, truncate_text(name, 22), font_size=12))
        x += 54 + min(len(name), 22) * 7
    scene.height = y + 18
    return scene


def _draw_lanes(
    scene: Scene, timeline: Timeline, scale: float, time: float, available_height: float
) -> dict[str, BarStyle]:
    """Append the lanes of `timeline` up to `time` to `scene`. Return the bar styles used, by name."""
    lane_count, top = timeline.nodes * timeline.slots, scene.height
    lane_height = min(40, max(available_height / lane_count, 18 if lane_count <= 24 else 0))
    node_height = lane_height * timeline.slots
    for node in range(0, timeline.nodes, math.ceil(14 / node_height)):
        scene.add_shape(
            Shape(
                -TEXT_PADDING,
                top + node * node_height,
                GUTTER_WIDTH,
                node_height,
                f"node {node}",
                font_size=12,
            )
        )
        scene.add_shape(
            Shape(
                GUTTER_WIDTH,
                top + node * node_height,
                WIDTH - GUTTER_WIDTH,
                node_height - 2 * (lane_height > 8),
                fill="card",
            )
        )
    faults = [fault for fault in timeline.faults if fault.time <= time]
    for node, fault_time, _, color in faults:
        x = GUTTER_WIDTH + fault_time * scale
        scene.add_shape(
            Shape(
                x,
                top + node * node_height,
                WIDTH - x,
                node_height - 2 * (lane_height > 8),
                fill=f"{color}-soft",
            )
        )
    used_styles = {}
    for bar in _merge_adjacent_bars(timeline.bars) if len(timeline.bars) > MAX_BARS else timeline.bars:
        if bar.start < time:
            style = timeline.styles[bar.final_style if bar.outcome_time <= time else bar.running_style]
            used_styles[style.name], inset = style, min(4, lane_height / 8)
            w = max(1, (min(bar.end, time) - bar.start) * scale)
            label = f"{style.symbol} {bar.label}".strip()
            label = (
                ""
                if lane_height < 14 or w < 22
                else label
                if len(label) * 12 * CHARACTER_WIDTH_EM + TEXT_PADDING < w
                else style.symbol
            )
            box = Shape(
                GUTTER_WIDTH + bar.start * scale,
                top + bar.lane * lane_height + inset,
                w,
                lane_height - 2 * inset - 2 * (lane_height > 8),
            )
            box.text, box.font_size, box.dashed = label, 12, style.dashed or style.hatched
            box.fill, box.stroke = (style.fill, style.stroke) if lane_height > 8 else (style.stroke, "")
            scene.add_shape(box)
    for node, fault_time, _, color in faults:
        scene.add_shape(
            Shape(GUTTER_WIDTH + fault_time * scale - 1, top + node * node_height, 2, node_height, fill=color)
        )
    for node, _, label, color in {fault.node: fault for fault in faults}.values():
        text = label if node_height >= 14 else label[0]
        scene.add_shape(
            Shape(
                0,
                top + node * node_height,
                WIDTH,
                node_height,
                right_text=text,
                text_color=color,
                font_size=12,
            )
        )
    scene.height += lane_count * lane_height
    return used_styles


def _merge_adjacent_bars(bars: list[Bar]) -> list[Bar]:
    merged: list[Bar] = []
    for bar in sorted(bars):
        last = merged[-1] if merged else None
        if last and (last.lane, last.final_style) == (bar.lane, bar.final_style) and bar.start <= last.end:
            merged[-1] = last._replace(end=max(last.end, bar.end), label="")
        else:
            merged.append(bar)
    return merged


def _build_counter_scene(model: PlayerModel, step: int) -> Scene:
    scene, values = Scene(WIDTH), model.primary.counter_series.get_values_at(step)
    for row, name in enumerate(model.primary.run.counters):
        amount = "?" if not model.reveal else f"{values[name]:,}" if name in values else "at the end"
        y, stripe = scene.height, "" if row % 2 else "card"
        scene.add_shape(
            Shape(
                0,
                y,
                380,
                22,
                truncate_text(escape_unprintable(name), 34),
                amount,
                fill=stripe,
                monospace=True,
                font_size=12,
            )
        )
        scene.add_shape(
            Shape(
                390,
                y,
                WIDTH - 390,
                22,
                truncate_text(COUNTER_DESCRIPTIONS.get(name, ""), 92),
                text_color="muted",
                font_size=12,
            )
        )
        scene.height += 22
    return scene
