"""The interfaces through which the binders call one another, and the results that they return.

SQL's grammar is recursive: a query contains expressions and tables, which may contain queries.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Protocol

from mrlab.sql.binder.scopes import ColumnBinding, Scope
from mrlab.sql.binder.syntax import SyntaxNode
from mrlab.sql.expressions import Column, Expression
from mrlab.sql.plans import ColumnIdGenerator, PlanNode
from mrlab.sql.sources.catalog import Catalog


@dataclass(frozen=True)
class Relation:
    plan: PlanNode
    bindings: Sequence[ColumnBinding]


@dataclass(frozen=True)
class BoundQuery:
    plan: PlanNode
    names: list[str]
    columns: list[Column]

    @property
    def relation(self) -> Relation:
        return Relation(
            self.plan, [ColumnBinding("", *pair) for pair in zip(self.names, self.columns, strict=True)]
        )


class QueryBinder(Protocol):
    """Plans a nested query, given the common table expressions that are in scope."""

    @property
    def catalog(self) -> Catalog: ...

    @property
    def id_generator(self) -> ColumnIdGenerator: ...

    @property
    def common_tables(self) -> Mapping[str, tuple[SyntaxNode, QueryBinder, Scope | None]]: ...

    def bind_query(self, node: SyntaxNode, outer: Scope | None) -> BoundQuery:
        """Return the plan of the query `node`, which may reference columns of the scope `outer`."""


class ExpressionBinder(Protocol):
    """Binds the expressions inside a window function and its frame."""

    def bind_expression(self, node: SyntaxNode) -> Expression:
        """Return the typed expression for `node`."""

    def bind_interval_arithmetic(
        self, timestamp: Expression, interval: SyntaxNode, is_addition: bool
    ) -> Expression:
        """Return `timestamp` plus `interval` if `is_addition`, or else minus it."""

    def bind_aggregate(self, node: SyntaxNode, in_window: bool = False) -> Expression:
        """Return the aggregate call `node`. `in_window` is true if it has an OVER clause."""
