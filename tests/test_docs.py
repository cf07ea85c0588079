"""The Python blocks of each documentation page run, and its links resolve."""

import re

import pytest

from tests.doc_examples import CODE_SPAN, ROOT, list_pages, read_python_blocks, run_examples

PAGES = [*list_pages(), ROOT / "CONTRIBUTING.md"]


def list_anchors(page):
    """Return the fragment identifiers that GitHub generates for the headings of `page`."""
    headings = re.findall(r"^#+ (.+)", page.read_text(encoding="utf-8"), re.MULTILINE)
    return [re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings]


@pytest.mark.parametrize("page", list(filter(read_python_blocks, PAGES)), ids=lambda page: page.name)
def test_examples_run(page, tmp_path):
    result = run_examples(page, tmp_path)
    assert result.returncode == 0, result.stderr


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_resolve_to_files_and_headings(page):
    prose = CODE_SPAN.sub("", page.read_text(encoding="utf-8"))
    for path, anchor in re.findall(r"\]\(([^):#]*)(?:#([^)]*))?\)", prose):
        target = page.parent / path if path else page
        assert target.exists(), path
        if anchor and target.suffix == ".md":
            assert anchor in list_anchors(target), path


def test_the_architecture_guide_names_things_where_they_are():
    links = re.findall(
        r"\[`(\w+)`\]\(\.\./(mrlab/\S+?\.py)\)", (ROOT / "docs/architecture.md").read_text("utf-8")
    )
    assert len(links) > 20
    for name, path in links:
        assert re.search(rf"(def|class) {name}\b", (ROOT / path).read_text("utf-8")), (name, path)
