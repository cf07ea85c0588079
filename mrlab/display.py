"""The only path from an engine to the display code.

An engine describes what to show as a report, which is a dataclass from `mrlab.trace.reports`, and passes it
to `render_report` or `render_html`. `mrlab.viz` registers a renderer for each report type. It is loaded by
the first call, so a job that displays nothing never imports it.
"""

from collections.abc import Callable, Mapping
from typing import Any

type Renderers = Mapping[type, Callable[[Any], object]]

_renderer_loaders: list[Callable[[], Renderers]] = []


def register_renderers(load_renderers: Callable[[], Renderers]) -> None:
    """Add the renderers that `load_renderers` returns. It is not called until a report is rendered."""
    _renderer_loaders.append(load_renderers)


def render_report(report: object) -> Any:
    """Return the view that the renderer for the type of `report` creates, such as a player or a picture.

    Raises `TypeError` if no renderer is registered for that type or for one of its base classes.
    """
    for load_renderers in _renderer_loaders:
        renderers = load_renderers()
        for report_type in type(report).__mro__:
            if report_type in renderers:
                return renderers[report_type](report)
    raise TypeError(f"No renderer is registered for reports of type {type(report).__name__}.")


def render_html(report: object) -> str:
    """Return `report` as HTML, for `_repr_html_`. Its renderer returns HTML, or a view that has HTML."""
    view = render_report(report)
    return str(view if isinstance(view, str) else view._repr_html_())
