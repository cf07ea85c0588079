"""Bind the FROM clause: tables, subqueries, VALUES and joins."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from sqlglot import exp

from mrlab.sql.binder import calls
from mrlab.sql.binder.interfaces import QueryBinder, Relation
from mrlab.sql.binder.scalars import ScalarBinder
from mrlab.sql.binder.scopes import ColumnBinding, Scope
from mrlab.sql.binder.subqueries import Subquery, SubqueryUnnester, get_outer_references, has_subquery
from mrlab.sql.binder.syntax import (
    SyntaxNode,
    attach_error_span,
    get_span,
    make_unsupported_error,
    validate_arguments,
)
from mrlab.sql.errors import QueryError, UnusableColumn, format_suggestion
from mrlab.sql.expressions import Column, Expression, Literal, split_predicate
from mrlab.sql.plans import Join, PlanNode, Scan, Values
from mrlab.storage.formats.columns import normalize_name


@dataclass(frozen=True)
class RelationBinder:
    query_binder: QueryBinder
    outer: Scope | None

    def bind_from(self, first: SyntaxNode, joins: Sequence[SyntaxNode]) -> Relation:
        """Return the relation for the table `first` and its `joins`. Raises QueryError for an invalid join.

        A comma has lower precedence than JOIN, which matters for right and full joins.
        """
        relations = [self.bind_relation(first)]
        for join in joins:
            with attach_error_span(join):
                validate_arguments(join, "this", "on", "using", "side", "kind", "method")
                right = self.bind_relation(join.this)
                tables = {
                    normalize_name(name.table) for relation in relations for name in relation.bindings
                } - {""}
                if repeated := [
                    name.table for name in right.bindings if normalize_name(name.table) in tables
                ]:
                    hint = "Give each its own name with AS."
                    raise QueryError(f"The name {repeated[0]!r} is ambiguous: FROM has it twice.", hint)
                if list(join.args) == ["this"]:
                    relations.append(right)
                elif join.side in ("RIGHT", "FULL") or not join.args.get("on"):
                    relations[-1] = self._bind_join(relations[-1], right, join)
                else:
                    relations = [self._bind_join(_make_cross_product(relations), right, join)]
        return _make_cross_product(relations)

    def bind_relation(self, node: SyntaxNode) -> Relation:
        """Return the relation for the table, subquery or VALUES `node`. Raises QueryError for others."""
        with attach_error_span(node):
            if isinstance(node, exp.Table) and isinstance(node.this, exp.Identifier):
                validate_arguments(node, "this", "alias", "joins")
                return _apply_alias(self._bind_table(node), node.alias or node.name, node)
            if isinstance(node, exp.Values):
                validate_arguments(node, "expressions", "alias")
                return _apply_alias(self.bind_values(node), node.alias, node)
            if not isinstance(node, exp.Subquery):
                raise make_unsupported_error(
                    node, hint="FROM takes the names in tables={...}, subqueries and VALUES."
                )
            validate_arguments(node, "this", "alias", "joins")
            inner = node.this
            if isinstance(inner, exp.Table) or (isinstance(inner, exp.Subquery) and inner.args.get("joins")):
                relation = self.bind_from(inner, inner.args.get("joins") or [])
                return _apply_alias(relation, node.alias, node) if node.alias else relation
            return _apply_alias(self.query_binder.bind_query(inner, self.outer).relation, node.alias, node)

    def bind_values(self, node: SyntaxNode) -> Relation:
        """Return the relation for the VALUES `node`. Raises QueryError for ragged or non-constant rows."""
        scalar_binder = ScalarBinder(self.query_binder, Scope(), "VALUES")
        rows = [list(map(scalar_binder.bind_expression, row.expressions)) for row in node.expressions]
        if len(set(map(len, rows))) > 1 or not rows[0]:
            raise QueryError("The rows of VALUES must all have the same number of values.")
        values = {}
        for index, column in enumerate(zip(*rows, strict=True)):
            constants = [value for value in calls.unify_types(column, "VALUES") if isinstance(value, Literal)]
            if len(constants) < len(rows):
                raise make_unsupported_error(node, "VALUES with anything but constants")
            values[self.query_binder.id_generator.create_column(f"col{index}", constants[0].type)] = [
                c.value for c in constants
            ]
        return Relation(
            Values((), len(rows), values), [ColumnBinding("", str(column), column) for column in values]
        )

    def _bind_table(self, node: SyntaxNode) -> Relation:
        catalog, common_tables = self.query_binder.catalog, self.query_binder.common_tables
        if normalize_name(node.name) in common_tables:
            definition, query_binder, outer = common_tables[normalize_name(node.name)]
            return _apply_alias(
                query_binder.bind_query(definition.this, outer).relation, node.name, definition
            )
        if (table := catalog.resolve_table_name(node.name)) is None:
            hint = format_suggestion(node.name, [*catalog.tables, *common_tables], "tables")
            if not catalog.tables:
                hint = f"A query does not see your variables. Pass tables={{{node.name!r}: ...}}."
            raise QueryError(f"There is no table {node.name!r}.", hint, get_span(node.this))
        source, prefix = catalog.get_source(table), f"{node.alias}." if node.alias else ""
        fields = {
            name: self.query_binder.id_generator.create_column(prefix + name, type)
            for name, type in source.schema.items()
        }
        catalog.diagnostics |= {
            fields[name].id: source.diagnostics[name] for name in source.diagnostics.keys() & fields
        }
        substitutions: dict[str, Column | UnusableColumn] = {**fields, **source.unusable}
        scan = Scan((), table, node.alias or table, fields, len(fields))
        return Relation(scan, [ColumnBinding("", name, target) for name, target in substitutions.items()])

    def _bind_join(self, left: Relation, right: Relation, join: SyntaxNode) -> Relation:
        kind = (join.kind if join.kind in ("SEMI", "ANTI") else join.side or "inner").lower()
        if join.method not in ("", "NATURAL") or join.kind not in (
            "",
            "INNER",
            "OUTER",
            "CROSS",
            "SEMI",
            "ANTI",
        ):
            raise make_unsupported_error(join, f"{join.method or join.kind} JOIN")
        if join.side == "RIGHT" and kind != "right":
            raise make_unsupported_error(join, f"RIGHT {join.kind} JOIN")
        names, predicates = [*left.bindings, *right.bindings], []
        using_columns = [identifier.name for identifier in join.args.get("using") or []]
        if join.method:
            right_names = {normalize_name(name.column) for name in right.bindings}
            using_columns = [
                name.column
                for name in Scope(left.bindings).get_visible_bindings()
                if normalize_name(name.column) in right_names
            ]
        if on := join.args.get("on"):
            predicates = split_predicate(
                ScalarBinder(self.query_binder, Scope(names, self.outer), "ON").bind_predicate(on, "ON")
            )
        elif not using_columns and join.kind != "CROSS":
            raise QueryError("This join has no join condition.", "Add ON or USING, or write CROSS JOIN.")
        for column in using_columns:
            left_binding = Scope(left.bindings).resolve_column(column)
            right_binding = Scope(right.bindings).resolve_column(column)
            pair = left_binding.expression, right_binding.expression
            predicates.append(calls.bind_same_type_call("=", *pair))
            merged = calls.bind_same_type_call("coalesce", *pair) if kind == "full" else pair[kind == "right"]
            names.insert(names.index(left_binding), ColumnBinding("", left_binding.column, merged))
            names = [
                replace(n, requires_qualifier=True) if n is left_binding or n is right_binding else n
                for n in names
            ]
        sides = [left.plan, right.plan][:: -1 if kind == "right" else 1]
        if kind == "inner":
            plain_predicates = tuple(predicate for predicate in predicates if not has_subquery(predicate))
            unnester = SubqueryUnnester(
                Join(tuple(sides), kind, plain_predicates), self.query_binder.id_generator
            )
            return Relation(unnester.unnest_predicates(filter(has_subquery, predicates)), names)
        predicates = [self._unnest_join_predicate(predicate, sides, on) for predicate in predicates]
        plan = Join(tuple(sides), "left" if kind == "right" else kind, tuple(predicates))
        return Relation(plan, left.bindings if kind in ("semi", "anti") else names)

    def _unnest_join_predicate(
        self, condition: Expression, sides: list[PlanNode], on: SyntaxNode
    ) -> Expression:
        """Join each subquery in an outer join's ON clause to the one input that it references."""

        def unnest_subquery(subquery: Expression) -> Expression | None:
            if not isinstance(subquery, Subquery):
                return None
            references_side = [
                not (get_outer_references(subquery.plan) | subquery.references).isdisjoint(side.schema)
                for side in sides
            ]
            if all(references_side):
                raise make_unsupported_error(on, "A subquery that uses both sides of an outer join")
            unnester = SubqueryUnnester(sides[references_side[1]], self.query_binder.id_generator)
            value = unnester.unnest_expression(subquery)
            sides[references_side[1]] = unnester.plan
            return value

        return condition.rewrite_tree(unnest_subquery)


def _make_cross_product(relations: Sequence[Relation]) -> Relation:
    product = relations[0]
    for relation in relations[1:]:
        product = Relation(
            Join((product.plan, relation.plan), "inner", ()), [*product.bindings, *relation.bindings]
        )
    return product


def _apply_alias(relation: Relation, table: str, node: SyntaxNode) -> Relation:
    names, column_aliases = Scope(relation.bindings).get_visible_bindings(), node.alias_column_names
    if len(column_aliases) > len(names):
        raise QueryError(
            f"{table} has {len(names)} columns, but {len(column_aliases)} names are given for them."
        )
    columns = [*column_aliases, *(name.column for name in names[len(column_aliases) :])]
    return Relation(
        relation.plan, [ColumnBinding(table, c, n.target) for c, n in zip(columns, names, strict=True)]
    )
