"""Runs binder/ with the package installers mocked. tests/benchmarks/binder_build.py runs the real ones."""

import json
import os
import re
import subprocess
import sys
import tomllib
from pathlib import Path

import pytest
from packaging.specifiers import SpecifierSet
from traitlets.config.loader import PyFileConfigLoader

pytestmark = pytest.mark.skipif(os.name == "nt", reason="postBuild and start are shell scripts")

ROOT = Path(__file__).parents[1]
MOCK_MAMBA = '#!/bin/sh\necho "$@" >> ~/mamba-arguments\n'
MOCK_PYTHON = f"""#!/bin/sh
if [ "$2" = pip ]; then echo "$@" > ~/pip-arguments; else exec "{sys.executable}" "$@"; fi
"""
EXTENSIONS = "share/jupyter/labextensions"


@pytest.fixture(scope="module")
def home(tmp_path_factory):
    """HOME and CONDA_DIR after postBuild. The kernel's environment is the one that runs these tests."""
    directory = tmp_path_factory.mktemp("binder")
    base_prefix, kernel_prefix = directory / "envs/notebook", directory / "envs/mrlab"
    (base_prefix / EXTENSIONS / "@jupyter-widgets/outdated").mkdir(parents=True)
    (kernel_prefix / "bin").mkdir(parents=True)
    (kernel_prefix / "share").symlink_to(Path(sys.prefix, "share"))
    for path, source in {directory / "mamba": MOCK_MAMBA, kernel_prefix / "bin/python": MOCK_PYTHON}.items():
        path.write_text(source)
        path.chmod(0o755)
    variables = {"HOME": directory, "CONDA_DIR": directory, "NB_PYTHON_PREFIX": base_prefix}
    variables["MAMBA_EXE"] = directory / "mamba"
    subprocess.run(
        ["bash", "binder/postBuild"], cwd=ROOT, env=os.environ | variables, check=True, timeout=300
    )
    return directory


def test_mrlab_is_installed_from_wheels_on_a_supported_python(home):
    version = re.search(r"^create .* python=(\S+)", (home / "mamba-arguments").read_text())[1]
    project = tomllib.loads((ROOT / "pyproject.toml").read_text(encoding="utf-8"))["project"]
    assert version in SpecifierSet(project["requires-python"])
    arguments = (home / "pip-arguments").read_text().split()
    assert {"install", "--only-binary=:all:"} <= set(arguments) and arguments[-1] == "."


def test_kernel_named_by_the_lessons_uses_the_mrlab_environment(home):
    name = json.loads((ROOT / "notebooks/00-start-here.ipynb").read_bytes())["metadata"]["kernelspec"]["name"]
    kernel = json.loads((home / f"envs/notebook/share/jupyter/kernels/{name}/kernel.json").read_bytes())
    assert kernel["argv"][0] == sys.executable
    assert kernel["env"]["PATH"] == f"{home}/envs/mrlab/bin:${{PATH}}"


def test_terminal_resolves_python_to_the_mrlab_environment(home):
    output = subprocess.check_output(["bash", "-c", "source .bashrc; command -v python"], cwd=home, text=True)
    assert output == f"{home}/envs/mrlab/bin/python\n"


def test_server_has_the_widget_extensions_of_the_kernel(home):
    directory = home / "envs/notebook" / EXTENSIONS
    for name in ("anywidget", "@jupyter-widgets/jupyterlab-manager"):
        assert json.loads((directory / name / "package.json").read_bytes())["jupyterlab"]
    assert not (directory / "@jupyter-widgets/outdated").exists()


@pytest.mark.parametrize(("name", "application"), [("lab", "LabApp"), ("notebook", "JupyterNotebookApp")])
def test_default_url_is_a_lesson(home, name, application):
    config = PyFileConfigLoader(f"jupyter_{name}_config.py", str(home / ".jupyter")).load_config()
    assert (ROOT / config[application].default_url.removeprefix("/lab/tree/")).is_file()


def test_start_limits_arrow_to_one_thread():
    program = "import pyarrow; print(pyarrow.cpu_count(), pyarrow.default_memory_pool().backend_name)"
    output = subprocess.check_output(["bash", "binder/start", sys.executable, "-c", program], cwd=ROOT)
    assert output.split() == [b"1", b"system"]
