"""Find text that overlaps other text or overflows its box or its scene, at any step.

Widths are those of DejaVu, the widest font that a browser is likely to choose.
"""

from functools import cache
from typing import NamedTuple

from matplotlib.font_manager import FontProperties, findfont
from PIL import ImageFont

from mrlab.formatting import get_text_width
from mrlab.viz.scene import CHARACTER_WIDTH_EM, Shape

TOLERANCE = 1  # glyphs have side bearings


class TextBox(NamedTuple):
    left: float
    top: float
    right: float
    bottom: float
    text: str
    shape: Shape
    start_step: int
    end_step: int


@cache
def _load_font(bold):
    return ImageFont.truetype(
        findfont(FontProperties(family="DejaVu Sans", weight="bold" if bold else "normal")), 100
    )


@cache
def _measure_text_width(text, monospace, bold):
    if monospace:
        return get_text_width(text) * CHARACTER_WIDTH_EM
    return sum(
        1 if get_text_width(letter) == 2 else _load_font(bold).getlength(letter) / 100 for letter in text
    )


def _find_text_boxes(shape):
    end_step = shape.start_step + 1 if shape.transient else shape.end_step
    for x, y, anchor, text in shape.get_text_runs() if shape.font_size else ():
        if text.strip():
            length = _measure_text_width(text, shape.monospace, shape.bold) * shape.font_size
            left = x - length * {"start": 0, "middle": 0.5, "end": 1}[anchor]
            yield TextBox(
                left,
                y - 0.76 * shape.font_size,
                left + length,
                y + 0.2 * shape.font_size,
                text,
                shape,
                shape.start_step,
                end_step,
            )


def _are_visible_together(first, other):
    """Return False if either shape is an on-demand panel that is meant to cover the other."""
    return not (first.on_demand or other.on_demand) or (first.on_demand, first.keys) == (
        other.on_demand,
        other.keys,
    )


def _find_overlaps(text_boxes):
    """Sweep through the steps, and compare each text box with the visible ones in the same rows."""
    rows = {}
    for text_box in sorted(text_boxes, key=lambda text_box: text_box.start_step):
        for row in {int(text_box.top // 24), int(text_box.bottom // 24)}:
            rows[row] = [other for other in rows.get(row, []) if other.end_step > text_box.start_step]
            for other in rows[row]:
                overlap_width = min(text_box.right, other.right) - max(text_box.left, other.left)
                overlap_height = min(text_box.bottom, other.bottom) - max(text_box.top, other.top)
                if (
                    min(overlap_width, overlap_height) > TOLERANCE
                    and text_box[:5] != other[:5]
                    and _are_visible_together(text_box.shape, other.shape)
                ):
                    yield f"{other.text!r} and {text_box.text!r} overlap at step {text_box.start_step}"
            rows[row].append(text_box)


def find_layout_errors(scene):
    text_boxes = [text_box for shape in scene.get_sorted_shapes() for text_box in _find_text_boxes(shape)]
    errors = set(_find_overlaps(text_boxes))
    for text_box in text_boxes:
        box = text_box.shape
        if (
            min(
                text_box.left,
                text_box.top,
                scene.width - text_box.right,
                scene.height - text_box.bottom,
            )
            < -2 * TOLERANCE
        ):
            errors.add(f"{text_box.text!r} overflows the scene")
        elif (box.fill or box.stroke) and min(
            text_box.left - box.x, box.x + box.w - text_box.right
        ) < -TOLERANCE:
            errors.add(f"{text_box.text!r} overflows its box")
    return sorted(errors)
