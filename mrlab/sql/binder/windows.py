"""Bind window functions and their OVER clauses, and plan the Window operators."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import partial

from sqlglot import exp

from mrlab.sql import datatypes as t
from mrlab.sql.binder import calls, sqlglot_names
from mrlab.sql.binder.interfaces import ExpressionBinder
from mrlab.sql.binder.subqueries import SubqueryUnnester
from mrlab.sql.binder.syntax import SyntaxNode, make_unsupported_error, validate_arguments
from mrlab.sql.errors import QueryError, format_suggestion
from mrlab.sql.expressions import AggregateCall, Call, Column, Expression, Literal
from mrlab.sql.kernels.aggregation import is_mergeable
from mrlab.sql.plans import ColumnIdGenerator, FrameBound, PlanNode, Project, SortKey, Window, WindowFunction
from mrlab.storage.formats.columns import normalize_name

DIRECTIONS = ["PRECEDING", "", "FOLLOWING"]
MAX_FRAME_OFFSET = 2**40  # rows; larger than any partition


@dataclass(frozen=True)
class WindowExpression(Expression):
    """A window function that has no Window operator yet.

    Every expression in it is one of its `arguments`, so that GROUP BY can rewrite them. The other fields
    refer to those by placeholder, as in "#0".
    """

    function: WindowFunction
    partition_keys: tuple[Expression, ...]
    keys: tuple[SortKey, ...]

    def __str__(self) -> str:
        return str(self.function.call.substitute_columns(_index_by_placeholder(self.arguments)))


def _index_by_placeholder(arguments: Iterable[Expression]) -> dict[str, Expression]:
    return {f"#{index}": argument for index, argument in enumerate(arguments)}


def find_windows(expression: Expression) -> list[WindowExpression]:
    """Return the window functions in `expression`."""
    return [
        subexpression for subexpression in expression.walk() if isinstance(subexpression, WindowExpression)
    ]


def bind_window(
    node: SyntaxNode, named_windows: Mapping[str, SyntaxNode], inner: ExpressionBinder
) -> Expression:
    """Return the expression for the OVER `node`, which may reference `named_windows`.

    `inner` binds the subexpressions. Raises QueryError for an invalid or unsupported window.
    """
    parts = _resolve_clauses(node, named_windows)
    partition_keys = [inner.bind_expression(key) for key in parts.get("partition_by", [])]
    order = parts["order"].expressions if "order" in parts else []
    keys = [make_sort_key(sort_item, inner.bind_expression(sort_item.this)) for sort_item in order]
    spec = parts.get("spec") or exp.WindowSpec(kind="RANGE", start="UNBOUNDED", start_side="PRECEDING")
    validate_arguments(spec, "kind", "start", "start_side", "end", "end_side")
    if (kind := spec.args["kind"].upper()) == "GROUPS":
        raise make_unsupported_error(node, "A frame of GROUPS", "Use ROWS or RANGE.")
    bounds = [_bind_frame_bound(spec, side, keys, inner) for side in ("start", "end")]
    first, last = ((spec.args.get(f"{side}_side") or "").upper() for side in ("start", "end"))
    if DIRECTIONS.index(first) > DIRECTIONS.index(last):
        raise QueryError("This frame ends before it starts.", "Put the earlier bound first.")
    if kind == "RANGE" and not keys:  # Without ORDER BY, all rows are peers.
        bounds = [None, None]
    if values := [bound for bound in bounds if isinstance(bound, Expression)]:
        key, *values = calls.unify_types([keys[0].column, *values], "RANGE")
        keys = [keys[0]._replace(column=key)]
        bounds = [values.pop(0) if isinstance(bound, Expression) else bound for bound in bounds]

    def wrap_call(call: Expression) -> Expression | None:
        if not isinstance(call, (AggregateCall, Call)) or (
            is_aggregate and not isinstance(call, AggregateCall)
        ):
            return None
        arguments: list[Expression] = []

        def add_argument(argument: Expression) -> Expression:
            arguments.append(argument)
            return Column(argument.type, f"#{len(arguments) - 1}")

        function = WindowFunction(call, kind == "ROWS", *bounds)
        if isinstance(call, AggregateCall) and not function.is_unbounded and not is_mergeable(call):
            hint = "A sliding frame supports count, sum, avg, min and max, without DISTINCT."
            raise make_unsupported_error(node, f"{call} over part of a partition", hint)
        return WindowExpression(
            call.type,
            function.map_expressions(add_argument),
            tuple(map(add_argument, partition_keys)),
            tuple(key._replace(column=add_argument(key.column)) for key in keys),
            arguments=tuple(arguments),
        )

    is_aggregate = type(node.this) not in sqlglot_names.WINDOW_FUNCTIONS
    call = (
        inner.bind_aggregate(node.this, in_window=True)
        if is_aggregate
        else _bind_window_function(node.this, inner)
    )
    return call.rewrite_tree(wrap_call)


def make_sort_key(ordered: SyntaxNode, value: Expression) -> SortKey:
    """Return the sort key on `value`, with the direction and NULL order of the syntax node `ordered`."""
    validate_arguments(ordered, "this", "desc", "nulls_first")
    return SortKey(value, bool(ordered.args.get("desc")), bool(ordered.args.get("nulls_first")))


def _resolve_clauses(node: SyntaxNode, named: Mapping[str, SyntaxNode]) -> dict[str, SyntaxNode]:
    """Return the clauses of `node`, merged with those of the named window that it references."""
    validate_arguments(node, "this", "partition_by", "order", "spec", "alias", "over")
    local_clauses = {
        part: node.args[part] for part in ("partition_by", "order", "spec") if node.args.get(part)
    }
    if not node.alias:
        return local_clauses
    other_windows = {
        name: definition for name, definition in named.items() if name != normalize_name(node.alias)
    }
    if normalize_name(node.alias) not in named:
        raise QueryError(
            f"There is no window {node.alias!r}.", format_suggestion(node.alias, other_windows, "windows")
        )
    inherited = _resolve_clauses(named[normalize_name(node.alias)], other_windows)
    if local_clauses.keys() & inherited.keys():
        raise QueryError(f"A window may add clauses to {node.alias!r}, but not replace those that it has.")
    return inherited | local_clauses


def _bind_frame_bound(
    spec: SyntaxNode, side: str, keys: list[SortKey], scalar_binder: ExpressionBinder
) -> FrameBound:
    amount, direction = spec.args.get(side) or "CURRENT ROW", (spec.args.get(f"{side}_side") or "").upper()
    if isinstance(amount, str) and amount.upper() == "CURRENT ROW":
        return 0
    if not direction:
        raise QueryError("There is a syntax error: a frame bound needs PRECEDING or FOLLOWING.")
    if isinstance(amount, str):
        if (direction == "PRECEDING") != (side == "start"):
            raise QueryError(f"A frame cannot {side} at UNBOUNDED {direction}.")
        return None
    is_interval = isinstance(amount, exp.Interval)
    size = scalar_binder.bind_expression(amount.this if is_interval else amount)
    if not isinstance(size, Literal) or size.value is None or str(size.value).startswith("-"):
        raise QueryError("A frame offset must be a non-negative constant, as in 2 PRECEDING.")
    if spec.args["kind"].upper() == "ROWS":
        if size.type != t.INT or is_interval:
            raise QueryError("A ROWS offset must be an integer.", "For a difference in value, use RANGE.")
        return int(min(size.value, MAX_FRAME_OFFSET)) * (-1 if direction == "PRECEDING" else 1)
    if len(keys) != 1:
        raise QueryError("RANGE with an offset needs an ORDER BY of exactly one value.")
    is_addition = (direction == "FOLLOWING") != keys[0].descending
    if is_interval:
        return scalar_binder.bind_interval_arithmetic(keys[0].column, amount, is_addition)
    return calls.bind_arithmetic("+" if is_addition else "-", keys[0].column, size)


def _bind_window_function(node: SyntaxNode, scalar_binder: ExpressionBinder) -> Expression:
    name, *parts = sqlglot_names.WINDOW_FUNCTIONS[type(node)].split()
    validate_arguments(node, *parts)
    values = [
        scalar_binder.bind_expression(node.args[part]) if node.args.get(part) else None for part in parts
    ]
    if name in ("lag", "lead"):
        value, default = calls.unify_types(
            [argument or Literal(t.NULL, None) for argument in values[::2]], name
        )
        values = [value, values[1] or Literal(t.INT, 1), default]
    if None in values:
        raise QueryError(f"{name} needs an argument.")
    arguments = list(filter(None, values))
    if name == "ntile" and not (
        isinstance(n := arguments[0], Literal) and n.type == t.INT and (n.value or 0) > 0
    ):
        raise QueryError("ntile takes an integer constant above 0.")
    if len(arguments) > 1:
        arguments[1] = calls.coerce_argument(arguments[1], "i", name)
    type_ = arguments[0].type if arguments else t.FLOAT if name in ("percent_rank", "cume_dist") else t.INT
    return Call(type_, name, arguments=tuple(arguments))


def plan_windows(
    plan: PlanNode, expressions: list[Expression], id_generator: ColumnIdGenerator
) -> tuple[PlanNode, dict[Expression, Expression]]:
    """Return `plan` with one Window operator per distinct window, and each of `expressions` rewritten.

    `id_generator` creates the new columns.
    """
    found = dict.fromkeys(window for expression in expressions for window in find_windows(expression))
    output_columns: dict[Expression, Column] = {
        window: id_generator.create_column_for(window) for window in found
    }
    arguments = dict.fromkeys(argument for function in found for argument in function.arguments)
    # Project computed arguments and outer references once, before any shuffle.
    computed_columns = {
        e: id_generator.create_column_for(e)
        for e in arguments
        if not isinstance(e, Literal) and e not in plan.columns.values()
    }
    if computed_columns:
        unnester = SubqueryUnnester(plan, id_generator)
        computed = {
            column.id: unnester.unnest_expression(value) for value, column in computed_columns.items()
        }
        plan = Project((unnester.plan,), plan.columns | computed)
    windows: dict[tuple[tuple[Expression, ...], tuple[SortKey, ...]], dict[str, WindowFunction]] = {}
    for window in found:
        substitutions = _index_by_placeholder(
            computed_columns.get(argument, argument) for argument in window.arguments
        )
        partition_keys = tuple(value.substitute_columns(substitutions) for value in window.partition_keys)
        keys = tuple(key._replace(column=key.column.substitute_columns(substitutions)) for key in window.keys)
        function = window.function.map_expressions(
            partial(Expression.substitute_columns, substitutions=substitutions)
        )
        windows.setdefault((partition_keys, keys), {})[output_columns[window].id] = function
    for (partition_keys, keys), functions in sorted(windows.items(), key=lambda item: not item[0][0]):
        plan = Window((plan,), partition_keys, keys, functions)
    return plan, {expression: expression.rewrite_tree(output_columns.get) for expression in expressions}
