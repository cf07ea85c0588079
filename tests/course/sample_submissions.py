"""Correct and broken submissions, for the grader's tests and benchmark."""

import csv

import nbformat

START = "from mrlab import course\nimport re"
MEAN = """
def mapper(record):
    yield record[0], (record[1], 1)

def combiner(key, shares):
    yield key, tuple(map(sum, zip(*shares)))

def reducer(key, shares):
    total, count = map(sum, zip(*shares))
    yield key, total / count
"""
MEAN_OF_MEANS = """
def mapper(record):
    yield record

def reducer(key, values):
    values = list(values)
    yield key, sum(values) / len(values)

combiner = reducer
"""
CHECK_MEAN = 'course.check("mean", mapper=mapper, combiner=combiner, reducer=reducer)'
WORDS = """
def find_words(line):
    return [(word, 1) for word in re.findall("[a-z]+", line.lower())]

course.check("words", mapper=find_words)
"""
STUBS = "def mapper(record): ...\ndef reducer(key, values): ...\ncombiner = None\n"
ASSIGNMENT = "[exercises]\nmean = 10\nwords = 5\n"


def create_notebook(*cells):
    return nbformat.writes(nbformat.v4.new_notebook(cells=list(map(nbformat.v4.new_code_cell, cells))))


CORRECT_NOTEBOOK = create_notebook(START, MEAN, CHECK_MEAN, WORDS)


def create_notebook_with_prefix(code):
    """Return a correct notebook, with `code` inserted before the answer to "mean" in the same cell."""
    return create_notebook(START, code + MEAN, CHECK_MEAN, WORDS)


# name: (notebook, expected points for mean, expected points for words, expected text in notes)
BROKEN = {
    "truncated": (CORRECT_NOTEBOOK[: CORRECT_NOTEBOOK.index("find_words")], 10, 0, "is damaged"),
    "no-notebook": ("%PDF-1.7", 0, 0, "is no notebook"),
    "syntax-error": (create_notebook_with_prefix("def oops(:"), 0, 5, "SyntaxError"),
    "deleted-cell": (create_notebook(START, MEAN, WORDS), 0, 5, "mean: not-checked"),
    "copied-cell": (create_notebook(START, MEAN, CHECK_MEAN, WORDS, WORDS, STUBS + CHECK_MEAN), 10, 5, ""),
    "endless-cell": (create_notebook_with_prefix("while True: pass"), 0, 5, "was stopped after"),
    "endless-mapper": (
        create_notebook(START, MEAN, "def mapper(record):\n    while record: pass", CHECK_MEAN, WORDS),
        0,
        5,
        "endless-loop",
    ),
    "asks-for-input": (create_notebook_with_prefix("input('Your name?')"), 0, 5, "calls input()"),
    "dead-kernel": (create_notebook_with_prefix("import os; os._exit(1)"), 0, 5, "killed the kernel"),
    "out-of-memory": (
        create_notebook_with_prefix("import time; hoard = b'x' * 600_000_000; time.sleep(60)"),
        0,
        5,
        "took more than 500 MB",
    ),
}
LIMITS = ["--memory", "500", "--cell-timeout", "10"]


def read_rows(path, key="id"):
    with open(path, encoding="utf-8-sig", newline="") as file:
        return {row[key]: row for row in csv.DictReader(file)}
