"""Rasterize a scene with matplotlib."""

import io
import warnings
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from functools import lru_cache
from typing import Any

import numpy as np
from matplotlib import style
from matplotlib.backends.backend_agg import RendererAgg
from matplotlib.colors import to_rgba
from matplotlib.font_manager import FontProperties
from matplotlib.patches import BoxStyle
from matplotlib.path import Path
from matplotlib.textpath import text_to_path
from matplotlib.transforms import Affine2D
from PIL import Image, ImageColor

from mrlab.viz.scene import Scene, Shape
from mrlab.viz.theme import THEMES

PNG_WIDTH_PIXELS, MAX_HEIGHT_PIXELS = 1920, 8000  # pixels
RIBBON_PATH_CODES = [Path.MOVETO, *[Path.CURVE4] * 3, Path.LINETO, *[Path.CURVE4] * 3]
ANCHOR_FRACTIONS = {"start": 0, "middle": 0.5, "end": 1}  # the fraction of the text width left of the anchor


@lru_cache(maxsize=4096)
def _build_text_path(text: str, monospace: bool, bold: bool) -> tuple[Path, float]:
    """Return the outline and width of `text` at font size 1. Cached, because GIF frames repeat most text."""
    family, weight = "DejaVu Sans Mono" if monospace else "DejaVu Sans", "bold" if bold else "normal"
    font = FontProperties(family=family, weight=weight, size=1)
    vertices, codes = text_to_path.get_text_path(font, text)
    unit_scale = Affine2D().scale(1 / text_to_path.FONT_SCALE, -1 / text_to_path.FONT_SCALE)
    width, _, _ = text_to_path.get_text_width_height_descent(text, font, ismath=False)
    return Path(vertices, codes).transformed(unit_scale), width


class Rasterizer:
    """Draws a `width` by `height` scene on one reusable Agg canvas that is `width_pixels` wide.

    A matplotlib artist per shape would be far slower.
    """

    def __init__(self, width: float, height: float, width_pixels: int, theme: str) -> None:
        self.colors = THEMES[theme]
        zoom = min(width_pixels / width, MAX_HEIGHT_PIXELS / height)
        self.size = round(width * zoom), round(height * zoom)
        # At 72 dpi, one scene unit equals one point of line width.
        self.canvas = RendererAgg(*self.size, dpi=72 * zoom)  # type: ignore[no-untyped-call]
        self.transform = Affine2D().scale(zoom, -zoom).translate(0, self.size[1]).frozen()
        self.pixels = np.asarray(self.canvas.buffer_rgba())  # type: ignore[no-untyped-call]

    def clear_canvas(self) -> None:
        """Fill the canvas with the background color."""
        self.pixels.view("u4")[:] = np.array([*ImageColor.getrgb(self.colors["page"]), 255], "u1").view("u4")

    def draw_shapes(self, shapes: Iterable[Shape]) -> None:
        """Draw `shapes` in order, over the current contents."""
        for shape in shapes:
            if shape.fill or shape.stroke:
                self._draw_path(_build_outline(shape), self.transform, shape)
            font_size = (
                shape.font_size if shape.monospace else shape.font_size * 0.93
            )  # DejaVu Sans is a wide font
            for x, y, anchor, text in shape.get_text_runs():
                if text.strip():
                    outline, width = _build_text_path(text, shape.monospace, shape.bold)
                    text_transform = (
                        Affine2D()
                        .scale(font_size)
                        .translate(x - width * font_size * ANCHOR_FRACTIONS[anchor], y)
                    )
                    self._draw_path(outline, text_transform + self.transform, Shape(fill=shape.text_color))

    def to_image(self) -> Image.Image:
        """Return a copy of the canvas as an RGB image."""
        return Image.fromarray(self.pixels).convert("RGB")

    def _draw_path(self, outline: Path, transform: Any, shape: Shape) -> None:
        graphics_context = self.canvas.new_gc()
        graphics_context.set_snap(False)
        graphics_context.set_linewidth(1 if shape.stroke else 0)
        if shape.stroke:
            graphics_context.set_foreground(to_rgba(self.colors[shape.stroke], shape.opacity), isRGBA=True)
        if shape.dashed:
            graphics_context.set_dashes(0, (4, 3))
        fill = to_rgba(self.colors[shape.fill], shape.opacity) if shape.fill else None
        self.canvas.draw_path(graphics_context, outline, transform, fill)  # type: ignore[no-untyped-call]


def _build_outline(shape: Shape) -> Path:
    if shape.points:
        return Path(shape.get_absolute_points())
    if shape.y2 is not None:
        return Path(shape.get_ribbon_points(), RIBBON_PATH_CODES)
    return BoxStyle.Round(pad=0, rounding_size=shape.get_corner_radius())(
        shape.x, shape.y, shape.w, shape.h, 1
    )


@contextmanager
def use_default_style() -> Iterator[None]:
    """Ignore the user's matplotlib style, and suppress warnings about missing glyphs."""
    with style.context("default"), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing|Matplotlib currently does not support")
        yield


def render_png(page: Scene, theme: str) -> bytes:
    """Return the shapes of `page` as a PNG in `theme`."""
    with use_default_style():
        rasterizer, file = Rasterizer(page.width, page.height, PNG_WIDTH_PIXELS, theme), io.BytesIO()
        rasterizer.clear_canvas()
        rasterizer.draw_shapes(page.shapes)
        rasterizer.to_image().save(file, "PNG", compress_level=3)
        return file.getvalue()
