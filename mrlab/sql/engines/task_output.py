"""A task's output: to an exchange, to a DFS file for the next job, or to the query result."""

from mrlab.runtime.result_writer import ResultWriter
from mrlab.runtime.shuffle_writer import ShuffleWriter, make_shuffle_block
from mrlab.runtime.task_context import TaskContext
from mrlab.runtime.tasks import Block, TaskMetrics
from mrlab.sql.engines.task_spec import TaskSpec
from mrlab.sql.errors import OutOfMemory
from mrlab.sql.kernels.batches import ColumnBatch
from mrlab.sql.kernels.evaluation import Evaluator
from mrlab.sql.kernels.keys import partition_batch, update_checksum
from mrlab.sql.kernels.serialization import BatchFileWriter, encode_columns
from mrlab.sql.plans import Exchange
from mrlab.storage.formats.lines import format_rows
from mrlab.trace import event_kinds

COUNTERS = {"disk": "LOCAL_BYTES_WRITTEN", "dfs": "DFS_BYTES_WRITTEN", "memory": "MEMORY_BYTES_HELD"}
COUNTERS["table"] = "BYTES_LOADED"


def create_writer(
    task: TaskSpec, context: TaskContext, evaluator: Evaluator
) -> ExchangeWriter | JobOutputWriter | QueryResultWriter:
    """Return the writer for the output of `task` in `context`. `evaluator` computes partition keys."""
    if task.exchange is None:
        return QueryResultWriter(task, context)
    if task.medium == "dfs":
        return JobOutputWriter(task, task.exchange, context)
    return ExchangeWriter(task, task.exchange, context, evaluator)


def compute_checksum(batch: ColumnBatch, checksum: int = 0) -> int:
    """Extend `checksum` by the values in `batch`. Arrow's bytes under a NULL are not deterministic."""
    for column in batch.columns.values():
        checksum = update_checksum(column, checksum)
    return checksum


class ExchangeWriter:
    """Partitions rows by the keys of `exchange`, and writes them to the shuffle as Arrow frames."""

    def __init__(
        self, task: TaskSpec, exchange: Exchange, context: TaskContext, evaluator: Evaluator
    ) -> None:
        self.task, self.exchange, self.context, self.evaluator = task, exchange, context, evaluator
        self.writer = ShuffleWriter(
            context, context.make_file_name("rows"), in_memory=task.medium == "memory"
        )

    def write_batch(self, rows: ColumnBatch) -> None:
        """Write one frame per partition of `rows`. Raises OutOfMemory above the MPP limit."""
        partition_count, checksum = self.exchange.receiver_count, compute_checksum(rows)
        keys = [
            self.evaluator.evaluate_expression(key, rows) for key in self.exchange.keys if partition_count > 1
        ]
        for partition, partition_rows in enumerate(
            partition_batch(rows, keys, partition_count) if keys else [rows]
        ):
            if partition_rows.row_count:
                self.writer.write_frame(
                    partition,
                    partition_rows.row_count,
                    encode_columns(partition_rows),
                    content_checksum=checksum,
                )
            if self.writer.in_memory and self.writer.size > self.task.memory_bytes:
                raise OutOfMemory.make_mpp_error("One task's output", self.task.memory_bytes)

    def finish_output(self) -> Block:
        """Close the shuffle file, record the write, and return its block."""
        medium, file = self.task.medium, self.writer.finish_file()
        self.writer.record_write(
            event_kinds.WRITE, is_replicated=medium == "table", to=medium, exchange=self.exchange.kind
        )
        self.context.counters[COUNTERS[medium]] += file.size
        return make_shuffle_block(file)


class JobOutputWriter:
    """Writes a part of a job's output, which goes into the DFS when the whole job has succeeded."""

    def __init__(self, task: TaskSpec, exchange: Exchange, context: TaskContext) -> None:
        self.exchange, self.context, self.checksum = exchange, context, 0
        self.file_name = context.make_file_name("rows")
        stream = context.resources.enter_context(context.task_description.scratch.create_file(self.file_name))
        self.file = BatchFileWriter(stream, task.pipeline.schema)

    def write_batch(self, batch: ColumnBatch) -> None:
        """Append `batch` to the part file."""
        self.checksum = compute_checksum(batch, self.checksum)
        self.file.write_batch(batch)

    def finish_output(self) -> Block:
        """Close the part file, record the write, and return its block."""
        self.file.close()
        row_count, size = self.file.row_count, self.file.size
        metrics = TaskMetrics(seeks=1, disk_bytes=size, replicated_bytes=size)
        self.context.record_step(
            event_kinds.WRITE, metrics, row_count, size, to="dfs", exchange=self.exchange.kind
        )
        self.context.counters[COUNTERS["dfs"]] += size
        return Block(self.file_name, row_count, size, self.checksum ^ row_count, (self.file_name,))


class QueryResultWriter:
    """Writes one partition of the query result as Python tuples."""

    def __init__(self, task: TaskSpec, context: TaskContext) -> None:
        self.columns, self.context = task.columns, context
        self.result_writer = ResultWriter(context, f"part-{task.partition:05}", format_rows)

    def write_batch(self, batch: ColumnBatch) -> None:
        """Append the rows of `batch` to the result."""
        for start in range(0, batch.row_count, 8192):
            self.result_writer.write_records(batch.slice_rows(start, start + 8192).to_tuples(self.columns))

    def finish_output(self) -> Block:
        """Record the write, and return the result block."""
        block = self.result_writer.to_block()
        self.context.record_step(
            event_kinds.WRITE, self.result_writer.get_metrics(0), block.records, block.size, to="result"
        )
        return block
