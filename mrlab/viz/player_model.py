"""The data of one player: one or more runs, and the initial view and step."""

import json
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from mrlab.errors import UsageError
from mrlab.trace.comparison import compare
from mrlab.trace.counters import COUNTER_DESCRIPTIONS
from mrlab.trace.events import Trace
from mrlab.viz.formatting import truncate_text
from mrlab.viz.run_view_model import RunViewModel

if TYPE_CHECKING:
    from mrlab.trace.run import Run

VERSION = 1


class PlayerModel:
    """The view models of `runs`. With `labels` they are a comparison, otherwise a run and its forks.

    `at`, `view` and `reveal` are as in `show`. Raises `UsageError` for an invalid argument.
    """

    def __init__(
        self,
        runs: Sequence[Run],
        labels: Sequence[str] | None = None,
        at: str | float | None = None,
        view: str | None = None,
        reveal: bool = True,
    ) -> None:
        for run in runs:
            if not isinstance(getattr(run, "trace", None), Trace):
                raise UsageError(
                    f"Only runs can be shown, but got a value of type {type(run).__name__}.",
                    hint="To create a fork, call run.what_if(faults.Crash(node=1, at=2.0)).",
                )
        self.is_comparison = labels is not None
        if labels is None:
            labels = ["original", *(truncate_text(compare(runs[0], fork).labels[1], 70) for fork in runs[1:])]
        if not runs or len(labels) != len(runs):
            raise UsageError(
                f"len(runs) is {len(runs)} and len(labels) is {len(labels)}.",
                hint="Pass at least one run, and one label per run.",
            )
        self.primary = primary = RunViewModel(runs[0], str(labels[0]), hide_future=not reveal)
        self.view_models = [primary]
        self.view_models += [
            RunViewModel(run, str(label), primary) for run, label in zip(runs[1:], labels[1:], strict=True)
        ]
        views = [*["data"] * primary.has_data_view, "timeline", "cluster", "counters"]
        default_view = (
            primary.formatter.default_view if primary.formatter.default_view in views else "timeline"
        )
        self.view = default_view if view is None else str(view).lower()
        if self.view not in views:
            raise UsageError(
                f"This run has no view called {view!r}.",
                hint=f"Set view= to one of {', '.join(map(repr, views))}.",
            )
        self.reveal = reveal
        self.hidden_steps = [] if reveal or at is None else primary.sequence.find_later_phase_steps(at)
        last_step = len(primary.sequence.steps) - 1
        if at is not None:
            self.step = self.still_step = primary.sequence.find_step(at)
        else:
            # A still image shows the last step. So do the views that are empty at step 0.
            self.still_step = last_step if reveal else 0
            self.step = self.still_step if self.view in ("timeline", "counters") or runs[0].failure else 0
        self.time = primary.sequence.steps[self.step].time
        if at is not None and not isinstance(at, str):
            self.time = min(float(at), primary.timeline.duration)
        self.still_time = self.time if at is not None else primary.sequence.steps[self.still_step].time

    def to_json(self, live: bool = False) -> str:
        """Return the JSON for the browser. `live` is true if a kernel can reply to its requests."""
        serialized_runs = [view_model.to_json(live) for view_model in self.view_models]
        initial_state = {
            "view": self.view,
            "step": self.step,
            "time": round(self.time, 6),
            "reveal": self.reveal,
        }
        header = {
            "version": VERSION,
            **initial_state,
            "hidden_steps": self.hidden_steps,
            "comparison": self.is_comparison,
        }
        return serialize_json(
            {**header, "runs": serialized_runs, "counter_descriptions": COUNTER_DESCRIPTIONS}
        )


def serialize_json(value: Any) -> str:
    """Return `value` as JSON without optional whitespace."""
    return json.dumps(value, separators=(",", ":"))
