"""Predicate pushdown. A row that is filtered out early is never joined, shuffled or aggregated."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

from mrlab.sql.expressions import (
    COMPARISONS,
    TRUE,
    Call,
    Column,
    Expression,
    combine_predicates,
    is_call,
    split_predicate,
)
from mrlab.sql.plans import (
    Aggregate,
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

NULL_PROPAGATING = (*COMPARISONS, "+", "-", "*", "/", "CAST", "LIKE", "IN", "NOT")


def push_filters(
    node: PlanNode, predicates: Sequence[Expression] = (), crossed_operator: str = ""
) -> PlanNode:
    """Return `node` with `predicates` and its own filters pushed as far down as possible.

    `crossed_operator` names the last operator that `predicates` moved below, for the plan view.
    """
    pushable: list[Expression] = []
    match node:
        case Filter():
            node_predicates = [
                part for predicate in node.predicates for part in split_predicate(predicate) if part != TRUE
            ]
            return push_filters(
                node.input, [*node_predicates, *predicates], crossed_operator if predicates else ""
            )
        case Join():
            return _push_through_join(node, predicates, crossed_operator)
        case Project() | Aggregate():
            substitutions = node.outputs if isinstance(node, Project) else node.keys
            pushable = [predicate for predicate in predicates if _can_substitute(predicate, substitutions)]
            rewritten = [predicate.substitute_columns(substitutions) for predicate in pushable]
            node = node.replace_inputs(
                push_filters(
                    node.input, rewritten, "GROUP BY" if isinstance(node, Aggregate) else crossed_operator
                )
            )
        case Window():  # Only predicates on partition keys are safe: any other would change the frames.
            keys = {key.id: key for key in node.partition_keys if isinstance(key, Column)}
            pushable = [predicate for predicate in predicates if _can_substitute(predicate, keys)]
            node = node.replace_inputs(push_filters(node.input, pushable, "a window"))
        case Sort() | Union() | Repeat():
            pushable = [] if isinstance(node, Sort) and node.is_limited else list(predicates)
            node = node.replace_inputs(
                *(push_filters(child, pushable, crossed_operator) for child in node.inputs)
            )
    remaining = [predicate for predicate in predicates if predicate not in pushable]
    return add_filter(
        node,
        remaining,
        crossed_operator and f"Moved below {crossed_operator}, so that the rows it drops never get there.",
    )


def _can_substitute(predicate: Expression, substitutions: Mapping[str, Expression]) -> bool:
    """Return whether `predicate` can be rewritten with `substitutions`.

    A Python function is never duplicated, because it may be expensive or non-deterministic.
    """
    is_substitutable = all(
        id in substitutions and not substitutions[id].has_python_udf for id in predicate.references
    )
    return is_substitutable and bool(predicate.references)


def _push_through_join(join: Join, predicates: Sequence[Expression], crossed_operator: str) -> PlanNode:
    left, right = (child.schema.keys() for child in join.inputs)
    kind, reason = join.kind, join.reason
    if kind == "left" and any(
        not _get_null_propagating_columns(predicate).isdisjoint(right) for predicate in predicates
    ):
        kind, reason = "inner", "Written as an outer join, but a filter drops every row that it would add."
    on = [part for predicate in join.predicates for part in split_predicate(predicate) if part != TRUE]
    upper_predicates = list(predicates)
    if kind == "inner":
        on, upper_predicates = on + upper_predicates, []
    left_predicates, right_predicates = [], []
    if kind != "full":
        # A left join emits the left rows that fail ON, so its ON predicates cannot move to the left input.
        left_predicates = [
            predicate
            for predicate in (on if kind in ("inner", "semi") else []) + upper_predicates
            if predicate.references <= left
        ]
        right_predicates = [
            predicate
            for predicate in on
            if predicate.references <= right and predicate not in left_predicates
        ]
        on = [
            predicate
            for predicate in on
            if predicate not in right_predicates
            and not (kind in ("inner", "semi") and predicate in left_predicates)
        ]
    if kind == "inner":
        left_predicates += _derive_implied_predicates(on, set(left))
        right_predicates += _derive_implied_predicates(on, set(right))
    sides = (
        push_filters(side, side_predicates, "a join")
        for side, side_predicates in zip(join.inputs, (left_predicates, right_predicates), strict=True)
    )
    joined = join.replace_inputs(*sides, kind=kind, predicates=tuple(dict.fromkeys(on)), reason=reason)
    return add_filter(
        joined, [predicate for predicate in upper_predicates if predicate not in left_predicates]
    )


def _get_null_propagating_columns(expression: Expression) -> frozenset[str]:
    """Return the ids of the columns in which a NULL makes `expression` NULL."""
    if isinstance(expression, Call) and expression.name in NULL_PROPAGATING:
        return frozenset().union(*map(_get_null_propagating_columns, expression.arguments))
    return expression.references if isinstance(expression, Column) else frozenset()


def _derive_implied_predicates(predicates: Sequence[Expression], side: set[str]) -> Iterator[Expression]:
    """Yield implied predicates on `side`: (a = 1 AND b = 2) OR (a = 3 AND b = 4) gives a = 1 OR a = 3."""
    for predicate in predicates:
        if is_call(predicate, "OR") and not predicate.has_python_udf:
            branches = [
                [e for e in split_predicate(b) if e.references and e.references <= side]
                for b in split_predicate(predicate, "OR")
            ]
            if all(branches):
                yield combine_predicates(map(combine_predicates, branches), "OR")


def find_join_keys(node: PlanNode) -> PlanNode:
    """Return `node` with the equalities in its filters turned into join keys.

    This applies even without pushdown, so that `FROM a, b WHERE a.x = b.x` is never a filtered cross product.
    """
    node = node.replace_inputs(*map(find_join_keys, node.inputs))
    if not isinstance(node, Filter):
        return node
    child, remaining = node.input, list[Expression]()
    for predicate in node.predicates:
        keyed_join = _add_join_key(child, predicate)
        child, remaining = keyed_join or child, remaining + [predicate] * (keyed_join is None)
    return add_filter(child, remaining)


def _add_join_key(node: PlanNode, predicate: Expression) -> PlanNode | None:
    if not isinstance(node, Join) or node.kind != "inner":
        return None
    if node.to_join_key(predicate):
        return replace(node, predicates=(*node.predicates, predicate))
    left, right = (_add_join_key(side, predicate) for side in node.inputs)
    return node.replace_inputs(left or node.inputs[0], right or node.inputs[1]) if left or right else None
