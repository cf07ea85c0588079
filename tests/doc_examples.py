"""Extract and run the code in Markdown pages. `released/write_doc_fixtures.py` imports it on Python 3.11."""

import ast
import re
import subprocess
import sys
from contextlib import suppress
from inspect import ismodule
from pathlib import Path
from pkgutil import resolve_name

import mrlab

ROOT = Path(__file__).parents[1]
PYTHON_BLOCK = re.compile(r"^```python\n(.*?)^```", re.DOTALL | re.MULTILINE)
CODE_SPAN = re.compile(r"```.*?```|`[^`\n]*`", re.DOTALL)
INTERNAL_PAGES = {"architecture.md", "engines.md"}


def list_pages(root=ROOT):
    return [root / "README.md", *sorted(root.glob("docs/*.md"))]


def list_user_pages(root=ROOT):
    return [page for page in list_pages(root) if page.name not in INTERNAL_PAGES]


def read_python_blocks(page):
    return PYTHON_BLOCK.findall(page.read_text(encoding="utf-8"))


def build_script(page):
    """Join the Python blocks of `page`, padded so that a traceback's line numbers match the page's."""
    text, script = page.read_text(encoding="utf-8"), ""
    for block in PYTHON_BLOCK.finditer(text):
        script += "\n" * (text.count("\n", 0, block.start(1)) - script.count("\n")) + block[1]
    return script


def run_examples(page, temporary_directory):
    """Run the Python blocks of `page` in a new process, in an empty working directory."""
    script, working_directory = temporary_directory / f"{page.stem}_md.py", temporary_directory / "empty"
    script.write_text(build_script(page), encoding="utf-8")
    working_directory.mkdir()
    command = [sys.executable, "-X", "utf8", script]
    return subprocess.run(command, cwd=working_directory, capture_output=True, encoding="utf-8", timeout=300)


def read_code_spans(page):
    """Return the code blocks and inline code of `page`, without their backticks."""
    return [span.strip("`") for span in CODE_SPAN.findall(page.read_text(encoding="utf-8"))]


def list_subpackages():
    return ["demos", *(name for name in dir(mrlab) if ismodule(getattr(mrlab, name)))]


def find_qualified_names(page):
    """Return each name that `page` imports from mrlab, or qualifies with `mrlab` or a subpackage."""
    code = "\n".join(read_code_spans(page))
    prefixes = "|".join(list_subpackages())
    names = set(re.findall(r"(?<![\w./=-])mrlab(?:\.\w+)+", code))
    names |= {f"mrlab.{name}" for name in re.findall(rf"(?<![\w./-])(?:{prefixes})(?:\.\w+)+", code)}
    for statement in re.findall(r"^ *(from mrlab\S* import \w.*)", code, re.MULTILINE):
        (node,) = ast.parse(statement).body
        names |= {f"{node.module}.{alias.name}" for alias in node.names}
    return names


def find_documented_exports(page):
    """Return the qualified name of each package export that `page` shows, qualified or not."""
    identifiers = set(re.findall(r"\w+", " ".join(read_code_spans(page))))
    names = set()
    for package in ["mrlab", *(f"mrlab.{name}" for name in list_subpackages())]:
        module = resolve_name(package)
        # A package with lazy exports lists them in its own `__dir__`.
        exports = dir(module) if "__dir__" in vars(module) else getattr(module, "__all__", [])
        names |= {f"{package}.{name}" for name in identifiers.intersection(exports)}
    return names


def can_resolve(name):
    with suppress(AttributeError, ImportError):
        resolve_name(name)
        return True
    return False
