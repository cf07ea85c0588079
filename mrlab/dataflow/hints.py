"""Hints for common RDD programming errors, and validation of the functions that operators receive."""

import re
from types import BuiltinFunctionType
from typing import Any

from mrlab.dataflow.call_site import CallSite, make_driver_error, make_unsupported_error
from mrlab.errors import Error, ShapeError, UsageError
from mrlab.python_messages import PythonMessage
from mrlab.runtime.user_functions import accepts_arguments, get_function_name
from mrlab.serialization.user_code import get_signature
from mrlab.validation import suggest_name

type NameTable = dict[str, str]  # maps a hint to the space-separated attribute names that it applies to
FLAT_MAP_HINT = "If each item should be a record, use flatMap instead of map."
BINARY_FUNCTION_HINT = (
    "The function receives two values at a time, with no key, and returns one. Try:  lambda a, b: a + b"
)
KEYED_REDUCERS = "reduceByKey|reduceByKeyLocally|foldByKey"
# Each row has a pattern for the operator's name, the Python error message, and the hint.
ERROR_HINTS = [
    (
        ".*",
        PythonMessage.RESULT_ITERABLE_OPERAND,
        "A key's values are a ResultIterable, not a list. Try:  .mapValues(list)",
    ),
    (
        ".*",
        PythonMessage.BROADCAST_OPERAND,
        "A broadcast variable is a handle. Read the broadcast data from its .value.",
    ),
    (
        ".*",
        PythonMessage.LIST_USED_AS_SCALAR,
        f"A record may be a whole list. {FLAT_MAP_HINT}",
    ),
    (
        "flatMap.*",
        PythonMessage.NOT_ITERABLE,
        "The function must return an iterable. For one result per record, try map.",
    ),
    (KEYED_REDUCERS, PythonMessage.NOT_A_COLLECTION, BINARY_FUNCTION_HINT),
    (
        "sum|mean|stats|stdev|variance",
        PythonMessage.TUPLE_OPERAND,
        "The records are not numbers. For pairs, try .values() first.",
    ),
]
# Maps an RDD method to the names that other libraries use for it.
EQUIVALENT_METHODS = {
    "take(5)": "show head display limit",
    "count()": "size length shape",
    "collect()": "tolist toList to_list compute items",
    "sortBy(f) or sortByKey()": "sort sorted orderBy sort_values",
    "map(f)": "apply select",
    "filter(f)": "where",
    "distinct()": "unique",
    "flatMap(str.split)": "split",
    "union(other), because an RDD is immutable": "append extend",
}


class LazyEvaluationError(UsageError, TypeError):
    """An RDD was used as if it were a materialized collection."""


class UnknownAttributeError(Error, AttributeError):
    """An RDD or a context has no attribute with the requested name."""


def make_lazy_evaluation_error(
    missing_feature: str, hint: str, error_type: type[Error] = LazyEvaluationError
) -> Error:
    """Return an `error_type` with `hint`, for code that expects an RDD to have `missing_feature`."""
    return make_driver_error(
        error_type,
        f"An RDD is evaluated lazily, so it has no {missing_feature} yet.",
        hint,
        code="misread-laziness",
    )


def make_attribute_error(
    owner: object, class_name: str, name: str, unsupported: NameTable, equivalents: NameTable
) -> Exception:
    """Return the error for the unknown attribute `name` of `owner`, whose class is shown as `class_name`.

    The hint comes from `unsupported`, from `equivalents` or from the closest attribute name, in that order.
    """
    message = f"This {class_name} has no attribute {name!r}."
    # Python and IPython probe for private attributes, and expect a plain AttributeError.
    if name.startswith("_"):
        return AttributeError(message)
    if reason := _find_table_key(name, unsupported):
        return make_unsupported_error(f"{class_name}.{name}", reason)
    if equivalent := _find_table_key(name, equivalents):
        return make_driver_error(UnknownAttributeError, message, f"Try {equivalent}.")
    suggestion = suggest_name(name, (attribute for attribute in dir(owner) if not attribute.startswith("_")))
    return make_driver_error(
        UnknownAttributeError, message, f"Did you mean {suggestion}?" if suggestion else ""
    )


def _find_table_key(name: str, table: NameTable) -> str | None:
    return next((key for key, names in table.items() if name in names.split()), None)


def add_hint_note(error: Exception, operator: str) -> None:
    """Add the first matching hint of `ERROR_HINTS` to `error`, which was raised inside `operator`."""
    for operator_pattern, message, hint in ERROR_HINTS:
        if re.fullmatch(operator_pattern, operator) and message.matches_error(error):
            return error.add_note(hint)
    return None


def validate_function(function: Any, argument_count: int = 1) -> Any:
    """Return `function` if it accepts `argument_count` arguments.

    Raises `UsageError` if it is not callable, and `ShapeError` if its signature does not match.
    """
    if (
        callable(function)
        and accepts_arguments(function, argument_count)
        and not (function is sum and argument_count == 2)
    ):
        return function
    operator = CallSite.capture().operator
    if not callable(function):
        message = f"{operator} takes a function, not {function!r}."
        raise make_driver_error(UsageError, message, "Pass the function itself, without calling it.")
    if argument_count == 1:
        hint = "A pair is one record. Try:  lambda pair: (pair[0], pair[1])"
        if operator.endswith("Values"):
            hint = "It receives only the value. For the key too, try:  .map(lambda pair: (pair[0], pair[1]))"
    elif re.fullmatch(KEYED_REDUCERS, operator):
        hint = (
            f"{BINARY_FUNCTION_HINT}\nFor all of a key's values at once, try:  .groupByKey().mapValues(...)"
        )
    else:
        hint = "Try:  lambda a, b: ..."
    actual = (
        f"as {get_function_name(function)} expects"
        if isinstance(function, BuiltinFunctionType)
        else get_signature(function)
    )
    expected = "one argument" if argument_count == 1 else "two arguments"
    raise make_driver_error(ShapeError, f"{operator} calls its function with {expected}, not {actual}.", hint)


def validate_key_function(key: Any) -> Any:
    """Return `key` if it is None or a function of one argument. Raises as `validate_function` does."""
    return key if key is None else validate_function(key)
