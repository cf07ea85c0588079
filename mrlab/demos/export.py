"""Run a notebook in a separate kernel, and write a page for each demonstration that it displays."""

import json
import math
import os
import tempfile
from collections.abc import Iterator
from dataclasses import asdict
from pathlib import Path
from typing import Any

from mrlab.course.grading.kernel import STARTUP_TIMEOUT_SECONDS, Kernel, KernelLostError, Limits
from mrlab.course.grading.submissions import read_notebook
from mrlab.demos.demo import Demo
from mrlab.demos.slides import INDEX_FILE_NAME, PAGE_HEADER, Deck, render_pages
from mrlab.errors import InputError, OutputError
from mrlab.writing import write_atomically


def export_demos(notebook: Path, output_directory: Path, cell_timeout_seconds: float) -> Iterator[str]:
    """Run `notebook` and write its pages to `output_directory`, yielding each title as its cell ends.

    Nothing is written unless every cell succeeds within `cell_timeout_seconds`. Raises InputError if the
    notebook is unreadable, fails or displays no demonstration, and OutputError if a page would replace a file
    that is not from an earlier export.
    """
    if output_directory.exists() and not output_directory.is_dir():
        raise OutputError(
            f"{output_directory} is a file, not a directory.",
            hint="Pass the output directory first, and then the notebook.",
        )
    _check_replaceable(output_directory / INDEX_FILE_NAME)
    decks = []
    for deck in _collect_decks(notebook, cell_timeout_seconds):
        decks.append(deck)
        yield deck.title
    if not decks:
        raise InputError(
            f"No cell of {notebook.name} displays a demonstration.", hint="End a cell with Demo(...)."
        )
    files = {output_directory / name: page for name, page in render_pages(decks, notebook.name)}
    for path in files:
        _check_replaceable(path)
    for path, page in files.items():
        write_atomically(path, page.encode(errors="replace"))


def _check_replaceable(path: Path) -> None:
    if os.path.lexists(path) and not (path.is_file() and path.read_bytes().startswith(PAGE_HEADER.encode())):
        raise OutputError(
            f"{path} exists, and is not from an earlier export.", hint="Choose another output directory."
        )


def _read_code_cells(path: Path) -> list[str]:
    try:
        notebook = read_notebook(path.name, path.read_bytes())
    except OSError as error:
        raise InputError(f"{path} cannot be read: {error.strerror}.") from None
    if notebook.parse_error:
        raise InputError(notebook.parse_error, hint="Pass an .ipynb file that JupyterLab can open.")
    return notebook.cells


def _collect_decks(notebook: Path, cell_timeout_seconds: float) -> Iterator[Deck]:
    cells = _read_code_cells(notebook)
    with (
        tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as home,
        Kernel(notebook.absolute().parent, Path(home), Limits(megabytes=math.inf)) as kernel,
    ):
        deck_path = Path(home, "decks.jsonl")
        deck_path.touch()
        preamble = (
            f"__import__('importlib').import_module({__name__!r}).install_display_hook({str(deck_path)!r})"
        )
        if failure := kernel.run_cell(preamble, STARTUP_TIMEOUT_SECONDS, store_history=False):
            raise InputError(
                f"Importing mrlab beside {notebook} {failure}",
                hint="Check whether a file in that directory shadows a library.",
            )
        with deck_path.open(encoding="utf-8") as deck_file:
            for number, cell in enumerate(cells, 1):
                try:
                    failure = kernel.run_cell(cell, cell_timeout_seconds)
                except KernelLostError as error:
                    failure = str(error)
                if failure:
                    raise InputError(
                        f"Code cell {number} of {notebook.name} {failure}",
                        hint=f"First line:  {cell.strip().splitlines()[0]}\n"
                        "No page was written. Fix the cell, or raise --seconds if it timed out.",
                    )
                yield from (Deck(**json.loads(line)) for line in deck_file.readlines())


def install_display_hook(deck_path: str) -> None:
    """In the kernel, append each displayed `Demo` to `deck_path` as a JSON line, instead of showing it."""
    from IPython.core.interactiveshell import InteractiveShell

    shell: Any = InteractiveShell.instance()

    def write_deck(demo: Demo) -> None:
        deck = Deck.from_demo(demo, cell=shell.history_manager.input_hist_raw[-1])
        with open(deck_path, "a", encoding="utf-8") as file:
            print(json.dumps(asdict(deck)), file=file)

    shell.ast_node_interactivity = "last_expr"
    shell.display_formatter.ipython_display_formatter.for_type(Demo, write_deck)
