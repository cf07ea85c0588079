import datetime as dt
import math
import shutil
import tarfile
import uuid
from decimal import Decimal
from fractions import Fraction
from pathlib import Path

import pytest

collect_ignore = [
    "data",
    "write_doc_fixtures.py",
    "write_fixtures.py",
    "write_pickle_version_2.py",
    "write_solved_lessons.py",
]


@pytest.fixture
def released(tmp_path):
    """A copy of the files that mrlab 0.1.0 wrote. Opening a store or a workflow may write to it."""
    return shutil.copytree(Path(__file__).with_name("data"), tmp_path / "released")


@pytest.fixture
def lessons(tmp_path):
    """The directory that `mrlab lab` of 0.1.0 created."""
    with tarfile.open(Path(__file__).with_name("data") / "lessons.tar.xz") as archive:
        archive.extractall(tmp_path / "lessons")
    return tmp_path / "lessons"


@pytest.fixture
def builtin_values():
    """The values that write_fixtures.py stored in each format that accepts them."""
    return [
        *(
            None,
            True,
            2**70,
            1.5,
            -math.inf,
            "é\t\n",
            b"\x00\xff",
            1 + 2j,
            (1, ("a",)),
            [1, [2]],
            {(1, 2): "a"},
        ),
        *({1, 2}, frozenset("a"), Decimal("1.10"), Fraction(1, 3), uuid.UUID(int=7), dt.date(2020, 2, 29)),
        *(dt.datetime(2020, 2, 29, 12, 30, tzinfo=dt.UTC), dt.time(12, 30), dt.timedelta(1, 2, 3)),
    ]
