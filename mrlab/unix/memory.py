"""Compare counting by sorting and by hash table, in separate processes under one memory limit."""

import os
import subprocess
import sys
import tempfile
import time
from collections import Counter
from collections.abc import Iterable
from contextlib import suppress
from itertools import count
from pathlib import Path
from typing import TYPE_CHECKING

lazy import psutil

from mrlab.display import render_html
from mrlab.errors import UsageError
from mrlab.processes import get_process_tree, kill_process_tree
from mrlab.runtime.parallelism import MB
from mrlab.trace.reports.unix import CountingReport, CountingTrial
from mrlab.unix import contender
from mrlab.unix.pipelines import PipelineError, resolve_program, uses_real_tools
from mrlab.validation import validate_integer

if TYPE_CHECKING:
    import pandas as pd

MAX_LINES = 20_000_000
SAMPLE_INTERVAL_SECONDS = 0.004  # between measurements of a process's memory


class Contest(CountingReport):
    def to_pandas(self) -> pd.DataFrame:
        import pandas as pd

        return pd.DataFrame(self.trials)

    def _repr_html_(self) -> str:
        return render_html(self)


def sort_against_hash(
    keys: Iterable[int] = (100, 10_000, 100_000, 500_000),
    *,
    lines: int = 500_000,
    limit_mb: int = 64,
    tools: str = "auto",
) -> Contest:
    """Count `lines` page addresses both ways, for each number of different `keys`. Each result is checked."""
    lines, limit = (
        validate_integer("lines", lines, 1, MAX_LINES),
        validate_integer("limit_mb", limit_mb, 32, 100_000) * MB,
    )
    if not isinstance(keys, Iterable):
        raise UsageError(f"keys must be a list of numbers, such as [100, 100_000], not {keys!r}.")
    counts, real = (
        [validate_integer("each of keys", key_lines, 1, lines) for key_lines in keys],
        uses_real_tools(tools),
    )
    # sort is told how much memory it may use, and puts the rest on disk. A hash table has no such setting.
    sort = resolve_program(["sort", "-S", str(limit // 8 // 1024), *["--parallel=1"] * real], real)
    methods = {"hash table": [], "sort": [*sort, "|", *resolve_program(["uniq", "-c"], real)]}
    trials = []
    with tempfile.TemporaryDirectory(prefix="mrlab-") as directory:
        log = Path(directory, "pages")
        for key_count in counts:
            with log.open("wb") as file:
                file.writelines(_make_page_line(line % key_count) for line in range(lines))
            for method, words in methods.items():
                seconds, peak, finished = _measure_method(words, log, limit)
                if finished:
                    _check_counts(method, log.with_suffix(".out"), lines, key_count)
                trials.append(CountingTrial(method, key_count, seconds, peak / MB, finished))
    return Contest(trials, lines, limit_mb, real)


def _make_page_line(number: int) -> bytes:
    """Multiplying by an odd number scatters the addresses, and keeps them different."""
    return b"/products/%08x/reviews?order=newest&page=1\n" % (number * 2654435761 % 2**32)


def _measure_method(words: list[str], log: Path, limit: int) -> tuple[float, int, bool]:
    command = [sys.executable, "-I", "-S", contender.__file__, str(limit), *words]
    environment = os.environ | {"LC_ALL": "C", "TMPDIR": str(log.parent)}
    errors = log.with_suffix(".err")
    with log.open("rb") as stdin, log.with_suffix(".out").open("wb") as stdout, errors.open("wb") as stderr:
        start_time, peak = time.perf_counter(), 0
        process = subprocess.Popen(command, stdin=stdin, stdout=stdout, stderr=stderr, env=environment)
        try:
            process_tree, sample_indexes = [psutil.Process(process.pid)], count()
            while peak <= limit and process.poll() is None:
                with suppress(psutil.Error):
                    if next(sample_indexes) % 10 == 5:  # Traversal is slow, so do it on every tenth sample.
                        process_tree = get_process_tree(process.pid)
                    peak = max(peak, sum(member.memory_info().rss for member in process_tree))
                time.sleep(SAMPLE_INTERVAL_SECONDS)
            seconds = time.perf_counter() - start_time
        finally:
            if process.poll() is None:
                kill_process_tree(process.pid)
            status = process.wait()
    if status not in (0, contender.OUT_OF_MEMORY) and peak <= limit:
        raise PipelineError(
            f"A counting process exited with status {status}.", hint=errors.read_text(errors="replace")
        )
    return seconds, peak, status == 0 and peak <= limit


def _check_counts(method: str, output: Path, lines: int, keys: int) -> None:
    key_lines, remainder = divmod(lines, keys)
    with output.open("rb") as file:
        found = Counter(int(line.split()[0]) for line in file)
    if found != Counter({key_lines: keys - remainder, key_lines + 1: remainder}):
        raise PipelineError(f"Counting by {method} gave a wrong result for {keys:,} keys.")
