"""Bind function calls: check argument types, insert implicit casts, and fold constants."""

from collections.abc import Sequence
from dataclasses import replace

from mrlab.sql import datatypes as t
from mrlab.sql.datatypes import DataType
from mrlab.sql.errors import QueryError, ValueProblem
from mrlab.sql.expressions import (
    COMPARISONS,
    NULL_SAFE_EQUAL,
    AggregateCall,
    Call,
    Expression,
    Literal,
    combine_predicates,
    make_predicate,
    split_predicate,
)
from mrlab.sql.kernels.batches import ColumnBatch
from mrlab.sql.kernels.casts import can_cast
from mrlab.sql.kernels.evaluation import Evaluator
from mrlab.sql.kernels.functions import FUNCTIONS

SIGNATURE_TYPES = {"t": t.TEXT, "i": t.INT, "f": t.FLOAT, "d": t.TIMESTAMP, "b": t.BOOL}


def build_type_mismatch(message: str, operands: Sequence[Expression]) -> QueryError:
    """Return the error for `operands` whose types do not meet the requirement in `message`."""
    found = " and ".join(f"{str(operand)[:60]} is {t.get_type_name(operand.type)}" for operand in operands)
    error = QueryError(f"Type mismatch: {message}, but {found}.", "Convert with CAST(value AS type).")
    error.mistyped_columns = [column_id for operand in operands for column_id in sorted(operand.references)]
    return error


def fold_constants(call: Call) -> Expression:
    """Return `call` as a literal if its arguments are literals. Raises QueryError if evaluation fails."""
    if not all(isinstance(argument, Literal) for argument in call.arguments):
        return call
    try:
        return Literal(call.type, Evaluator().evaluate_expression(call, ColumnBatch(1, {}))[0].as_py())
    except ValueProblem as error:
        raise QueryError(error.message, error.hint) from None
    except OverflowError as error:
        raise QueryError(str(error)) from None


def bind_cast(
    value: Expression, type: DataType, name: str = "CAST", precision: int = t.MAX_PRECISION
) -> Expression:
    """Return `value` cast to `type` and `precision` by `name`, which is CAST or TRY_CAST.

    Raises QueryError if the cast is not defined.
    """
    if value.type == type and precision == t.MAX_PRECISION:
        return value
    if not can_cast(value.type, type):
        raise QueryError(
            f"Type mismatch: {t.get_type_name(value.type)} cannot be cast to {t.get_type_name(type)}."
        )
    return fold_constants(Call(type, name, (precision,) * (precision < t.MAX_PRECISION), arguments=(value,)))


def is_text_literal(value: Expression) -> bool:
    """Return whether `value` is a string literal, which is implicitly cast to a date or a number."""
    return isinstance(value, Literal) and value.type == t.TEXT


def _cast_implicitly(value: Expression, type: DataType) -> Expression:
    """Cast `value` to `type`. The query has no CAST here, so an error's hint must not mention one."""
    try:
        return bind_cast(value, type)
    except QueryError as error:
        if type in (t.DATE, t.TIMESTAMP):
            raise
        hint = "This operand must have that type. To find missing values, write IS NULL."
        raise QueryError(error.message, hint) from None


def unify_types(
    values: Sequence[Expression], operation: str, if_all_null: DataType = t.INT
) -> list[Expression]:
    """Return `values` cast to their common type, or to `if_all_null` if all are NULL.

    Raises QueryError, which names `operation`, if they have no common type.
    """
    typed_values = [
        value for value in values if not is_text_literal(value) and value.type != t.NULL
    ] or values
    type = t.NULL
    for value in typed_values:
        if (type := t.get_common_type(type, value.type)) is None:
            raise build_type_mismatch(
                f"{operation} needs values of compatible types", [typed_values[0], value]
            )
    return [_cast_implicitly(value, if_all_null if type == t.NULL else type) for value in values]


def coerce_argument(value: Expression, type_code: str, operation: str) -> Expression:
    """Return `value` cast to the signature's `type_code`. Raises QueryError, which names `operation`."""
    if type_code == "n":
        if not t.is_number(value.type) and value.type != t.NULL:
            raise build_type_mismatch(f"{operation} needs a number", [value])
        return bind_cast(value, t.INT) if value.type == t.NULL else value
    type = SIGNATURE_TYPES[type_code]
    if t.get_common_type(value.type, type) != type and not is_text_literal(value):
        raise build_type_mismatch(
            f"{operation} needs {'a number' if type == t.FLOAT else t.get_type_name(type)}", [value]
        )
    return _cast_implicitly(value, type)


def bind_function(name: str, *values: Expression) -> Expression:
    """Return the call of the built-in `name` on `values`. Raises QueryError for an invalid argument."""
    function = FUNCTIONS[name]
    arguments, options = [], []
    for type_code, value in zip(
        function.signature.ljust(len(values), function.signature[-1]), values, strict=False
    ):
        value = coerce_argument(value, type_code.lower(), name)
        if type_code.islower():
            arguments.append(value)
        elif isinstance(value, Literal):
            options.append(value.value)
        else:
            raise QueryError(f"{name} is supported only with a constant in the place of {value}.")
    type = function.return_type or arguments[0].type
    if name in ("round", "floor", "ceil") and t.is_decimal(type):
        type = t.make_decimal_type(max(0, min(type.scale, (options and options[0]) or 0)))
    if None in options:
        return Literal(type, None)
    call = Call(type, name, tuple(options), arguments=tuple(arguments))
    if options:  # report an invalid pattern at bind time, not in a task
        fold_constants(
            replace(
                call, arguments=tuple(Literal(a.type, "" if "regexp" in name else None) for a in arguments)
            )
        )
    return fold_constants(call)


def bind_same_type_call(name: str, *values: Expression) -> Expression:
    """Return the call of `name`, such as a comparison, on `values` cast to their common type."""
    arguments = unify_types(values, name)
    type = t.BOOL if name in (*COMPARISONS, NULL_SAFE_EQUAL) else arguments[0].type
    return fold_constants(Call(type, name, arguments=tuple(arguments)))


def bind_arithmetic(name: str, left: Expression, right: Expression) -> Expression:
    """Return the operator `name` applied to `left` and `right`, which are numbers or dates."""
    if name == "+" and right.type == t.DATE:
        left, right = right, left
    if left.type == t.DATE and name == "-" and (right.type == t.DATE or is_text_literal(right)):
        return bind_function("date_diff", right, left, Literal(t.TEXT, "day"))
    if left.type == t.DATE and name in "+-":
        days = coerce_argument(right, "i", "date arithmetic")
        days = days if name == "+" else bind_function("negate", days)
        return fold_constants(Call(t.DATE, "add_days", arguments=(left, days)))
    left, right = coerce_argument(left, "n", name), coerce_argument(right, "n", name)
    if name != "*" or not t.is_decimal(t.get_common_type(left.type, right.type)):
        return bind_same_type_call(name, left, right)
    scales = t.get_scale(left.type), t.get_scale(right.type)
    if sum(scales) > t.MAX_PRECISION:
        raise QueryError(
            f"This product has over {t.MAX_PRECISION} decimal places.", "Cast a factor to DOUBLE."
        )
    factors = (
        bind_cast(left, t.make_decimal_type(scales[0])),
        bind_cast(right, t.make_decimal_type(scales[1])),
    )
    return fold_constants(Call(t.make_decimal_type(sum(scales)), name, arguments=factors))


def bind_or(*predicates: Expression) -> Expression:
    """Return the OR of `predicates`, with common conjuncts factored out so that they can be join keys."""
    branches = [split_predicate(coerce_argument(predicate, "b", "OR")) for predicate in predicates]
    common_predicates = [
        predicate for predicate in branches[0] if all(predicate in branch for branch in branches[1:])
    ]
    residuals = [
        combine_predicates(predicate for predicate in branch if predicate not in common_predicates)
        for branch in branches
    ]
    return combine_predicates([*common_predicates, combine_predicates(residuals, "OR")])


def bind_in(value: Expression, choices: Sequence[Expression]) -> Expression:
    """Return `value` IN `choices`: a set lookup for literals, and otherwise an OR of equalities."""
    value, *choices = unify_types([value, *choices], "IN")
    constants = tuple(choice.value for choice in choices if isinstance(choice, Literal))
    if len(constants) < len(choices):
        return combine_predicates((make_predicate("=", value, choice) for choice in choices), "OR")
    return fold_constants(Call(t.BOOL, "IN", constants, arguments=(value,)))


def bind_case(
    branches: Sequence[tuple[Expression, Expression]], default: Expression | None = None
) -> Expression:
    """Return a CASE with the (WHEN, THEN) pairs in `branches` and the ELSE value `default`."""
    *thens, default = unify_types([*(then for _, then in branches), default or Literal(t.NULL, None)], "CASE")
    whens = [coerce_argument(when, "b", "WHEN") for when, _ in branches]
    arguments = [argument for pair in zip(whens, thens, strict=True) for argument in pair]
    return fold_constants(Call(default.type, "CASE", arguments=(*arguments, default)))


def bind_aggregate(name: str, value: Expression | None, distinct: bool = False) -> Expression:
    """Return the aggregate `name` of `value`, over its distinct values if `distinct` is true.

    A `value` of None means count(*). avg becomes sum / count, because partial averages cannot be merged.
    """
    if value is None:
        return AggregateCall(t.INT, "count")
    if name == "avg":
        value = coerce_argument(value, "n" if t.is_decimal(value.type) else "f", name)
        return bind_function(
            "/", bind_aggregate("sum", value, distinct), bind_aggregate("count", value, distinct)
        )
    if name.startswith("stddev"):
        return bind_function("sqrt", bind_aggregate(name.replace("stddev", "var"), value, distinct))
    if name in ("bool_and", "bool_or"):
        return bind_aggregate("min" if name == "bool_and" else "max", coerce_argument(value, "b", name))
    if name == "count_if" or (name == "sum" and value.type == t.BOOL):
        return bind_aggregate("sum", bind_cast(coerce_argument(value, "b", name), t.INT), distinct)
    if name in ("count", "min", "max"):
        (value,) = unify_types([value], name)
    else:
        value = coerce_argument(value, "n" if name == "sum" else "f", name)
    distinct = distinct and name not in ("min", "max")
    return AggregateCall(t.INT if name == "count" else value.type, name, distinct, arguments=(value,))
