"""Render a scene as SVG. This imports no plotting library, which keeps displaying a run fast."""

from xml.etree.ElementTree import Element, SubElement, tostring

from mrlab.viz.scene import Scene, Shape
from mrlab.viz.theme import THEMES

SANS_FONTS = "system-ui, 'Segoe UI', Helvetica, Arial, sans-serif"
MONOSPACE_FONTS = "Menlo, 'DejaVu Sans Mono', Consolas, monospace"


def render_svg(page: Scene, theme: str = "light") -> str:
    """Return the shapes of `page` as an SVG document in `theme`."""
    colors = THEMES[theme] | {"": "none"}
    root = Element(
        "svg", xmlns="http://www.w3.org/2000/svg", viewBox=f"0 0 {page.width:.0f} {page.height:.0f}"
    )
    root.attrib |= {"width": f"{page.width:.0f}", "height": f"{page.height:.0f}", "font-family": SANS_FONTS}
    SubElement(root, "rect", width="100%", height="100%", fill=colors["page"])
    for shape in page.shapes:
        if shape.fill or shape.stroke:
            paint = {"fill": colors[shape.fill], "stroke": colors[shape.stroke]}
            paint |= {"opacity": f"{shape.opacity:g}"} if shape.opacity < 1 else {}
            paint |= {"stroke-dasharray": "4 3"} if shape.dashed else {}
            tag, outline = _build_outline(shape)
            SubElement(root, tag, outline | paint)
        for x, y, anchor, text in shape.get_text_runs():
            font = {
                "font-size": f"{shape.font_size:g}",
                "text-anchor": anchor,
                "fill": colors[shape.text_color],
            }
            font |= {"font-family": MONOSPACE_FONTS} if shape.monospace else {}
            font |= {"font-weight": "bold"} if shape.bold else {}
            SubElement(root, "text", font, x=f"{x:.1f}", y=f"{y:.1f}").text = text
    return tostring(root, encoding="unicode")


def _build_outline(shape: Shape) -> tuple[str, dict[str, str]]:
    if shape.points:
        return "polyline", {"points": " ".join(f"{x:.1f},{y:.1f}" for x, y in shape.get_absolute_points())}
    if shape.y2 is None:
        box = {
            "x": shape.x,
            "y": shape.y,
            "width": shape.w,
            "height": shape.h,
            "rx": shape.get_corner_radius(),
        }
        return "rect", {name: f"{value:.1f}" for name, value in box.items()}
    points = [f"{x:.1f} {y:.1f}" for x, y in shape.get_ribbon_points()]
    return "path", {"d": "M{} C{} {} {} L{} C{} {} {}Z".format(*points)}
