import pytest


@pytest.fixture(scope="module")
def lesson(open_lesson, book_file_name):
    return open_lesson("03")


def test_three_spills_write_each_pair_twice_and_one_spill_once(lesson):
    assert [spill.records for spill in lesson.run.trace.select("spill")] == [5, 5, 2]
    assert [run.counters["SPILLED_RECORDS"] for run in (lesson.run, lesson.roomy)] == [24, 12]


def test_first_merge_pass_has_fewest_inputs(lesson):
    assert lesson.has_text("The first merge took only two")
    assert len(lesson.cramped.trace.select("spill")) == 6
    assert [len(e.detail["inputs"]) for e in lesson.cramped.trace.select("merge", task="map-0")] == [2, 3, 3]


def test_much_smaller_buffer_increases_writes_less_than_fourfold(lesson):
    assert lesson.has_text("24,000 pairs") and lesson.roomiest.counters["MAP_OUTPUT_RECORDS"] == 24_000
    assert lesson.has_text("256 times smaller costs less than four times the writing")
    writes = lesson.writes[10]
    assert writes.index[-1] / writes.index[0] == 256
    assert 1 < writes.iloc[0] / writes.iloc[-1] < 4


def test_fetch_count_equals_maps_times_reducers(lesson):
    assert list(lesson.traffic.fetches) == [4, 40, 40, 400]
    assert len(lesson.spread.trace.select("shuffle")) == 6


def test_only_sampled_ranges_are_balanced_and_ordered(lesson):
    in_order = {name: job.output == sorted(job.output) for name, job in lesson.partitioned.items()}
    assert in_order == {"hash": False, "alphabet": True, "range": True}
    busiest = lesson.loads.max()
    assert busiest.idxmax() == "alphabet"
    heaviest_key = max(count for _, count in lesson.partitioned["range"].output)
    assert busiest["range"] < 1.1 * lesson.loads["range"].mean() + heaviest_key


def test_combiner_runs_on_each_spill_and_during_merge(lesson):
    assert [e.detail["during"] for e in lesson.thrifty.trace.select("combine")] == ["spill"] * 3 + ["merge"]
    assert lesson.has_text("Three times")
    assert [key for key, _ in lesson.thrifty.records("combine")].count("tea") == 3


def test_averaging_combiner_is_correct_only_when_never_run(lesson):
    expected_means = {"harbour": 48 / 4, "summit": 6 / 4, "valley": 40 / 4}
    assert [mode for mode in lesson.averaged if dict(lesson.averaged[mode]) == expected_means] == ["never"]
    assert lesson.averaged["once in each map"]["harbour"] == ((9 + 10 + 11) / 3 + 18) / 2


def test_mean_solution_is_correct_in_every_combine_mode(lesson):
    def mean_mapper(reading):
        yield reading[0], (reading[1], 1)

    def mean_combiner(station, values):
        yield station, tuple(map(sum, zip(*values, strict=True)))

    def mean_reducer(station, values):
        ((_, (total, count)),) = mean_combiner(station, values)
        yield station, total / count

    lesson.submit_answer("build", mean_mapper, mean_combiner, mean_reducer)
    assert all(lesson.means[mode].equals(lesson.averaged["never"]) for mode in lesson.means)


def test_distinct_visitors_solution_meets_shuffle_budget(lesson):
    def visitor_mapper(line):
        yield line.split()[6], {line.split()[0]}

    def visitor_combiner(page, visitors):
        yield page, set().union(*visitors)

    def visitor_reducer(page, visitors):
        yield page, len(set().union(*visitors))

    before, expected = lesson.visits.counters, lesson.visitors
    lesson.submit_answer("new-problem", visitor_mapper, visitor_combiner, visitor_reducer)
    after = lesson.visits.counters
    assert lesson.visitors.equals(expected)
    assert (before["REDUCE_INPUT_RECORDS"], after["REDUCE_INPUT_RECORDS"]) == (600, 10)
    assert 0.5 < after["REDUCE_SHUFFLE_BYTES"] / before["REDUCE_SHUFFLE_BYTES"] < 1
