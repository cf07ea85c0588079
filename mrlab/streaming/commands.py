"""Resolve a command to an executable program, and report before the job anything that prevents its start."""

import os
import re
import shlex
import shutil
import sys
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path
from typing import Any

from mrlab.errors import InputError, UsageError
from mrlab.streaming.properties import parse_java_class

IDENTITIES = ("IdentityMapper", "IdentityReducer")
# A quoted string, an unquoted word, or an unmatched quote.
COMMAND_TOKEN = re.compile(r"""'([^']*)'|"([^"]*)"|([^ '"]+)|(['"])""")
CRLF_ADVICE = "Save it with LF line endings (in JupyterLab or any editor), or run: dos2unix {}"


@dataclass(frozen=True)
class Command:
    role: str
    text: str  # as it was typed
    words: tuple[str, ...] = ()  # with the program's full path first; none, if lines pass straight through
    hint: str = ""  # a likely cause, should it fail

    def __str__(self) -> str:
        return f"{self.role} `{self.text}`"


def resolve_shipped_files(files: Iterable[Any]) -> dict[str, str]:
    """Map each name in a task's working directory to its path. `path#name` gives a file another name."""
    shipped: dict[str, str] = {}
    for entry in map(os.fspath, files):
        path, _, alias = (entry, "", "") if os.path.exists(entry) else entry.partition("#")
        path = os.path.abspath(os.path.expanduser(path.removeprefix("file://")))
        name = alias or os.path.basename(path)
        if not os.path.exists(path):
            raise InputError(f"-files names {entry}, but there is no {path}.")
        if name != Path(name).name or name == ".." or shipped.setdefault(name, path) != path:
            raise UsageError(f"-files {entry} needs a plain name of its own. Try:  {path}#another-name")
    return shipped


def find_command(role: str, supplied: Any, shipped: Mapping[str, str]) -> Command:
    """Split a command into words, as Hadoop does: quotes count, but there is no shell."""
    if supplied is None:
        return Command(role, "identity")
    if isinstance(supplied, str) and (class_name := parse_java_class(supplied)) in IDENTITIES:
        return Command(role, str(class_name))
    text, words = _parse_words(role, supplied)
    if parse_java_class(words[0]) or (words == ["aggregate"] and not _locate_file("aggregate", shipped)):
        raise UsageError(f"The {role} {text} is a Java class, and only programs can run here. Try a script.")
    local = [_locate_file(word, shipped) for word in words]
    program = local[0] or shutil.which(words[0])
    if program is None:
        raise InputError(
            f"The {role} `{text}` cannot start: there is no {words[0]} in {os.getcwd()}, among -files, "
            "or on PATH.",
            hint="Check its name, or give its full path.",
        )
    # A task with -files has its own directory, where the caller's other scripts need their full paths.
    arguments = [
        path if path and shipped and Path(word).parts[0] not in shipped and Path(word).suffix else word
        for word, path in zip(words[1:], local[1:], strict=True)
    ]
    with_crlf = [path for path in local if path and _read_first_line(path).endswith(b"\r\n")]
    hint = f"{with_crlf[0]} has CRLF line endings. {CRLF_ADVICE.format(with_crlf[0])}" if with_crlf else ""
    if os.name == "nt" and program.endswith(".py"):  # Windows knows nothing of #! lines
        return Command(role, text, (sys.executable, program, *arguments))
    _check_program(f"The {role} {words[0]}", program)
    return Command(role, text, (program, *arguments), hint)


def find_script_files(command: Command, shipped: Mapping[str, str]) -> list[str]:
    """Return the paths of the user's files that `command` names."""
    return [path for word in command.words if (path := _locate_file(word, shipped))]


def split_command(text: str) -> list[str]:
    r"""Split as Hadoop's `PipeMapRed.splitArgs` does: a space or a quote ends a word, and `\` is literal.

    >>> split_command(r"cut -d' ' -f1 a\b")
    ['cut', '-d', ' ', '-f1', 'a\\b']
    """
    tokens = COMMAND_TOKEN.findall(text.strip())
    if any(unmatched_quote for *_, unmatched_quote in tokens):
        raise UsageError(
            f"The command `{text}` cannot be split into words: a quote is not closed.",
            hint="A backslash does not escape a quote. Try enclosing it in the other kind of quote.",
        )
    if not (words := [word for word in map("".join, tokens) if word]):
        raise UsageError(f"The command `{text}` names no program.")
    return words


def _parse_words(role: str, supplied: Any) -> tuple[str, list[str]]:
    if isinstance(supplied, os.PathLike) or (isinstance(supplied, str) and os.path.isfile(supplied)):
        supplied = [supplied]
    if isinstance(supplied, (list, tuple)) and supplied:
        return shlex.join(map(str, supplied)), list(map(str, supplied))
    if not isinstance(supplied, str) or not supplied.strip():
        raise UsageError(
            f'The {role} must be a command, such as "python3 {role}.py", not {supplied!r}.',
            hint="For Python functions, use mapreduce.run.",
        )
    words = split_command(supplied)
    for word, following in pairwise(words):
        if (
            word in ("|", "&&")
            and f" {word} " in supplied
            and (shutil.which(following) or os.path.isfile(following))
        ):
            quote = next((quote for quote in "'\"" if quote not in supplied), None)
            advice = f"Try:  sh -c {quote}{supplied}{quote}" if quote else "Try putting it in a shell script."
            raise UsageError(
                f"The {role} `{supplied}` needs a shell for its {word}, and Streaming uses none.", hint=advice
            )
    return supplied, words


def _locate_file(word: str, shipped: Mapping[str, str]) -> str | None:
    """Return the file that `word` names, among the shipped files or else in the current directory."""
    head, *rest = Path(word).parts or [""]
    candidates = [os.path.join(shipped[head], *rest)] if head in shipped else []
    return next((os.path.abspath(path) for path in [*candidates, word] if os.path.isfile(path)), None)


def _read_first_line(path: str) -> bytes:
    try:
        with open(path, "rb") as file:
            return file.readline(500)
    except OSError:
        return b""  # a program can be runnable without being readable


def _check_program(subject: str, path: str) -> None:
    line, quoted = _read_first_line(path), shlex.quote(path)
    if line.startswith(b"\xef\xbb\xbf#!"):
        raise InputError(
            f"{subject} begins with a byte-order mark, which hides its #! line.",
            hint="Save it as UTF-8 without a BOM.",
        )
    if line.startswith(b"#!") and line.endswith(b"\r\n"):
        raise InputError(
            f"{subject} was saved with CRLF (Windows) line endings, so its #! line names a program that "
            "ends in a carriage return.",
            hint=CRLF_ADVICE.format(quoted),
        )
    if not os.access(path, os.X_OK):
        raise InputError(
            f"{subject} is not executable.", hint=f"Try:  chmod +x {quoted}   or name its interpreter first."
        )
    interpreter = os.fsdecode(line[2:]).split()[:1] if line.startswith(b"#!") else []
    if interpreter and not os.path.isfile(interpreter[0]):
        raise InputError(
            f"{subject} asks for {interpreter[0]} in its first line, and this machine has no such program.",
            hint="For Python, try:  #!/usr/bin/env python3",
        )
