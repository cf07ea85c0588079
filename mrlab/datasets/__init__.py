"""Job inputs: the lessons' bundled files, downloadable books and seeded generators."""

from mrlab.datasets.books import BOOKS, DownloadError, book, download_book, python_reference
from mrlab.datasets.bundled import lines, path
from mrlab.datasets.graphs import grid_graph, random_graph, web_graph, with_weights
from mrlab.datasets.text import write_zipf_text, zipf_lines
from mrlab.datasets.web import clicks, users, web_log

__all__ = [
    "BOOKS",
    "DownloadError",
    "book",
    "clicks",
    "download_book",
    "grid_graph",
    "lines",
    "path",
    "python_reference",
    "random_graph",
    "users",
    "web_graph",
    "web_log",
    "with_weights",
    "write_zipf_text",
    "zipf_lines",
]
