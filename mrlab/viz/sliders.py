"""A panel whose controls rerun a job with different settings."""

from typing import TYPE_CHECKING, Any

import ipywidgets as widgets
from markupsafe import escape

from mrlab.errors import Error, JobFailed, UsageError
from mrlab.formatting import format_count, format_duration, format_size
from mrlab.viz.player_model import PlayerModel
from mrlab.viz.widget import PlayerWidget, display_with_still

if TYPE_CHECKING:
    from mrlab.trace.events import Setup
    from mrlab.trace.run import Run

BUFFER_RECORD_OPTIONS = [1, 2, 3, 4, *(factor * 10**power for power in range(7) for factor in (5, 10, 20))]
ORIGINAL_BUFFER = 0  # the slider value that selects the run's original `buffer_size`
MAX_SPILLS = 200  # a smaller buffer would make the rerun too slow
MAX_WORKERS = 32
SLIDER_OPTIONS = {"continuous_update": False, "style": {"description_width": "initial"}}


class Panel:
    """`run` is the latest successful run, and `controls` maps each setting name to its widget."""

    def __init__(self, run: Run) -> None:
        self.model = PlayerModel([run])
        if not run.can_rerun:
            raise UsageError(
                "panel() reruns the job, but this run was loaded from a file and cannot be rerun.",
                hint="Run the job in this notebook, or use run.show().",
            )
        self.original = self.run = run
        setup = run.trace.setup
        self.is_mapreduce = "splits" in setup.settings
        self.controls = _make_mapreduce_controls(run) if self.is_mapreduce else _make_engine_controls(setup)
        self._initial_values = {name: control.value for name, control in self.controls.items()}
        self.message = widgets.HTML(_render_message(self._format_totals()))
        self.player = PlayerWidget(_seek_to_end(self.model))
        sliders = widgets.HBox(list(self.controls.values()), layout={"flex_flow": "row wrap"})
        self.widget = widgets.VBox([sliders, self.message, self.player]).add_class("mr-panel")
        self.player.linked_widgets += [self.widget, sliders, self.message, *self.controls.values()]
        for control in self.controls.values():
            control.observe(self._rerun_job, "value")

    def _ipython_display_(self) -> None:
        display_with_still(self.model, self.widget)

    def _rerun_job(self, _: object) -> None:
        settings: dict[str, Any] = {
            name: control.value
            for name, control in self.controls.items()
            if control.value != self._initial_values[name]
        }
        if "combine" in settings:
            settings["combine"] = "auto" if settings["combine"] else "never"
        self.message.value = _render_message("Running…")
        try:
            self.run = self.original.what_if(**settings) if settings else self.original
        except Error as error:
            self.message.value = _render_message(
                f"{type(error).__name__}: {error}", "var(--jp-error-color1, #c0262d)"
            )
            if isinstance(error, JobFailed) and error.run is not None:
                self.player.channel.send_model(_seek_to_end(PlayerModel([error.run])))
        else:
            self.player.channel.send_model(_seek_to_end(PlayerModel([self.run])))
            self.message.value = _render_message(self._format_totals())

    def _format_totals(self) -> str:
        trace, counters = self.run.trace, self.run.counters
        if self.is_mapreduce:
            shuffles = trace.select("shuffle")
            pairs, byte_count = (
                sum(event.records for event in shuffles),
                sum(event.bytes for event in shuffles),
            )
            parts = [format_count(len(trace.select("spill")), "spill")]
            parts.append(f"{format_count(pairs, 'pair')} shuffled ({format_size(byte_count)})")
        elif trace.setup.engine == "pregel":
            parts = [format_count(counters["SUPERSTEPS"], "superstep")]
            parts.append(f"{format_count(counters['MESSAGES_BETWEEN_WORKERS'], 'message')} between workers")
            parts.append(f"{format_count(counters['REDONE_COMPUTATIONS'], 'vertex computation')} repeated")
        else:
            parts = [
                format_count(len(trace.select("start")), "attempt"),
                f"{len(trace.select('kill')):,} killed",
            ]
        return " · ".join([*parts, f"{format_duration(self.run.duration)} on the {trace.setup.clock} clock"])


def _seek_to_end(model: PlayerModel) -> PlayerModel:
    model.step, model.time = model.still_step, model.still_time
    return model


def _make_slider(name: str, current_value: int, maximum: int = 1_000_000) -> widgets.Widget:
    limit = max(current_value, min(maximum, max(8, 2 * current_value)))
    return widgets.IntSlider(
        current_value, min=1, max=limit, description=name, layout={"width": "210px"}, **SLIDER_OPTIONS
    )


def _make_checkbox(name: str, current_value: bool, disabled: bool = False) -> widgets.Widget:
    layout = {"width": "auto", "margin": "2px 12px"}
    return widgets.Checkbox(current_value, description=name, disabled=disabled, indent=False, layout=layout)


def _make_dropdown(name: str, options: dict[str, Any], current_value: Any) -> widgets.Widget:
    return widgets.Dropdown(
        options=list(options.items()),
        index=list(options.values()).index(current_value),
        description=name,
        layout={"width": "auto", "margin": "2px 6px"},
        style=SLIDER_OPTIONS["style"],
    )


def _make_combiner_checkbox(settings: dict[str, Any]) -> widgets.Widget:
    if settings["combiner"] is None:
        return _make_checkbox("no combiner given", False, disabled=True)
    return _make_checkbox("combiner", settings["combine"] not in ("never", False))


def _make_engine_controls(setup: Setup) -> dict[str, Any]:
    settings = setup.settings
    if setup.engine == "pregel":
        current_value = settings["checkpoint_every"]
        intervals = {
            f"every {interval}": interval for interval in sorted({1, 2, 3, 5, 10, current_value or 1})
        } | {"never": None}
        partitioners = "hash", "range", "locality", settings["partitioner"]
        return {
            "workers": _make_slider("workers", setup.stages["load"], MAX_WORKERS),
            "partitioner": _make_dropdown(
                "partitioner", {name: name for name in partitioners}, settings["partitioner"]
            ),
            "combine": _make_combiner_checkbox(settings),
            "checkpoint_every": _make_dropdown("checkpoint", intervals, current_value),
            "recovery": _make_dropdown(
                "recovery", {name: name for name in ("rollback", "confined")}, settings["recovery"]
            ),
        }
    controls = {"nodes": _make_slider("nodes", setup.nodes), "slots": _make_slider("slots", setup.slots)}
    if setup.engine == "dataflow":
        controls["pipelined"] = _make_checkbox("pipelined", settings["pipelined"])
    return controls


def _make_mapreduce_controls(run: Run) -> dict[str, Any]:
    settings, pair_count = run.trace.setup.settings, run.counters["MAP_OUTPUT_RECORDS"]
    controls = {name: _make_slider(name, settings[name]) for name in ("splits", "reducers") if settings[name]}
    if settings["reducers"]:
        current_value = settings["buffer_records"]
        sizes = sorted(
            {count for count in BUFFER_RECORD_OPTIONS if pair_count / MAX_SPILLS <= count <= pair_count}
            | ({current_value} if current_value else set())
        )
        options = [(format_count(count, "pair"), count) for count in sizes]
        options += [] if current_value else [(_format_buffer_size(settings["buffer_size"]), ORIGINAL_BUFFER)]
        controls["buffer_records"] = widgets.SelectionSlider(
            options=options,
            value=current_value or ORIGINAL_BUFFER,
            description="buffer",
            layout={"width": "240px"},
            **SLIDER_OPTIONS,
        )
        controls["combine"] = _make_combiner_checkbox(settings)
    return controls


def _format_buffer_size(buffer_size: int) -> str:
    megabytes, remainder = divmod(buffer_size, 1 << 20)  # binary megabytes, as in Hadoop
    return format_size(buffer_size) if remainder else f"{megabytes} MB"


def _render_message(text: str, color: str = "inherit") -> str:
    # MathJax typesets an HTML widget, except inside <pre>.
    style = "white-space: pre-wrap; word-break: normal; font: inherit; line-height: 1.5; margin: 0"
    style += f"; background: none; color: {color}"
    return f'<pre class="mr-message" style="{style}">{escape(text)}</pre>'
