"""Bind a query's clauses in order: FROM, WHERE, GROUP BY, HAVING, windows, SELECT, ORDER BY and LIMIT."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

from sqlglot import exp

from mrlab.sql.binder import set_operations
from mrlab.sql.binder.interfaces import BoundQuery, Relation
from mrlab.sql.binder.relations import RelationBinder
from mrlab.sql.binder.scalars import ScalarBinder
from mrlab.sql.binder.scopes import ColumnBinding, Scope
from mrlab.sql.binder.subqueries import Subquery, SubqueryUnnester, get_outer_references
from mrlab.sql.binder.syntax import (
    DIALECT,
    SyntaxNode,
    attach_error_span,
    get_span,
    make_unsupported_error,
    parse_query,
    validate_arguments,
)
from mrlab.sql.binder.text_order import check_text_order
from mrlab.sql.binder.windows import find_windows, make_sort_key, plan_windows
from mrlab.sql.datatypes import INT
from mrlab.sql.errors import QueryError
from mrlab.sql.expressions import AggregateCall, Column, Expression, Literal, split_predicate
from mrlab.sql.plans import Aggregate, ColumnIdGenerator, PlanNode, Project, Sort, SortKey, Values
from mrlab.sql.sources.catalog import Catalog
from mrlab.storage.formats.columns import normalize_name

CLAUSES = ("where", "group", "having", "windows", "qualify", "distinct")
COMMON_CLAUSES = ("with_", "order", "limit", "offset")  # clauses that any kind of query may have
MAX_SELECT_COUNT = 500
type SelectItem = tuple[str, Expression]  # an output column's name and expression


def build_logical_plan(query: str, catalog: Catalog) -> BoundQuery:
    """Return the unoptimised plan of `query` over `catalog`. Raises QueryError, with its position."""
    try:
        result = StatementBinder(catalog).bind_query(parse_query(query, catalog.functions), None)
        check_text_order(
            result.plan,
            {id: diagnostic for id, diagnostic in catalog.diagnostics.items() if diagnostic.order_warning},
        )
        return result
    except QueryError as error:
        raise error.attach_query(query) from None


@dataclass(frozen=True)
class StatementBinder:
    catalog: Catalog
    id_generator: ColumnIdGenerator = field(default_factory=ColumnIdGenerator)
    common_tables: Mapping[str, tuple[SyntaxNode, StatementBinder, Scope | None]] = field(
        default_factory=dict
    )
    bound_nodes: list[SyntaxNode] = field(default_factory=list)

    def bind_query(self, node: SyntaxNode, outer: Scope | None) -> BoundQuery:
        """Return the plan of the query `node`, which may reference columns of the scope `outer`."""
        with attach_error_span(node):
            self.bound_nodes.append(node)
            if len(self.bound_nodes) > MAX_SELECT_COUNT:
                raise QueryError(f"The query has over {MAX_SELECT_COUNT} SELECTs after inlining WITH.")
            query_binder = self._bind_with(node.args.get("with_"), outer)
            if isinstance(node, exp.Select):
                return query_binder._bind_select(node, outer)
            if isinstance(node, exp.SetOperation):
                validate_arguments(node, "this", "expression", "distinct", *COMMON_CLAUSES)
                relation = set_operations.bind_set_operations(
                    node, lambda operand: query_binder.bind_query(operand, outer).relation, self.id_generator
                )
            elif isinstance(node, exp.Subquery):
                validate_arguments(node, "this", *COMMON_CLAUSES)
                inner = query_binder.bind_query(node.this, outer)
                if not any(map(node.args.get, COMMON_CLAUSES[1:])):
                    return inner
                relation = inner.relation
            elif isinstance(node, exp.Values):
                validate_arguments(node, "expressions", *COMMON_CLAUSES)
                relation = RelationBinder(query_binder, outer).bind_values(node)
            else:
                raise make_unsupported_error(
                    node, hint="mrlab runs queries, which begin with SELECT or WITH."
                )
            items = [(name.column, name.expression) for name in relation.bindings]
            order = _bind_order_by(
                node, items, ScalarBinder(query_binder, Scope(relation.bindings, outer), "this ORDER BY")
            )
            return query_binder._plan_output(node, relation.plan, items, order)

    def _bind_with(self, clause: SyntaxNode, outer: Scope | None) -> StatementBinder:
        query_binder = self
        if clause:
            validate_arguments(clause, "expressions")
            for index, cte in enumerate(clause.expressions):
                validate_arguments(cte, "this", "alias")
                if normalize_name(cte.alias) in (
                    normalize_name(earlier.alias) for earlier in clause.expressions[:index]
                ):
                    raise QueryError(f"WITH defines {cte.alias!r} twice.", span=get_span(cte))
                # Validate even an unused CTE.
                replace(query_binder, bound_nodes=list(self.bound_nodes)).bind_query(cte.this, outer)
                tables = {**query_binder.common_tables, normalize_name(cte.alias): (cte, query_binder, outer)}
                query_binder = replace(query_binder, common_tables=tables)
        return query_binder

    def _bind_select(self, node: SyntaxNode, outer: Scope | None) -> BoundQuery:
        validate_arguments(node, "expressions", "from_", "joins", *CLAUSES, *COMMON_CLAUSES)
        source = Relation(Values((), 1, {}), [])
        if first := node.args.get("from_"):
            source = RelationBinder(self, outer).bind_from(first.this, node.args.get("joins") or [])
        aliases = {
            normalize_name(item.alias): item.this for item in node.expressions if isinstance(item, exp.Alias)
        }
        scalar_binder, plan = ScalarBinder(self, Scope(source.bindings, outer), aliases=aliases), source.plan
        if where := node.args.get("where"):
            condition = replace(scalar_binder, clause="WHERE").bind_predicate(where.this, "WHERE")
            plan = SubqueryUnnester(plan, self.id_generator).unnest_predicates(split_predicate(condition))
        window_binder = replace(scalar_binder, windows=_get_named_windows(node))
        items = [item for syntax in node.expressions for item in _bind_select_items(syntax, window_binder)]
        if not items:
            raise QueryError("There is a syntax error: SELECT names no columns.")
        order = _bind_order_by(node, items, window_binder)
        qualify = [window_binder.bind_predicate(c.this, "QUALIFY") for c in [node.args.get("qualify")] if c]
        keys, having = _bind_group_keys(node, items, scalar_binder), []
        if clause := node.args.get("having"):
            grouped = frozenset().union(*(key.references for key in keys))
            having.append(
                replace(scalar_binder, grouping_columns=grouped).bind_predicate(clause.this, "HAVING")
            )
        # Each operator creates new columns, so `rewrites` maps each original expression to its current form.
        rewrites = {
            e: e for e in [*(expression for _, expression in items), *(key.column for key in order), *qualify]
        }
        if node.args.get("group") or having or any(map(_find_aggregates, rewrites)):
            plan, rewrites = self._plan_aggregate(plan, keys, [*rewrites, *having])
            plan = SubqueryUnnester(plan, self.id_generator).unnest_predicates(
                part for predicate in having for part in split_predicate(rewrites[predicate])
            )
        if any(map(find_windows, rewrites)):
            plan, rewritten = plan_windows(plan, list(rewrites.values()), self.id_generator)
            rewrites = {original: rewritten[expression] for original, expression in rewrites.items()}
        elif qualify:
            message = "QUALIFY filters by a window function, and this query has none."
            raise QueryError(message, "Use WHERE or HAVING.", get_span(node.args["qualify"]))
        plan = SubqueryUnnester(plan, self.id_generator).unnest_predicates(
            part for predicate in qualify for part in split_predicate(rewrites[predicate])
        )
        items = [(name, rewrites[expression]) for name, expression in items]
        order = [key._replace(column=rewrites[key.column]) for key in order]
        return self._plan_output(node, plan, items, order)

    def _plan_aggregate(
        self, plan: PlanNode, keys: list[Expression], rewrites: list[Expression]
    ) -> tuple[PlanNode, dict[Expression, Expression]]:
        """Return the aggregate, and each expression in `rewrites` mapped to its form above the aggregate."""
        aggregates = [aggregate for expression in rewrites for aggregate in _find_aggregates(expression)]
        output_columns = {
            e: e if isinstance(e, Column) else self.id_generator.create_column_for(e)
            for e in [*keys, *aggregates]
        }
        unnester = SubqueryUnnester(plan, self.id_generator)
        computed = [
            {output_columns[value].id: unnester.unnest_expression(value) for value in group}
            for group in (keys, aggregates)
        ]
        aggregate = Aggregate((unnester.plan,), *computed)  # type: ignore[arg-type]
        rewritten = {expression: expression.rewrite_tree(output_columns.get) for expression in rewrites}
        for subexpression in (part for expression in rewritten.values() for part in expression.walk()):
            if isinstance(subexpression, (Column, Subquery)):
                used = (
                    subexpression.references
                    if isinstance(subexpression, Column)
                    else get_outer_references(subexpression.plan)
                )
                if ungrouped := sorted((used & plan.schema.keys()) - aggregate.schema.keys()):
                    name = plan.columns[ungrouped[0]]
                    raise QueryError(
                        f"{name} is neither a GROUP BY key nor inside an aggregate.",
                        f"Add it to GROUP BY, or use an aggregate such as min({name}).",
                        subexpression.span,
                    )
        return aggregate, rewritten

    def _plan_output(
        self, node: SyntaxNode, plan: PlanNode, items: list[SelectItem], order: list[SortKey]
    ) -> BoundQuery:
        """Add the projection, DISTINCT, ORDER BY and LIMIT to `plan`."""
        unnester = SubqueryUnnester(plan, self.id_generator)
        columns = [self.id_generator.create_column(name, expression.type) for name, expression in items]
        output_columns = {expression: column for column, (_, expression) in zip(columns, items, strict=True)}
        sort_columns = {
            key.column: self.id_generator.create_column_for(key.column)
            for key in order
            if key.column not in output_columns
        }
        outputs = {
            column.id: unnester.unnest_expression(expression)
            for column, (_, expression) in zip(columns, items, strict=True)
        }
        outputs |= {
            column.id: unnester.unnest_expression(expression) for expression, column in sort_columns.items()
        }
        plan = Project((unnester.plan,), outputs)
        if not isinstance(node, exp.SetOperation) and (distinct := node.args.get("distinct")):
            validate_arguments(distinct)
            if not all(
                expression.rewrite_tree(output_columns.get).references <= {c.id for c in columns}
                for expression in sort_columns
            ):
                message = "With DISTINCT, ORDER BY may use only what is selected."
                raise QueryError(message, span=get_span(node.args["order"]))
            plan = Aggregate((plan,), plan.columns, {})
        limit, offset = (self._bind_row_count(node.args.get(clause)) for clause in ("limit", "offset"))
        if order or limit is not None or offset:
            keys = tuple(key._replace(column=(output_columns | sort_columns)[key.column]) for key in order)
            plan = Sort((plan,), keys, limit, offset or 0)
        if sort_columns:
            plan = Project((plan,), {column.id: column for column in columns})
        return BoundQuery(plan, [name for name, _ in items], columns)

    def _bind_row_count(self, clause: SyntaxNode) -> int | None:
        if not clause:
            return None
        validate_arguments(clause, "expression", "count", "direction", "limit_options")
        if options := clause.args.get("limit_options"):
            validate_arguments(options, "rows")
        node = clause.expression or clause.args.get("count")
        count = ScalarBinder(self, Scope(), "LIMIT").bind_expression(node) if node else Literal(INT, 1)
        if not isinstance(count, Literal) or count.type != INT or (count.value or 0) < 0:
            raise QueryError("LIMIT and OFFSET take a non-negative integer constant.", span=get_span(clause))
        return count.value  # type: ignore[no-any-return]


def _find_aggregates(expression: Expression) -> list[Expression]:
    return [subexpression for subexpression in expression.walk() if isinstance(subexpression, AggregateCall)]


def _get_named_windows(node: SyntaxNode) -> dict[str, SyntaxNode]:
    definitions: dict[str, SyntaxNode] = {}
    for definition in node.args.get("windows") or []:
        if definitions.setdefault(normalize_name(definition.name), definition) is not definition:
            raise QueryError(f"WINDOW defines {definition.name!r} twice.", span=get_span(definition))
    return definitions


def _bind_select_items(node: SyntaxNode, scalar_binder: ScalarBinder) -> list[SelectItem]:
    star = node.this if isinstance(node, exp.Column) else node
    if not isinstance(star, exp.Star):
        value = node.this if isinstance(node, exp.Alias) else node
        name = node.alias or (
            node.name
            if isinstance(node, exp.Column)
            else node.sql(DIALECT, comments=False, normalize_functions="lower")
        )
        return [(name, scalar_binder.bind_expression(value))]
    with attach_error_span(node):
        validate_arguments(star, "except_")
        table, scope = "" if star is node else node.table, scalar_binder.scope
        if not (names := scope.get_visible_bindings(table)):
            hint = "It needs a table in FROM. An empty list has no columns: write {'name': []} instead."
            raise (
                scope.make_unknown_table_error(table) if table else QueryError("* matches no columns.", hint)
            )
        excluded_bindings = [
            Scope(names).resolve_column(excluded.name, excluded.table or table)
            for excluded in star.args.get("except_") or []
        ]
        return [(name.column, name.expression) for name in names if name not in excluded_bindings]


def _resolve_ordinal(node: SyntaxNode, items: Sequence[SelectItem]) -> Expression | None:
    """Resolve a column ordinal in GROUP BY or ORDER BY, where 2 means the second of `items`."""
    if not isinstance(node, exp.Literal):
        return None
    if not node.is_int or not 1 <= int(node.this) <= len(items):
        message = f"A constant here must be the number of a column, from 1 to {len(items)}."
        raise QueryError(message, span=get_span(node))
    return items[int(node.this) - 1][1]


def _bind_group_keys(
    node: SyntaxNode, items: Sequence[SelectItem], scalar_binder: ScalarBinder
) -> list[Expression]:
    if not (group := node.args.get("group")):
        return []
    validate_arguments(group, "expressions", "all")
    if group.args.get("all"):
        return [
            expression
            for _, expression in items
            if expression.references and not _find_aggregates(expression) and not find_windows(expression)
        ]
    keys = [
        _resolve_ordinal(e, items) or replace(scalar_binder, clause="GROUP BY").bind_expression(e)
        for e in group.expressions
    ]
    if any(map(_find_aggregates, keys)) or any(map(find_windows, keys)):
        raise QueryError(
            "An aggregate or a window function cannot be used in GROUP BY.", span=get_span(group)
        )
    return keys


def _bind_order_by(
    node: SyntaxNode, items: Sequence[SelectItem], scalar_binder: ScalarBinder
) -> list[SortKey]:
    if not (order := node.args.get("order")):
        return []
    validate_arguments(order, "expressions")
    keys, selected = [], Scope([ColumnBinding("", *item) for item in dict.fromkeys(items)])
    for sort_item in order.expressions:
        with attach_error_span(sort_item):
            term = sort_item.this
            is_unqualified = isinstance(sort_item.this, exp.Column) and not sort_item.this.table
            if isinstance(term, exp.Var) and term.name.upper() == "ALL":
                values = [value for _, value in items]
            elif is_unqualified and (name := selected.resolve_locally(term.name)):
                values = [name.expression]
            else:
                values = [_resolve_ordinal(term, items) or scalar_binder.bind_expression(term)]
            keys += [make_sort_key(sort_item, value) for value in values]
    return keys
