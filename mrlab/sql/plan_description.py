"""Describe a plan as JSON values for the trace, which is the plan view's only input."""

from collections.abc import Iterable, Mapping
from typing import Any

from mrlab.formatting import pluralize_noun
from mrlab.sql import plans as p
from mrlab.sql.expressions import Column, Expression, combine_predicates, get_column_label
from mrlab.sql.optimiser.estimates import Estimator


def describe_plan(
    node: p.PlanNode, estimator: Estimator | None = None, depth: int = 0
) -> list[dict[str, Any]]:
    """Return one entry per operator of `node`, in pre-order, starting at `depth`.

    With `estimator`, each entry also has the estimated row count and the optimiser's reason.
    """
    title, detail = _describe_node(node)
    entry: dict[str, Any] = {"depth": depth, "title": title, "detail": detail[:400]}
    if estimator:
        entry |= {"estimate": round(estimator.estimate_row_count(node)), "why": node.reason}
    return [
        entry,
        *(descendant for input in node.inputs for descendant in describe_plan(input, estimator, depth + 1)),
    ]


def _describe_node(node: p.PlanNode) -> tuple[str, str]:
    match node:
        case p.Scan():
            alias = f" AS {node.alias}" * (node.alias != node.table)
            return f"Scan {node.table}{alias}", _format_list(node.fields) or "no columns"
        case p.Values():
            return "Values", _format_list(node.values)
        case p.Filter():
            return "Filter", str(combine_predicates(node.predicates))
        case p.Project():
            return "Select", _format_projection(node.outputs)
        case p.Join():
            kind = node.kind if node.kind != "inner" else "" if node.predicates else "cross"
            title = " ".join(filter(None, [node.strategy, kind, "join"])).capitalize()
            same_name_keys = [
                c for c in node.predicates if (k := node.to_join_key(c)) and str(k.left) == str(k.right)
            ]
            other_predicates = [predicate for predicate in node.predicates if predicate not in same_name_keys]
            using = f"using {_format_list(equality.arguments[0] for equality in same_name_keys)} " * bool(
                same_name_keys
            )
            return title, (
                using + f"on {combine_predicates(other_predicates)}" * bool(other_predicates)
            ).strip()
        case p.Aggregate():
            results = (
                map(get_column_label, node.aggregates) if node.phase == "final" else node.aggregates.values()
            )
            key_text = f" by {_format_list(node.keys.values())}" * bool(node.keys)
            return f"{node.phase} aggregate".strip().capitalize(), (_format_list(results) + key_text).strip()
        case p.Sort():
            limit_clauses = [f"first {node.limit}"] * (node.limit is not None) + [
                f"after {node.offset}"
            ] * bool(node.offset)
            partition_clause = [f"for each {_format_list(node.partition_keys)}"] * bool(node.partition_keys)
            return "Sort" if node.keys else "Limit", _format_list(
                [*node.keys, *limit_clauses, *partition_clause]
            )
        case p.Window():
            partition_clause = [f"for each {_format_list(node.partition_keys)}"] * bool(node.partition_keys)
            order = [f"in order of {_format_list(node.keys)}"] * bool(node.keys)
            return "Window", _format_list(
                [*(function.call for function in node.functions.values()), *partition_clause, *order]
            )
        case p.Repeat():
            return "Repeat", f"{node.times} times"
        case p.Exchange(kind="store"):
            return "Store", f"{node.sender_count} {pluralize_noun('file', node.sender_count)}"
        case p.Exchange():
            key_text = f"by {_format_list(node.keys)}, " * bool(node.keys)
            return node.kind.capitalize(), f"{key_text}{node.sender_count} → {node.receiver_count} tasks"
    return "Union", ""


def _format_list(items: Iterable[object]) -> str:
    return ", ".join(map(str, items))


def _format_projection(outputs: Mapping[str, Expression]) -> str:
    def is_alias_redundant(id: str, expression: Expression) -> bool:
        return get_column_label(id) == str(expression) or (
            isinstance(expression, Column) and str(expression).endswith(f".{get_column_label(id)}")
        )

    return _format_list(
        expression if is_alias_redundant(id, expression) else f"{expression} AS {get_column_label(id)}"
        for id, expression in outputs.items()
    )
