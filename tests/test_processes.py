import subprocess
import sys

import pytest

from mrlab.processes import get_process_tree, kill_process_tree

# Each process prints its pid and starts one child, until `depth` reaches 0.
PROGRAM = """
import os, subprocess, sys, time
print(os.getpid(), flush=True)
if depth := int(sys.argv[1]):
    subprocess.Popen([sys.executable, __file__, str(depth - 1)])
time.sleep(60)
"""


@pytest.fixture
def process_chain(tmp_path):
    """A running process with a child and a grandchild, and the pids of all three."""
    (script := tmp_path / "chain.py").write_text(PROGRAM)
    with subprocess.Popen([sys.executable, script, "2"], stdout=subprocess.PIPE) as root:
        yield root, [int(root.stdout.readline()) for _ in range(3)]
        if root.poll() is None:
            kill_process_tree(root.pid)


def test_process_tree_starts_at_root_and_includes_all_descendants(process_chain):
    root, pids = process_chain
    tree_pids = [process.pid for process in get_process_tree(root.pid)]
    assert tree_pids[0] == root.pid
    assert set(pids) <= set(tree_pids)


def test_kill_process_tree_kills_all_descendants(process_chain):
    root, _ = process_chain
    kill_process_tree(root.pid)
    assert root.communicate(timeout=20)[0] == b""  # EOF requires every holder of the pipe to have exited.
    assert root.returncode != 0
    assert get_process_tree(root.pid) == []
