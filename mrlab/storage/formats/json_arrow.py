"""Parse JSON Lines with Arrow: the fast path beside the Python parser in `json_lines`.

The Python parser defines the result and reports errors. This one returns the same values or declines.
"""

from contextlib import suppress
from typing import Literal

import pyarrow as pa
import pyarrow.json


def parse_json_lines(
    lines: list[str], schema: pa.Schema, unexpected_keys: Literal["ignore", "error"]
) -> pa.Table | None:
    """Return a row for each of `lines`, or None unless each is one object that conforms to `schema`.

    With unexpected_keys="error", an object that has a key outside `schema` does not conform.
    """
    data = "\n".join(["", *lines]).encode()
    if data.count(b"\n{") != len(lines):
        return None
    read_options = pyarrow.json.ReadOptions(use_threads=False, block_size=len(data))
    parse_options = pyarrow.json.ParseOptions(
        explicit_schema=schema, unexpected_field_behavior=unexpected_keys
    )
    with suppress(pa.ArrowException):
        table = pyarrow.json.read_json(pa.BufferReader(data), read_options, parse_options)
        if len(table) == len(lines):
            return table
    return None
