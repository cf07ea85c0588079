"""Fixtures for what a test may need from the machine. Each skips on a user's machine and fails in CI."""

import os
import shutil
from pathlib import Path

import pytest


def skip_or_fail(reason):
    if os.environ.get("CI") == "true":
        pytest.fail(f"CI may not skip this test: {reason}", pytrace=False)
    pytest.skip(reason)


@pytest.fixture(scope="session")
def shared_data():
    """The folder of real books, logs, graphs and tables, which are not part of the project."""
    directory = os.environ.get("MRLAB_TEST_DATA")
    if not directory or not Path(directory).is_dir():
        skip_or_fail("set MRLAB_TEST_DATA to the folder of real books, logs, graphs and tables")
    return Path(directory).resolve()


@pytest.fixture(scope="session")
def chromium():
    """The path of a browser for Playwright to drive."""
    chosen = os.environ.get("MRLAB_CHROMIUM")
    names = [chosen] if chosen else ["chromium", "chromium-browser", "google-chrome", "chrome"]
    found = next(filter(None, map(shutil.which, names)), None)
    return found or skip_or_fail("put Chromium or Chrome on PATH, or set MRLAB_CHROMIUM to its path")


@pytest.fixture(scope="session")
def java():
    """The path of the Java that PySpark needs."""
    return shutil.which("java") or skip_or_fail("put Java 17 or later on PATH")
