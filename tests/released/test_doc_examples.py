"""The examples and names in the user docs of mrlab 0.1.0 still work."""

from pathlib import Path

import pytest

from tests.doc_examples import can_resolve, list_pages, read_python_blocks, run_examples

RELEASED_DOCS = Path(__file__).with_name("data") / "docs"
CURRENT_EXAMPLES = [read_python_blocks(page) for page in list_pages()]
# tests/test_docs.py already runs each page whose blocks are unchanged.
CHANGED_PAGES = [
    page for page in sorted(RELEASED_DOCS.glob("*.md")) if read_python_blocks(page) not in CURRENT_EXAMPLES
]


@pytest.mark.parametrize("page", CHANGED_PAGES, ids=lambda page: page.name)
def test_released_examples_run(page, tmp_path):
    result = run_examples(page, tmp_path)
    assert result.returncode == 0, result.stderr


def test_released_names_resolve():
    names = (RELEASED_DOCS / "names.txt").read_text(encoding="utf-8").split()
    assert "mrlab.mapreduce.run" in names
    assert [name for name in names if not can_resolve(name)] == []
