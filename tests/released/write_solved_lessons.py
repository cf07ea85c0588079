"""Write data/solved-lessons.json: answers to the lessons of mrlab 0.1.0, and the marks that 0.1.0 gives them.

Run it with the Python of an editable installation of 0.1.0. The answers are that checkout's solutions.
"""

import ast
import csv
import json
import subprocess
import sys
import tempfile
from pathlib import Path

import nbformat

import mrlab

CHECKOUT = Path(mrlab.__file__).parents[1]
OUTPUT_PATH = Path(__file__).with_name("data") / "solved-lessons.json"
# An incorrect answer, and two that use a name from an internal import in the lesson's setup cell.
REPLACEMENTS = {
    " if rack_of(node) not in used": "",
    "iter(on_the_node + in_the_rack)": "(nearest_first([t], [s]) for t, s in on_the_node + in_the_rack)",
    "CELEBRITY = 8": "CELEBRITY = town.CELEBRITY",
}


def find_check_call(statement):
    calls = (node for node in ast.walk(statement) if isinstance(node, ast.Call))
    return next((call for call in calls if ast.unparse(call.func) == "course.check"), None)


def read_solutions():
    """Return the source and the keyword arguments of each exercise's solution."""
    solutions = {}
    for path in sorted(CHECKOUT.glob("solutions/*.py")):
        statements = []
        for statement in ast.parse(path.read_text(encoding="utf-8")).body[1:]:
            if call := find_check_call(statement):
                source = "\n".join(statements)
                for old, new in REPLACEMENTS.items():
                    source = source.replace(old, new)
                solutions[call.args[0].value] = source, {k.arg: ast.unparse(k.value) for k in call.keywords}
            elif "mrlab" not in ast.unparse(statement).partition("\n")[0]:
                statements.append(ast.unparse(statement))
    return solutions


def solve_lesson(notebook, solutions):
    """Write each solution into the cell that checks it, and return the edited sources by cell id."""
    answers = {}
    for cell in notebook.cells:
        if cell.cell_type == "code" and "course.check(" in cell.source:
            call = find_check_call(ast.parse(cell.source))
            source, arguments = solutions[call.args[0].value]
            keywords = ", ".join(f"{name}={value}" for name, value in arguments.items())
            cell.source = f'{source}\n\ncourse.check("{call.args[0].value}", {keywords})'
            answers[cell.id] = cell.source
    return answers


def grade_notebook(notebook):
    with tempfile.TemporaryDirectory() as directory:
        Path(directory, "submissions").mkdir()
        nbformat.write(notebook, Path(directory, "submissions/learner.ipynb"))
        options = ["--seed=1", "--cell-timeout=300", "--timeout=3000"]
        subprocess.run(
            [sys.executable, "-m", "mrlab", "grade", "submissions", *options], cwd=directory, check=True
        )
        (row,) = csv.DictReader(Path(directory, "grades.csv").read_text(encoding="utf-8-sig").splitlines())
    return row


if __name__ == "__main__":
    solutions, lessons = read_solutions(), {}
    for path in sorted(CHECKOUT.glob("notebooks/*.ipynb")):
        notebook = nbformat.read(path, as_version=4)
        if answers := solve_lesson(notebook, solutions):
            marks = {
                name: float(value) for name, value in grade_notebook(notebook).items() if name in solutions
            }
            lessons[path.name] = {"answers": answers, "marks": marks}
            OUTPUT_PATH.write_text(json.dumps(lessons, indent=1) + "\n", encoding="utf-8")
