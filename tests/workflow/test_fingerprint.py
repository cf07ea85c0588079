import os
import subprocess
import sys

import pytest

from mrlab.serialization.fingerprint import compute_fingerprint

CODE = """
import dataclasses, enum, functools, re, sys, threading
from random import random
import numpy

STOP, LOCK, WORD = {"a", "the", "of"}, threading.Lock(), re.compile("[a-z]+")
TABLE = {"lock": LOCK, "weights": numpy.array([1.5]), "names": {"x": 0}.keys(), "out": sys.stdout}
TABLE["itself"] = TABLE
split = "unused"

class Mood(enum.Enum):
    GLAD = "glad"

@dataclasses.dataclass(frozen=True)
class Word:
    size: int = 3
    @property
    def long(self):
        return self.size > 8

@functools.cache
def depth(n):
    return n and depth(n - 1) + 11

def make(limit):
    def mapper(line, least=4):
        for word in line.split():
            yield [w for w in WORD.findall(word) if w not in STOP]
            yield Word(), depth(limit), TABLE, random(), Mood
    return mapper

mapper = functools.partial(make(20), least=5)
"""


def compute_mapper_fingerprint(code):
    namespace = {"__name__": "__main__"}
    exec(code, namespace)
    return compute_fingerprint(namespace["mapper"])


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ('"the"', '"an"'),
        ("[a-z]", "[a-y]"),
        ("1.5", "2.5"),
        ('"x"', '"y"'),
        ('"glad"', '"sad"'),
        ("= 3", "= 2"),
        ("> 8", ">= 8"),
        ("+ 11", "+ 12"),
        ("least=4", "least=6"),
        ("least=5", "least=6"),
        ("make(20)", "make(21)"),
        ("line.split", "line.rsplit"),
    ],
)
def test_change_to_referenced_code_or_value_changes_fingerprint(old, new):
    assert compute_mapper_fingerprint(CODE.replace(old, new)) != compute_mapper_fingerprint(CODE)


def test_comments_line_numbers_and_unrelated_variables_do_not_change_fingerprint():
    assert compute_mapper_fingerprint(
        "\n\n# a note\n" + CODE.replace('"unused"', '"changed"') + "random()"
    ) == compute_mapper_fingerprint(CODE)


def test_fingerprint_is_independent_of_hash_seed():
    script = f"{CODE}\nfrom mrlab.serialization.fingerprint import compute_fingerprint\n"
    script += "print(compute_fingerprint(mapper))"
    environments = [os.environ | {"PYTHONHASHSEED": seed} for seed in "12"]
    assert (
        len({subprocess.check_output([sys.executable, "-c", script], env=env) for env in environments}) == 1
    )
