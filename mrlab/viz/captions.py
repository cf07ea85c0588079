"""Captions for the events that all engines share. Each engine's formatter adds its own."""

from mrlab.formatting import format_count, format_duration, format_size
from mrlab.trace.events import AnyEvent, Trace, get_reason
from mrlab.trace.identifiers import split_qualified_name
from mrlab.trace.reasons import LossReason, StartReason
from mrlab.viz.formatting import escape_unprintable, join_names, truncate_text
from mrlab.viz.scene import Scene
from mrlab.viz.steps import StepSequence

START_TEMPLATES = {
    StartReason.FIRST: "{task} started on {node}.",
    StartReason.RETRY: "{task} was retried from the beginning on {node}, as attempt {attempt}.",
    StartReason.RERUN: "{task} had finished, but its output was lost, so it is re-executed on {node}.",
    StartReason.SPECULATIVE: (
        "A speculative attempt of {task} started on {node}. The first attempt to finish is used."
    ),
}
LOCALITY_DESCRIPTIONS = {
    "node": " Its input is node-local: on that node's disk.",
    "rack": " Its input is rack-local: on another node in the same rack.",
    "remote": " Its input is off-rack: on a node in another rack.",
}
LOSS_DESCRIPTIONS: dict[str, str] = {
    LossReason.PREEMPTED: "its slot was preempted",
    LossReason.NODE_LOST: "its node was lost",
    LossReason.DUPLICATE_FINISHED: "another attempt of the same task finished first",
    LossReason.FETCH_FAILED: "a fetch from an unresponsive node failed",
    LossReason.INPUT_CHANGED: "its input was recomputed with a different checksum",
    LossReason.QUERY_RESTARTED: "the whole query restarts",
    LossReason.JOB_ENDED: "the job has ended",
}


class CaptionFormatter:
    """Formats the events of `trace`. An engine subclasses it to add phases, captions and a Data view."""

    default_view = "data"  # ignored if the engine has no Data view

    def __init__(self, trace: Trace, hide_future: bool = False) -> None:
        self.trace = trace
        self.hide_future = hide_future  # if true, the layout must not depend on hidden steps
        self.setup = trace.setup

    def get_phases(self) -> list[str]:
        """Return the phase names, in the order in which data passes through them."""
        return list(self.setup.stages)

    def get_phase(self, event: AnyEvent) -> str:
        """Return the phase that `event` belongs to, or "" if it belongs to none."""
        return event.stage or "" if event.kind == "finish" else ""

    def get_color_group(self, stage: str) -> str:
        """Return the group that sets the color of `stage`: its job on a shared cluster, otherwise itself."""
        return split_qualified_name(stage)[0] or stage

    def get_phase_aliases(self) -> dict[str, str]:
        """Return the fallback phase for each name that `at=` accepts but the run may lack."""
        return {}

    def build_data_view(self, sequence: StepSequence) -> Scene | None:
        """Return the Data view of `sequence`, or None if the engine has none."""
        return None

    def format_summary(self) -> str:
        """Return the task counts, for the subtitle and the initial caption."""
        stages = self.setup.stages
        if len(stages) > 3 or any("/" in stage for stage in stages):
            return f"{format_count(sum(stages.values()), 'task')} in {format_count(len(stages), 'stage')}"
        return ", ".join(format_count(tasks, f"{stage} task") for stage, tasks in stages.items())

    def format_initial_caption(self) -> str:
        """Return the caption of step 0, which precedes the first event."""
        return (
            f"Nothing has run yet. There are {self.format_summary()} "
            f"for {format_count(self.setup.nodes, 'node')}."
        )

    def format_captions(self, event: AnyEvent) -> list[str]:
        """Return one caption per step of `event`: usually one, but possibly several or none."""
        return [] if event.kind == "drop" else [self.format_caption(event)]

    def format_caption(self, event: AnyEvent) -> str:
        """Return the caption of `event`. An unknown kind gets a generic one."""
        task, node = event.task, f"node {event.node}"
        reason = get_reason(event)
        cause = LOSS_DESCRIPTIONS.get(reason) or truncate_text(
            escape_unprintable(reason.strip()), 200
        ).rstrip(".")
        match event.kind:
            case "start":
                caption = START_TEMPLATES[event.detail["why"]].format(
                    task=task, node=node, attempt=event.attempt
                )
                return caption + LOCALITY_DESCRIPTIONS.get(event.detail["locality"] or "", "")
            case "commit":
                return f"{task} committed its output. No other attempt of it can commit now."
            case "finish":
                return f"{task} finished on {node}, having written {format_count(event.records, 'record')}."
            case "fail":
                return f"Attempt {event.attempt} of {task} failed on {node}: {cause}."
            case "kill":
                return f"{task} was killed on {node}, because {cause}. That attempt's work is discarded."
            case "crash":
                return (
                    f"Node {event.node} crashed. Its heartbeats stopped, but the scheduler has not noticed."
                )
            case "dead":
                return f"Node {event.node} reached the heartbeat timeout, so the scheduler marked it as lost."
            case "fetch_failure":
                source, source_node = event.detail["source"], event.detail["source_node"]
                return f"{task} could not fetch the output of {source}: node {source_node} is unresponsive."
            case "lose":
                return f"The finished output of {task} on {node} is lost, because {cause}."
            case "recovery":
                return f"{task} was resubmitted, because its output is still required."
            case "drop":
                return f"The output of {event.stage} is no longer needed, so the nodes freed its space."
            case "straggler":
                return f"Node {event.node} became {event.detail['slowdown']:g} times slower."
            case "speculation":
                return (
                    f"{task} lags at {event.detail['progress']:.0%} on {node}, so the "
                    "scheduler requested a speculative attempt."
                )
            case "preemption":
                return f"{task} was preempted on {node}: its slot was taken by {event.detail['by']}."
            case "corrupt":
                return f"The replica of block {event.detail['block']} on {node} failed its checksum."
            case "replicate":
                verb = "rebuilt" if event.detail["rebuilt"] else "copied"
                sources = join_names([f"node {source}" for source in event.detail["sources"]])
                return f"Block {event.detail['block']} was {verb} onto {node} from {sources}."
            case "demand":
                used, reserved = len(event.detail["used"]), len(event.detail["reserved"])
                return (
                    f"{event.detail['service']} now uses {format_count(used, 'slot')}, and "
                    f"has {reserved} reserved."
                )
            case "status":
                return f"{task} reported its status: {truncate_text(event.detail['message'], 200)}"
            case "success":
                return f"The job succeeded after {format_duration(event.time)}."
            case "abort":
                return f"The job failed after {format_duration(event.time)}: {cause}."
        amounts = [format_count(event.records, "record")] * bool(event.records) + [
            format_size(event.bytes)
        ] * bool(event.bytes)
        return f"{task or event.stage or 'The job'}: {', '.join([event.kind, *amounts])}."
