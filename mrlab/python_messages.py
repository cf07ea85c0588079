"""Patterns for CPython's own error messages, for the cases that an exception's type does not distinguish.

The wording can change in any Python release, so every dependency on it is in this table.
"""

import re
from enum import Enum

from mrlab.errors import Error


class PythonMessage(Enum):
    """A family of CPython error messages. The value is a regular expression."""

    ITERATOR_HAS_NO_LENGTH = "([iI]terator|chain)' has no len"
    ITERATOR_NOT_SUBSCRIPTABLE = "([iI]terator|chain)' object is not subscriptable"
    EMPTY_SEQUENCE = "empty sequence|argument is empty|list index out of range|pop from empty list"
    NOT_ITERABLE = "object is not iterable"
    NOT_A_COLLECTION = "object is not (iterable|subscriptable)|has no len"
    LIST_USED_AS_SCALAR = "unhashable type: 'list'|'list' object has no attribute"
    TUPLE_OPERAND = "'tuple'"
    BROADCAST_OPERAND = "'Broadcast'"
    RESULT_ITERABLE_OPERAND = "'ResultIterable' object"
    UNPICKLABLE_GENERATOR = "'generator'"
    NAME_SUGGESTION = "Did you mean"

    def matches_error(self, error: BaseException) -> bool:
        """Return whether `error` has this message. An mrlab error never matches: test its `code`."""
        return not isinstance(error, Error) and re.search(self.value, str(error)) is not None
