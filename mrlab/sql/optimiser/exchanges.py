"""Insert the exchanges that bring rows with equal keys to one task, moving as few bytes as possible."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

from mrlab.errors import UsageError
from mrlab.sql.expressions import Column, Expression
from mrlab.sql.kernels.aggregation import is_mergeable, make_merge_aggregate
from mrlab.sql.optimiser.estimates import Estimator
from mrlab.sql.plans import (
    Aggregate,
    Exchange,
    Join,
    PlanNode,
    Project,
    Scan,
    Sort,
    Union,
    Values,
    Window,
    get_table_aliases,
)
from mrlab.sql.settings import Settings

# The equivalent expressions for each partitioning key.
type HashPartitioning = tuple[frozenset[Expression], ...]


@dataclass(frozen=True)
class PhysicalPlan:
    """A plan with exchanges, its task count, and the hash partitioning of its output, if any."""

    node: PlanNode
    task_count: int
    partitioning: HashPartitioning = ()

    def find_key_indices(self, keys: Sequence[Expression]) -> list[int]:
        """Return the indices in `keys` of the partitioning keys, or [] if equal keys are not co-located."""
        indices = [
            next((i for i, key in enumerate(keys) if key in equals), -1) for equals in self.partitioning
        ]
        return [] if -1 in indices else indices


@dataclass
class ExchangePlanner:
    settings: Settings
    estimator: Estimator
    partition_count: int
    table_layouts: Mapping[str, tuple[int, str | None]]  # each table's task count and partitioning column

    def plan_exchanges(self, node: PlanNode) -> PhysicalPlan:
        """Return the physical plan for `node`. Raises UsageError if join= forces an invalid broadcast."""
        match node:
            case Scan():
                task_count, key = self.table_layouts[node.table]
                return PhysicalPlan(
                    node, task_count, tuple(frozenset([c]) for n, c in node.fields.items() if n == key)
                )
            case Values():
                return PhysicalPlan(node, 1)
            case Join():
                return self.plan_join(node)
            case Union():
                sides = [self.plan_exchanges(child) for child in node.inputs]
                partition_counts = tuple(side.task_count for side in sides)
                return PhysicalPlan(
                    node.replace_inputs(*(side.node for side in sides), partition_counts=partition_counts),
                    sum(partition_counts),
                )
        input_plan = self.plan_exchanges(node.input)
        match node:
            case Aggregate():
                return self.plan_aggregate(node, input_plan)
            case Sort():
                return self.plan_sort(node, input_plan)
            case Window() if input_plan.task_count > 1 and not input_plan.find_key_indices(
                node.partition_keys
            ):
                input_plan = self.add_exchange(input_plan, node.partition_keys)
                reason = "With no PARTITION BY, every row has to go to one task." * (not node.partition_keys)
                return replace(input_plan, node=node.replace_inputs(input_plan.node, reason=reason))
            case Project():
                return PhysicalPlan(
                    node.replace_inputs(input_plan.node),
                    input_plan.task_count,
                    _project_partitioning(input_plan.partitioning, node.outputs),
                )
        return replace(input_plan, node=node.replace_inputs(input_plan.node))

    def add_exchange(self, child: PhysicalPlan, keys: Sequence[Expression]) -> PhysicalPlan:
        """Return `child` shuffled by `keys`, or gathered into one task if there are no keys."""
        if not keys:
            gather = Exchange((child.node,), "gather", child.task_count, 1)
            return child if child.task_count == 1 else PhysicalPlan(gather, 1)
        shuffle = Exchange((child.node,), "shuffle", child.task_count, self.partition_count, tuple(keys))
        return PhysicalPlan(shuffle, self.partition_count, tuple(frozenset([key]) for key in keys))

    def plan_aggregate(self, node: Aggregate, child: PhysicalPlan) -> PhysicalPlan:
        """Return `node` over `child`, with a partial aggregate and a shuffle where they apply."""
        if child.task_count == 1 or child.find_key_indices(list(node.keys.values())):
            reason = "Needs no shuffle: each group's rows are in one task already." * (child.task_count > 1)
            return PhysicalPlan(
                node.replace_inputs(child.node, reason=reason),
                child.task_count,
                _project_partitioning(child.partitioning, node.keys),
            )
        if holistic := [aggregate for aggregate in node.aggregates.values() if not is_mergeable(aggregate)]:
            node = replace(node, reason=f"Every row is sent, since {holistic[0]} cannot be made from parts.")
        elif self.settings.is_rule_enabled("partial_aggregation"):
            partial = node.replace_inputs(child.node, phase="partial", task_count=child.task_count)
            input_row_count = self.estimator.estimate_row_count(child.node)
            output_row_count = self.estimator.estimate_row_count(partial)
            reason = (
                "Each task aggregates its own rows first, "
                f"to send about {output_row_count:,.0f} of {input_row_count:,.0f}."
            )
            partial = replace(partial, reason=reason)
            node, child = make_merge_aggregate(partial), PhysicalPlan(partial, child.task_count)
        if any(key.has_python_udf for key in node.keys.values()):  # project first, to call it once per row
            child = PhysicalPlan(
                Project((child.node,), {**child.node.columns, **node.keys}), child.task_count
            )
            node = replace(node, keys={id: Column(key.type, id) for id, key in node.keys.items()})
        child = self.add_exchange(child, list(node.keys.values()))
        return PhysicalPlan(
            node.replace_inputs(child.node),
            child.task_count,
            _project_partitioning(child.partitioning, node.keys),
        )

    def plan_sort(self, node: Sort, child: PhysicalPlan) -> PhysicalPlan:
        """Return `node` over `child`, with any limit also applied in each task before the exchange."""
        if node.limit is not None and child.task_count > 1:
            row_limit = node.limit + node.offset
            reason = f"No task need send more than its own first {row_limit:,} rows."
            child = PhysicalPlan(
                node.replace_inputs(
                    child.node, limit=row_limit, offset=0, task_count=child.task_count, reason=reason
                ),
                child.task_count,
            )
        child = self.add_exchange(child, node.partition_keys)
        return replace(child, node=node.replace_inputs(child.node))

    def plan_join(self, join: Join) -> PhysicalPlan:
        """Return the physical plan for `join`. Raises UsageError if join= forces an invalid broadcast."""
        forced, side = self._get_forced_strategy(join)
        if join.kind == "inner":
            sizes = [self.estimator.estimate_size(child) for child in join.inputs]
            if side == 0 or (side is None and sizes[0] < sizes[1]):  # the smaller input is the build side
                join = join.replace_inputs(*reversed(join.inputs))
        elif forced == "broadcast" and (join.kind == "full" or side == 0):
            aliases = "+".join(get_table_aliases(join.inputs[side or 0]))
            raise UsageError(
                f"{aliases} cannot be broadcast in this {join.kind} join: "
                "no single task can determine that a broadcast row has no match.",
                hint='Force only the joins that allow it, as in join={"small_table": "broadcast"}.',
            )
        left, right = map(self.plan_exchanges, join.inputs)
        strategy, reason = (
            (forced, "Forced by join=.") if forced else self.choose_join_strategy(join, left, right)
        )
        if strategy == "broadcast":
            right = PhysicalPlan(
                Exchange((right.node,), "broadcast", right.task_count, left.task_count), left.task_count
            )
        else:
            left, right = self._copartition_inputs(join, left, right)
            has_exchange = any(isinstance(plan.node, Exchange) for plan in (left, right))
            strategy = "repartition" if has_exchange else "co-located"
        joined = join.replace_inputs(
            left.node, right.node, strategy=strategy, reason=f"{join.reason} {reason}".strip()
        )
        equals = {key.left: key.right for key in join.keys if join.kind == "inner"}
        partitioning = tuple(
            equivalents | {equals[key] for key in equivalents if key in equals}
            for equivalents in left.partitioning
        )
        return PhysicalPlan(joined, left.task_count, () if join.kind == "full" else partitioning)

    def choose_join_strategy(self, join: Join, left: PhysicalPlan, right: PhysicalPlan) -> tuple[str, str]:
        """Return the strategy for `join` that moves fewer bytes, and the reason.

        "broadcast" copies `right` to every task of `left`, and "repartition" shuffles both by key.
        """
        estimate_size = self.estimator.estimate_size
        broadcast_bytes = estimate_size(right.node) * left.task_count
        plan_pairs = zip((left, right), self._copartition_inputs(join, left, right), strict=True)
        shuffle_bytes = sum(estimate_size(before.node) for before, after in plan_pairs if after is not before)
        name, limit = "+".join(get_table_aliases(right.node)) or "the values", self.settings.broadcast_limit
        if not shuffle_bytes and join.keys:
            return "repartition", "Both sides are partitioned by the key already, so nothing moves."
        if join.kind == "full":
            return "repartition", "A full join cannot broadcast: no task would know which rows have no match."
        if not join.keys:
            return "broadcast", f"With no key to partition by, every task needs all of {name}."
        if not self.settings.is_rule_enabled("broadcast_joins"):
            return "repartition", "The rule broadcast_joins is off."
        if estimate_size(right.node) > limit:
            return (
                "repartition",
                f"At about {estimate_size(right.node):,.0f} bytes, {name} is over the limit for copies.",
            )
        costs = f"Copying {name} to {left.task_count} tasks moves about {broadcast_bytes:,.0f} bytes; "
        costs += f"repartitioning would move {shuffle_bytes:,.0f}."
        return "broadcast" if broadcast_bytes <= shuffle_bytes else "repartition", costs

    def _copartition_inputs(
        self, join: Join, left: PhysicalPlan, right: PhysicalPlan
    ) -> tuple[PhysicalPlan, PhysicalPlan]:
        """Keep an input that is partitioned by a subset of the keys, and shuffle the other to match."""
        left_keys, right_keys = [key.left for key in join.keys], [key.right for key in join.keys]
        left_indices, right_indices = left.find_key_indices(left_keys), right.find_key_indices(right_keys)
        key_indices = left_indices or right_indices or list(range(len(left_keys)))
        return (
            left if left_indices else self.add_exchange(left, [left_keys[i] for i in key_indices]),
            right
            if right_indices and right_indices == key_indices
            else self.add_exchange(right, [right_keys[i] for i in key_indices]),
        )

    def _get_forced_strategy(self, join: Join) -> tuple[str | None, int | None]:
        """Return the strategy that join= forces, and the index of the input that it names."""
        if not isinstance(self.settings.join, Mapping):
            return self.settings.join, None
        for side in (1, 0):
            scans = [node for node in join.inputs[side].walk() if isinstance(node, Scan)]
            for name, strategy in self.settings.join.items():
                if len(scans) == 1 and name.lower() in (scans[0].alias.lower(), scans[0].table.lower()):
                    return strategy, side
        return None, None


def _project_partitioning(
    partitioning: HashPartitioning, outputs: Mapping[str, Expression]
) -> HashPartitioning:
    return tuple(
        frozenset(Column(e.type, id) for id, e in outputs.items() if e in equivalents)
        for equivalents in partitioning
    )
