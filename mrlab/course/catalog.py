"""Discover exercises, quizzes and cards from the variables of Python files. There is no registry to edit."""

import pkgutil
import runpy
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from functools import cache
from importlib import import_module
from pathlib import Path
from typing import Any

from mrlab.course.concepts import Card
from mrlab.course.definitions import Exercise
from mrlab.course.progress_file import get_notebook_directory
from mrlab.course.questions import Quiz
from mrlab.errors import InputError, UsageError
from mrlab.runtime.task_failure import TaskFailure
from mrlab.validation import suggest_name

CUSTOM_EXERCISE_DIRECTORY = "mrlab-exercises"  # in the notebook directory


@dataclass
class Catalog:
    exercises: dict[str, Exercise] = field(default_factory=dict)
    quizzes: dict[str, Quiz] = field(default_factory=dict)
    cards: dict[str, Card] = field(default_factory=dict)

    def add_definitions(self, variables: Mapping[str, Any], allows_override: bool) -> None:
        """Add each exercise, quiz and card in `variables`, whether alone or in a list.

        Raises `UsageError` for a duplicate name, unless `allows_override` is true.
        """
        tables_by_type: dict[type, dict[str, Any]] = {
            Exercise: self.exercises,
            Quiz: self.quizzes,
            Card: self.cards,
        }
        for value in variables.values():
            for item in value if isinstance(value, list) else [value]:
                if (definitions := tables_by_type.get(type(item))) is not None:
                    if definitions.get(item.name, item) is not item and not allows_override:
                        raise UsageError(f"Two lessons define {item.name!r}. Rename one of them.")
                    definitions[item.name] = item

    def merge_files(self, files: Iterable[Path]) -> Catalog:
        """Return a copy of this catalog with the definitions in `files` added, overriding equal names."""
        catalog = Catalog(dict(self.exercises), dict(self.quizzes), dict(self.cards))
        for file in files:
            catalog.add_definitions(load_variables(file), allows_override=True)
        return catalog


def load_variables(file: Path) -> dict[str, Any]:
    """Run `file` and return its global variables. Raises `InputError` if it raises an exception."""
    try:
        return runpy.run_path(str(file), run_name=f"mrlab_exercises.{file.stem}")
    except Exception as error:
        raise InputError(
            f"{file} cannot be loaded.", hint=TaskFailure.from_exception(error).format_report()
        ) from None


@cache
def load_builtin_catalog() -> Catalog:
    """Return the definitions in `mrlab.course.lessons`."""
    catalog, lessons = Catalog(), import_module("mrlab.course.lessons")
    for module in pkgutil.iter_modules(lessons.__path__):
        catalog.add_definitions(
            vars(import_module(f"{lessons.__name__}.{module.name}")), allows_override=False
        )
    return catalog


def load_catalog() -> Catalog:
    """Return the built-in definitions and those in `CUSTOM_EXERCISE_DIRECTORY`."""
    return load_builtin_catalog().merge_files(
        sorted((get_notebook_directory() / CUSTOM_EXERCISE_DIRECTORY).glob("[!.]*.py"))
    )


def exercise(name: str | Exercise) -> Exercise:
    """Return the exercise called `name`. Raises `UsageError` if there is none."""
    return name if isinstance(name, Exercise) else get_by_name(load_catalog().exercises, name, "exercise")


def get_by_name[Item](definitions: Mapping[str, Item], name: str, noun: str) -> Item:
    """Return `definitions[name]`. Raises `UsageError`, describing the item as `noun`, if it is missing."""
    if not isinstance(name, str) or name not in definitions:
        suggestion = suggest_name(str(name), definitions)
        hint = f"Did you mean {suggestion!r}?" if suggestion else f"There are: {', '.join(definitions)}."
        raise UsageError(f"There is no {noun} named {name!r}. {hint}")
    return definitions[name]
