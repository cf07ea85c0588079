"""Runs a lesson's cells in this process, so that a test can check its prose against its variables.

nbval runs the same notebooks in a real kernel, including their displays.
"""

import shutil
from pathlib import Path

import matplotlib.pyplot as plt
import nbformat
import pytest

NOTEBOOKS = Path(__file__).parents[2] / "notebooks"


class Lesson:
    """An executed notebook whose global variables are attributes. Cells are addressed by id."""

    def __init__(self, number):
        (path,) = NOTEBOOKS.glob(f"{number}-*.ipynb")
        cells = nbformat.read(path, as_version=4).cells
        self.code = {cell.id: cell.source for cell in cells if cell.cell_type == "code"}
        self.prose = " ".join(
            word for cell in cells if cell.cell_type == "markdown" for word in cell.source.split()
        )
        self.variables = {"__name__": "__main__"}
        plt.switch_backend("agg")
        # Also run in reverse order: the prose must stay true when a learner reruns cells.
        self.run_cells(*self.code, *reversed(self.code))
        plt.close("all")

    def __getattr__(self, name):
        return self.variables[name]

    def has_text(self, text):
        return text in self.prose

    def run_cells(self, *ids):
        for id in ids:
            exec(compile(self.code[id], f"<cell {id}>", "exec"), self.variables)

    def submit_answer(self, id, *functions):
        """Replace the notebook's functions of the same names with `functions`, and run cell `id`-check."""
        assert all(function.__name__ in self.variables for function in functions)
        self.variables.update({function.__name__: function for function in functions})
        self.run_cells(f"{id}-check")


@pytest.fixture(scope="session")
def open_lesson():
    return Lesson


@pytest.fixture(scope="module", params=["offline", "novel"])
def book_file_name(request, tmp_path_factory):
    """Run a lesson with the novel and with the offline fallback text: its prose must hold for both."""
    cache = tmp_path_factory.mktemp("cache")
    if request.param == "novel":
        shutil.copy(request.getfixturevalue("shared_data") / "text" / "pride-and-prejudice.txt", cache)
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("MRLAB_CACHE", str(cache))
        yield "pride-and-prejudice.txt" if request.param == "novel" else "python-reference.txt"
