"""Flashcards and the glossary. They are plain HTML, so they work without a kernel."""

from collections.abc import Iterable
from dataclasses import dataclass

from mrlab.course.concepts import Card
from mrlab.course.display.markup import (
    apply_stylesheet,
    escape_html,
    render_details,
    render_prose,
    render_tag,
)


@dataclass(frozen=True, repr=False)
class Deck:
    """Displays `cards` as flashcards, or as a glossary if `as_glossary` is true."""

    cards: tuple[Card, ...]
    as_glossary: bool = False

    def __repr__(self) -> str:
        return "\n\n".join(f"{c.name} (lesson {c.lesson}): {c.what} {c.why}" for c in self.cards)

    def _repr_html_(self) -> str:
        return render_glossary(self.cards) if self.as_glossary else render_flashcards(self.cards)


def render_flashcards(cards: Iterable[Card]) -> str:
    backs = {
        c.name: render_tag("p", render_prose(c.what))
        + render_tag("p", f"<b>Why it matters.</b> {render_prose(c.why)}")
        for c in cards
    }
    instructions = render_tag(
        "div", "Say what each one is and why it matters. Then click to turn it over.", "mc-quiet"
    )
    return apply_stylesheet(
        instructions
        + render_tag("div", "".join(map(render_details, backs, backs.values(), strict=True)), "mc-deck")
    )


def render_glossary(cards: Iterable[Card]) -> str:
    entries = [
        render_tag(
            "dt",
            f"{escape_html(card.name)} "
            + render_tag("span", f"lesson {escape_html(card.lesson)}", "mc-quiet"),
        )
        + render_tag("dd", render_prose(f"{card.what} {card.why}"))
        for card in cards
    ]
    return apply_stylesheet(render_tag("dl", "".join(entries)))
