"""Players and static images of runs. This package reads traces and reports, and imports no engine.

A run becomes a `RunViewModel`: a sequence of captioned steps, a timeline, and scenes that change per step.
All layout is computed here, once. The browser (`static/`), `svg` and `figure` only draw the result.
"""

from mrlab.viz.player import Player, panel, save, show, show_comparison

__all__ = ["Player", "panel", "save", "show", "show_comparison"]
