"""An answer that uses Python 3.15's features passes in a plain run, in `course.check` and in the grader."""

import runpy
from pathlib import Path

from mrlab import course, mapreduce
from mrlab.cli import main
from tests.course.sample_submissions import CHECK_MEAN, START, create_notebook, read_rows

DEFINITIONS = """
import functools
from dataclasses import dataclass
from typing import TYPE_CHECKING
lazy import json
lazy from operator import truediv
if TYPE_CHECKING:
    from collections.abc import Iterator

type Pair[T] = tuple[str, T]
MISSING = sentinel("MISSING")
WEIGHTS = frozendict(record=1)

@dataclass(frozen=True)
class Sum[T: float]:
    total: T
    count: int
    next: Sum[T] | None = None
    unit: object = MISSING

@functools.cache
def get_weight(name: str) -> int:
    return json.loads(str(WEIGHTS[name]))
"""
ANSWER = """
def add[T](sums: Iterator[Sum[T]]) -> Sum[T]:
    numbers = [*(item.total, item.count) for item in sums if item.unit is MISSING]
    return Sum(sum(numbers[::2]), sum(numbers[1::2]))

def mapper(record: Pair[float]) -> Iterator[Pair[Sum]]:
    assert Pair.__name__ == "Pair"
    match record:
        case (key, value):
            yield key, Sum(t"{value}".values[0], get_weight("record"))

def combiner(key, sums: Iterator[Sum]):
    yield key, add(sums)

def reducer(key, sums: Iterator[Sum]):
    match add(sums):
        case Sum(total, count):
            yield key, truediv(total, count)
"""


def test_script_passes_plain_run_check_and_audit():
    Path("answer.py").write_text(DEFINITIONS + ANSWER)
    namespace = runpy.run_path("answer.py", run_name="__main__")
    parts = {role: namespace[role] for role in ("mapper", "combiner", "reducer")}
    records = [("a", 1), ("a", 4), ("b", 3)]
    assert dict(mapreduce.run(records, **parts).output) == {"a": 2.5, "b": 3}
    for feedback in (course.check("mean", **parts), course.audit(records, **parts)):
        assert feedback.passed, str(feedback)


def test_notebook_earns_full_marks():
    Path("submissions").mkdir()
    Path("submissions/ann.ipynb").write_text(create_notebook(START, DEFINITIONS, ANSWER, CHECK_MEAN))
    assert main(["grade", "submissions", "--jobs", "1"]) == 0
    row = read_rows("grades.csv")["ann"]
    assert (row["total"], row["notes"]) == ("10", "")
