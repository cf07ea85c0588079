import hashlib
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from mrlab import datasets
from mrlab.datasets import books
from mrlab.errors import UsageError

BOOK_BYTES = b"Once upon a time.\r\n" * 10_000


class BookRequestHandler(BaseHTTPRequestHandler):
    def do_GET(self):
        server = self.server
        server.requested_paths.append(self.path)
        if server.mode == "unresponsive":
            server.closing.wait()
            return
        self.send_response(404 if server.mode == "missing" else 200)
        body = b"<html>Please sign in</html>" if server.mode == "portal" else server.body
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body[:100] if server.mode == "truncated" else body)

    def log_message(self, *arguments):
        pass


@pytest.fixture
def cache(tmp_path):
    return tmp_path / "cache"


@pytest.fixture(autouse=True)
def server(monkeypatch, cache):
    """Downloads are allowed here, and only ever reach this server on the loopback address."""
    with ThreadingHTTPServer(("127.0.0.1", 0), BookRequestHandler) as server:
        server.requested_paths, server.mode, server.body, server.closing = (
            [],
            "ok",
            BOOK_BYTES,
            threading.Event(),
        )
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        monkeypatch.setattr(books, "BASE_URL", f"http://127.0.0.1:{server.server_port}")
        monkeypatch.setitem(
            books.BOOKS,
            "tale",
            books.Book("A Tale", "tale/abc/1.txt", hashlib.sha256(BOOK_BYTES).hexdigest()),
        )
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        monkeypatch.setenv("MRLAB_CACHE", str(cache))
        monkeypatch.delenv("MRLAB_OFFLINE")
        yield server
        server.closing.set()
        server.shutdown()


def test_downloaded_book_is_cached_for_offline_use(server, monkeypatch, capsys):
    path = datasets.book("tale")
    assert path.read_bytes() == BOOK_BYTES
    assert datasets.book("tale") == path
    monkeypatch.setenv("MRLAB_OFFLINE", "1")
    assert datasets.book("tale") == path
    assert server.requested_paths == ["/tale/abc/1.txt"]
    assert capsys.readouterr().out == ""


def test_corrupt_cached_book_is_downloaded_again():
    datasets.download_book("tale").write_bytes(b"oops")
    assert datasets.download_book("tale").read_bytes() == BOOK_BYTES


@pytest.mark.parametrize(
    ("mode", "cause"),
    [("missing", "404"), ("portal", "wrong checksum"), ("truncated", "offline"), ("unresponsive", "offline")],
)
def test_failed_download_reports_cause_leaves_no_file_and_can_be_retried(
    server, cache, monkeypatch, mode, cause
):
    server.mode = mode
    with monkeypatch.context() as patch, pytest.raises(datasets.DownloadError, match=f"A Tale.*{cause}"):
        patch.setattr(books, "TIMEOUT_SECONDS", 0.1 if mode == "unresponsive" else 30)
        datasets.download_book("tale")
    assert list(cache.iterdir()) == []
    server.mode = "ok"
    assert datasets.download_book("tale").read_bytes() == BOOK_BYTES


def test_unwritable_cache_raises_error_with_hint(cache):
    cache.write_text("a file, where a directory should be")
    with pytest.raises(datasets.DownloadError, match="Set MRLAB_CACHE"):
        datasets.download_book("tale")


def test_offline_mode_sends_no_request_and_returns_fallback_text(server, monkeypatch, capsys):
    monkeypatch.setenv("MRLAB_OFFLINE", "1")
    path = datasets.book("moby-dick")
    assert "Moby Dick was not downloaded" in (printed := capsys.readouterr().out)
    assert "Python language reference" in printed
    assert path.read_text(encoding="utf-8").split().count("the") > 1000
    assert server.requested_paths == []
    written = path.stat().st_mtime_ns
    assert datasets.book("moby-dick").stat().st_mtime_ns == written


def test_unknown_book_name_raises_error_without_fallback():
    with pytest.raises(UsageError, match="moby-dick"):
        datasets.book("moby dick")


@pytest.mark.parametrize("name", datasets.BOOKS)
def test_each_book_matches_checksum_source_and_encoding(server, shared_data, name):
    server.body = (shared_data / "text" / f"{name}.txt").read_bytes()
    text = datasets.download_book(name).read_text(encoding=datasets.BOOKS[name].encoding)
    assert datasets.BOOKS[name].title.split()[-1] in text
    repository, commit, file = server.requested_paths[0].split("/")[1:]
    assert f"| GITenberg/{repository} | {file} | {commit} |" in (shared_data / "SOURCES.md").read_text(
        "utf-8"
    )
