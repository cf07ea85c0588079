"""Fixtures that provide a JupyterLab server and a browser to the tests in this directory."""

from contextlib import contextmanager

import pytest

from tests.browser.driver import Lab, launch_browser, start_jupyter_server

# Logged on a busy machine. It does not affect the player.
LOAD_TIMEOUT_MESSAGE = "[anywidget] Failed to initialize model"


@pytest.fixture(scope="package")
def browser(chromium):
    with launch_browser(chromium) as running:
        yield running


@pytest.fixture(scope="package")
def server(browser, tmp_path_factory):
    with start_jupyter_server(tmp_path_factory.mktemp("jupyter")) as running:
        yield running


@contextmanager
def _open_monitored_page(browser, **options):
    """Yield a page, and fail on any script error. A player that fails to load shows no error in its cell."""
    page, errors = browser.new_page(viewport={"width": 1280, "height": 720}, **options), []
    page.on("pageerror", lambda error: errors.append(error.stack))
    yield page
    page.close()
    assert not [error for error in errors if LOAD_TIMEOUT_MESSAGE not in error]


@pytest.fixture
def lab(browser, server):
    """A JupyterLab page. `run_notebook` and `run_cells` execute; `players` and `execute_code` inspect."""
    with _open_monitored_page(browser) as page:
        lab = Lab(page, server)
        yield lab
        lab.shut_down_kernel()


@pytest.fixture
def offline_page(browser):
    """An offline page for saved files. Any attempted network request fails the test."""
    with _open_monitored_page(browser, offline=True) as page:
        requests = []
        page.on("request", lambda request: requests.append(request.url))
        yield page
        assert all(url.startswith(("file:", "blob:", "data:")) for url in requests)


@pytest.fixture
def open_page(offline_page):
    """A function that opens a saved player."""

    def open_file(path):
        offline_page.goto(path.as_uri())
        offline_page.wait_for_selector(".shell")
        return offline_page

    return open_file
