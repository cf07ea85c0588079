import re

import pytest

from mrlab import mapreduce


@pytest.fixture(scope="module")
def lesson(open_lesson, book_file_name):
    return open_lesson("02")


def get_step_records(run, step, stage):
    return [run.records(step, task=f"{stage}-{number}") for number in (0, 1)]


def test_records_at_each_step_match_lesson(lesson):
    run = lesson.run
    assert get_step_records(run, "split", "map") == [["work play good work"], ["good bad play play work"]]
    assert get_step_records(run, "map", "map") == [
        [("work", 1), ("play", 1), ("good", 1), ("work", 1)],
        [("good", 1), ("bad", 1), ("play", 1), ("play", 1), ("work", 1)],
    ]
    assert get_step_records(run, "combine", "map") == [  # by reducer, and then by key
        [("play", 1), ("work", 2), ("good", 1)],
        [("play", 2), ("work", 1), ("bad", 1), ("good", 1)],
    ]
    assert get_step_records(run, "merge", "reduce") == [
        [("play", 1), ("play", 2), ("work", 2), ("work", 1)],
        [("bad", 1), ("good", 1), ("good", 1)],
    ]
    assert (
        get_step_records(run, "reduce", "reduce")
        == [[("play", 3), ("work", 3)], [("bad", 1), ("good", 2)]]
        == run.parts
    )
    assert lesson.has_text("find the nine and the seven")
    assert (run.counters["MAP_OUTPUT_RECORDS"], run.counters["COMBINE_OUTPUT_RECORDS"]) == (9, 7)


def test_default_partitioner_gives_same_counts_in_different_partitions(lesson):
    assert sorted(lesson.hashed.output) == sorted(lesson.run.output) != lesson.hashed.output
    assert lesson.hashed.parts != lesson.run.parts


def test_contract_violations_have_described_effects(lesson, capsys):
    assert lesson.scrambled.output != ["the dog bit the captain"]
    assert lesson.seen == {} and [int(line.split()[3]) for line in lesson.totals] == [4, 9, 5, 10]
    lesson.run_cells("once")
    assert "one-pass iterator" in capsys.readouterr().out


def test_vocabulary_solution_passes_and_reducer_is_invalid_as_combiner(lesson):
    def vocabulary_mapper(line):
        return [(word, 1) for word in re.findall("[a-z]+", line.lower())]

    def vocabulary_reducer(word, counts):
        if (total := sum(counts)) >= 100:
            yield word, total

    assert set(lesson.vocabulary.output) != lesson.expected
    lesson.submit_answer("build", vocabulary_mapper, vocabulary_reducer)
    assert set(lesson.vocabulary.output) == lesson.expected
    combined = mapreduce.run(
        lesson.book, vocabulary_mapper, vocabulary_reducer, combiner=vocabulary_reducer, splits=4
    )
    assert dict(combined.output).keys() < dict(lesson.expected).keys()


def test_anagram_solution_finds_expected_groups(lesson):
    def anagram_mapper(line):
        return [("".join(sorted(word)), word) for word in re.findall("[a-z]+", line.lower())]

    def anagram_reducer(key, words):
        if len(group := sorted(set(words))) > 1:
            yield group

    lesson.submit_answer("new-problem", anagram_mapper, anagram_reducer)
    assert sorted(lesson.small_families) == [["listen", "silent", "tinsel"], ["night", "thing"]]
    assert ["no", "on"] in lesson.families
