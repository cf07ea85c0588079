"""PySpark's `TaskContext`: information about the running task, for user functions."""

from typing import Any

from mrlab.dataflow.operator_context import OperatorContext, active_context
from mrlab.trace.identifiers import TaskId


class TaskContext:
    def __init__(self, operator_context: OperatorContext) -> None:
        self._operator_context, self._task_description = (
            operator_context,
            operator_context.context.task_description,
        )

    @classmethod
    def get(cls) -> TaskContext | None:
        """Return the context of the running task, or None in the driver."""
        operator_context = active_context.get(None)
        return cls(operator_context) if operator_context else None

    def partitionId(self) -> int:
        """Return the index of the partition that the task computes."""
        return self._operator_context.partition

    def attemptNumber(self) -> int:
        """Return the attempt number, which starts at 0."""
        return self._task_description.attempt

    def stageId(self) -> int:
        """Return the number of the task's stage within its job."""
        return int("".join(filter(str.isdigit, TaskId.parse(self._task_description.task).stage)))

    def taskAttemptId(self) -> int:
        """Return an id that is derived from the stage, the partition and the attempt number."""
        return (self.stageId() * 100_000 + self.partitionId()) * 1000 + self.attemptNumber()

    def getLocalProperty(self, key: str) -> str | None:
        """Return the value that the local property `key` had when the action started, or None."""
        return self._operator_context.environment.properties.get(key)

    def cpus(self) -> int:
        """Return the number of CPUs per task, which is always 1."""
        return 1

    def resources(self) -> dict[str, Any]:
        """Return the task's resources, such as GPUs. There are none."""
        return {}
