"""Parse docs/api.md. `python -m tests.api_reference` rewrites its signatures from the code."""

import dataclasses
import inspect
import re
from annotationlib import Format
from pkgutil import resolve_name

from tests.doc_examples import ROOT

API_PAGE = ROOT / "docs" / "api.md"
MAX_DEFAULT_LENGTH = 50
SECTION_HEADING = re.compile(r"#+ `(mrlab[\w.]*)`")
ENTRY_ROW = re.compile(r"\| `((\w+)(\(.*?\))?)` \|")


@dataclasses.dataclass
class Entry:
    """A table row. Constants, attributes and classes that only mrlab instantiates have no parameter list."""

    parent: str
    name: str
    signature: str
    has_parameter_list: bool


def parse_entries(text):
    entries, parent = [], None
    for line in text.splitlines():
        if heading := SECTION_HEADING.match(line):
            parent = heading[1]
        elif row := ENTRY_ROW.match(line):
            entries.append(Entry(parent, row[2], row[1], bool(row[3])))
    return entries


def format_default(value):
    if inspect.isroutine(value) or inspect.isclass(value):
        return "..." if value.__name__.startswith(("_", "<")) else value.__name__
    text = repr(value).replace("'", '"') if value != '"' else repr(value)
    return "..." if "<" in text or len(text) > MAX_DEFAULT_LENGTH else text


class SourceText(str):
    """A default value that `inspect.Signature` prints without quotes."""

    __repr__ = str.__str__


def format_signature(entry):
    """Return the code's signature for `entry`, without annotations and `self`."""
    value = getattr(resolve_name(entry.parent), entry.name)
    if not entry.has_parameter_list:
        return entry.name
    parameters = [
        inspect.Parameter(name, parameter.kind)
        if parameter.default is parameter.empty
        else inspect.Parameter(name, parameter.kind, default=SourceText(format_default(parameter.default)))
        for name, parameter in inspect.signature(value, annotation_format=Format.STRING).parameters.items()
        if name != "self"
    ]
    return f"{entry.name}{inspect.Signature(parameters)}"


def update_signatures(text):
    entries = iter(parse_entries(text))
    return re.sub(f"(?m)^{ENTRY_ROW.pattern}", lambda _: f"| `{format_signature(next(entries))}` |", text)


if __name__ == "__main__":
    API_PAGE.write_text(update_signatures(API_PAGE.read_text(encoding="utf-8")), encoding="utf-8")
