"""docs/api.md lists every documented public name, with the signature that the code has."""

import inspect
from pkgutil import resolve_name

from tests.api_reference import API_PAGE, format_signature, parse_entries
from tests.doc_examples import (
    can_resolve,
    find_documented_exports,
    find_qualified_names,
    list_user_pages,
)

ENTRIES = parse_entries(API_PAGE.read_text(encoding="utf-8"))
TOPIC_PAGES = [page for page in list_user_pages() if page != API_PAGE]


def test_signatures_match_code():
    expected = [format_signature(entry) for entry in ENTRIES]
    assert [entry.signature for entry in ENTRIES] == expected, "run `python -m tests.api_reference`"


def test_every_function_has_parameter_list():
    bare_entries = [entry for entry in ENTRIES if not entry.has_parameter_list]
    values = [getattr(resolve_name(entry.parent), entry.name) for entry in bare_entries]
    assert list(filter(inspect.isfunction, values)) == []


def test_every_documented_name_is_listed():
    names = {name for page in TOPIC_PAGES for name in find_qualified_names(page) if can_resolve(name)}
    names |= {name for page in TOPIC_PAGES for name in find_documented_exports(page)}
    assert {"mrlab.Cluster", "mrlab.mapreduce.run", "mrlab.pregel.compare_engines"} <= names
    listed_names = {f"{entry.parent}.{entry.name}" for entry in ENTRIES}
    assert {name for name in names - listed_names if not inspect.ismodule(resolve_name(name))} == set()
