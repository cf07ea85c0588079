"""The latency of `course.check` and the duration of `mrlab grade`."""

import subprocess
import sys
import tempfile
import time
from pathlib import Path

from tests.course.sample_submissions import (
    ASSIGNMENT,
    BROKEN,
    CHECK_MEAN,
    CORRECT_NOTEBOOK,
    LIMITS,
    MEAN,
    MEAN_OF_MEANS,
    read_rows,
)

ROOT = Path(__file__).parents[2]
CLASS_SIZE = 100
# Each check is timed with no worker running, like the first check of a lesson.
TIMING_PREAMBLE = """
import runpy, sys, time
from mrlab import course
from mrlab.course.running.sandbox import close_workers

def run_timed_check(name, check=course.check, **parts):
    close_workers()
    start = time.perf_counter()
    feedback = check(name, **parts)
    print(name, feedback.mistake, time.perf_counter() - start, file=sys.stderr)
    return feedback

course.check = run_timed_check
"""


def measure_checks(code):
    result = subprocess.run(
        [sys.executable, "-c", TIMING_PREAMBLE + code], capture_output=True, text=True, check=True
    )
    return [(name, mistake, float(s)) for name, mistake, s in map(str.split, result.stderr.splitlines())]


def measure_grading():
    with tempfile.TemporaryDirectory() as name:
        directory = Path(name)
        valid_submissions = {f"sound-{n}": (CORRECT_NOTEBOOK, 10, 5) for n in range(CLASS_SIZE - len(BROKEN))}
        submissions = BROKEN | valid_submissions
        for student, (text, *_) in submissions.items():
            (directory / f"{student}.ipynb").write_text(text)
        (directory / "hw.toml").write_text(ASSIGNMENT)
        command = [sys.executable, "-m", "mrlab", "grade", ".", "--assignment", "hw.toml", *LIMITS]
        start = time.perf_counter()
        subprocess.run(command, cwd=directory, check=True, stdout=subprocess.DEVNULL)
        seconds = time.perf_counter() - start
        totals = {
            student: float(row["total"]) for student, row in read_rows(directory / "grades.csv").items()
        }
        assert totals == {student: case[1] + case[2] for student, case in submissions.items()}
        return seconds


def run_benchmark():
    scripts = sorted(map(str, ROOT.glob("solutions/*.py")))
    solution_checks = measure_checks(
        f"for script in {scripts!r}: runpy.run_path(script, run_name='__main__')"
    )
    ((_, mistake, mistake_seconds),) = measure_checks(MEAN_OF_MEANS + CHECK_MEAN)
    infinite_loop = "def mapper(record):\n    while record: pass\n"
    ((_, loop_mistake, loop_seconds),) = measure_checks(MEAN + infinite_loop + CHECK_MEAN)
    assert ({m for _, m, _ in solution_checks}, mistake, loop_mistake) == (
        {"None"},
        "average-of-averages",
        "endless-loop",
    )
    median_seconds = sorted(seconds for *_, seconds in solution_checks)[len(solution_checks) // 2]
    slowest, _, seconds = max(solution_checks, key=lambda check: check[2])
    return {
        f"check, median of {len(solution_checks)} worked solutions (s)": median_seconds,
        f"check, the slowest of them, {slowest} (s; limit 2)": seconds,
        "check, finding and shrinking a mistake (s; limit 2)": mistake_seconds,
        "check, stopping an endless loop (s; limit 2)": loop_seconds,
        f"grading {CLASS_SIZE} submissions, {len(BROKEN)} of them broken (s)": measure_grading(),
    }


if __name__ == "__main__":
    for label, value in run_benchmark().items():
        print(f"{label}: {value:.3g}")
