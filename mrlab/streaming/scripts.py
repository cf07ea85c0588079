"""Adapters that present programs as the mapper, reducer and partitioner of a MapReduce job."""

import os
import shutil
import tempfile
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import islice, repeat
from typing import Any

from mrlab.errors import ShapeError
from mrlab.runtime.task_context import TaskContext, task
from mrlab.runtime.tasks import TaskMetrics
from mrlab.shuffle.groups import Groups
from mrlab.streaming.commands import Command
from mrlab.streaming.keys import KeyRules, KeyValueSplitter, split_blocks
from mrlab.streaming.pipe_process import IdentityPipe, PipeProcess, ScriptFailed
from mrlab.trace import event_kinds

VALUES_PER_BATCH = 1024


@dataclass
class StreamingEnvironment:
    """The settings that an attempt's programs share. As with all job code, each attempt has its own copy."""

    caller_directory: str
    shipped: dict[str, str]
    environment: dict[str, str]
    timeout: float
    strict: bool  # whether an exit status other than 0 is a failure
    map_splitter: KeyValueSplitter
    reduce_splitter: KeyValueSplitter
    separator: str  # between a key and its value, on the way into a reducer
    output_separator: str
    key_rules: KeyRules
    sorts_full_lines: bool  # as in madoop, lines are sorted whole, and are never cut and joined again

    def attach_to_task(self, context: TaskContext, reading: str, variables: dict[str, str]) -> None:
        self.context, self.input_description = context, reading
        # Containers often set PYTHONUNBUFFERED, which would cost a system call for each line.
        self.environment = dict(os.environ) | {"PYTHONUNBUFFERED": ""} | variables | self.environment

    @cached_property
    def working_directory(self) -> str:
        if not self.shipped:
            return self.caller_directory
        directory = self.context.resources.enter_context(tempfile.TemporaryDirectory(prefix="mrlab-task-"))
        for name, path in self.shipped.items():
            copy = shutil.copytree if os.path.isdir(path) else shutil.copy
            (copy if os.name == "nt" else os.symlink)(path, os.path.join(directory, name))
        return directory

    def start_process(self, command: Command) -> IdentityPipe:
        process = (
            PipeProcess(command, self.working_directory, self.environment, self.timeout, self.strict)
            if command.words
            else IdentityPipe()
        )
        self.context.resources.callback(process.close)
        return process

    def finish_process(self, process: IdentityPipe, command: Command) -> Iterator[str]:
        """Wait for the program, forward its counters and log, and return its blocks of output lines."""
        failure_reason, stderr = process.wait_for_exit(), process.stderr
        if stderr.status:
            self.context.record_step(event_kinds.STATUS, TaskMetrics(), message=stderr.status[:200])
            print(f"status: {stderr.status}")
        if failure_reason:
            tail = "".join(f"\n    {line}" for line in stderr.tail.splitlines()[-6:]) or " (nothing)"
            error = ScriptFailed(f"The {command} {failure_reason}.")
            error.add_note(f"  Its input:  {self.input_description}\n  Its stderr:{tail}\n{command.hint}")
            raise error
        print(stderr.log, end="")
        for name, amount in stderr.counters.items():
            task().count(name, amount)
        return process.read_output()

    def send_values(self, process: IdentityPipe, key: str, values: Iterable[str]) -> None:
        """Write one line for each value. As in Hadoop, the program must detect where a key ends."""
        start, values = key if self.sorts_full_lines else key + self.separator, iter(values)
        while batch := list(islice(values, VALUES_PER_BATCH)):
            process.write_input(start + f"\n{start}".join(batch) + "\n")

    def format_results(
        self, blocks: Iterator[str], splitter: KeyValueSplitter
    ) -> Iterator[tuple[str, str] | str]:
        """Split lines and join them again, so that, as in Hadoop, a line without a tab gains one."""
        if self.sorts_full_lines:
            return split_blocks(blocks)
        return self.format_pairs(splitter.split_pairs(blocks))

    def format_pairs(self, pairs: Iterator[tuple[str, str]]) -> Iterator[tuple[str, str] | str]:
        return pairs if self.output_separator == "\t" else map(self.output_separator.join, pairs)


@dataclass
class Script:
    command: Command
    runtime: StreamingEnvironment

    def setup(self) -> None:
        self.child = self.runtime.start_process(self.command)
        self.idle = True


class ScriptMapper(Script):
    shuffles = True

    def map(self, line: str) -> Iterator[None]:
        self.child.write_input(line + "\n")
        yield from ()

    def cleanup(self) -> Iterator[tuple[str, str] | str]:
        runtime, blocks = self.runtime, self.runtime.finish_process(self.child, self.command)
        if not self.shuffles:
            return runtime.format_results(blocks, runtime.map_splitter)
        return (
            ((line, "") for line in split_blocks(blocks))
            if runtime.sorts_full_lines
            else runtime.map_splitter.split_pairs(blocks)
        )


class ScriptReducer(Script):
    def reduce(self, key: str, values: Iterator[str]) -> Iterator[None]:
        self.runtime.send_values(self.child, key, values)
        self.idle = False
        yield from ()

    def cleanup(self) -> Iterable[tuple[str, str] | str]:
        blocks = self.runtime.finish_process(self.child, self.command)
        # As in Hadoop, a reducer that got no input is still run, and what it prints is thrown away.
        return [] if self.idle else self.runtime.format_results(blocks, self.runtime.reduce_splitter)


class IdentityMapper(ScriptMapper):
    """Hadoop's class of that name, which keeps TextInputFormat's key: the line's offset."""

    def setup(self) -> None:
        self.task = task()

    def map(self, line: str) -> Iterator[Any]:
        pair = str(self.task.offset), line
        if self.runtime.sorts_full_lines:
            yield ("\t".join(pair), "") if self.shuffles else "\t".join(pair)
        else:
            yield from (pair,) if self.shuffles else self.runtime.format_pairs(iter([pair]))

    def cleanup(self) -> Iterator[tuple[str, str] | str]:
        return iter(())


@dataclass
class IdentityReducer:
    """No program runs, so keys and values are not joined into lines and split again."""

    runtime: StreamingEnvironment

    def reduce(self, key: str, values: Iterator[str]) -> Iterator[tuple[str, str] | str]:
        if self.runtime.sorts_full_lines:
            yield from (key for _ in values)
        else:
            yield from self.runtime.format_pairs(zip(repeat(key), values))


class ScriptPartitioner(Script):
    """As in madoop: its argument is the number of reducers, and it prints a reducer for each line."""

    def assign_partitions(self, groups: Groups, reducers: int) -> list[int]:
        command = replace(self.command, words=(*self.command.words, str(reducers)))
        process = self.runtime.start_process(command)
        for key, values in zip(groups.keys, groups.values, strict=True):
            self.runtime.send_values(process, key, values)
        lines, partitions = split_blocks(self.runtime.finish_process(process, command)), []
        for key, values in zip(groups.keys, groups.values, strict=True):
            outputs = [line.strip() for line in islice(lines, len(values))]
            first = outputs[0] if outputs else ""
            if outputs.count(first) < len(values) or not first.isdecimal() or int(first) >= reducers:
                raise ShapeError(
                    f"The {command} printed {outputs[:5]} for the {len(values):,} lines of the key {key!r}.",
                    hint=f"It must print one number from 0 to {reducers - 1} for each line, alike for equal "
                    f"keys.",
                )
            partitions.append(int(first))
        if (extra := next(lines, None)) is not None:
            raise ShapeError(f"The {command} printed more lines than it read, such as {extra[:80]!r}.")
        return partitions
