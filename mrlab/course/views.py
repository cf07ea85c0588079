"""The entry points that display quizzes, flashcards, the glossary and progress."""

from mrlab.course import catalog
from mrlab.course.display.cards import Deck
from mrlab.course.display.progress import ProgressView
from mrlab.course.display.quiz import QuizView
from mrlab.course.questions import Quiz
from mrlab.errors import UsageError


def quiz(name: str | Quiz, seed: int = 0) -> QuizView:
    """Return the quiz `name` with its stored answers. `seed` selects the data of its `Predict` questions.

    Raises `UsageError` if there is no such quiz.
    """
    from mrlab.course.display.quiz import QuizView

    found = (
        name if isinstance(name, Quiz) else catalog.get_by_name(catalog.load_catalog().quizzes, name, "quiz")
    )
    return QuizView(found, seed)


def cards(lesson: int | None = None) -> Deck:
    """Return the flashcards of `lesson`, or of all lessons. Raises `UsageError` if there are none."""
    all_cards = sorted(catalog.load_catalog().cards.values(), key=lambda card: card.lesson)
    if not (selected_cards := tuple(card for card in all_cards if lesson in (None, card.lesson))):
        raise UsageError(
            f"Lesson {lesson!r} has no cards. These have: {sorted({c.lesson for c in all_cards})}."
        )
    return Deck(selected_cards)


def glossary(word: str = "") -> Deck:
    """Return the terms whose entry contains `word`, alphabetically. Raises `UsageError` if there are none."""
    found = [card for card in cards().cards if word.casefold() in f"{card.name} {card.what}".casefold()]
    if not found:
        raise UsageError(f"No entry of the glossary has {word!r}. Try course.glossary() for all of them.")
    return Deck(tuple(sorted(found, key=lambda card: card.name.casefold())), as_glossary=True)


def progress() -> ProgressView:
    """Return a table of your progress in each lesson, with buttons that download and restore your work."""
    from mrlab.course.display.progress import ProgressView

    return ProgressView()
