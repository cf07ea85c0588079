"""A baseline records the cells of a lesson as they were copied, so that a learner's edits can be detected.

A copy stores its baseline in the notebook metadata. Copies made by 0.1.0 have none, so their
baselines ship in `baselines-0.1.0.json`.
"""

import hashlib
import json
from collections.abc import Iterable
from functools import cache
from pathlib import Path
from typing import Any

type Cell = dict[str, Any]  # in nbformat 4, with `source` as one string
type Fingerprint = list[str]  # the cell type, then the hash of each non-blank line
type Baseline = dict[str, Fingerprint]  # by cell id, in lesson order


def hash_line(line: str) -> str:
    return hashlib.sha256(line.rstrip().encode(errors="surrogatepass")).hexdigest()[:8]


def compute_fingerprint(cell: Cell) -> Fingerprint:
    """Hash `cell`, ignoring its outputs, blank lines and trailing whitespace."""
    return [cell["cell_type"], *(hash_line(line) for line in cell["source"].split("\n") if line.strip())]


def compute_baseline(cells: Iterable[Cell]) -> Baseline:
    return {cell["id"]: compute_fingerprint(cell) for cell in cells}


def encode_baseline(baseline: Baseline) -> list[str]:
    """Return one string for each cell: a list, because editors sort the keys of a JSON object."""
    return [" ".join([cell_id, *fingerprint]) for cell_id, fingerprint in baseline.items()]


def decode_baseline(entries: Iterable[str]) -> Baseline:
    return {cell_id: [cell_type, *hashes] for cell_id, cell_type, *hashes in map(str.split, entries)}


@cache
def load_released_baselines() -> dict[str, Baseline]:
    """Return the baseline of each lesson of 0.1.0, by file name."""
    lessons = json.loads(Path(__file__).with_name("baselines-0.1.0.json").read_bytes())
    return {name: decode_baseline(entries) for name, entries in lessons.items()}
