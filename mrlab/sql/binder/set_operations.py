"""UNION, INTERSECT and EXCEPT. The last two count each row's occurrences in both inputs."""

from collections.abc import Callable

from sqlglot import exp

from mrlab.sql.binder import calls
from mrlab.sql.binder.interfaces import Relation
from mrlab.sql.binder.scopes import ColumnBinding
from mrlab.sql.binder.syntax import SyntaxNode, attach_error_span, validate_arguments
from mrlab.sql.datatypes import INT, NULL
from mrlab.sql.errors import QueryError
from mrlab.sql.expressions import AggregateCall, Expression, Literal
from mrlab.sql.plans import Aggregate, ColumnIdGenerator, PlanNode, Project, Repeat, Union

ZERO, ONE = Literal(INT, 0), Literal(INT, 1)


def bind_set_operations(
    node: SyntaxNode, plan: Callable[[SyntaxNode], Relation], id_generator: ColumnIdGenerator
) -> Relation:
    """Return the relation for the chain of set operations `node`.

    `plan` binds each operand, and `id_generator` creates the output columns. sqlglot parses the chain left to
    right, but INTERSECT has higher precedence in SQL. Raises QueryError if the operands' columns are
    incompatible.
    """
    chain = [node]
    while isinstance(chain[0].this, exp.SetOperation):
        chain.insert(0, chain[0].this)
        validate_arguments(chain[0], "this", "expression", "distinct")
    operands, deferred_operations = [plan(chain[0].this)], []
    for operation in chain:
        right = plan(operation.expression)
        if isinstance(operation, exp.Intersect):
            operands[-1] = _bind_set_operation(operation, operands[-1], right, id_generator)
        else:
            operands.append(right)
            deferred_operations.append(operation)
    result = operands[0]
    for operation, right in zip(deferred_operations, operands[1:], strict=True):
        result = _bind_set_operation(operation, result, right, id_generator)
    return result


def _bind_set_operation(
    operation: SyntaxNode, left: Relation, right: Relation, id_generator: ColumnIdGenerator
) -> Relation:
    keyword, distinct = operation.key.upper(), operation.args.get("distinct")
    with attach_error_span(operation.expression):
        if len(left.bindings) != len(right.bindings):
            raise QueryError(
                f"The sides of {keyword} have {len(left.bindings)} and {len(right.bindings)} columns."
            )
        pairs = [
            calls.unify_types([left_binding.expression, right_binding.expression], keyword, if_all_null=NULL)
            for left_binding, right_binding in zip(left.bindings, right.bindings, strict=True)
        ]
    columns = [
        id_generator.create_column(name.column, pair[0].type)
        for name, pair in zip(left.bindings, pairs, strict=True)
    ]
    count_columns = (
        []
        if keyword == "UNION"
        else [id_generator.create_column("on the left", INT), id_generator.create_column("on the right", INT)]
    )
    sides = []
    for side, relation in enumerate((left, right)):
        outputs = {column.id: pair[side] for column, pair in zip(columns, pairs, strict=True)}
        outputs |= {
            count_column.id: ONE if i == side else ZERO for i, count_column in enumerate(count_columns)
        }
        sides.append(Project((relation.plan,), outputs))
    plan: PlanNode = Union(tuple(sides))
    keys: dict[str, Expression] = {column.id: column for column in columns}
    if count_columns or distinct:
        count_function = "max" if distinct else "sum"
        plan = Aggregate(
            (plan,), keys, {t.id: AggregateCall(INT, count_function, arguments=(t,)) for t in count_columns}
        )
    if count_columns:
        plan = Project(
            (
                Repeat(
                    (plan,),
                    calls.bind_same_type_call("least" if keyword == "INTERSECT" else "-", *count_columns),
                ),
            ),
            keys,
        )
    return Relation(
        plan, [ColumnBinding("", n.column, c) for n, c in zip(left.bindings, columns, strict=True)]
    )
