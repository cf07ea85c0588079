"""Render a run as an animated GIF."""

import io
import math
from dataclasses import replace
from itertools import product

from PIL import Image, ImageColor

from mrlab.viz.figure import Rasterizer, use_default_style
from mrlab.viz.player_model import PlayerModel
from mrlab.viz.scene import Shape
from mrlab.viz.steps import sample_evenly
from mrlab.viz.still import build_still
from mrlab.viz.theme import THEMES

GIF_WIDTH_PIXELS = 1280  # pixels
MAX_STEPS, TRANSITION_FRACTIONS = 60, (0.0, 0.16, 0.5, 0.84)
TRANSITION_FRAME_MS, STEP_FRAME_MS, LAST_FRAME_MS = 90, 1500, 4000


def render_gif(model: PlayerModel, theme: str) -> bytes:
    """Return a GIF of `model` in `theme`, from the first step to `model.still_step`."""
    steps = sample_evenly(
        [step for step in range(model.still_step + 1) if step not in model.hidden_steps], MAX_STEPS
    )
    pages = [build_still(model, step) for step in steps]
    frames, durations_ms, palette = list[Image.Image](), list[int](), _build_palette(theme)

    def capture_frame(duration_ms: int) -> None:
        frames.append(rasterizer.to_image().quantize(palette=palette, dither=Image.Dither.NONE))
        durations_ms.append(duration_ms)

    with use_default_style():
        rasterizer = Rasterizer(
            max(p.width for p in pages), max(p.height for p in pages), GIF_WIDTH_PIXELS, theme
        )
        for page in pages:
            rasterizer.clear_canvas()
            animated_shapes = [shape for shape in page.shapes if shape.origins]
            rasterizer.draw_shapes(shape for shape in page.shapes if not shape.origins)
            background = rasterizer.pixels.copy()
            for progress in TRANSITION_FRACTIONS if animated_shapes else ():
                rasterizer.draw_shapes(
                    _interpolate_position(shape, origin, progress)
                    for shape in animated_shapes
                    for origin in shape.origins
                )
                capture_frame(TRANSITION_FRAME_MS)
                rasterizer.pixels[:] = background
            rasterizer.draw_shapes(animated_shapes)
            capture_frame(STEP_FRAME_MS)
    file = io.BytesIO()
    durations_ms[-1] = LAST_FRAME_MS
    frames[0].save(file, "GIF", save_all=True, append_images=frames[1:], duration=durations_ms, loop=0)
    return file.getvalue()


def _build_palette(theme: str) -> Image.Image:
    """Return the colors of `theme`, plus blends for antialiased edges.

    All frames use this one palette, because a palette per frame would flicker.
    """
    named_colors = {name: ImageColor.getrgb(color) for name, color in THEMES[theme].items()}
    colors: list[tuple[int, ...]] = list(named_colors.values())
    for fraction, base_name, overlay_name in product(
        (0.5, 0.25, 0.75), ("card", "text", "page"), named_colors
    ):
        blend = tuple(
            round(a + (b - a) * fraction)
            for a, b in zip(named_colors[base_name], named_colors[overlay_name], strict=True)
        )
        if all(math.dist(blend, color) > 14 for color in colors):
            colors.append(blend)
    palette = Image.new("P", (1, 1))
    palette.putpalette([channel for color in colors[:255] for channel in color])
    return palette


def _interpolate_position(shape: Shape, origin: Shape, progress: float) -> Shape:
    return replace(
        shape, x=origin.x + (shape.x - origin.x) * progress, y=origin.y + (shape.y - origin.y) * progress
    )
