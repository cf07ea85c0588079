from collections import Counter
from heapq import merge
from itertools import chain, groupby

import pytest

from mrlab import course


@pytest.fixture(scope="module")
def lesson(open_lesson):
    return open_lesson("01")


def test_pipeline_scripts_and_cluster_match_counter(lesson):
    expected = {page: str(n) for page, n in Counter(line.split()[6] for line in lesson.log).items()}
    assert dict(line.split()[::-1] for line in lesson.small.output) == expected
    assert dict(line.split() for line in lesson.by_pipe.output) == dict(lesson.on_cluster.output) == expected
    assert lesson.on_cluster.counters["Log,Malformed lines"] == 1 and all(lesson.on_cluster.parts)


def test_pipeline_without_sort_gives_wrong_counts(lesson):
    assert len(lesson.unsorted.output) > len(lesson.small.output)
    assert lesson.unsorted.output[0] != lesson.small.output[0]


def test_malformed_lines_produce_empty_pages(lesson):
    assert lesson.has_text("three empty") and lesson.top.log_check.malformed == 3
    assert lesson.top.stages[2].head(4) == ["", "", "", "/"]


def test_only_hash_table_exceeds_memory_at_largest_size(lesson):
    assert [(t.method, t.keys) for t in lesson.contest.trials if not t.finished] == [("hash table", 500_000)]


def test_one_function_reads_four_descriptor_types(lesson, capsys):
    lesson.run_cells("descriptors")
    assert [line.split()[-2] for line in capsys.readouterr().out.splitlines()] == ["2", "2", "0", "2"]


def test_only_unmodified_log_format_gives_correct_top_page(lesson):
    assert [form for form, line in lesson.winners.items() if line == "3 /basket"] == ["as it was"]


def test_restart_from_saved_stage_finds_rarest_pages(lesson):
    counts = Counter(line.split()[6] for line in lesson.log)
    assert [int(line.split()[0]) for line in lesson.rarest.output] == sorted(counts.values())[:2]


def sum_without_last_key(lines):
    current, total = None, 0
    for page, size in map(str.split, lines):
        if current not in (None, page):
            yield f"{current}\t{total}"
            total = 0
        current, total = page, total + int(size)


def sum_without_reset(lines):
    total = 0
    for page, group in groupby(map(str.split, lines), lambda row: row[0]):
        total += sum(int(size) for _, size in group)
        yield f"{page}\t{total}"


def sum_with_groupby(lines):
    rows = groupby(map(str.split, lines), lambda row: row[0])
    return (f"{page}\t{sum(int(size) for _, size in group)}" for page, group in rows)


def find_new_by_merging(yesterday, today):
    tagged = merge(((name, 0) for name in yesterday), ((name, 1) for name in today))
    return (name for name, days in groupby(tagged, lambda pair: pair[0]) if next(days)[1])


def make_new_visitor_finder(keeps_repeats, keeps_tail):
    def find_new_visitors(yesterday, today):
        old = ""
        for name in today if keeps_repeats else (name for name, _ in groupby(today)):
            while old < name:
                old = next(yesterday, "~")
            if name != old and (keeps_tail or old != "~"):
                yield name

    return find_new_visitors


@pytest.mark.parametrize(
    ("exercise", "answer", "mistake"),
    [
        ("missing-pages", "awk '$9 == 404 {print $7}' | uniq -c | sort -rn", "uniq-without-sort"),
        ("missing-pages", "grep 404 | awk '{print $7}' | sort | uniq -c | sort -rn", "matches-any-field"),
        ("missing-pages", "awk '$9 == 404 {print $7}' | sort | uniq -c", "not-ranked"),
        ("missing-pages", "awk '$9 = 404 {print $7}' | sort | uniq -c | sort -rn", "every-line-passes"),
        ("missing-pages", "sort | nosuchtool", "error"),
        ("missing-pages", """grep '" 404 ' | awk '{print $7}' | sort -r | uniq -c | sort -r""", None),
        ("add-neighbours", sum_without_last_key, "last-key-lost"),
        ("add-neighbours", sum_without_reset, "total-not-reset"),
        ("add-neighbours", lambda lines: list(sum_with_groupby(lines)), "holds-everything"),
        (
            "add-neighbours",
            lambda lines: sum_with_groupby(chain([next(lines, "x\t0")], lines)),
            "output-without-input",
        ),
        ("add-neighbours", sum_with_groupby, None),
        ("new-visitors", lambda yesterday, today: sorted(set(today) - set(yesterday)), "holds-everything"),
        ("new-visitors", make_new_visitor_finder(keeps_repeats=True, keeps_tail=True), "repeats-kept"),
        ("new-visitors", make_new_visitor_finder(keeps_repeats=False, keeps_tail=False), "tail-lost"),
        ("new-visitors", lambda old, new: (name for name in new if name not in old), "iterator-used-up"),
        ("new-visitors", find_new_by_merging, None),
    ],
)
def test_check_diagnoses_mistakes_and_accepts_alternative_solutions(exercise, answer, mistake):
    feedback = course.check(exercise, **{"pipeline" if isinstance(answer, str) else "function": answer})
    assert (feedback.passed, feedback.mistake) == (mistake is None, mistake), feedback
