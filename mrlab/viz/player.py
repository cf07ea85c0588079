"""The public entry points of the player: `show`, `show_comparison`, `save` and `panel`."""

import os
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from mrlab.errors import UsageError
from mrlab.runtime.process_state import defer_garbage_collection
from mrlab.viz.page import render_html_page
from mrlab.viz.picture import render_image_bytes
from mrlab.viz.player_model import PlayerModel
from mrlab.viz.still import build_still
from mrlab.viz.theme import THEMES
from mrlab.writing import write_atomically

if TYPE_CHECKING:
    from mrlab.trace.run import Run
    from mrlab.viz.sliders import Panel
    from mrlab.viz.widget import PlayerWidget


class Player:
    """Displays `model` as the interactive player, or as a still image where widgets cannot run."""

    def __init__(self, model: PlayerModel) -> None:
        self.model = model
        self._widget: PlayerWidget | None = None

    @property
    def widget(self) -> PlayerWidget:
        """The player as an ipywidget, for use in a custom layout."""
        from mrlab.viz.widget import PlayerWidget

        if self._widget is None or self._widget.comm is None:
            self._widget = PlayerWidget(self.model)
        return self._widget

    @property
    def runs(self) -> list[Run]:
        """The displayed runs. Forks created by clicking on a node come last."""
        return [
            view_model.run
            for view_model in (self._widget.channel if self._widget else self.model).view_models
        ]

    def __repr__(self) -> str:
        return f"<Player of {self.model.primary.title}: display it in a notebook, or call .save('run.html')>"

    def _ipython_display_(self) -> None:
        with defer_garbage_collection():
            from mrlab.viz.widget import display_with_still

            display_with_still(self.model, self.widget)

    def save(self, path: str | os.PathLike[str], theme: str = "light") -> Path:
        """Write an offline player (.html), a still (.png, .svg) or an animation (.gif) to `path`.

        Returns the path. Raises `UsageError` for another suffix, or unless `theme` is "light" or "dark".
        """
        path = Path(path).expanduser()
        if theme not in THEMES:
            raise UsageError(f"theme={theme!r} is not a theme.", hint="Use theme='light' or theme='dark'.")
        write_atomically(path, self._render_file(path, theme))
        return path

    def _render_file(self, path: Path, theme: str) -> bytes:
        suffix = path.suffix.lower()
        if suffix == ".html":
            return render_html_page(self.model).encode()
        if suffix in (".svg", ".png"):
            return render_image_bytes(build_still(self.model), suffix, theme)
        if suffix != ".gif":
            raise UsageError(
                f"Cannot infer a format from the suffix of path={path.name!r}.",
                hint="Use .html, .png, .svg or .gif.",
            )
        from mrlab.viz.animation import render_gif

        return render_gif(self.model, theme)


def show(run: Run, at: str | float | None = None, view: str | None = None, reveal: bool = True) -> Player:
    """Return a player of `run` that opens in `view` at `at`: a phase, a fault kind or a time in seconds.

    `reveal=False` hides the later steps. Raises `UsageError` if the run has no such `at` or `view`.
    """
    return Player(PlayerModel([run], at=at, view=view, reveal=reveal))


def show_comparison(runs: Sequence[Run], labels: Sequence[str]) -> Player:
    """Return a player of `runs` on one time axis. Raises `UsageError` unless `labels` has one per run."""
    return Player(PlayerModel(list(runs), list(labels), view="timeline"))


def save(
    run: Run,
    path: str | os.PathLike[str],
    forks: Iterable[Run] = (),
    *,
    at: str | float | None = None,
    view: str | None = None,
    reveal: bool = True,
    theme: str = "light",
) -> Path:
    """Write `run` and its `forks` to `path`, in the format of its suffix, and return the path.

    `at`, `view` and `reveal` are as in `show`, and `theme` applies to images. An image with forks shows their
    timelines. Raises `UsageError` for an invalid argument.
    """
    runs = [run, *forks] if isinstance(forks, Iterable) else [run, forks]
    if len(runs) > 1 and Path(path).suffix.lower() != ".html":
        if view not in (None, "timeline"):
            raise UsageError(
                f"An image shows forks only in the timeline view, but view={view!r}.",
                hint="Omit view=, or save as .html.",
            )
        view = "timeline"
    return Player(PlayerModel(runs, at=at, view=view, reveal=reveal)).save(path, theme)


def panel(run: Run) -> Panel:
    """Return a player with sliders that rerun `run`. Raises `UsageError` if it was loaded from a file."""
    from mrlab.viz.sliders import Panel

    return Panel(run)
