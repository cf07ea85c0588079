"""Reports on Unix pipelines. Times are wall-clock seconds."""

from collections.abc import Callable
from dataclasses import dataclass, field


@dataclass
class LogCheckReport:
    lines: int = 0
    malformed: int = 0
    examples: list[tuple[int, str]] = field(default_factory=list)  # the first few, with their line numbers


@dataclass(frozen=True)
class StageReport:
    command: str
    line_count: int
    byte_count: int
    output_interval: tuple[float, float] | None  # the times of its first and last output
    cut_off: bool
    stderr: str
    read_lines: Callable[[int], list[str]]  # returns at most that many lines, from the start of the output


@dataclass(frozen=True)
class PipelineReport:
    stages: list[StageReport]  # the first is the input
    real_tools: bool
    log_check: LogCheckReport | None


@dataclass(frozen=True)
class CountingTrial:
    method: str  # "hash table" or "sort"
    keys: int
    seconds: float  # until it finished, or ran out of memory
    peak_mb: float  # the highest sampled total of all its processes
    finished: bool


@dataclass
class CountingReport:
    """Counting by sorting and by a hash table, under the same memory limit."""

    trials: list[CountingTrial]
    lines: int
    limit_mb: int
    real_tools: bool
