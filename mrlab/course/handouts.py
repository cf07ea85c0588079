"""Create a copy of an instructor's exercise file without its reference implementations."""

import ast
import json
import os
import tokenize
from collections import defaultdict
from pathlib import Path
from typing import Any

from mrlab.course import catalog
from mrlab.course.definitions import Exercise, Recorded
from mrlab.errors import UsageError
from mrlab.trace import archive
from mrlab.writing import write_atomically


def handout(file: str | os.PathLike[str], folder: str | os.PathLike[str]) -> Path:
    """Copy `file` into `folder`/mrlab-exercises, replacing each reference with its recorded results.

    Returns the copy's path. Raises `UsageError` if that is `file`, or a reference is not a top-level `def`.
    """
    file, output_path = Path(file), Path(folder, catalog.CUSTOM_EXERCISE_DIRECTORY, Path(file).name)
    if output_path.resolve() == file.resolve():
        raise UsageError(f"The handout would replace {file}. Keep your own copy in another directory.")
    answers: dict[str, list[Any]] = defaultdict(list)
    for exercise in catalog.Catalog().merge_files([file]).exercises.values():
        answers[getattr(exercise.reference, "__qualname__", "")] += _record_expected_results(exercise)
    with tokenize.open(file) as stream:
        lines = stream.readlines()
    definitions = [node for node in ast.parse("".join(lines)).body if isinstance(node, ast.FunctionDef)]
    if answers.keys() - {node.name for node in definitions}:
        raise UsageError(
            f"Each reference in {file.name} must be a top-level def, so that the handout can omit it."
        )
    for node in reversed(definitions):
        if node.name in answers:
            start = min([node.lineno, *(decorator.lineno for decorator in node.decorator_list)]) - 1
            arguments = f"{json.dumps(answers[node.name])!r}, version={Recorded.VERSION}"
            recorded = f"{node.name} = Recorded({arguments})\n"
            lines[start : node.end_lineno] = ["from mrlab.course import Recorded\n\n", recorded]
    return write_atomically(output_path, "".join(lines).encode())


def _record_expected_results(exercise: Exercise) -> list[Any]:
    inputs = [*exercise.generate_inputs(), *(exercise.input(budget.size) for budget in exercise.budgets)]
    return [
        [archive.encode_value(data), archive.encode_value(exercise.compute_expected(data))] for data in inputs
    ]
