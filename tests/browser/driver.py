"""Start JupyterLab and control it through Playwright, for the tests and the player's benchmark."""

import json
import os
import secrets
import shutil
import socket
import subprocess
import sys
import time
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import nbformat
from playwright.sync_api import expect, sync_playwright

TIMEOUT_SECONDS = 90
DISABLED_FEATURES = "gpu quic background-networking component-update sync"
SERVER_OPTIONS = """--no-browser --allow-root --ip=127.0.0.1 --LabApp.expose_app_in_browser=True
--LabApp.news_url=None --LabApp.check_for_updates_class=jupyterlab.NeverCheckForUpdate
--LabApp.extension_manager=readonly"""
SETTINGS = {
    "apputils-extension/notification": {"fetchNews": "false", "checkForUpdates": False},
    "notebook-extension/tracker": {"windowingMode": "none"},
}
SESSION = "window.jupyterapp?.shell.currentWidget?.sessionContext"

expect.set_options(timeout=TIMEOUT_SECONDS * 1000 / 3)


@contextmanager
def launch_browser(path):
    with sync_playwright() as playwright:
        arguments = [f"--disable-{feature}" for feature in DISABLED_FEATURES.split()]
        with playwright.chromium.launch(executable_path=path, args=arguments) as browser:
            yield browser


@dataclass
class Server:
    url: str
    token: str
    directory: Path  # of the notebooks


@contextmanager
def start_jupyter_server(home, launcher=(sys.executable, "-m", "jupyterlab")):
    """Yield a server that keeps all its files under `home`, and whose kernels download nothing."""
    for name, settings in SETTINGS.items():
        path = home / "JUPYTERLAB_SETTINGS_DIR" / "@jupyterlab" / f"{name}.jupyterlab-settings"
        path.parent.mkdir(parents=True)
        path.write_text(json.dumps(settings))
    names = ["JUPYTERLAB_SETTINGS_DIR", "JUPYTERLAB_WORKSPACES_DIR", "IPYTHONDIR", "MRLAB_CACHE"]
    names += [f"JUPYTER_{name}_DIR" for name in ("CONFIG", "DATA", "RUNTIME")]
    token, directory = secrets.token_hex(), home / "notebooks"
    directory.mkdir()
    environment = os.environ | {name: str(home / name) for name in names}
    environment |= {"JUPYTER_TOKEN": token, "MRLAB_OFFLINE": "1"}
    # Given port 0, older servers do not report the port that they bound.
    with socket.create_server(("127.0.0.1", 0)) as listener:
        port = listener.getsockname()[1]
    command = [*launcher, f"--port={port}", *SERVER_OPTIONS.split()]
    with (home / "log").open("w") as log:
        process = subprocess.Popen(command, cwd=directory, env=environment, stdout=log, stderr=log)
    try:
        deadline = time.monotonic() + TIMEOUT_SECONDS
        while not list(home.glob("JUPYTER_RUNTIME_DIR/jpserver-*-open.html")):
            assert process.poll() is None and time.monotonic() < deadline, (home / "log").read_text()
            time.sleep(0.1)
        (server_info_path,) = home.glob("JUPYTER_RUNTIME_DIR/jpserver-*.json")
        yield Server(json.loads(server_info_path.read_text())["url"], token, directory)
    finally:
        process.terminate()
        process.wait(TIMEOUT_SECONDS)


class Lab:
    def __init__(self, page, server):
        self.page, self.server = page, server
        self.players = page.locator(".mr-live")
        page.set_default_timeout(TIMEOUT_SECONDS * 1000)

    def run_cells(self, *cells):
        """Create a notebook from `cells` and run it."""
        name = f"{secrets.token_hex(4)}.ipynb"
        kernel = {"kernelspec": {"name": "python3", "display_name": "Python 3"}}
        notebook = nbformat.v4.new_notebook(
            cells=[nbformat.v4.new_code_cell(c) for c in cells], metadata=kernel
        )
        nbformat.write(notebook, self.server.directory / name)
        self._run_all_cells(name)

    def run_notebook(self, path):
        """Run a copy of the notebook at `path`."""
        shutil.copy(path, self.server.directory)
        self._run_all_cells(path.name)

    def _run_all_cells(self, name):
        self.page.goto(f"{self.server.url}lab/tree/{name}?token={self.server.token}&reset")
        self.page.wait_for_function(f"() => {SESSION}?.session?.kernel?.status === 'idle'")
        self.execute_command("notebook:run-all-cells")
        errors = self.page.locator("[data-mime-type='application/vnd.jupyter.error']").all_inner_texts()
        assert not errors

    def execute_command(self, name, **arguments):
        self.page.evaluate(
            "async (call) => { await jupyterapp.commands.execute(...call) }", [name, arguments]
        )

    def execute_code(self, code):
        """Execute `code` in the notebook's kernel, and return what it prints."""
        script = f"""async (code) => {{
            let printed = "";
            const future = {SESSION}.session.kernel.requestExecute({{ code }});
            future.onIOPub = ({{ content }}) => {{ printed += content.text ?? content.evalue ?? "" }};
            await future.done;
            return printed;
        }}"""
        return self.page.evaluate(script, code).strip()

    def shut_down_kernel(self):
        self.page.evaluate(f"async () => {{ await {SESSION}?.shutdown() }}")
