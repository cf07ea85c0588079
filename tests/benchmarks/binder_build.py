"""Check binder/ without Docker:  python -m tests.benchmarks.binder_build DIRECTORY

Creates repo2docker's base environment in DIRECTORY, which must not exist, and runs postBuild from it. Then
runs lesson 0 in that environment's JupyterLab, and writes DIRECTORY/player.png.
Needs micromamba and Chromium.
"""

import argparse
import json
import os
import shutil
import subprocess
import tempfile
from contextlib import closing
from pathlib import Path

import websocket
from playwright.sync_api import expect

from tests.browser.driver import Lab, launch_browser, start_jupyter_server

from .binder import call_api

ROOT = Path(__file__).parents[2]
# The versions in repo2docker 2026.12's lock file for Python 3.14.
BASE_PACKAGES = "jupyterlab==4.5.11 notebook==7.5.8 jupyter_server==2.21.2 ipykernel==7.4.0 ipywidgets==8.1.9"
VERSION_COMMAND = "python --version; command -v mrlab"


def make_command_prefix(directory):
    """Return an `env` command that sets the variables of a repo2docker image rooted at `directory`."""
    base_prefix = directory / "conda/envs/notebook"
    variables = {
        "HOME": directory / "home",
        "SHELL": "/bin/bash",
        "PATH": f"{base_prefix}/bin:{os.defpath}",
        "CONDA_DIR": directory / "conda",
        "MAMBA_ROOT_PREFIX": directory / "conda",
        "MAMBA_EXE": shutil.which("micromamba"),
        "NB_PYTHON_PREFIX": base_prefix,
        "MRLAB_OFFLINE": 1,
    }
    return ["env", "-u", "PYTHONPATH", *(f"{name}={value}" for name, value in variables.items())]


def build_environments(directory):
    shutil.copytree("/etc/skel", directory / "home")
    commands = [
        '"$MAMBA_EXE" create --yes --prefix "$NB_PYTHON_PREFIX" --channel conda-forge '
        + (ROOT / "binder/runtime.txt").read_text().strip().replace("-", "=")
        + " pip",
        f"python -m pip install --quiet --no-compile {BASE_PACKAGES}",
        "binder/postBuild",
    ]
    for command in commands:
        subprocess.run([*make_command_prefix(directory), "bash", "-c", command], cwd=ROOT, check=True)


def run_in_terminal(server, command):
    name = call_api(server, "POST", "terminals").json()["name"]
    url = f"ws{server.url.removeprefix('http')}terminals/websocket/{name}?token={server.token}"
    output = ""
    with closing(websocket.create_connection(url, timeout=60)) as socket:
        socket.send(json.dumps(["stdin", f"{command}; exit\r"]))
        while (message := json.loads(socket.recv()))[0] != "disconnect":
            output += message[1] if message[0] == "stdout" else ""
    return output


def check_first_lesson(directory):
    kernel_prefix = directory / "conda/envs/mrlab"
    launcher = [*make_command_prefix(directory), "bash", ROOT / "binder/start", "jupyter-lab"]
    with (
        start_jupyter_server(Path(tempfile.mkdtemp(dir=directory)), launcher) as server,
        launch_browser(os.environ.get("MRLAB_CHROMIUM") or shutil.which("chromium")) as browser,
    ):
        lab = Lab(browser.new_page(viewport={"width": 1280, "height": 900}), server)
        lab.run_notebook(ROOT / "notebooks/00-start-here.ipynb")
        expect(lab.players).to_have_count(4)
        player = lab.players.first
        player.get_by_label("Step forward").click()
        lab.page.keyboard.press("End")
        expect(player.get_by_label("Follow play").first).to_be_visible()
        lab.page.screenshot(path=directory / "player.png")
        assert lab.execute_code("import mrlab; print(mrlab.__file__)").startswith(
            f"{kernel_prefix}/lib/python3.15/"
        )
        for output in (lab.execute_code(f"!{VERSION_COMMAND}"), run_in_terminal(server, VERSION_COMMAND)):
            assert "Python 3.15" in output and f"{kernel_prefix}/bin/mrlab" in output, output
        lab.shut_down_kernel()


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("directory", type=lambda path: Path(path).resolve())
    output_directory = parser.parse_args().directory
    output_directory.mkdir(parents=True)
    build_environments(output_directory)
    check_first_lesson(output_directory)
    print(f"Lesson 0 runs on Python 3.15. See {output_directory / 'player.png'}.")
