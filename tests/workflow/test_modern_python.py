"""Steps that use lazy imports, type aliases, generics, sentinels and frozendicts."""

import runpy
import sys
from pathlib import Path

import pytest

from mrlab.serialization.fingerprint import compute_fingerprint
from mrlab.workflow import Workflow

SOURCE = """
import dataclasses, functools, typing
lazy import json
lazy import module_that_is_not_installed
if typing.TYPE_CHECKING:
    from decimal import Decimal

type Number = int
type Tree[T] = list[Tree[T] | Decimal]
Legacy = typing.TypeVar("Legacy", bound=bytes)
UserId = typing.NewType("UserId", int)
MISSING = sentinel("MISSING")
RATES = frozendict(low=11, tags=frozenset("abc"))

@dataclasses.dataclass
class Node[T: str]:
    value: T
    price: Decimal
    scale: float = 1.5
    next: Node | None = None

class Point(typing.NamedTuple):
    x: complex

@functools.cache
def double[T](n: T) -> Decimal:
    return n * 2

def step(n=0):
    if n:
        return module_that_is_not_installed
    text = json.dumps(t"{n}".strings)
    return Number.__value__, Tree, Legacy, UserId, MISSING, RATES, Node, Point, double(1), text
"""


@pytest.fixture(autouse=True)
def use_temporary_project(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    yield
    unload_helpers()


def unload_helpers():
    for name in [name for name in sys.modules if name.startswith("step_helper")]:
        del sys.modules[name]


def load_step(source):
    exec(source, namespace := {"__name__": "__main__"})
    return namespace["step"]


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("Number = int", "Number = float"),
        ("list[Tree", "set[Tree"),
        ("bound=bytes", "bound=str"),
        ('sentinel("MISSING")', 'sentinel("ABSENT")'),
        ("low=11", "low=12"),
        ("T: str", "T: int"),
        ("scale: float", "scale: int"),
        ("x: complex", "x: int"),
        ("n * 2", "n * 3"),
    ],
)
def test_edit_changes_fingerprint(old, new):
    assert compute_fingerprint(load_step(SOURCE.replace(old, new))) != compute_fingerprint(load_step(SOURCE))


def test_comments_do_not_change_fingerprint():
    commented = SOURCE.replace("\n\n", "\n\n# A comment.\n")
    assert compute_fingerprint(load_step(commented)) == compute_fingerprint(load_step(SOURCE))


def test_running_step_and_reading_annotations_do_not_change_fingerprint():
    step = load_step(SOURCE)
    expected = compute_fingerprint(step)
    step()
    assert step.__globals__["Point"].__annotations__ == {"x": complex}
    assert compute_fingerprint(step) == expected


@pytest.mark.parametrize(
    ("statement", "function"),
    [
        ("lazy import step_helper", "step_helper.get_value"),
        ("lazy from step_helper import get_value", "get_value"),
        ("lazy import step_helper_facade", "step_helper_facade.get_value"),
        ("lazy import step_helpers.values", "step_helpers.values.get_value"),
        ("lazy from step_helpers import values", "values.get_value"),
    ],
)
def test_step_reruns_only_when_lazily_imported_module_changes(statement, function):
    Path("input.txt").write_text("x")
    Path("step_helpers").mkdir()
    Path("step_helpers/__init__.py").touch()
    Path("step_helper_facade.py").write_text("lazy from step_helper import get_value")
    Path("steps.py").write_text(
        f"{statement}\ndef step(source, output):\n"
        f"    output.mkdir()\n    (output / 'value').write_text({function}())"
    )

    def run_workflow(value):
        unload_helpers()
        for name in ("step_helper.py", "step_helpers/values.py"):
            Path(name).write_text(f"def get_value(): return {value!r}")
        workflow = Workflow()
        workflow.step("input.txt", runpy.run_path("steps.py")["step"], output="out")
        workflow.run()
        workflow.run()
        return Path("out/value").read_text(), len(list(Path("_out.versions").glob("[0-9]*")))

    assert [run_workflow(value) for value in ("old", "old", "new")] == [("old", 0), ("old", 0), ("new", 1)]
