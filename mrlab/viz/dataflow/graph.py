"""The operator graph of a trace, with a column and a band (a row of the layout) for each operator."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

from mrlab.trace.events import AnyEvent, Trace
from mrlab.trace.identifiers import TaskId

MAX_OPERATORS = 40  # of a longer lineage, only the last operators are shown
MAX_CELLS = 8  # per operator; above this, a cell displays several partitions

type PartitionId = tuple[int, int]  # (RDD id, partition index)


@dataclass(eq=False)
class Operator:
    """An RDD. The fields up to `picks` are the keys of an entry in `Setup.settings["operators"]`."""

    rdd: int
    operator: str
    name: str | None
    partitions: int
    inputs: list[tuple[int, str]]  # each parent, with the kind of edge from it
    cached: bool = False
    checkpoint: str | None = None
    picks: list[list[PartitionId]] | None = None  # each partition's inputs; None if one-to-one
    stages: list[str] = field(default_factory=list)  # the stages that compute it
    column: int = 0
    band: int = 0
    farthest_child_column: int = 0

    def __post_init__(self) -> None:
        """Keep only the first edge from each parent: a sort also has a broadcast edge, for its sample."""
        edges: dict[int, str] = {}
        for rdd, edge in self.inputs:
            edges.setdefault(rdd, edge)
        self.inputs = list(edges.items())

    @property
    def title(self) -> str:
        return self.name or self.operator

    @property
    def cell_count(self) -> int:
        return min(self.partitions, MAX_CELLS)

    def get_cell_index(self, partition: int) -> int:
        """Return the index of the cell that displays `partition`."""
        return partition * self.cell_count // self.partitions

    def get_cell_partitions(self, cell: int) -> range:
        """Return the partitions that `cell` displays."""
        return range(
            -(-cell * self.partitions // self.cell_count), -(-(cell + 1) * self.partitions // self.cell_count)
        )


class OperatorGraph:
    def __init__(self, trace: Trace) -> None:
        settings = trace.setup.settings
        self.operators = {entry["rdd"]: Operator(**entry) for entry in settings["operators"]}
        self.stages: dict[str, dict[str, Any]] = {entry["name"]: dict(entry) for entry in settings["stages"]}
        for name, stage in self.stages.items():
            if name in trace.setup.stages and not stage["operators"] and stage["rdd"] in self.operators:
                self._add_placeholder_operator(stage, trace.setup.name)
        for name, stage in self.stages.items():
            for rdd in stage["operators"] if name in trace.setup.stages else ():
                self.operators[rdd].stages.append(name)
        self.visible_operators = {
            operator.rdd: operator for operator in list(self.operators.values())[-MAX_OPERATORS:]
        }
        self._assign_positions()

    def _add_placeholder_operator(self, stage: dict[str, Any], action: str) -> None:
        """Add an operator with a negative id for `stage`, which only forwards stored records and has none."""
        source, kind = self.operators[stage["rdd"]], stage["kind"]
        title = {"result": action, "shuffle": "send", "broadcast": "send"}.get(kind, kind)
        placeholders = (o for o in self.operators.values() if o.rdd < 0 and o.inputs[0][0] == source.rdd)
        operator = next((placeholder for placeholder in placeholders if placeholder.operator == title), None)
        if operator is None:
            operator = Operator(
                -len(self.operators), title, None, source.partitions, [(source.rdd, "narrow")]
            )
            order = list(self.operators.values())
            order.insert(order.index(source) + 1, operator)
            self.operators = {operator.rdd: operator for operator in order}
        tasks = stage["partitions"] or range(source.partitions)
        stage |= {"operators": [operator.rdd], "computes": [[(operator.rdd, index)] for index in tasks]}
        if title == "send":
            stage["rdd"] = operator.rdd
            readers = [entry for entry in self.stages.values() if stage["name"] in entry["parents"]]
            for reader in (self.operators[rdd] for entry in readers for rdd in entry["operators"]):
                reader.inputs = [
                    (operator.rdd if rdd == source.rdd and edge != "narrow" else rdd, edge)
                    for rdd, edge in reader.inputs
                ]

    def get_title(self, rdd: int) -> str:
        """Return the display name of `rdd`."""
        return self.operators[rdd].title if rdd in self.operators else "the broadcast"

    def get_computed_partitions(self, event: AnyEvent) -> list[PartitionId]:
        """Return the partitions that the task of `event` computes."""
        stage, index = self.stages[event.stage or ""], TaskId.parse(event.task).index
        if stage["computes"] is not None:
            return [(rdd, partition) for rdd, partition in stage["computes"][index]]
        return [(rdd, index) for rdd in stage["operators"] if index < self.operators[rdd].partitions]

    def get_output_partition(self, task: str) -> PartitionId:
        """Return the partition that the output block of `task` stores, or was repartitioned from."""
        task_id = TaskId.parse(task)
        stage, index = self.stages[task_id.qualified_stage], task_id.index
        return stage["rdd"], stage["partitions"][index] if stage["partitions"] else index

    def iter_input_cells(self, operator: Operator, cell: int) -> Iterator[tuple[Operator, int, str]]:
        """Yield (parent, parent cell, edge kind) for each cell that `cell` of `operator` depends on."""
        for rdd, edge in operator.inputs:
            if not (parent := self.visible_operators.get(rdd)):
                continue
            if edge != "narrow":
                cell_indexes = set(range(parent.cell_count))
            elif operator.picks is None:
                cell_indexes = (
                    {cell * parent.cell_count // operator.cell_count} if parent.cell_count else set()
                )
            else:
                reads = (read for i in operator.get_cell_partitions(cell) for read in operator.picks[i])
                cell_indexes = {
                    parent.get_cell_index(partition) for source, partition in reads if source == rdd
                }
            yield from ((parent, parent_cell, edge) for parent_cell in sorted(cell_indexes))

    def _assign_positions(self) -> None:
        """Position each operator one column left of its nearest child, in that child's band if it is free."""
        children: dict[int, list[Operator]] = {rdd: [] for rdd in self.visible_operators}
        for operator in self.visible_operators.values():
            for rdd, _ in operator.inputs:
                children.get(rdd, []).append(operator)
        for operator in reversed(self.visible_operators.values()):
            operator.column = min((child.column for child in children[operator.rdd]), default=1) - 1
        first_column = min(operator.column for operator in self.visible_operators.values())
        occupied: set[tuple[int, int]] = set()
        for operator in self.visible_operators.values():
            operator.column -= first_column
        stack = [(operator, 0) for operator in self.visible_operators.values() if not children[operator.rdd]]
        placed = set()
        while stack:
            operator, band = stack.pop()
            if operator in placed:
                continue
            # Reserve the band up to the farthest child, so that no box covers the outgoing edges.
            farthest_child_column = max(
                (child.column for child in children[operator.rdd]), default=operator.column + 1
            )
            while any((column, band) in occupied for column in range(operator.column, farthest_child_column)):
                band += 1
            operator.band, operator.farthest_child_column = band, farthest_child_column
            placed.add(operator)
            occupied.update((column, band) for column in range(operator.column, farthest_child_column))
            stack += [
                (self.visible_operators[rdd], band)
                for rdd, _ in reversed(operator.inputs)
                if rdd in self.visible_operators
            ]
