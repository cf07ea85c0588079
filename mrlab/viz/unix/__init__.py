"""HTML renderers for pipeline stages, malformed log lines, and sort-based versus hash-based counting."""

from mrlab.viz.unix.counting import render_counting_report
from mrlab.viz.unix.stages import render_log_check, render_pipeline

__all__ = ["render_counting_report", "render_log_check", "render_pipeline"]
