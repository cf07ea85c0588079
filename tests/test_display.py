"""The display hook: every report type has a renderer, and `viz` loads only when something is rendered."""

import dataclasses
import inspect
import subprocess
import sys

import pytest

from mrlab import display
from mrlab.trace.reports import filesystem, runs, serving, unix, workflow
from mrlab.viz.renderers import get_renderers

LAZY_LOADING_SCRIPT = """
import sys
import mrlab

filesystem = mrlab.FileSystem()
run = mrlab.mapreduce.run(["a"], lambda line: [(line, 1)])
run.explain(), repr(run), repr(filesystem)
assert not {"mrlab.viz", "markupsafe", "wcwidth"} & set(sys.modules)
assert "Distributed filesystem" in filesystem._repr_html_()
assert not {"matplotlib", "pandas", "ipywidgets"} & set(sys.modules)
"""


def test_viz_is_imported_by_the_first_rendering():
    subprocess.run([sys.executable, "-c", LAZY_LOADING_SCRIPT], check=True, timeout=60)


@pytest.mark.parametrize("module", [filesystem, runs, serving, unix, workflow])
def test_each_report_has_a_renderer_or_is_part_of_another_report(module):
    report_types = [
        member
        for member in vars(module).values()
        if dataclasses.is_dataclass(member) and member.__module__ == module.__name__
    ]
    field_types = " ".join(str(inspect.get_annotations(report_type)) for report_type in report_types)
    assert report_types
    for report_type in report_types:
        assert report_type in get_renderers() or f".{report_type.__name__}" in field_types


def test_unregistered_report_type_raises_type_error():
    with pytest.raises(TypeError, match="reports of type int"):
        display.render_report(1)
