import pytest

from mrlab import pregel


@pytest.fixture
def read_text(tmp_path):
    """A function that writes text or bytes to a file, and returns the graph that `read_edges` reads."""

    def read_text(text, **options):
        path = tmp_path / "edges.txt"
        path.write_bytes(text if isinstance(text, bytes) else text.encode())
        return pregel.read_edges(path, **options)

    return read_text
