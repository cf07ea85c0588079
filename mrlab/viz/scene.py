"""The scene model: shapes, each with the range of steps in which it is visible.

A view computes its layout once, in Python. The browser, the SVG writer and matplotlib only draw it.
"""

from collections.abc import Collection, Hashable
from dataclasses import dataclass, field, fields
from typing import Any

NEVER = 1_000_000
CHARACTER_WIDTH_EM = 0.605  # the width of a monospace character, as a fraction of the font size
TEXT_PADDING = 6  # between a box's edge and its text
LINE_HEIGHT = 1.25


@dataclass(slots=True, eq=False)
class Shape:
    """A box with text. With `y2`, a ribbon of thickness `h` that curves from (x, y) to (x + w, y2).

    With `points`, a polyline whose points are relative to (x, y).
    """

    x: float = 0
    y: float = 0
    w: float = 0
    h: float = 0
    text: str = ""
    right_text: str = ""  # aligned to the right edge
    y2: float | None = None
    points: tuple[tuple[float, float], ...] = ()
    fill: str = ""  # colors are names from the theme
    stroke: str = ""
    text_color: str = "text"
    opacity: float = 1
    font_size: float = 13
    bold: bool = False
    monospace: bool = False
    centered: bool = False
    dashed: bool = False
    layer: int = 2  # higher layers are drawn over lower ones
    tooltip: str = ""
    start_step: int = 0
    end_step: int = NEVER
    transient: bool = False  # visible only at `start_step`, or while its key is followed
    on_demand: bool = False  # visible only while its key is followed
    preview_step: int = NEVER  # from this step on, following its key shows a preview of the shape
    keys: tuple[int, ...] = ()  # indexes of the keys that highlight it when followed
    key: int | None = None  # the key that a click on it follows
    node: int | None = None  # the node whose fault menu a click on it opens
    lane: int | None = None  # the slot whose running attempt it shows
    origins: tuple[Shape, ...] = ()  # the shapes that its entry animation starts from

    def is_visible_at(self, step: int) -> bool:
        """Return whether the shape is visible at `step` while no key is followed."""
        if self.on_demand:
            return False
        return step == self.start_step if self.transient else self.start_step <= step < self.end_step

    def get_corner_radius(self) -> float:
        """Return the radius of a box's rounded corners."""
        return min(5, self.w / 4, self.h / 4)

    def get_ribbon_points(self) -> list[tuple[float, float]]:
        """Return a ribbon's outline: four Bézier points along its top, then four back along its bottom."""
        middle, end = self.x + self.w / 2, self.y if self.y2 is None else self.y2
        top = [(self.x, self.y), (middle, self.y), (middle, end), (self.x + self.w, end)]
        return top + [(x, y + self.h) for x, y in reversed(top)]

    def get_absolute_points(self) -> list[tuple[float, float]]:
        """Return `points` in scene coordinates."""
        return [(self.x + x, self.y + y) for x, y in self.points]

    def get_text_runs(self) -> list[tuple[float, float, str, str]]:
        """Return (x, baseline y, SVG text anchor, text) for each line of `text`, and for `right_text`."""
        rows = self.text.split("\n") if self.text else []
        baseline, gap = self.y + self.h / 2 + self.font_size * 0.35, self.font_size * LINE_HEIGHT
        x, anchor = (self.x + self.w / 2, "middle") if self.centered else (self.x + TEXT_PADDING, "start")
        text_runs = [
            (x, baseline + (index - (len(rows) - 1) / 2) * gap, anchor, row) for index, row in enumerate(rows)
        ]
        return text_runs + (
            [(self.x + self.w - TEXT_PADDING, baseline, "end", self.right_text)] if self.right_text else []
        )


SHAPE_DEFAULTS = [(f.name, f.default) for f in fields(Shape)]


def make_link(origin: Shape, target: Shape, **style: Any) -> Shape:
    """Return a curve from the right edge of `origin` to the left edge of `target`, with `style` fields."""
    x = origin.x + origin.w
    return Shape(x, origin.y + origin.h / 2, target.x - x, y2=target.y + target.h / 2, layer=3, **style)


@dataclass
class Scene:
    width: float = 0
    height: float = 0
    shapes: list[Shape] = field(default_factory=list)
    keys: list[dict[str, str]] = field(default_factory=list)  # each key's name and description
    key_noun: str = "key"  # what the interface calls a key, such as "block"
    _groups: dict[Hashable, tuple[Shape, ...]] = field(default_factory=dict)

    def add_shape(self, shape: Shape) -> Shape:
        """Append `shape` and return it."""
        self.shapes.append(shape)
        return shape

    def replace_shapes(self, group_id: Hashable, step: int, *shapes: Shape) -> None:
        """From `step` on, show `shapes` instead of the previous shapes with the same `group_id`."""
        for previous_shape in self._groups.get(group_id, ()):
            previous_shape.end_step = min(previous_shape.end_step, step)
        for shape in shapes:
            shape.start_step = step
        self._groups[group_id] = shapes
        self.shapes += shapes

    def get_sorted_shapes(self) -> list[Shape]:
        """Return the shapes that have a non-empty step range, from back to front."""
        return sorted(
            (shape for shape in self.shapes if shape.start_step < shape.end_step),
            key=lambda shape: shape.layer,
        )

    def get_visible_shapes(self, step: int, hidden_steps: Collection[int] = ()) -> list[Shape]:
        """Return the shapes visible at `step`, except those that start in `hidden_steps`."""
        return [
            shape
            for shape in self.get_sorted_shapes()
            if shape.is_visible_at(step) and shape.start_step not in hidden_steps
        ]

    def to_json(self) -> dict[str, Any]:
        """Return the scene for the browser. Each shape omits the fields that equal their defaults."""
        shapes = self.get_sorted_shapes()
        indexes = {shape: index for index, shape in enumerate(shapes)}

        def serialize_shape(shape: Shape) -> dict[str, Any]:
            overrides = {
                name: value for name, default in SHAPE_DEFAULTS if (value := getattr(shape, name)) != default
            }
            overrides |= {
                name: round(value, 2) for name, value in overrides.items() if isinstance(value, float)
            }
            if shape.origins:
                overrides["origins"] = [indexes[origin] for origin in shape.origins if origin in indexes]
            return overrides

        return {
            "width": self.width,
            "height": self.height,
            "keys": self.keys,
            "key_noun": self.key_noun,
            "defaults": dict(SHAPE_DEFAULTS),
            "shapes": [serialize_shape(shape) for shape in shapes],
        }
