"""Cardinality estimation: predict each operator's row count from the tables' statistics."""

import math
from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace

from mrlab.errors import Error
from mrlab.sql.expressions import Column, Expression, is_call
from mrlab.sql.kernels.batches import ColumnBatch
from mrlab.sql.kernels.evaluation import Evaluator
from mrlab.sql.plans import Aggregate, Filter, Join, PlanNode, Project, Scan, Sort, Union, Values
from mrlab.sql.sources.base import DEFAULT_WIDTH_BYTES, Statistics, TableSource

DEFAULT_SELECTIVITY = 1 / 3  # for a predicate without statistics


@dataclass(frozen=True)
class Estimate:
    row_count: float
    # The table and column name, by column id.
    origins: Mapping[str, tuple[TableSource, str]] = field(default_factory=dict)
    # The minimum row count of the operators below, by column id.
    max_distinct_counts: Mapping[str, float] = field(default_factory=dict)

    def get_statistics(self, id: str) -> Statistics:
        """Return the statistics of the column `id`, or defaults if it is a computed column."""
        source, name = self.origins.get(id, (None, ""))
        return source.get_statistics(name) if source else Statistics(math.inf, DEFAULT_WIDTH_BYTES)

    def estimate_distinct_count(self, expressions: Iterable[Expression]) -> float:
        """Return the estimated number of distinct combinations of `expressions`.

        It assumes that columns are independent, which is the most common cause of a bad estimate.
        """
        column_ids = sorted({id for expression in expressions for id in expression.references})
        counts = (
            min(self.get_statistics(id).distinct_count, self.max_distinct_counts.get(id, self.row_count))
            for id in column_ids
        )
        return max(1, min(self.row_count, math.prod(counts)))

    def with_row_count(self, row_count: float) -> Estimate:
        """Return a copy with `row_count` rows, and its distinct counts capped at that number."""
        return Estimate(
            row_count,
            self.origins,
            {id: min(row_count, maximum) for id, maximum in self.max_distinct_counts.items()},
        )


class Estimator:
    def __init__(self, sources: Mapping[str, TableSource]) -> None:
        self.sources = sources
        self.estimates: dict[PlanNode, Estimate] = {}
        self.selectivities: dict[frozenset[Expression], float] = {}

    def __call__(self, node: PlanNode) -> Estimate:
        if node not in self.estimates:
            self.estimates[node] = self._estimate_node(node)
        return self.estimates[node]

    def estimate_row_count(self, node: PlanNode) -> float:
        """Return the estimated number of output rows of `node`."""
        return self(node).row_count

    def estimate_size(self, node: PlanNode) -> float:
        """Return the estimated output size of `node` in bytes."""
        return self.estimate_row_count(node) * max(
            1, sum(self(node).get_statistics(id).width_bytes for id in node.schema)
        )

    def _estimate_node(self, node: PlanNode) -> Estimate:
        match node:
            case Scan():
                source = self.sources[node.table]
                origins = {column.id: (source, name) for name, column in node.fields.items()}
                return Estimate(source.row_count, origins, dict.fromkeys(origins, source.row_count))
            case Values():
                return Estimate(node.row_count)
            case Join():
                return self._estimate_join(node)
            case Union():
                return Estimate(sum(map(self.estimate_row_count, node.inputs)))
        input_estimate = self(node.input)
        match node:
            case Filter():
                return input_estimate.with_row_count(
                    input_estimate.row_count * self._estimate_selectivity(node.predicates, input_estimate)
                )
            case Project():
                return _project_estimate(input_estimate, node.outputs)
            case Aggregate():
                groups = input_estimate.estimate_distinct_count(node.keys.values()) * node.task_count
                return _project_estimate(input_estimate, node.keys).with_row_count(
                    min(groups, input_estimate.row_count) if node.keys else groups
                )
            case Sort(limit=int(limit)):
                return input_estimate.with_row_count(
                    min(
                        input_estimate.row_count,
                        limit * input_estimate.estimate_distinct_count(node.partition_keys) * node.task_count,
                    )
                )
        return input_estimate

    def _estimate_join(self, join: Join) -> Estimate:
        """Assume containment: each key of the side with fewer distinct keys occurs on the other side."""
        left, right = map(self, join.inputs)
        combined = Estimate(
            0, {**left.origins, **right.origins}, {**left.max_distinct_counts, **right.max_distinct_counts}
        )
        left_key_count = left.estimate_distinct_count(k.left for k in join.keys)
        right_key_count = right.estimate_distinct_count(k.right for k in join.keys)
        per_key_counts = (
            max(left.estimate_distinct_count([key.left]), right.estimate_distinct_count([key.right]))
            for key in join.keys
        )
        selectivity = self._estimate_selectivity(
            [predicate for predicate in join.predicates if not join.to_join_key(predicate)], combined
        )
        pairs = (
            left.row_count
            * right.row_count
            / max([min(left_key_count, right_key_count), *per_key_counts])
            * selectivity
        )
        matched = min(left.row_count * min(1, right_key_count / left_key_count), pairs)
        rows = {
            "inner": pairs,
            "left": max(pairs, left.row_count),
            "full": max(pairs, left.row_count, right.row_count),
            "semi": matched,
            "anti": max(left.row_count - matched, left.row_count / 10),
        }
        return combined.with_row_count(rows.get(join.kind, left.row_count))

    def _estimate_selectivity(self, predicates: Iterable[Expression], input_estimate: Estimate) -> float:
        """Evaluate each table's `predicates` together on its sample. Use defaults for the others."""
        by_table: dict[TableSource | None, list[Expression]] = {}
        for predicate in predicates:
            sources = {input_estimate.origins.get(id, (None,))[0] for id in predicate.references}
            sampled = len(sources) == 1 and not predicate.has_python_udf
            by_table.setdefault(sources.pop() if sampled else None, []).append(predicate)
        return math.prod(
            self._sample_selectivity(table_predicates, input_estimate)
            if source
            else _get_default_selectivity(table_predicates)
            for source, table_predicates in by_table.items()
        )

    def _sample_selectivity(self, predicates: list[Expression], input_estimate: Estimate) -> float:
        if (key := frozenset(predicates)) not in self.selectivities:
            self.selectivities[key] = _get_default_selectivity(predicates)
            samples = {
                id: input_estimate.get_statistics(id).sample
                for predicate in predicates
                for id in predicate.references
            }
            if all(sample is not None and len(sample) for sample in samples.values()):
                count = len(next(iter(samples.values())))  # type: ignore[arg-type]
                with suppress(Error):
                    match_count = int(
                        Evaluator().evaluate_predicates(predicates, ColumnBatch(count, samples)).sum()
                    )
                    self.selectivities[key] = max(0.5, match_count) / count
        return self.selectivities[key]


def _get_default_selectivity(predicates: Iterable[Expression]) -> float:
    return math.prod(0.1 if is_call(predicate, "=") else DEFAULT_SELECTIVITY for predicate in predicates)


def _project_estimate(input_estimate: Estimate, outputs: Mapping[str, Expression]) -> Estimate:
    input_ids = {
        id: expression.id
        for id, expression in outputs.items()
        if isinstance(expression, Column) and expression.id in input_estimate.origins
    }
    origins = {id: input_estimate.origins[input_id] for id, input_id in input_ids.items()}
    return replace(
        input_estimate,
        origins=origins,
        max_distinct_counts={
            id: input_estimate.max_distinct_counts[input_id] for id, input_id in input_ids.items()
        },
    )
