"""An instructor's own notebook. tests/test_install.py exports the course's."""

from pathlib import Path

import nbformat
import pytest

from mrlab.cli import main
from mrlab.demos.slides import PAGE_HEADER

SETUP = """%config Completer.use_jedi = False
from mrlab import mapreduce
from mrlab.demos import Demo
run = mapreduce.run("words.txt", lambda line: [(line, 1)])
"""
DEMO = "Demo({!r}, question='Which?', surprise=f'It is {{run.output[0][0]}}.', runs=run)"


@pytest.fixture(autouse=True)
def empty_working_directory(monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)


def write_notebook(*cells):
    path = Path("my course/week 1.ipynb")
    path.parent.mkdir()
    path.with_name("words.txt").write_text("café\n", encoding="utf-8")
    notebook = nbformat.v4.new_notebook(cells=[nbformat.v4.new_code_cell(cell) for cell in cells])
    path.write_text(nbformat.writes(notebook), encoding="utf-8-sig")
    return str(path)


def test_export_writes_page_per_displayed_demo_and_replaces_previous_export(capsys):
    displayed_cells = [
        "answer = 42\n" + DEMO.format("../Tea?"),
        f"display({DEMO.format('茶')})",
        DEMO.format("../Tea?"),
    ]
    notebook = write_notebook(SETUP, "unshown = " + DEMO.format("Never"), *displayed_cells)
    Path("out").mkdir()
    Path("out/index.html").write_text(PAGE_HEADER + "old")
    assert main(["demos", "out", notebook]) == 0
    pages = {path.name: path.read_text(encoding="utf-8") for path in Path("out").iterdir()}
    assert sorted(pages) == ["01-tea.html", "02.html", "03-tea.html", "index.html"]
    assert all(f'href="{name}"' in pages["index.html"] for name in sorted(pages)[:3])
    assert "It is café." in pages["02.html"] and "<title>茶</title>" in pages["02.html"]
    assert ['href="#code"' in pages[name] for name in ("01-tea.html", "02.html")] == [True, False]
    assert capsys.readouterr().out.endswith("/out/index.html\n")


@pytest.mark.parametrize(
    ("cells", "expected_message"),
    [
        ([SETUP, DEMO.format("Fine"), "1 / 0"], "Code cell 3 of week 1.ipynb raised ZeroDivisionError"),
        ([SETUP, "run.output"], "No cell of week 1"),
    ],
    ids=["an error", "no demo"],
)
def test_failing_notebook_writes_no_output(capsys, cells, expected_message):
    assert main(["demos", "out", write_notebook(*cells)]) == 1
    assert expected_message in capsys.readouterr().err and not Path("out").exists()


@pytest.mark.parametrize(
    ("arguments", "expected_message"),
    [
        (["."], "index.html exists, and is not from an earlier export"),
        (["index.html"], "index.html is a file"),
        (["out", "missing.ipynb"], "missing.ipynb cannot be read"),
        (["out", "index.html"], "is no notebook"),
    ],
)
def test_invalid_path_reports_error_and_changes_no_file(capsys, arguments, expected_message):
    Path("index.html").write_text("my course's home page")
    assert main(["demos", *arguments]) == 1
    assert expected_message in capsys.readouterr().err
    assert [path.read_text() for path in Path().iterdir()] == ["my course's home page"]


def test_notebook_as_output_directory_reports_usage(capsys):
    with pytest.raises(SystemExit):
        main(["demos", "mine.ipynb"])
    assert "mrlab demos slides mine.ipynb" in capsys.readouterr().err
