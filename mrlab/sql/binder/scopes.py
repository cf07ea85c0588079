"""Name resolution for columns. Names are case-insensitive."""

from collections.abc import Sequence
from dataclasses import dataclass

from mrlab.sql.errors import QueryError, UnusableColumn, format_suggestion
from mrlab.sql.expressions import Expression
from mrlab.storage.formats.columns import normalize_name


@dataclass(frozen=True)
class ColumnBinding:
    table: str
    column: str
    target: Expression | UnusableColumn
    requires_qualifier: bool = False  # after USING, the unqualified name is the merged column

    def __str__(self) -> str:
        return f"{self.table}.{self.column}" if self.table else self.column

    @property
    def expression(self) -> Expression:
        if isinstance(self.target, UnusableColumn):
            raise QueryError(
                f"The column {self.column!r} cannot be used: {self.target.reason}.", self.target.hint
            )
        return self.target


@dataclass(frozen=True)
class Scope:
    bindings: Sequence[ColumnBinding] = ()
    outer: Scope | None = None  # the enclosing query's scope

    def get_visible_bindings(self, table: str = "") -> list[ColumnBinding]:
        """Return the bindings of `table`, or by default those that need no qualifier."""
        return [
            n
            for n in self.bindings
            if (normalize_name(n.table) == normalize_name(table) if table else not n.requires_qualifier)
        ]

    def resolve_locally(self, column: str, table: str = "") -> ColumnBinding | None:
        """Return this scope's binding of `column` in `table`, or None. Raises QueryError if ambiguous."""
        matches = [
            binding
            for binding in self.get_visible_bindings(table)
            if normalize_name(binding.column) == normalize_name(column)
        ]
        if len({binding.table for binding in matches}) == 1:
            matches = [binding for binding in matches if binding.column == column] or matches
        if len(matches) > 1:
            choices = " or ".join(dict.fromkeys(map(str, matches)))
            hint = f"Write {choices}." if " or " in choices else "Give them different names with AS."
            raise QueryError(f"The name {column!r} is ambiguous: {len(matches)} columns have it.", hint)
        return matches[0] if matches else None

    def resolve_column(self, column: str, table: str = "") -> ColumnBinding:
        """Return the innermost binding of `column` in `table`. Raises QueryError if unknown or ambiguous."""
        scopes = self.get_scope_chain()
        for scope in scopes:
            if binding := scope.resolve_locally(column, table):
                return binding
        columns = [binding.column for scope in scopes for binding in scope.get_visible_bindings(table)]
        if table and not columns:
            raise self.make_unknown_table_error(table)
        location = f" in {table}" if table else ""
        raise QueryError(
            f"There is no column {column!r}{location}.",
            format_suggestion(column, columns, "columns"),
            code="unknown-column",
        )

    def get_scope_chain(self) -> list[Scope]:
        """Return this scope and its enclosing scopes, innermost first."""
        return [self, *(self.outer.get_scope_chain() if self.outer else [])]

    def make_unknown_table_error(self, table: str) -> QueryError:
        """Return the error for the unknown qualifier `table`."""
        tables = [
            binding.table for scope in self.get_scope_chain() for binding in scope.bindings if binding.table
        ]
        return QueryError(
            f"There is no table {table!r} in FROM.", format_suggestion(table, tables, "tables in FROM")
        )
