"""The Unix tools of the lessons, for machines that lack them. Run as:  python stand_ins.py sort -rn

Each is a real process that reads stdin and writes stdout. It knows only its tool's commonest options,
and refuses the rest. Lines are read as Latin-1, so that they compare byte by byte.
"""

import heapq
import os
import re
import sys
from collections.abc import Callable, Iterable, Iterator
from getopt import GetoptError, getopt
from itertools import groupby, islice
from tempfile import TemporaryFile
from typing import Any

type Lines = Iterable[str]
NUMBER = re.compile(r"[ \t]*(-?(?:\d+\.?\d*|\.\d+))")
AWK = re.compile(
    r'\s*(?:\$(\d+)\s*([=!]=)\s*(?:"([^"\\]*)"|(\d+)))?\s*\{\s*print((?:\s*\$\d+\s*,?)*)\s*\}\s*'
)
BYTES: dict[str, Any] = {"encoding": "latin-1", "newline": "\n"}


def read_lines(files: list[str]) -> Iterator[str]:
    for name in files or ["-"]:
        with open(0 if name == "-" else name, **BYTES) as file:
            yield from (line.removesuffix("\n") for line in file)


def parse_arguments(words: list[str], known: str) -> tuple[dict[str, str], Iterator[str]]:
    options, files = getopt(words, known)
    return dict(options), read_lines(files)


def cat(words: list[str]) -> Lines:
    return parse_arguments(words, "")[1]


def awk(words: list[str]) -> Lines:
    if not words or not (program := AWK.fullmatch(words[0])):
        raise GetoptError("only programs such as '{print $7}' and '$9 == 404 {print $1, $7}' are known")
    tested, comparison, text, number, printed = program.groups()
    if re.search(r"\d\s*\$", printed):
        raise GetoptError("put commas between the fields to print")
    columns = [int(column) for column in re.findall(r"\d+", printed)] or [0]
    for line in read_lines(words[1:]):
        fields = dict(enumerate([line, *re.findall(r"[^ \t]+", line)]))
        if not tested or (fields.get(int(tested), "") == (number or text)) == (comparison == "=="):
            yield " ".join(fields.get(column, "") for column in columns)


def sort_externally(
    lines: Lines, capacity_bytes: int, key: Callable[[str], Any] | None, reverse: bool
) -> Lines:
    """Sort as much as fits in `capacity_bytes` bytes, write it to a file, and in the end merge the files."""
    runs, batch, used = [], [], 0
    for line in lines:
        batch.append(line)
        used += len(line) + 64
        if used >= capacity_bytes:
            runs.append(run := TemporaryFile("w+", **BYTES))  # noqa: SIM115
            run.writelines(f"{line}\n" for line in sorted(batch, key=key, reverse=reverse))
            run.seek(0)
            batch, used = [], 0
    spilled = [(line[:-1] for line in run) for run in runs]
    return heapq.merge(*spilled, sorted(batch, key=key, reverse=reverse), key=key, reverse=reverse)


def sort(words: list[str]) -> Lines:
    options, lines = parse_arguments(words, "rnuS:")
    if "-n" in options and "-u" in options:
        raise GetoptError("-n and -u together are not known")

    def get_numeric_key(line: str) -> tuple[float, str]:
        return float(number[1]) if (number := NUMBER.match(line)) else 0, line

    capacity_bytes = int(options.get("-S", 65536)) * 1024
    lines = iter(
        sort_externally(lines, capacity_bytes, get_numeric_key if "-n" in options else None, "-r" in options)
    )
    return (line for line, _ in groupby(lines)) if "-u" in options else lines


def uniq(words: list[str]) -> Lines:
    options, lines = parse_arguments(words, "c")
    for line, repeats in groupby(lines):
        yield f"{sum(1 for _ in repeats):7} {line}" if "-c" in options else line


def head(words: list[str]) -> Lines:
    options, lines = parse_arguments([re.sub(r"^-(\d+)$", r"-n\1", word) for word in words], "n:")
    return islice(lines, int(options.get("-n", 10)))


def grep(words: list[str]) -> Lines:
    options, (pattern, *files) = getopt(words, "vE")
    if ("-E", "") not in options:
        if "\\" in pattern.replace("\\.", ""):
            raise GetoptError("patterns with backslashes need -E")
        pattern = re.sub(r"[+?|(){}]", r"\\\g<0>", pattern)
    return (line for line in read_lines(files) if bool(re.search(pattern, line)) != (("-v", "") in options))


def wc(words: list[str]) -> Lines:
    options, lines = parse_arguments(words, "l")
    if "-l" not in options:
        raise GetoptError("only wc -l is known")
    return [str(sum(1 for _ in lines))]


TOOLS = {tool.__name__: tool for tool in (cat, awk, sort, uniq, head, grep, wc)}

if __name__ == "__main__":
    try:
        with open(1, "w", **BYTES) as stdout:
            arguments = [
                os.fsencode(w).decode("latin-1") if not os.path.exists(w) else w for w in sys.argv[2:]
            ]
            stdout.writelines(f"{line}\n" for line in TOOLS[sys.argv[1]](arguments))
    except (GetoptError, ValueError, OSError, re.error) as error:
        print(f"the Python stand-in for {sys.argv[1]}: {error}", file=sys.stderr)
        sys.exit(2)
