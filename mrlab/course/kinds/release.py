"""An exercise whose answer publishes, rejects or rolls back each nightly table."""

import tempfile
from collections.abc import Collection
from pathlib import Path
from typing import Any

from mrlab.course.kinds.base import Kind
from mrlab.course.model import Variation
from mrlab.trace.run import Run

# Scenarios are descriptions, because feedback displays them. Any table may coincide with an outage.
GOOD = "a good table"
UNDERSIZED = "a table that has lost a quarter of its keys"
OVERSIZED = "a table with three times the usual keys"
CORRUPT = "a table of the usual size that breaks the site"
OUTAGE = ", while the site is unwell for another reason"
KEY_COUNTS = {GOOD: 4, UNDERSIZED: 3, OVERSIZED: 12, CORRUPT: 4}
SCENARIOS = [build_table + suffix for build_table in KEY_COUNTS for suffix in ("", OUTAGE)]


class Release(Kind):
    """The answer is `release(store, directory, is_site_healthy)`. An input is a list of `SCENARIOS`.

    Night 0 is good, and is being served at the start.
    """

    parts = ("release",)
    max_shrink_attempts = 6

    def run(self, data: Any, options: dict[str, Any]) -> tuple[Any, Run | None]:
        from mrlab import serving

        swapped_nights: list[int] = []

        class KeyValueStore(serving.KeyValueStore):  # named as the learner knows it, for error messages
            def swap(self, version: int) -> None:
                super().swap(version)
                swapped_nights.append(self.get(0)[0])

        def build_table(night: int, state: str) -> Path:
            rows = [(key, [night, state]) for key in range(KEY_COUNTS[state.removesuffix(OUTAGE)])]
            directory = Path(scratch, f"night-{night}")
            serving.build_table(
                rows,
                lambda row: [row],
                lambda key, values: [(key, *values)],
                output=directory,
                splits=1,
                reducers=1,
            )
            return directory

        def is_site_healthy() -> bool:
            return OUTAGE not in state and CORRUPT not in store.get(0)[1]

        with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as scratch:
            store, statuses = KeyValueStore(Path(scratch, "store")), []
            store.publish(build_table(0, GOOD))
            for night, state in enumerate(data, 1):
                options["release"](store, build_table(night, state), is_site_healthy)
                statuses.append(format_release_status(night, night in swapped_nights, store.get(0)[0]))
        return statuses, None

    def variations(self, parts: Collection[str], data: Any) -> list[Variation]:
        return [Variation("plainly")]


def has_normal_size(state: str) -> bool:
    """Return whether the table in the scenario `state` has the usual number of keys."""
    return KEY_COUNTS[state.removesuffix(OUTAGE)] == KEY_COUNTS[GOOD]


def format_release_status(night: int, swapped: bool, served: int) -> str:
    """Describe whether the table of `night` was `swapped` in, and which night's table is `served`."""
    return f"night {night}: {'swapped in' if swapped else 'held back'}; serving night {served}"
