"""Write data/docs/: the Python blocks and the names that the user docs of mrlab 0.1.0 show.

Run it with the Python in which 0.1.0 is installed: `python write_doc_fixtures.py CHECKOUT_OF_0.1.0`.
"""

import sys
from pathlib import Path

sys.path.append(str(Path(__file__).parents[1]))
from doc_examples import (
    can_resolve,
    find_documented_exports,
    find_qualified_names,
    list_user_pages,
    read_python_blocks,
)

OUTPUT_DIRECTORY = Path(__file__).with_name("data") / "docs"


def write_fixtures(checkout):
    OUTPUT_DIRECTORY.mkdir(exist_ok=True)
    names = set()
    for page in list_user_pages(checkout):
        names |= find_qualified_names(page) | find_documented_exports(page)
        if blocks := read_python_blocks(page):
            text = "\n".join(f"```python\n{block}```\n" for block in blocks)
            (OUTPUT_DIRECTORY / page.name).write_text(text, encoding="utf-8")
    print("Omitted, since they are not names in 0.1.0:", sorted(n for n in names if not can_resolve(n)))
    text = "".join(f"{name}\n" for name in sorted(filter(can_resolve, names)))
    (OUTPUT_DIRECTORY / "names.txt").write_text(text, encoding="utf-8")


if __name__ == "__main__":
    write_fixtures(Path(sys.argv[1]))
