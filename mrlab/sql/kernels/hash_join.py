"""The hash join. A task runs the same code for a broadcast and for a repartitioned build side."""

from collections.abc import Iterable, Iterator

import numpy as np
import pyarrow as pa

from mrlab.sql.errors import ValueProblem
from mrlab.sql.kernels.batches import BATCH_ROWS, ColumnBatch, Vector, coalesce_batches, to_mask
from mrlab.sql.kernels.evaluation import Evaluator
from mrlab.sql.kernels.keys import NOT_FOUND, GroupIndex
from mrlab.sql.kernels.memory import KeyedInput, MemoryManager
from mrlab.sql.plans import Join

MAX_MATCHES_PER_BATCH = 4 * BATCH_ROWS  # bounds memory when keys have many duplicates


def execute_join(
    node: Join,
    left: Iterable[ColumnBatch],
    right: Iterable[ColumnBatch],
    evaluator: Evaluator,
    memory: MemoryManager,
) -> Iterator[ColumnBatch]:
    """Yield the join `node` of the probe side `left` and the build side `right`.

    `evaluator` computes keys and predicates. If `right` does not fit in `memory`, both sides are partitioned
    to disk, as in a Grace hash join.
    """
    build_input = KeyedInput(right, node.inputs[1].schema, [key.right for key in node.keys])
    probe_input = KeyedInput(left, node.input.schema, [key.left for key in node.keys])
    for build_batch, (probe_batches,) in memory.partition_to_fit(build_input, probe_input):
        yield from HashJoin(node, build_batch, evaluator).probe_batches(probe_batches)


class HashJoin:
    """A hash table over the build side `right`."""

    def __init__(self, join: Join, right: ColumnBatch, evaluator: Evaluator) -> None:
        self.join, self.right, self.evaluator = join, right, evaluator
        self.residual_predicates = [
            predicate for predicate in join.predicates if not join.to_join_key(predicate)
        ]
        self.groups = GroupIndex(
            [evaluator.evaluate_expression(key.right, right) for key in join.keys], right.row_count
        )
        self.is_existence_join = join.kind in ("semi", "anti", "mark")
        # The build rows are ordered by key code. `starts` and `sizes` give each key's range.
        self.sizes = np.bincount(self.groups.codes, minlength=self.groups.group_count)
        self.starts = np.cumsum(self.sizes) - self.sizes
        self.has_unique_keys = bool((self.sizes == 1).all())
        if self.residual_predicates or not self.is_existence_join:
            codes = self.groups.codes
            self.indices_by_key = (
                self.groups.get_representative_indices()
                if self.has_unique_keys
                else np.argsort(codes, kind="stable")
            )
        self.right_matched = np.zeros(right.row_count, bool)

    def probe_batches(self, batches: Iterable[ColumnBatch]) -> Iterator[ColumnBatch]:
        """Yield the join's output for the probe-side `batches`, then a full join's unmatched build rows."""
        # Arrow rebuilds its hash table for each lookup, so probe a large table with large batches.
        for left in coalesce_batches(
            batches, max(BATCH_ROWS // 2, min(self.right.row_count, MAX_MATCHES_PER_BATCH))
        ):
            yield from (rows.select_columns(self.join.schema) for rows in self._probe_batch(left))
        if self.join.kind == "full":
            unmatched = self.right.apply_mask(~self.right_matched)
            yield unmatched.append_columns(
                ColumnBatch.create_nulls(self.join.input.schema, unmatched.row_count)
            ).select_columns(self.join.schema)

    def _probe_batch(self, left: ColumnBatch) -> Iterator[ColumnBatch]:
        kind, required_columns, codes = self.join.kind, self.join.schema, self._find_key_codes(left)
        if self.is_existence_join and not self.residual_predicates:
            matched = codes != NOT_FOUND
        else:
            matched = np.zeros(left.row_count, bool)
            for left_indices, right_indices in self._find_matches(left, codes):
                if kind == "single" and (left_indices[1:] == left_indices[:-1]).any():
                    raise ValueProblem(
                        "A scalar subquery returned more than one row.",
                        hint="Use an aggregate such as max, or IN, or ORDER BY with LIMIT 1.",
                    )
                matched[left_indices] = self.right_matched[right_indices] = True
                if not self.is_existence_join:
                    is_identity = (
                        len(left_indices) == left.row_count
                        and matched[: len(left_indices)].all()
                        and self.has_unique_keys
                    )
                    left_output = (
                        left if is_identity else left.select_columns(required_columns).take_rows(left_indices)
                    )
                    yield left_output.append_columns(
                        self.right.select_columns(required_columns).take_rows(right_indices)
                    )
        if kind == "mark":
            yield left.append_columns(ColumnBatch(left.row_count, {self.join.mark: pa.array(matched)}))
        elif kind in ("semi", "anti"):
            yield left.select_columns(required_columns).apply_mask(matched if kind == "semi" else ~matched)
        elif kind != "inner":
            unmatched = left.select_columns(required_columns).apply_mask(~matched)
            yield unmatched.append_columns(
                ColumnBatch.create_nulls(self.join.inputs[1].schema, unmatched.row_count)
            )

    def _find_key_codes(self, left: ColumnBatch) -> Vector:
        if not self.right.row_count:
            return np.full(left.row_count, NOT_FOUND)
        columns = [self.evaluator.evaluate_expression(key.left, left) for key in self.join.keys]
        codes = self.groups.find_codes(columns, left.row_count)
        for key, column in zip(self.join.keys, columns, strict=True):
            if column.null_count and not key.nulls_match:  # NULL = NULL is not true
                codes = np.where(to_mask(column.is_null()), NOT_FOUND, codes)
        return codes

    def _find_matches(self, left: ColumnBatch, codes: Vector) -> Iterator[tuple[Vector, Vector]]:
        """Yield the left and right row indices of the pairs that satisfy every predicate."""
        references = frozenset().union(*(predicate.references for predicate in self.residual_predicates))
        for left_indices, right_indices in self._find_key_matches(codes):
            if self.residual_predicates:
                pairs = (
                    left.select_columns(references)
                    .take_rows(left_indices)
                    .append_columns(self.right.select_columns(references).take_rows(right_indices))
                )
                mask = self.evaluator.evaluate_predicates(self.residual_predicates, pairs)
                left_indices, right_indices = left_indices[mask], right_indices[mask]
            yield left_indices, right_indices

    def _find_key_matches(self, codes: Vector) -> Iterator[tuple[Vector, Vector]]:
        matched_indices = np.flatnonzero(codes != NOT_FOUND)
        codes = codes[matched_indices]
        if self.has_unique_keys:
            yield matched_indices, self.indices_by_key[codes]
            return
        sizes = self.sizes[codes]
        split_points = np.flatnonzero(np.diff(np.cumsum(sizes) // MAX_MATCHES_PER_BATCH)) + 1
        for rows, keys, counts in zip(
            *(np.split(array, split_points) for array in (matched_indices, codes, sizes)), strict=True
        ):
            shifts = np.repeat(self.starts[keys] - (np.cumsum(counts) - counts), counts)
            yield np.repeat(rows, counts), self.indices_by_key[shifts + np.arange(len(shifts))]
