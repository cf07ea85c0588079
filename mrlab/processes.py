"""Traverse and kill process trees."""

from contextlib import suppress

lazy import psutil


def get_process_tree(pid: int) -> list[psutil.Process]:
    """Return the process `pid` followed by its descendants, or an empty list if it no longer exists."""
    try:
        root = psutil.Process(pid)
        return [root, *root.children(recursive=True)]
    except psutil.Error:
        return []


def kill_process_tree(pid: int) -> None:
    """Kill the process `pid` and its descendants, skipping descendants that belong to another user.

    The root is killed first, so that it cannot replace a child. The caller must still reap it.
    """
    for process in get_process_tree(pid):
        with suppress(psutil.NoSuchProcess if process.pid == pid else psutil.Error):
            process.kill()
