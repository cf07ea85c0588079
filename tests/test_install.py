"""mrlab works when installed into a new environment, far from the checkout.

Tests stay off the network, so the new environment borrows the libraries of this one.
That could hide a missing dependency, which is what the last test looks for.
"""

import ast
import json
import os
import re
import shutil
import site
import subprocess
import sys
import sysconfig
import time
import tomllib
import venv
from contextlib import suppress
from importlib.metadata import packages_distributions
from pathlib import Path

import pytest
import requests
from jupyterlab.commands import get_app_dir

from tests.demos.examples import CELLS

ROOT = Path(__file__).parents[1]

WORD_COUNT = """
from collections import Counter
import mrlab
from mrlab import Cluster, datasets, mapreduce

run = mapreduce.run(
    datasets.path("ferry.txt"),
    lambda line: [(word, 1) for word in line.split()],
    lambda word, counts: [(word, sum(counts))],
    cluster=Cluster(executor="processes"),
)
assert dict(run.output) == Counter(datasets.path("ferry.txt").read_text().split())
run.save("player.html")
print(mrlab.__file__)
"""


def run(*command, cwd):
    result = subprocess.run(command, cwd=cwd, capture_output=True, text=True, timeout=300)
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout


@pytest.fixture(scope="module", params=["wheel", "git"])
def scripts(request, tmp_path_factory):
    """The folder of commands of a new environment that holds mrlab."""
    if request.param == "git" and not (shutil.which("git") and (ROOT / ".git").exists()):
        pytest.skip("this is not a git checkout")
    home = tmp_path_factory.mktemp(request.param)
    venv.create(home / "env", symlinks=os.name != "nt")
    paths = sysconfig.get_paths("venv", vars={"base": home / "env", "platbase": home / "env"})
    Path(paths["purelib"], "borrowed.pth").write_text("\n".join(site.getsitepackages()))
    if request.param == "wheel":
        run(sys.executable, "-m", "hatchling", "build", "--target", "wheel", "--directory", home, cwd=ROOT)
        (source,) = home.glob("*.whl")
    else:
        source = f"git+{ROOT.as_uri()}"
    offline = ["--no-index", "--no-deps", "--no-build-isolation", "--disable-pip-version-check"]
    python = Path(paths["scripts"], "python")
    run(python, "-m", "pip", "install", "--ignore-installed", *offline, source, cwd=home)
    return python.parent


def test_the_word_count_runs_and_its_player_is_saved(scripts, tmp_path):
    imported_from = run(scripts / "python", "-c", WORD_COUNT, cwd=tmp_path)
    assert Path(imported_from.strip()).is_relative_to(scripts.parent)
    assert "harbour" in (tmp_path / "player.html").read_text(encoding="utf-8")


def test_mrlab_lab_serves_the_lessons_and_opens_on_the_first(scripts, tmp_path):
    directories = ["JUPYTER_CONFIG_DIR", "JUPYTER_DATA_DIR", "JUPYTER_RUNTIME_DIR"]
    settings = {**os.environ, **dict.fromkeys(directories, str(tmp_path)), "JUPYTERLAB_DIR": get_app_dir()}
    options = ["--no-browser", "--allow-root", "--ip", "127.0.0.1", "--port", "0"]
    command = [scripts / "mrlab", "lab", "my lessons", *options, "--LabApp.extension_manager=readonly"]
    with subprocess.Popen(command, cwd=tmp_path, env=settings) as server, requests.Session() as web:
        try:
            address = wait_for(server, tmp_path)
            web.trust_env = False  # no proxy
            web.headers["Authorization"] = f"token {address['token']}"
            home = web.get(address["url"], allow_redirects=False, timeout=60)
            files = web.get(f"{address['url']}api/contents", timeout=60).json()["content"]
        finally:
            server.terminate()
    assert home.headers["Location"].startswith("/lab/tree/00-start-here.ipynb")
    assert {"00-start-here.ipynb", "02-mapreduce.ipynb", "demos.ipynb"} <= {file["name"] for file in files}
    assert {file["type"] for file in files} == {"notebook"}


@pytest.mark.parametrize("scripts", ["wheel"], indirect=True)
def test_mrlab_demos_exports_the_course_s_demos(scripts, tmp_path):
    run(scripts / "mrlab", "demos", "slides", cwd=tmp_path)
    linked = re.findall('href="(.+?)"', (tmp_path / "slides/index.html").read_text(encoding="utf-8"))
    assert len(linked) == len(CELLS) >= 12
    assert sorted(page.name for page in (tmp_path / "slides").iterdir()) == [*linked, "index.html"]


def wait_for(server, runtime_folder):
    for _ in range(1200):
        assert server.poll() is None, "JupyterLab stopped"
        for file in runtime_folder.glob("jpserver-*.json"):
            with suppress(ValueError, requests.ConnectionError), requests.Session() as web:
                address = json.loads(file.read_text())
                web.trust_env = False
                web.get(f"{address['url']}api", timeout=60)
                return address
        time.sleep(0.1)
    pytest.fail("JupyterLab never answered")


def test_every_library_that_the_source_imports_is_declared():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text(encoding="utf-8"))["project"]
    requirements = project["dependencies"] + project["optional-dependencies"]["dask"]
    declared = {word for line in requirements for word in re.findall(r"[a-z][\w-]+", line.lower())}
    imported = set()
    for file in ROOT.glob("mrlab/**/*.py"):
        for node in ast.walk(ast.parse(file.read_bytes())):
            if isinstance(node, ast.Import):
                imported.update(alias.name for alias in node.names)
            elif isinstance(node, ast.ImportFrom) and node.level == 0:
                imported.add(node.module)
    libraries = {name.partition(".")[0] for name in imported} - sys.stdlib_module_names - {"mrlab"}
    owners = packages_distributions()
    names = {library: {name.lower().replace("_", "-") for name in owners[library]} for library in libraries}
    assert [library for library in sorted(libraries) if not names[library] & declared] == []
