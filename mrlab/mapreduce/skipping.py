"""Skip the records on which a mapper or reducer raises, as `skip_bad_records` allows."""

from typing import Any

from mrlab.errors import Error
from mrlab.runtime.task_context import TaskContext
from mrlab.runtime.task_failure import TaskFailure
from mrlab.runtime.tasks import TaskMetrics
from mrlab.runtime.user_functions import UserFunction
from mrlab.shuffle.values import copy_value
from mrlab.trace import event_kinds

FAILURES_BEFORE_SKIPPING = 2


class Skipper:
    """After two failures, tries each record by itself, and leaves out those on which the code raises."""

    def __init__(self, function: UserFunction, limit: int, context: TaskContext) -> None:
        self.role, self.call, self.limit, self.context = function.role, function.call, limit, context
        self.records: list[Any] = []
        self.errors: list[str] = []
        if limit and context.task_description.failure_count >= FAILURES_BEFORE_SKIPPING:
            function.call = self._call_or_skip

    def _call_or_skip(self, record: Any, *values: Any) -> list[Any]:
        original = copy_value(record, self.context.serializer)
        try:
            return [copy_value(output, self.context.serializer) for output in self.call(record, *values)]
        except Exception as error:
            problem = TaskFailure.from_exception(error)
            if isinstance(error, Error) or problem.is_fatal or len(self.records) == self.limit:
                raise
            self.records.append(original)
            self.errors.append(problem.summary)
            return []

    def record_skipped(self) -> None:
        if self.records:
            counter = "MAP_SKIPPED_RECORDS" if self.role == "mapper" else "REDUCE_SKIPPED_GROUPS"
            self.context.counters[counter] += len(self.records)
            self.context.record_step(
                event_kinds.SKIP,
                TaskMetrics(),
                len(self.records),
                data={"records": self.records, "errors": self.errors},
            )
