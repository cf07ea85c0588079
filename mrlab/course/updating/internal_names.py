"""Rewrite notebook code that uses the internal names that the lessons of 0.1.0 imported.

Those imports are in each lesson's first code cell, so one ImportError would skip the rest of the setup.
"""

import re
import tomllib
from collections.abc import Sequence
from pathlib import Path

_TABLES = tomllib.loads(Path(__file__).with_name("internal-names-0.1.0.toml").read_text(encoding="utf-8"))
_INTERNAL_IMPORTS: dict[str, list[str]] = _TABLES["imports"]
_PUBLIC_MODULES: dict[str, str] = _TABLES["public_modules"]
_TOPICS: dict[str, str] = _TABLES["topics"]

_IMPORT = re.compile(r"(?m)^([ \t]*)from (mrlab[\w.]*) import (\w[\w, ]*?)[ \t]*(?:#.*)?(\r?\n|\Z)")
_SOURCE_CALL = re.compile(r"\bmrlab\.source\(([\w.]+)\)")
_TOPIC_BINDING = re.compile(r'\w+ = mrlab\.source\("[\w-]+"\)\.definition')


def replace_internal_names(sources: Sequence[str]) -> tuple[list[str], list[str]]:
    """Rewrite `sources`, the cells of one notebook, to use public names.

    An internal import is replaced if a cell uses the name and it has a public equivalent, and is
    otherwise removed. Returns the new sources, and the used names that have no equivalent.
    """
    sources = [_SOURCE_CALL.sub(_replace_source_call, source) for source in sources]
    code = re.sub(r"#.*", "", "\n".join(_IMPORT.sub("", source) for source in sources))
    used_names = set(re.findall(r"(?<![\w.])\w+", code))
    unavailable_names: list[str] = []

    def replace_import(match: re.Match[str]) -> str:
        indent, module, clause_list, line_ending = match.groups()
        clauses = [clause.split() for clause in clause_list.split(",") if clause.strip()]
        internal_clauses = [clause for clause in clauses if clause[0] in _INTERNAL_IMPORTS.get(module, ())]
        if not internal_clauses:
            return match[0]
        statements = []
        for clause in clauses:
            name, local_name = clause[0], clause[-1]
            if clause not in internal_clauses:
                statements.append(f"from {module} import {' '.join(clause)}")
            elif name in _PUBLIC_MODULES:
                statements.append(f"from {_PUBLIC_MODULES[name]} import {' '.join(clause)}")
            elif local_name in used_names and name in _TOPICS:
                statements += ["import mrlab", f'{local_name} = mrlab.source("{_TOPICS[name]}").definition']
            elif local_name in used_names:
                unavailable_names.append(local_name)
        if not statements:
            return f"{indent}pass{line_ending}" if indent else ""
        return "\n".join(indent + statement for statement in statements) + str(line_ending)

    return [_IMPORT.sub(replace_import, source) for source in sources], unavailable_names


def has_topic_binding(source: str) -> bool:
    """Return whether `replace_internal_names` bound a name in `source` that another cell needs."""
    return _TOPIC_BINDING.search(source) is not None


def _replace_source_call(match: re.Match[str]) -> str:
    return f'mrlab.source("{_TOPICS[match[1]]}")' if match[1] in _TOPICS else match[0]
