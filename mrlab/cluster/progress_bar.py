"""A progress bar for jobs that take longer than a moment."""

import sys
import time
from typing import Any

lazy from tqdm.auto import tqdm

INITIAL_DELAY_SECONDS = 2.0


class ProgressBar:
    """Appears after `INITIAL_DELAY_SECONDS`, and is removed when the run ends."""

    def __init__(self) -> None:
        self.bar: Any = None
        self.next_update_time = time.monotonic() + INITIAL_DELAY_SECONDS

    def is_update_due(self) -> bool:
        return time.monotonic() >= self.next_update_time

    def show_progress(self, done: int, tasks: int, stage: str) -> None:
        self.next_update_time = time.monotonic() + 0.5
        if self.bar is None:
            is_interactive = "ipykernel" in sys.modules or sys.stderr.isatty()
            layout = "{desc} {bar} {n_fmt}/{total_fmt} tasks"
            self.bar = tqdm(total=tasks, leave=False, disable=not is_interactive, bar_format=layout)
        self.bar.n, self.bar.total = min(done, tasks), tasks
        self.bar.set_description_str(stage)

    def close(self) -> None:
        if self.bar is not None:
            self.bar.n = self.bar.total  # in a notebook, a bar that is closed early turns red and stays
            self.bar.close()
