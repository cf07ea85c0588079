"""The player as a notebook widget. Python sends the model once, then handles fork and explain requests."""

from collections import deque
from typing import Any

import anywidget
import ipywidgets
import traitlets
from IPython.display import display

from mrlab.cluster.faults import Crash, Preempt, Straggler
from mrlab.errors import Error, JobFailed
from mrlab.formatting import format_duration
from mrlab.viz.page import bundle_player_code, render_still_image
from mrlab.viz.player_model import PlayerModel, serialize_json
from mrlab.viz.run_view_model import RunViewModel

MAX_LIVE_PLAYERS = 100  # players in one kernel; each keeps its runs and their files alive
SLOWDOWN = 10
TIME_RESOLUTION_SECONDS = 1e-6  # times are rounded to this for the browser

# The still and the widget are two outputs. Show the widget if it is live, and otherwise the still.
FALLBACK_STYLE = """<style>
.jp-OutputArea-child:has(.mr-still):has(+ .jp-OutputArea-child .mr-live),
.jp-OutputArea-child:has(.mr-still) + .jp-OutputArea-child:not(:has(.mr-live)) { display: none }
.mr-panel { --mr-above: 6em }
</style>"""


ENTRY_POINT_SCRIPT = """export default {
  async render({ model, el }) {
    const channel = await model.widget_manager.get_model(model.get("channel").replace("IPY_MODEL_", ""));
    return player.render({ model: channel, el });
  },
};"""


class PlayerChannel(ipywidgets.Widget):  # type: ignore[misc]
    """Holds the serialized model, and handles the browser's requests.

    It is a separate widget because an anywidget model permanently stops receiving messages if a busy browser
    exceeds its load timeout of 2 s.
    """

    payload = traitlets.Unicode().tag(sync=True)

    def __init__(self) -> None:
        super().__init__()
        self.view_models: list[RunViewModel] = []
        self.on_msg(self._handle_request)

    def send_model(self, model: PlayerModel) -> None:
        """Replace the displayed runs with those of `model`."""
        self.view_models = list(model.view_models)
        self.payload = model.to_json(live=True)

    def _handle_request(self, _: object, request: dict[str, Any], buffers: object) -> None:
        if "explain" in request:
            run_index = request["explain"]
            self.send({"run_index": run_index, "explanation": str(self.view_models[run_index].run.explain())})
            return
        try:
            node, time = request["node"], request["time"]
            view_model = self.fork_run(request["run_index"], request["action"], node, time)
            step = view_model.sequence.find_next_fault(node, after=time + TIME_RESOLUTION_SECONDS / 2)
            reply = {
                "run_index": len(self.view_models) - 1,
                "run": serialize_json(view_model.to_json(live=True)),
                "step": step,
            }
        except Exception as error:  # if it propagated, it would only reach the browser's log
            reply = {"error": str(error) if isinstance(error, Error) else repr(error)}
        self.send({"request_id": request["request_id"], **reply})

    def fork_run(self, run_index: int, action: str, node: int, time: float) -> RunViewModel:
        """Rerun the run at `run_index` with the fault `action` on `node` at `time`. Return its view model.

        A failed job is returned too, unless it has no run: then `JobFailed` propagates.
        """
        at = round(time + TIME_RESOLUTION_SECONDS, 6)  # strictly after the displayed event
        faults: dict[str, Crash | Straggler | Preempt] = {
            "kill": Crash(node=node, at=at),
            "slow": Straggler(node=node, slowdown=SLOWDOWN, at=at),
            "preempt": Preempt(node=node, at=at),
        }
        parent = self.view_models[run_index]
        try:
            run = parent.run.what_if(faults[action])
        except JobFailed as failure:
            if failure.run is None:
                raise
            run = failure.run
        label = f"{action} node {node} at {format_duration(time)}"
        self.view_models.append(
            RunViewModel(run, f"{parent.label}, {label}" if run_index else label, self.view_models[0])
        )
        return self.view_models[-1]


class PlayerWidget(anywidget.AnyWidget):
    _esm = bundle_player_code() + ENTRY_POINT_SCRIPT
    channel = traitlets.Instance(PlayerChannel).tag(sync=True, **ipywidgets.widget_serialization)

    def __init__(self, model: PlayerModel) -> None:
        super().__init__(channel=PlayerChannel())
        self.linked_widgets: list[ipywidgets.Widget] = []  # other widgets that reference its runs
        self.channel.send_model(model)  # meanwhile, the browser loads the code
        _live_players.append(self)
        while len(_live_players) > MAX_LIVE_PLAYERS:
            _live_players.popleft().release_runs()

    def release_runs(self) -> None:
        """Close this widget and `linked_widgets`, which releases the runs. The cell then shows the still."""
        widgets: list[Any] = [self, self.channel, *self.linked_widgets]
        for widget in widgets:
            for part in (getattr(widget, "layout", None), getattr(widget, "style", None), widget):
                if part is not None:
                    part.close()


_live_players: deque[PlayerWidget] = deque()


def display_with_still(model: PlayerModel, widget: ipywidgets.Widget) -> None:
    """Display `widget`, preceded by a still image of `model` for where the widget cannot run."""
    text = f"<{model.primary.title}: {model.primary.subtitle}>"
    still_output = {"text/html": FALLBACK_STYLE + render_still_image(model), "text/plain": text}
    view = {"version_major": 2, "version_minor": 0, "model_id": widget.model_id}
    for output in (still_output, {"application/vnd.jupyter.widget-view+json": view, "text/plain": ""}):
        display(output, raw=True)  # type: ignore[no-untyped-call]
