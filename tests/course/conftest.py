import pytest


@pytest.fixture(autouse=True)
def empty_working_directory(tmp_path, monkeypatch):
    """Keep the progress file, and files that programs under test write, out of the checkout."""
    monkeypatch.chdir(tmp_path)
