import gzip
import json

import pytest

from mrlab import read_jsonl
from mrlab.errors import InputError

OBJECTS = [{"id": i, "text": "é\n\u2028" * i, "more": [None, {"big": 2**70}]} for i in range(20)]
LINES = [json.dumps(record, ensure_ascii=False) for record in OBJECTS]


@pytest.mark.parametrize("line_separator", ["\n", "\r\n", "\r", "\n\n", " \n \n\t"])
@pytest.mark.parametrize("splits", [1, 3, 100])
def test_each_object_is_read_once_with_its_offset(read_batches, save_file, line_separator, splits):
    data = ("\ufeff" + line_separator.join(LINES)).encode()
    actual_batches = list(read_batches(read_jsonl(save_file(data)), splits))
    assert [row for batch in actual_batches for row in batch.records] == OBJECTS
    for batch in actual_batches:
        for row, offset in zip(batch.records, batch.offsets(), strict=False):
            assert json.loads(data[offset:].splitlines()[0]) == row


def test_compressed_encoded_and_empty_files(read_all_rows, save_file):
    assert (
        read_all_rows(read_jsonl(save_file(gzip.compress("\n".join(LINES).encode()), "a.jsonl.gz")))
        == OBJECTS
    )
    assert (
        read_all_rows(read_jsonl(save_file("\n".join(LINES).encode("utf-16")), encoding="utf-16")) == OBJECTS
    )
    assert read_all_rows(read_jsonl(save_file("")), 3) == []


@pytest.mark.parametrize(
    ("line", "message"),
    [
        (b'{"a": 1},', "is not JSON"),
        (b'{"a": 1} {"a": 2}', "is not JSON"),
        (b'{\n"a": 1}', "is not JSON.*json.load"),
        (b'[{"a": 1}]', "holds a list.*json.load"),
        (b"[" * 100_000, "exceeds a limit of the parser"),
        (b'{"a": "\xe9"}', "0xe9.*encoding="),
    ],
    ids=range(6),
)
def test_invalid_line_raises_error_with_line_number(read_all_rows, save_file, line, message):
    path = save_file(b"{}\n{}\n" + line + b"\n{}\n", "a.jsonl")
    for splits in 1, 9:
        with pytest.raises(InputError, match=f"(?s)a.jsonl, line 3.*{message}"):
            read_all_rows(read_jsonl(path), splits)
