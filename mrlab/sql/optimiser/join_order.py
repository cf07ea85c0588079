"""Join reordering. Inner joins return the same rows in any order, at very different costs."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import combinations

from mrlab.sql.expressions import Expression
from mrlab.sql.optimiser.estimates import Estimator
from mrlab.sql.plans import Join, PlanNode, get_table_aliases


def order_joins(node: PlanNode, estimator: Estimator) -> PlanNode:
    """Return `node` with each tree of inner joins reordered by the row counts from `estimator`."""
    if not _is_inner_join(node):
        node = node.replace_inputs(*(order_joins(child, estimator) for child in node.inputs))
        return (
            _push_down_semi_join(node, estimator) if isinstance(node, Join) and node.kind == "semi" else node
        )
    inputs = [order_joins(child, estimator) for child in _iter_join_inputs(node)]
    return order_joins_greedily(inputs, list(_iter_join_predicates(node)), estimator)


def order_joins_greedily(
    inputs: list[PlanNode], predicates: list[Expression], estimator: Estimator
) -> PlanNode:
    """Return a join tree over `inputs` and `predicates`.

    Repeatedly join the pair for which `estimator` predicts the fewest rows, preferring pairs that have an
    equi-join key.
    """
    while len(inputs) > 1:
        candidates = [_make_inner_join(pair, predicates) for pair in combinations(inputs, 2)]
        keyed = [join for join in candidates if join.keys] or candidates
        best, *alternatives = sorted(keyed, key=estimator.estimate_row_count)
        inputs = [input for input in inputs if input not in best.inputs]
        predicates = [predicate for predicate in predicates if predicate not in best.predicates]
        inputs.insert(0, replace(best, reason=_explain_choice(best, alternatives, estimator)))
    return inputs[0]


def _make_inner_join(pair: Sequence[PlanNode], predicates: list[Expression]) -> Join:
    columns = pair[0].schema.keys() | pair[1].schema.keys()
    return Join(
        tuple(pair), "inner", tuple(predicate for predicate in predicates if predicate.references <= columns)
    )


def _explain_choice(best: Join, alternatives: list[Join], estimator: Estimator) -> str:
    if not alternatives:
        return ""
    runner_up = " with ".join(
        "+".join(get_table_aliases(side)) or "values" for side in alternatives[0].inputs
    )
    best_row_count = estimator.estimate_row_count(best)
    runner_up_row_count = estimator.estimate_row_count(alternatives[0])
    return (
        f"Joined now, as it gives about {best_row_count:,.0f} rows "
        f"and {runner_up} would give {runner_up_row_count:,.0f}."
    )


def _is_inner_join(node: PlanNode) -> bool:
    return isinstance(node, Join) and node.kind == "inner"


def _iter_join_inputs(node: PlanNode) -> Iterator[PlanNode]:
    for input in node.inputs:
        yield from _iter_join_inputs(input) if _is_inner_join(input) else [input]


def _iter_join_predicates(node: PlanNode) -> Iterator[Expression]:
    if _is_inner_join(node):
        yield from node.expressions
        for input in node.inputs:
            yield from _iter_join_predicates(input)


def _push_down_semi_join(semi: Join, estimator: Estimator) -> PlanNode:
    """Move a selective semi join, such as `key IN (subquery)`, below the inner joins, like a filter."""
    left, right = semi.inputs
    if _is_inner_join(left):
        inputs = list(_iter_join_inputs(left))
        for index, input in enumerate(inputs):
            is_applicable = semi.references <= input.schema.keys() | right.schema.keys()
            pushed_join = semi.replace_inputs(
                input, right, reason="Done before the other joins, since it drops most rows."
            )
            if is_applicable and estimator.estimate_row_count(pushed_join) < min(
                estimator.estimate_row_count(input) / 2, estimator.estimate_row_count(left)
            ):
                inputs[index] = pushed_join
                return order_joins_greedily(inputs, list(_iter_join_predicates(left)), estimator)
    return semi
