"""The captions of a query's events."""

from typing import TYPE_CHECKING

from mrlab.formatting import format_count, format_size
from mrlab.trace.events import AnyEvent
from mrlab.viz.captions import LOSS_DESCRIPTIONS, CaptionFormatter
from mrlab.viz.sql.plan_tree import LOCATION_PHRASES
from mrlab.viz.sql.stages import StagesView

if TYPE_CHECKING:
    from mrlab.viz.scene import Scene
    from mrlab.viz.steps import StepSequence

EXCHANGE_CAPTIONS = {
    "shuffle": "{task} fetched the {rows} of its partition",
    "broadcast": "{task} fetched its own copy of all {rows} that were broadcast",
    "gather": "{task} gathered {rows} from every upstream task",
    "store": "{task} read back {rows} from an earlier job's file in the DFS",
}


class QueryCaptionFormatter(CaptionFormatter):
    def build_data_view(self, sequence: StepSequence) -> Scene | None:
        return StagesView(sequence).scene

    def format_summary(self) -> str:
        stages = self.setup.stages
        tasks = f"{format_count(sum(stages.values()), 'task')} in {format_count(len(stages), 'stage')}"
        return f"{self.setup.settings['engine']}: {tasks}"

    def get_phase(self, event: AnyEvent) -> str:
        return event.stage or "" if event.kind in ("start", "finish") else ""

    def format_initial_caption(self) -> str:
        return (
            "Nothing has run yet. Each strip is a stage, with its tasks on the left and then its operators."
        )

    def format_caption(self, event: AnyEvent) -> str:
        task, rows = event.task, format_count(event.records, "row")
        match event.kind:
            case "scan":
                columns = format_count(event.detail["columns"], "column")
                return (
                    f"{task} read {rows} of {event.detail['table']}, taking {columns} "
                    f"({format_size(event.bytes)})."
                )
            case "shuffle":
                return (
                    f"{EXCHANGE_CAPTIONS[event.detail['exchange']].format(task=task, rows=rows)} "
                    f"({format_size(event.bytes)})."
                )
            case "compute":
                call_count = event.detail["calls"]
                calls = f", with {format_count(call_count, 'call')} to Python" if call_count else ""
                return f"{task} passed its columns through its operators{calls}, and {rows} came out."
            case "spill":
                files = f"{format_count(event.detail['files'], 'file')} ({format_size(event.bytes)})"
                return f"{task} exceeded its memory limit, so it spilled {rows} to {files} on local disk."
            case "write":
                location = LOCATION_PHRASES[event.detail["to"]]
                return f"{task} stored {rows} ({format_size(event.bytes)}) {location}."
            case "store":
                files, copies = (
                    format_count(len(event.detail["nodes"]), "file"),
                    format_count(len(event.detail["nodes"][0]), "node"),
                )
                return (
                    f"The job has ended. Its output is {files} in {event.detail['folder']}, "
                    f"each replicated on {copies}."
                )
            case "finish":
                return f"{task} finished on node {event.node}."
            case "restart":
                cause = LOSS_DESCRIPTIONS.get(event.detail["reason"], "it failed")
                return (
                    f"{event.detail['after']} was lost, because {cause}. The whole "
                    f"{event.detail['what']} restarts."
                )
        return super().format_caption(event)
