"""Parse the text of a field as a number, a date or a boolean.

Each value is parsed independently, so that the result does not depend on the input splits. An ambiguous value
raises an error that names the option that resolves it.
"""

import re
import unicodedata
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import date, datetime, time
from decimal import Decimal
from typing import Any

type ColumnType = Callable[[str], Any]

BOOLEAN_LITERALS = dict.fromkeys(["true", "t", "yes", "y", "1"], True) | dict.fromkeys(
    ["false", "f", "no", "n", "0"], False
)
DATE_FORMATS = [
    *("%Y/%m/%d", "%d/%m/%Y", "%m/%d/%Y"),
    *("%Y-%m-%d", "%d-%m-%Y", "%m-%d-%Y", "%d-%b-%Y"),
    *("%Y.%m.%d", "%d.%m.%Y", "%m.%d.%Y"),
    *("%d %b %Y", "%d %B %Y", "%b %d %Y", "%B %d %Y", "%b %d, %Y", "%B %d, %Y"),
]
TIME_FORMATS = ["%H:%M", "%H:%M:%S", "%H:%M:%S.%f", "%I:%M %p", "%I:%M:%S %p"]
NULL_HINT = "If it denotes a missing value, list it in null=[...]; or pass your own function in types=."

# For each decimal mark: digits, perhaps grouped in thousands (or in lakhs); a fraction; an exponent.
NUMBERS = {
    mark: re.compile(
        rf"(?P<whole>\d*|[1-9]\d{{0,2}}(?P<group>[ '\u2019{other}])(?:\d{{2,3}}(?P=group))*\d{{3}})"
        rf"(?:[{mark}](?P<fraction>\d*))?(?P<exponent>[eE][-+]?\d{{1,3}})?"
    )
    for mark, other in [(".", ","), (",", ".")]
}
POINT_AND_THREE_DIGITS = re.compile(r"\.\d{3}(?!\d)")


class InvalidValueError(ValueError):
    """A field cannot be parsed. The message completes a sentence whose subject is the value."""

    text = ""  # the field's original text


class AmbiguousValueError(InvalidValueError):
    """The value has the right type, but an option must select its interpretation."""


@dataclass(frozen=True)
class ValueParser:
    """Parses fields according to a file's null markers, decimal mark and date format."""

    null_markers: frozenset[str]
    decimal: str | None
    date_format: str | None
    is_semicolon_separated: bool  # typical of locales in which 1.234 means 1234

    def parse_column(self, value_type: ColumnType, texts: Sequence[str]) -> Sequence[Any]:
        """Return `texts` converted to `value_type`, by the fastest valid method. Raises InvalidValueError."""
        if value_type is str:
            if self.null_markers.isdisjoint(texts):
                return texts
            return list(map(dict.fromkeys(self.null_markers).get, texts, texts, strict=True))
        if (builtin_parser := self._get_builtin_parser(value_type, texts)) is not None:
            with suppress(ValueError):
                if "" not in texts and not (
                    self.null_markers and self.null_markers.intersection(map(str.strip, texts))
                ):
                    return list(map(builtin_parser, texts))
                return [
                    None if not text or text.strip() in self.null_markers else builtin_parser(text)
                    for text in texts
                ]
        if value_type in (
            int,
            float,
            Decimal,
            bool,
            date,
            datetime,
        ):  # immutable, so equal texts can share a value
            return list(
                map({text: self._parse_field(value_type, text) for text in dict.fromkeys(texts)}.get, texts)
            )
        return [self._parse_field(value_type, text) for text in texts]

    def _parse_field(self, value_type: ColumnType, text: str) -> Any:
        try:
            return self._convert_text(value_type, text)
        except InvalidValueError as error:
            error.text = text
            raise

    def _convert_text(self, value_type: Any, text: str) -> Any:
        if not (text := text.strip()) or text in self.null_markers:
            return None
        if value_type in (int, float, Decimal):
            number = self._parse_number(text, value_type)
            if value_type is int and not (number.is_finite() and number == number.to_integral_value()):
                raise InvalidValueError(f"is not an integer. Use float for this column. {NULL_HINT}")
            return value_type(number)
        if value_type is bool:
            if text.lower() not in BOOLEAN_LITERALS:
                raise InvalidValueError(f"is neither true nor false. {NULL_HINT}")
            return BOOLEAN_LITERALS[text.lower()]
        if value_type in (date, datetime):
            timestamp = self._parse_datetime(text)
            if value_type is not datetime and timestamp.time() != time():
                raise InvalidValueError("has a time of day. Use datetime for this column.")
            return timestamp if value_type is datetime else timestamp.date()
        try:
            return value_type(text)
        except Exception as error:
            name = getattr(value_type, "__name__", "its function")
            raise InvalidValueError(f"made {name} raise {type(error).__name__}: {error}") from None

    def _get_builtin_parser(self, value_type: Any, texts: Sequence[str]) -> ColumnType | None:
        """Return Python's built-in parser for `value_type`, or None if it could misread one of `texts`."""
        if value_type in (date, datetime):
            return None if self.date_format else value_type.fromisoformat
        if value_type not in (int, float) or "_" in (joined := " ".join(texts)):  # int("2024_01") is 202401
            return None
        if self.decimal == "," and "." in joined:
            return None
        if self.decimal is None and self.is_semicolon_separated and POINT_AND_THREE_DIGITS.search(joined):
            return None
        return int if value_type is int else float

    def _parse_number(self, text: str, value_type: ColumnType) -> Decimal:
        interpretations = {mark: _parse_decimal(text, mark) for mark in self.decimal or ".,"}
        number, with_comma = interpretations[self.decimal or "."], interpretations.get(",")
        if self.decimal is None and with_comma is not None and str(with_comma) != str(number):
            if number is None:
                raise AmbiguousValueError(
                    'seems to use a decimal comma, or points between thousands. Pass decimal=",".'
                )
            if "," in text or value_type is int or self.is_semicolon_separated:
                raise AmbiguousValueError(
                    f'may be {number} or {with_comma}. Pass decimal="." or decimal=",".'
                )
        if number is None:
            mark = f" with decimal={self.decimal!r}" if self.decimal else ""
            raise InvalidValueError(f"is not a number{mark}. {NULL_HINT}")
        return number

    def _parse_datetime(self, text: str) -> datetime:
        if self.date_format:
            if not (interpretations := _parse_datetimes(text, [self.date_format])):
                raise InvalidValueError(f"does not match date_format={self.date_format!r}. {NULL_HINT}")
            return interpretations.popitem()[0]
        with suppress(ValueError):
            return datetime.fromisoformat(text)
        day, *time_texts = re.split(r"[\sT]+(?=\d+:)", " ".join(text.split()), maxsplit=1)
        days = _parse_datetimes(day, DATE_FORMATS)
        times = _parse_datetimes(time_texts[0] if time_texts else "0:00", TIME_FORMATS)
        if not days or not times:
            serial_hint = " It may be a spreadsheet's day number: save the column as dates." * text.isdigit()
            raise InvalidValueError(
                f'is not a date.{serial_hint} Pass a format such as date_format="%d/%m/%y". {NULL_HINT}'
            )
        time_of_day, time_format = times.popitem()
        if len(days) > 1:
            rest = f" {time_format}" if time_texts else ""
            choices = (
                f'{candidate:%d %B} (date_format="{date_format}{rest}")'
                for candidate, date_format in days.items()
            )
            raise AmbiguousValueError(f"may be {' or '.join(choices)}. Pass one of the two.")
        return datetime.combine(days.popitem()[0], time_of_day.time())


def _parse_decimal(text: str, mark: str) -> Decimal | None:
    """Return `text` as a number with the decimal mark `mark`, or None.

    >>> _parse_decimal("(1.234,50)", ","), _parse_decimal("1 000-", "."), _parse_decimal("1,23", ".")
    (Decimal('-1234.50'), Decimal('-1000'), None)
    """
    if not text.isascii():  # no-break spaces, full-width digits and the Unicode minus sign
        text = "".join(_normalize_character(character) for character in text)
    sign = "-"
    if text.startswith("(") and text.endswith(")"):
        text = text[1:-1]
    elif text.startswith("-"):
        text = text[1:]
    elif text.endswith("-"):
        text = text[:-1]
    else:
        sign, text = "", text.removeprefix("+")
    if text.lower() in ("nan", "inf", "infinity"):
        return Decimal(sign + text)
    if not (match := NUMBERS[mark].fullmatch(text)) or not (match["whole"] or match["fraction"]):
        return None
    integer_part = match["whole"].replace(match["group"] or " ", "")
    return Decimal(f"{sign}{integer_part}.{match['fraction'] or ''}{match['exponent'] or ''}")


def _normalize_character(character: str) -> str:
    if character.isspace():
        return " "
    if character in "\u2212\u2013":
        return "-"
    # Not NFKC on everything, which would turn ten squared into 102.
    is_wide = unicodedata.decomposition(character).startswith("<wide>")
    return unicodedata.normalize("NFKC", character) if is_wide else character


def _parse_datetimes(text: str, formats: list[str]) -> dict[datetime, str]:
    """Return each distinct datetime that `formats` parse `text` as, with a format that produces it."""
    interpretations = {}
    for date_format in formats:
        # strptime is slow, and slower still among many formats, so try only those whose separators match.
        if len(formats) == 1 or all((mark in text) == (mark in date_format) for mark in "/.-, "):
            with suppress(ValueError):
                interpretations[datetime.strptime(text, date_format)] = date_format
    return interpretations
