"""The state of a running attempt: `TaskContext` for task bodies, and `mrlab.task()` for user code."""

import gc
import itertools
import operator
import reprlib
import time
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from contextvars import ContextVar
from functools import cached_property
from types import GeneratorType
from typing import Any, cast

from mrlab.errors import SourceLine, UsageError
from mrlab.runtime.interruption import Interruption
from mrlab.runtime.job_code import JobCode
from mrlab.runtime.tasks import TaskDescription, TaskMetrics, TaskStep
from mrlab.serialization.record_serializer import RecordSerializer
from mrlab.shuffle.values import copy_value, estimate_size
from mrlab.storage.files import File
from mrlab.storage.store import RemoteScratchStore, ScratchStore
from mrlab.trace.event_kinds import EventKind

MAX_COUNTERS = 1000
MAX_YIELDS, MAX_YIELDED_BYTES = 50_000_000, 4_000_000_000  # while on one record or key
_abbreviator = reprlib.Repr()
_abbreviator.maxstring = _abbreviator.maxother = 120


class InputCursor:
    """Derives the current item from a list iterator's remaining length, at no cost for each item."""

    noun = "the key"  # what an item is called, if it has no offset

    def __init__(
        self, items: list[Any], first: int, offsets: Callable[[], Sequence[int]] | None = None
    ) -> None:
        self.items, self.first, self._offsets = items, first, offsets
        self.iterator = iter(items)

    @property
    def position(self) -> int:
        return max(0, len(self.items) - operator.length_hint(self.iterator) - 1)

    @property
    def index(self) -> int:
        """Counted from the task's first item."""
        return self.first + self.position

    @cached_property
    def offsets(self) -> Sequence[int] | None:
        return self._offsets() if self._offsets else None


class RecordSampler:
    """Copies the first records that it is given, up to `records` records and `size` bytes in total."""

    def __init__(self, records: int, size: int, serializer: RecordSerializer) -> None:
        self.records, self.size, self.serializer = records, size, serializer

    def sample_records(self, records: Iterable[Any]) -> list[Any]:
        sampled = []
        for record in records if self.records else ():
            record = copy_value(record, self.serializer)
            self.size -= estimate_size(record, self.serializer)[0]
            if self.size < 0:
                self.records = 0
                break
            sampled.append(record)
            self.records -= 1
            if not self.records:
                break
        return sampled


class TaskContext:
    """One attempt's private copy of the user's code, and the steps and counters of its `TaskResult`."""

    def __init__(self, description: TaskDescription, resources: ExitStack) -> None:
        self.task_description, self.resources = description, resources
        self.interruption = Interruption(description.stop_fraction)
        self.start_time = time.perf_counter()
        self.code: JobCode = {}
        self.serializer = RecordSerializer()
        self.steps: list[TaskStep] = []
        self.counters: Counter[str] = Counter()
        self.samples: dict[str, RecordSampler] = {}
        self._file_numbers = itertools.count()
        self._yields: dict[object, tuple[int, int]] = {}
        self.max_sample_records = 2000 if description.is_small_job else 12
        # For error messages and mrlab.task(): what is being read, and who is yielding.
        self.file: File | None = None
        self.cursor: InputCursor | None = None
        self.active_generator: Iterable[Any] | None = None
        self.call_site: SourceLine | None = None  # of an operator that runs no user code

    def get_code[Code: JobCode](self, code_type: type[Code]) -> Code:
        """Return `code` as the `code_type` that the engine serialized."""
        return cast(Code, self.code)

    @property
    def labeled_functions(self) -> dict[str, Callable[..., Any]]:
        """`code`, for the entries whose keys are computed, such as the mapper of a named input."""
        return cast(dict[str, Callable[..., Any]], self.code)

    def check_output_limit(self, records: int, size: int) -> None:
        """Raise UsageError if the output for one input record exceeds the limit, before it fills the disk."""
        input_position = self.cursor, self.cursor and self.cursor.position
        records_before, size_before = self._yields.get(input_position, (-records, -size))
        self._yields = {input_position: (records := records_before + records, size := size_before + size)}
        if records > MAX_YIELDS or size > MAX_YIELDED_BYTES:
            # A sort, or the reducer of a hot key, may legitimately emit everything that the task has read.
            read = sum(step.size for step in self.steps if step.kind in ("split", "shuffle", "load"))
            if records > MAX_YIELDS + read or size > MAX_YIELDED_BYTES + 10 * read:
                raise make_unbounded_output_error()

    def make_file_name(self, purpose: str) -> str:
        """Return a name that is unique to this attempt, so that a failed one corrupts no other's file."""
        return f"{self.task_description.task}.{self.task_description.attempt}.{self._nonce}.{purpose}"

    def make_numbered_file_name(self, purpose: str) -> str:
        """Return a different name on each call, for a purpose that needs several files."""
        return self.make_file_name(f"{purpose}-{next(self._file_numbers)}")

    @cached_property
    def _nonce(self) -> str:
        return f"{time.time_ns() % 16**8:08x}"  # an execution that was discarded may still be writing

    @cached_property
    def local_disk(self) -> ScratchStore:
        if not isinstance(self.task_description.scratch, RemoteScratchStore):
            return self.task_description.scratch
        disk = ScratchStore.create_directory()
        self.resources.callback(disk.remove_directory)
        return disk

    def get_sample(self, purpose: str) -> RecordSampler:
        if purpose not in self.samples:
            records, size = (
                self.max_sample_records * self.task_description.tracing,
                500_000 if self.task_description.is_small_job else 4000,
            )
            self.samples[purpose] = RecordSampler(records, size, self.serializer)
        return self.samples[purpose]

    def record_step[**Fields](
        self,
        kind: EventKind[Any, Fields],
        metrics: TaskMetrics,
        records: int = 0,
        size: int = 0,
        data: Any = None,
        *_: Fields.args,
        **detail: Fields.kwargs,
    ) -> TaskStep:
        """Record a step that has just ended. `data` maps names to lists of sampled records."""
        if self.task_description.slowdown > 1:
            since = self.start_time + (self.steps[-1].elapsed_seconds if self.steps else 0)
            time.sleep((time.perf_counter() - since) * (self.task_description.slowdown - 1))
        self.steps.append(
            TaskStep(
                kind.name,
                metrics,
                records,
                size,
                detail,
                self.encode_sample(data),
                time.perf_counter() - self.start_time,
            )
        )
        return self.steps[-1]

    def encode_sample(self, data: dict[str, list[Any]] | None) -> bytes:
        return (
            self.serializer.dumps(data)
            if data and (self.task_description.is_small_job or any(data.values()))
            else b""
        )

    @contextmanager
    def suspend_cursor(self) -> Iterator[None]:
        """Clear the cursor, so that an error in this block is not attributed to the current input record."""
        position = self.cursor, self.active_generator
        self.cursor = self.active_generator = None
        yield
        self.cursor, self.active_generator = position

    def describe_input(self) -> str:
        if self.cursor is None or not self.cursor.items:
            return ""
        item = _abbreviator.repr(self.cursor.items[self.cursor.position])
        if self.cursor.offsets is None:
            return f"{self.cursor.noun} {item}   (task {self.task_description.task})"
        source = f" of its split of {self.file.name}" if self.file else ""
        return f"{item}   (task {self.task_description.task}, record {self.cursor.index + 1:,}{source})"

    def find_yield_location(self) -> SourceLine | None:
        """Return the line at which the user's generator is suspended, after the attempt has failed.

        `itertools.chain` has no attribute for its current iterator, so `gc.get_referents` retrieves it.
        Storing each generator instead would add a Python call for every input record.
        """
        for candidate in [self.active_generator, *gc.get_referents(self.active_generator)]:
            while isinstance(candidate, GeneratorType) and candidate.gi_frame:
                if not isinstance(candidate.gi_yieldfrom, GeneratorType):
                    if not candidate.gi_frame.f_globals.get("__name__", "").startswith("mrlab."):
                        return candidate.gi_code.co_filename, candidate.gi_frame.f_lineno
                    break
                candidate = candidate.gi_yieldfrom
        return None


def make_unbounded_output_error() -> UsageError:
    return UsageError(
        f"This code may never end: it has passed the limit of {MAX_YIELDS:,} results or "
        f"{MAX_YIELDED_BYTES // 10**9} GB for one record or key.",
        hint="Look for a loop that does not stop. If it does, spread its work over more input records.",
    )


class TaskInfo:
    """The running attempt, as a mapper, combiner or reducer sees it."""

    def __init__(self, context: TaskContext) -> None:
        self._context = context
        self.name = context.task_description.task
        self.attempt = context.task_description.attempt

    @property
    def file(self) -> str | None:
        """The path of the file that this map reads, or None."""
        return self._context.file.path if self._context.file else None

    @property
    def offset(self) -> int | None:
        """Where the current record starts: its byte in a text file, or its index in a list."""
        cursor = self._context.cursor
        return None if cursor is None or cursor.offsets is None else cursor.offsets[cursor.position]

    @property
    def side_data(self) -> Any:
        """This attempt's own copy of the job's `side_data=`."""
        return self._context.code.get("side_data")

    def count(self, name: str, amount: int = 1) -> None:
        """Add `amount` to `run.counters[name]`. Only one successful attempt of each task is counted.

        Raises UsageError unless `name` is a string and `amount` an integer, or past `MAX_COUNTERS` names.
        """
        counters = self._context.counters
        if type(name) is not str or not hasattr(amount, "__index__"):
            raise UsageError(f"count() takes a name and an integer, not {name!r} and {amount!r}.")
        counters[name] += operator.index(amount)
        if len(counters) > MAX_COUNTERS:
            raise UsageError(
                f"A task may have {MAX_COUNTERS:,} counters.", hint="To count by key, yield pairs instead."
            )


current_task: ContextVar[TaskInfo] = ContextVar("mrlab.task")


def task() -> TaskInfo:
    """Return the attempt that is running the calling user function. Raises UsageError outside a task."""
    try:
        return current_task.get()
    except LookupError:
        raise UsageError("mrlab.task() works only inside a function that a job is running.") from None
