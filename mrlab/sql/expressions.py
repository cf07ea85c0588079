"""Bound expressions: their column references are resolved and their types are known."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from datetime import date
from functools import cached_property
from typing import Any

from mrlab.sql.datatypes import BOOL, DataType, get_type_name
from mrlab.sql.errors import Span

COMPARISONS = ("=", "<>", "<", "<=", ">", ">=")
NULL_SAFE_EQUAL = "IS NOT DISTINCT FROM"  # like =, but true for two NULLs
PYTHON_UDF = "python"
PRECEDENCE = {"OR": 1, "AND": 2, **dict.fromkeys([*COMPARISONS, NULL_SAFE_EQUAL, "LIKE", "ILIKE"], 3)}
PRECEDENCE |= {"||": 4, "+": 5, "-": 5, "*": 6, "/": 6, "//": 6, "%": 6}


@dataclass(frozen=True)
class Expression:
    type: DataType
    arguments: tuple[Expression, ...] = field(default=(), kw_only=True)

    def walk(self) -> Iterator[Expression]:
        """Yield this expression and its subexpressions in pre-order."""
        yield self
        for argument in self.arguments:
            yield from argument.walk()

    @cached_property
    def references(self) -> frozenset[str]:
        """The ids of the columns that this expression reads."""
        return frozenset(
            subexpression.id for subexpression in self.walk() if isinstance(subexpression, Column)
        )

    @property
    def has_python_udf(self) -> bool:
        return any(is_call(subexpression, PYTHON_UDF) for subexpression in self.walk())

    def rewrite_tree(self, rule: Callable[[Expression], Expression | None]) -> Expression:
        """Return a copy rewritten top-down: where `rule` returns an expression, it replaces the subtree."""
        if (replacement := rule(self)) is not None:
            return replacement
        arguments = tuple(argument.rewrite_tree(rule) for argument in self.arguments)
        return replace(self, arguments=arguments) if arguments else self

    def substitute_columns(self, substitutions: Mapping[str, Expression]) -> Expression:
        """Return a copy in which each column whose id is in `substitutions` is replaced."""
        return self.rewrite_tree(
            lambda node: substitutions.get(node.id) if isinstance(node, Column) else None
        )


@dataclass(frozen=True)
class Column(Expression):
    id: str  # a label, "#" and a number that is unique in the query
    span: Span | None = field(default=None, compare=False)

    def __str__(self) -> str:
        return get_column_label(self.id)


@dataclass(frozen=True)
class Literal(Expression):
    value: Any

    def __str__(self) -> str:
        return format_literal(self.value)


@dataclass(frozen=True)
class Call(Expression):
    name: str
    options: tuple[Any, ...] = ()  # constant arguments, such as a LIKE pattern

    def __str__(self) -> str:
        precedence = PRECEDENCE.get(self.name, 3)
        operands = [
            f"({argument})"
            if isinstance(argument, Call) and PRECEDENCE.get(argument.name, 9) < precedence + (i > 0)
            else str(argument)
            for i, argument in enumerate(self.arguments)
        ]
        options = list(map(format_literal, self.options))
        match self.name:
            case "CAST" | "TRY_CAST":
                return f"{self.name}({self.arguments[0]} AS {get_type_name(self.type)})"
            case "IN":
                return f"{operands[0]} IN ({', '.join(options[:8])}{', …' * (len(options) > 8)})"
            case "IS NULL":
                return f"{operands[0]} IS NULL"
            case "NOT":
                return f"NOT {operands[0]}"
            case "CASE":
                whens = (f"WHEN {a} THEN {b}" for a, b in zip(operands[::2], operands[1::2], strict=False))
                return f"CASE {' '.join(whens)} ELSE {operands[-1]} END"
            case name if name in PRECEDENCE:
                return f" {name} ".join([*operands, *options])
        name, options = (self.options[0], []) if self.name == PYTHON_UDF else (self.name, options)
        return f"{name}({', '.join([*map(str, self.arguments), *options])})"


@dataclass(frozen=True)
class AggregateCall(Expression):
    """A call of an aggregate function, which computes one value per group."""

    name: str
    distinct: bool = False

    def __str__(self) -> str:
        argument_text = "DISTINCT " * self.distinct + (str(self.arguments[0]) if self.arguments else "*")
        return f"{self.name}({argument_text})"


TRUE = Literal(BOOL, True)


def get_column_label(id: str) -> str:
    """Return the column `id` without its unique suffix."""
    return id.rpartition("#")[0]


def format_literal(value: Any) -> str:
    """Return `value` as a SQL literal.

    >>> format_literal("it's"), format_literal(None), format_literal(date(2024, 1, 31))
    ("'it''s'", 'NULL', "'2024-01-31'")
    """
    if isinstance(value, (str, date)):
        return "'" + str(value).replace("'", "''") + "'"
    return "NULL" if value is None else str(value).upper()


def is_call(expression: Expression, *names: str) -> bool:
    """Return whether `expression` calls one of the functions in `names`."""
    return isinstance(expression, Call) and expression.name in names


def make_predicate(name: str, *arguments: Expression) -> Expression:
    """Return a BOOLEAN call of `name` on `arguments`, whose types the caller has checked."""
    return Call(BOOL, name, arguments=arguments)


def split_predicate(expression: Expression, connective: str = "AND") -> list[Expression]:
    """Return the operands of `expression` under `connective`: its conjuncts or its disjuncts."""
    if not is_call(expression, connective):
        return [expression]
    return [part for argument in expression.arguments for part in split_predicate(argument, connective)]


def combine_predicates(predicates: Iterable[Expression], connective: str = "AND") -> Expression:
    """Return `predicates` joined by `connective`, or TRUE if there are none."""
    operands = list(predicates) or [TRUE]
    return make_predicate(connective, *operands) if len(operands) > 1 else operands[0]
