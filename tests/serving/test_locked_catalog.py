"""Concurrent access to `_catalog.json`. Windows' sharing violations are mocked."""

import errno
from itertools import count
from pathlib import Path

import pytest

from mrlab import writing
from mrlab.errors import OutputError
from mrlab.serving.catalog import Catalog


def deny_access(monkeypatch, method_name, failure_count):
    method, calls = getattr(Path, method_name), count()

    def call_unless_locked(path, *arguments):
        if path.name == "_catalog.json" and next(calls) < failure_count:
            raise PermissionError(errno.EACCES, "Access is denied")
        return method(path, *arguments)

    monkeypatch.setattr(Path, method_name, call_unless_locked)


@pytest.mark.parametrize("method_name", ["replace", "read_bytes"])
def test_transient_sharing_violation_is_retried(tmp_path, monkeypatch, method_name):
    catalog = Catalog(tmp_path, "store", "version-", {})
    deny_access(monkeypatch, method_name, 3)
    with catalog.open_transaction() as state:
        catalog.allocate_directory(state)
    assert catalog.read_state()["kept"] == [1]


def test_permanent_lock_raises_error_and_keeps_catalog(tmp_path, monkeypatch):
    catalog = Catalog(tmp_path, "store", "version-", {})
    monkeypatch.setattr(writing, "LOCK_TIMEOUT_SECONDS", 0.02)
    deny_access(monkeypatch, "replace", float("inf"))
    with pytest.raises(OutputError, match="Close any program"), catalog.open_transaction() as state:
        catalog.allocate_directory(state)
    assert catalog.read_state()["kept"] == []
