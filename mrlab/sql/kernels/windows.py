"""Window functions. After sorting, each row's partition, peer group and frame are ranges of row indices."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from mrlab.sql.datatypes import FLOAT, INT, Array
from mrlab.sql.expressions import AggregateCall, Column, Expression
from mrlab.sql.kernels.aggregation import aggregate_batch, compute_exact_sums
from mrlab.sql.kernels.batches import ColumnBatch, Vector, to_integers, to_mask
from mrlab.sql.kernels.evaluation import Evaluator
from mrlab.sql.kernels.keys import GroupIndex
from mrlab.sql.kernels.sorting import compute_sort_indices
from mrlab.sql.plans import Aggregate, FrameBound, SortKey, Window, WindowFunction

PARTITION = Column(INT, "partition")


class RowRanges(NamedTuple):
    """One range of row indices per row: `start` is inclusive and `end` is exclusive."""

    start: Vector
    end: Vector

    @staticmethod
    def from_run_starts(run_starts: Vector) -> RowRanges:
        """Return the range of each row's run. `run_starts` is true at the first row of a run."""
        boundaries, run = np.append(np.flatnonzero(run_starts), len(run_starts)), np.cumsum(run_starts) - 1
        return RowRanges(boundaries[run], boundaries[run + 1])


class WindowEvaluator:
    """Sorts a batch of complete partitions, and evaluates window functions on it."""

    def __init__(self, node: Window, rows: ColumnBatch, evaluator: Evaluator) -> None:
        self.node, self.evaluator = node, evaluator
        codes = GroupIndex(
            [evaluator.evaluate_expression(key, rows) for key in node.partition_keys], rows.row_count
        ).codes
        rows = rows.append_columns(ColumnBatch(rows.row_count, {PARTITION.id: pa.array(codes, INT)}))
        self.keys = [SortKey(PARTITION, False, False), *node.keys]
        self.rows = rows.take_rows(compute_sort_indices(self.keys, rows, evaluator))
        self.row_indices = np.arange(rows.row_count)
        self.partition = RowRanges.from_run_starts(self._find_run_starts([PARTITION]))
        # Rows with equal sort keys.
        self.peers = RowRanges.from_run_starts(self._find_run_starts([key.column for key in self.keys]))

    def evaluate_functions(self) -> ColumnBatch:
        """Return the sorted rows with one more column per window function."""
        results = {id: self._compute_function(function) for id, function in self.node.functions.items()}
        return self.rows.select_columns(self.node.schema).append_columns(
            ColumnBatch(self.rows.row_count, results)
        )

    def _find_run_starts(self, keys: Sequence[Expression]) -> Vector:
        run_starts: Vector = self.row_indices == 0
        for key in keys:
            run_starts[1:] |= (
                np.diff(GroupIndex([self._evaluate_expression(key)], self.rows.row_count).codes) != 0
            )
        return run_starts

    def _evaluate_expression(self, expression: Expression) -> Array:
        return self.evaluator.evaluate_expression(expression, self.rows)

    def _compute_function(self, function: WindowFunction) -> Array:
        call, row_indices, (first, end), peers = function.call, self.row_indices, self.partition, self.peers
        if isinstance(call, AggregateCall):
            return (
                self._aggregate_partitions(call)
                if function.is_unbounded
                else self._aggregate_frames(call, self._compute_frames(function))
            )
        values = [self._evaluate_expression(argument) for argument in call.arguments]
        match call.name:
            case "row_number":
                return pa.array(row_indices - first + 1)
            case "rank":
                return pa.array(peers.start - first + 1)
            case "dense_rank":
                ties = np.cumsum(peers.start == row_indices)
                return pa.array(ties - ties[first] + 1)
            case "percent_rank":
                return pa.array((peers.start - first) / np.maximum(end - first - 1, 1))
            case "cume_dist":
                return pa.array((peers.end - first) / (end - first))
            case "ntile":  # The first tiles get one row more than the rest.
                tiles, offset = to_integers(values[0]), row_indices - first
                size, larger_tile_count = np.divmod(end - first, tiles)
                smaller_tile_index = (offset - larger_tile_count) // np.maximum(size, 1)
                return pa.array(
                    1
                    + np.where(
                        offset < larger_tile_count * (size + 1), offset // (size + 1), smaller_tile_index
                    )
                )
            case "lag" | "lead":
                value, distance, default = values
                target_indices = row_indices + to_integers(distance).clip(
                    -len(row_indices), len(row_indices)
                ) * (-1 if call.name == "lag" else 1)
                in_partition = (first <= target_indices) & (target_indices < end)
                is_valid = pc.if_else(distance.is_valid(), in_partition, None)
                return pc.if_else(is_valid, value.take(pa.array(target_indices, mask=~in_partition)), default)
        start, end = self._compute_frames(function)
        target_indices = end - 1 if call.name == "last_value" else start
        target_indices = (
            target_indices + to_integers(values[1]).clip(0, len(row_indices) + 1) - 1
            if call.name == "nth_value"
            else target_indices
        )
        return values[0].take(
            pa.array(target_indices, mask=(target_indices < start) | (target_indices >= end))
        )

    def _compute_frames(self, function: WindowFunction) -> RowRanges:
        start = self._compute_frame_bound(function.start, function.is_rows_frame, 0).clip(*self.partition)
        return RowRanges(
            start,
            self._compute_frame_bound(function.end, function.is_rows_frame, 1).clip(
                start, self.partition.end
            ),
        )

    def _compute_frame_bound(self, bound: FrameBound, is_rows_frame: bool, side: int) -> Vector:
        """Return the start index (`side` 0) or the end index (`side` 1) of each row's frame."""
        if bound is None:
            return self.partition[side]
        if isinstance(bound, int):
            return self.row_indices + bound + side if is_rows_frame else self.peers[side]
        # A RANGE bound is a key value. Sort the bounds together with the keys, and count the rows before
        # each.
        count, (key,) = self.rows.row_count, self.node.keys
        value_column = Column(bound.type, "place")
        key_projection = {PARTITION.id: PARTITION, value_column.id: key.column}
        batches = [
            self.evaluator.evaluate_projection(projection, self.rows)
            for projection in (key_projection | {value_column.id: bound}, key_projection)
        ]
        combined = ColumnBatch.concat_batches(
            batches[::-1] if side else batches, {PARTITION.id: INT, value_column.id: value_column.type}
        )
        order = compute_sort_indices(
            [self.keys[0], key._replace(column=value_column)], combined, self.evaluator
        )
        is_bound = (order >= count) == bool(side)
        boundaries = np.empty(count, np.int64)
        boundaries[order[is_bound] % count] = np.flatnonzero(is_bound) - self.row_indices
        return boundaries

    def _aggregate_partitions(self, call: AggregateCall) -> Array:
        """Aggregate each partition as GROUP BY would, and repeat the result for each of its rows."""
        totals = aggregate_batch(
            Aggregate((), {PARTITION.id: PARTITION}, {"": call}), self.rows, self.evaluator
        )
        return totals.columns[""].take(
            pc.index_in(self._evaluate_expression(PARTITION), totals.columns[PARTITION.id])
        )

    def _aggregate_frames(self, call: AggregateCall, frame: RowRanges) -> Array:
        if not call.arguments:
            return pa.array(frame.end - frame.start)
        values = self._evaluate_expression(call.arguments[0])
        is_valid = to_mask(values.is_valid())
        counts = _sum_frames(is_valid, frame)
        if call.name == "count":
            return pa.array(counts)
        if call.name != "sum":  # Compute min or max on ranks, which works for every type.
            order = compute_sort_indices(
                [SortKey(call.arguments[0], call.name == "max", False)], self.rows, self.evaluator
            )
            extreme_ranks = _reduce_frames(np.minimum, np.argsort(order), len(order) - 1, frame)
            return values.take(pa.array(order[extreme_ranks], mask=counts == 0))
        if values.type == FLOAT:  # Differences of prefix sums would lose precision after one large value.
            return pa.array(
                _reduce_frames(np.add, values.fill_null(0).to_numpy(), 0, frame), mask=counts == 0
            )
        return compute_exact_sums(
            values, len(values), lambda integers: _sum_frames(integers, frame), counts == 0
        )


def _sum_frames(integers: Vector, frame: RowRanges) -> Vector:
    running = np.append(0, np.cumsum(integers))
    return np.asarray(running[frame.end] - running[frame.start])


def _reduce_frames(combine: np.ufunc, values: Vector, identity: Any, frame: RowRanges) -> Vector:
    """Reduce each frame with `combine`, over blocks whose lengths are powers of two.

    A frame of 13 rows is blocks of 1, 4 and 8 rows. Each level is computed from the level below.
    """
    results, offsets, lengths = np.full_like(values, identity), frame.start.copy(), frame.end - frame.start
    block_length, max_length = 1, lengths.max()
    with np.errstate(all="ignore"):
        while block_length <= max_length:
            rows = np.flatnonzero(lengths & block_length)
            results[rows] = combine(results[rows], values[offsets[rows]])
            offsets[rows] += block_length
            values, block_length = combine(values[:-block_length], values[block_length:]), 2 * block_length
    return results
