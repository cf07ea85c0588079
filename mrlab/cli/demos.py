"""`mrlab demos`: a notebook's demonstrations as slides that need no network and no Python."""

import argparse
from pathlib import Path

from mrlab.datasets.bundled import get_bundled_directory
from mrlab.demos.export import export_demos
from mrlab.demos.slides import INDEX_FILE_NAME


def main(arguments: list[str]) -> int:
    parser = argparse.ArgumentParser(
        prog="mrlab demos",
        description="Run a notebook, and write an index and a page for each cell that ends in a Demo.",
    )
    parser.add_argument(
        "output_directory", type=Path, metavar="DIRECTORY", help="for the pages; it need not exist yet"
    )
    parser.add_argument(
        "notebook",
        type=Path,
        nargs="?",
        default=get_bundled_directory("notebooks") / "demos.ipynb",
        metavar="NOTEBOOK",
        help="your own, in place of the course's demos.ipynb",
    )
    parser.add_argument("--seconds", type=float, default=300, help="timeout of one cell (%(default)s)")
    options = parser.parse_args(arguments)
    if options.output_directory.suffix.lower() == ".ipynb":
        parser.error(f"the output directory comes first:  mrlab demos slides {options.output_directory}")
    if not options.seconds > 0:
        parser.error(f"--seconds must be greater than 0, not {options.seconds:g}")

    output_directory = options.output_directory.expanduser().absolute()
    for number, title in enumerate(
        export_demos(options.notebook.expanduser(), output_directory, options.seconds), 1
    ):
        print(f"{number:3}  {title}", flush=True)
    print(f"Open {(output_directory / INDEX_FILE_NAME).as_uri()}")
    return 0
