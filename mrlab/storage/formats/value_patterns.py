"""Recognize the type of a field from its text alone: null marker, number, date, time of day or amount.

Header detection, type inference, SQL's diagnostics and the edge-list reader share these patterns. A match
does not imply that the text is valid: `values` parses it, and reports an invalid or ambiguous value.
"""

import re
from collections.abc import Sequence

NULL_MARKERS = frozenset(
    {"na", "n/a", "#n/a", "null", "none", "-", "--", "?", "\\n"}
    | {"#div/0!", "#value!", "#ref!", "#name?", "#num!", "#null!"}  # Spreadsheet formula errors.
)

# Numbers, from the strictest pattern to the most permissive.
PLAIN_NUMBER = re.compile(r"[-+]?\d+(\.\d+)?")
FORMATTED_NUMBER = re.compile(r"[-+]?[.,]?\d[\d.,]*([eE][-+]?\d+)?")
NUMBER_OR_TIMESTAMP = re.compile(r"[-+]?\.?\d[-+\d.,:/ eET]*")
NON_TEXT_VALUE = re.compile(rf"-?[$€£¥]?{NUMBER_OR_TIMESTAMP.pattern}[%€Z]?|true|false", re.IGNORECASE)

# Text that parses as a number but may be an identifier.
NUMERIC_IDENTIFIER = re.compile(r"0\d+|\d{19,}")  # Conversion would lose a leading zero, or overflow.
UNSIGNED_EXPONENT = re.compile(r"\d+[eE]\d+")  # Programs write a power of ten with a sign or a point.
ACCOUNTING_NEGATIVE = re.compile(r"\(.*\)|.*\d-")

_UNIT = r"(?:[A-Z]{0,2}[$%\u00a2-\u00a5\u20a0-\u20c0]|USD|EUR|GBP|CHF|kr\.?)"  # A currency, or per cent.
_QUANTITY = r"[-+]?[.,]?\d[\d.,'\s]*"
AMOUNT = re.compile(rf"[-+(]?(?:(?P<prefix>{_UNIT}\s*){_QUANTITY}|{_QUANTITY}(?P<suffix>{_UNIT}))\)?")

# Dates and times.
YEAR = re.compile(r"1[89]\d\d|20\d\d|2100")
NUMERIC_DATE = re.compile(r"(\d{4}([-/.])\d\d?\2\d\d?|\d\d?([-/.])\d\d?\3\d{4}|\d\d?/\d\d?/\d\d)([T ].*)?")
YEAR_LAST_DATE = re.compile(r"(\d\d?)[-/.](\d\d?)[-/.]\d{4}")
TWO_DIGIT_YEAR_DATE = re.compile(r"\d{1,2}/\d{1,2}/\d{2}|\d{1,2}-[A-Za-z]{3}-\d{2}")
DATE_PREFIX = re.compile(r"\d+([-/.])\d+\1\d|\d{4}-\d\d$")
DATE_CANDIDATE = re.compile(r"\d.*[-/. ].*[-/. ].*\d|[A-Za-z]+ \d.*\d")  # A filter before the slow strptime.
TIME_OF_DAY = re.compile(r"\d+:\d\d(?P<seconds>:\d\d(?P<fraction>\.\d+)?)?(?P<meridiem> ?[AaPp][Mm])?")


def is_null_marker(text: str) -> bool:
    return text.lower() in NULL_MARKERS


def is_numeric(text: str) -> bool:
    """Accept either decimal mark, so that a value such as 2,5 reaches a parser that can report it."""
    return bool(FORMATTED_NUMBER.fullmatch(text))


def match_majority(pattern: re.Pattern[str], texts: Sequence[str]) -> list[re.Match[str]]:
    """Return the full matches of `pattern` if more than half of `texts` match, or else an empty list.

    >>> len(match_majority(PLAIN_NUMBER, ["1", "2", "x"])), match_majority(PLAIN_NUMBER, ["1", "x"])
    (2, [])
    """
    matches = list(filter(None, map(pattern.fullmatch, texts)))
    return matches if 2 * len(matches) > len(texts) else []


def infer_time_format(time_of_day: re.Match[str]) -> str:
    """Return the strptime format for a match of TIME_OF_DAY.

    >>> infer_time_format(TIME_OF_DAY.fullmatch("9:05:30 pm"))
    '%I:%M:%S %p'
    """
    time_format = "%H:%M" + ":%S" * bool(time_of_day["seconds"]) + ".%f" * bool(time_of_day["fraction"])
    if meridiem := time_of_day["meridiem"]:
        return time_format.replace("%H", "%I") + meridiem[:-2] + "%p"
    return time_format
