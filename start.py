"""Set mrlab up in .venv, beside this file. Needs only Python 3.15 or later.

python start.py [FOLDER] [OPTIONS]   install, and open JupyterLab on lesson 0 (see: mrlab lab --help)
python start.py test [OPTIONS]       install, and run the tests; the options go to pytest
python start.py install [EXTRAS]     only install, with extras such as: test lint benchmark dask
"""

import hashlib
import os
import signal
import subprocess
import sys
from pathlib import Path

OLDEST_PYTHON = (3, 15)
ROOT = Path(__file__).resolve().parent
VENV = ROOT / ".venv"
SCRIPTS = VENV / ("Scripts" if os.name == "nt" else "bin")
PYTHON = SCRIPTS / ("python.exe" if os.name == "nt" else "python")
# Nothing is compiled. PySpark publishes no wheel, but its source archive holds only Python and JAR files.
WHEELS_ONLY = ["--only-binary=:all:", "--no-binary=pyspark"]
RECEIPT = VENV / "mrlab-installed.txt"  # a fingerprint, then the extras


def main(arguments: list) -> int:
    if sys.version_info < OLDEST_PYTHON:
        sys.exit(f"mrlab needs Python 3.15 or later, and this is {sys.version.split()[0]}.")
    command = arguments[0] if arguments else ""
    if command in ("-h", "--help"):
        print(__doc__)
        return 0
    if command == "install":
        install(set(arguments[1:]))
        return 0
    if command == "test":
        install({"test"})
        return hand_over(["pytest", "-n", "auto", "--maxprocesses", "4", *arguments[1:]], ROOT)
    install(set())
    return hand_over(["mrlab", "lab", *arguments], Path.cwd())


def install(extras: set) -> None:
    """Make the environment and fill it, unless that was done for this very pyproject.toml."""
    import tomllib

    project = (ROOT / "pyproject.toml").read_bytes()
    known = tomllib.loads(project.decode())["project"]["optional-dependencies"]
    if not extras <= set(known):
        sys.exit(f"There is no extra called {min(extras - set(known))!r}. Choose from: {', '.join(known)}.")
    # The path counts too: an environment that has been moved still points at its old home.
    fingerprint = hashlib.sha256(project + os.fsencode(ROOT)).hexdigest()
    receipt = RECEIPT.read_text().split() if RECEIPT.exists() and PYTHON.exists() else []
    if receipt[:1] == [fingerprint] and extras <= set(receipt[1:]):
        return
    extras = extras | (set(receipt[1:]) & set(known))
    print(f"Installing mrlab in {VENV}. The first time takes a minute or two.", flush=True)
    if not receipt and subprocess.call([sys.executable, "-m", "venv", str(VENV)]):
        sys.exit(f"No environment could be made in {VENV}. If that folder exists, delete it and try again.")
    target = f".[{','.join(sorted(extras))}]" if extras else "."
    pip = [str(PYTHON), "-m", "pip", "install", "--quiet", "--disable-pip-version-check", *WHEELS_ONLY]
    if subprocess.call([*pip, "--editable", target], cwd=ROOT):
        sys.exit("The installation failed; pip says why above. Run this again to go on where it stopped.")
    RECEIPT.write_text(" ".join([fingerprint, *sorted(extras)]))


def hand_over(module: list, folder: Path) -> int:
    """Run a module as if the environment were activated."""
    command = [str(PYTHON), "-m", *module]
    os.environ["PATH"] = os.pathsep.join([str(SCRIPTS), os.environ.get("PATH", os.defpath)])
    os.chdir(folder)
    if os.name != "nt":
        os.execv(PYTHON, command)
    # Windows cannot replace a process, so this one waits, and leaves Ctrl-C to its child.
    signal.signal(signal.SIGINT, lambda *_: None)
    return subprocess.call(command)


if __name__ == "__main__":
    try:
        sys.exit(main(sys.argv[1:]))
    except KeyboardInterrupt:
        sys.exit("Stopped. Run this again to go on.")
