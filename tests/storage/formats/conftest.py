import pickle

import pytest

from mrlab.storage.globbing import find_files


@pytest.fixture
def read_batches():
    """Read every batch of a reader's only file, from input splits that are pickled as for a worker."""

    def read_batches(reader, splits=1, file=None):
        input_splits = reader.open_source(file or find_files(reader.path)[0], "utf-8").get_splits(splits)
        assert len(input_splits) == splits
        for split in input_splits:
            yield from pickle.loads(pickle.dumps(split)).read_batches()

    return read_batches


@pytest.fixture
def read_all_rows(read_batches):
    return lambda *args, **options: [row for batch in read_batches(*args, **options) for row in batch.records]


@pytest.fixture
def save_file(tmp_path):
    def save_file(content, name="table.csv"):
        (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return tmp_path / name

    return save_file
