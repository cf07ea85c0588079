"""Reed-Solomon coding of whole cells.

The `reedsolo` library codes one byte from each cell at a time. The code is linear, so every missing
cell is a weighted sum of the known cells. This module computes the weights once, and applies
them to all of a cell's bytes together.
"""

from collections.abc import Mapping
from functools import lru_cache

import numpy as np
import reedsolo


def reconstruct_cells(cells: Mapping[int, bytes], total_count: int, fragments: range) -> list[bytes]:
    """Return the cells at `fragments` of a stripe of `total_count` cells.

    `cells` maps fragment numbers to known cells, and has as many entries as the stripe has data cells.

    >>> stripe = reconstruct_cells({0: b"ab", 1: b"cd"}, 4, range(4))
    >>> reconstruct_cells({2: stripe[2], 3: stripe[3]}, 4, range(2))
    [b'ab', b'cd']
    """
    tables = _build_multiplication_tables(tuple(cells), total_count)

    def reconstruct_cell(fragment: int) -> bytes:
        terms = [
            np.frombuffer(cell.translate(tables[known][fragment]), np.uint8) for known, cell in cells.items()
        ]
        return bytes(np.bitwise_xor.reduce(terms))  # addition in GF(256) is XOR

    return [cells[fragment] if fragment in cells else reconstruct_cell(fragment) for fragment in fragments]


@lru_cache(maxsize=256)
def _build_multiplication_tables(known: tuple[int, ...], total_count: int) -> dict[int, list[bytes]]:
    """Return, for each known fragment, a byte multiplication table for its weight in every fragment.

    The weights are the decoder's output for a stripe in which that fragment is 1 and the other known ones are
    0.
    """
    decoder, missing = (
        reedsolo.RSCodec(total_count - len(known)),
        [i for i in range(total_count) if i not in known],
    )
    tables = {}
    for fragment in known:
        weights = decoder.decode(
            bytes(i == fragment for i in range(total_count)), erase_pos=missing, only_erasures=True
        )[1]
        tables[fragment] = [bytes(reedsolo.gf_mul(weight, byte) for byte in range(256)) for weight in weights]
    return tables
