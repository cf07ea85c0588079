import pytest

from mrlab import course, serving


@pytest.fixture(scope="module")
def lesson(open_lesson):
    return open_lesson("08")


def test_both_index_partitionings_return_same_hits_at_different_costs(lesson):
    hits = [index.search("ferry late") for index in (lesson.by_term, lesson.by_document)]
    assert [list(dict(index_hits)) for index_hits in hits] == [[1, 3], [1, 3]]
    assert [len(index.search("late").parts_asked) for index in (lesson.by_term, lesson.by_document)] == [1, 2]


def test_deleted_documents_remain_until_merge_which_equals_rebuild(lesson):
    assert lesson.grown.segments[0].deleted_documents == {2, 4}
    assert list(dict(lesson.grown.search("bus"))) == [2]
    (merged,), (rebuilt,) = lesson.merged.segments, lesson.rebuilt.segments
    assert list(merged.table.pairs()) == list(rebuilt.table.pairs())


def test_only_live_database_keeps_duplicates_and_partial_results(lesson):
    assert lesson.live.rows == lesson.bulk.rows == len(dict(lesson.clicks))
    live_retry, files_retry, live_bug, files_bug = lesson.outcomes
    assert live_retry.rows - live_retry.duplicates == files_retry.rows < live_retry.rows
    assert live_bug.failed and live_bug.duplicates > 0 and files_bug.failed and files_bug.rows == 0


def test_swap_and_rollback_change_served_values(lesson):
    assert lesson.answers["loaded"] == lesson.answers["rolled back"] != lesson.answers["swapped"]


def test_monitor_rejects_release_with_empty_lists(lesson):
    assert (
        lesson.guarded.version == 2
        and lesson.verdict.failed_checks == ["drift"]
        and lesson.verdict.totals[1] == 0
    )


def test_truncated_file_leaves_store_unchanged_and_bad_release_rolls_back(lesson):
    assert lesson.unharmed.versions == [1] and lesson.unharmed.snapshot() == serving.Table(lesson.monday)
    bug, rolled_back, fixed = lesson.shown.values()
    assert bug == [] and rolled_back == lesson.answers["swapped"] and fixed not in (bug, rolled_back)


def test_servers_swap_sequentially_and_other_configuration_builds_same_table(lesson, capsys):
    lesson.run_cells("servers", "elsewhere")
    printed = [line.split(": ")[1] for line in capsys.readouterr().out.splitlines()]
    assert printed == ["2 1 1", "2 2 1", "2 2 2", "True"]


def test_monitor_accepts_release_from_correct_reducer(lesson):
    bug = lesson.tidied
    lesson.variables["tidied"] = lesson.favourites
    lesson.run_cells("monitor")
    assert lesson.verdict.passed and lesson.guarded.version == 3
    lesson.variables["tidied"] = bug
    lesson.run_cells("monitor")


def map_terms(document):
    return [(term, document[0]) for term in document[1].split()]


def make_reducer(function):
    return lambda key, values: [(key, function(values))]


def make_merger(is_live, keep_empty=False):
    def merge_segments(segments):
        result = {term: [] for postings, _ in segments for term in postings}
        for postings, dead in segments:
            for term, names in postings.items():
                result[term] = sorted(result[term] + [n for n in names if is_live(n, dead, segments)])
        return {term: names for term, names in reversed(result.items()) if names or keep_empty}

    return merge_segments


def make_monitor_parts(rule):
    def reducer(shopper, values):
        releases = dict(values)
        return [(shopper, releases["old"])] if "old" in releases and rule(**releases) else []

    return {"mapper": lambda record: [(record[1], (record[0], record[2]))], "reducer": reducer}


@pytest.mark.parametrize(
    ("exercise", "parts", "mistake"),
    [
        ("postings", {"mapper": map_terms, "reducer": make_reducer(sorted)}, "repeated-postings"),
        (
            "postings",
            {"mapper": map_terms, "reducer": make_reducer(lambda v: [*dict.fromkeys(v)])},
            "postings-not-sorted",
        ),
        ("postings", {"mapper": map_terms, "reducer": make_reducer(lambda v: sorted(set(v)))}, None),
        (
            "postings",
            {"mapper": map_terms, "reducer": make_reducer(lambda v: list(v).sort())},
            "sort-gives-none",
        ),
        (
            "merge-segments",
            {"function": lambda s: {t: n for index, _ in s for t, n in index.items()}},
            "lists-replaced",
        ),
        ("merge-segments", {"function": make_merger(lambda *_: True)}, "dead-documents-kept"),
        (
            "merge-segments",
            {"function": make_merger(lambda n, _, s: all(n not in d for _, d in s))},
            "dead-everywhere",
        ),
        (
            "merge-segments",
            {"function": make_merger(lambda n, dead, _: n not in dead, True)},
            "empty-terms-kept",
        ),
        ("merge-segments", {"function": make_merger(lambda n, dead, _: n not in dead)}, None),
        ("left-empty", make_monitor_parts(lambda old, new=None: old and new == []), "missing-key-ignored"),
        ("left-empty", make_monitor_parts(lambda old, new=None: not new), "nothing-to-lose"),
        ("left-empty", make_monitor_parts(lambda old, new=(): len(old) > len(new) == 0), None),
    ],
)
def test_check_diagnoses_mistakes_and_accepts_alternative_solutions(exercise, parts, mistake):
    feedback = course.check(exercise, **parts)
    assert (feedback.passed, feedback.mistake) == (mistake is None, mistake), feedback
