"""Bundle the player's JavaScript, and render a player as one HTML file that needs no network or kernel."""

import json
import zlib
from base64 import b64encode
from functools import cache
from importlib.resources import files

from markupsafe import escape

from mrlab.viz.player_model import PlayerModel
from mrlab.viz.still import build_still, get_caption
from mrlab.viz.svg import render_svg
from mrlab.viz.theme import build_theme_stylesheet

STYLESHEETS = ("shell", "views", "sizes")
# Each module comes after those that it imports.
MODULES = (
    "dom",
    "playback",
    "shapes",
    "scene_view",
    "chart",
    "timeline",
    "counters",
    "controls",
    "fault_menu",
    "shell",
    "main",
)

# A widget's code is loaded from a blob, where "./dom.js" does not resolve, so each module gets a blob URL.
# A notebook's players share the linked modules. Only `render` awaits them, as anywidget's loading times out.
LINKER_SCRIPT = """
async function link() {
  const urls = {};
  for (const [name, source] of Object.entries(MODULES)) {
    const linked = source.replace(/from "\\.\\/(\\w+)\\.js"/g, (_, other) => `from "${urls[other]}"`);
    urls[name] = URL.createObjectURL(new Blob([linked], { type: "text/javascript" }));
  }
  return import(urls.main);
}
const linked = (globalThis[Symbol.for(`mrlab ${CHECKSUM}`)] ??= link());
const player = { render: async (context) => (await linked).createPlayer(CSS).render(context) };
"""

PAGE_TEMPLATE = """<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta name="color-scheme" content="light dark">
<title>{title}</title>
<body style="margin: 0">
{player}
"""

PLAYER_TEMPLATE = """<div id="player">{fallback}</div>
<script type="module">
{code}
const payload = {payload};
const model = {{ get: () => payload, on() {{}}, off() {{}} }};
player.render({{ model, el: document.getElementById("player"), page: true }});
</script>
"""


def _format_script_literal(value: object) -> str:
    """Return `value` as a JavaScript literal that cannot close the enclosing <script> element."""
    return json.dumps(value).replace("<", "\\u003c")


@cache
def bundle_player_code() -> str:
    """Return the JavaScript source that defines `player`."""
    static_directory = files("mrlab.viz") / "static"
    modules = {name: (static_directory / f"{name}.js").read_text("utf-8") for name in MODULES}
    css = build_theme_stylesheet() + "".join(
        (static_directory / f"{name}.css").read_text("utf-8") for name in STYLESHEETS
    )
    constants = {
        "MODULES": modules,
        "CSS": css,
        "CHECKSUM": zlib.crc32(_format_script_literal(modules).encode()),
    }
    return (
        "".join(f"const {name} = {_format_script_literal(value)};\n" for name, value in constants.items())
        + LINKER_SCRIPT
    )


def render_still_image(model: PlayerModel) -> str:
    """Return an <img> of `model`, the fallback for where scripts cannot run."""
    encoded_svg = b64encode(render_svg(build_still(model)).encode()).decode()
    alt_text = escape(
        f"{model.primary.title}: {model.primary.subtitle}. {get_caption(model, model.still_step)}"
    )
    source = f"data:image/svg+xml;base64,{encoded_svg}"
    return f'<img class="mr-still" style="max-width: 100%" alt="{alt_text}" src="{source}">'


def render_embedded_player(model: PlayerModel) -> str:
    """Return an HTML fragment that plays `model`. Its height is `--page-height`, or else the window's."""
    return PLAYER_TEMPLATE.format(
        fallback=render_still_image(model),
        code=bundle_player_code(),
        payload=_format_script_literal(model.to_json()),
    )


def render_html_page(model: PlayerModel) -> str:
    """Return a standalone HTML page that plays `model`."""
    return PAGE_TEMPLATE.format(title=escape(model.primary.title), player=render_embedded_player(model))
