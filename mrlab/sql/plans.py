"""Query plans: immutable trees of operators, in which rows flow from the leaves to the root."""

import itertools
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, NamedTuple, Self

from mrlab.sql.datatypes import BOOL, DataType
from mrlab.sql.expressions import NULL_SAFE_EQUAL, AggregateCall, Call, Column, Expression, is_call

type Schema = dict[str, DataType]  # by column id


@dataclass(frozen=True, eq=False)
class PlanNode:
    inputs: tuple[PlanNode, ...]
    reason: str = field(default="", kw_only=True)  # set if the optimiser created or changed this node
    operator_id: int = field(default=0, kw_only=True)  # pre-order index in the physical plan

    @property
    def input(self) -> PlanNode:
        return self.inputs[0]

    @cached_property
    def schema(self) -> Schema:
        return self.input.schema

    @property
    def expressions(self) -> Iterable[Expression]:
        return ()

    @property
    def references(self) -> frozenset[str]:
        return frozenset().union(*(expression.references for expression in self.expressions))

    @property
    def columns(self) -> dict[str, Expression]:
        return {id: Column(type, id) for id, type in self.schema.items()}

    def replace_inputs(self, *inputs: PlanNode, **changes: Any) -> Self:
        """Return a copy of this operator with new `inputs` and the fields in `changes`."""
        return replace(self, inputs=inputs, **changes)

    def walk(self) -> Iterator[PlanNode]:
        """Yield this node and its descendants in pre-order."""
        yield self
        for input in self.inputs:
            yield from input.walk()


@dataclass(frozen=True, eq=False)
class Scan(PlanNode):
    table: str
    alias: str
    fields: Mapping[str, Column]  # by column name in the table
    table_column_count: int

    @cached_property
    def schema(self) -> Schema:
        return {column.id: column.type for column in self.fields.values()}


@dataclass(frozen=True, eq=False)
class Values(PlanNode):
    """Literal rows. A SELECT without FROM reads one row with no columns."""

    row_count: int
    values: Mapping[Column, list[Any]]

    @cached_property
    def schema(self) -> Schema:
        return {column.id: column.type for column in self.values}


@dataclass(frozen=True, eq=False)
class Filter(PlanNode):
    predicates: tuple[Expression, ...]
    required_columns: frozenset[str] | None = None  # the output projection; None for all columns

    @cached_property
    def schema(self) -> Schema:
        return {
            id: type
            for id, type in self.input.schema.items()
            if self.required_columns is None or id in self.required_columns
        }

    @property
    def expressions(self) -> Iterable[Expression]:
        return self.predicates


@dataclass(frozen=True, eq=False)
class Project(PlanNode):
    outputs: Mapping[str, Expression]

    @cached_property
    def schema(self) -> Schema:
        return {id: expression.type for id, expression in self.outputs.items()}

    @property
    def expressions(self) -> Iterable[Expression]:
        return self.outputs.values()


class JoinKey(NamedTuple):
    left: Expression
    right: Expression
    nulls_match: bool


@dataclass(frozen=True, eq=False)
class Join(PlanNode):
    """A hash join. The right input is the build side, and the left input is the probe side.

    inner, left, full  as in SQL; a right join is a left join with its inputs swapped
    semi, anti         the left rows that have a match, or have none
    mark               every left row, with a column that says whether it has a match
    single             a left join in which a second match is an error, for a scalar subquery
    """

    kind: str
    predicates: tuple[Expression, ...]
    mark: str = ""
    strategy: str = ""
    required_columns: frozenset[str] | None = None  # the output projection; None for all columns

    @cached_property
    def schema(self) -> Schema:
        left, right = (child.schema for child in self.inputs)
        added_columns = {"semi": {}, "anti": {}, "mark": {self.mark: BOOL}}.get(self.kind, right)
        return {
            id: type
            for id, type in (left | added_columns).items()
            if self.required_columns is None or id in self.required_columns
        }

    @property
    def expressions(self) -> Iterable[Expression]:
        return self.predicates

    @cached_property
    def keys(self) -> list[JoinKey]:
        """The equi-join keys: predicates that equate an expression of each input."""
        return [key for key in map(self.to_join_key, self.predicates) if key]

    def to_join_key(self, condition: Expression) -> JoinKey | None:
        """Return `condition` as an equi-join key, or None if it is a residual predicate."""
        if is_call(condition, "=", NULL_SAFE_EQUAL):
            left, right = (child.schema.keys() for child in self.inputs)
            for first, second in itertools.permutations(condition.arguments):
                if (
                    first.references
                    and second.references
                    and first.references <= left
                    and second.references <= right
                ):
                    return JoinKey(first, second, is_call(condition, NULL_SAFE_EQUAL))
        return None


@dataclass(frozen=True, eq=False)
class Aggregate(PlanNode):
    keys: Mapping[str, Expression]
    aggregates: Mapping[str, AggregateCall]
    phase: str = ""  # "partial" or "final" in a two-phase aggregation
    task_count: int = 1  # in the partial phase, the number of tasks that may each emit the same group

    @cached_property
    def schema(self) -> Schema:
        return {id: expression.type for id, expression in {**self.keys, **self.aggregates}.items()}

    @property
    def expressions(self) -> Iterable[Expression]:
        return [*self.keys.values(), *self.aggregates.values()]


class SortKey(NamedTuple):
    column: Expression
    descending: bool
    nulls_first: bool

    def __str__(self) -> str:
        return f"{self.column}{' DESC' * self.descending}"


@dataclass(frozen=True, eq=False)
class Sort(PlanNode):
    """ORDER BY, LIMIT and OFFSET, any of which may be absent."""

    keys: tuple[SortKey, ...]
    limit: int | None = None
    offset: int = 0
    partition_keys: tuple[Expression, ...] = ()  # a correlated subquery's limit applies per outer value
    task_count: int = 1  # the number of tasks that each apply the limit locally

    @property
    def expressions(self) -> Iterable[Expression]:
        return [*(key.column for key in self.keys), *self.partition_keys]

    @property
    def is_limited(self) -> bool:
        return self.limit is not None or self.offset > 0


# None is UNBOUNDED, an int is a row offset, and an expression is a value of the sort key.
type FrameBound = int | Expression | None


class WindowFunction(NamedTuple):
    call: Call | AggregateCall
    is_rows_frame: bool  # False for a RANGE frame, which includes the peers of its boundary rows
    start: FrameBound
    end: FrameBound

    @property
    def is_unbounded(self) -> bool:
        return self.start is None and self.end is None

    def map_expressions(self, transform: Callable[[Expression], Expression]) -> WindowFunction:
        """Return a copy with `transform` applied to the arguments and the frame bounds."""
        call = replace(self.call, arguments=tuple(map(transform, self.call.arguments)))
        bounds = (
            transform(bound) if isinstance(bound, Expression) else bound for bound in (self.start, self.end)
        )
        return WindowFunction(call, self.is_rows_frame, *bounds)


@dataclass(frozen=True, eq=False)
class Window(PlanNode):
    """Appends to each row the window functions computed over its sorted partition."""

    partition_keys: tuple[Expression, ...]
    keys: tuple[SortKey, ...]
    functions: Mapping[str, WindowFunction]

    @cached_property
    def schema(self) -> Schema:
        return self.input.schema | {id: function.call.type for id, function in self.functions.items()}

    @property
    def expressions(self) -> Iterable[Expression]:
        function_expressions = (
            part for function in self.functions.values() for part in function if isinstance(part, Expression)
        )
        return [*self.partition_keys, *(key.column for key in self.keys), *function_expressions]


@dataclass(frozen=True, eq=False)
class Union(PlanNode):
    """UNION ALL of inputs that have the same schema."""

    partition_counts: tuple[int, ...] = ()  # per input


@dataclass(frozen=True, eq=False)
class Repeat(PlanNode):
    """Emits each row `times` times, for INTERSECT and EXCEPT."""

    times: Expression

    @property
    def expressions(self) -> Iterable[Expression]:
        return [self.times]


@dataclass(frozen=True, eq=False)
class Exchange(PlanNode):
    """Redistributes rows between tasks, and is therefore a stage boundary.

    shuffle    rows are hash-partitioned by `keys`
    broadcast  every row goes to every task
    gather     every row goes to one task
    store      between two MapReduce jobs: each task's rows are stored, and one new task reads them
    load       as a shuffle, into the tables of an MPP database
    """

    kind: str
    sender_count: int
    receiver_count: int
    keys: tuple[Expression, ...] = ()


class ColumnIdGenerator:
    """Generates column ids that are unique within a query."""

    def __init__(self) -> None:
        self.counter = itertools.count()

    def create_column(self, label: str, type: DataType) -> Column:
        """Return a column of `type` whose id is `label` and a new number."""
        return Column(type, f"{label}#{next(self.counter)}")

    def create_column_for(self, expression: Expression) -> Column:
        """Return a new column to hold the value of `expression`."""
        return self.create_column(str(expression)[:60], expression.type)


def add_filter(node: PlanNode, predicates: Iterable[Expression], reason: str = "") -> PlanNode:
    """Return `node` under a Filter with `predicates` and `reason`, or `node` itself if there are none."""
    distinct = tuple(dict.fromkeys(predicates))
    return Filter((node,), distinct, reason=reason) if distinct else node


def get_table_aliases(node: PlanNode) -> list[str]:
    """Return the distinct aliases of the tables that `node` scans."""
    return list(dict.fromkeys(scan.alias for scan in node.walk() if isinstance(scan, Scan)))
