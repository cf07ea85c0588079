"""ORDER BY, LIMIT and OFFSET. An input that exceeds the memory limit uses an external merge sort."""

from collections.abc import Iterable, Iterator, Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from mrlab.sql.datatypes import FLOAT, NULL
from mrlab.sql.kernels.batches import BATCH_ROWS, ColumnBatch, Vector, coalesce_batches
from mrlab.sql.kernels.evaluation import Evaluator
from mrlab.sql.kernels.keys import GroupIndex
from mrlab.sql.kernels.memory import KeyedInput, MemoryManager, SpillFile, peek_batches
from mrlab.sql.plans import Sort, SortKey

MERGE_FACTOR = 32


def execute_sort(
    node: Sort, batches: Iterable[ColumnBatch], evaluator: Evaluator, memory: MemoryManager
) -> Iterator[ColumnBatch]:
    """Yield `batches` sorted and limited as `node` specifies.

    `evaluator` computes the keys, and `memory` provides the limit and the spill files.
    """
    end = np.inf if node.limit is None else node.offset + node.limit
    if node.partition_keys:
        for rows, _ in memory.partition_to_fit(KeyedInput(batches, node.schema, node.partition_keys)):
            rows = _sort_batch(node, rows, evaluator)
            codes = GroupIndex(
                [evaluator.evaluate_expression(key, rows) for key in node.partition_keys], rows.row_count
            ).codes
            order = np.argsort(codes, kind="stable")
            ranks = np.arange(rows.row_count) - np.searchsorted(codes[order], codes[order])
            yield rows.take_rows(order[(node.offset <= ranks) & (ranks < end)])
        return
    if node.keys and end <= BATCH_ROWS:  # Top-N: buffer only the first `end` rows.
        top_rows = ColumnBatch.create_nulls(node.schema, 0)
        for batch in coalesce_batches(batches, BATCH_ROWS):
            combined = ColumnBatch.concat_batches([top_rows, batch], node.schema)
            top_rows = combined.take_rows(compute_sort_indices(node.keys, combined, evaluator)[: int(end)])
        batches = [top_rows]
    elif node.keys:
        batches = _sort_externally(node, batches, evaluator, memory)
    rows_seen = 0
    for batch in batches:
        yield batch.slice_rows(max(0, node.offset - rows_seen), int(min(end - rows_seen, batch.row_count)))
        if (rows_seen := rows_seen + batch.row_count) >= end:
            return


def compute_sort_indices(keys: Sequence[SortKey], rows: ColumnBatch, evaluator: Evaluator) -> Vector:
    """Return the indices that stably sort `rows` by `keys`, which `evaluator` computes."""
    columns = []
    for key in keys:
        column = evaluator.evaluate_expression(key.column, rows)
        if column.null_count:
            columns.append((column.is_null(), key.nulls_first))
        if column.type == FLOAT:
            columns.append((pc.is_nan(column), key.descending))
        if column.type != NULL:
            columns.append((column, key.descending))
    if not columns:
        return np.arange(rows.row_count)
    table = pa.table({str(i): column for i, (column, _) in enumerate(columns)})
    directions = [
        (str(i), "descending" if is_descending else "ascending")
        for i, (_, is_descending) in enumerate(columns)
    ]
    return np.asarray(pc.sort_indices(table, directions).to_numpy().view(np.int64))


def _sort_batch(node: Sort, rows: ColumnBatch, evaluator: Evaluator) -> ColumnBatch:
    return rows.take_rows(compute_sort_indices(node.keys, rows, evaluator))


def _sort_externally(
    node: Sort, batches: Iterable[ColumnBatch], evaluator: Evaluator, memory: MemoryManager
) -> Iterator[ColumnBatch]:
    def write_run(batches: Iterable[ColumnBatch]) -> SpillFile:
        run = memory.create_spill_file(node.schema)
        for batch in batches:
            for start in range(0, batch.row_count, batch_rows):
                run.write_batch(batch.slice_rows(start, start + batch_rows))
        run.close()
        return run

    fits, batches = peek_batches(batches, memory.limit_bytes)
    if fits:
        yield _sort_batch(node, ColumnBatch.concat_batches(batches, node.schema), evaluator)
        return
    runs, batch_rows = list[SpillFile](), 0
    for rows in coalesce_batches(batches, memory.limit_bytes, lambda batch: batch.size):
        # A merge buffers up to two batches per run.
        batch_rows = batch_rows or 1 + rows.row_count // (4 * MERGE_FACTOR)
        runs.append(write_run([_sort_batch(node, rows, evaluator)]))
    del rows
    while len(runs) > MERGE_FACTOR:
        runs = [
            *runs[MERGE_FACTOR:],
            write_run(_merge_runs(node, runs[:MERGE_FACTOR], batch_rows, evaluator)),
        ]
    yield from _merge_runs(node, runs, batch_rows, evaluator)


def _merge_runs(
    node: Sort, runs: list[SpillFile], batch_rows: int, evaluator: Evaluator
) -> Iterator[ColumnBatch]:
    """Merge `runs` by sorting their buffered heads together.

    The sorted prefix up to the first exhausted head is final, and is emitted.
    """
    heads = {iter(run): ColumnBatch.create_nulls(node.schema, 0) for run in runs}
    while True:
        for run, head in heads.items():
            if head.row_count < batch_rows:
                heads[run] = ColumnBatch.concat_batches([head, next(run, head.slice_rows(0, 0))], node.schema)
        if not (heads := {run: head for run, head in heads.items() if head.row_count}):
            return
        combined = ColumnBatch.concat_batches(heads.values(), node.schema)
        ends = np.cumsum([head.row_count for head in heads.values()])
        order = compute_sort_indices(node.keys, combined, evaluator)
        output_indices = order[: np.isin(order, ends - 1).argmax() + 1]
        yield combined.take_rows(output_indices)
        consumed_counts = np.bincount(np.searchsorted(ends, output_indices, "right"), minlength=len(heads))
        heads = {
            run: h.slice_rows(n, h.row_count)
            for (run, h), n in zip(heads.items(), consumed_counts.tolist(), strict=True)
        }
