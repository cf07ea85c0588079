"""Learners keep their copies of the lessons across releases, so a lesson may use only documented names."""

import ast
import re
from pathlib import Path

import nbformat
import pytest
from IPython.core.inputtransformer2 import TransformerManager

from mrlab.topics import TOPICS

ROOT = Path(__file__).parents[2]
PUBLIC_MODULES = {"mrlab", "mrlab.course.capstone", "mrlab.dataflow", "mrlab.demos", "mrlab.workflow"}
INTERNAL_PAGES = {"architecture.md", "engines.md"}
USER_DOCS = "\n".join(
    page.read_text(encoding="utf-8") for page in ROOT.glob("docs/*.md") if page.name not in INTERNAL_PAGES
)
DOCUMENTED_NAMES = set(re.findall(r"\w+", USER_DOCS))


@pytest.fixture(params=sorted(ROOT.glob("notebooks/*.ipynb")), ids=lambda path: path.stem)
def syntax_nodes(request):
    cells = nbformat.read(request.param, as_version=4).cells
    sources = [TransformerManager().transform_cell(cell.source) for cell in cells if cell.cell_type == "code"]
    return list(ast.walk(ast.parse("\n".join(sources))))


def test_lesson_uses_only_documented_modules_and_names(syntax_nodes):
    modules, imported_names = set(), {"mrlab"}
    for node in syntax_nodes:
        if isinstance(node, ast.Import):
            modules |= {alias.name for alias in node.names if alias.name.startswith("mrlab")}
        elif isinstance(node, ast.ImportFrom) and node.module.startswith("mrlab"):
            modules.add(node.module)
            imported_names |= {alias.name for alias in node.names}
    attributes = {
        node.attr
        for node in syntax_nodes
        if isinstance(node, ast.Attribute) and ast.unparse(node.value) in imported_names
    }
    assert modules - PUBLIC_MODULES == set()
    assert (imported_names | attributes) - DOCUMENTED_NAMES == set()


def test_lesson_shows_source_only_by_topic(syntax_nodes):
    calls = [node for node in syntax_nodes if isinstance(node, ast.Call)]
    arguments = {ast.unparse(call.args[0]) for call in calls if ast.unparse(call.func) == "mrlab.source"}
    assert arguments - set(map(repr, TOPICS)) == set()
