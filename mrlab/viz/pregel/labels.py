"""Short labels for vertex values, messages and stages."""

import math
from typing import Any

from mrlab.viz.formatting import format_label, truncate_text


def format_compact(value: Any, max_characters: int = 40) -> str:
    """Return `value` as short text. Any value but a float is truncated to `max_characters`.

    >>> [format_compact(value) for value in (1 / 3, math.inf, ["a", ("b", 2)], {"b", "a"}, 12345.6)]
    ['0.333', '∞', '[a,(b,2)]', '{a,b}', '12346']
    """
    if isinstance(value, float):
        if math.isinf(value):
            return "∞" if value > 0 else "-∞"
        return f"{value:.0f}" if 1000 <= abs(value) < 1e7 else f"{value:.3g}"
    for kind, (left, right) in ((list, "[]"), (tuple, "()"), ((set, frozenset), "{}")):
        if isinstance(value, kind):
            items: Any = value
            labels = (
                sorted(map(format_compact, items))
                if left == "{"
                else map(format_compact, items[:max_characters])
            )
            return truncate_text(f"{left}{','.join(labels)}{right}", max_characters)
    return truncate_text(format_label(value), max_characters)


def get_stage_type(stage: str | None) -> str:
    """Return the name of `stage` without its trailing number.

    >>> get_stage_type("superstep12")
    'superstep'
    """
    return (stage or "").rstrip("0123456789")
