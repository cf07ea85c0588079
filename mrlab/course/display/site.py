"""A preview of the capstone's web site, comparing served suggestions with the expected ones."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from mrlab.course.comparing import close
from mrlab.course.display.feedback import render_check_mark
from mrlab.course.display.markup import apply_stylesheet, escape_html, render_tag
from mrlab.formatting import pluralize_noun

if TYPE_CHECKING:
    from mrlab.serving import KeyValueStore


@dataclass(frozen=True, repr=False)
class Site:
    served: Mapping[str, Any]
    visitors: Sequence[str]
    right: Mapping[str, Any]

    @property
    def correct_count(self) -> int:
        return sum(close(self.served.get(person), expected) for person, expected in self.right.items())

    def __repr__(self) -> str:
        return f"{self.correct_count} of {len(self.right)} people get the right suggestions"

    def _repr_html_(self) -> str:
        score = render_tag(
            "div", render_check_mark(self.correct_count == len(self.right), repr(self)), "mc-title"
        )
        return apply_stylesheet(
            score + render_tag("div", "".join(map(self._render_page, self.visitors)), "mc-deck")
        )

    def _render_page(self, person: str) -> str:
        suggestions, right = self.served.get(person, []), self.right.get(person, [])
        lines = [
            render_tag(
                "p",
                f"{render_tag('b', escape_html(name))} · "
                f"{escape_html(count)} mutual {pluralize_noun('friend', count)}",
            )
            for name, count in suggestions
        ]
        expected_text = ", ".join(f"{name} ({count})" for name, count in right) or "nobody"
        check_mark = (
            render_check_mark(True, "right")
            if close(suggestions, right)
            else render_check_mark(False, f"should be {expected_text}")
        )
        heading = render_tag("div", f"Hello {escape_html(person)}! You may know:", "mc-title")
        return render_tag(
            "div", heading + ("".join(lines) or render_tag("p", "nobody")) + check_mark, "mc mc-box"
        )


def site(store: KeyValueStore, visitors: Sequence[str], right: Mapping[str, Any]) -> Site:
    """Return a preview of what `store` serves to `visitors`. `right` has the expected suggestions."""
    return Site(dict(store.snapshot().pairs()), visitors, right)
