"""Evaluates one partition from a flat list of instructions, by chaining iterators.

The chain is operator fusion: a record passes through every narrow operator before the next one is read.
"""

import operator
import sys
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence, Sized
from dataclasses import dataclass
from functools import partial
from itertools import chain, compress, islice, repeat
from typing import Any

from mrlab.dataflow.call_site import CallSite
from mrlab.dataflow.hints import add_hint_note
from mrlab.dataflow.inputs import Fetch, Load, Read, TaskInputs
from mrlab.dataflow.job_code import StageCode
from mrlab.dataflow.operator_context import OperatorContext, buffer_records
from mrlab.errors import Error
from mrlab.runtime.task_context import TaskContext
from mrlab.runtime.tasks import TaskMetrics
from mrlab.trace import event_kinds

MAX_CHAIN_DEPTH = 60  # operators; a deeper chain of generators would exceed Python's recursion limit
MAX_SAMPLE_RECORDS = 400  # records per partition that a small run stores in its trace
MAX_SAMPLE_RECORD_LENGTH = 2000


@dataclass(frozen=True, slots=True)
class Apply:
    """Call an operator's function on the top `arity` inputs of the stack."""

    rdd: int
    partition: int
    function_id: int  # the key in `StageCode["functions"]`
    arity: int
    call_site: CallSite
    is_internal: bool


type Instruction = Read | Load | Fetch | Apply


class OperatorOutput:
    """One operator's output for one partition. It counts the records, and samples the first ones."""

    def __init__(self, evaluator: PartitionEvaluator, instruction: Apply, compute: Callable[[], Any]) -> None:
        self.evaluator, self.instruction = evaluator, instruction
        # `compress` consumes one item per record, so counting runs no Python code.
        self.counter = repeat(True, sys.maxsize)
        self.sample: list[Any] = []
        self.is_reported = False
        self.records = chain.from_iterable(self._generate_chunks(compute))

    @property
    def record_count(self) -> int:
        return sys.maxsize - operator.length_hint(self.counter)

    def _generate_chunks(self, compute: Callable[[], Any]) -> Iterator[Iterable[Any]]:
        context, instruction = self.evaluator.operator_context.context, self.instruction
        # Only a retry pays for locating errors, because the last attempt's error is the one reported.
        output = (
            attach_call_site(context, instruction.call_site, compute)
            if context.task_description.failure_count
            else compute()
        )
        counted = iter(output) if instruction.is_internal else compress(output, self.counter)
        sample_count = 0 if instruction.is_internal else min(MAX_SAMPLE_RECORDS, context.max_sample_records)
        yield map(self._sample_record, islice(counted, sample_count))
        if self.record_count >= sample_count:
            yield counted
        self.record_metrics()

    def _sample_record(self, record: Any) -> Any:
        sample = self.evaluator.operator_context.context.get_sample(
            f"rdd {self.instruction.rdd}[{self.instruction.partition}]"
        )
        if sample.records and _is_too_large(record):
            sample.records = 0
        try:
            self.sample += sample.sample_records([record])
        except Error:  # between fused operators, a record may be unserializable
            sample.records = 0
        return record

    def record_metrics(self) -> None:
        """Record the `operator` event, once. An internal operator has none."""
        if not (self.is_reported or self.instruction.is_internal):
            self.is_reported, instruction = True, self.instruction
            self.evaluator.operator_context.context.record_step(
                event_kinds.OPERATOR,
                TaskMetrics(
                    records=self.evaluator.take_unreported_count()
                    if self.evaluator.is_pipelined
                    else self.record_count
                ),
                self.record_count,
                data={"records": self.sample},
                operator=instruction.call_site.operator,
                rdd=instruction.rdd,
                partition=instruction.partition,
            )


class PartitionEvaluator:
    """Evaluates one program lazily: records are computed as the caller consumes the result."""

    def __init__(
        self,
        operator_context: OperatorContext,
        inputs: TaskInputs,
        queues: Mapping[Any, Iterable[Any]] | None = None,
    ) -> None:
        self.operator_context, self.inputs = operator_context, inputs
        self.queues, self.is_pipelined = queues or {}, queues is not None
        self.outputs: list[OperatorOutput] = []
        self.reported_count = 0

    def evaluate_program(self, program: Sequence[Instruction]) -> list[Iterable[Any]]:
        """Execute `program`, and return the stack: the partition, followed by the key sample for a sort."""
        stack: list[tuple[Iterable[Any], int]] = []
        for instruction in program:
            if not isinstance(instruction, Apply):
                queued = self.queues.get(instruction.stage) if isinstance(instruction, Fetch) else None
                stack.append((self.inputs.open_input(instruction) if queued is None else queued, 0))
                continue
            arguments = [stack.pop() for _ in range(instruction.arity)][::-1]
            function = self.operator_context.context.get_code(StageCode)["functions"][instruction.function_id]
            compute = partial(function, instruction.partition, *(records for records, _ in arguments))
            operator_output = OperatorOutput(self, instruction, compute)
            self.outputs.append(operator_output)
            depth = 1 + max((depth for _, depth in arguments), default=0)
            stack.append((operator_output.records, depth))
            if depth >= MAX_CHAIN_DEPTH:
                stack[-1] = iter(buffer_records(operator_output.records)), 0
        return [records for records, _ in stack]

    def take_unreported_count(self) -> int:
        """Return the number of records that the operators have produced since the previous call."""
        previous_count = self.reported_count
        self.reported_count = sum(
            output.record_count for output in self.outputs if not output.instruction.is_internal
        )
        return self.reported_count - previous_count

    def close(self) -> None:
        """Record the metrics of the operators that `take` or a fault left unfinished."""
        for operator_output in self.outputs:
            if operator_output.record_count:
                operator_output.record_metrics()


def attach_call_site(
    context: TaskContext, call_site: CallSite, compute: Callable[[], Iterable[Any]]
) -> Iterator[Any]:
    """Yield from `compute()`, and on an error record `call_site` in `context`.

    The traceback alone is not enough: that of `map(int)` contains no user frame.
    """
    try:
        yield from compute()
    except Exception as error:
        if not context.call_site:
            context.call_site = call_site.line
            add_hint_note(error, call_site.operator)
        raise


def _is_too_large(record: Any) -> bool:
    """Return whether `record` is too large to copy into the trace, as a hot key with its values can be."""
    if isinstance(record, tuple):
        return any(map(_is_too_large, record))
    return (
        isinstance(record, Sized)
        and getattr(record, "ndim", 1) > 0
        and len(record) > MAX_SAMPLE_RECORD_LENGTH
    )
