"""Subquery unnesting: every subquery becomes a join, so that none is evaluated once per row.

Usually the correlated predicates can be pulled up to become the join's predicates. Any other subquery is
evaluated once for its domain, which is the set of distinct outer values.
"""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace

from mrlab.sql.binder import calls
from mrlab.sql.datatypes import BOOL, INT
from mrlab.sql.errors import Span
from mrlab.sql.expressions import (
    NULL_SAFE_EQUAL,
    TRUE,
    AggregateCall,
    Column,
    Expression,
    Literal,
    is_call,
    make_predicate,
)
from mrlab.sql.plans import (
    Aggregate,
    ColumnIdGenerator,
    Filter,
    Join,
    PlanNode,
    Project,
    Repeat,
    Sort,
    Union,
    Window,
    add_filter,
)

type Substitutions = dict[str, Expression]


@dataclass(frozen=True)
class Subquery(Expression):
    """`kind` is "value", "exists", or "any", which compares its one argument with each row's `result`."""

    kind: str
    plan: PlanNode
    result: Expression
    comparison: str
    span: Span | None = field(compare=False)

    def __str__(self) -> str:
        return "(subquery)"


def has_subquery(expression: Expression) -> bool:
    """Return whether `expression` contains a subquery."""
    return any(isinstance(subexpression, Subquery) for subexpression in expression.walk())


def get_outer_references(node: PlanNode) -> frozenset[str]:
    """Return the ids of the columns that `node` references but does not produce."""
    input_columns = {id for input in node.inputs for id in input.schema}
    return (node.references - input_columns).union(*map(get_outer_references, node.inputs))


class SubqueryUnnester:
    """Replaces the subqueries in expressions by adding joins to `plan`."""

    def __init__(self, plan: PlanNode, id_generator: ColumnIdGenerator) -> None:
        self.plan, self.id_generator = plan, id_generator

    def unnest_predicates(self, predicates: Iterable[Expression]) -> PlanNode:
        """Return the plan filtered by `predicates`, using semi and anti joins where possible."""
        predicates = list(predicates)
        self.plan = add_filter(
            self.plan, (predicate for predicate in predicates if not has_subquery(predicate))
        )
        for condition in filter(has_subquery, predicates):
            negated = is_call(condition, "NOT")
            inner = condition.arguments[0] if negated else condition
            if isinstance(inner, Subquery) and inner.kind in (("exists",) if negated else ("exists", "any")):
                self._add_existence_join(inner, "anti" if negated else "semi")
            else:
                condition = self.unnest_expression(condition)
                self.plan = add_filter(self.plan, [condition])
        return self.plan

    def unnest_expression(self, expression: Expression) -> Expression:
        """Return `expression` with each subquery replaced by columns that are joined to the plan."""
        return expression.rewrite_tree(
            lambda subquery: self._rewrite_subquery(subquery) if isinstance(subquery, Subquery) else None
        )

    def _rewrite_subquery(self, subquery: Subquery) -> Expression:
        if subquery.kind == "value":
            return self._unnest_scalar(subquery.plan, subquery.result)
        subquery = replace(subquery, arguments=tuple(map(self.unnest_expression, subquery.arguments)))
        found = self._add_existence_join(subquery, "mark")
        if subquery.kind == "exists":
            return found
        # Without a match, the result is NULL rather than false if any comparison had a NULL operand.
        rows = self.id_generator.create_column("rows", INT)
        non_null_count = self.id_generator.create_column("not null", INT)
        counts = {rows.id: AggregateCall(INT, "count")}
        counts[non_null_count.id] = AggregateCall(INT, "count", arguments=(subquery.result,))
        zero, is_null = Literal(INT, 0), make_predicate("IS NULL", subquery.arguments[0])
        comparable = calls.bind_case([(is_null, zero)], non_null_count)
        is_unknown = self._unnest_global_aggregate(
            Aggregate((subquery.plan,), {}, counts), make_predicate("<", comparable, rows)
        )
        return calls.bind_case([(found, TRUE), (is_unknown, Literal(BOOL, None))], Literal(BOOL, False))

    def _add_existence_join(self, subquery: Subquery, kind: str) -> Column:
        values = [self.unnest_expression(argument) for argument in subquery.arguments]
        inner, substitutions, predicates = self._pull_up_predicates(
            subquery.plan
        ) or self._decorrelate_by_domain(subquery.plan)
        predicates += [
            make_predicate(subquery.comparison, v, subquery.result.substitute_columns(substitutions))
            for v in values
        ]
        mark = self.id_generator.create_column("has match", BOOL)
        self.plan = Join((self.plan, inner), kind, tuple(predicates), mark.id)
        return mark

    def _unnest_scalar(self, plan: PlanNode, result: Expression) -> Expression:
        if isinstance(plan, Project) and isinstance(plan.input, Aggregate) and not plan.input.keys:
            return self._unnest_global_aggregate(plan.input, result.substitute_columns(plan.outputs))
        pulled_up = self._pull_up_predicates(plan)
        if (
            not pulled_up
            or not result.substitute_columns(pulled_up[1]).references <= pulled_up[0].schema.keys()
        ):
            pulled_up = self._decorrelate_by_domain(plan)
        inner, substitutions, predicates = pulled_up
        return self._add_join(inner, "single", predicates, {"": result.substitute_columns(substitutions)})[""]

    def _unnest_global_aggregate(self, global_aggregate: Aggregate, result: Expression) -> Expression:
        """An aggregate without GROUP BY returns one row, even for an outer row that has no match."""
        if not self._get_correlated_columns(global_aggregate):
            return result.substitute_columns(
                self._add_join(global_aggregate, "inner", [], global_aggregate.columns)
            )
        if pulled_up := self._pull_up_predicates(global_aggregate.input):
            inner, substitutions, predicates = pulled_up
            pairs = Join((self.plan, inner), "inner", tuple(predicates)).keys
            aggregates = {
                id: aggregate.substitute_columns(substitutions)
                for id, aggregate in global_aggregate.aggregates.items()
            }
            if len(pairs) == len(predicates) and all(
                r.references <= inner.schema.keys() for r in aggregates.values()
            ):
                keys = [self.id_generator.create_column_for(pair.right) for pair in pairs]
                by = {key.id: pair.right for key, pair in zip(keys, pairs, strict=True)}
                grouped = Aggregate((inner,), by, aggregates)  # type: ignore[arg-type]
                on = [
                    make_predicate(NULL_SAFE_EQUAL if p.nulls_match else "=", p.left, k)
                    for k, p in zip(keys, pairs, strict=True)
                ]
                found = self._add_join(grouped, "left", on, global_aggregate.columns)
                return result.substitute_columns(_coalesce_counts(global_aggregate, found))
        inner, _, predicates = self._decorrelate_by_domain(global_aggregate)
        return result.substitute_columns(self._add_join(inner, "left", predicates, global_aggregate.columns))

    def _add_join(
        self, inner: PlanNode, kind: str, predicates: list[Expression], required_columns: Substitutions
    ) -> Substitutions:
        """Join under new ids, since the same subquery may be joined twice."""
        keys = {
            id: column for id, column in inner.columns.items() if any(id in c.references for c in predicates)
        }
        renamed = {
            id: self.id_generator.create_column_for(column)
            for id, column in (keys | required_columns).items()
        }
        inner = Project(
            (inner,), {renamed[id].id: column for id, column in (keys | required_columns).items()}
        )
        self.plan = Join(
            (self.plan, inner), kind, tuple(predicate.substitute_columns(renamed) for predicate in predicates)
        )
        return {id: renamed[id] for id in required_columns}

    def _get_correlated_columns(self, node: PlanNode) -> frozenset[str]:
        return get_outer_references(node).intersection(self.plan.schema)

    def _pull_up_predicates(self, node: PlanNode) -> tuple[PlanNode, Substitutions, list[Expression]] | None:
        """Return the uncorrelated subplan, substitutions for `node`'s columns, and correlated predicates."""
        if not self._get_correlated_columns(node):
            return node, {}, []
        if not isinstance(node, (Filter, Project)) or not (child := self._pull_up_predicates(node.input)):
            return None
        inner, substitutions, pulled_predicates = child
        if isinstance(node, Project):
            return (
                inner,
                {id: expression.substitute_columns(substitutions) for id, expression in node.outputs.items()},
                pulled_predicates,
            )
        predicates = [predicate.substitute_columns(substitutions) for predicate in node.predicates]
        local_predicates = [
            predicate for predicate in predicates if predicate.references.isdisjoint(self.plan.schema)
        ]
        return (
            add_filter(inner, local_predicates),
            substitutions,
            pulled_predicates + [predicate for predicate in predicates if predicate not in local_predicates],
        )

    def _decorrelate_by_domain(self, node: PlanNode) -> tuple[PlanNode, Substitutions, list[Expression]]:
        outer = {
            id: column for id, column in self.plan.columns.items() if id in self._get_correlated_columns(node)
        }
        inner, copies = self._push_down_domain(node, outer)
        return inner, {}, _make_null_safe_equalities(outer, copies)

    def _build_domain(self, outer: Substitutions) -> tuple[PlanNode, Substitutions]:
        copies = {id: self.id_generator.create_column_for(column) for id, column in outer.items()}
        return Aggregate((self.plan,), {copies[id].id: outer[id] for id in outer}, {}), dict(copies)

    def _push_down_domain(self, node: PlanNode, outer: Substitutions) -> tuple[PlanNode, Substitutions]:
        """Return the rows of `node` for every value of `outer`, and the columns that hold that value."""
        if get_outer_references(node).isdisjoint(outer):
            values, copies = self._build_domain(outer)
            return Join((node, values), "inner", ()), copies
        child, copies = self._push_down_domain(node.input, outer)
        domain_by_id = _index_by_id(copies.values())

        def substitute_copies(expressions: Mapping[str, Expression]) -> Substitutions:
            return {id: expression.substitute_columns(copies) for id, expression in expressions.items()}

        match node:
            case Filter():
                return add_filter(
                    child, (predicate.substitute_columns(copies) for predicate in node.predicates)
                ), copies
            case Project():
                return Project((child,), substitute_copies(node.outputs) | domain_by_id), copies
            case Sort() | Window():
                return node.replace_inputs(
                    child, partition_keys=(*node.partition_keys, *copies.values())
                ), copies
            case Repeat():
                return node.replace_inputs(child), copies
            case Aggregate():
                grouped = node.replace_inputs(
                    child,
                    keys=substitute_copies(node.keys) | domain_by_id,
                    aggregates=substitute_copies(node.aggregates),
                )
                if node.keys:
                    return grouped, copies
                values, domain_columns = self._build_domain(outer)
                joined = Join(
                    (values, grouped), "left", tuple(_make_null_safe_equalities(domain_columns, copies))
                )
                outputs = _coalesce_counts(node, node.columns) | _index_by_id(domain_columns.values())
                return Project((joined,), outputs), domain_columns
        other, others = self._push_down_domain(node.inputs[1], outer)
        renamed = dict(zip(domain_by_id, others.values(), strict=True))
        if isinstance(node, Union):
            return Union((child, Project((other,), node.columns | renamed))), copies
        assert isinstance(node, Join)
        predicates = [
            *(predicate.substitute_columns(copies) for predicate in node.predicates),
            *_make_null_safe_equalities(copies, others),
        ]
        joined = node.replace_inputs(child, other, predicates=tuple(predicates))
        if node.kind != "full":
            return joined, copies
        merged = {
            id: calls.bind_same_type_call("coalesce", domain_by_id[id], column)
            for id, column in renamed.items()
        }
        return Project((joined,), node.columns | merged), copies


def _make_null_safe_equalities(first: Substitutions, other: Substitutions) -> list[Expression]:
    return [make_predicate(NULL_SAFE_EQUAL, first[id], other[id]) for id in first]


def _index_by_id(columns: Iterable[Expression]) -> Substitutions:
    return {column.id: column for column in columns if isinstance(column, Column)}


def _coalesce_counts(global_aggregate: Aggregate, columns: Substitutions) -> Substitutions:
    """Replace a NULL count with 0: a left join returns NULL for an outer row that has no group."""
    return {
        id: calls.bind_same_type_call("coalesce", columns[id], Literal(INT, 0))
        if aggregate.name == "count"
        else columns[id]
        for id, aggregate in global_aggregate.aggregates.items()
    }
