"""A fluent query builder. Each method adds a clause to the SQL text, so its plans are those of the SQL."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from sqlglot import exp

from mrlab.errors import UsageError
from mrlab.sql import query
from mrlab.sql.results import QueryRun
from mrlab.validation import validate_choice, validate_integer

CLAUSES = ("FROM", "WHERE", "GROUP BY", "SELECT", "ORDER BY", "LIMIT")  # in logical evaluation order
JOINS = ("inner", "left", "right", "full", "semi", "anti", "cross")


def table(source: Any, name: str = "t") -> Table:
    """Return a query builder over `source`, which is any table that `sql.run` accepts, aliased `name`.

    >>> sales = table({"shop": ["north", "south", "north"], "amount": [3, 4, 5]}, "sales")
    >>> totals = sales.where("amount > 3").group_by("shop").aggregate(total="sum(amount)")
    >>> totals.order_by("total").run().output
    [('south', 4), ('north', 5)]
    """
    return Table({name: source}, name, {"FROM": _quote_identifier(name)})


@dataclass(frozen=True, repr=False, eq=False)
class Table:
    """An immutable query builder that takes expressions as SQL text.

    No data is read until `run` or `plan`. A method raises UsageError for an invalid argument.
    """

    tables: Mapping[str, Any]
    name: str
    clauses: Mapping[str, str] = field(default_factory=dict)

    @property
    def sql(self) -> str:
        clauses = {"SELECT": "*"} | dict(self.clauses)
        order = ["SELECT", *(clause for clause in CLAUSES if clause != "SELECT")]
        return "\n".join(f"{clause} {clauses[clause]}" for clause in order if clauses.get(clause))

    def __repr__(self) -> str:
        return self.sql

    def where(self, condition: str) -> Table:
        """Return the rows that satisfy `condition`."""
        if list(self.clauses)[-1] == "WHERE":
            return self._set_clause(
                "WHERE", f"({self.clauses['WHERE']}) AND ({_format_expressions([condition])})"
            )
        return self._append_clause("WHERE", _format_expressions([condition]))

    def select(self, *columns: str, **named: str) -> Table:
        """Return the projection onto `columns` and `named`, whose keywords are the aliases."""
        return self._append_clause("SELECT", _format_expressions(columns, named))

    def distinct(self) -> Table:
        """Return the rows without duplicates."""
        return self._append_clause("SELECT", "DISTINCT *")

    def group_by(self, *keys: str) -> GroupedTable:
        """Return the rows grouped by `keys`, ready for `aggregate`."""
        return GroupedTable(self._append_clause("GROUP BY", _format_expressions(keys)), keys)

    def aggregate(self, *columns: str, **named: str) -> Table:
        """Return one row with the aggregates in `columns` and `named`."""
        return self._append_clause("GROUP BY", "").select(*columns, **named)

    def order_by(self, *keys: str) -> Table:
        """Return the rows sorted by `keys`."""
        return self._append_clause("ORDER BY", _format_expressions(keys))

    def limit(self, count: int) -> Table:
        """Return the first `count` rows."""
        return self._append_clause("LIMIT", str(validate_integer("limit", count, 0)))

    def alias(self, name: str) -> Table:
        """Return the same rows under the alias `name`, as a self-join requires."""
        return Table(self.tables, name, {"FROM": f"({self.sql}) AS {_quote_identifier(name)}"})

    def join(
        self, other: Table, on: str | None = None, *, using: Sequence[str] = (), how: str = "inner"
    ) -> Table:
        """Return the join of type `how` with `other`, on the predicate `on` or the columns in `using`."""
        validate_choice("how", how, JOINS)
        tables, using_columns = self._merge_tables(other), [using] if isinstance(using, str) else using
        if (on is not None) + bool(using_columns) != (how != "cross"):
            raise UsageError(
                'A join takes either on="a.x = b.y" or using="x", and a cross join takes neither.'
            )
        condition = (
            f" USING ({', '.join(map(_quote_identifier, using_columns))})"
            if using_columns
            else f" ON {on}" * (on is not None)
        )
        left = self if list(self.clauses) == ["FROM"] else self.alias(self.name)
        right = other if other.clauses == {"FROM": _quote_identifier(other.name)} else other.alias(other.name)
        joined = f"{left.clauses['FROM']}\n{how.upper()} JOIN {right.clauses['FROM']}{condition}"
        return Table(tables, self.name, {"FROM": joined})

    def union(self, other: Table, *, all: bool = False) -> Table:
        """Return the UNION with `other`, or the UNION ALL if `all` is true."""
        return self._apply_set_operation("UNION", other, all)

    def intersect(self, other: Table, *, all: bool = False) -> Table:
        """Return the INTERSECT with `other`, or the INTERSECT ALL if `all` is true."""
        return self._apply_set_operation("INTERSECT", other, all)

    def except_(self, other: Table, *, all: bool = False) -> Table:
        """Return the EXCEPT with `other`, or the EXCEPT ALL if `all` is true."""
        return self._apply_set_operation("EXCEPT", other, all)

    def run(self, engine: str = "dataflow", **options: Any) -> QueryRun:
        """Run the query on `engine` and return its Run. `options` are those of `sql.run`."""
        return query.run(self.sql, self.tables, engine, **options)

    def plan(self, engine: str = "dataflow", **options: Any) -> Any:
        """Return the query's plan for `engine`. `options` are those of `sql.plan`."""
        return query.plan(self.sql, self.tables, engine, **options)

    def _append_clause(self, clause: str, text: str) -> Table:
        """Add `clause`, first nesting the query if SQL would evaluate it before an existing clause."""
        is_later_clause = CLAUSES.index(list(self.clauses)[-1]) < CLAUSES.index(clause)
        return (self if is_later_clause else self.alias(self.name))._set_clause(clause, text)

    def _set_clause(self, clause: str, text: str) -> Table:
        return replace(self, clauses={**self.clauses, clause: text})

    def _apply_set_operation(self, operation: str, other: Table, all: bool) -> Table:
        tables = self._merge_tables(other)
        combined_sql = (
            f"(({self.sql}) {operation}{' ALL' * all} ({other.sql})) AS {_quote_identifier(self.name)}"
        )
        return Table(tables, self.name, {"FROM": combined_sql})

    def _merge_tables(self, other: Table) -> dict[str, Any]:
        if not isinstance(other, Table):
            raise UsageError(f"other must be a sql.table(source, name), not a {type(other).__name__}.")
        for name, source in other.tables.items():
            if self.tables.get(name, source) is not source:
                raise UsageError(f"Two different tables are named {name!r}. Use sql.table(source, name).")
        return {**self.tables, **other.tables}


@dataclass(frozen=True)
class GroupedTable:
    table: Table
    keys: Sequence[str]

    def aggregate(self, *columns: str, **named: str) -> Table:
        """Return one row per group: its keys, then the aggregates in `columns` and `named`."""
        return self.table.select(*self.keys, *columns, **named)


def _quote_identifier(name: str) -> str:
    return exp.to_identifier(name, quoted=True).sql()


def _format_expressions(columns: Sequence[str], named: Mapping[str, str] | None = None) -> str:
    named = named or {}
    if not (columns or named) or not all(
        isinstance(expression, str) for expression in [*columns, *named.values()]
    ):
        raise UsageError('This method takes expressions as SQL text, such as "amount > 3" or "sum(amount)".')
    return ", ".join([*columns, *(f"{text} AS {_quote_identifier(name)}" for name, text in named.items())])
