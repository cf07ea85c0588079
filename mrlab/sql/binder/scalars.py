"""Bind sqlglot's expression nodes to typed expressions."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from decimal import Decimal

from sqlglot import exp

from mrlab.sql import datatypes as t
from mrlab.sql.binder import calls, sqlglot_names, windows
from mrlab.sql.binder.interfaces import QueryBinder
from mrlab.sql.binder.scopes import Scope
from mrlab.sql.binder.subqueries import Subquery
from mrlab.sql.binder.syntax import (
    SyntaxNode,
    attach_error_span,
    get_span,
    make_unsupported_error,
    validate_arguments,
)
from mrlab.sql.errors import QueryError, format_suggestion
from mrlab.sql.expressions import (
    NULL_SAFE_EQUAL,
    PYTHON_UDF,
    TRUE,
    Call,
    Column,
    Expression,
    Literal,
    make_predicate,
)
from mrlab.sql.kernels.functions import DATE_PARTS, FUNCTIONS, MICROSECONDS, MONTHS
from mrlab.storage.formats.columns import normalize_name


@dataclass(frozen=True)
class ScalarBinder:
    query_binder: QueryBinder
    scope: Scope
    clause: str = ""  # the name of the clause, if aggregates are not allowed in it
    aliases: Mapping[str, SyntaxNode] = field(default_factory=dict)  # the SELECT list's aliases
    grouping_columns: frozenset[str] | None = None  # set in HAVING, outside aggregates
    windows: Mapping[str, SyntaxNode] | None = None  # the named windows; None where OVER is not allowed

    def bind_expression(self, node: SyntaxNode) -> Expression:
        """Return the typed expression for `node`. Raises QueryError for an invalid name or type."""
        with attach_error_span(node):
            try:
                return self._bind_node(node)
            except QueryError as error:
                diagnostics = self.query_binder.catalog.diagnostics
                if known := [diagnostics[id] for id in error.mistyped_columns if id in diagnostics]:
                    raise QueryError(error.message, known[0].hint) from None
                raise

    def bind_predicate(self, node: SyntaxNode, clause: str) -> Expression:
        """Return `node` as a predicate of `clause`. Raises QueryError if it is not BOOLEAN."""
        with attach_error_span(node):
            return calls.coerce_argument(self.bind_expression(node), "b", clause)

    def _bind_node(self, node: SyntaxNode) -> Expression:
        kind, bind_expression = type(node), self.bind_expression
        match node:
            case exp.Paren():
                return bind_expression(node.this)
            case exp.Column() if not node.is_star:
                return self._bind_column(node)
            case exp.Literal() | exp.Null() | exp.Boolean():
                return _bind_literal(node)
            case exp.And():
                return calls.bind_function("AND", *map(bind_expression, node.flatten(unnest=False)))
            case exp.Or():
                return calls.bind_or(*map(bind_expression, node.flatten(unnest=False)))
            case _ if kind in sqlglot_names.COMPARISONS:
                return self._bind_comparison(sqlglot_names.COMPARISONS[kind], node)
            case exp.Is() | exp.NullSafeEQ() | exp.NullSafeNEQ():
                left, right = bind_expression(node.this), bind_expression(node.expression)
                equality = (
                    make_predicate("IS NULL", left)
                    if right.type == t.NULL
                    else calls.bind_same_type_call(NULL_SAFE_EQUAL, left, right)
                )
                return _negate_if(equality, kind is exp.NullSafeNEQ or node.args.get("negate"))
            case exp.Between():
                validate_arguments(node, "this", "low", "high")
                value, low, high = (bind_expression(node.args[part]) for part in ("this", "low", "high"))
                return make_predicate(
                    "AND",
                    calls.bind_same_type_call(">=", value, low),
                    calls.bind_same_type_call("<=", value, high),
                )
            case exp.In():
                validate_arguments(node, "this", "expressions", "query")
                if query := node.args.get("query"):
                    return self._bind_subquery("any", query, "=", bind_expression(node.this))
                if not node.expressions:
                    raise QueryError("There is a syntax error: IN needs at least one value.")
                return calls.bind_in(bind_expression(node.this), list(map(bind_expression, node.expressions)))
            case exp.Exists():
                return self._bind_subquery("exists", node.this)
            case exp.Query():
                return self._bind_subquery("value", node)
            case exp.Like() | exp.ILike() | exp.Escape():
                like, escape = (node.this, [node.expression]) if kind is exp.Escape else (node, [])
                validate_arguments(like, "this", "expression", "negate")
                call = _bind_builtin(
                    like.key.upper(), list(map(bind_expression, [like.this, like.expression, *escape]))
                )
                return _negate_if(call, like.args.get("negate"))
            case exp.Add() | exp.Sub() if exp.Interval in map(type, (node.this, node.expression)):
                return self._bind_interval_operator(node)
            case _ if kind in sqlglot_names.ARITHMETIC:
                return calls.bind_arithmetic(
                    sqlglot_names.ARITHMETIC[kind],
                    bind_expression(node.this),
                    bind_expression(node.expression),
                )
            case exp.Cast():
                validate_arguments(node, "this", "to", "safe")
                target, digits = sqlglot_names.resolve_type(node.args["to"])
                return calls.bind_cast(
                    bind_expression(node.this), target, "TRY_" * (kind is exp.TryCast) + "CAST", digits
                )
            case exp.Case():
                return self._bind_case(node)
            case exp.Window():
                return self._bind_window(node)
            case _ if kind in sqlglot_names.WINDOW_FUNCTIONS:
                raise QueryError("A window function needs OVER.", "Add OVER (PARTITION BY ... ORDER BY ...).")
            case _ if kind is exp.Filter or kind in sqlglot_names.AGGREGATES:
                return self.bind_aggregate(node)
        return self._bind_function(node)

    def _bind_window(self, node: SyntaxNode) -> Expression:
        if self.windows is None or self.clause:
            hint = "To filter by one, use QUALIFY. Otherwise compute it in a subquery, and use its name here."
            raise QueryError("A window function can be used only in SELECT, QUALIFY and ORDER BY.", hint)
        return windows.bind_window(node, self.windows, replace(self, windows=None))

    def _bind_column(self, node: SyntaxNode) -> Expression:
        validate_arguments(node, "this", "table")
        alias = normalize_name(node.name)
        if not node.table and alias in self.aliases and not self._is_column_reference(node.name):
            other_aliases = {name: aliased for name, aliased in self.aliases.items() if name != alias}
            return replace(self, aliases=other_aliases, grouping_columns=None).bind_expression(
                self.aliases[alias]
            )
        try:
            target = self.scope.resolve_column(node.name, node.table).expression
        except QueryError as error:
            if node.this.args.get("quoted") and error.code == "unknown-column":
                error.hint += " Double quotes make a name; text goes in single quotes."
            raise
        return replace(target, span=get_span(node)) if isinstance(target, Column) else target

    def _is_column_reference(self, name: str) -> bool:
        """A column shadows an alias of the same `name`, except an ungrouped column in HAVING."""
        if self.grouping_columns is None:
            return self.scope.resolve_locally(name) is not None
        bindings = [
            binding
            for binding in self.scope.get_visible_bindings()
            if normalize_name(binding.column) == normalize_name(name)
        ]
        return any(binding.expression.references & self.grouping_columns for binding in bindings)

    def _bind_comparison(self, name: str, node: SyntaxNode) -> Expression:
        value, right = self.bind_expression(node.this), node.expression
        if isinstance(right, exp.Any):
            return self._bind_subquery("any", right.this, name, value)
        if isinstance(right, exp.All):  # x > ALL (q) is NOT (x <= ANY (q)).
            return make_predicate(
                "NOT", self._bind_subquery("any", right.this, sqlglot_names.NEGATED_COMPARISONS[name], value)
            )
        return calls.bind_same_type_call(name, value, self.bind_expression(right))

    def _bind_subquery(
        self, kind: str, node: SyntaxNode, comparison: str = "", *values: Expression
    ) -> Expression:
        result = self.query_binder.bind_query(node, self.scope)
        if kind != "exists" and len(result.columns) != 1:
            raise QueryError(
                f"This subquery must return one column, not {len(result.columns)}.", span=get_span(node)
            )
        inner: Expression = result.columns[0]
        if values:
            value, inner = calls.unify_types([*values, inner], "comparing with a subquery")
            values = (value,)
        type = inner.type if kind == "value" else t.BOOL
        return Subquery(type, kind, result.plan, inner, comparison, get_span(node), arguments=values)

    def _bind_case(self, node: SyntaxNode) -> Expression:
        branches = [
            (self.bind_expression(branch.this), self.bind_expression(branch.args["true"]))
            for branch in node.args["ifs"]
        ]
        if node.this:
            branches = [
                (calls.bind_same_type_call("=", self.bind_expression(node.this), when), then)
                for when, then in branches
            ]
        return calls.bind_case(
            branches, self.bind_expression(node.args["default"]) if node.args.get("default") else None
        )

    def _bind_interval_operator(self, node: SyntaxNode) -> Expression:
        timestamp, interval = node.this, node.expression
        if isinstance(timestamp, exp.Interval) and isinstance(node, exp.Add):
            timestamp, interval = interval, timestamp
        return self.bind_interval_arithmetic(
            self.bind_expression(timestamp), interval, is_addition=isinstance(node, exp.Add)
        )

    def bind_interval_arithmetic(
        self, timestamp: Expression, interval: SyntaxNode, is_addition: bool
    ) -> Expression:
        """Return `timestamp` plus `interval` if `is_addition`, or else minus it.

        Raises QueryError unless the interval is an integer number of a supported unit.
        """
        if not isinstance(interval, exp.Interval) or not interval.unit:
            raise make_unsupported_error(
                interval.parent, "This interval", "Write it as in  day + INTERVAL 3 MONTH."
            )
        amount = self.bind_expression(interval.this)
        if isinstance(amount, Literal) and not str(amount.value).lstrip("+-").isdigit():
            raise make_unsupported_error(interval, "A non-integer interval")
        amount = calls.coerce_argument(amount, "i", "INTERVAL")
        amount = amount if is_addition else calls.bind_function("negate", amount)
        return calls.bind_function(
            "add_time", timestamp, amount, _bind_time_unit(interval.unit, MONTHS | MICROSECONDS)
        )

    def bind_aggregate(self, node: SyntaxNode, in_window: bool = False) -> Expression:
        """Return the aggregate call `node`. Raises QueryError where aggregates are not allowed.

        If `in_window` is true, the call is evaluated after GROUP BY, so it may contain another aggregate.
        """
        inner = self if in_window else replace(self, clause="another aggregate", grouping_columns=None)
        condition = None
        if isinstance(node, exp.Filter):
            node, condition = node.this, inner.bind_predicate(node.expression.this, "FILTER")
        if type(node) not in sqlglot_names.AGGREGATES:
            raise make_unsupported_error(node)
        validate_arguments(node, "this", "big_int")
        name, argument = sqlglot_names.AGGREGATES[type(node)], node.this
        if distinct := isinstance(argument, exp.Distinct):
            validate_arguments(argument, "expressions")
            if len(argument.expressions) != 1:
                raise make_unsupported_error(node)
            argument = argument.expressions[0]
        is_count_star = name == "count" and not distinct and (not argument or isinstance(argument, exp.Star))
        value = None if is_count_star else inner.bind_expression(argument)
        local_columns = {
            id
            for binding in self.scope.bindings
            if isinstance(binding.target, Expression)
            for id in binding.target.references
        }
        if value and value.references and not in_window and not value.references & local_columns:
            hint = "Compute it in a WITH or in a subquery in FROM, and use its name here."
            raise make_unsupported_error(node, "An aggregate of only the outer query's columns", hint)
        if self.clause:
            hint = "To filter groups, use HAVING." if self.clause == "WHERE" else "Compute it in a subquery."
            raise QueryError(f"An aggregate cannot be used in {self.clause}.", hint)
        return calls.bind_aggregate(
            name, calls.bind_case([(condition, value or TRUE)]) if condition else value, distinct
        )

    def _bind_function(self, node: SyntaxNode) -> Expression:
        kind, bind_expression = type(node), self.bind_expression
        if kind in sqlglot_names.FUNCTIONS:
            name, *parts = sqlglot_names.FUNCTIONS[kind].split()
            validate_arguments(node, *parts, *sqlglot_names.DIALECT_FLAGS)
            argument_nodes = [node.args.get(part) or [] for part in parts]
            values = [
                bind_expression(argument)
                for part in argument_nodes
                for argument in (part if isinstance(part, list) else [part])
            ]
            return _bind_builtin(name, values)
        match node:
            case exp.Trim():
                validate_arguments(node, "this", "expression", "position")
                name = {"LEADING": "ltrim", "TRAILING": "rtrim"}.get(node.args.get("position") or "", "trim")
                return calls.bind_function(
                    name, *map(bind_expression, filter(None, [node.this, node.expression]))
                )
            case exp.Extract():
                return calls.bind_function(
                    "date_part", bind_expression(node.expression), _bind_time_unit(node.this, DATE_PARTS)
                )
            case exp.Anonymous() if node.name.lower() == "date_part" and len(node.expressions) == 2:
                part, timestamp = node.expressions
                return calls.bind_function(
                    "date_part", bind_expression(timestamp), _bind_time_unit(part, DATE_PARTS)
                )
            case _ if kind in sqlglot_names.DATE_PARTS:
                return calls.bind_function(
                    "date_part", bind_expression(node.this), Literal(t.TEXT, sqlglot_names.DATE_PARTS[kind])
                )
            case exp.TimestampTrunc() | exp.DateTrunc() | exp.DateDiff():
                validate_arguments(node, "this", "expression", "unit", *sqlglot_names.DIALECT_FLAGS)
                timestamps = [
                    bind_expression(argument) for argument in (node.expression, node.this) if argument
                ]
                unit = _bind_time_unit(node.args.get("unit") or node, MONTHS | MICROSECONDS)
                return calls.bind_function(
                    "date_diff" if kind is exp.DateDiff else "date_trunc", *timestamps, unit
                )
            case exp.Anonymous():
                return self._bind_python_udf(node)
            case exp.GroupConcat():
                raise make_unsupported_error(node, "String aggregation (string_agg, group_concat, listagg)")
            case exp.Func() if "start" in node.meta:  # sqlglot might print another of the function's names
                raise make_unsupported_error(node, "This function")
        raise make_unsupported_error(node)

    def _bind_python_udf(self, node: SyntaxNode) -> Expression:
        functions = self.query_binder.catalog.functions
        if (function := functions.get(name := node.name.lower())) is None:
            suggestion = format_suggestion(
                name, [*functions, *FUNCTIONS, "coalesce", *sqlglot_names.AGGREGATES.values()], "functions"
            )
            hint = f"To call your own, pass functions={{{name!r}: function}}."
            raise QueryError(
                f"There is no function {node.name!r}.", f"{suggestion} {hint}" if "?" in suggestion else hint
            )
        function.validate_argument_count(name, len(node.expressions))
        return Call(
            function.return_type,
            PYTHON_UDF,
            (name,),
            arguments=tuple(map(self.bind_expression, node.expressions)),
        )


def _bind_builtin(name: str, values: list[Expression]) -> Expression:
    match name:
        case "coalesce" | "greatest" | "least":
            return calls.bind_same_type_call(name, *values)
        case "if":
            return calls.bind_case([(values[0], values[1])], *values[2:])
        case "nullif":
            return calls.bind_case(
                [(calls.bind_same_type_call("=", *values), Literal(t.NULL, None))], values[0]
            )
        case "||" | "concat":
            values = [calls.bind_cast(value, t.TEXT) for value in values]
        case "substring" | "LIKE" | "ILIKE" if not all(isinstance(value, Literal) for value in values[1:]):
            name += "_by_row"
    return calls.bind_function(name, *values)


def _bind_literal(node: SyntaxNode) -> Expression:
    if not isinstance(node, exp.Literal):
        return Literal(t.NULL, None) if isinstance(node, exp.Null) else Literal(t.BOOL, node.this)
    if node.is_string:
        return Literal(t.TEXT, node.this)
    if "e" in node.this.lower() or len(node.this) > t.MAX_PRECISION:
        return calls.bind_cast(Literal(t.TEXT, node.this), t.FLOAT)
    if "." not in node.this and int(node.this) < 2**63:
        return Literal(t.INT, int(node.this))
    return Literal(t.make_decimal_type(len(node.this.partition(".")[2])), Decimal(node.this))


def _negate_if(condition: Expression, is_negated: object) -> Expression:
    return make_predicate("NOT", condition) if is_negated else condition


def _bind_time_unit(node: SyntaxNode, known: Mapping[str, object]) -> Expression:
    unit = node.name.lower().removesuffix("s")
    unit = {"dayofweek": "dow", "dayofyear": "doy"}.get(unit, unit)
    if unit not in known:
        raise make_unsupported_error(node, f"The unit {node.name!r}", format_suggestion(unit, known, "units"))
    return Literal(t.TEXT, unit)
