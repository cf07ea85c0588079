import re
from pathlib import Path

import nbformat
import pytest

NOTEBOOKS = Path(__file__).parents[2] / "notebooks"
LINK = r"\]\(([^)]+\.ipynb)\)"


def read_notebook_text(name):
    return "\n".join(cell.source for cell in nbformat.read(NOTEBOOKS / name, 4).cells)


@pytest.mark.parametrize("name", sorted(path.name for path in NOTEBOOKS.glob("[0-9]*.ipynb")))
def test_contents_row_matches_lesson_header(name):
    lesson = read_notebook_text(name)
    title = lesson.partition("\n")[0].removeprefix("# ")
    (row,) = [
        line
        for line in read_notebook_text("contents.ipynb").splitlines()
        if line.startswith(f"| [{title}]({name})")
    ]
    summary, minutes, prerequisites = (cell.strip() for cell in row.split("|")[2:5])
    question, core = summary.split("<br>**Core:** ")
    assert f"**{question}**" in lesson
    if not name.startswith("00"):
        assert f"**The core:** {core}" in lesson and f"**Time:** about {minutes} minutes" in lesson
        assert set(re.findall(LINK, prerequisites)) == set(
            re.findall(LINK, re.search("You need:.*", lesson)[0])
        )


def test_first_lesson_links_to_contents_and_contents_to_demos():
    assert "contents.ipynb" in re.findall(LINK, read_notebook_text("00-start-here.ipynb"))
    assert "demos.ipynb" in re.findall(LINK, read_notebook_text("contents.ipynb"))
