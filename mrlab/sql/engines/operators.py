"""The physical operators, shared by the three engines. Each consumes and produces column batches."""

from collections import Counter
from collections.abc import Callable, Iterator

import numpy as np
import pyarrow as pa

from mrlab.sql.kernels.aggregation import execute_aggregate
from mrlab.sql.kernels.batches import ColumnBatch, to_integers
from mrlab.sql.kernels.evaluation import Evaluator
from mrlab.sql.kernels.hash_join import execute_join
from mrlab.sql.kernels.memory import KeyedInput, MemoryManager
from mrlab.sql.kernels.sorting import execute_sort
from mrlab.sql.kernels.windows import WindowEvaluator
from mrlab.sql.plans import (
    Aggregate,
    Exchange,
    Filter,
    Join,
    PlanNode,
    Project,
    Repeat,
    Scan,
    Sort,
    Union,
    Values,
    Window,
)


class Pipeline:
    """The operators between two exchanges in one task. Each pulls batches from its inputs."""

    def __init__(
        self,
        read_input: Callable[[Scan | Exchange, int], Iterator[ColumnBatch]],
        evaluator: Evaluator,
        memory: MemoryManager,
    ) -> None:
        self.read_input, self.evaluator, self.memory = read_input, evaluator, memory
        self.row_counts: Counter[int] = Counter()  # output rows by operator id

    def iter_batches(self, node: PlanNode, partition: int) -> Iterator[ColumnBatch]:
        """Yield the non-empty output batches of `node` for `partition`, and count their rows."""
        self.row_counts[node.operator_id] += 0
        for batch in self.execute_operator(node, partition):
            self.row_counts[node.operator_id] += batch.row_count
            if batch.row_count:
                yield batch

    def execute_operator(self, node: PlanNode, partition: int) -> Iterator[ColumnBatch]:
        """Yield the output batches of `node` for `partition`."""
        evaluator, memory = self.evaluator, self.memory
        match node:
            case Scan() | Exchange():
                yield from self.read_input(node, partition)
            case Values():
                yield ColumnBatch(
                    node.row_count, {c.id: pa.array(values, c.type) for c, values in node.values.items()}
                )
            case Filter():
                for batch in self.iter_batches(node.input, partition):
                    yield batch.select_columns(node.schema).apply_mask(
                        evaluator.evaluate_predicates(node.predicates, batch)
                    )
            case Project():
                for batch in self.iter_batches(node.input, partition):
                    yield evaluator.evaluate_projection(node.outputs, batch)
            case Join(inputs=(left, right)):
                yield from execute_join(
                    node,
                    self.iter_batches(left, partition),
                    self.iter_batches(right, partition),
                    evaluator,
                    memory,
                )
            case Aggregate():
                yield from execute_aggregate(
                    node, self.iter_batches(node.input, partition), evaluator, memory
                )
            case Sort():
                yield from execute_sort(node, self.iter_batches(node.input, partition), evaluator, memory)
            case Window():
                for batch, _ in memory.partition_to_fit(
                    KeyedInput(
                        self.iter_batches(node.input, partition), node.input.schema, node.partition_keys
                    )
                ):
                    yield (
                        WindowEvaluator(node, batch, evaluator).evaluate_functions()
                        if batch.row_count
                        else batch
                    )
            case Union():
                yield from self.iter_batches(*resolve_union_partition(node, partition))
            case Repeat():
                for batch in self.iter_batches(node.input, partition):
                    times = to_integers(evaluator.evaluate_expression(node.times, batch)).clip(0)
                    yield batch.take_rows(np.repeat(np.arange(batch.row_count), times))


def resolve_union_partition(union: Union, partition: int) -> tuple[PlanNode, int]:
    """Return the input of `union` that produces `partition`, and the partition's index in that input."""
    for input, partition_count in zip(union.inputs, union.partition_counts, strict=True):
        if partition < partition_count:
            return input, partition
        partition -= partition_count
    raise IndexError(partition)


def iter_leaves(node: PlanNode, partition: int | None = None) -> Iterator[tuple[Scan | Exchange, int]]:
    """Yield each scan or exchange that the stage rooted at `node` reads, with its partition index.

    With `partition`, yield only those that this one task reads.
    """
    if isinstance(node, (Scan, Exchange)):
        yield node, partition or 0
    elif isinstance(node, Union) and partition is not None:
        yield from iter_leaves(*resolve_union_partition(node, partition))
    else:
        for input in node.inputs:
            yield from iter_leaves(input, partition)
