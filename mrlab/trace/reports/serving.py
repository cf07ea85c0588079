"""Reports on what batch jobs build: search indexes, key-value stores and their releases."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

type DocumentName = str | int


@dataclass(frozen=True)
class IndexPartReport:
    term_count: int
    # Returns at most that many terms, in order, each with the documents that contain it.
    read_terms: Callable[[int], list[tuple[str, list[DocumentName]]]]


@dataclass(frozen=True)
class SegmentReport:
    number: int
    document_count: int
    deleted_documents: set[DocumentName]
    parts: list[IndexPartReport]


@dataclass(frozen=True)
class IndexReport:
    partitioned_by: str  # "term" or "document"
    document_count: int
    part_count: int
    segments: list[SegmentReport]


@dataclass(frozen=True)
class SearchReport:
    query: str
    hits: Sequence[tuple[DocumentName, float]]  # by descending score
    queried_parts: list[int]
    part_count: int
    segment_count: int


@dataclass(frozen=True)
class StoreReport:
    name: str
    key_counts: dict[int, int]  # by version
    served_versions: list[int]  # the last is current, and the others are rollback targets
    history: list[str]


@dataclass(frozen=True)
class CheckReport:
    name: str
    fraction: float
    limit: float | None
    passed: bool
    description: str


@dataclass(frozen=True)
class VerdictReport:
    passed: bool
    checks: list[CheckReport]
    key_counts: tuple[int, int]  # old and new
    totals: tuple[float, float]
    examples: list[tuple[str, Any, list[Any], list[Any]]]  # check name, key, old values, new values


class Poll(NamedTuple):
    """One row-count query by the concurrent reader."""

    time: float  # seconds since the job started
    wait: float  # seconds until the response
    rows: int


@dataclass(frozen=True)
class DeliveryReport:
    name: str
    failed: bool
    seconds: float
    row_count: int
    duplicate_count: int
    polls: list[Poll]
    partial_poll_count: int
    longest_wait: float


@dataclass(frozen=True)
class DeliveryComparisonReport:
    deliveries: list[DeliveryReport]
