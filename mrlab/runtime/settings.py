"""The base class of each engine's settings, whose fields declare their own constraints."""

import math
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, field, fields, replace
from functools import partial
from typing import Any, Self

from mrlab.errors import UsageError
from mrlab.validation import set_frozen_fields, suggest_name, validate_choice, validate_integer


@dataclass(frozen=True)
class EngineSettings:
    """The options of a job that `what_if` can change: everything but its code and its input.

    >>> @dataclass(frozen=True)
    ... class Settings(EngineSettings):
    ...     reducers: int = declare_integer(1, minimum=1)
    >>> Settings().apply_changes({"reducers": 0})
    Traceback (most recent call last):
    mrlab.errors.UsageError: reducers must be an integer of at least 1, not 0.
    """

    def __post_init__(self) -> None:
        for setting in fields(self):
            value = getattr(self, setting.name)
            is_unset = value is None and setting.default is None
            if not is_unset and (validate := setting.metadata.get("validate")):
                set_frozen_fields(self, **{setting.name: validate(setting.name, value)})

    def apply_changes(self, changes: Mapping[str, Any], error_prefix: str = "what_if cannot change") -> Self:
        """Return a copy with `changes`. Raises UsageError for an unknown name or an invalid value."""
        names = [setting.name for setting in fields(self)]
        for name in sorted(changes.keys() - names):
            suggestion = suggest_name(name, names)
            raise UsageError(
                f"{error_prefix} {name}=. The job's settings are {', '.join(names)}."
                + (f" Did you mean {suggestion}=?" if suggestion else "")
            )
        return replace(self, **changes)


def declare_setting(default: Any, validate: Callable[[str, Any], Any]) -> Any:
    """Declare a field that is set to `validate(name, value)`. None is valid if it is the default."""
    return field(default=default, metadata={"validate": validate})


def declare_integer(default: int | None, minimum: int, maximum: float = math.inf, unit: str = "") -> Any:
    suffix = f" (in {unit})" if unit else ""
    return declare_setting(
        default, lambda name, value: validate_integer(name + suffix, value, minimum, maximum)
    )


def declare_choice(default: str, choices: Collection[str]) -> Any:
    return declare_setting(default, partial(_get_valid_choice, choices))


def _get_valid_choice(choices: Collection[str], name: str, value: Any) -> Any:
    validate_choice(name, value, choices)
    return value
