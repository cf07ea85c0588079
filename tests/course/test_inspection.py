"""Stubs and unchanged starters are recognised in a kernel, in a script and without source."""

import ast
import re
import runpy
import subprocess
import sys
from pathlib import Path

import nbformat
import pytest

from mrlab import course
from mrlab.course import catalog
from mrlab.course.exercise_checker import get_not_started_reason
from mrlab.course.grading.kernel import Limits, run_cells
from mrlab.course.inspection import compute_fingerprints, is_stub, mutates_shared_state
from mrlab.course.running.submission import Submission

NOTEBOOKS = sorted(Path(__file__).parents[2].glob("notebooks/[0-9]*.ipynb"))


def load_script(source):
    Path("script.py").write_text(source, encoding="utf-8")
    return runpy.run_path("script.py", run_name="__main__")


def load_without_source(source):
    exec(source, namespace := {"__name__": "__main__"})
    return namespace


def extract_starter_cells(path):
    """Return the imports, definitions and checks of each cell, in their original layout."""
    cells = []
    for cell in nbformat.read(path, 4).cells:
        statements = [
            ast.get_source_segment(cell.source, node)
            for node in (ast.parse(cell.source).body if cell.cell_type == "code" else [])
            if isinstance(node, (ast.Import, ast.ImportFrom, ast.FunctionDef, ast.ClassDef))
            or (isinstance(node, ast.Assign) and isinstance(node.value, (ast.Constant, ast.Lambda)))
            or ast.unparse(node).startswith("course.check(")
        ]
        cells += ["\n".join(statements)] if statements else []
    return cells


@pytest.fixture(scope="module")
def starter_cells():
    return [cell for path in NOTEBOOKS for cell in extract_starter_cells(path)]


def assert_nothing_started(submissions):
    exercises = catalog.load_builtin_catalog().exercises
    assert {name for name, _ in submissions} == set(exercises)
    assert [
        name for name, submission in submissions if not get_not_started_reason(exercises[name], submission)
    ] == []


def test_every_starter_is_not_started_in_grading_kernel(starter_cells, tmp_path):
    session = run_cells(starter_cells, tmp_path, Limits(cell_seconds=120), 600)
    assert session.cell_errors == {}
    assert_nothing_started([(name, submission) for _, name, submission in session.submissions])


def insert_line_breaks(source):
    return re.sub(
        r"(?m)^(\s+(?:return|yield)) (?!from)(\w.*)$", r"\1 (\n\2\n)", ast.unparse(ast.parse(source))
    )


@pytest.mark.parametrize("reformat", [str, insert_line_breaks])
def test_every_starter_is_not_started_in_script(starter_cells, reformat, monkeypatch):
    submissions = []
    monkeypatch.setattr(
        course, "check", lambda name, **parts: submissions.append((name, Submission.from_parts(parts)))
    )
    load_script(reformat("\n".join(starter_cells)))
    assert_nothing_started(submissions)


@pytest.mark.parametrize("load", [load_script, load_without_source])
@pytest.mark.parametrize("docstring", ["", "'Docstring.'\n    "])
def test_only_placeholder_bodies_are_stubs(load, docstring):
    stubs = ["...", "pass", "return ...", "return", "yield ...", "raise NotImplementedError('to do')"]
    answers = ["return 0", "return x", "return 'a'", "return []", "yield x", "print(x)", "raise ValueError"]
    detected = [body for body in stubs + answers if is_stub(load(f"def f(x):\n    {docstring}{body}")["f"])]
    assert detected == stubs


def test_annotated_class_and_decorated_function_are_stubs():
    namespace = load_script(
        "import functools\nclass Mapper:\n    limit: int\n    def map(self, line): ...\n"
        "@functools.cache\ndef mapper[T](line: T): ..."
    )
    assert is_stub(namespace["Mapper"]) and is_stub(namespace["mapper"])


def test_lambdas_on_one_line_are_distinguished():
    functions = load_script("fs = ['é', lambda: ..., lambda: 0, lambda: lambda: ...]")["fs"][1:]
    assert [is_stub(function) for function in [*functions, functions[2]()]] == [True, False, False, True]


def test_stub_in_python_c_script_is_not_started():
    script = (
        "from mrlab import course\ndef mapper(line): ...\nprint(course.check('words', mapper=mapper).status)"
    )
    assert subprocess.check_output([sys.executable, "-c", script], text=True).strip() == "not started"


FUNCTION = "def f(line, n=1):\n    words = line.split()\n    return [(word, n) for word in words]"
CLASS = "class f:\n    limit = 1\n    def map(self, line):\n        yield line"


@pytest.mark.parametrize(
    ("source", "old", "new", "is_unchanged"),
    [
        (FUNCTION, "word", "token", True),
        (FUNCTION, " for ", "  # comment\n for\n ", True),
        (FUNCTION, "line, n=1):", "line: str, n=1) -> list:\n    'Docstring.'", True),
        (FUNCTION, "n=1", "n=2", False),
        (FUNCTION, "(word, n)", "(n, word)", False),
        (FUNCTION, "split", "rsplit", False),
        (CLASS, "line", "record", True),
        (CLASS, "yield line", "yield line, 1", False),
        (CLASS, "= 1", "= 2", False),
        ("f = 'SELECT a, b FROM t'", " FROM", " -- comment\\nFROM", True),
        ("f = \"SELECT 'a b'\"", "a b", "a  b", False),
    ],
)
def test_fingerprint_ignores_only_cosmetic_edits(source, old, new, is_unchanged):
    before, after = (
        compute_fingerprints("query", load_script(text)["f"]) for text in (source, source.replace(old, new))
    )
    assert bool(set(before) & set(after)) == is_unchanged


@pytest.mark.parametrize(
    ("statement", "expected"),
    [
        ("seen.add(x)", True),
        ("seen[x] += 1", True),
        ("nonlocal seen; seen = x", True),
        ("global total; total += x", True),
        ("seen = []; seen.append(x)", False),
        ("return x in seen", False),
    ],
)
def test_shared_state_mutation_is_detected(statement, expected):
    source = f"def program(sc):\n    seen = set()\n    seen.add(0)\n    def task(x):\n        {statement}"
    assert mutates_shared_state(load_script(source)["program"]) == expected
