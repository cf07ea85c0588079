"""The base class of static images, which display in a notebook and can be saved as files."""

import base64
import os
from abc import ABC, abstractmethod
from pathlib import Path

from markupsafe import escape

from mrlab.errors import UsageError
from mrlab.viz.scene import Scene
from mrlab.viz.svg import render_svg
from mrlab.viz.theme import THEMES
from mrlab.writing import write_atomically

MIN_SCALE = 0.75  # in a narrower container, the image scrolls
# An untrusted notebook drops this style sheet, and then shows only the light image.
THEME_STYLE = """<style>body[data-jp-theme-light=false] .mr-picture img { display: none }
body[data-jp-theme-light=false] .mr-picture img + img { display: inline !important }</style>"""


def render_image_bytes(page: Scene, suffix: str, theme: str) -> bytes:
    """Return `page` in `theme`, as SVG if `suffix` is ".svg" and otherwise as PNG."""
    if suffix == ".svg":
        return render_svg(page, theme).encode()
    from mrlab.viz.figure import render_png

    return render_png(page, theme)


class Picture(ABC):
    @abstractmethod
    def build_scene(self) -> Scene: ...

    def save(self, path: str | os.PathLike[str], theme: str = "light") -> Path:
        """Write the image to `path` in `theme`, and return the path.

        Raises `UsageError` unless the suffix is .svg or .png and `theme` is "light" or "dark".
        """
        path = Path(path).expanduser()
        if path.suffix.lower() not in (".svg", ".png") or theme not in THEMES:
            raise UsageError(
                f"Cannot save this image to {path.name!r} with theme={theme!r}.",
                hint='Use the suffix .svg or .png, and theme="light" or "dark".',
            )
        write_atomically(path, render_image_bytes(self._build_page(), path.suffix.lower(), theme))
        return path

    def _repr_html_(self) -> str:
        page, images = self._build_page(), ""
        base_style = f"min-width: {page.width * MIN_SCALE:.0f}px; margin: 0"
        for theme, style in (("light", base_style), ("dark", f"{base_style}; display: none")):
            data = base64.b64encode(render_svg(page, theme).encode()).decode()
            images += (
                f'<img style="{style}" alt="{escape(repr(self))}" src="data:image/svg+xml;base64,{data}">'
            )
        return f'{THEME_STYLE}<div class="mr-picture" style="overflow-x: auto">{images}</div>'

    def _build_page(self) -> Scene:
        scene = self.build_scene()
        return Scene(scene.width, scene.height, scene.get_sorted_shapes())
