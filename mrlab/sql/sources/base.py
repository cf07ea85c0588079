"""The interfaces through which the optimiser and the tasks use a table."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from mrlab.runtime.task_context import TaskContext
from mrlab.sql.datatypes import NULL, TEXT, Array
from mrlab.sql.errors import UnusableColumn
from mrlab.sql.kernels.batches import ColumnBatch
from mrlab.sql.kernels.keys import DictionaryEncoding
from mrlab.sql.plans import Schema
from mrlab.sql.sources.diagnostics import TypeDiagnostic
from mrlab.storage.files import File

SAMPLE_ROWS = 4096
DEFAULT_WIDTH_BYTES = 16.0


@dataclass(frozen=True)
class Statistics:
    distinct_count: float
    width_bytes: float
    sample: Array | None = None  # of the same rows for every column of a table

    @staticmethod
    def from_sample(sample: Array, row_count: float, value_range: float = float("inf")) -> Statistics:
        """Return the statistics of a column of `row_count` rows, extrapolated from `sample`.

        `value_range` is the number of possible values between the column's minimum and maximum.
        """
        if not len(sample):
            return Statistics(1, DEFAULT_WIDTH_BYTES, sample)
        codes = DictionaryEncoding(sample).codes
        counts = np.bincount(codes)
        is_clustered = np.count_nonzero(np.diff(codes)) < 1.1 * len(counts) and len(counts) > 50
        # Values that occur once, or a clustered column, indicate values that the sample has missed.
        has_unseen_values = is_clustered or np.count_nonzero(counts == 1) > len(counts) / 10
        distinct = (
            max(len(counts), min(value_range, len(counts) * row_count / len(sample)))
            if has_unseen_values
            else len(counts)
        )
        width = (
            sample.nbytes / len(sample)
            if sample.type == TEXT
            else 0
            if sample.type == NULL
            else sample.type.bit_width / 8
        )
        return Statistics(distinct, width, sample)


class TableSplit(ABC):
    """The part of a table that one task scans. It is pickled and sent to the worker."""

    input_range: tuple[File, int, int] | None = None
    is_parsed_per_row = False  # if true, the cost model charges for each row

    @abstractmethod
    def read_batches(self, schema: Schema, context: TaskContext) -> Iterator[tuple[ColumnBatch, float]]:
        """Yield batches of the columns in `schema`, each with the fraction of the split read so far.

        `context` provides the user's functions and the counters.
        """

    @abstractmethod
    def get_read_size(self, schema: Schema) -> int:
        """Return the number of bytes that a scan of the columns in `schema` reads."""


class TableSource(ABC):
    schema: Schema
    row_count: float  # an estimate, unless the format records it
    size: int  # bytes
    files: Sequence[File] = ()

    def __init__(self) -> None:
        self.schema = {}
        self.unusable: dict[str, UnusableColumn] = {}
        self.diagnostics: dict[str, TypeDiagnostic] = {}

    @abstractmethod
    def get_splits(self, split_count: int) -> Sequence[TableSplit]:
        """Return about `split_count` splits, and at least one."""

    def get_statistics(self, column: str) -> Statistics:
        """Return the statistics of `column`."""
        return Statistics(max(1, self.row_count / 10), DEFAULT_WIDTH_BYTES)
