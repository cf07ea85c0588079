"""Run one attempt in isolation. Every executor calls the same function."""

import io
import os
import time
from contextlib import ExitStack

from mrlab.runtime.interruption import TaskInterrupted
from mrlab.runtime.process_state import capture_output, defer_garbage_collection, seed_global_generators
from mrlab.runtime.task_context import TaskContext, TaskInfo, current_task
from mrlab.runtime.task_failure import TaskFailure
from mrlab.runtime.tasks import TaskDescription, TaskResult
from mrlab.seeded_random import draw_seeded_random
from mrlab.serialization.closure_serializer import deserialize_closure


def run_in_worker(description: TaskDescription) -> TaskResult:
    with defer_garbage_collection():  # inline, the driver has already done this
        return run_attempt(description, is_worker=True)


def run_attempt(description: TaskDescription, is_worker: bool = False) -> TaskResult:
    result, printed = TaskResult(pid=os.getpid()), io.StringIO()
    resources = ExitStack()
    context = TaskContext(description, resources)
    token = current_task.set(TaskInfo(context))
    try:
        with capture_output(printed, all_threads=is_worker), resources:
            context.code, context.serializer = deserialize_closure(description.code.read_bytes())
            with seed_global_generators(
                int(
                    draw_seeded_random(description.seed, "code", description.task, description.attempt)
                    * 2**32
                )
            ):
                block = description.body(context)
        result.block = None if context.interruption.is_scheduled else block
    except TaskInterrupted:
        pass
    except (Exception, SystemExit) as error:
        result.failure = TaskFailure.from_exception(
            error, context.describe_input(), context.find_yield_location(), context.call_site
        )
    finally:
        current_task.reset(token)
    result.steps, result.counters, result.printed = context.steps, dict(context.counters), printed.getvalue()
    result.seconds = time.perf_counter() - context.start_time
    context.cursor = context.active_generator = None  # these refer back to the context, and hold files open
    return result
