"""Holds for tests, doctests and notebooks alike: nothing is downloaded, and the user's cache is not used."""

import os
import tempfile


def pytest_configure(config):
    cache = tempfile.TemporaryDirectory(prefix="mrlab_test_cache_")
    config.add_cleanup(cache.cleanup)
    os.environ.update(MRLAB_OFFLINE="1", MRLAB_CACHE=cache.name)
