"""A task's input: a table split, an upstream stage's output, or an earlier job's DFS files."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any

from mrlab.runtime.interruption import InputProgress, Interruption, TaskInterrupted
from mrlab.runtime.shuffle_reader import ShuffleReader
from mrlab.runtime.task_context import InputCursor, TaskContext
from mrlab.runtime.tasks import TaskMetrics
from mrlab.sql.engines.task_spec import TaskSpec
from mrlab.sql.kernels.batches import ColumnBatch
from mrlab.sql.kernels.serialization import decode_columns, read_batches
from mrlab.sql.plans import Exchange, Scan
from mrlab.sql.sources.base import TableSplit
from mrlab.trace import event_kinds


class TaskInput:
    """Reads a task's inputs, calls its Python functions, and collects the metrics of both."""

    def __init__(self, task: TaskSpec, context: TaskContext) -> None:
        self.task, self.context, self.python_call_count = task, context, 0
        self.pending_recorders: list[Callable[[], object]] = []
        self.readers: dict[tuple[int, int], ShuffleReader] = {}  # by operator id and partition

    def read_batches(self, node: Scan | Exchange, partition: int) -> Iterator[ColumnBatch]:
        """Yield the batches of `partition` of `node`. Raises TaskInterrupted at an injected fault."""
        is_primary_input = not isinstance(node, Exchange) or node.kind != "broadcast"
        progress = InputProgress(
            self.context.interruption if is_primary_input else Interruption(), rounding=round
        )
        read_metrics = ReadMetrics()
        if isinstance(node, Scan):
            self.pending_recorders.append(partial(self._record_scan, node, partition, read_metrics))
        else:
            self.pending_recorders.append(partial(self._record_exchange, node, partition, read_metrics))
        for rows, fraction in (
            self._scan_table(node, partition)
            if isinstance(node, Scan)
            else self._fetch_batches(node, partition)
        ):
            if (limit := progress.advance_batch(rows.row_count, fraction)) is not None:
                rows = rows.slice_rows(0, limit)
            read_metrics.row_count = read_metrics.row_count + rows.row_count
            read_metrics.fraction = progress.processed_fraction
            yield rows
            if limit is not None:
                raise TaskInterrupted

    def _scan_table(self, scan: Scan, partition: int) -> Iterator[tuple[ColumnBatch, float]]:
        split, schema = self.task.split, _get_stored_schema(scan)
        for rows, progress in (
            split.read_batches(schema, self.context) if split else self._fetch_batches(scan, partition)
        ):
            yield (
                ColumnBatch(rows.row_count, {c.id: rows.columns[name] for name, c in scan.fields.items()}),
                progress,
            )

    def _fetch_batches(self, node: Scan | Exchange, partition: int) -> Iterator[tuple[ColumnBatch, float]]:
        if stored := self.task.stored_inputs.get(node.operator_id):
            rows_read, read_metrics = 0, sum(output.row_count for output in stored)
            for output in stored:
                with output.file.open() as stream:
                    for rows in read_batches(stream):
                        yield rows, (rows_read := rows_read + rows.row_count) / read_metrics
            return
        reader, schema, rows_read = self._open_reader(node, partition), _get_stored_schema(node), 0
        for frame, buffers in reader.read_frames():
            rows_read += frame.record_count
            yield decode_columns(buffers, frame.record_count, schema), rows_read / reader.record_count

    def _open_reader(self, node: Scan | Exchange, task_partition: int) -> ShuffleReader:
        partition = 0 if isinstance(node, Exchange) and node.kind == "broadcast" else task_partition
        if (key := (node.operator_id, partition)) not in self.readers:
            self.readers[key] = ShuffleReader(
                self.context, partition, self.task.input_indices[node.operator_id], _get_stored_schema(node)
            )
        return self.readers[key]

    def _record_scan(self, scan: Scan, partition: int, read_metrics: ReadMetrics) -> None:
        split, schema = self.task.split, _get_stored_schema(scan)
        if split:
            size = round(split.get_read_size(schema) * read_metrics.fraction)
            metrics = self._make_read_metrics(
                size, read_metrics.row_count * split.is_parsed_per_row, bool(_get_dfs_bytes(split))
            )
        else:  # An MPP task runs on the node that stores its partition, so it fetches nothing.
            size = self._open_reader(scan, partition).size
            metrics = TaskMetrics(seeks=1, disk_bytes=size)
        self.context.record_step(
            event_kinds.SCAN, metrics, read_metrics.row_count, size, table=scan.table, columns=len(schema)
        )
        self.context.counters.update(ROWS_SCANNED=read_metrics.row_count, BYTES_SCANNED=size)

    def _record_exchange(self, exchange: Exchange, partition: int, read_metrics: ReadMetrics) -> None:
        if stored := self.task.stored_inputs.get(exchange.operator_id):
            size = round(
                sum(output.file.size for output in stored)
                * (read_metrics.fraction if read_metrics.row_count else 1)
            )
            metrics = self._make_read_metrics(size, 0, True)
            self.context.record_step(
                event_kinds.SHUFFLE, metrics, read_metrics.row_count, size, exchange=exchange.kind
            )
        else:
            reader, on_disk = self._open_reader(exchange, partition), self.task.medium != "memory"
            size = reader.size
            reader.record_fetches(
                event_kinds.SHUFFLE,
                reads_disk=on_disk,
                seeks=int(on_disk),
                consumed_record_count=read_metrics.row_count,
                exchange=exchange.kind,
            )
        if exchange.kind != "store":
            self.context.counters.update(ROWS_EXCHANGED=read_metrics.row_count, BYTES_EXCHANGED=size)

    def _make_read_metrics(self, size: int, parsed_row_count: int, in_dfs: bool) -> TaskMetrics:
        """Return the metrics of reading `size` bytes.

        The cost model charges for a task's DFS reads as a whole, so each step records its fraction.
        """
        stored_bytes = sum(
            output.file.size for stored in self.task.stored_inputs.values() for output in stored
        )
        fraction = size / (stored_bytes + _get_dfs_bytes(self.task.split)) if in_dfs else 0
        return TaskMetrics(records=parsed_row_count, seeks=1, disk_bytes=size, input_fraction=fraction)

    def record_steps(self) -> None:
        """Record a trace step for each input that has been read."""
        for record in self.pending_recorders:
            record()

    def call_python(self, name: str, rows: list[tuple[Any, ...]]) -> list[Any]:
        """Return the results of calling the user's function `name` on each of `rows`."""
        cursor = self.context.cursor = InputCursor(rows, 0)
        cursor.noun = f"{name} was called with"
        self.python_call_count += len(rows)
        function = self.context.labeled_functions[f"function {name}"]
        results = [function(*row) for row in cursor.iterator]  # starmap would end at a StopIteration
        self.context.cursor = None
        return results


@dataclass
class ReadMetrics:
    row_count: int = 0
    fraction: float = 0.0


def _get_stored_schema(node: Scan | Exchange) -> dict[str, Any]:
    """Return the schema of `node`, keyed by the column names used in storage."""
    return {name: c.type for name, c in node.fields.items()} if isinstance(node, Scan) else node.schema


def _get_dfs_bytes(split: TableSplit | None) -> int:
    return (
        split.input_range[2] - split.input_range[1]
        if split and split.input_range and split.input_range[0].block_starts
        else 0
    )
