"""The course's demonstrations, and a small configurable one."""

from functools import cache
from pathlib import Path
from types import SimpleNamespace

import nbformat

from mrlab import faults, mapreduce
from mrlab.demos import Demo

NOTEBOOK = Path(__file__).parents[2] / "notebooks" / "demos.ipynb"
CELLS = {cell.id: cell for cell in nbformat.read(NOTEBOOK, 4).cells if cell.cell_type == "code"}
MARKUP = '</script><img src=x onerror="window.hacked=1">'


@cache
def run_cell(id):
    """Run the cell `id` in an empty namespace, and return its variables, including `demo`."""
    variables = {"__name__": "__main__"}
    exec(CELLS[id].source.replace("\nDemo(", "\ndemo = Demo("), variables)
    return SimpleNamespace(**variables)


def make_small_demo(title="A crash", **overrides):
    run = mapreduce.run(["tea", "jam"], lambda word: [(word, 1)], reducers=2)
    runs = {"healthy": run, "crashed": run.what_if(faults.Crash(after="map-1"))}
    return Demo(title, **{"question": "Slower?", "surprise": "It is.", "runs": runs} | overrides)


def make_markup_demo():
    text_fields = dict.fromkeys(["title", "question", "surprise", "topic", "given", "moral", "unit"], MARKUP)
    run = mapreduce.run([MARKUP], lambda line: [(line, 1)], reducers=1, name=MARKUP)
    return Demo(**text_fields, choices={MARKUP: True}, bars={MARKUP: 1}, runs={MARKUP: run, "again": run})
