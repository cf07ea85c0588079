"""The small data files that are bundled with mrlab for its lessons."""

from pathlib import Path

from mrlab.errors import InputError


def get_bundled_directory(name: str) -> Path:
    """Return the directory `name`, "data" or "notebooks", of an installed package or a checkout."""
    package = Path(__file__).resolve().parent.parent
    installed = package / f"_{name}"
    return installed if installed.is_dir() else package.parent / name


def path(name: str) -> Path:
    """Return the path of the bundled file `name`. Raises InputError if there is none.

    >>> path("ferry.txt").name
    'ferry.txt'
    """
    files = {file.name: file for file in sorted(get_bundled_directory("data").glob("[!.]*"))}
    if name not in files:
        raise InputError(
            f"There is no bundled file named {name!r}.", hint=f"Choose from: {', '.join(files)}."
        )
    return files[name]


def lines(name: str) -> list[str]:
    """Return the lines of the bundled file `name`, without endings. Raises InputError if there is none.

    >>> lines("temperatures.txt")[0]
    'harbour 06:00 9'
    """
    return path(name).read_text(encoding="utf-8").splitlines()
