"""Concept cards: a term, what it is, and why it matters."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Card:
    lesson: int
    name: str
    what: str
    why: str
