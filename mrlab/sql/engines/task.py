"""One task of a query: read a split or an exchange, run the operator pipeline, and write the output."""

from dataclasses import dataclass

from mrlab.runtime.task_context import TaskContext
from mrlab.runtime.tasks import Block, TaskMetrics
from mrlab.sql.engines.operators import Pipeline
from mrlab.sql.engines.task_input import TaskInput
from mrlab.sql.engines.task_output import create_writer
from mrlab.sql.engines.task_spec import TaskSpec
from mrlab.sql.kernels.batches import BATCH_ROWS, coalesce_batches
from mrlab.sql.kernels.evaluation import Evaluator
from mrlab.sql.kernels.memory import MemoryManager
from mrlab.trace import event_kinds


@dataclass(frozen=True)
class QueryTask(TaskSpec):
    def __call__(self, context: TaskContext) -> Block:
        task_input = TaskInput(self, context)
        evaluator = Evaluator(task_input.call_python)
        memory = MemoryManager(self.memory_bytes, self.medium != "memory", context, evaluator)
        pipeline = Pipeline(task_input.read_batches, evaluator, memory)
        writer = create_writer(self, context, evaluator)
        try:
            for rows in coalesce_batches(
                pipeline.iter_batches(self.pipeline, self.partition), BATCH_ROWS // 2
            ):
                writer.write_batch(rows)
        finally:  # Record the metrics of an interrupted or failed attempt too.
            task_input.record_steps()
            if spills := [spill for spill in memory.spills if spill.row_count]:
                spilled_row_count = sum(spill.row_count for spill in spills)
                size = sum(spill.size for spill in spills)
                # Spilled bytes are written and then read back.
                metrics = TaskMetrics(merged=spilled_row_count, seeks=2, disk_bytes=2 * size)
                context.record_step(event_kinds.SPILL, metrics, spilled_row_count, size, files=len(spills))
                context.counters["ROWS_SPILLED"] = spilled_row_count
            operator_row_count = sum(pipeline.row_counts.values())
            counts = {str(operator_id): rows for operator_id, rows in sorted(pipeline.row_counts.items())}
            metrics = TaskMetrics(records=task_input.python_call_count, merged=operator_row_count)
            output_row_count = pipeline.row_counts[self.pipeline.operator_id]
            context.record_step(
                event_kinds.COMPUTE,
                metrics,
                output_row_count,
                rows=counts,
                calls=task_input.python_call_count or None,
            )
        context.counters.update(OPERATOR_ROWS=operator_row_count, PYTHON_CALLS=task_input.python_call_count)
        context.interruption.raise_if_scheduled()
        return writer.finish_output()
