"""The public import path of the capstone lesson's cost model, site preview and reference implementation."""

from mrlab.course.display.site import site
from mrlab.course.kinds.pipeline import COSTS
from mrlab.course.lessons import town

__all__ = ["COSTS", "site", "town"]
