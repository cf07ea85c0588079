"""Project Gutenberg books, downloaded once, verified by checksum and cached."""

import os
from dataclasses import dataclass
from pathlib import Path

from mrlab.errors import InputError, UsageError
from mrlab.writing import write_atomically

BASE_URL = "https://raw.githubusercontent.com/GITenberg"
TIMEOUT_SECONDS = 4  # Short, so that the fallback is quick behind a firewall that drops packets.
TABLE_BORDERS = ("|", "+-", "+=")  # Unfiltered, "|" would be the reference's fifth most frequent word.


class DownloadError(InputError):
    """A book is not cached and cannot be downloaded."""


@dataclass(frozen=True)
class Book:
    title: str
    url_path: str  # repository/commit/file. The pinned commit keeps the content constant.
    sha256: str
    encoding: str = "utf-8"


BOOKS = {
    "alice-in-wonderland": Book(
        "Alice's Adventures in Wonderland",
        "Alice-s-Adventures-in-Wonderland_11/7f18748e11/11-0.txt",
        "49a0b2726606e1290ac03a63978fa1dd1bd38a8d805704d98265f393533ea094",
    ),
    "faust-de-latin1": Book(
        "Faust: Der Tragödie erster Teil",
        "Faust--Der-Trag-die-erster-Teil_2229/bc4c77935b/2229-8.txt",
        "778655a07dcd7066648660c529a941162216b4f43e71cf245969652a8eabcc9c",
        encoding="latin-1",
    ),
    "frankenstein": Book(
        "Frankenstein",
        "Frankenstein_84/c98a483bd1/84-0.txt",
        "c29a4f56dd91aa894a3f17d5f96b356ccb499e3e2c5a27964de911845e39efab",
    ),
    "moby-dick": Book(
        "Moby Dick",
        "Moby-Dick--Or-The-Whale_2701/bdf1948e6c/2701-0.txt",
        "baf9b04fcf6e0008f30eaaa6697277751448c1070b20175e0082f28cbb161fd3",
    ),
    "pride-and-prejudice": Book(
        "Pride and Prejudice",
        "Pride-and-Prejudice_1342/81db45c9c4/1342-0.txt",
        "48e0522844402a86a3ea98f0947ba85ea54838db3c59022299298ed968a5a163",
    ),
    "sherlock-holmes": Book(
        "The Adventures of Sherlock Holmes",
        "The-Adventures-of-Sherlock-Holmes_1661/7e5dd2703f/1661.txt",
        "2a0ce5568625a304f54fbb6bfdeeadf527a1437254b5f0e06b5a9e233d4784a2",
    ),
}


def book(name: str = "pride-and-prejudice") -> Path:
    """Return the path of the book `name`, downloading it if necessary.

    If the download fails, print the cause and return `python_reference()`. Raises UsageError if `name` is not
    in `BOOKS`.
    """
    try:
        return download_book(name)
    except DownloadError as error:
        print(f"{error}\nUsing the Python language reference instead.")
        return python_reference()


def download_book(name: str = "pride-and-prejudice") -> Path:
    """Return the path of the book `name`, downloading it unless the cached file's checksum matches.

    Raises UsageError if `name` is not in `BOOKS`, and DownloadError if the download fails or MRLAB_OFFLINE is
    set.
    """
    import pooch

    if name not in BOOKS:
        raise UsageError(f"There is no book named {name!r}.", hint=f"Choose from: {', '.join(BOOKS)}.")
    entry, path = BOOKS[name], get_cache_directory() / f"{name}.txt"
    if path.is_file() and pooch.file_hash(path) == entry.sha256:
        return path
    if os.environ.get("MRLAB_OFFLINE", "0") not in ("", "0"):
        raise DownloadError(f"{entry.title} was not downloaded, because MRLAB_OFFLINE is set.")
    downloader = pooch.HTTPDownloader(timeout=TIMEOUT_SECONDS, chunk_size=1 << 16)
    try:
        pooch.retrieve(f"{BASE_URL}/{entry.url_path}", entry.sha256, path.name, path.parent, None, downloader)
    except (OSError, ValueError) as error:
        raise DownloadError(
            f"{entry.title} could not be downloaded: {_describe_download_error(error)}."
        ) from None
    return path


def _describe_download_error(error: Exception) -> str:
    import requests

    match error:
        case requests.HTTPError():
            return f"the server returned an error ({error})"
        case requests.RequestException():
            return "the server cannot be reached, so this machine may be offline"
        case OSError():
            return f"the cache cannot be written ({error}). Set MRLAB_CACHE to another directory"
        case _:
            return "the response has the wrong checksum. A captive portal's sign-in page can cause that"


def python_reference() -> Path:
    """Return the path of the Python language reference: about 400 kB, which varies by Python version."""
    from pydoc_data.topics import topics

    path = get_cache_directory() / "python-reference.txt"
    lines = (line for name in sorted(topics) for line in topics[name].splitlines())
    text = "".join(f"{line}\n" for line in lines if not line.lstrip().startswith(TABLE_BORDERS)).encode()
    # A rewrite would change the modification time, which earlier runs treat as changed input.
    return path if path.is_file() and path.read_bytes() == text else write_atomically(path, text)


def get_cache_directory() -> Path:
    """Return $MRLAB_CACHE if it is set, and otherwise the platform's cache directory for mrlab."""
    import pooch

    return Path(os.environ.get("MRLAB_CACHE") or pooch.os_cache("mrlab")).expanduser().resolve()
