"""The captions of an RDD job's events."""

from functools import cached_property

from mrlab.formatting import format_count, format_size
from mrlab.trace.details import SplitDetail
from mrlab.trace.events import AnyEvent, Event
from mrlab.trace.reasons import StartReason
from mrlab.viz.captions import CaptionFormatter
from mrlab.viz.dataflow.client import draw_client
from mrlab.viz.dataflow.graph import OperatorGraph
from mrlab.viz.dataflow.view import OperatorGraphView
from mrlab.viz.formatting import format_values, join_names, truncate_text
from mrlab.viz.scene import Scene
from mrlab.viz.steps import StepSequence

STORE_CAPTIONS = {
    "cache": "stored {part} in its node's cache",
    "checkpoint": "wrote {part} to replicated storage, which survives a node loss",
    "broadcast": "stored a broadcast for every task of a later stage",
    "phase": "stored its partition of this phase's results",
    "buffer": "collected {part}, the region's output",
    "spool": "spilled records to local disk, since they exceeded its buffer",
    "result": "returned its partition of the result",
}
LOAD_CAPTIONS = {
    "cache": "read {part} from the cache on node {node}, so its lineage did not run",
    "checkpoint": "read {part} from its checkpoint",
    "broadcast": "read a complete broadcast",
}


class DataflowCaptionFormatter(CaptionFormatter):
    @cached_property
    def graph(self) -> OperatorGraph:
        return OperatorGraph(self.trace)

    def build_data_view(self, sequence: StepSequence) -> Scene | None:
        scene = OperatorGraphView(sequence, self.graph).scene
        draw_client(scene, sequence)
        return scene

    def get_phase_aliases(self) -> dict[str, str]:
        finished_stages = [event.stage or "" for event in self.trace.select("finish")]
        return (
            {"output": finished_stages[-1], "map": finished_stages[0], "shuffle": finished_stages[0]}
            if finished_stages
            else {}
        )

    def format_summary(self) -> str:
        stages = self.setup.stages
        return f"{format_count(len(stages), 'stage')}, {format_count(sum(stages.values()), 'task')}"

    def format_initial_caption(self) -> str:
        operators = format_count(len(self.setup.settings["operators"]), "operator")
        return f"Nothing has run yet. The action has {operators}, divided into {self.format_summary()}."

    def format_captions(self, event: AnyEvent) -> list[str]:
        is_omitted = event.kind in ("result", "commit") or (event.kind == "shuffle" and not event.records)
        is_omitted |= event.kind == "split" and not event.detail["file"] and not self._is_checkpoint(event)
        return [] if is_omitted else [self.format_caption(event)]

    def _describe_partition(self, event: AnyEvent) -> str:
        if event.kind in (
            "load",
            "evict",
            "cache",
            "checkpoint",
            "broadcast",
            "phase",
            "buffer",
            "turn",
        ):
            return f"partition {event.detail['partition']} of {self.graph.get_title(event.detail['rdd'])}"
        return ""

    def _is_checkpoint(self, split: Event[SplitDetail]) -> bool:
        operator = self.graph.operators.get(split.detail["rdd"])
        return operator is not None and operator.checkpoint == "saved"

    def format_caption(self, event: AnyEvent) -> str:
        task, records = event.task, format_count(event.records, "record")
        partition_name = self._describe_partition(event)
        match event.kind:
            case "start" if (
                len(chain := self._get_operator_chain(event)) > 1 and event.detail["why"] == StartReason.FIRST
            ):
                mode = (
                    "as pipelined subtasks"
                    if event.stage and "region" in event.stage
                    else "fused into one pass"
                )
                operators = truncate_text(join_names(chain), 120)
                return f"{super().format_caption(event)} It runs {operators}, {mode}."
            case "split":
                return (
                    f"{task} opened "
                    f"{'its checkpoint' if self._is_checkpoint(event) else event.detail['file']}."
                )
            case "operator":
                sample = event.data.get("records", [])
                examples = f": {format_values(sample, 4)}" if sample and len(sample) == event.records else ""
                return f"In {task}, {self.graph.get_title(event.detail['rdd'])} produced {records}{examples}."
            case "send":
                return f"{task} partitioned {records} for the next stage, and wrote them to its disk."
            case "shuffle":
                source = (
                    f"{event.detail['source']} on node {event.detail['source_node']}"
                    if event.detail.get("source")
                    else None
                )
                return f"{task} fetched its {records} from {source or 'every task of the previous stage'}."
            case "load":
                template = LOAD_CAPTIONS.get(event.detail["store"], "read an earlier task's stored output")
                action = template.format(part=partition_name, node=event.detail.get("source_node"))
                return f"{task} {action}: {records}."
            case kind if kind in STORE_CAPTIONS:
                action = STORE_CAPTIONS[kind].format(part=partition_name)
                return f"{task} {action}: {records}, {format_size(event.bytes)}."
            case "sort":
                return f"{task} sorted {records}. A sort emits nothing until it has read all of its input."
            case "spill":
                return f"{task}'s buffer was full, so {records} were sorted and written to its disk."
            case "merge":
                return (
                    f"{task} merged {format_count(len(event.detail['inputs']), 'sorted run')} from its disk."
                )
            case "variable":
                return f"{task} read its own copy of a broadcast variable: {format_size(event.bytes)}."
            case "turn":
                actions = [f"read {event.detail['received']:,} from its queue"] * bool(
                    event.detail["received"]
                )
                sent = sum(records for _, records in event.detail["sent"])
                actions += [f"queued {sent:,} for its consumers"] * bool(sent)
                actions += ["reached the end of its input"] * event.detail["ended"]
                return (
                    f"The subtask for {partition_name} ran: it {join_names(actions) or 'continued reading'}."
                )
            case "recovery" if chain := self._get_operator_chain(event):
                return (
                    f"{task}'s output is needed, so its lineage will run again: "
                    f"{truncate_text(' → '.join(chain), 120)}."
                )
            case "evict":
                return f"Node {event.detail['holder']}'s cache is full, so {partition_name} is evicted."
            case "deliver":
                results, messages = (
                    format_count(event.detail["results"], "result"),
                    format_count(event.detail["messages"], "message"),
                )
                copied = (
                    f" It copied {format_count(event.detail['copies'], 'item')}."
                    if event.detail.get("copies") is not None
                    else ""
                )
                return (
                    f"The client was sent {results} of phase {event.detail['phase']}, in {messages}.{copied}"
                )
        return super().format_caption(event)

    def _get_operator_chain(self, event: AnyEvent) -> list[str]:
        return [
            self.graph.get_title(rdd)
            for rdd in sorted({rdd for rdd, _ in self.graph.get_computed_partitions(event)})
        ]
