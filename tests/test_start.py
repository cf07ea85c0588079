"""What start.py decides to run. CI runs it for real: it installs and tests the project through it."""

import json
import runpy
import shutil
import subprocess
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]


class Clone:
    """A copy of start.py whose commands are recorded instead of run."""

    def __init__(self, directory):
        self.directory, self.pip_status = directory, 0
        for name in ("start.py", "pyproject.toml"):
            shutil.copy(ROOT / name, directory)
        self.script = runpy.run_path(str(directory / "start.py"))["main"].__globals__
        self.script["hand_over"] = lambda module, directory: self.commands.append(" ".join(module))

    def call(self, command, cwd=None):
        if command[2] == "venv":
            self.script["SCRIPTS"].mkdir(parents=True, exist_ok=True)
            self.script["PYTHON"].touch()
            self.commands.append("venv")
            return 0
        self.commands.append(f"pip {command[-1]}")
        return self.pip_status

    def start(self, *arguments):
        self.commands = []
        self.script["main"](list(arguments))
        return self.commands


@pytest.fixture
def clone(tmp_path, monkeypatch):
    clone = Clone(tmp_path)
    monkeypatch.setattr(subprocess, "call", clone.call)
    return clone


def test_only_the_first_start_installs(clone):
    assert clone.start() == ["venv", "pip .", "mrlab lab"]
    assert clone.start("mine", "--no-browser") == ["mrlab lab mine --no-browser"]


def test_the_tests_add_their_tools_once(clone):
    clone.start()
    assert clone.start("test", "-x") == ["pip .[test]", "pytest -n auto --maxprocesses 4 -x"]
    assert clone.start("install", "test") == []
    assert clone.start() == ["mrlab lab"]


def test_changed_dependencies_are_installed_with_the_extras_chosen_before(clone):
    clone.start("install", "lint")
    with (clone.directory / "pyproject.toml").open("a") as file:
        file.write("# changed\n")
    assert clone.start() == ["pip .[lint]", "mrlab lab"]


def test_a_failed_installation_is_tried_again(clone):
    clone.pip_status = 1
    with pytest.raises(SystemExit, match="installation failed"):
        clone.start()
    clone.pip_status = 0
    assert clone.start()[-2:] == ["pip .", "mrlab lab"]


def test_an_unknown_extra_is_refused(clone):
    with pytest.raises(SystemExit, match=r"no extra called 'tests'.*test"):
        clone.start("install", "tests")
    assert clone.commands == []


def test_the_checkout_does_not_tell_node_how_to_read_the_scripts_in_its_venv():
    """Node takes the nearest package.json above a script, and JupyterLab's yarn.js is no ES module."""
    assert "type" not in json.loads((ROOT / "package.json").read_text())
