"""Reject ordering by a text column whose text order misleads, such as '10' < '9' or 'high' < 'low'."""

from collections.abc import Iterable, Mapping

from mrlab.sql.datatypes import TEXT
from mrlab.sql.errors import QueryError
from mrlab.sql.expressions import AggregateCall, Column, Expression, is_call
from mrlab.sql.plans import Aggregate, PlanNode, Project, Sort, Window
from mrlab.sql.sources.diagnostics import TypeDiagnostic

ORDERING_FUNCTIONS = ("<", "<=", ">", ">=", "greatest", "least")
TEXT_PRESERVING_FUNCTIONS = ("CASE", "coalesce", "trim", "ltrim", "rtrim", "replace")
VALUE_WINDOW_FUNCTIONS = ("lag", "lead", "first_value", "last_value", "nth_value")


def check_text_order(node: PlanNode, diagnostics: dict[str, TypeDiagnostic]) -> None:
    """Raise QueryError if `node` orders by a column whose id is in `diagnostics`.

    Columns derived from such a column are added to `diagnostics`.
    """
    for input in node.inputs:
        check_text_order(input, diagnostics)
    ordered = [key.column for key in node.keys] if isinstance(node, (Sort, Window)) else []
    for subexpression in (part for expression in node.expressions for part in expression.walk()):
        if is_call(subexpression, *ORDERING_FUNCTIONS) or (
            isinstance(subexpression, AggregateCall) and subexpression.name in ("min", "max")
        ):
            ordered += subexpression.arguments
    if column := _find_diagnosed_column(ordered, diagnostics):
        diagnostic = diagnostics[column.id]
        hint = f"{diagnostic.hint} To order it as text, write concat(column)."
        raise QueryError(diagnostic.order_warning, hint, column.span)
    outputs = node.outputs if isinstance(node, Project) else node.keys if isinstance(node, Aggregate) else {}
    if isinstance(node, Window):
        outputs = {id: function.call for id, function in node.functions.items()}
    diagnostics |= {
        id: diagnostics[source_column.id]
        for id, expression in outputs.items()
        if (source_column := _find_diagnosed_column([expression], diagnostics))
    }


def _find_diagnosed_column(
    expressions: Iterable[Expression], diagnostics: Mapping[str, TypeDiagnostic]
) -> Column | None:
    for expression in expressions:
        if isinstance(expression, Column) and expression.id in diagnostics:
            return expression
        preserves_values = is_call(expression, *VALUE_WINDOW_FUNCTIONS) or (
            expression.type == TEXT and is_call(expression, *TEXT_PRESERVING_FUNCTIONS)
        )
        if preserves_values and (source_column := _find_diagnosed_column(expression.arguments, diagnostics)):
            return source_column
    return None
