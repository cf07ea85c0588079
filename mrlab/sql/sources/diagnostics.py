"""Diagnose text columns that look like another type: the cause, and a conversion that works."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime

import pyarrow as pa

from mrlab.sql import datatypes as t
from mrlab.sql.kernels.casts import cast_column
from mrlab.storage.formats.type_inference import TypeInference, drop_null_values, infer_value_type
from mrlab.storage.formats.value_patterns import (
    AMOUNT,
    PLAIN_NUMBER,
    TIME_OF_DAY,
    infer_time_format,
    is_null_marker,
    match_majority,
)
from mrlab.storage.formats.values import ValueParser

TEXT_ORDER_WARNING = "These values would be compared as text, where '9' comes after '10'."
DIAGNOSTIC_SAMPLE_SIZE = 100  # approximate number of values examined per column


@dataclass(frozen=True)
class TypeDiagnostic:
    """The hint to show when a query uses a text column as if it had another type."""

    hint: str
    order_warning: str = ""  # set if ordering the column as text would mislead


def diagnose_categories(name: str, categories: t.Array | None = None) -> TypeDiagnostic | None:
    """Return a diagnostic for the categorical column `name`, or None if `categories` are sorted.

    The engine keeps only the values, so it loses any other category order.
    """
    if categories is not None and categories.equals(categories.sort()):
        return None
    category_text = (
        "" if categories is None else f" ({' < '.join(map(str, categories[:8].to_pylist())):.120})"
    )
    return TypeDiagnostic(
        f"Give each category its rank, as in CASE {name} WHEN ... THEN 1 WHEN ... THEN 2 END, "
        f"or add the column frame[{name!r}].cat.codes to the table.",
        f"The categories of {name!r} have a custom order{category_text}, which mrlab's SQL ignores.",
    )


def diagnose_formatted_numbers(name: str, values: Sequence[str]) -> TypeDiagnostic | None:
    """Return a diagnostic if most `values` of the column `name` are times, prices or percentages."""
    if times := match_majority(TIME_OF_DAY, values):
        is_text_order_correct = all(time[0].index(":") == 2 and not time["meridiem"] for time in times)
        return TypeDiagnostic(
            f"The column {name!r} is text because it holds times such as {times[0][0]!r}. "
            f"Read a time of day with strptime(column, '{infer_time_format(times[0])}').",
            "" if is_text_order_correct else TEXT_ORDER_WARNING,
        )
    if amounts := match_majority(AMOUNT, values):
        sign = amounts[0]["prefix"] or amounts[0]["suffix"]
        return TypeDiagnostic(
            f"The column {name!r} is text because it holds amounts such as {amounts[0][0]!r}. "
            f"Remove the symbol, as in CAST(replace(column, '{sign}', '') AS DOUBLE).",
            TEXT_ORDER_WARNING,
        )
    return None


def diagnose_csv_text(
    name: str, texts: Sequence[str], inference: TypeInference, spelling: ValueParser
) -> TypeDiagnostic | None:
    """Return a diagnostic for the CSV column `name`, or None if `texts` are ordinary text.

    `inference` is the result of type inference, and `spelling` parses the values.
    """
    values = drop_null_values(texts, spelling)
    if diagnostic := diagnose_formatted_numbers(name, values):
        return diagnostic
    if not inference.invalid_value:
        # 007, 010 and 009 sort alike as text and as numbers. 007, 10 and 9 do not.
        if not match_majority(PLAIN_NUMBER, values) or len({*map(len, values)}) < 2:
            return None
        return TypeDiagnostic(
            f"The column {name!r} is text because some of its numbers begin with a zero or are very "
            "long, as codes are. Use CAST, or give read_csv types={...: int}.",
            TEXT_ORDER_WARNING,
        )
    cause = f"The column {name!r} is text because it holds {inference.invalid_value[:60]!r}"
    if inference.candidate_type and not is_null_marker(inference.invalid_value):
        hint = f"If they are numbers, pass the table as mrlab.read_csv(path, types={{{name!r}: float}})."
        return TypeDiagnostic(f"{cause}, which may be a code. {hint}", TEXT_ORDER_WARNING)
    sample = values[:: len(values) // DIAGNOSTIC_SAMPLE_SIZE + 1]
    parsed = [(text, kind) for text in sample if (kind := infer_value_type(text, spelling)) is not str]
    if not parsed and not inference.candidate_type:
        return TypeDiagnostic(f"{cause}. To convert such values, give read_csv your own function in types=.")
    marker = inference.invalid_value[:60]
    hint = f"If that means a missing value, pass the table as mrlab.read_csv(path, null=[{marker!r}])"
    # TRY_CAST accepts fewer formats than the reader, and would make 1,200.50 or 31/01/2024 NULL too.
    if parsed and not spelling.date_format and spelling.decimal != "," and all(map(_is_castable, parsed)):
        hint += ", or use TRY_CAST"
    is_mostly_typed = inference.candidate_type not in (None, bool) or 2 * len(parsed) > len(sample)
    return TypeDiagnostic(
        f"{cause}. {hint}. Otherwise give read_csv your own function in types=.",
        TEXT_ORDER_WARNING * is_mostly_typed,
    )


def _is_castable(value: tuple[str, type]) -> bool:
    text, kind = value
    return not cast_column(
        pa.array([text]), t.TIMESTAMP if kind is datetime else t.FLOAT, lenient=True
    ).null_count
