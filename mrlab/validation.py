"""Validate arguments, so that an invalid value is reported at the call that passed it."""

import math
from collections.abc import Collection, Iterable
from numbers import Integral, Real
from typing import Any
lazy import difflib

from mrlab.errors import UsageError


def validate_integer(name: str, value: Any, minimum: int, maximum: float = math.inf) -> int:
    if isinstance(value, bool) or not isinstance(value, Integral) or not minimum <= int(value) <= maximum:
        limits = f"of at least {minimum:,}" if maximum == math.inf else f"from {minimum:,} to {maximum:,}"
        raise UsageError(f"{name} must be an integer {limits}, not {value!r}.")
    return int(value)


def validate_number(name: str, value: Any, minimum: float, maximum: float = math.inf) -> float:
    if not isinstance(value, Real) or not minimum <= float(value) <= maximum or math.isinf(value):
        limits = f"of at least {minimum:g}" if maximum == math.inf else f"from {minimum:g} to {maximum:g}"
        raise UsageError(f"{name} must be a number {limits}, not {value!r}.")
    return float(value)


def validate_choice(name: str, value: Any, choices: Collection[str]) -> None:
    if not isinstance(value, str) or value not in choices:
        raise UsageError(f"{name} must be one of {', '.join(map(repr, choices))}, not {value!r}.")


def suggest_name(name: str, candidates: Iterable[str], min_similarity: float = 0.6) -> str | None:
    """Return the candidate most similar to `name`, ignoring case, or None if none reaches `min_similarity`.

    >>> suggest_name("Amonut", ["shop", "amount"])
    'amount'
    """
    by_lowercase = {candidate.lower(): candidate for candidate in sorted(candidates)}
    matches = difflib.get_close_matches(name.lower(), by_lowercase, n=1, cutoff=min_similarity)
    return by_lowercase[matches[0]] if matches else None


def set_frozen_fields(frozen: object, **values: Any) -> None:
    """Assign `values` to the fields of the frozen dataclass `frozen`, from its `__post_init__`."""
    for name, value in values.items():
        object.__setattr__(frozen, name, value)
